"""The density of a Deterministic that is one-to-one in one unknown."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugate.values import Array, Shape
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, repeated
from mcmc_models.density.slices import Slice, from_rank, rank_of
from mcmc_models.density.sums import Rounded
from mcmc_models.density.unknowns import Space, Unknown, condition_numbers
from mcmc_models.distributions import InverseWishart
from mcmc_models.graphs.matrices import inverse
from mcmc_models.results import EPSILON, Points, Tensor

_TINY, _HUGE = 1e-150, 1e150


class Slot(NamedTuple):
    """What a placeholder needs to know of one unknown."""

    name: str
    shape: Shape
    space: Space
    labels: int = 0
    domain: tuple[float, float] = (-np.inf, np.inf)
    precision: bool = False

    def declare(self) -> None:
        name, shape, space, labels, domain, precision = self
        if labels:
            pm.Categorical(name, np.full(labels, 1 / labels), shape=shape)
        elif space is Space.INTEGER:
            pm.Poisson(name, 1, shape=shape)
        elif space is Space.SIMPLEX:
            pm.Dirichlet(name, np.ones(shape))
        elif space is Space.POSITIVE_DEFINITE:
            prior = pm.Wishart if precision else InverseWishart
            prior(name, shape[-1] + 2 * precision, np.eye(shape[-1]), shape=shape)
        elif domain == (0, 1):
            pm.Beta(name, 1, 1, shape=shape)
        elif precision:
            pm.Exponential(name, 1, shape=shape)
        else:
            (pm.HalfFlat if domain[0] == 0 else pm.Flat)(name, shape=shape)


@lru_cache(maxsize=32)
def placeholders(*slots: Slot) -> Density:
    """The density of a model with such unknowns, whose terms another function will replace."""
    with pm.Model(model=None) as model:
        for slot in slots:
            slot.declare()
    return Density.of(model)


def placeholder(*slot: Any) -> Density:
    """`placeholders` for one unknown, from the fields of its `Slot`."""
    return placeholders(Slot(*slot))


def unknown_for(density: Density, name: str) -> Unknown:
    """An unknown by name. A Deterministic is described as an unknown of its shape and dtype."""
    if name in density.unknowns:
        return density.unknowns[name]
    (value,) = density.evaluate([density.graph.deterministics[name]], as_points(density.start))
    space = Space.REAL if value.dtype.kind == "f" else Space.INTEGER
    return placeholder(name, value.shape[1:], space).unknowns[name]


@dataclass(frozen=True)
class Pushforward:
    """Changes variables from one unknown of `whole` to the Deterministic `name`.

    `base` is the density of that unknown, which is called the parent.
    """

    base: Density
    #: A possible value of that unknown, and the values of any others that the Deterministic reads.
    state: Points
    whole: Density
    name: str

    @property
    def parent(self) -> Unknown:
        return self.whole.unknowns[self.base.names[0]]

    def _at(self, graph: Tensor, x: Array) -> Array:
        points = repeated(self.whole.start | self.state, {self.parent.name: x})
        return self.whole.evaluate([graph], points)[0]

    def forward(self, x: Array) -> Array:
        """The Deterministic at these values of the parent."""
        return self._at(self.whole.graph.deterministics[self.name], x)

    def slope(self, x: Array) -> Array:
        """The derivative of each entry of `forward`."""
        variable, rv = self.whole.graph.deterministics[self.name], self.parent.rv
        graph = self.whole.graph.cached(
            ("slope", variable, rv), lambda: pt.grad(variable.sum(), rv)
        )
        return self._at(graph, x)

    @cached_property
    def _bounds(self) -> Array:
        name = self.parent.name
        bounds = Slice(self.base, name, {name: self.state[name]}).bounds()
        return np.reshape(bounds, (2, *self.parent.shape))

    @cached_property
    def _ends(self) -> Array:
        """The bounds, kept off 0 and infinity."""
        lower, upper = self._bounds
        ends = [np.where(lower == 0, _TINY, lower), np.where(upper == 0, -_TINY, upper)]
        return np.clip(ends, -_HUGE, _HUGE)

    @cached_property
    def _direction(self) -> Array:
        """For each entry, 1 if the Deterministic rises with the parent and -1 if it falls."""
        return np.sign(self.slope(np.asarray(self.state[self.parent.name])[None])[0])

    def _is_monotone(self) -> bool:
        x, (low, high) = self.state[self.parent.name], rank_of(self._ends)
        wide = from_rank(low + np.multiply.outer(np.arange(400), high // 400 - low // 400))
        near = x + np.multiply.outer(np.linspace(-30, 30, 601), np.maximum(abs(x), 1))
        grid = np.sort(np.clip(np.concatenate([wide, near]), *self._ends), axis=0)
        values = self.forward(grid)
        # Each entry must depend on the parent's same entry alone, which a shuffle tests.
        order = np.random.default_rng(0).permuted(np.indices(grid.shape)[0], axis=0)
        mixed = self.forward(np.take_along_axis(grid, order, 0))
        apart = np.array_equal(mixed, np.take_along_axis(values, order, 0), equal_nan=True)
        flat = (self.slope(grid) == 0) & (abs(grid) < 30) & (abs(grid) > 1e-3)
        reverses = self._direction * np.diff(values, axis=0) < 0
        return bool(apart and self._direction.all() and not (reverses.any() or flat.any()))

    def backward(self, values: Array) -> Array:
        """The parent at these values, by bisection that ends at neighbouring floats."""
        if self.parent.space is Space.POSITIVE_DEFINITE:
            inverses = inverse(values)
            return (inverses + inverses.mT) / 2
        least, most = rank_of(self._ends)
        low, high = np.broadcast_to(least, values.shape), np.broadcast_to(most, values.shape)
        for _ in range(64):
            middle = low // 2 + high // 2 + (low & high & 1)
            below = self._direction * self.forward(from_rank(middle)) < self._direction * values
            low, high = np.where(below, middle, low), np.where(below, high, middle)
        return from_rank(np.where(low == least, low, high))

    def _log_density(self, points: Points) -> Rounded:
        d, count = points[self.name], len(points[self.name])
        # The density at neighbouring values shows the error that the inverse's rounding causes.
        x, beside = np.split(self.backward(np.concatenate([d, d + 4 * np.spacing(d)])), 2)
        x = np.concatenate([x, np.where(beside == x, x - np.spacing(x), beside)])
        value, error = self.base({self.parent.name: x})
        logs = np.log(abs(self.slope(x))).reshape(len(x), -1)
        value, other = np.split(value - logs.sum(axis=1), 2)
        error = error[:count] + abs(value - other) + EPSILON * abs(logs[:count]).sum(axis=1)
        lost = ((x <= self._ends[0]) | (x >= self._ends[1])).reshape(2, count, -1).any(axis=(0, 2))
        error = np.where(lost | ~np.isfinite(error), np.inf, error)
        # The last possible float may lie an ulp inside the true bound.
        outwards = np.nextafter(self._bounds.T, [-np.inf, np.inf]).T
        limits = self.forward(np.where(self._bounds == 0, 0.0, outwards))
        lower, upper = np.sort(np.where(np.isnan(limits), self.forward(self._ends), limits), axis=0)
        outside = ((d < lower) | (d > upper)).reshape(count, -1).any(axis=1)
        return np.where(outside, -np.inf, value)[:, None], np.where(outside, 0.0, error)[:, None]

    def _log_density_of_inverse(self, points: Points) -> Rounded:
        x = points[self.name]
        value, error = self.base({self.parent.name: np.nan_to_num(self.backward(x))})
        volume = (x.shape[-1] + 1) * np.linalg.slogdet(x).logabsdet.reshape(len(x), -1).sum(axis=1)
        lost = EPSILON * condition_numbers({self.name: self.parent}, points) * (1 + abs(value))
        possible = value > -np.inf
        both = np.where(possible, [value - volume, error + lost], [value, error])
        return both[0, :, None], both[1, :, None]

    def density(self) -> Density | None:
        """The Deterministic's density, if it is a matrix inverse or is strictly monotone."""
        target, space = unknown_for(self.whole, self.name), self.parent.space
        if target.discrete or target.shape != self.parent.shape:
            return None
        if space is Space.POSITIVE_DEFINITE:
            x = np.asarray(self.state[self.parent.name])[None]
            x = np.concatenate([x, x + np.trace(x, 0, -2, -1)[..., None, None]])
            if not np.allclose(self.forward(x) @ x, np.eye(x.shape[-1]), atol=1e-4):
                return None
            own, substitute = (
                placeholder(self.name, target.shape, space),
                self._log_density_of_inverse,
            )
        elif space is Space.REAL and self._is_monotone():
            domain = (0.0 if (self.forward(self._ends) >= 0).all() else -np.inf, np.inf)
            own, substitute = (
                placeholder(self.name, target.shape, space, 0, domain),
                self._log_density,
            )
        else:
            return None
        return replace(own, substitute=substitute, costly=self.base.costly)
