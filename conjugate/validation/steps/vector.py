"""The entries of several real unknowns as one vector, for one distribution to cover them all."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from conjugate.validation.distributions import as_distribution, is_distribution
from conjugate.validation.pushforward import placeholder
from conjugate.values import Array
from mcmc_models.density.unknowns import Space, Unknown
from mcmc_models.results import Points


def is_one_distribution(returned: Any) -> bool:
    return is_distribution(returned) and not isinstance(returned, tuple | list)


def is_multivariate(returned: Any) -> bool:
    with suppress(TypeError, ValueError):
        return is_one_distribution(returned) and bool(as_distribution(returned, "").event_shape)
    return False


class Vector:
    """The entries of the `unknowns`, in their order. `role` is the function that stated them so."""

    def __init__(self, unknowns: Mapping[str, Unknown], role: str) -> None:
        if not all(u.entrywise and not u.discrete for u in unknowns.values()):
            raise TypeError(
                f"{role} is one distribution for {list(unknowns)}, which only real numbers can have"
            )
        self.unknowns, self.name = unknowns, f"({', '.join(unknowns)})"
        size = sum(unknown.size for unknown in unknowns.values())
        #: A density of the vector, whose terms are to be substituted.
        self.density = placeholder(self.name, (size,), Space.REAL)
        self.unknown = self.density.unknowns[self.name]

    def joined(self, points: Points) -> Points:
        columns = [points[n].reshape(-1, unknown.size) for n, unknown in self.unknowns.items()]
        return {self.name: np.hstack(columns)}

    def split(self, vectors: Array) -> Points:
        ends = np.cumsum([unknown.size for unknown in self.unknowns.values()])
        pieces = zip(self.unknowns.items(), np.split(vectors, ends[:-1], axis=-1), strict=True)
        return {name: x.reshape(-1, *unknown.shape) for (name, unknown), x in pieces}
