"""A log density as a function of one unknown, with all others held."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property, partial

import numpy as np
from scipy.sparse import csr_array

from conjugate.validation.models.density import ModelDensity, Reduce, settled, total
from conjugate.validation.models.laws import StatedLaw
from conjugate.validation.models.unknowns import Space, Unknown, repeated
from conjugate.validation.problem import EPSILON
from conjugate.values import Array, Shape
from mcmc_models.results import Points

#: Takes values of the unknown, a reduction of the terms, and whether to estimate rounding.
type Evaluate = Callable[[Array, Reduce, bool], tuple[Array, Array]]

_FARTHEST, _FARTHEST_COUNT = 1e60, 1e15
_SECTIONS = 32
_FEW_ATOMS = 16


class Slice:
    """An unknown is a batch of atoms: numbers, rows of a simplex, or positive definite matrices."""

    def __init__(self, evaluate: Evaluate, unknown: Unknown, base: Array) -> None:
        self.evaluate, self.unknown = evaluate, unknown
        rank = len(unknown.shape) - unknown.event_ndim
        self.batch: Shape = unknown.shape[:rank]
        self.event: Shape = unknown.shape[rank:]
        self.base = np.reshape(base, (-1, *self.event)).astype(float)

    @classmethod
    def of_model(cls, density: ModelDensity, name: str, state: Points) -> Slice:
        terms = density.terms([name])

        def evaluate(x: Array, reduce: Reduce, rounding: bool) -> tuple[Array, Array]:
            return terms(repeated(state, {name: x}), reduce, rounding)

        return cls(evaluate, density.unknowns[name], state[name])

    @classmethod
    def of_law(cls, law: StatedLaw, base: Array) -> Slice:
        def evaluate(x: Array, reduce: Reduce, _: bool) -> tuple[Array, Array]:
            values = law.elements(x)
            size = np.where(np.isfinite(values), abs(values), 0.0)
            # Nothing shows how another library's density cancels inside, so this is generous.
            return reduce(values, np.where(np.isfinite(values), 1e4 * EPSILON * (1 + size), 0.0))

        return cls(evaluate, law.unknown, base)

    def at(
        self, atoms: Array, reduce: Reduce = total, rounding: bool = True
    ) -> tuple[Array, Array]:
        x = atoms.reshape(-1, *self.unknown.shape).astype(self.unknown.start.dtype)
        return self.evaluate(x, reduce, rounding)

    def lines(self, atoms: Array, rounding: bool = True) -> tuple[Array, Array]:
        """The log density and its error, with each of `atoms` (points, atoms, ...) set alone.

        Each atom's values are known up to a constant of its own.
        """
        if self.owners is not None:
            return self.at(atoms, partial(_by_owner, self.owners), rounding)
        return self.lines_one_by_one(atoms, rounding)

    def lines_one_by_one(self, atoms: Array, rounding: bool) -> tuple[Array, Array]:
        columns = []
        for i in range(len(self.base)):
            x = np.repeat(self.base[None], len(atoms), axis=0)
            x[:, i] = atoms[:, i]
            columns.append(self.at(x, total, rounding))
        values, errors = np.stack(columns, axis=-1)
        return values, errors

    @cached_property
    def owners(self) -> csr_array | None:
        """Which terms change with each atom, where no term changes with two. Else None.

        Moving the atoms whose index has a given bit spells out each term's owner in binary.
        """
        count = len(self.base)
        if count == 1:
            return None
        bits = (np.arange(count) >> np.arange((count - 1).bit_length())[:, None]) & 1 == 1
        masks = np.vstack([bits, ~bits]).reshape(-1, count, *[1] * len(self.event))
        others = self._neighbours()
        others = others[np.isfinite(self.at(others, total, False)[0])]
        if not len(others):
            return None
        before, _ = self.at(self.base, _as_they_are, False)
        changed = np.zeros((len(masks), before.shape[1]), dtype=bool)
        for other in others:
            changed |= self.at(np.where(masks, other, self.base), _as_they_are, False)[0] != before
        ones, zeros = np.split(changed, 2)
        if (ones & zeros).any():
            return None
        (terms,) = np.nonzero((ones | zeros).all(axis=0))
        owner = 2 ** np.arange(len(bits)) @ ones[:, terms]
        return csr_array((np.ones(len(terms)), (owner, terms)), shape=(count, before.shape[1]))

    def _neighbours(self) -> Array:
        """Other values of every atom, near and far, some of which may be impossible."""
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

    def edges(self) -> tuple[Array, Array]:
        """The ends of the interval about each number in which the density is positive."""
        if self.unknown.labels:
            return np.zeros_like(self.base), np.full_like(self.base, self.unknown.labels - 1)
        return self._edge(-1), self._edge(1)

    def _edge(self, side: int) -> Array:
        discrete = self.unknown.discrete
        farthest = np.full_like(self.base, side * (_FARTHEST_COUNT if discrete else _FARTHEST))
        open_ended = self._possible(farthest[None])[0]
        inside, outside = self.base, np.where(open_ended, self.base, farthest)
        rank, unrank = (_whole, _real) if discrete else (_rank, _unrank)
        atoms = np.arange(len(inside))
        while (side * rank(outside) > side * rank(inside) + 1).any():
            low, high = rank(inside), rank(outside)
            stride = np.maximum(abs(high // _SECTIONS - low // _SECTIONS) - 1, 1) * side
            grid = low + stride * np.arange(_SECTIONS + 1)[:, None]
            grid = unrank(np.clip(grid, np.minimum(low, high), np.maximum(low, high)))
            grid = np.vstack([grid, outside])
            possible = self._possible(grid)
            possible[0], possible[-1] = True, False
            first = possible.argmin(axis=0)
            inside, outside = grid[first - 1, atoms], grid[first, atoms]
        return np.where(open_ended, side * np.inf, np.where(abs(inside) < 1e-100, 0.0, inside))

    def _possible(self, atoms: Array) -> Array:
        # A term that is flat but for an edge has no owner, and only whole sums show it.
        lines = self.lines_one_by_one if len(self.base) <= _FEW_ATOMS else self.lines
        values, errors = lines(atoms, False)
        return (values != -np.inf) | (errors != 0)


def _as_they_are(values: Array, errors: Array) -> tuple[Array, Array]:
    return values, errors


def _by_owner(owners: csr_array, values: Array, errors: Array) -> tuple[Array, Array]:
    """`total`, for each atom's own terms."""
    impossible = ((values == -np.inf) & (errors == 0)) @ owners.T > 0
    value, error = values @ owners.T, errors @ owners.T
    return settled(value, error, impossible)


def _whole(x: Array) -> Array:
    return x.astype(np.int64)


def _real(x: Array) -> Array:
    return x.astype(np.float64)


def _rank(x: Array) -> Array:
    """Consecutive floats have consecutive ranks."""
    return np.where(x < 0, -1, 1) * abs(x).view(np.int64)


def _unrank(rank: Array) -> Array:
    return np.sign(rank) * abs(rank).view(np.float64)
