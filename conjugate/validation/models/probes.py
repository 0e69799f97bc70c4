"""Where to compare two densities: far into every tail, and on both sides of every edge."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np

from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.unknowns import (
    Space,
    Unknown,
    joined,
    repeated,
    taken,
    well_conditioned,
)
from conjugate.validation.problem import EPSILON
from conjugate.values import Array, Rng
from mcmc_models.results import Points

#: The least and the greatest value of each entry.
type Edges = tuple[Array, Array]

_SPREADS = np.array([0.5, 1, 2, 4, 8, 16, 40, 1e2, 3e2, 1e3, 1e4, 1e5, 1e6, 1e9, 1e15, 1e30])
_APPROACH = np.array([0.3, 1e-1, 1e-2, 1e-4, 1e-8, 1e-16, 1e-40])
_LARGEST_COUNT = 1e15
# How far PyMC's unconstrained coordinates are moved. Further, a matrix would be singular.
_REACH = {Space.POSITIVE_DEFINITE: 4.0}


def spread_of(values: Array) -> Array:
    """Like the sd of each entry, but undisturbed by heavy tails."""
    lower, upper = np.quantile(values, [0.16, 0.84], axis=0)
    return (upper - lower) / 2


def just_inside(unknown: Unknown, edges: Edges, origin: Array) -> tuple[Edges, Edges]:
    """The nearest values inside and outside `edges` that rounding cannot have put there.

    A law that was shifted to `origin` knows its edges no better than to an ulp of that.
    """
    lower, upper = (np.broadcast_to(edge, unknown.shape).astype(float) for edge in edges)
    if unknown.discrete:
        inside = np.maximum(lower, -_LARGEST_COUNT), np.minimum(upper, _LARGEST_COUNT)
        return inside, (lower - 1, upper + 1)
    low, high = (
        np.where(np.isfinite(edge), np.maximum(abs(edge), abs(origin)), 0.0)
        for edge in (lower, upper)
    )
    # An edge may have been computed from the other one, unless it is a plain 0.
    below, above = (
        np.where(size > 0, 64 * EPSILON * np.maximum(low, high), 1e-100) for size in (low, high)
    )
    return (lower + below, upper - above), (lower - below, upper + above)


def probes(
    density: ModelDensity,
    bulk: Points,
    edges: Mapping[str, Edges],
    budget: int,
    rng: Rng,
    *others: Points,
    origin: Array = 0.0,
) -> Points:
    """`bulk`, `others`, and the bulk's first point with each unknown in `edges` moved.

    Entries are moved all at once and one at a time. `budget` bounds the latter, for each unknown.
    """
    base, groups = taken(bulk, 0), [bulk]
    for name, own in edges.items():
        unknown = density.unknowns[name]
        if unknown.entrywise:
            sides = just_inside(unknown, own, origin)
            values = _by_entries(density, unknown, bulk[name], sides, budget, rng)
        else:
            values = _through_chart(density, unknown, bulk, rng)
        groups.append(repeated(base, {name: values.astype(bulk[name].dtype)}))
    if len(edges) > 1:
        # Far along several unknowns at once, for what only shows in their interaction.
        mixed = {n: rng.choice(g[n], budget // 2) for n, g in zip(edges, groups[1:], strict=True)}
        groups.append(repeated(base, mixed))
    points = joined(*groups, *others)
    return taken(points, well_conditioned(density.unknowns, points, bulk))


def _by_entries(
    density: ModelDensity,
    unknown: Unknown,
    bulk: Array,
    sides: tuple[Edges, Edges],
    budget: int,
    rng: Rng,
) -> Array:
    inside, outside = (np.reshape(pair, (2, -1)) for pair in sides)
    base = bulk[0].ravel().astype(float)
    if unknown.labels:
        codes = np.arange(unknown.labels)[:, None]
        table = np.vstack([(base + codes[1:]) % unknown.labels, inside])
        return _spread_over(base, table, table[:-2], 8 * budget, rng).reshape(-1, *unknown.shape)
    spread = np.maximum(spread_of(bulk).ravel(), 1.0 if unknown.discrete else EPSILON * abs(base))
    steps = spread * _SPREADS[:, None] * rng.uniform(1, 1.5, (len(_SPREADS), base.size))
    near = inside[:, None] + (base - inside)[:, None] * _APPROACH[:, None]
    landmarks = np.tile(density.landmarks(unknown.name)[:, None], base.size)
    table = np.vstack([base + steps, base - steps, *near, inside, landmarks, unknown.start.ravel()])
    table = np.clip(np.where(np.isfinite(table), table, base), *inside)
    beyond = np.vstack([outside, outside + [[-1], [1]] * spread])
    beyond = np.where(np.isfinite(beyond), beyond, base)
    if unknown.discrete:
        table, beyond = np.rint(table), np.rint(beyond)
    values = [
        _spread_over(base, table, table, budget, rng),
        _spread_over(base, beyond[2:], beyond[:2], 8 * budget, rng),
    ]
    return np.unique(np.vstack(values), axis=0).reshape(-1, *unknown.shape)


def _spread_over(base: Array, together: Array, alone: Array, budget: int, rng: Rng) -> Array:
    """The rows of `together`, then `base` with one entry from `alone`, in up to `budget` ways."""
    rows, entries = np.nonzero(alone != base)
    chosen = rng.permutation(len(rows))[:budget]
    single = np.tile(base, (len(chosen), 1))
    single[np.arange(len(chosen)), entries[chosen]] = alone[rows[chosen], entries[chosen]]
    return np.vstack([together, single])


def _through_chart(density: ModelDensity, unknown: Unknown, bulk: Points, rng: Rng) -> Array:
    chart = density.chart
    vectors, columns = chart.vectors(bulk), chart.slices[unknown.name]
    spread = spread_of(np.nan_to_num(vectors[:, columns]))
    size, reach = len(spread), _REACH.get(unknown.space, 30.0)
    single = np.eye(size)[rng.permutation(size)[:12]]
    lines = np.vstack([single, -single, rng.uniform(-1, 1, (6, size))])
    lengths = np.vstack([spread * [[3], [30], [1e3]], np.full((2, size), [[reach / 4], [reach]])])
    shifts = (np.minimum(lengths, reach)[:, None] * lines).reshape(-1, size)
    moved = np.tile(vectors[0], (len(shifts), 1))
    moved[:, columns] += shifts
    values = [chart.points(moved)[0][unknown.name], unknown.start[None]]
    if unknown.space is Space.POSITIVE_DEFINITE:
        values.append(
            np.multiply.outer(10.0 ** np.r_[-20, -6, -2, 2, 6, 20], bulk[unknown.name][0])
        )
    return np.concatenate(values)
