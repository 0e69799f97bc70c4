"""One unknown's law given all the others: testing a stated one, and finding the true one."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from conjugate.distributions.normal import Normal
from conjugate.validation.findings import Outcome
from conjugate.validation.models.comparison import (
    HIDDEN_ROUNDING,
    SAFETY,
    Claim,
    Comparison,
    ModelTest,
)
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.fitting.atoms import fit_atoms
from conjugate.validation.models.fitting.gaussian import MAX_COUPLED, fit_gaussian, rounding_of
from conjugate.validation.models.fitting.slices import Slice
from conjugate.validation.models.laws import StatedLaw
from conjugate.validation.models.probes import probes
from conjugate.validation.models.unknowns import as_points, repeated
from conjugate.validation.problem import EPSILON
from conjugate.values import Rng
from mcmc_models.results import Points

BULK = 40
#: A fitted law was read off the model itself, and needs next to no allowance.
FITTED_ROUNDING = 1e-12


def judge_law(
    density: ModelDensity,
    law: StatedLaw,
    state: Points,
    rng: Rng,
    *,
    budget: int,
    claim: Claim | None = None,
    allowance: float = HIDDEN_ROUNDING,
) -> ModelTest:
    """The density test of `law` at `state`. `claim` gives the same law afresh from any state."""
    name = law.unknown.name
    if law.circular and np.pi < np.max(Slice.of_model(density, name, state).edges()[1]) < np.inf:
        law.edges = 0.0, 2 * np.pi
    bulk = repeated(state, {name: law.sample(BULK, rng)})
    points = probes(
        density, bulk, {name: law.edges}, budget, rng, as_points(state), origin=law.origin
    )
    claim = claim or (lambda points: law.at(points[name]))
    test = Comparison(density, [name], claim, points, BULK, allowance).test(rng)
    epsilon = max(part.epsilon for part in law.parts)
    if test.outcome is Outcome.REFUTES and epsilon > EPSILON:
        lenient = Comparison(density, [name], claim, points, BULK, allowance + 1e3 * epsilon).test(
            rng
        )
        if lenient.outcome is not Outcome.REFUTES:
            reason = "The claim's parameters are not float64, and their rounding hides any slip."
            return replace(lenient, outcome=Outcome.UNSTABLE, reason=reason)
    return test


def entries_interact(line: Slice, draws: Any, rng: Rng) -> bool:
    """Whether the log density fails to be a sum over the atoms, as swapping some of them shows."""
    if len(line.base) == 1:
        return False
    first, second = np.reshape(draws, (2, -1, *line.base.shape))
    halves = np.tile(np.arange(len(line.base)) % 2 == 0, (len(first), 1))
    swap = rng.permuted(halves, axis=1).reshape(*halves.shape, *[1] * len(line.event))
    corners = [first, second, np.where(swap, first, second), np.where(swap, second, first)]
    values, errors = np.reshape(line.at(np.stack(corners)), (2, 4, -1))
    gap = abs(values[0] + values[1] - values[2] - values[3])
    # Where the entries are ordered, a swap can make two possible points impossible.
    return bool((np.isfinite(values[:2]).all(axis=0) & (gap > SAFETY * errors.sum(axis=0))).any())


def fitted_law(line: Slice, rng: Rng) -> Any:
    """The law that a slice appears to have, or None. Only a density test can confirm it."""
    fit = fit_atoms(line, rng)
    if fit is None or not fit.sharp:
        return None
    draws = fit.law.sample(BULK, rng=rng)
    if isinstance(fit.law, Normal):
        # The base may be far from the mean, where only long moves stand out from rounding.
        reach = abs(fit.law.mean().ravel() - line.base) + 1e3 * fit.law.sd().ravel()
        draws = line.base + reach * rng.normal(size=(BULK, len(reach)))
    if not entries_interact(line, draws, rng):
        return fit.law
    if isinstance(fit.law, Normal) and len(line.base) <= MAX_COUPLED:
        return fit_gaussian(
            lambda x: line.at(x, rounding=False)[0], line.base, fit.law.sd().ravel()
        )
    return None


def true_law(density: ModelDensity, name: str, state: Points, rng: Rng) -> Any:
    """The model's conditional at `state`, if it has a known form. Else None."""
    law = fitted_law(Slice.of_model(density, name, state), rng)
    if law is None:
        return None
    stated = StatedLaw(law, density.unknowns[name], name)
    allowance = FITTED_ROUNDING + (rounding_of(law.factor) if hasattr(law, "factor") else 0.0)
    test = judge_law(density, stated, state, rng, budget=100, allowance=allowance)
    return None if test.outcome is Outcome.REFUTES or test.pymc_at_fault else law
