"""Naming the hyperparameters that a claim got wrong."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from conjugate.families import Family
from conjugate.validation.claims import Answer
from conjugate.validation.coordinates import slip_unit
from conjugate.validation.findings import Wrong
from conjugate.validation.hints import hint_for
from conjugate.validation.problem import Problem
from conjugate.validation.recovery import Recovered
from conjugate.validation.rounding import SAFETY
from conjugate.values import Angle, Array, Domain, PositiveDefinite

#: Slips below this are never named: long sums can drift so far without any rerun showing it.
NEGLIGIBLE_SLIP = 1e-8


@dataclass(frozen=True)
class Diagnosis:
    wrong: dict[str, Wrong]
    #: The largest slip in any entry, wrong or not.
    largest_slip: float


def diagnose(problem: Problem, answer: Answer, again: list[Answer], truth: Recovered) -> Diagnosis:
    """Compare in the claim's own convention, allowing for the rounding of both sides."""
    actuals = {name: np.asarray(getattr(truth.law, name)) for name in answer.values}
    wrong, largest = {}, 0.0
    for name, claimed in answer.values.items():
        domain, actual = answer.domains[name], actuals[name]
        unit = slip_unit(truth.law, domain, actual)
        reruns = [other.values[name] for other in again if other.values]
        refits = [getattr(law, name) for law in truth.noisy]
        noise = _spread(domain, claimed, reruns) + _spread(domain, actual, refits)
        allowed = SAFETY * (noise + answer.epsilon * abs(actual)) + NEGLIGIBLE_SLIP * unit
        gap = _distance(domain, claimed, actual)
        # Whether a value is a number at all may itself be a matter of rounding.
        lucky = np.isfinite(np.reshape(reruns, (-1, *claimed.shape))).any(axis=0)
        off = np.where(np.isfinite(claimed), gap > allowed, ~lucky)
        if isinstance(domain, PositiveDefinite) and noise.max() > abs(claimed).max() / SAFETY:
            # Cancellation has left no digits, and an inverse of that may land anywhere.
            off = np.zeros_like(off)
        largest = max(largest, np.nan_to_num(gap / np.maximum(unit, 1e-300), nan=np.inf).max())
        if off.any():
            wrong[name] = _wrong(problem, name, claimed, actuals, _listed(domain, claimed, off))
    return Diagnosis(wrong, largest)


def misplaced(problem: Problem, answer: Answer, true: Family) -> dict[str, Wrong]:
    """Constants and ends of the support that differ from those of `true`. Both must be exact."""
    prior = problem.prior
    names = [*prior.support_hyperparameters, *prior.constants, *prior.alternate_constants]
    stated = {name: getattr(answer.posterior, name) for name in prior.support_hyperparameters}
    stated |= {name: answer.values[name] for name in names if name in answer.values}
    actuals = {
        n: np.asarray(getattr(true if n in true.hyperparameters else prior, n)) for n in stated
    }
    wrong = {}
    for name, claimed in stated.items():
        known = name not in prior.support_hyperparameters
        allowed = (NEGLIGIBLE_SLIP * known + 2 * answer.epsilon) * abs(actuals[name]).max()
        off = np.asarray(~(abs(claimed - actuals[name]) <= allowed))
        if off.any():
            entries = _listed(prior.fields.get(name), claimed, off)
            wrong[name] = _wrong(problem, name, np.asarray(claimed), actuals, entries)
    return wrong


def _wrong(
    problem: Problem,
    name: str,
    claimed: Array,
    actuals: dict[str, Array],
    entries: tuple[tuple[int, ...], ...],
) -> Wrong:
    actual = actuals[name]
    return Wrong(
        name=name,
        claimed=claimed if claimed.ndim else float(claimed),
        actual=actual if actual.ndim else float(actual),
        entries=entries,
        hint=hint_for(name, claimed, actuals, problem),
    )


def _listed(domain: Domain | None, claimed: Array, off: Array) -> tuple[tuple[int, ...], ...]:
    if isinstance(domain, PositiveDefinite) and np.allclose(claimed, claimed.mT, equal_nan=True):
        off = np.triu(off | off.mT)
    return tuple(tuple(index) for index in np.argwhere(off).tolist())


def _distance(domain: Domain, a: Array, b: Array) -> Array:
    return abs(np.angle(np.exp(1j * (a - b))) if isinstance(domain, Angle) else a - b)


def _spread(domain: Domain, value: Array, others: list[Array]) -> Array:
    distances = [_distance(domain, other, value) for other in others]
    return np.fmax.reduce([np.zeros(value.shape), *distances])
