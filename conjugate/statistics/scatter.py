"""The count, mean and scatter matrix of vector data."""

from __future__ import annotations

from dataclasses import replace
from typing import ClassVar, Self

import numpy as np

from conjugate.statistics import kernels
from conjugate.statistics.moments import MAX_CANCELLATION, Centred, Pooled, heaviest_row
from conjugate.statistics.rows import Rows
from conjugate.values import Array, Shape, everywhere, share, triangular, with_axes

# Rows from which products are quicker than QR.
_MANY_ROWS = 512
# Rows that the compiled kernel holds in the first-level cache. Not a power of 2, which would alias.
_BLOCK = 392
_BLAS_BLOCK = 2056


class Scatter(Centred):
    """Σw, the weighted mean, and a `root` with rootᵀroot = Σw(x - mean)(x - mean)ᵀ.

    The root has at most d rows, and fewer for few observations, so one observation costs O(d²).
    """

    stored_ndim: ClassVar = {"count": 0, "origin": 1, "offset": 1, "root": 2}
    root: Array

    @property
    def event_shape(self) -> Shape:
        return tuple(self.origin.shape[-1:])

    @property
    def scatter(self) -> Array:
        return triangular.gram(self.root)

    @classmethod
    def of(cls, rows: Rows, x: Array, y: Array | None = None) -> Self:
        """The statistics of the columns of `x` followed by those of `y`."""
        if rows.groups is not None:
            return cls._of_groups(rows, x, x[..., :0] if y is None else y)
        if len(x) >= _MANY_ROWS and x.ndim == 2:
            quick = cls._by_products(rows, x, x[:, :0] if y is None else y)
            if quick is not None:
                return quick
        return cls._by_reflections(rows, x if y is None else np.concatenate([x, y], axis=-1))

    @classmethod
    def _by_reflections(cls, rows: Rows, x: Array) -> Self:
        count, origin = rows.count(), heaviest_row(x, rows.weights)
        if len(x) <= 1:
            offset, root = np.zeros(origin.shape), np.empty((*x.shape[1:-1], 0, x.shape[-1]))
            return cls.from_stored(count=count, origin=origin, offset=offset, root=root)
        # The second pass mends what the first lost if that origin was an outlier.
        origin = origin + share(rows.total(x - origin), with_axes(count, 1))
        centred = x - origin
        offset = share(rows.total(centred), with_axes(count, 1))
        centred -= offset
        if rows.weights is not None:
            centred *= np.sqrt(rows.weights)[..., None]
        root = _at_most_square(np.moveaxis(centred, 0, -2))
        return cls.from_stored(count=count, origin=origin, offset=offset, root=root)

    @classmethod
    def _by_products(cls, rows: Rows, x: Array, y: Array) -> Self | None:
        """One pass over the data, or None where that would keep fewer digits than QR."""
        origin = np.concatenate([heaviest_row(x, rows.weights), heaviest_row(y, rows.weights)])
        count, offset, scatter = _centred_products(rows, x, y, origin)
        if (count * offset**2 > MAX_CANCELLATION * scatter.diagonal()).any():
            origin = origin + offset
            count, offset, scatter = _centred_products(rows, x, y, origin)
        root = triangular.factor_of_products(scatter)
        if root is None:
            return None
        return cls.from_stored(count=count, origin=origin, offset=offset, root=root)

    @classmethod
    def _of_groups(cls, rows: Rows, x: Array, y: Array) -> Self:
        """Large groups one by one; small ones in batches of like size, padded with weight 0."""
        assert rows.groups is not None
        sizes = np.bincount(rows.groups, minlength=rows.n_groups)
        starts = np.cumsum(sizes) - sizes
        # NumPy sorts narrow integers by radix.
        order = np.argsort(rows.groups.astype(np.min_scalar_type(rows.n_groups)), kind="stable")
        d, batch = x.shape[-1] + y.shape[-1], rows.batch_shape
        table = {
            "count": np.zeros(batch),
            "origin": np.zeros((*batch, d)),
            "offset": np.zeros((*batch, d)),
            "root": np.zeros((*batch, d, d)),
        }

        def fill(members: Array, index: Array, present: Array | None) -> None:
            weights = present
            if rows.weights is not None:
                weights = rows.weights[index] * (1.0 if present is None else present)
            lead = index.shape + rows.lead[1:]
            weights = None if weights is None else np.broadcast_to(weights, lead)
            part = replace(rows, lead=lead, weights=weights, groups=None)
            found = cls.of(part, x.take(index, axis=0), y.take(index, axis=0))
            for name in ("count", "origin", "offset"):
                table[name][members] = getattr(found, name)
            table["root"][members, ..., : found.root.shape[-2], :] = found.root

        for group in np.flatnonzero(sizes >= _MANY_ROWS):
            fill(group, order[starts[group] : starts[group] + sizes[group]], None)
        octaves = np.where(sizes < _MANY_ROWS, np.frexp(sizes)[1], 0)
        for octave in np.unique(octaves[octaves > 0]):
            members = np.flatnonzero(octaves == octave)
            slots = np.arange(sizes[members].max())[:, None]
            present = with_axes((slots < sizes[members]) * 1.0, len(rows.lead) - 1)
            fill(members, order[starts[members] + np.minimum(slots, sizes[members] - 1)], present)
        return cls.from_stored(**table)

    @property
    def undoes(self) -> bool:
        """Whether these statistics take their rows away."""
        return not everywhere(self.count >= 0)

    def applied(self, factor: Array, rows: Array) -> Array:
        """`factor` with `rows` added, or taken away if these undo: 0 if they were not there."""
        if not self.undoes:
            return triangular.add_rows(factor, rows)
        rest, surviving = triangular.remove_rows(factor, rows)
        return rest * with_axes(surviving > 0, 2)

    def added_rows(self, pooled: Pooled) -> Array:
        """Rows whose products are what these data add to the scatter of the centre pooled with."""
        between = (with_axes(abs(pooled.weight) ** 0.5, 1) * pooled.gap)[..., None, :]
        return triangular.stack_rows(between, self.root) if self.root.shape[-2] else between

    def rows_about(self, centre: Array) -> Array:
        """Rows whose products are Σw(x - centre)(x - centre)ᵀ."""
        gap = (self.origin - centre) + self.offset
        return self.added_rows(Pooled(self.count, centre, 0.0, gap, self.count))

    def _merged(self, other: Self) -> Self:
        both = other.pooled(self.count, self.origin, self.offset)
        root = _at_most_square(triangular.stack_rows(other.added_rows(both), self.root))
        return self.from_stored(count=both.total, origin=both.origin, offset=both.offset, root=root)


class JointScatter(Scatter):
    """The statistics of a regression: the columns of X, then those of y."""


def _at_most_square(root: Array) -> Array:
    return triangular.factor_of_rows(root) if root.shape[-2] > root.shape[-1] else root


def _centred_products(rows: Rows, x: Array, y: Array, origin: Array) -> tuple[Array, Array, Array]:
    """The count, the mean less `origin`, and the scatter, whose upper triangle alone is right."""
    if rows.large and len(origin) <= kernels.THIN:
        total = kernels.run(kernels.shifted_products, x, y, rows.weights, origin, _BLOCK)
    else:
        total = kernels.shifted_products(x, y, rows.weights, origin, _BLAS_BLOCK)
    count, sums = total[0, 0], total[0, 1:]
    offset = share(sums, count)
    return count, offset, total[1:, 1:] - sums[:, None] * offset
