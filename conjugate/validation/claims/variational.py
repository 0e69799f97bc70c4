"""`variational=`: mean-field updates, and the E and M steps of EM.

The best factor has log q = E[log p] + constant, whatever the other factors are (Bishop 2006,
equation 10.9). The best point estimate maximises that expectation.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

from conjugate.validation.claims.conditionals import reason_for
from conjugate.validation.findings import Declined, DensityTest, Finding, Outcome, ValueTest
from conjugate.validation.optimum.maximum import MaximumTest
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult, combined
from conjugate.validation.steps.conditional import Conditional
from conjugate.validation.steps.forms import DistributionForm
from conjugate.validation.steps.updated import ends_first
from conjugate.validation.user_function import ClaimError
from conjugate.validation.variational.expectation import IMPOSSIBLE, INEXACT, Expectation
from conjugate.validation.variational.factors import Factors, Names, estimates
from conjugate.validation.variational.saturation import undecided
from conjugate.validation.variational.trials import Trials, state_of
from conjugate.values.progress import progress
from mcmc_models.density.density import Density
from mcmc_models.results import NoSupportError, Points

_BUDGET, _MOST_ENTRIES = 20, 12
# The most sets of factors that are sought because labels are certain at the typical ones.
_MOST_UNDECIDED, _BRIEF_UNDECIDED = 6, 1


def judge(problem: Problem, given: Any, request: Request) -> CheckResult:
    trials, parts = Trials.of(problem, request), {}
    with progress("Testing updates") as report:
        for names, entries in trials.updates.entries.items():
            try:
                test = _finding(trials, names, request.brief)
            except Declined as error:
                test = DensityTest(outcome=Outcome.CANNOT_TELL, reason=f"It is declined: {error}.")
            label = ", ".join(names) + ("[i]" if entries else "")
            kind = "mode" if isinstance(test, ValueTest) else "density"
            parts[label] = CheckResult.of(f"Update for {label}", kind, test)
            report(len(parts), len(trials.updates.entries))
    reason = reason_for(parts, "update").replace("values of the other unknowns", "other factors")
    return combined("Variational updates", parts, reason, prefix=True)


def _finding(trials: Trials, names: Names, brief: bool) -> Finding:
    """Test one update at each set of factors. Unless one refutes it, most of them decide."""
    trials.updates.require_call(names, trials.factors[0])
    chosen = ends_first(trials.updates.entries[names], trials.rng)[:_MOST_ENTRIES]
    tests: list[Finding] = []
    for factors, entry in product(trials.factors, chosen):
        tests.append(_test(trials, names, factors, entry, first=not tests))
        if tests[-1].outcome is Outcome.REFUTES:
            return _with_forms(trials, names, tests[-1])
    passed = [test for test in tests if test.outcome is Outcome.PASSES]
    if 2 * len(passed) <= len(tests):
        return next(test for test in reversed(tests) if test.outcome is not Outcome.PASSES)
    most = _BRIEF_UNDECIDED if brief else _MOST_UNDECIDED
    unusual = [
        (factors, entry)
        for entry in chosen[:2]
        for factors in islice(undecided(trials, names, entry), most)
    ]
    unusual += [] if brief else [(factors, chosen[0]) for factors in trials.far(but=names)]
    for factors, entry in unusual:
        if refutation := _refutation_at_unusual(trials, names, factors, entry):
            return _with_forms(trials, names, refutation)
    return passed[0]


def _with_forms(trials: Trials, names: Names, test: Finding) -> Finding:
    return replace(test, reason=f"{test.reason} {trials.updates.assumed(names)}".strip())


def _refutation_at_unusual(
    trials: Trials, names: Names, factors: Factors, entry: int | None
) -> Finding | None:
    """At factors that are far from the typical ones, only a wrong number refutes."""
    with suppress(ValueError):
        test = _test(trials, names, factors, entry, exact_only=True)
        given = trials.updates.given(factors, names, entry)
        faults = given.float_faults(trials.updates.functions[names])
        if any(unknown.labels for unknown in factors[names].unknowns.values()):
            # The density test allows for the underflow of an improbable label.
            faults -= {"underflow"}
        if test.outcome is Outcome.REFUTES and not (test.invalid or faults):
            return test
    return None


def _test(
    trials: Trials,
    names: Names,
    factors: Factors,
    entry: int | None,
    first: bool = False,
    exact_only: bool = False,
) -> Finding:
    """Test one update against E[log p], as a function of `names` or of one entry of it."""
    density = trials.problem.density.given(state_of(factors), but=names)
    expectation = _expectation(trials, density, factors, entry)
    if exact_only and not expectation.exact:
        # Under a very wide factor, all the quadratures can miss the same mass.
        raise Declined(INEXACT)
    try:
        test = _against(expectation, density, trials, names, factors, first)
    except NoSupportError:
        raise Declined(IMPOSSIBLE) from None
    return expectation.explained(test)


def _expectation(
    trials: Trials, density: Density, factors: Factors, entry: int | None
) -> Expectation:
    """The expectation of the terms of `density`, or of all terms if only that is exact.

    The log of a sum of rates stands in a multinomial and in the Poisson of its total, and cancels.
    """
    own, rng = set(density.names), trials.rng
    averaged = [factor for key, factor in factors.items() if set(key) != own or entry is not None]
    held = "" if entry is None else density.names[0]

    def of(terms: tuple[str, ...]) -> Expectation:
        return Expectation(
            trials.structure, terms, averaged, state_of(factors), rng, held, entry, _BUDGET
        )

    def exact(terms: tuple[str, ...]) -> Expectation | None:
        with suppress(Declined):
            return found if (found := of(terms)).exact else None
        return None

    return exact(density.terms) or exact(trials.problem.density.terms) or of(density.terms)


def _against(
    expectation: Expectation,
    density: Density,
    trials: Trials,
    names: Names,
    factors: Factors,
    first: bool,
) -> Finding:
    """Test a distribution by the density test, and a point estimate as a maximum."""
    function, rng, entry = trials.updates.functions[names], trials.rng, expectation.entry
    given = trials.updates.given(factors, names, entry)
    density = replace(density, substitute=expectation)
    if entry is not None:
        if not factors[names].stated:
            raise Declined(f"{function.role} is a point estimate: state it for all of {names[0]}")
        density = Conditional.of(density, state_of(factors)).entry(entry).density
    if factors[names].vector:
        density = Conditional.of(density, state_of(factors)).as_vector(names, function.role).density
    if factors[names].stated:
        form = DistributionForm(function, "optimal factor")
        return form.test(given, density, rng, _BUDGET).run(first)

    def claim(on: Problem) -> Points:
        return estimates(on.call(function), factors[names].unknowns, function.role)

    whose, typical = "The claimed estimate", trials.typical
    try:
        return MaximumTest(
            given, density, claim, False, whose, rng, 1, typical, expectation.rules
        ).run()
    except ClaimError as error:
        return ValueTest.of_no_value(f"The claim raised {error}.")
