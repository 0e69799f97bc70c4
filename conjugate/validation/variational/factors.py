"""The factors of a variational distribution: distributions, families and point estimates."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from math import prod
from typing import Any

import numpy as np

from conjugate.families import Family
from conjugate.validation.distributions import is_distribution
from conjugate.validation.exact.equal import shaped
from conjugate.validation.findings import Declined
from conjugate.validation.joint_family import StatedJoint
from conjugate.validation.stated import Stated, StatedDistribution
from conjugate.validation.steps.forms import by_unknown
from conjugate.validation.steps.vector import Vector, is_multivariate
from conjugate.validation.variational.members import Members
from conjugate.validation.variational.rules import joint_rule, rule_for
from conjugate.values import Array, Rng
from mcmc_models.density.points import taken
from mcmc_models.density.unknowns import Unknown
from mcmc_models.results import Points

type Names = tuple[str, ...]
type Factors = dict[Names, Factor]


@dataclass(frozen=True, eq=False)
class Factor:
    """One factor: the distribution `stated`, or a point estimate if that is None.

    `point` is the estimate itself, or any point in the support of the distribution.
    """

    point: Points
    unknowns: Mapping[str, Unknown]
    stated: Stated | None = None
    #: Set if `stated` is of the vector of several unknowns' entries.
    vector: Vector | None = None

    @classmethod
    def of(cls, value: Any, unknowns: Mapping[str, Unknown], role: str, rng: Rng) -> Factor:
        """Read a family, a distribution or point estimates as the factor of the `unknowns`."""
        if isinstance(value, Family) and len(unknowns) > 1:
            stated: Stated = StatedJoint(value, unknowns, role)
        elif is_multivariate(value) and len(unknowns) > 1:
            vector = Vector(unknowns, role)
            stated = StatedDistribution(value, vector.unknown, role)
            point = taken(vector.split(*stated.sample(1, rng).values()), 0)
            return cls(point, unknowns, stated, vector)
        elif isinstance(value, Family) or is_distribution(value):
            if len(unknowns) > 1:
                raise TypeError(
                    f"{role} must be a family or one multivariate normal. Give each independent "
                    "factor its own update"
                )
            own = value.marginal() if isinstance(value, Family) else value
            stated = StatedDistribution(own, next(iter(unknowns.values())), role)
        else:
            return cls(estimates(value, unknowns, role), unknowns)
        return cls(taken(stated.sample(1, rng), 0), unknowns, stated)

    @property
    def discrete(self) -> bool:
        return any(unknown.discrete for unknown in self.unknowns.values())

    @property
    def form(self) -> str:
        """What kind of object users' functions get, in words."""
        if (value := self.distribution) is None:
            return "a point estimate"
        batch = f" with the batch shape {value.batch_shape}" if value.batch_shape else ""
        return f"a {type(value).__name__}{batch}"

    @property
    def distribution(self) -> Any:
        if isinstance(self.stated, StatedDistribution):
            return self.stated.broadcast()
        return None if self.stated is None else self.stated.value

    @property
    def passed(self) -> dict[str, Any]:
        """What users' functions get, by name. Both unknowns of a family get that family."""
        if self.stated is None:
            return {name: np.array(x)[()] for name, x in self.point.items()}
        return dict.fromkeys(self.point, self.distribution)

    def with_value(self, value: Any) -> Factor:
        assert self.stated is not None
        if isinstance(self.stated, StatedDistribution):
            return replace(self, stated=StatedDistribution(value, self.stated.unknown, ""))
        return replace(self, stated=self.stated.with_value(value))

    def _members(self, rng: Rng, order: int, wide: bool = False) -> tuple[Points, Array]:
        """A separate rule for each independent member of the batch, in the distribution's shape."""
        stated = self.stated
        if isinstance(stated, StatedJoint):
            if order:
                raise Declined(
                    f"the model is not conjugate in the factor of {', '.join(self.point)}"
                )
            values, weights = joint_rule(stated.value, rng, wide)
            return stated.converted(
                {n: values[own] for n, own in stated.own_names.items()}
            ), weights
        nodes, weights = rule_for(self.distribution, rng, order, wide)
        return self._by_name(nodes), weights

    def _by_name(self, values: Array) -> Points:
        return self.vector.split(values) if self.vector else dict.fromkeys(self.point, values)

    def entropy(self, rng: Rng) -> float:
        if self.stated is None:
            return 0.0
        values, weights = self._members(rng, 0)
        points = {n: x.reshape(len(x), *np.shape(self.point[n])) for n, x in values.items()}
        points = self.vector.joined(points) if self.vector else points
        weights = weights.reshape(len(weights), -1)
        return -float(np.sum(weights * self.stated.elements(points), where=weights != 0))

    def members(self, rng: Rng, order: int = 0, wide: bool = False) -> Members:
        """The rule of each member of the batch. With an `order`, it is one of quadrature."""
        values, weights = self._members(rng, order, wide)
        shape, own = (len(weights), prod(weights.shape[1:])), self.distribution
        smooth = not (isinstance(own, Family) or self.discrete)
        mean = None
        if smooth and np.isfinite(centre := own.mean()).all():
            mean = {n: np.reshape(x, (shape[1], -1)) for n, x in self._by_name(centre).items()}
        values = {name: x.reshape(*shape, -1) for name, x in values.items()}
        return Members(values, weights.reshape(shape), mean, self.unknowns)


def estimates(returned: Any, unknowns: Mapping[str, Unknown], role: str) -> Points:
    """Read what an update returned as point estimates of the `unknowns`."""
    own = by_unknown(role, returned, list(unknowns))
    return {name: shaped(role, own[name], unknown.shape) for name, unknown in unknowns.items()}
