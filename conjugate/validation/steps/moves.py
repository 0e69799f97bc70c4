"""Random-walk Metropolis moves, which leave the distribution of right draws unchanged."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import count_of, taken
from mcmc_models.density.slices import Slice
from mcmc_models.results import Points

_MOVES_EACH, _MOST_MOVES = 20, 400
# Independent entries need fewer moves. They are made in rounds.
_ROUNDS, _MOVES_A_ROUND = 3, 4


def moved(density: Density, points: Points, pilot: Points, rng: Rng) -> Points:
    """Move each point many times. The separate draws in `pilot` set the sizes of the moves."""
    name, unknown = next(iter(density.unknowns.items()))
    line = Slice(density, name, taken(pilot, 0))
    if len(points) == 1 and unknown.entrywise and (unknown.size == 1 or line.owners is not None):
        x, others = (
            each[name].reshape(count_of(each), -1).astype(float) for each in (points, pilot)
        )
        x = _moved_singly(line, x, others, rng)
        return {name: x.reshape(points[name].shape).astype(unknown.dtype)}
    return _moved_together(density, points, pilot, rng)


def _moved_singly(line: Slice, x: Array, others: Array, rng: Rng) -> Array:
    """Move all entries at once, each by the terms that it owns.

    A term such as a summed constraint has no owner. So the result is only a proposal, which the
    remaining terms accept or reject (delayed acceptance), and it is kept within the bounds.
    """
    spread = others.std(axis=0) + 1e-6 * abs(others[0])
    least = 1.0 if line.unknown.discrete else 1e-3 * spread

    def propose(x: Array) -> Array:
        # Entries are accepted apart, so their jumps must be independent.
        rows = rng.integers(len(others), size=(2, *x.shape))
        jumps = np.subtract(*others[rows, np.arange(x.shape[1])])
        return x + jumps + least * rng.integers(-1, 2, x.shape)

    def owned(x: Array) -> Array:
        return line.lines(x, False)[0]

    if line.owners is None:
        return _metropolis(x, owned, propose, _ROUNDS * _MOVES_A_ROUND, rng)
    # A bound that other draws pass depends on the other entries, and would only hold them back.
    lower, upper = line.bounds()
    lower = np.where(others.min(axis=0) < lower, -np.inf, lower)
    upper = np.where(others.max(axis=0) > upper, np.inf, upper)

    def within_bounds(x: Array) -> Array:
        y = propose(x)
        return np.where((np.minimum(x, y) >= lower) & (np.maximum(x, y) <= upper), y, x)

    def remainder(x: Array) -> Array:
        return (line.at(x, rounding=False)[0] - owned(x).sum(axis=1))[:, None]

    def one_round(x: Array) -> Array:
        return _metropolis(x, owned, within_bounds, _MOVES_A_ROUND, rng)

    return _metropolis(x, remainder, one_round, _ROUNDS, rng)


def _moved_together(density: Density, points: Points, pilot: Points, rng: Rng) -> Points:
    """Move entries that depend on each other, along the principal axes of the pilot draws."""
    coordinates = density.coordinates
    others, whole = coordinates.vectors(pilot), np.zeros(coordinates.size, dtype=bool)
    for name, unknown in density.unknowns.items():
        whole[coordinates.slices[name]] = unknown.discrete
    axes = np.eye(coordinates.size)
    if not whole.all():
        sizes, directions = np.linalg.eigh(np.atleast_2d(np.cov(others[:, ~whole].T)))
        axes[np.ix_(~whole, ~whole)] = (directions * np.sqrt(sizes.clip(1e-12 * sizes.max()))).T

    def log_density(x: Array) -> Array:
        own, log_jacobian = coordinates.points(x)
        return (density(own, rounding=False)[0] + log_jacobian)[:, None]

    def propose(x: Array) -> Array:
        axis, step = rng.integers(len(axes), size=len(x)), rng.normal(size=len(x))
        step = np.where(whole[axis], np.sign(step) * np.ceil(abs(step)), 2.4 * step)
        # Counts with a fixed total can only move in pairs. Their partners are mostly near.
        offset = rng.choice([-1, 1], len(x)) * rng.geometric(0.4, len(x))
        partner = (axis + offset) % len(axes)
        traded = whole[axis] & whole[partner] & (rng.random(len(x)) < 0.5)
        return x + step[:, None] * (axes[axis] - traded[:, None] * axes[partner])

    moves = min(_MOVES_EACH * coordinates.size, _MOST_MOVES)
    return coordinates.points(
        _metropolis(coordinates.vectors(points), log_density, propose, moves, rng)
    )[0]


def _metropolis(
    x: Array,
    log_density: Callable[[Array], Array],
    propose: Callable[[Array], Array],
    moves: int,
    rng: Rng,
) -> Array:
    height = log_density(x)
    for _ in range(moves):
        proposed = propose(x)
        other = log_density(proposed)
        accepted = np.log(rng.random(other.shape)) < other - height
        x, height = np.where(accepted, proposed, x), np.where(accepted, other, height)
    return x
