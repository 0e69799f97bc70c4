"""The sets of factors at which updates are tested.

They have the forms that the user's updates return, with randomly perturbed parameters.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.variational.expectation import Structure
from conjugate.validation.variational.factors import Factor, Factors, Names
from conjugate.validation.variational.forms import possible_labels
from conjugate.validation.variational.members import TRIALS
from conjugate.validation.variational.perturbation import perturbed, stretched
from conjugate.validation.variational.updates import Updates
from conjugate.values import Array, Rng
from mcmc_models.density.points import count_of, taken
from mcmc_models.density.walk import scattered, walk
from mcmc_models.results import Points

_TRIALS, _BRIEF_TRIALS = 4, 2
_DECADES = (-2, 2, -4, 4)
# The farthest that a location is moved, in its own standard deviations.
_WIDEST = 1e4


class Trials:
    """A request's updates, and the factors to test them at. `variational=` and `elbo=` share it."""

    def __init__(self, problem: Problem, request: Request) -> None:
        if not isinstance(problem, ModelProblem):
            raise TypeError("variational= and elbo= are for a PyMC model: pass the model")
        self.problem, self.rng, density = problem, request.rng(), problem.density
        self.typical = walk(density, self.rng)
        self.updates = Updates(problem, request, self.typical, self.rng)
        self._possible = {
            name: possible_labels(density, name, taken(self.typical, slice(-2, None)))
            for name, unknown in density.unknowns.items()
            if unknown.labels
        }
        labels = {
            name: _varied_labels(possible, self.rng).astype(density.unknowns[name].dtype)
            for name, possible in self._possible.items()
        }
        self.structure = Structure(density, labels)
        self.factors: list[Factors] = []
        factors = self.updates.factors
        for i in range(_BRIEF_TRIALS if request.brief else _TRIALS):
            self.factors.append(self._perturbed(factors, taken(self.typical, -1 - i)))
            # A distribution from another library cannot be perturbed, so the updates are run too.
            stated = [k for k in self.updates.functions if factors[k].stated]
            updated = self._updated(self.factors[-1], stated)
            factors = factors | {names: updated[names] for names in stated}

    def far(self, but: Names = ()) -> Iterator[Factors]:
        """Yield the first set of factors at extreme scales, to expose a limit or added constant."""
        base = self.factors[0]
        for decades in _DECADES:
            yield {k: f if k == but else stretched(f, decades) for k, f in base.items()}
        # EM comes to a tiny variance when the E step is given one.
        others = [
            k
            for k, f in base.items()
            if f.stated and not f.discrete and k in self.updates.functions
        ]
        if but and others and not base[but].stated:
            start = base | {but: stretched(base[but], min(_DECADES) * 2, only_first=True)}
            yield self._updated(start, others) | {but: base[but]}

    def after_updates(self) -> Factors | None:
        """The factors as the updates return them, unperturbed, if every factor has an update."""
        every = list(self.updates.functions)
        return self._updated(self.factors[0], every) if len(every) == len(self.factors[0]) else None

    def wide(self) -> Iterator[Factors]:
        """Yield the first set of factors with its locations moved ever farther."""
        reaches = np.geomspace(1, _WIDEST, count_of(self.typical))
        states = scattered(self.problem.density, self.typical, reaches, self.rng)
        for i, reach in enumerate(reaches):
            yield self._perturbed(self.factors[0], taken(states, i), reach)

    def _perturbed(self, factors: Factors, state: Points, reach: float = 1.0) -> Factors:
        return {
            names: perturbed(factor, self._possible.get(names[0]), reach, self.rng)
            if factor.stated
            else Factor({name: state[name] for name in names}, factor.unknowns)
            for names, factor in factors.items()
        }

    def _updated(self, factors: Factors, which: list[Names]) -> Factors:
        """The factors after each of some updates in turn."""
        for names in which:
            if found := self.updates.run(names, factors):
                factors = factors | {names: found}
        return factors


def _varied_labels(possible: Array, rng: Rng) -> Array:
    """Possible values of some labels. In the first few rows, all that can be are alike."""
    scores = rng.random((TRIALS, *possible.shape))
    for level in range(min(possible.shape[-1], TRIALS // 3)):
        scores[level, ..., level] = 1.0
    return (scores * possible).argmax(axis=-1)


def state_of(factors: Factors) -> Points:
    """One point of the whole model, made of each factor's `point`."""
    return {name: x for factor in factors.values() for name, x in factor.point.items()}
