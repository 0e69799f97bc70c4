"""Where to compare two densities: far into every tail, and on both sides of every bound."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
from pytensor.graph import Constant, ancestors

from conjugate.validation.stated import Bounds
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import count_of, joined, repeated, taken
from mcmc_models.density.unknowns import Space, Unknown, well_conditioned
from mcmc_models.results import EPSILON, Points

#: Values just inside an unknown's bounds, and just outside them.
type Sides = tuple[Bounds, Bounds]

#: The number of typical points.
BULK = 40
# Points times the numbers that each evaluation reads, above which fewer points are taken.
_WORK, _FEWEST = 8_000_000, 28
_MOST_COUNTS = 150
_LANDMARK_SIZE, _MAX_LANDMARKS = 16, 48
_SPREADS = np.array([0.5, 1, 2, 4, 8, 16, 40, 1e2, 3e2, 1e3, 1e4, 1e5, 1e6, 1e9, 1e15, 1e30])
_APPROACH = np.array([0.3, 1e-1, 1e-2, 1e-4, 1e-8, 1e-16, 1e-40])


def spread_of(values: Array) -> Array:
    """Like the sd of each entry, but undisturbed by heavy tails."""
    lower, upper = np.quantile(values, [0.16, 0.84], axis=0)
    return (upper - lower) / 2


def probes(
    density: Density,
    bulk: Points,
    sides: Mapping[str, Sides],
    budget: int,
    rng: Rng,
    *others: Points,
) -> tuple[Points, int]:
    """The points to compare at, and how many of the first are typical.

    They are `bulk`, its first point with each unknown moved, and `others`. Entries are moved all at
    once, and also one at a time in up to `budget` ways for each unknown.
    """
    base, groups, ends = taken(bulk, 0), [], []
    for name, unknown in density.unknowns.items():
        if unknown.entrywise:
            values = _by_entries(density, unknown, bulk[name], sides[name], budget, rng)
            own = np.array(sides[name]).reshape(4, *unknown.shape)
            # A bound that the unknown's own domain lacks may be wrong in just one entry of many.
            unusual = (own[2:] > unknown.domain[0]) & (own[2:] < unknown.domain[1])
            beyond = np.where(unusual, own[2:], base[name])[unusual.reshape(2, -1).any(axis=1)]
            own = np.concatenate([own[np.isfinite(own).reshape(4, -1).all(axis=1)], beyond])
            ends.append(repeated(base, {name: own.astype(unknown.dtype)}))
        else:
            values = _through_coordinates(density.given(base, but=[name]), unknown, bulk[name], rng)
        groups.append(repeated(base, {name: values.astype(unknown.dtype)}))
    if len(groups) > 1:
        # Some errors show only when several unknowns are far out at once.
        pairs = zip(density.names, groups, strict=True)
        groups.append({name: rng.choice(group[name], budget // 2) for name, group in pairs})
    rest = joined(*groups, *others)
    most = _FEWEST if density.costly else max(_WORK // density.size, _FEWEST)
    if density.costly and [(u.discrete, u.size) for u in density.unknowns.values()] == [(True, 1)]:
        # One count has few distinct values, and a table of them can be wrong at any.
        most = BULK + _MOST_COUNTS
    rest = taken(rest, well_conditioned(density.unknowns, rest, bulk))
    if count_of(bulk) + count_of(rest) > most:
        bulk = taken(bulk, slice(most // 3))
        rest = joined(*ends, taken(rest, rng.permutation(count_of(rest))[: most - count_of(bulk)]))
    return joined(bulk, rest), count_of(bulk)


def _landmarks(density: Density, name: str) -> Array:
    """Numbers written in the model. A narrow spike or hole in the density would lie at one."""
    graph = density.graph

    def roots() -> list[object]:
        terms = [term for key, term in graph.terms.items() if name in graph.involved[key]]
        return [
            v
            for v in ancestors(terms)
            if v.owner is None and getattr(v, "dtype", "").startswith("float")
        ]

    fixed, found = density.fixed, graph.cached(("landmarks", name), roots)
    arrays = [v.data if isinstance(v, Constant) else fixed.get(v, 0.0) for v in found]
    numbers = np.concatenate(
        [[0.0], *(np.ravel(x) for x in arrays if np.size(x) <= _LANDMARK_SIZE)]
    )
    return np.array(list(dict.fromkeys(numbers[np.isfinite(numbers)].tolist()))[:_MAX_LANDMARKS])


def _by_entries(
    density: Density,
    unknown: Unknown,
    bulk: Array,
    sides: Sides,
    budget: int,
    rng: Rng,
) -> Array:
    inside, outside = (np.array(pair).reshape(2, -1) for pair in sides)
    base = bulk[0].ravel().astype(float)
    if unknown.labels:
        codes = np.arange(unknown.labels)[:, None]
        table = np.vstack([(base + codes[1:]) % unknown.labels, inside])
        return _spread_over(base, table, table[:-2], 8 * budget, rng).reshape(-1, *unknown.shape)
    spread = np.maximum(spread_of(bulk).ravel(), 1.0 if unknown.discrete else EPSILON * abs(base))
    steps = spread * _SPREADS[:, None] * rng.uniform(1, 1.5, (len(_SPREADS), base.size))
    near = inside[:, None] + (base - inside)[:, None] * _APPROACH[:, None]
    landmarks = np.tile(_landmarks(density, unknown.name)[:, None], base.size)
    start = density.start[unknown.name].ravel()
    table = np.vstack([base + steps, base - steps, *near, inside, landmarks, start])
    if unknown.discrete:
        # A count can be wrong at any one value, so all that are near the bulk are tried.
        reach = (8 if unknown.size > 1 else 40) * budget
        near_bulk = np.round(np.median(bulk, axis=0)).ravel() + np.arange(-reach, reach)[:, None]
        every = np.unique(np.clip(near_bulk, *inside), axis=0)
        extent = np.maximum(12 * spread, np.where(inside[1] - inside[0] < 2 * reach, np.inf, 30))
        table = np.vstack([table, every[(abs(every - base) <= extent).any(axis=1)]])
    table = np.clip(np.where(np.isfinite(table), table, base), *inside)
    beyond = np.vstack([outside, outside + [[-1], [1]] * spread])
    beyond = np.where(np.isfinite(beyond), beyond, base)
    if unknown.discrete:
        table, beyond = np.rint(table), np.rint(beyond)
    values = [
        _spread_over(base, table, table, budget, rng),
        _spread_over(base, beyond[2:], beyond[:2], 8 * budget, rng),
    ]
    distinct = {row.tobytes(): row for rows in values for row in rows}
    return np.reshape(list(distinct.values()), (-1, *unknown.shape))


def _spread_over(base: Array, together: Array, alone: Array, budget: int, rng: Rng) -> Array:
    """The rows of `together`, then `base` with one entry from `alone`, in up to `budget` ways."""
    rows, entries = np.nonzero(alone != base)
    chosen = rng.permutation(len(rows))[:budget]
    single = np.tile(base, (len(chosen), 1))
    single[np.arange(len(chosen)), entries[chosen]] = alone[rows[chosen], entries[chosen]]
    return np.vstack([together, single])


def _through_coordinates(density: Density, unknown: Unknown, bulk: Array, rng: Rng) -> Array:
    vectors = np.nan_to_num(density.coordinates.vectors({unknown.name: bulk}), posinf=0, neginf=0)
    spread, size = spread_of(vectors), vectors.shape[1]
    # The slopes of a matrix have units, and its log standard deviations do not.
    reach = np.full(size, 30.0)
    if unknown.space is Space.POSITIVE_DEFINITE:
        shape = density.coordinates.transformation.shapes[unknown.name]
        logs = np.resize(np.arange(shape[-1]) < unknown.shape[-1], size)
        reach = np.where(logs, 4.0, 1e3 * spread)
    single = np.zeros((min(size, 8), size))
    single[np.arange(len(single)), rng.permutation(size)[: len(single)]] = 1
    lines = np.vstack([single, -single, rng.uniform(-1, 1, (4, size))])
    lengths = np.vstack([spread * [[3], [30], [1e3]], reach / 4, reach])
    shifts = (np.minimum(lengths, reach)[:, None] * lines).reshape(-1, size)
    values = [density.coordinates.points(vectors[0] + shifts)[0][unknown.name]]
    if unknown.space is Space.POSITIVE_DEFINITE:
        values.append(np.multiply.outer(10.0 ** np.r_[-20, -6, -2, 2, 6, 20], bulk[0]))
    return np.concatenate(values)
