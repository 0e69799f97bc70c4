"""States many orders of magnitude from the bulk, at which a floor, a cap or a jitter shows."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.unknowns import Space, Unknown, as_points, taken
from conjugate.values import Array
from mcmc_models.results import Points

_DECADES = (2, 5, 12, 30)
# A step may loop over a count, or build an array of that length.
_DECADES_OF_COUNTS = (1, 3)
# Moves in decades, so short that a smooth formula is a cubic to within this share of its change.
# They are uneven, as even ones could meet a staircase in step.
_GLIDE, _SMOOTH = 1e-5 * np.log([1, 2, 3, 5, 7, 11, 17, 23]), 1e-8


@dataclass(frozen=True)
class Ray:
    """From `base`, the unknowns `names` grow (`way` is 1) or shrink (-1), and take this `sign`."""

    density: ModelDensity
    base: Points
    names: Sequence[str]
    way: int
    sign: int = 1

    @property
    def stops(self) -> tuple[int, ...]:
        first = self.density.unknowns[self.names[0]]
        return (1,) if first.labels else _DECADES_OF_COUNTS if first.discrete else _DECADES

    def at(self, decades: float) -> Points:
        """The state so far along. An unknown with bounds moves towards one of them."""
        chart, state = self.density.chart, dict(self.base)
        shift = np.zeros(chart.size)
        for name in self.names:
            unknown, x = self.density.unknowns[name], state[name]
            if unknown.labels:
                # All alike, which leaves every other class empty.
                state[name] = np.full_like(x, (self.way > 0) * (unknown.labels - 1))
            elif _bounded(unknown):
                entries = unknown.shape[-1] if unknown.space is Space.SIMPLEX else 1
                shift[chart.slices[name]] = self.way * decades * np.log(10) / entries
            else:
                state[name] = np.asarray(self.sign * x * 10.0 ** (self.way * decades), x.dtype)
        if not shift.any():
            return state
        return taken(chart.points(chart.vectors(as_points(state)) + shift)[0], 0)

    def possible(self, state: Points) -> bool:
        """Whether the model has a density at `state`, and rounding has not put it on an edge."""
        density, point = self.density, as_points(state)
        value, _ = density.terms(density.unknowns)(point, rounding=False)
        return bool(np.isfinite(value).all() and np.isfinite(density.chart.vectors(point)).all())

    def stair(self, decades: float, log_density: Callable[[Points], Array]) -> float:
        """How far a claim is from smooth here: rounding that is too coarse for an ulp to stir."""
        if self.density.unknowns[self.names[0]].discrete:
            return 0.0
        values = np.array([log_density(self.at(decades + move)) for move in _GLIDE])
        changes = (values - values[0])[:, np.isfinite(values).all(axis=0)]
        cubics = np.linalg.qr(np.vander(_GLIDE / _GLIDE[-1], 4)).Q
        misfit = abs(changes - cubics @ cubics.T @ changes).max(initial=0.0)
        return float(misfit - _SMOOTH * abs(changes).max(initial=0.0))


def rays(density: ModelDensity, base: Points, names: Sequence[str]) -> Iterator[Ray]:
    """Each way that each of these unknowns can go alone, and all the free ones towards 0."""
    free = []
    for name in names:
        yield from (Ray(density, base, [name], way) for way in (-1, 1))
        unknown = density.unknowns[name]
        if not (unknown.discrete or _bounded(unknown)):
            yield Ray(density, base, [name], 1, sign=-1)
            free.append(name)
    if len(free) > 1:
        # So that their differences shrink too.
        yield Ray(density, base, free, -1)


def _bounded(unknown: Unknown) -> bool:
    if unknown.transform is None or unknown.transform.name == "ordered":
        return False
    return unknown.space in (Space.REAL, Space.SIMPLEX)
