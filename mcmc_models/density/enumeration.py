"""Listing every joint value of some discrete unknowns."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from mcmc_models.density.density import Density
from mcmc_models.density.points import count_of, repeated, taken
from mcmc_models.density.slices import Slice
from mcmc_models.density.walk import feasible_start, scattered, walk
from mcmc_models.results import Array, Points

#: The most joint values, times numbers read at each, that are summed over.
MAX_TERMS = 20_000_000


def table_of(
    density: Density, names: Sequence[str], rng: np.random.Generator, limit: float = np.inf
) -> Points | None:
    """Points that include every possible value of these unknowns, or None if there are too many."""
    unknowns = [density.unknowns[name] for name in names]
    limit = min(limit, MAX_TERMS / density.size)
    if not all(u.discrete for u in unknowns) or sum(u.size for u in unknowns) > np.log2(limit + 1):
        return None
    counts = [unknown for unknown in unknowns if not unknown.labels]
    state = feasible_start(density, rng) if counts else density.start
    lower, upper = np.hstack([Slice(density, name, state).bounds() for name in names])
    if not np.prod(upper - lower + 1) <= limit:
        return None
    # A count that cannot change alone may do so with others, as those with a fixed total do.
    stuck = (lower == upper) & np.repeat(
        [not u.labels for u in unknowns], [u.size for u in unknowns]
    )
    if stuck.any() and sum(u.size for u in density.unknowns.values() if u.discrete) > 1:
        return None
    grid = lower + np.indices((upper - lower + 1).astype(int)).reshape(len(lower), -1).T
    if counts and len(lower) + len(density.names) > 2:
        # The bounds of one count may depend on other numbers, and were found at one state only.
        states = (
            scattered(density, walk(density, rng), 4.0, rng)
            if len(names) < len(density.names)
            else None
        )
        if not _closed(density, names, grid, states):
            return None
    return _as_points(density, names, grid)


def _closed(density: Density, names: Sequence[str], grid: Array, states: Points | None) -> bool:
    """Whether every step out of the grid is impossible, at each of these states of the rest."""
    outside = []
    for axis, column in enumerate(grid.T):
        for end, step in ((column.min(), -1), (column.max(), 1)):
            outside.append(grid[column == end] + step * np.eye(grid.shape[1])[axis])
    points = _as_points(density, names, np.vstack(outside))
    rest = [taken(states, i) for i in range(0, count_of(states), 4)] if states else [{}]
    return all((density(repeated(s, points), rounding=False)[0] == -np.inf).all() for s in rest)


def _as_points(density: Density, names: Sequence[str], grid: Array) -> Points:
    unknowns = [density.unknowns[name] for name in names]
    columns = np.split(grid, np.cumsum([unknown.size for unknown in unknowns])[:-1], axis=1)
    pairs = zip(unknowns, columns, strict=True)
    return {u.name: x.reshape(-1, *u.shape).astype(u.dtype) for u, x in pairs}
