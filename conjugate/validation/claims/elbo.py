"""`elbo=`: the evidence lower bound E[log p] + H(q), with every constant."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from conjugate.validation.exact.comparison import SAFETY
from conjugate.validation.exact.equal import EqualTest, Known, off_by, shaped
from conjugate.validation.exact.hints import constant_named
from conjugate.validation.findings import VISIBLE_ERROR, Declined, Outcome, ValueTest
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult
from conjugate.validation.user_function import UserFunction, is_function
from conjugate.validation.variational.expectation import IMPOSSIBLE, Expectation
from conjugate.validation.variational.factors import Factors
from conjugate.validation.variational.trials import Trials, state_of
from conjugate.values import Array
from mcmc_models.density.points import as_points

_FAR_MARGIN = 100.0


class _Bound(NamedTuple):
    """The true bound at one set of factors."""

    factors: Factors
    value: float
    error: float
    #: The share of the value that is the factors' entropy.
    entropy: float
    expectation: Expectation


def judge(problem: Problem, given: Any, request: Request) -> CheckResult:
    if not is_function(given):
        raise TypeError(f"elbo is a {type(given).__name__}, but must be a function of the factors")
    function, trials = UserFunction(given, "elbo"), problem.shared(Trials, request)
    trials.updates.require_call((), trials.factors[0])
    bounds = [_bound(trials, factors) for factors in trials.factors]
    test = _test(function, trials, bounds)
    if test.outcome is Outcome.CANNOT_TELL and len(bounds) > 2:
        # No error showed. As with an update, it is enough that most tests would have seen one.
        test = _test(function, trials, sorted(bounds, key=lambda bound: bound.error)[:-1])
    test = bounds[0].expectation.explained(test)
    if test.outcome is Outcome.PASSES and not request.brief:
        test = next(_far_refutations(function, trials), test)
    if test.outcome is Outcome.REFUTES:
        test = trials.updates.with_forms((), test)
    return CheckResult.of("ELBO", "elbo", test)


def _far_refutations(function: UserFunction, trials: Trials) -> Iterator[ValueTest]:
    """Test with the factors at extreme scales. Only a wrong number refutes, not an overflow."""
    for factors in trials.far():
        with suppress(ValueError):
            # Under a very wide factor, all the quadratures can miss the same mass.
            bound = _bound(trials, factors, quadrature=False)
            if not np.isfinite(bound.value + bound.error):
                continue
            # There the bound may be a huge number, whose last digits rounding hides.
            loose = bound._replace(error=_FAR_MARGIN * bound.error + 1e-9 * abs(bound.value))
            test = _test(function, trials, [loose])
            faults = trials.updates.given(factors).float_faults(function)
            if test.outcome is Outcome.REFUTES and not (test.invalid or faults):
                yield test


def _test(function: UserFunction, trials: Trials, bounds: list[_Bound]) -> ValueTest:
    """Compare the claimed bound with the true ones, and describe any error that has a pattern."""
    problem = trials.problem
    value, error, entropy = np.transpose([(b.value, b.error, b.entropy) for b in bounds])

    def evaluate(on: Problem) -> Array:
        given = (trials.updates.given(bound.factors, on=on) for bound in bounds)
        return np.array([shaped("elbo", each.call(function), ()) for each in given])

    def describe(gaps: Array, tolerances: Array, worst: int) -> str:
        # Within a large error, any gaps would seem to be constant.
        tolerance = min(2 * tolerances.max() + 1e-9, 0.01 * abs(gaps[worst]))
        if len(bounds) == 1:
            return (
                f"right at typical factors, and {off_by(gaps[0])} at extreme ones. Look for a "
                "lower limit, an upper limit or an added constant"
            )
        if np.ptp(gaps) <= tolerance:
            named = constant_named(gaps[0], min(tolerance, 10 * VISIBLE_ERROR), problem)
            return f"{off_by(gaps[0], named)}, whatever the factors are: a constant is wrong"
        if np.ptp(gaps + entropy) <= tolerance:
            return f"{off_by(gaps[worst])}: it leaves out the entropy"
        return f"{off_by(gaps[worst])} at some factors, and by other amounts at others"

    test = EqualTest(problem, evaluate, Known(value, error), "The claimed ELBO", describe, False)
    return test.run(trials.rng)


def _bound(trials: Trials, factors: Factors, quadrature: bool = True) -> _Bound:
    density, state, rng = trials.problem.density, state_of(factors), trials.rng
    expectation = Expectation(
        trials.structure, density.terms, list(factors.values()), state, rng, 1, quadrature
    )
    values, errors = expectation(as_points(state))
    if ((values == -np.inf) & (errors == 0)).any():
        raise Declined(IMPOSSIBLE)
    entropy, again = (sum(f.entropy(rng) for f in factors.values()) for _ in range(2))
    error = SAFETY * (errors.sum() + abs(entropy - again))
    return _Bound(factors, values.sum() + entropy, error, entropy, expectation)
