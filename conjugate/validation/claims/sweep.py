"""`sweep=`: a transition, which must leave the posterior as it is (Gandy and Scott 2020).

Unknowns from the prior are exact posterior draws given the data that are simulated from them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace

import numpy as np

from conjugate.validation.exact.equal import shaped
from conjugate.validation.findings import Declined, Outcome, SamplerTest
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.posterior import Posterior
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult
from conjugate.validation.sampler.paired import Change, changes_of, paired_test
from conjugate.validation.simulation import CannotSimulate, Overflow, Simulation
from conjugate.validation.user_function import ClaimError, UserFunction, is_function
from conjugate.values import Array, Rng, position
from conjugate.values.progress import progress
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, count_of, joined, taken
from mcmc_models.results import Points

# Enough pairs for a shift of 0.15 standard deviations to show among a thousand comparisons.
_PAIRS, _BRIEF_PAIRS = 4200, 500
# Under a vague prior, each pair takes dozens of simulations.
_MODERATE_PAIRS = 1000
_MOST_RESIDUALS = 24
# A sweep may fail on this share of simulated data, which can be extreme.
_MOST_FAILED = 0.002


class _Failed(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        self.test = SamplerTest(outcome=outcome, reason=reason, invalid=True)


def judge(problem: Problem, given: object, request: Request) -> CheckResult:
    if not (isinstance(problem, ModelProblem) and is_function(given)):
        raise TypeError("sweep= must be a function, for a PyMC model")
    if request.method == "density":
        raise ValueError("sweep= rests on draws, not on method='density'")
    sweep = _Sweep(problem, UserFunction(given, "sweep"), request.rng())
    pairs = _MODERATE_PAIRS if sweep.simulation and sweep.simulation.moderate else _PAIRS
    try:
        test = paired_test(sweep.run, _BRIEF_PAIRS if request.brief else pairs, request.level)
    except _Failed as failure:
        test = failure.test
    if (
        test.outcome is Outcome.REFUTES
        and sweep.simulation
        and (y := sweep.simulation.reused_data())
    ):
        reason = (
            f"{test.reason} But the model also holds the values of {y} as constants, which "
            "simulated data do not replace, so that may be the cause."
        )
        test = replace(test, outcome=Outcome.CANNOT_TELL, reason=reason)
    if test.outcome is not Outcome.PASSES:
        return CheckResult.of("Sweep", "sampler", test)
    if sweep.unmoved:
        reason = f"The sweep never moves {' or '.join(sorted(sweep.unmoved))}, so it is no sampler."
        return CheckResult.of(
            "Sweep", "sampler", replace(test, outcome=Outcome.CANNOT_TELL, reason=reason)
        )
    start = "on simulated data" if sweep.simulation else "from exact posterior draws"
    reason = f"One sweep leaves the posterior as it was, {start}. How well it mixes was not tested."
    shift = f"to {test.smallest_shift:.2g} sd"
    return CheckResult.of("Sweep", "sampler", replace(test, reason=reason), by_draws=shift)


class _Sweep:
    """A user's sweep, run once from each of many exact draws of the posterior."""

    def __init__(self, problem: ModelProblem, function: UserFunction, rng: Rng) -> None:
        self.problem, self.density = problem, problem.density
        self.function, self.rng = function, rng
        problem.reserve("rng", function)
        self.unmoved = {
            position(name, index[:0] if unknown.discrete else index)
            for name, unknown in self.density.unknowns.items()
            for index in np.ndindex(unknown.shape)
        }
        self.simulation: Simulation | None = None
        try:
            simulation = Simulation(problem)
            simulation.require_asking(function)
            self.simulation = simulation
        except CannotSimulate as error:
            self._do_without(error)
        self._starts(500)

    def _do_without(self, why: CannotSimulate) -> None:
        """Turn to exact posterior draws, or else to the moderate data that a vague prior gives."""
        if Posterior.of(self.problem).sample(1, self.rng) is not None:
            self.simulation = None
        elif self.simulation and isinstance(why, Overflow) and not self.simulation.moderate:
            self.simulation.moderate = True
        else:
            other = ", or the sweep under less vague priors" if isinstance(why, Overflow) else ""
            raise Declined(
                f"fresh data cannot be simulated, because {why}, and the posterior is not known "
                "exactly, so there is nothing to start the sweep from. Check each step with "
                f"conditionals={other}"
            )

    def _starts(self, count: int) -> Points:
        while self.simulation:
            try:
                return self.simulation.draw(count, self.rng)
            except CannotSimulate as error:
                self._do_without(error)
        return Posterior.of(self.problem).sample(count, self.rng) or {}

    def _swept(self, point: Points) -> Points:
        unknowns, function = self.density.unknowns, self.function
        data = self.simulation.for_functions(point) if self.simulation else {}
        state = {name: point[name] for name in unknowns}
        returned = self.problem.given(state, rng=self.rng, **data).call(function)
        if not (isinstance(returned, Mapping) and returned.keys() & unknowns.keys()):
            raise TypeError(f"sweep must return a dict with new values of {list(unknowns)}")
        own = {
            n: shaped(f"sweep's {n}", returned[n], u.shape, False)
            for n, u in unknowns.items()
            if n in returned
        }
        return point | own

    def _log_terms(self, points: Points) -> Array:
        if self.simulation:
            return self.simulation.log_terms(points)
        own = (replace(self.density, terms=(term,)) for term in self.density.terms)
        return np.array([density(points, rounding=False)[0] for density in own])

    def run(self, count: int) -> list[Change]:
        before, states, errors = self._starts(count), [], []
        with progress("Testing the sweep") as report:
            for i in range(count := count_of(before)):
                try:
                    states.append(as_points(self._swept(taken(before, i))))
                except ClaimError as error:
                    states.append(taken(before, slice(i, i + 1)))
                    errors.append(f"raised {error}")
                report(i + 1, count)
        after = joined(*states)
        terms = self._log_terms(before), self._log_terms(after)
        lost = ~np.isfinite(terms[1].sum(axis=0))
        if (failed := len(errors) + lost.sum()) > _MOST_FAILED * count:
            how = errors[0] if errors else "gave values that the model rules out"
            outcome = Outcome.REFUTES if failed > count / 20 else Outcome.CANNOT_TELL
            raise _Failed(outcome, f"In {failed:,} of {count:,} runs the sweep {how}.")
        before, after, names = taken(before, ~lost), taken(after, ~lost), self.density.names
        for name in names:
            moved = (before[name] != after[name]).any(axis=0)
            self.unmoved -= {position(name, tuple(at)) for at in np.argwhere(moved).tolist()}
            self.unmoved -= {name} if moved.any() else set()
        changes = (terms[1] - terms[0])[:, ~lost]
        fits = [
            Change(
                d, *(f"The sweep {way} the log density of {name}" for way in ("lowers", "raises"))
            )
            for name, d in zip(self.density.terms, changes, strict=True)
        ]
        own = [{name: points[name] for name in names} for points in (before, after)]
        residuals = _residuals(
            self.density, lambda x: self._log_terms(x).sum(axis=0), before, after, self.rng
        )
        return [*residuals, *changes_of(own[0], own[1], self.rng), *fits]


def _residuals(
    density: Density, log_p: Callable[[Points], Array], before: Points, after: Points, rng: Rng
) -> Iterator[Change]:
    """Each number's distance from its conditional mode, in the spread that its curvature implies.

    That spread follows the posterior of each data set, which may be far narrower than the prior.
    """
    points, coordinates = joined(before, after), density.coordinates
    vectors, count = coordinates.vectors(points), count_of(before)
    axes = [
        (
            name
            if len(own) == 1 or not unknown.entrywise
            else position(name, np.unravel_index(i, unknown.shape)),
            axis,
        )
        for name, unknown in density.unknowns.items()
        if not unknown.discrete
        for own in [range(coordinates.size)[coordinates.slices[name]]]
        for i, axis in enumerate(own)
    ]

    def height(x: Array) -> Array:
        own, log_jacobian = coordinates.points(x)
        return log_p(points | own) + log_jacobian

    middle = height(vectors)
    for place in np.sort(rng.permutation(len(axes))[:_MOST_RESIDUALS]):
        label, axis = axes[place]
        step = 1e-4 * (1 + abs(vectors)) * (np.arange(coordinates.size) == axis)
        up, down = height(vectors + step) - middle, height(vectors - step) - middle
        z = np.nan_to_num((down - up) / 2 / np.sqrt(abs(up + down))).clip(-3, 3)
        for x, words in ((z, ("low", "high")), (z**2, ("concentrated", "spread out"))):
            yield Change(
                x[count:] - x[:count], *(f"The draws of {label} are too {w}" for w in words)
            )
