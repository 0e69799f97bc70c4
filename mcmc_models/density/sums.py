"""Adding up the terms of a log density, each of which has a rounding error."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from mcmc_models.results import Array

#: Values and their rounding errors. An error is infinite where the value is not to be trusted.
type Rounded = tuple[Array, Array]
#: Takes terms, as (points, terms), to a few numbers for each point.
type Reduce = Callable[[Array, Array], Rounded]

#: Stands for -inf in `floored`.
IMPOSSIBLE = -1e200


def total(values: Array, errors: Array) -> Rounded:
    """The sum of the terms, and its error."""
    value, error = values.sum(axis=1), errors.sum(axis=1)
    if np.isfinite(value).all():
        return value, error
    return settled(value, error, ((values == -np.inf) & (errors == 0)).any(axis=1))


def unreduced(values: Array, errors: Array) -> Rounded:
    """The terms and their errors as they are."""
    return values, errors


def floored(values: Array, errors: Array) -> Rounded:
    """A sum that is always finite, and higher where fewer terms are impossible. It has no error."""
    value = values.sum(axis=1)
    if not (abs(value) < -IMPOSSIBLE).all():
        value = np.where(np.isfinite(values), np.maximum(values, IMPOSSIBLE), IMPOSSIBLE).sum(
            axis=1
        )
    return value, np.zeros(len(value))


def settled(value: Array, error: Array, impossible: Array) -> Rounded:
    """A sum of terms is surely -inf where `impossible`, and unknown where otherwise not finite."""
    error = np.where(np.isfinite(value), error, np.inf)
    return np.where(impossible, -np.inf, value), np.where(impossible, 0.0, error)
