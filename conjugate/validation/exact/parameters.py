"""The size of an error in a parameter of a family or a distribution, and moves of a given size.

An error is relative for a positive number. For a location, a vector or a matrix it is measured
after whitening by the true distribution.
"""

from __future__ import annotations

from collections.abc import Iterator
from enum import Enum, auto
from typing import Any

import numpy as np

from conjugate.distributions.base import Distribution
from conjugate.families import Family
from conjugate.validation.findings import VISIBLE_ERROR
from conjugate.validation.stated import LABEL_ROUNDING
from conjugate.values import Angle, Array, PositiveDefinite, Rng
from conjugate.values import triangular as tri
from mcmc_models.results import EPSILON

# Below this, a probability's error is measured against this and not against itself.
_TINY_PROBABILITY = 1e-8


class Kind(Enum):
    POSITIVE = auto()
    PROBABILITY = auto()
    LOCATION = auto()
    ANGLE = auto()
    MATRIX = auto()
    #: A real number that is no location, such as a sum of logarithms.
    REAL = auto()
    #: It places an end of the support.
    BOUND = auto()


_KINDS = {
    **dict.fromkeys(("loc", "mean", "mu"), Kind.LOCATION),
    **dict.fromkeys(
        ("trials", "population", "marked", "minimum", "lower", "upper", "by"), Kind.BOUND
    ),
    "direction": Kind.ANGLE,
    "p": Kind.PROBABILITY,
    "correlation": Kind.REAL,
}


def public_parameters(distribution: Any) -> dict[str, Array]:
    """The keywords that would construct it. A mixture, or another library's object, has none."""
    if not isinstance(distribution, Distribution) or "members" in distribution.stored:
        return {}
    if "row_factor" in distribution.stored:
        # Only the product of the two scales means anything.
        rows, columns = distribution.stored["row_factor"], distribution.stored["column_factor"]
        rows, columns = rows / rows[..., :1, :1], columns * rows[..., :1, :1]
        distribution = distribution.with_stored(row_factor=rows, column_factor=columns)
    return {name: np.asarray(value) for name, value in distribution.params.items()}


def kind_of(value: Any, name: str) -> Kind:
    """The kind of a parameter, given its public name or the name under which it is stored."""
    if not isinstance(value, Family):
        own = value.stored[name] if name in value.stored else value.params[name]
        matrix = np.ndim(own) - len(value.batch_shape) == 2 and name not in _KINDS
        return Kind.MATRIX if matrix else _KINDS.get(name, Kind.POSITIVE)
    domains = {**value.fields, **value.alternate_hyperparameters, **value.alternate_constants}
    domain = domains.get(name) or domains[name.removesuffix("_factor")]
    if name in value.support_hyperparameters or domain.integer:
        return Kind.BOUND
    if isinstance(domain, PositiveDefinite | Angle):
        return Kind.ANGLE if isinstance(domain, Angle) else Kind.MATRIX
    if domain.lower >= 0:
        return Kind.POSITIVE
    first = next(iter(value.unknowns.values()))
    located = name in value.hyperparameters and first.lower == -np.inf and first.axes == domain.axes
    return Kind.LOCATION if located else Kind.REAL


def _located(value: Any) -> Any:
    """The distribution that a location is the centre of. Given a variance, it always has an sd."""
    if not isinstance(value, Family):
        return value
    _, *others = value.unknowns
    centre = value.centre()
    return (
        value.conditional(**{name: centre[name] for name in others}) if others else value.marginal()
    )


def _factors(distribution: Any) -> tuple[Array, Array]:
    """Upper triangular R and C for which a location's offset is RᵀEC, with E near unit size."""
    if hasattr(distribution, "row_factor"):
        df = np.sqrt(getattr(distribution, "df", np.float64(1)))[..., None, None]
        return distribution.row_factor, distribution.column_factor / df
    return np.ones((1, 1)), distribution.factor


def _spread(distribution: Any) -> Array:
    if hasattr(distribution, "concentration"):
        return 1 / np.sqrt(1 + distribution.concentration)
    own = distribution.stored
    return (
        own.get("scale", own.get("sigma")) if {"scale", "sigma"} & own.keys() else distribution.sd()
    )


def whitened_size(distribution: Any, difference: Array) -> Array:
    """The length of an offset from the centre of each member, in the member's own spread."""
    if not distribution.event_shape:
        return abs(difference) / _spread(distribution)
    rows, columns = _factors(distribution)
    matrix = difference if len(distribution.event_shape) == 2 else difference[..., None, :]
    white = tri.solve_transposed(columns, tri.solve_transposed(rows, matrix).mT)
    return np.sqrt((white**2).sum(axis=(-2, -1)))


def matrix_error(actual: Array, difference: Array) -> float:
    """The largest relative change that `difference` makes to the quadratic form of `actual`."""
    spread = np.sqrt(tri.diagonal(actual))[..., None]
    sizes, axes = np.linalg.eigh(actual / spread / spread.mT)
    whiten = axes / np.sqrt(np.maximum(sizes, EPSILON**2))[..., None, :] / spread
    return float(np.linalg.norm(whiten.mT @ difference @ whiten, ord=2, axis=(-2, -1)).max())


def difference_of(kind: Kind, a: Array, b: Array | float) -> Array:
    """a - b, the short way round the circle for an angle."""
    return np.angle(np.exp(1j * (a - b))) if kind is Kind.ANGLE else a - b


def entry_errors(truth: Any, name: str, actual: Array, difference: Array) -> Array:
    """Each entry's error by itself, which says where an error lies but not how large it is."""
    match kind_of(truth, name):
        case Kind.MATRIX:
            spread = np.sqrt(abs(tri.diagonal(actual)))[..., None]
            unit = spread * spread.mT
        case Kind.LOCATION | Kind.ANGLE if _is_located(truth):
            located = _located(truth)
            unit = _spread(located.components())
        case Kind.PROBABILITY:
            difference = np.maximum(abs(difference) - LABEL_ROUNDING, 0)
            unit = np.maximum(_room(truth, actual), _TINY_PROBABILITY)
        case Kind.POSITIVE | Kind.BOUND:
            unit = np.maximum(abs(actual), 1e-300)
        case _:
            unit = np.maximum(abs(actual), 1.0)
    return np.nan_to_num(abs(difference) / unit, nan=np.inf, posinf=np.inf)


def _is_located(value: Any) -> bool:
    """Whether the parameter is the distribution's own centre, and not that of a mixture's part."""
    constant = (
        isinstance(value, Family) and value.unknowns[next(iter(value.unknowns))].lower > -np.inf
    )
    return not constant and not hasattr(value, "log_weights")


def _room(value: Any, p: Array) -> Array:
    return p if value.stored_ndim["p"] else np.minimum(p, 1 - p)


def error_of(truth: Any, name: str, actual: Array, difference: Array) -> float:
    """The size of the error `difference` in the parameter `name`, whose true value is `actual`."""
    kind = kind_of(truth, name)
    if not np.isfinite(difference).all():
        return np.inf
    if kind is Kind.MATRIX:
        return matrix_error(actual, difference)
    if kind is Kind.LOCATION and _is_located(truth):
        return float(np.max(whitened_size(_located(truth), difference)))
    return float(np.max(entry_errors(truth, name, actual, difference)))


class Moves:
    """One coordinate for each free number of a family, or of a member of a batch of distributions.

    A change of 1 in a coordinate is an error of size 1. All members of a batch move together,
    unless a change has the batch's axes before its coordinates.
    """

    def __init__(self, value: Any) -> None:
        self.value = value
        if isinstance(value, Family):
            stored = {value.stored_as[name]: name for name in value.hyperparameters}
        else:
            stored = (
                dict(zip(value.stored, value.stored, strict=True))
                if public_parameters(value)
                else {}
            )
            stored |= {
                n: "mean" if n == "loc" else "matrix"
                for n in stored
                if n.endswith(("loc", "factor"))
            }
        self.kinds = {
            name: kind for name in stored if (kind := kind_of(value, name)) is not Kind.BOUND
        }
        #: What each stored array is called in messages.
        self.labels = {name: stored[name] for name in self.kinds}
        #: The entries of each array that can move.
        self.entries: dict[str, Array] = {}
        for name, kind in self.kinds.items():
            every = np.ones(value.stored[name].shape[len(value.batch_shape) :], dtype=bool)
            if kind is Kind.PROBABILITY and every.ndim:
                # A probability that underflows has no digits in which an error could show.
                every = (value.stored[name] > 1e-300).reshape(-1, *every.shape).any(axis=0)
            self.entries[name] = np.triu(every) if kind is Kind.MATRIX else every
        self.sizes = {name: int(entries.sum()) for name, entries in self.entries.items()}
        self._units = {name: self._unit(name) for name in self.kinds}

    def _unit(self, name: str) -> Any:
        value, kind, x = self.value, self.kinds[name], self.value.stored[name]
        if kind in (Kind.LOCATION, Kind.ANGLE) and _is_located(value):
            located = _located(value)
            return _factors(located) if located.event_shape else _spread(located)
        if kind is Kind.PROBABILITY:
            return _room(value, x)
        return np.where(x > 0, x, 1.0) if kind is Kind.POSITIVE else np.maximum(abs(x), 1.0)

    def moved(self, changes: dict[str, Array]) -> Any:
        """The value after these changes of its coordinates, or a ValueError if that is invalid."""
        stored = {}
        for name, change in changes.items():
            x, unit, own = (
                self.value.stored[name],
                self._units[name],
                np.zeros(change.shape[:-1] + self.entries[name].shape),
            )
            own[..., self.entries[name]] = change
            if self.kinds[name] is Kind.MATRIX:
                relative = np.eye(own.shape[-1]) + own + np.triu(own, 1).mT
                stored[name] = np.linalg.cholesky(relative, upper=True) @ x
            elif isinstance(unit, tuple):
                own = own if self.entries[name].ndim == 2 else own[..., None, :]
                stored[name] = x + (unit[0].mT @ own @ unit[1]).reshape(x.shape)
            else:
                stored[name] = x + own * unit
                if self.kinds[name] is Kind.POSITIVE and (stored[name] < 0).any():
                    raise ValueError(f"{name} must not be negative")
        moved = self.value.with_stored(**stored)
        if isinstance(moved, Family):
            moved.require_proper("density")
        return moved

    def step(self, name: str) -> float:
        """The step for finite differences. It is longer for a location that is far from 0."""
        if self.kinds[name] not in (Kind.LOCATION, Kind.ANGLE):
            return VISIBLE_ERROR
        x = self.value.stored[name]
        return max(VISIBLE_ERROR, 1e4 * error_of(self.value, name, x, np.spacing(abs(x))))

    def singly(self, name: str, most: int) -> Iterator[tuple[Any, float]]:
        """The value after a small step along each of up to `most` coordinates, and that step."""
        size, step = self.sizes[name], self.step(name)
        for place in np.unique(np.linspace(0, size - 1, min(most, size)).round()):
            change = step * (np.arange(size) == place)
            try:
                yield self.moved({name: change}), step
            except ValueError:
                # On the edge of the proper distributions, some coordinates can only fall.
                yield self.moved({name: -change}), -step

    def rerounded(self, rng: Rng, epsilon: float) -> Any:
        """The value with each free number moved by about an ulp, as storing it may have done."""
        stored = {name: self.value.stored[name] for name in self.kinds}
        ulps = {name: epsilon * rng.choice([-1, 1], x.shape) for name, x in stored.items()}
        moved = {name: x * (1 + ulps[name]) for name, x in stored.items()}
        if "p" in moved:
            moved["p"] = np.minimum(moved["p"], 1)
        other = self.value.with_stored(**moved)
        return other if np.all(getattr(other, "proper", True)) else self.value
