"""A distribution that is claimed for one unknown, fitted to that unknown's shape."""

from __future__ import annotations

from collections.abc import Iterator
from math import prod
from typing import Any

import numpy as np

from conjugate.distributions.von_mises import VonMises
from conjugate.validation.claimed_law import ClaimedLaw, frozen_parts
from conjugate.validation.models.comparison import Claimed
from conjugate.validation.models.probes import Edges, just_inside
from conjugate.validation.models.unknowns import Space, Unknown
from conjugate.validation.problem import EPSILON
from conjugate.validation.rounding import epsilon_of
from conjugate.values import Array, Rng, Shape

# Of a probability that was found from log densities as low as -1000.
_LABEL_ROUNDING = 1e3 * EPSILON


class ImpossibleLawError(ValueError):
    """The distribution's parameters are outside their domain."""


class _Whole:
    """One distribution for an array of this `shape`. Its batch may be short, and is repeated."""

    def __init__(self, law: Any, shape: Shape, role: str) -> None:
        if hasattr(law, "xk") and callable(law):
            # `scipy.stats.rv_discrete(values=...)` needs no parameters, but is not yet frozen.
            law = law()
        self.law, self.face, self.shape = law, ClaimedLaw(law, role), shape
        self.scalar = hasattr(law, "support")
        name, parameters = frozen_parts(law)
        self.circular = isinstance(law, VonMises) or name == "vonmises"
        self.edges: Edges = law.support() if self.scalar else (-np.inf, np.inf)
        if np.isnan(self.edges).any():
            raise ImpossibleLawError
        own = np.shape(
            self.edges[0] if self.scalar else self._draws(2, np.random.default_rng(0))[0]
        )
        extra = len(shape) - len(own)
        fits = extra >= 0 and all(a in (1, b) for a, b in zip(own, shape[extra:], strict=True))
        fits = fits and (self.scalar or own == shape[extra:])
        # A matrix may be claimed as the vector of its entries.
        self.flattened = not self.scalar and len(shape) > 1 and own == (prod(shape),)
        if not (fits or self.flattened or prod(own) == prod(shape) == 1):
            raise ValueError(f"{role} has draws of shape {own}, but must have the shape {shape}")
        self.own = own
        self.epsilon = epsilon_of(*law.args, *law.kwds.values()) if parameters else EPSILON
        lower, upper, self.origin = (
            np.broadcast_to(np.squeeze(x) if extra < 0 else x, shape)
            for x in (*self.edges, parameters.get("loc", 0.0))
        )
        self.edges = lower, upper

    def _draws(self, count: int, rng: Rng) -> Array:
        return np.asarray(self.face.sample(count, rng))

    def sample(self, count: int, rng: Rng) -> Array:
        copies = prod(self.shape) // prod(self.own)
        draws = self._draws(count * copies, rng)
        if copies == 1:
            return draws.reshape(count, *self.shape)
        # Each entry takes its place in the batch from a draw of its own.
        places = np.broadcast_to(np.arange(prod(self.own)).reshape(self.own), self.shape).ravel()
        copy = np.empty(len(places), dtype=int)
        copy[np.argsort(places, kind="stable")] = np.arange(len(places)) % copies
        return draws.reshape(count, copies, -1)[:, copy, places].reshape(count, *self.shape)

    def elements(self, x: Array) -> Array:
        """The log density of each independent part, as (points, parts)."""
        if self.flattened or x.ndim <= len(self.own):
            x = x.reshape(len(x), *self.own)
        if self.scalar or self.face.ours:
            return self.face.logpdf(x).reshape(len(x), -1)
        events = x.reshape(-1, *self.own)
        return np.array([self._one(event) for event in events]).reshape(len(x), -1)

    def _one(self, event: Array) -> float:
        try:
            return float(self.face.logpdf(event[None]).item())
        except ValueError:
            # SciPy's Dirichlet and Wishart raise where others give -inf.
            return -np.inf


class StatedLaw:
    """`law` is one distribution, or a list with one for each entry of the unknown's first axis."""

    def __init__(self, law: Any, unknown: Unknown, role: str) -> None:
        self.unknown, shape = unknown, unknown.shape
        self.listed = isinstance(law, list | tuple)
        if self.listed and (len(law),) != shape[:1]:
            raise ValueError(
                f"{role} lists {len(law)} distributions, but {unknown.name} has the shape {shape}"
            )
        laws = law if self.listed else [law]
        self.parts = [_Whole(one, shape[self.listed :], role) for one in laws]
        first = self.parts[0]
        self.scalar, self.circular = first.scalar, first.circular
        if self.scalar and first.face.discrete != unknown.discrete:
            kinds = ["continuous", "discrete"]
            raise TypeError(
                f"{role} is a {kinds[not unknown.discrete]} distribution, "
                f"but {unknown.name} is {kinds[unknown.discrete]}"
            )
        lower, upper = (np.reshape([p.edges[i] for p in self.parts], shape) for i in (0, 1))
        self.edges: Edges = (-np.pi, np.pi) if self.circular else (lower, upper)
        self.origin = np.reshape([part.origin for part in self.parts], shape)

    def sample(self, count: int, rng: Rng) -> Array:
        """Draws, kept off the edges that they can only reach by rounding."""
        unknown = self.unknown
        draws = np.stack([part.sample(count, rng) for part in self.parts], axis=1)
        draws = draws.reshape(count, *unknown.shape)
        if self.circular:
            draws = (draws - self.edges[0]) % (2 * np.pi) + self.edges[0]
        edges = (0.0, np.inf) if unknown.space is Space.SIMPLEX else self.edges
        draws = np.clip(np.clip(draws, *just_inside(unknown, edges, self.origin)[0]), -1e100, 1e100)
        if np.isnan(draws).any():
            raise ImpossibleLawError
        return draws.astype(unknown.start.dtype)

    def elements(self, x: Array) -> Array:
        """The log density of each independent part, as (points, parts)."""
        finite = np.isfinite(x).reshape(len(x), -1).all(axis=1)
        x = np.where(np.isfinite(x), x, 0)
        pieces = np.moveaxis(x, 1, 0) if self.listed else [x]
        values = np.hstack([p.elements(piece) for p, piece in zip(self.parts, pieces, strict=True)])
        return np.where(finite[:, None], values, -np.inf)

    def pieces(self) -> Iterator[tuple[Shape, Any, Shape]]:
        """Each index into the unknown that has a law to itself, that law, and its draws' shape."""
        for i, part in enumerate(self.parts):
            lead = (i,) if self.listed else ()
            if prod(part.own) == prod(part.shape):
                repeats: Shape = ()
            elif part.own == part.shape[len(part.shape) - len(part.own) :]:
                repeats = part.shape[: len(part.shape) - len(part.own)]
            else:
                raise ValueError(
                    f"the claim for {self.unknown.name} has draws of shape {part.own}, but the "
                    f"sampler test needs the shape {part.shape}"
                )
            for index in np.ndindex(repeats):
                yield (*lead, *index), part.law, part.own

    def at(self, x: Array) -> Claimed:
        elements = self.elements(x)
        inside = ((x >= self.edges[0]) & (x <= self.edges[1])).reshape(len(x), -1).all(axis=1)
        values = np.where(inside, elements.sum(axis=1), -np.inf)
        errors = EPSILON * abs(elements).sum(axis=1)
        if self.unknown.labels:
            # A probability found as 1 - p is no better than p, however small it is.
            errors += _LABEL_ROUNDING * np.exp(-elements).sum(axis=1)
        excused = inside | bool(self.unknown.labels)
        return Claimed(values, errors, excused, np.zeros(len(x), dtype=bool))
