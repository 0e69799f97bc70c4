"""A log density as a function of one unknown, with all others held."""

from __future__ import annotations

from functools import cached_property, partial
from math import comb

import numpy as np
from scipy.sparse import csr_array

from mcmc_models.density.density import Density
from mcmc_models.density.sums import Reduce, Rounded, settled, total, unreduced
from mcmc_models.density.unknowns import Space
from mcmc_models.results import Array, Points, Shape

_FARTHEST, _FARTHEST_COUNT = 1e60, 1e15
_SECTIONS, _NEAR = 32, np.array([[0], [1], [4], [16], [512]])
_FEW_ELEMENTS, _MOST_PROBED_ALONE = 16, 300


class Slice:
    """The density of the unknown `name` about `state`.

    An unknown is a batch of elements: numbers, rows of a simplex, or positive definite matrices.
    """

    def __init__(self, density: Density, name: str, state: Points) -> None:
        self.density, self.unknown = density.given(state, but=[name]), density.unknowns[name]
        self.state = {name: state[name]}
        rank = len(self.unknown.shape) - self.unknown.event_ndim
        self.batch: Shape = self.unknown.shape[:rank]
        self.event: Shape = self.unknown.shape[rank:]
        self.base = np.reshape(state[name], (-1, *self.event)).astype(float)

    def at(self, elements: Array, reduce: Reduce = total, rounding: bool = True) -> Rounded:
        """The log density and its error, with all elements set at once at each point."""
        x = elements.reshape(-1, *self.unknown.shape).astype(self.unknown.dtype)
        return self.density({self.unknown.name: x}, reduce, rounding)

    def lines(self, elements: Array, rounding: bool = True) -> Rounded:
        """The log density and its error, with one element at a time set to its given values.

        `elements` is (points, elements, *event). Each element's results are known up to a
        constant of its own.
        """
        if self.owners is not None:
            return self.at(elements, partial(_by_owner, self.owners), rounding)
        return self.lines_one_by_one(elements, rounding)

    def lines_one_by_one(self, elements: Array, rounding: bool) -> Rounded:
        """`lines`, with evaluations for each element, and so whatever terms they share."""
        columns = []
        for i in range(len(self.base)):
            x = np.repeat(self.base[None], len(elements), axis=0)
            x[:, i] = elements[:, i]
            columns.append(self.at(x, total, rounding))
        values, errors = np.stack(columns, axis=-1)
        return values, errors

    @property
    def few(self) -> bool:
        """Whether there are so few elements that each can have evaluations of its own."""
        return len(self.base) <= _FEW_ELEMENTS

    @property
    def one_by_one(self) -> bool:
        """Whether there are many elements, and yet `lines` must take each by itself."""
        return not self.few and self.owners is None

    @cached_property
    def owners(self) -> csr_array | None:
        """Which terms change with each element, where no term changes with two. Else None.

        Each element has a binary code, of which exactly half the bits are set. Moving the elements
        that have a given bit spells out each term's owner. Two owners would set more than half.
        """
        count = len(self.base)
        if count == 1 or not len(self.neighbours):
            return None
        width = next(width for width in range(2, 64, 2) if comb(width, width // 2) >= count)
        codes = np.flatnonzero(np.bitwise_count(np.arange(2**width)) == width // 2)[:count]
        bits = (codes >> np.arange(width)[:, None]) & 1 == 1
        masks = np.vstack([bits, np.ones(count, bool)]).reshape(-1, count, *[1] * len(self.event))
        before, _ = self.at(self.base, unreduced, False)
        changed = np.zeros((width, before.shape[1]), dtype=bool)
        for other in self.neighbours:
            after, _ = self.at(np.where(masks, other, self.base), unreduced, False)
            own = after[:-1] != before
            # A term with one owner has just two values, as that one has moved or not.
            if (own & (after[:-1] != after[-1])).any():
                return None
            changed |= own
        (terms,) = np.nonzero(changed.any(axis=0))
        spelt = 2 ** np.arange(width) @ changed[:, terms]
        owner = np.searchsorted(codes, spelt).clip(max=count - 1)
        if (codes[owner] != spelt).any():
            return None
        return csr_array((np.ones(len(terms)), (owner, terms)), shape=(count, before.shape[1]))

    @cached_property
    def neighbours(self) -> Array:
        """Other possible values of all the elements at once, near and far."""
        others = self._other_values()
        return others[np.isfinite(self.at(others, total, False)[0])]

    def _other_values(self) -> Array:
        base, unknown = self.base, self.unknown
        if unknown.labels:
            return (base + np.arange(1, unknown.labels)[:, None]) % unknown.labels
        if unknown.space is Space.SIMPLEX:
            tilted = base * np.arange(1, base.shape[-1] + 1)
            return (tilted / tilted.sum(axis=-1, keepdims=True))[None]
        if unknown.space is Space.POSITIVE_DEFINITE:
            return 1.7 * base[None]
        if unknown.discrete:
            return np.stack([base + 1, base - 1])
        return np.stack([0.83 * base, 1.013 * base, base + 0.017, 1e9 * (abs(base) + 1)])

    def bounds(self) -> tuple[Array, Array]:
        """The ends of the interval about each number in which the density is positive."""
        if self.unknown.labels:
            return np.zeros_like(self.base), np.full_like(self.base, self.unknown.labels - 1)
        return self._bounds

    @cached_property
    def _bounds(self) -> tuple[Array, Array]:
        return self._bound(-1), self._bound(1)

    def _bound(self, side: int) -> Array:
        discrete = self.unknown.discrete
        farthest = np.full_like(self.base, side * (_FARTHEST_COUNT if discrete else _FARTHEST))
        rank, unrank = (_whole, _real) if discrete else (rank_of, from_rank)
        # Most bounds are at the end of the domain, so the numbers next to it are tried first.
        end = rank(np.clip(self.unknown.domain[side > 0], -abs(farthest), abs(farthest)))
        last, beyond = (
            side * np.maximum(side * unrank(end + k), side * self.base) for k in (-side, side)
        )
        values, possible = self._probed(np.stack([last, beyond, farthest]))
        open_ended, inside = possible[2], np.where(np.isfinite(values[0]), last, self.base)
        outside = np.where(open_ended, inside, np.where(possible[1], farthest, beyond))
        # A count's bound is mostly near, so the first grid is.
        elements, steps = np.arange(len(inside)), side * _NEAR if discrete else None
        while (side * rank(outside) > side * rank(inside) + 1).any():
            low, high = rank(inside), rank(outside)
            stride = np.maximum(abs(high // _SECTIONS - low // _SECTIONS) - 1, 1) * side
            grid = low + (stride * np.arange(_SECTIONS + 1)[:, None] if steps is None else steps)
            steps = None
            grid = unrank(np.clip(grid, np.minimum(low, high), np.maximum(low, high)))
            grid = np.vstack([grid[(grid != outside).any(axis=1)], outside])
            _, possible = self._probed(grid)
            possible[0], possible[-1] = True, False
            first = possible.argmin(axis=0)
            inside, outside = grid[first - 1, elements], grid[first, elements]
        return np.where(open_ended, side * np.inf, np.where(abs(inside) < 1e-100, 0.0, inside))

    def _probed(self, elements: Array) -> tuple[Array, Array]:
        """The log density of each element at these values, and whether they are possible."""
        # A term that is constant but for a bound has no owner, so only the whole sum shows it.
        lines = self.lines_one_by_one if self.few else self.lines
        values, errors = lines(elements, False)
        if self.owners is not None and not self.few and len(self.base) <= _MOST_PROBED_ALONE:
            whole, _ = self.at(elements, total, False)
            if (np.isfinite(values).all(axis=1) & (whole == -np.inf)).any():
                values, errors = self.lines_one_by_one(elements, False)
        return values, (values != -np.inf) | (errors != 0)


def _by_owner(owners: csr_array, values: Array, errors: Array) -> Rounded:
    """`total`, for each element's own terms."""
    (present,) = np.nonzero(np.diff(owners.indptr))
    values, errors = (x.take(owners.indices, axis=1) for x in (values, errors))
    sums = np.zeros((3, len(values), owners.shape[0]))
    for row, terms in zip(sums, (values, errors, (values == -np.inf) & (errors == 0)), strict=True):
        # This sums pairwise. A sparse product would lose digits on an element with many terms.
        row[:, present] = np.add.reduceat(terms, owners.indptr[present], axis=1)
    return settled(sums[0], sums[1], sums[2] > 0)


def _whole(x: Array) -> Array:
    return x.astype(np.int64)


def _real(x: Array) -> Array:
    return x.astype(np.float64)


def rank_of(x: Array) -> Array:
    """An integer for each float, such that consecutive floats have consecutive ones."""
    return np.where(x < 0, -1, 1) * abs(x).view(np.int64)


def from_rank(rank: Array) -> Array:
    """The inverse of `rank_of`."""
    return np.sign(rank) * abs(rank).view(np.float64)
