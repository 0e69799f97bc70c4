"""The test of a claimed maximum: it is a peak, and no higher point is found."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from pytensor.gradient import NullTypeGradError

from conjugate.validation.code import in_words
from conjugate.validation.exact.comparison import SAFETY
from conjugate.validation.exact.diagnosis import wrong_entry
from conjugate.validation.exact.equal import EqualTest, Known
from conjugate.validation.findings import (
    TOLERANCE,
    VISIBLE_ERROR,
    Declined,
    Outcome,
    ValueTest,
    Wrong,
)
from conjugate.validation.optimum.climbing import HIGHER, Average, Peak, Surface
from conjugate.validation.optimum.distance import Distance
from conjugate.validation.problem import Problem
from conjugate.values import Array, Rng
from mcmc_models.density.bounds import bounded
from mcmc_models.density.density import Density
from mcmc_models.density.enumeration import table_of
from mcmc_models.density.points import as_points, count_of, joined, repeated, taken
from mcmc_models.density.walk import feasible_start, walk
from mcmc_models.results import Points

# The most joint values of discrete unknowns at each of which the others are maximised.
_MOST_CLIMBED = 200
# Newton's method factors a dense Hessian at every step.
_LARGEST = 1000
# Where the climb does not settle, a claim is refuted only by a gain in log density above this.
_PLAIN_GAIN = 1e-4


@dataclass(frozen=True)
class MaximumTest:
    """Does the state that `claim(problem)` gives maximise `density`?"""

    problem: Problem
    density: Density
    claim: Callable[[Problem], Points]
    #: Whether the claim is fixed numbers. Unlike a function, they get no allowance for rounding.
    fixed: bool
    #: The subject of a sentence about the claim, such as "The claimed mode".
    whose: str
    rng: Rng
    #: The search for higher peaks starts from this many prior draws, and half as many typical ones.
    starts: int = 8
    #: Points of the posterior, where they are at hand.
    known: Points | None = None
    #: If the density is an expectation, its averages by each of several rules. The distance
    #: between their peaks counts as an error.
    rules: Sequence[Sequence[Average]] = ((),)

    @cached_property
    def state(self) -> Points:
        return {name: x.astype(float) for name, x in self.claim(self.problem).items()}

    @cached_property
    def typical(self) -> Points:
        if self.known is None:
            return walk(self.density, self.rng)
        return {name: self.known[name] for name in self.density.names}

    @property
    def discrete(self) -> list[str]:
        return [name for name, unknown in self.density.unknowns.items() if unknown.discrete]

    def run(self) -> ValueTest:
        if not all(np.isfinite(x).all() for x in self.state.values()):
            return ValueTest.of_no_value(f"{self.whose} is not finite.")
        if (
            size := sum(x.size for n, x in self.state.items() if n not in self.discrete)
        ) > _LARGEST:
            raise Declined(
                f"a maximum is judged in up to {_LARGEST:,} continuous numbers, and this one has "
                f"{size:,}. Check the formula on a smaller model"
            )
        try:
            return self._run()
        except (NotImplementedError, NullTypeGradError):
            reason = f"{self.whose} cannot be judged: the model has no gradient."
            return ValueTest(outcome=Outcome.CANNOT_TELL, reason=reason)

    def _run(self) -> ValueTest:
        state, height = self.state, self._height(self.state)
        held = {name: state[name] for name in self.discrete}
        if any((x % 1 != 0).any() for x in held.values()):
            return self._outside()
        if len(held) == len(state):
            test = ValueTest(outcome=Outcome.PASSES, reason="", residual=0.0, tolerance=TOLERANCE)
            if height == -np.inf:
                return self._outside()
            return self._higher_point(state, height) or test
        if held and not np.isfinite(self._heights(repeated(self.state, self._others()))).any():
            return self._outside()
        surface = self._surface(held) if held else self._whole_surface
        if (peak := surface.peak_beside(state)) is None:
            return self._outside()
        test = self._near(surface, peak)
        if test.outcome is Outcome.REFUTES:
            if peak.distance > VISIBLE_ERROR and not peak.value - height > _PLAIN_GAIN:
                reason = f"{self.whose} cannot be judged: the density is flat there, or not smooth."
                return ValueTest(outcome=Outcome.CANNOT_TELL, reason=reason)
            return test
        if surface.is_pole(peak):
            return test
        return self._higher_point(state | surface.state(peak.vector), peak.value) or test

    def _others(self) -> Points:
        """Typical values of the continuous unknowns."""
        return {name: x for name, x in self.typical.items() if name not in self.discrete}

    def _heights(self, points: Points) -> Array:
        values = self.density(points, rounding=False)[0]
        return np.where(np.isnan(values), -np.inf, values)

    def _height(self, state: Points) -> float:
        return float(self._heights(as_points(state))[0])

    @cached_property
    def _whole_surface(self) -> Surface:
        """The surface where no unknown is discrete. Finding its bounds is costly."""
        return self._surface({})

    def _surface(self, held: Points) -> Surface:
        """The log density of the continuous unknowns, with the discrete ones `held` fixed."""
        states = None if held else taken(self.typical, slice(-2, None))
        density = bounded(self.density.given(held, all_terms=True), self.rng, states)
        return Surface(density, self.rules[0])

    def _outside(self) -> ValueTest:
        if not np.isfinite(self._heights(self.typical)).any():
            # This raises if the density is nowhere positive, which is no fault of the claim.
            feasible_start(self.density, self.rng)
        reason = f"{self.whose} is outside the support, or has no density: {in_words(self.state)}."
        return ValueTest(outcome=Outcome.REFUTES, reason=reason)

    def _near(self, surface: Surface, peak: Peak) -> ValueTest:
        """Test whether the claim is within the tolerance of the peak that was climbed to."""
        distance = Distance(surface, peak, self.typical)
        truth, settled = distance.joined(distance.actual), peak.distance <= VISIBLE_ERROR
        uncertainty = peak.distance + distance(2 * np.spacing(abs(truth))).max() if settled else 0.0
        for averages in self.rules[1:] if settled else ():
            other = surface.state(Surface(surface.density, averages).climb(peak.vector).vector)
            uncertainty += SAFETY * distance(distance.joined(other) - truth).max()
        test = EqualTest(
            self.problem,
            lambda problem: distance.joined(self.claim(problem)),
            Known(truth, uncertainty),
            self.whose,
            lambda *_: f"not a maximum: the density is higher at {in_words(distance.actual)}",
            self.fixed,
            distance,
        ).run(self.rng)
        if test.outcome is Outcome.REFUTES:
            off = distance(distance.joined(self.state) - truth) > test.tolerance
            return replace(test, wrong=self._wrong(distance.actual, distance.split(off)))
        return test if settled else replace(test, outcome=Outcome.REFUTES)

    def _wrong(self, actual: Points, off: Points) -> dict[str, Wrong]:
        return {
            name: wrong_entry(self.problem, name, self.state[name], actual, entries)
            for name, entries in off.items()
            if entries.any()
        }

    def _higher_point(self, peak: Points, height: float) -> ValueTest | None:
        """Return a refutation if some other point is higher than `height`, and otherwise None."""
        margin = HIGHER + 2 * SAFETY * np.nan_to_num(self.density(as_points(peak))[1][0], posinf=0)
        for other, value in self._rivals(peak):
            if (gain := value - height) > margin:
                off = {n: ~np.isclose(x, other[n], VISIBLE_ERROR, 0) for n, x in self.state.items()}
                return ValueTest(
                    outcome=Outcome.REFUTES,
                    reason=f"{self.whose} is not the highest point: the log density is higher by "
                    f"{gain:.3g} at {in_words(other)}.",
                    wrong=self._wrong(other, off),
                    residual=gain,
                    tolerance=margin,
                )
        return None

    def _rivals(self, peak: Points) -> Iterator[tuple[Points, float]]:
        """Yield other high points, from discrete neighbours and fresh climbs, with log density."""
        density, names, rng = self.density, self.discrete, self.rng
        if len(names) == len(peak) and (table := table_of(density, names, rng)):
            yield self._highest(table)
            return
        for name in names:
            steps = np.eye(peak[name].size).reshape(-1, *peak[name].shape)
            reach = range(1, max(density.unknowns[name].labels, 2))
            values = [peak[name] + way * k * steps for k in reach for way in (-1, 1)]
            yield self._highest(repeated(peak, {name: np.concatenate(values)}))
        typical = taken(self.typical, slice(-max(self.starts // 2, 1), None))
        starts = joined(typical, density.prior_draws(self.starts, rng))
        if len(names) == len(peak):
            yield self._highest(starts)
            return
        if names and (table := table_of(density, names, rng, _MOST_CLIMBED)):
            starts = joined(starts, repeated(peak, table))
        starts = taken(starts, np.isfinite(self._heights(starts)))
        only = None if names else self._whole_surface
        for state in (taken(starts, i) for i in range(count_of(starts))):
            held = {name: state[name] for name in names}
            surface = only or self._surface(held)
            found = surface.climb(surface.vector(state))
            yield held | surface.state(found.vector), found.value

    def _highest(self, points: Points) -> tuple[Points, float]:
        values = self._heights(points)
        return taken(points, values.argmax()), float(values.max())
