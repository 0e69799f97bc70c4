"""Checking a log evidence or a predictive against the constant of the density test."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from conjugate.families.generation import generate_inputs
from conjugate.validation.claimed_law import ClaimedLaw
from conjugate.validation.density import Comparison
from conjugate.validation.findings import VISIBLE_SLIP, Outcome, ValueTest
from conjugate.validation.hints import constant_named
from conjugate.validation.problem import EPSILON, Problem
from conjugate.validation.rounding import MORE_RERUNS, RERUNS, SAFETY, epsilon_of, reruns, roughness
from conjugate.validation.user_function import ClaimError, UserFunction, guarded
from conjugate.values import Array, Rng, as_numbers

# Errors below this in a logarithm are never refuted: long sums drift so far unseen.
_NEGLIGIBLE = 1e-9
_NEW_OBSERVATIONS = 5
# The square of an observation must not overflow.
_HUGE = 1e150


class Known(NamedTuple):
    value: Array
    error: Array

    def __sub__(self, other: Known) -> Known:
        return Known(self.value - other.value, self.error + other.error)


def log_normaliser(problem: Problem, rng: Rng) -> Known:
    """log ∫ of the twin's joint density; NaN if it cannot be had.

    Our closed form only serves as q: the difference is constant for the true posterior alone.
    """
    constancy = Comparison.of(problem, problem.posterior(), rng).stored_constancy(rng)
    figures = constancy.figures()
    if not figures or figures["residual"] > max(figures["tolerance"], _NEGLIGIBLE):
        return Known(np.nan, np.inf)
    # The normaliser is a mean over the bulk, so the one best known point does not settle it.
    errors = abs(constancy.differences - figures["constant"]) + constancy.tolerances
    return Known(figures["constant"], np.quantile(errors, 0.25))


def evidence_test(problem: Problem, function: UserFunction, whose: str, rng: Rng) -> ValueTest:
    actual = log_normaliser(problem, rng)
    if not problem.twin.normalised:
        actual -= log_normaliser(problem.take(slice(0)), rng)

    def evaluate(given: Problem) -> Array:
        value = as_numbers("evidence", function(given))
        if value.size != 1:
            raise TypeError(
                f"evidence returned the shape {value.shape}, but must return one number"
            )
        return value.reshape(1)

    def gap_text(gaps: Array, tolerance: float, worst: int) -> str:
        return _off_by(gaps[0], constant_named(gaps[0], tolerance, problem))

    return _judge(problem, evaluate, actual, whose, gap_text, rng)


def predictive_test(problem: Problem, function: UserFunction, rng: Rng) -> ValueTest:
    """p(x | data) is the ratio of the evidence with x to the evidence without."""
    whose, posterior = "The claimed log predictive density", problem.posterior()
    try:
        returned = function(problem)
    except ClaimError as error:
        return ValueTest(outcome=Outcome.REFUTES, reason=f"predictive raised {error}.")
    inputs = _new_inputs(problem, returned, rng)
    law = posterior.predictive(**inputs)
    xs = law.sample(_NEW_OBSERVATIONS, rng=rng)
    if not law.event_shape:
        xs = np.append(xs, law.ppf([1e-4, 1 - 1e-4]))
    xs = np.unique(xs, axis=0)
    domain = posterior.domain_of(posterior.response)
    with np.errstate(invalid="ignore"):
        xs = xs[(domain.contains(xs) & (abs(xs) < _HUGE)).reshape(len(xs), -1).all(axis=1)]
    if not len(xs):
        reason = f"{whose} cannot be judged: new observations would overflow float64."
        return ValueTest(outcome=Outcome.CANNOT_TELL, reason=reason)
    before = log_normaliser(problem, rng)
    rows = [problem.with_row({**inputs, posterior.response: x}) for x in xs]
    actual = Known(*np.transpose([log_normaliser(row, rng) for row in rows])) - before

    def evaluate(given: Problem) -> Array:
        return _log_predictive(function(given), inputs, xs)

    def gap_text(gaps: Array, tolerance: float, worst: int) -> str:
        if len(gaps) > 1 and np.ptp(gaps) <= 2 * tolerance:
            named = constant_named(gaps[0], tolerance, problem, rows=1)
            return f"{_off_by(gaps[0], named)} at every value: a constant factor is wrong"
        where = {posterior.response: xs[worst], **inputs}
        at = ", ".join(f"{name} = {np.round(value, 4).tolist()}" for name, value in where.items())
        return f"{_off_by(gaps[worst], '')} at {at}"

    return _judge(problem, evaluate, actual, whose, gap_text, rng)


def _new_inputs(problem: Problem, returned: Any, rng: Rng) -> dict[str, Array]:
    """The covariates of the new observation. A bare distribution has fixed them already."""
    prior = problem.prior
    inputs = {name: column[0] for name, column in generate_inputs(prior, 1, rng).items()}
    taken = UserFunction(returned, "predictive").takes if callable(returned) else lambda _: False
    for name in [name for name in inputs if not taken(name)]:
        if name in prior.covariate_defaults:
            inputs[name] = np.float64(prior.covariate_defaults[name])
        elif name == "trials" and not callable(returned):
            law = ClaimedLaw(returned, "predictive").law
            inputs[name] = np.rint(np.sum(law.mean()) if prior.event_shape else law.support()[1])
        else:
            raise TypeError(
                f"a new observation needs {name}, so predictive must return a function of it, "
                f"such as `lambda {name}: distribution`"
            )
    return inputs


def _log_predictive(returned: Any, inputs: dict[str, Array], xs: Array) -> Array:
    """From a distribution, a function of the covariates that gives one, or a log density."""
    if callable(returned):
        function = UserFunction(returned, "predictive")
        named = {name: value for name, value in inputs.items() if function.takes(name)}
        if any(function.requires(name) for name in function.signature.parameters.keys() - named):
            values = [guarded(returned, x, **named) for x in xs]
            return as_numbers("predictive", values).reshape(len(xs))
        returned = guarded(returned, **named)
    values = guarded(ClaimedLaw(returned, "predictive").logpdf, xs)
    if values.size != len(xs):
        raise ClaimError(f"a law for observations of another shape than {xs.shape[1:]}")
    return values.reshape(len(xs))


def _off_by(gap: float, named: str) -> str:
    if not np.isfinite(gap):
        return "not finite"
    amount = f"{abs(gap):.6g}" + (f" = {named}" if named else "")
    return f"too {'large' if gap > 0 else 'small'} by {amount}"


def _judge(
    problem: Problem,
    evaluate: Callable[[Problem], Array],
    actual: Known,
    whose: str,
    gap_text: Callable[[Array, float, int], str],
    rng: Rng,
) -> ValueTest:
    def attempt(given: Problem) -> Array | None:
        try:
            return evaluate(given)
        except ClaimError:
            return None

    try:
        claimed = evaluate(problem)
    except ClaimError as error:
        return ValueTest(outcome=Outcome.REFUTES, reason=f"{whose} raised {error}.")
    epsilon, truth = epsilon_of(claimed), np.broadcast_to(actual.value, claimed.shape)
    floor = actual.error + _NEGLIGIBLE + 64 * EPSILON * abs(truth) + 4 * problem.prior.accuracy
    gaps = claimed - truth
    for count in (RERUNS, MORE_RERUNS):
        with np.errstate(invalid="ignore"):
            others = reruns(attempt, lambda values: values, problem, claimed, count, epsilon, rng)
            others = [other for other in others if other is not None]
            if count == MORE_RERUNS:
                others += [claimed + error for error in roughness(attempt, problem, rng)]
            moves = np.fmax.reduce([epsilon * abs(truth), *(abs(o - claimed) for o in others)])
        lucky = np.isfinite(np.reshape(others, (-1, len(claimed)))).any(axis=0)
        own = SAFETY * np.where(np.isfinite(claimed), moves, np.where(lucky, np.inf, 0.0))
        tolerance = floor + own
        excess = np.nan_to_num(abs(gaps), nan=1e100, posinf=1e100).clip(max=1e100) / tolerance
        if not (excess > 1).any():
            break
    worst = int(np.argmax(np.nan_to_num(excess)))
    figures = {"claimed": claimed[worst], "actual": truth[worst], "tolerance": tolerance[worst]}
    visible = VISIBLE_SLIP * np.maximum(abs(truth), 1) / 2
    if excess[worst] > 1:
        outcome, why = Outcome.REFUTES, f"is {gap_text(gaps, tolerance.max(), worst)}"
    elif (tolerance <= visible).all():
        outcome, why = Outcome.PASSES, "matches the PyMC model's"
    elif (floor <= visible).all():
        outcome, why = Outcome.UNSTABLE, "is numerically unstable on these data"
    else:
        outcome, why = Outcome.CANNOT_TELL, "cannot be judged: at this scale PyMC rounds too much"
    plain = {name: float(value) for name, value in figures.items()}
    return ValueTest(outcome=outcome, reason=f"{whose} {why}.", **plain)
