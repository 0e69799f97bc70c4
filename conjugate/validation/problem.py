"""What a claim is judged on: inputs, their domains, and the PyMC model that they give."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from conjugate.validation.request import Request
from conjugate.validation.user_function import UserFunction
from conjugate.values import Array, Domain, PositiveDefinite, Rng, Simplex
from mcmc_models.results import EPSILON

if TYPE_CHECKING:
    from conjugate.families import Case, Family
    from mcmc_models.density.density import Density

#: The name of the axis along which data have their rows.
ROWS = "n"
_MOST_SORTED, _HASH = 2**14, np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False, kw_only=True)
class Problem(ABC):
    inputs: dict[str, Array]
    #: The domain of each input. The axes of data begin with `ROWS`.
    domains: Mapping[str, Domain]
    #: What is known of the posterior so far, for the claims of one check to share.
    known: dict[Any, Any] = field(default_factory=dict, init=False, repr=False)

    def shared[T](self, build: Callable[[Any, Request], T], request: Request) -> T:
        """What `build(self, request)` gives, made once for all the claims of the request."""
        # One problem may be checked briefly and then in full, so the request must be the same one.
        if self.known.get(build, (None,))[0] is not request:
            self.known[build] = request, build(self, request)
        found: T = self.known[build][1]
        return found

    @cached_property
    @abstractmethod
    def density(self) -> Density: ...

    @property
    @abstractmethod
    def title(self) -> str: ...

    @property
    @abstractmethod
    def response(self) -> str | None:
        """The input that the model observes, if it is known."""

    @abstractmethod
    def call(self, function: UserFunction) -> Any:
        """What a user's function gives here. Raises `ClaimError` for what it raises."""

    @abstractmethod
    def with_inputs(self, changes: Mapping[str, Array], sizes: Mapping[str, int] = {}) -> Self:
        """Another problem of this kind, or a ValueError. `sizes` has any axis that has changed."""

    @abstractmethod
    def with_more_rows(self, n: int, rng: Rng) -> Self:
        """With the same parameters and `n` generated rows."""

    @abstractmethod
    def simulated(self, rng: Rng) -> Self:
        """With a response that the model expects."""

    @abstractmethod
    def code(self) -> tuple[str, str]:
        """Lines of Python that define the inputs, and the first arguments of a check on them."""

    def case(self) -> Case | None:
        return None

    def closed_form(self) -> Family | None:
        """This library's own answer, which is used only after it passes the density test."""
        return None

    def prior_value(self, name: str) -> Array | None:
        """What a posterior's parameter of this name was before the data."""
        return None

    def units(self) -> dict[str, dict[str, int]]:
        """For each column of data that has units, the power of those units in every input."""
        return {}

    @property
    def rows(self) -> list[str]:
        """The inputs that have one entry for each row."""
        return [name for name in self.inputs if self.domains[name].axes[:1] == (ROWS,)]

    @property
    @abstractmethod
    def varied(self) -> list[str]:
        """The inputs that a check for all inputs may change."""

    @property
    def n(self) -> int:
        return next((len(self.inputs[name]) for name in self.rows), 0)

    @property
    def sizes(self) -> dict[str, int]:
        """The length of each named axis but that of the rows."""
        axes = (
            zip(self.domains[n].axes, np.shape(x), strict=False) for n, x in self.inputs.items()
        )
        return {
            axis: size
            for pairs in axes
            for axis, size in pairs
            if axis.isidentifier() and axis != ROWS
        }

    def take(self, index: Array | slice | list[int]) -> Self:
        """With these rows."""
        return self.with_inputs({name: self.inputs[name][index] for name in self.rows})

    # A function's rounding is measured by calling it on inputs that barely differ.

    @abstractmethod
    def _movable(self) -> dict[str, tuple[Array, Domain]]:
        """The real numbers that a user's function may read."""

    @abstractmethod
    def _moved(self, changes: Mapping[str, Array]) -> Self:
        """With slightly different numbers, unchecked. It is only good for calling functions."""

    def perturbed(self, rng: Rng, epsilon: float = EPSILON, reorder: bool = False) -> Self:
        """With every real number moved by about an ulp, so that each operation rounds afresh."""
        changes = {}
        for name, (value, domain) in self._movable().items():
            # Parameters only grow, so that a claim's `int(df)` stays what it was.
            least = -1 if name in self.rows or domain.upper < np.inf else 0
            ulps = _for_each_value(value, partial(rng.integers, least, least + 3))
            changes[name] = value * (1 + epsilon * ulps)
        if reorder:
            order = rng.permutation(self.n)
            changes |= {name: (self.inputs | changes)[name][order] for name in self.rows}
        return self._moved(changes)

    def along_a_line(self, rng: Rng, steps: Array) -> list[Self]:
        """Problems along a random straight line, on the scale over which a formula is smooth."""
        # Positive parameters all grow alike, which keeps them valid.
        movable, growth, rises = self._movable(), rng.uniform(0.5, 1), {}
        for name, (value, domain) in movable.items():
            shares = _for_each_value(value, lambda size: rng.uniform(-1, 1, size))
            if name in self.rows:
                rises[name] = shares * np.minimum(abs(value), value.std(axis=0) if self.n else 0)
            elif isinstance(domain, Simplex):
                rises[name] = value * (shares - (shares * value).sum(axis=-1, keepdims=True))
            elif domain.upper < np.inf:
                rises[name] = shares * np.minimum(value - domain.lower, domain.upper - value)
            elif domain.lower == 0 or isinstance(domain, PositiveDefinite):
                rises[name] = growth * value
            elif name not in self.inputs:
                # A location among the inputs has no scale of its own to move by.
                rises[name] = shares * value
        return [
            self._moved({n: movable[n][0] + t * rise for n, rise in rises.items()}) for t in steps
        ]


def _for_each_value(values: Array, draw: Callable[[int], Array]) -> Array:
    """A draw for each entry, the same for equal ones, so that ties stay ties."""
    if np.size(values) > _MOST_SORTED:
        # Sorting long data would take most of a check's time, so a hash picks among fewer draws.
        return draw(2**16)[np.asarray(values, float).view(np.uint64) * _HASH >> 48]
    distinct, places = np.unique(values, return_inverse=True)
    return draw(len(distinct))[places].reshape(np.shape(values))


def with_rows(domain: Domain) -> Domain:
    return replace(domain, axes=(ROWS, *domain.axes))
