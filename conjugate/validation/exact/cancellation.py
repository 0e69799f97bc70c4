"""Telling an error from cancellation, as in log(1 - p) or log(Φ(b) - Φ(a)).

A difference of nearly equal numbers takes only a few values, so moving the input by an ulp does not
change it. Along a line it is a staircase, and its error is a sawtooth: it drifts, and jumps back.
An error in the algebra is smooth, and a lower or an upper limit makes a kink but no jump.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from conjugate.validation.exact.hints import significant
from conjugate.validation.exact.probes import spread_of
from conjugate.validation.exact.rounding import STEPS, misfit_of_cubic
from conjugate.validation.user_function import float_faults
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.slices import from_rank, rank_of
from mcmc_models.results import Points

#: A number that depends on a batch of points: one for a density, and two for a move. It is NaN
#: where the function raises.
type Value = Callable[[Points], float]

#: Cancellation in several terms may add up to this many times the jump that is found.
JUMPS = 8.0
# The lengths of lines, in units of the way to the bulk, and the factor between them.
_SHORTEST, _LONGEST, _LONGER = 1e-13, 64.0, 4.0
_PLACES, _HALVINGS = STEPS / STEPS[-1], 24
# Before a difference reaches 0, its logarithm jumps by log(3/2) and log 2.
_LAST_JUMP = 0.4


class _Jump(NamedTuple):
    before: float
    after: float
    size: float


@dataclass(frozen=True)
class Cancellation:
    """The search for cancellation in `claim`, which should equal `truth` up to a constant."""

    density: Density
    typical: Points
    claim: Value
    truth: Value
    rng: Rng

    @cached_property
    def _bulk(self) -> tuple[Array, Array]:
        """The centre of each coordinate and its spread, which is 0 for a discrete one."""
        coordinates = self.density.coordinates
        vectors = np.nan_to_num(coordinates.vectors(self.typical), posinf=0, neginf=0)
        spread = np.maximum(spread_of(vectors), 1e-8 * abs(vectors).max(axis=0))
        for name, unknown in self.density.unknowns.items():
            spread[coordinates.slices[name]] *= not unknown.discrete
        return np.median(vectors, axis=0), spread

    def jump_at(self, points: Points, error: float) -> float:
        """The size of the claim's jumps around `points` if they could explain `error`, else 0."""
        coordinates, (centre, spread) = self.density.coordinates, self._bulk
        origin = coordinates.vectors(points)
        if not (spread.any() and np.isfinite(origin).all()):
            return 0.0
        aside = spread * self.rng.normal(size=origin.shape)
        inwards = np.where(spread > 0, centre - origin, 0.0) + aside / 4

        def along(direction: Array, t: float) -> Points:
            return coordinates.points(origin + t * direction)[0]

        lines = (partial(along, direction) for direction in (inwards, -inwards, aside))
        return next(filter(None, (self._sawtooth(line, error) for line in lines)), 0.0)

    def _sawtooth(self, line: Callable[[float], Points], error: float) -> float:
        def claim(t: float) -> float:
            return self.claim(line(t))

        def gap(t: float) -> float:
            return claim(t) - self.truth(line(t))

        first = _next_jump(claim, 0.0, error / JUMPS)
        second = first and _next_jump(claim, first.after, error / JUMPS)
        if not (first and second):
            return 0.0
        size, width = min(first.size, second.size), second.before - first.after
        # The stairs must be at the point itself, and be neither the model's nor a written `int`.
        drifts = 64 * abs(gap(width / 64) - gap(0.0)) > size / 16 and first.before < 64 * width
        own = abs(gap(first.after) - gap(first.before)) > first.size / 2
        written = all(_is_round(line(jump.after), line(0.0)) for jump in (first, second))
        return size if drifts and own and not written else 0.0

    def divides_by_zero(self, points: Points) -> bool:
        """Whether the claim takes log 0 and hides it in NaN or a number, as 0 × log 0 does."""
        hidden = not np.isinf(self.claim(points))
        return hidden and "divide by zero" in float_faults(partial(self.claim, points))

    def explains_failure(self, good: Points, bad: Points, far: bool = False) -> bool:
        """Whether rounding is why the claim, which works at `good`, has no value at `bad`.

        A failure that sets in at a round number is a written limit. Any other is put down to
        rounding if it is `far` from the bulk, and otherwise only if it shows the signs.
        """
        good = {name: x if x.dtype.kind == "f" else bad[name] for name, x in good.items()}

        def at(rank: Array) -> Points:
            share = from_rank(rank)
            return {n: (x + share * (bad[n] - x)).astype(x.dtype) for n, x in good.items()}

        # A cap, such as min(0, NaN), can make a number of a failure.
        masked = np.isfinite(self.claim(bad))

        def fails(points: Points) -> bool:
            return not np.isfinite(self.claim(points)) or (masked and self.divides_by_zero(points))

        if fails(good) or not fails(bad):
            return False
        inside, outside = rank_of(np.array([0.0, 1.0]))
        while outside - inside > 1:
            middle = np.array(inside // 2 + outside // 2 + (inside & outside & 1))
            inside, outside = (inside, middle) if fails(at(middle)) else (middle, outside)
        onset = at(np.array(outside))
        sharp = {
            name: np.where((abs(x) > 1e-9 * abs(good[name])) & (x != bad[name]), x, good[name])
            for name, x in onset.items()
        }
        if _is_round(sharp, good):
            return False
        if far or self.divides_by_zero(bad):
            return True
        # The very last point that works could fail once it is transformed and back.
        last = at(rank_of(np.array(from_rank(np.array(inside)) * (1 - 1e-6))))
        return bool(self.jump_at(last, _LAST_JUMP))


def _is_round(points: Points, start: Points) -> bool:
    """Whether any number that has left `start` has only two digits."""
    moved = (x[~np.isclose(x, start[name], rtol=1e-5, atol=0)] for name, x in points.items())
    return any(np.isclose(significant(v, 2), v, rtol=1e-6, atol=0) for x in moved for v in x)


def _next_jump(function: Callable[[float], float], start: float, least: float) -> _Jump | None:
    """A jump of at least this size, on the shortest line from `start` that has one."""
    slope = abs(function(start + 1e-3) - function(start)) / 1e-3
    length = float(np.clip(np.nan_to_num(least / np.float64(slope)), _SHORTEST, 1 / 64))
    while length <= _LONGEST:
        places = start + length * _PLACES
        values = np.array([function(t) for t in places])
        if not np.isfinite(values).all():
            return None
        misfits = misfit_of_cubic(values)
        trend = np.polynomial.Polynomial.fit(_PLACES, values - values[0] - misfits, 3)

        def rest(t: float, trend: Callable[..., float] = trend, length: float = length) -> float:
            return function(t) - trend((t - start) / length)

        for sign in (1, -1):
            i = int(np.argmax(rises := sign * np.diff(misfits)))
            if rises[i] > least / 4:
                jump = _bisected(rest, places[i], places[i + 1], sign, max(least, rises[i]) / 16)
                if jump and jump.size >= least:
                    return jump
        length *= _LONGER
    return None


def _bisected(
    function: Callable[[float], float], before: float, after: float, sign: int, least: float
) -> _Jump | None:
    """Follow the half that rises more. A smooth rise soon falls below `least`, and a jump never."""
    low, high = sign * function(before), sign * function(after)
    for _ in range(_HALVINGS):
        value = sign * function(middle := (before + after) / 2)
        if value - low > high - value:
            after, high = middle, value
        else:
            before, low = middle, value
        if not high - low > least:
            return None
    return _Jump(before, after, high - low)
