"""A prior set from the classes' own statistics, so that it follows each column's units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from conjugate.values import Array, everywhere

#: The prior's df less the dimension: the least whole number at which its covariance has a mean.
EXTRA_DF = 2.0
# Class means get a prior variance of 1 / _KAPPA times that of the whole column.
_KAPPA = 0.01


class WeakPrior(NamedTuple):
    """Each column's mean, its variance within classes, and its variance over all rows."""

    mean: Array
    within: Array
    total: Array

    @property
    def kappa(self) -> Array:
        """What the prior mean is worth in rows: so little that distant classes are not blurred."""
        return _KAPPA * self.within / self.total

    def of_columns(self, columns: Array) -> WeakPrior:
        return WeakPrior(*(field[columns] for field in self))


def weak_prior(count: Array, origin: Array, offset: Array, squares: Array) -> WeakPrior:
    """From moments of shape `(classes, columns)`. A constant column's `total` is exactly 0."""
    start = origin[count.argmax(axis=0), np.arange(origin.shape[1])]
    means, size = (origin - start) + offset, np.add.reduce(count)
    # A column that was never seen is left at 0.
    size += size == 0
    shares = count / size
    weighted = shares * means
    mean, within = np.add.reduce(weighted), np.add.reduce(squares) / size
    total = within + np.add.reduce(shares * (means - mean) ** 2)
    if not everywhere(total < np.inf) or np.count_nonzero(weighted[:, total < 1e-300]):
        raise OverflowError
    return WeakPrior(start + mean, np.where(within > 0, within, total), total)
