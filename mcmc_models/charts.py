"""Unconstrained coordinates for the unknowns of a twin.

A chart has two kinds. *Shaped* coordinates may have any one-peaked law. *Locations* are roughly
normal, each with a spread that is fixed or proportional to exp of one shaped coordinate, its
owner. Sampling is at its best where the shaped coordinates are roughly independent.
"""

from __future__ import annotations

from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
import pytensor.tensor as pt

from mcmc_models.matrices import cholesky, diagonal, lower_factor, lower_inverse
from mcmc_models.results import Array, Points, Tensor


@dataclass(frozen=True)
class Placement:
    """The unknowns at given coordinates, as graphs."""

    natural: dict[str, Tensor]
    log_jacobian: Tensor  # up to a constant
    story: dict[str, Any] | None = None  # what `Chart.read` would give, if there is a shorter way


class Chart:
    shapes: dict[str, tuple[int, ...]]
    shaped = 0
    owners: tuple[int | None, ...] = ()  # one for each location
    coupled = False  # two shaped coordinates, the second of which depends on the first
    bounds = (-np.inf, np.inf)

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        raise NotImplementedError

    def read(self, natural: dict[str, Tensor]) -> dict[str, Any]:
        """The unknowns in the form in which the twin's story takes them."""
        return natural

    def support(self) -> dict[str, tuple[Array, Array]]:
        lower, upper = self.bounds
        return {k: (np.full(s, lower), np.full(s, upper)) for k, s in self.shapes.items()}

    def contains(self, points: Points) -> Array:
        inside = [
            everywhere(np.isfinite(points[name]) & (points[name] >= low) & (points[name] <= high))
            for name, (low, high) in self.support().items()
        ]
        return np.logical_and.reduce(inside)


def everywhere(truths: Array) -> Array:
    return truths.all(axis=tuple(range(1, truths.ndim)))


class Scalar(Chart):
    def __init__(self, name: str) -> None:
        self.name, self.shapes = name, {name: ()}


class Real(Chart):
    def __init__(self, name: str, *shape: int) -> None:
        self.name, self.shapes, self.owners = name, {name: shape}, (None,) * prod(shape)

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        return Placement({self.name: locations if self.shapes[self.name] else locations[0]}, 0.0)


class Positive(Chart):
    """One or two positive numbers, by their logarithms."""

    bounds = (0.0, np.inf)

    def __init__(self, *names: str) -> None:
        self.shapes = dict.fromkeys(names, ())
        self.shaped, self.coupled = len(names), len(names) > 1

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        return Placement({k: pt.exp(shaped[i]) for i, k in enumerate(self.shapes)}, shaped.sum())


class AboveBound(Scalar):
    """A number above the twin's `bound`, by the logarithm of its logarithmic distance."""

    bounds = (0.0, np.inf)
    shaped = 1

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        distance = pt.exp(shaped[0])
        log_jacobian = pt.log(given.bound) + distance + shaped[0]
        return Placement({self.name: given.bound * pt.exp(distance)}, log_jacobian)


class Circle(Scalar):
    """An angle, by its logit along the circle, which is cut opposite the twin's `heading`."""

    bounds = (-np.pi, np.pi)
    shaped = 1

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        logit = shaped[0]
        angle = given.heading + np.pi * pt.tanh(logit / 2)
        turned = angle - 2 * np.pi * pt.round(angle / (2 * np.pi))
        log_jacobian = -pt.softplus(logit) - pt.softplus(-logit)
        return Placement({self.name: turned}, log_jacobian, {self.name: angle})


class Whole(Scalar):
    """A count, which has no unconstrained coordinate."""

    bounds = (0.0, np.inf)

    def contains(self, points: Points) -> Array:
        return super().contains(points) & (points[self.name] % 1 == 0)


class Probability(Scalar):
    bounds = (0.0, 1.0)
    shaped = 1

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        logit = shaped[0]
        return Placement({self.name: pt.sigmoid(logit)}, -pt.softplus(logit) - pt.softplus(-logit))


class Simplex(Chart):
    """Probabilities along the last axis, by the logits of the pieces broken from a stick."""

    bounds = (0.0, 1.0)

    def __init__(self, name: str, *shape: int) -> None:
        self.name, self.shapes = name, {name: shape}
        self.shaped = prod(shape[:-1]) * (shape[-1] - 1)

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        *rows, k = self.shapes[self.name]
        logits = shaped.reshape((*rows, k - 1)) if rows else shaped
        taken, left = -pt.softplus(-logits), -pt.softplus(logits)
        pieces = taken[..., None, :] * np.eye(k, k - 1) + left[..., None, :] * np.tri(k, k - 1, -1)
        log_p = pieces.sum(axis=-1)
        return Placement({self.name: pt.exp(log_p)}, log_p.sum())

    def contains(self, points: Points) -> Array:
        totals = points[self.name].sum(axis=-1)
        return super().contains(points) & everywhere(np.abs(totals - 1) < 1e-9)


class Variance(Chart):
    """A variance, and optionally a location or a vector of them whose spread follows it."""

    shaped = 1

    def __init__(self, location: str | None = None, *shape: int) -> None:
        self.location = location
        self.shapes = ({location: shape} if location else {}) | {"variance": ()}
        self.owners = (0,) * prod(shape) if location else ()

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        natural = {}
        if self.location:
            natural[self.location] = locations if self.shapes[self.location] else locations[0]
        return Placement(natural | {"variance": pt.exp(2 * shaped[0])}, 2 * shaped[0])

    def support(self) -> dict[str, tuple[Array, Array]]:
        return super().support() | {"variance": (np.array(0.0), np.array(np.inf))}

    def contains(self, points: Points) -> Array:
        return super().contains(points) & (points["variance"] > 0)


@dataclass(frozen=True)
class Whitening:
    """A covariance, as the lower triangular `root` for which root @ cov @ root.T is the identity.

    It comes with the location that it surrounds, either as it is or as `location @ root.T`.
    """

    root: Tensor
    diagonal: Tensor
    location: Tensor | None = None
    whitened_location: Tensor | None = None

    def residuals(self, rows: Tensor, design: Tensor | None = None) -> Tensor:
        """(rows - design @ location) @ root.T: standard normal, if the rows have covariance cov."""

        def fitted(location: Tensor) -> Tensor:
            return location if design is None else design @ location

        if self.location is not None:
            rows = rows - fitted(self.location)
        whitened = rows @ self.root.T
        if self.whitened_location is None:
            return whitened
        return whitened - fitted(self.whitened_location)


class Covariance(Chart):
    """A covariance matrix, and optionally a mean or a matrix of coefficients.

    Each of the d columns is regressed on those before it. The coordinates are the log standard
    deviations of those regressions, their slopes and their own coefficients.
    """

    def __init__(self, d: int, location: str | None = None, *rows: int) -> None:
        self.location, self.shaped = location, d
        self.shapes = ({location: (*rows, d)} if location else {}) | {"cov": (d, d)}
        self.below = np.tril_indices(d, -1)
        self.owners = (*self.below[0].tolist(), *list(range(d)) * (prod(rows) if location else 0))

    def place(self, shaped: Tensor, locations: Tensor, given: Any) -> Placement:
        d, slopes = self.shaped, len(self.below[0])
        unit = pt.as_tensor(np.eye(d))
        if slopes:
            index = np.zeros((d, d), dtype=int)
            index[self.below] = np.arange(slopes)
            unit = unit + locations[index] * np.tri(d, k=-1)
        inverse_sd = pt.exp(-shaped)
        inverse = lower_inverse(pt.specify_shape(unit, (d, d)))
        factor = inverse * pt.exp(shaped)
        natural, whitened = {"cov": (factor[:, None] * factor).sum(axis=-1)}, None
        if self.location:
            shape = self.shapes[self.location]
            own = locations[slopes + np.arange(prod(shape)).reshape(shape)]
            natural, whitened = {self.location: own @ inverse.T} | natural, own * inverse_sd
        story = Whitening(inverse_sd[:, None] * unit, inverse_sd, whitened_location=whitened)
        return Placement(natural, (2.0 * (d - np.arange(d)) * shaped).sum(), {"cov": story})

    def read(self, natural: dict[str, Tensor]) -> dict[str, Any]:
        factor = lower_factor(natural["cov"].T)
        location = natural[self.location] if self.location else None
        return {"cov": Whitening(lower_inverse(factor), 1 / diagonal(factor), location)}

    def support(self) -> dict[str, tuple[Array, Array]]:
        support = super().support()
        np.fill_diagonal(support["cov"][0], 0.0)
        return support

    def contains(self, points: Points) -> Array:
        pivots = np.diagonal(cholesky(points["cov"].mT), axis1=1, axis2=2)
        return super().contains(points) & everywhere(pivots > 0)
