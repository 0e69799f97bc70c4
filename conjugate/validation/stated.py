"""A claimed distribution, matched to the shapes and supports of the model's unknowns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from math import prod
from typing import Any, Self

import numpy as np

from conjugate.distributions import Categorical, ScalarDistribution, VonMises
from conjugate.families import Family
from conjugate.validation.distributions import ImpossibleParameters, as_distribution
from conjugate.validation.findings import Declined
from conjugate.values import Array, Rng, Shape
from mcmc_models.density.points import count_of
from mcmc_models.density.unknowns import Space, Unknown
from mcmc_models.results import EPSILON, Points

#: The least and the greatest value of each entry.
type Bounds = tuple[Array | float, Array | float]

# The rounding error of a class probability that was computed from log densities as low as -1000.
LABEL_ROUNDING = 1e3 * EPSILON
_LOG_SMALLEST = np.log(np.finfo(float).smallest_subnormal)
_LARGEST_COUNT, LARGEST_DRAW = 1e15, 1e100


@dataclass(frozen=True)
class Claimed:
    """A claim's log density at each point, and what is known of its reliability there."""

    values: Array
    #: Rounding errors that calling the claim again on perturbed inputs would not reveal.
    errors: Array
    #: Whether a value of -inf may be a tiny density that rounded to 0.
    may_round_to_zero: Array
    #: Whether the claim's arithmetic underflowed or overflowed.
    out_of_range: Array


def just_inside(
    unknown: Unknown, bounds: Bounds, origin: Array | float = 0.0
) -> tuple[Bounds, Bounds]:
    """Return values just inside `bounds` and just outside, further from them than rounding goes."""
    lower, upper = (np.broadcast_to(bound, unknown.shape).astype(float) for bound in bounds)
    if unknown.discrete:
        inside = np.maximum(lower, -_LARGEST_COUNT), np.minimum(upper, _LARGEST_COUNT)
        return inside, (lower - 1, upper + 1)
    low, high = (
        np.where(np.isfinite(bound), np.maximum(abs(bound), np.abs(origin)), 0.0)
        for bound in (lower, upper)
    )
    # A bound may have been computed from the other one, and then carries the rounding error of
    # the larger. A bound of 0 is taken to be exact.
    below, above = (
        np.where(size > 0, 64 * EPSILON * np.maximum(low, high), 1e-100) for size in (low, high)
    )
    return (lower + below, upper - above), (lower - below, upper + above)


class Stated(ABC):
    """A claimed distribution that can be evaluated and sampled at points of the model."""

    #: The family or distribution that holds the parameters.
    value: Any
    unknowns: Mapping[str, Unknown]
    bounds: dict[str, Bounds]

    @abstractmethod
    def elements(self, points: Points) -> Array:
        """The log density of each independent part, as (points, parts)."""

    @abstractmethod
    def _draws(self, count: int, rng: Rng) -> Points: ...

    def with_value(self, value: Any) -> Self:
        """Return a copy that holds `value`, which must have the same form and support."""
        other = copy(self)
        other.value = value
        return other

    def sides(self, name: str) -> tuple[Bounds, Bounds]:
        """The values just inside and just outside the claimed support of one unknown."""
        return just_inside(self.unknowns[name], self.bounds[name], getattr(self.value, "origin", 0))

    def sample(self, count: int, rng: Rng) -> Points:
        """Draw points, and move inside the support any that rounding has put on a bound."""
        draws = self._draws(count, rng)
        for name, unknown in self.unknowns.items():
            simplex = unknown.space is Space.SIMPLEX
            x = np.clip(draws[name], *((1e-100, 1) if simplex else self.sides(name)[0]))
            if np.isnan(x).any():
                raise ImpossibleParameters
            draws[name] = np.clip(x, -LARGEST_DRAW, LARGEST_DRAW).astype(unknown.dtype)
        return draws

    def at(self, points: Points) -> Claimed:
        """Evaluate the log density, which is -inf outside the claimed support."""
        inside = np.ones(count_of(points), dtype=bool)
        for name, (lower, upper) in self.bounds.items():
            within = (points[name] >= lower) & (points[name] <= upper) & np.isfinite(points[name])
            inside &= within.reshape(len(inside), -1).all(axis=1)
        elements = self.elements(
            {n: np.nan_to_num(points[n], posinf=0, neginf=0) for n in self.bounds}
        )
        errors = EPSILON * abs(elements).sum(axis=1) + getattr(self.value, "accuracy", 0.0)
        if table := any(unknown.labels for unknown in self.unknowns.values()):
            # A probability computed as 1 - p has the absolute error of p, however small it is.
            errors += LABEL_ROUNDING * np.exp(-elements).sum(axis=1)
        elif table := _is_table(self.value):
            errors += np.exp(_LOG_SMALLEST - elements).sum(axis=1)
        values = np.where(inside, elements.sum(axis=1), -np.inf)
        return Claimed(values, errors, inside | table, np.zeros_like(inside))


def _is_table(value: Any) -> bool:
    """Whether a distribution lists its probabilities, some of which may have underflowed."""
    listed = hasattr(getattr(getattr(value, "given", None), "dist", None), "xk")
    return listed or isinstance(getattr(value, "original", value), Categorical)


class StatedFamily(Stated):
    """A family's joint distribution. `unknowns` are in the family's order, under any names."""

    def __init__(self, family: Family, unknowns: Mapping[str, Unknown]) -> None:
        self.value, self.unknowns, self.bounds = family, unknowns, {}
        self.own_names = dict(zip(unknowns, family.unknowns, strict=True))
        for name, own in self.own_names.items():
            domain = family.unknowns[own]
            bounds = (-np.pi, np.pi) if unknowns[name].circular else (domain.lower, domain.upper)
            marginal = family.marginal(own) if family.support_hyperparameters else None
            self.bounds[name] = (
                marginal.support() if isinstance(marginal, ScalarDistribution) else bounds
            )

    def elements(self, points: Points) -> Array:
        values = self.value.logpdf(**{own: points[name] for name, own in self.own_names.items()})
        return np.reshape(values, (len(values), -1))

    def _draws(self, count: int, rng: Rng) -> Points:
        draws = self.value.sample(count, rng=rng)
        return {name: draws[own] for name, own in self.own_names.items()}


class StatedDistribution(Stated):
    """One distribution for one unknown. A smaller batch is broadcast to the unknown's shape."""

    def __init__(self, given: Any, unknown: Unknown, role: str) -> None:
        self.value = as_distribution(given, role)
        value = self.value
        self.unknown, self.unknowns, shape = unknown, {unknown.name: unknown}, unknown.shape
        self.own: Shape = (*value.batch_shape, *value.event_shape)
        if isinstance(given, list | tuple) and len(self.own) < len(shape):
            raise ValueError(
                f"{role} is a list of shape {self.own}, but must have the shape {shape}"
            )
        extra = len(shape) - len(self.own)
        fits = extra >= 0 and all(a in (1, b) for a, b in zip(self.own, shape[extra:], strict=True))
        fits = fits and value.event_shape == shape[len(shape) - len(value.event_shape) :]
        # A matrix may be claimed as the vector of its entries.
        flat = (
            value.event_shape == self.own == (unknown.size,) or prod(self.own) == unknown.size == 1
        )
        if not (fits or flat):
            raise ValueError(
                f"{role} has draws of shape {self.own}, but must have the shape {shape}"
            )
        if value.event_shape and unknown.space is Space.OTHER:
            raise Declined(
                f"the entries of {unknown.name} are tied, and the measure in which PyMC gives them "
                "a density is not known. State a log density in its place"
            )
        #: The shape in which the distribution takes the unknown.
        self.shape = shape if fits else self.own
        if not value.event_shape and value.discrete != unknown.discrete:
            kinds = ["continuous", "discrete"]
            raise TypeError(
                f"{role} is a {kinds[not unknown.discrete]} distribution, "
                f"but {unknown.name} is {kinds[unknown.discrete]}"
            )
        self.circular = isinstance(value, VonMises)
        bounds = (-np.inf, np.inf) if value.event_shape else value.support()
        lower, upper = (np.broadcast_to(x, self.shape).reshape(shape) for x in bounds)
        self.bounds = {unknown.name: (-np.pi, np.pi) if self.circular else (lower, upper)}

    @property
    def joint(self) -> bool:
        """Whether one distribution covers all the unknown's entries."""
        return prod(self.value.event_shape) == self.unknown.size

    def elements(self, points: Points) -> Array:
        x = points[self.unknown.name]
        return np.reshape(self.value.logpdf(x.reshape(len(x), *self.shape)), (len(x), -1))

    def _draws(self, count: int, rng: Rng) -> Points:
        name, copies = self.unknown.name, self.unknown.size // prod(self.own)
        draws = np.asarray(self.value.sample(count * copies, rng=rng))
        if copies > 1:
            # Entries that share a member of the batch each take it from a different draw, so
            # that they are independent.
            places = np.broadcast_to(
                np.arange(prod(self.own)).reshape(self.own), self.shape
            ).ravel()
            which = np.empty(len(places), dtype=int)
            which[np.argsort(places, kind="stable")] = np.arange(len(places)) % copies
            draws = draws.reshape(count, copies, -1)[:, which, places]
        if self.circular:
            draws = (draws - self.bounds[name][0]) % (2 * np.pi) + self.bounds[name][0]
        return {name: draws.reshape(count, *self.unknown.shape)}

    def broadcast(self) -> Any:
        """The distribution with one member for each element of the unknown."""
        batch = self.shape[: len(self.shape) - len(self.value.event_shape)]
        if hasattr(self.value, "broadcast_to"):
            return self.value.broadcast_to(batch)
        other = copy(self.value)
        other.batch_shape = batch
        return other
