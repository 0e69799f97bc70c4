"""A joint log density, which need only be right up to a constant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conjugate.validation.answers import epsilon_of
from conjugate.validation.exact.comparison import Comparison
from conjugate.validation.exact.constancy import Constancy
from conjugate.validation.exact.diagnosis import Error, errors_in
from conjugate.validation.exact.outcomes import (
    NOT_A_FUNCTION,
    agreeing,
    by_density,
    by_parameters,
    unstable,
)
from conjugate.validation.exact.probes import probes
from conjugate.validation.exact.proportional import PLAIN_DRIFT, Truth
from conjugate.validation.findings import TOLERANCE, DensityTest, Outcome
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.problem import Problem
from conjugate.validation.recognition.conditional import in_form_of, of_function, reference_for
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult
from conjugate.validation.stated import Bounds, Claimed, just_inside
from conjugate.validation.user_function import OUT_OF_RANGE, ClaimError, UserFunction, float_faults
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import count_of, joined, taken
from mcmc_models.density.slices import Slice
from mcmc_models.density.unknowns import Unknown
from mcmc_models.density.walk import scattered, walk
from mcmc_models.results import Points

_BUDGET, _BRIEF_BUDGET = 100, 20
# The claim's form is looked for only up to this many entries, as each point costs a call.
_MOST_RECOGNISED = 60
_MOST_FOLLOWED = 3
# Python's message for the logarithm of 0, before 3.14 and from then on.
_LOG_OF_ZERO = ("math domain error", "expected a positive input")
_WHOSE = "The claimed density"


def judge(problem: ModelProblem, function: UserFunction, request: Request) -> CheckResult:
    density, rng = problem.density, request.rng()
    if request.method == "mcmc":
        raise ValueError("a joint log density must rest on the density test, not on method='mcmc'")
    if "draws" in request.claims:
        raise TypeError("draws= are judged alone or against distributions, not a joint log density")
    problem.given(density.start).arguments(function)
    if missing := [
        name for name in density.names if name not in problem.reads(function, density.names)
    ]:
        raise TypeError(
            f"claim does not take {missing[0]}, but a joint log density takes all of "
            f"{list(density.names)}"
        )
    walked = walk(density, rng)
    bulk = joined(walked, scattered(density, walked, 1.0, rng))
    others = [
        scattered(density, walked, 4.0, rng),
        density.prior_draws(4 if request.brief else 24, rng),
    ]
    claim = LogDensity(lambda state: problem.given(state).call(function), function.role)
    test, notes = bare_density_test(problem, density, claim, bulk, others, request.brief, rng)
    if test.outcome is Outcome.PASSES:
        test = replace(test, reason=f"{test.reason} Its constant was not checked.")
    return CheckResult.of("Joint log density", "density", test, notes=notes)


class LogDensity:
    """A user's function of one point at a time."""

    def __init__(self, call: Callable[[Points], Any], role: str) -> None:
        self.call, self.role = call, role
        #: What it raised, by the place of the point in the first batch.
        self.raised: dict[int, ClaimError] = {}

    def __call__(self, points: Points) -> Claimed:
        count = count_of(points)
        values, errors = np.full(count, np.nan), np.zeros(count)
        zero, out_of_range = np.zeros((2, count), dtype=bool)
        for i in range(count):
            call, failure = partial(self.call, taken(points, i)), None
            try:
                values[i], errors[i] = self._number(call())
            except ClaimError as error:
                failure = self.raised.setdefault(i, error)
            if not np.isfinite(values[i]):
                faults = float_faults(call)
                out_of_range[i] = bool(faults & OUT_OF_RANGE)
                # `math.log(0.0)` raises where NumPy's logarithm flags a division by zero.
                zero[i] = bool(faults) or any(words in str(failure) for words in _LOG_OF_ZERO)
        return Claimed(values, errors, zero, out_of_range)

    def _number(self, value: object) -> tuple[float, float]:
        """The value, and the size of its last digit."""
        array = np.asarray(value)
        if array.size != 1 or array.dtype.kind not in "fiu":
            what = (
                f"shape {array.shape}" if array.dtype.kind in "fiu" else f"a {type(value).__name__}"
            )
            raise TypeError(
                f"{self.role} returned {what}, but a log density returns one number. To "
                "claim distributions, pass claim={name: distribution} or conditionals="
            )
        return array.item(), epsilon_of(array) * abs(array.item())


def bare_density_test(
    problem: Problem,
    density: Density,
    claim: LogDensity,
    bulk: Points,
    others: list[Points],
    brief: bool,
    rng: Rng,
) -> tuple[DensityTest, tuple[str, ...]]:
    """The test of a log density that has no sampler, at typical points `bulk`; and its notes."""
    bounds = {name: _bounds(density, name, taken(bulk, 0)) for name in density.names}
    sides = {name: just_inside(density.unknowns[name], own) for name, own in bounds.items()}
    points, typical = probes(
        density, bulk, sides, _BRIEF_BUDGET if brief else _BUDGET, rng, *others
    )
    comparison = Comparison(density, claim, points, typical, rng)
    raised = dict(claim.raised)
    _excuse_failures(comparison, held=bool(getattr(problem, "state", None)))
    if faults := [error for i, error in raised.items() if not comparison.excused[i]]:
        return DensityTest.of_no_value(f"The claim raised {faults[0]}."), ()
    first = taken(points, slice(1))
    if not np.allclose(
        claim(first).values, comparison.claimed.values[0], rtol=1e-12, equal_nan=True
    ):
        return DensityTest(outcome=Outcome.REFUTES, reason=f"The claim {NOT_A_FUNCTION}."), ()
    outside = {name: _outside_domain(u, points[name]) for name, u in density.unknowns.items()}
    unsaid = [name for name, flags in outside.items() if (flags & comparison.surplus).any()]
    notes = [
        f"The claim does not say that {name} is bounded, and was judged inside its domain."
        for name in unsaid
    ]
    if fault := comparison.support_fault(np.any(list(outside.values()), axis=0)):
        undefined = not np.isfinite(comparison.claimed.values[:typical]).any()
        return DensityTest(
            outcome=Outcome.REFUTES, reason=fault, invalid=undefined, undefined=undefined
        ), ()
    return _values_test(problem, comparison, rng), tuple(notes)


def _excuse_failures(comparison: Comparison, held: bool) -> None:
    """Right algebra may give no number where a probability rounds to 1, as log(1 - p) does.

    `held` says that other unknowns are held at a state, which may itself be that extreme.
    """
    claimed, points, usable = comparison.claimed, comparison.points, comparison.usable
    failed = ~np.isfinite(claimed.values) & ~comparison.excused
    if not usable.any():
        claimed.out_of_range[failed & claimed.may_round_to_zero] = held
        return
    good = taken(points, [int(np.where(usable, comparison.log_p, -np.inf).argmax())])
    for far in (True, False):
        places = np.flatnonzero(failed & (comparison.far == far))
        likeliest = places[np.argsort(-comparison.log_p[places])][:_MOST_FOLLOWED]
        explains = partial(comparison.cancellation.explains_failure, good, far=far)
        claimed.out_of_range[places] = all(explains(taken(points, [i])) for i in likeliest)


def _bounds(density: Density, name: str, state: Points) -> Bounds:
    unknown = density.unknowns[name]
    if not unknown.entrywise:
        return -np.inf, np.inf
    if density.costly:
        return unknown.domain
    lower, upper = Slice(density, name, state).bounds()
    return lower.reshape(unknown.shape), upper.reshape(unknown.shape)


def _outside_domain(unknown: Unknown, x: Array) -> Array:
    """Which points lie where no such unknown can, whatever the data are."""
    lower, upper = unknown.domain
    beyond = (x < lower) | (x > upper) if unknown.discrete else (x <= lower) | (x >= upper)
    return beyond.reshape(len(x), -1).any(axis=1)


def _values_test(problem: Problem, comparison: Comparison, rng: Rng) -> DensityTest:
    if found := comparison.agreement(most_drift=PLAIN_DRIFT):
        return agreeing(comparison, found, _WHOSE)
    each = {
        name: _conditional_errors(problem, comparison, name, rng)
        for name in comparison.density.names
    }
    prefixed = len(each) > 1
    errors = {
        (label := f"{name}.{key}" if prefixed else key): replace(
            error, wrong=replace(error.wrong, name=label)
        )
        for name, own in each.items()
        for key, error in own.items()
    }
    points = int(comparison.usable.sum())
    named = by_parameters(errors, _WHOSE, "density", points=points) if errors else None
    if (
        named
        and named.outcome is Outcome.PASSES
        and all(each.values())
        and comparison.could_be_small()
    ):
        return named
    noise = comparison.with_quantisation(fine := comparison.own_rounding())
    test = by_density(comparison, noise, _WHOSE, small_errors_pass=False)
    coarse = (noise > fine + TOLERANCE)[comparison.typical]
    if test.outcome is Outcome.PASSES and coarse.mean() > 0.5:
        return unstable(_WHOSE, "it loses its digits even at typical values")
    constancy = comparison.constancy(noise + comparison.slack)
    if named and named.outcome is Outcome.REFUTES and not (constancy.holds or test.pymc_at_fault):
        given = " Each parameter is that of one unknown given the others, at a typical point."
        return replace(
            named, reason=f"{_WHOSE} is not proportional to the model's.{given * prefixed}"
        )
    if test.outcome is Outcome.REFUTES and prefixed:
        return replace(test, reason=f"{test.reason} {_where_it_differs(comparison, noise)}")
    return test


def _conditional_errors(
    problem: Problem, comparison: Comparison, name: str, rng: Rng
) -> dict[str, Error]:
    """The errors in one unknown's conditional, if both densities give it a known form."""
    density, state = comparison.density, taken(comparison.points, 0)
    unknown = density.unknowns[name]
    if unknown.size > _MOST_RECOGNISED or (density.costly and not unknown.labels):
        return {}
    own = density.given(state, but=[name])
    claim = of_function(
        own, lambda points: _as_terms(comparison.claim(points).values, own, name, points)
    )
    candidates = reference_for(own, rng, _BRIEF_BUDGET, state={name: state[name]}).candidates(None)
    truth = next(
        filter(None, (Truth.verified(own, c, _BRIEF_BUDGET, rng) for c in candidates)), None
    )
    values = truth and in_form_of(claim, {name: state[name]}, truth.value, rng)
    return errors_in(problem, values, truth.value, truth.uncertainty) if truth and values else {}


def _as_terms(values: Array, density: Density, name: str, points: Points) -> Array:
    """The claim's values as one term, with -inf beyond the bounds that it need not state."""
    possible = density({name: points[name]}, rounding=False)[0] != -np.inf
    return np.where(possible, values, -np.inf)[:, None]


def _where_it_differs(comparison: Comparison, noise: Array) -> str:
    points, names = taken(comparison.points, comparison.usable), comparison.density.names
    base = taken(comparison.points, 0)
    moved = {n: (points[n] != base[n]).reshape(count_of(points), -1).any(axis=1) for n in names}
    whole, found = comparison.constancy(noise, TOLERANCE * comparison.sensitivity), []
    for name in names:
        alone = ~np.any([flags for other, flags in moved.items() if other != name], axis=0)
        if not Constancy(whole.differences[alone], whole.tolerances[alone]).holds:
            found.append(name)
    return (
        f"It differs in {' and '.join(found)}."
        if found
        else "It differs only where several unknowns move."
    )
