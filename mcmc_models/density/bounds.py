"""Bounds that the data put inside a prior's support, as a uniform likelihood does.

NUTS diverges whenever it meets one, so new coordinates put each at infinity.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import Interval, Ordered

from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, count_of, repeated, taken
from mcmc_models.density.slices import Slice
from mcmc_models.density.unknowns import Space, Unknown
from mcmc_models.density.walk import feasible_start, walk
from mcmc_models.results import Array, Points, Tensor
from mcmc_models.transforms import CutCircle

_MAX_ENTRIES = 16
_ANGLES = np.linspace(-np.pi, np.pi, 24, endpoint=False)


def typical_states(density: Density, rng: np.random.Generator) -> Points:
    """A few plausible states that differ in every number. One is enough if there is one number."""
    if density.coordinates.size > 1:
        return taken(walk(density, rng), slice(-4, None))
    return as_points(feasible_start(density, rng))


def bounded(density: Density, rng: np.random.Generator, states: Points | None = None) -> Density:
    """The same density, in coordinates that end at its bounds, and with each circle cut open."""
    states = states or typical_states(density, rng)
    transforms, inputs = {}, dict(density.inputs)
    for name, unknown in density.unknowns.items():
        if unknown.space is not Space.REAL or isinstance(unknown.transform, Ordered):
            continue
        lines = [Slice(density, name, taken(states, i)) for i in range(count_of(states))]
        ends = (
            [_least_likely_angle(lines[0])] if unknown.circular else _bounds(density, lines, states)
        )
        if ends:
            pattern = tuple(end is not None for end in ends)
            build = partial(_transform, unknown, pattern)
            transforms[name], symbols = density.graph.cached(("bounds", name, pattern), build)
            inputs |= {
                symbol: end.reshape(unknown.shape)
                for symbol, end in zip(symbols, ends, strict=True)
                if end is not None
            }
    return replace(density, inputs=inputs, transforms=transforms)


def _least_likely_angle(line: Slice) -> Array:
    values, _ = line.lines(np.tile(_ANGLES[:, None], len(line.base)), rounding=False)
    return _ANGLES[np.nan_to_num(values, nan=-np.inf).argmax(axis=0)] - np.pi


def _bounds(density: Density, lines: list[Slice], states: Points) -> list[Array | None]:
    """The lower and upper bound, if no state changes them and the transform lacks either."""
    unknown = lines[0].unknown
    if unknown.size > _MAX_ENTRIES:
        return []
    ends = np.array(lines[0].bounds())
    if (np.isfinite(ends) != np.isfinite(ends[:, :1])).any():
        return []
    # An open interval ends one float short of the domain's end, which the transform has already.
    domain = np.reshape(unknown.domain, (2, 1))
    closed = np.where(np.nextafter(ends, domain) == domain, domain, ends)
    at_ends = repeated(taken(states, 0), {unknown.name: closed.reshape(2, *unknown.shape)})
    vectors = density.coordinates.vectors(at_ends)[:, density.coordinates.slices[unknown.name]]
    if not np.isfinite(vectors).any():
        return []
    if not all(np.array_equal(ends, line.bounds()) for line in lines[1:]):
        return []
    return [end if np.isfinite(end).all() else None for end in ends]


def _transform(unknown: Unknown, pattern: tuple[bool, ...]) -> tuple[Interval, list[Tensor]]:
    symbols = [pt.tensor(dtype="float64", shape=unknown.shape) if has else None for has in pattern]
    if unknown.circular:
        return CutCircle(*symbols), symbols
    return Interval(bounds_fn=lambda *inputs: symbols), symbols
