"""A family as the joint distribution of a location and its scale, under a model's own names."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from math import prod

import numpy as np

from conjugate.families import Family, NormalInverseGamma, NormalInverseWishart
from conjugate.validation.answers import Answer, Reader
from conjugate.validation.exact.proportional import Reference
from conjugate.validation.exact.recovery import recovered
from conjugate.validation.solving.blocks import SCALE_DISTRIBUTIONS, as_covariance
from conjugate.validation.solving.solver import try_solve
from conjugate.validation.stated import Stated, StatedFamily
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.unknowns import Space, Unknown
from mcmc_models.graphs.matrices import inverse
from mcmc_models.results import Points


class StatedJoint(StatedFamily):
    """A claimed family for a location and a scale. It may be batched.

    Our families are of a variance or a covariance. A scale that has a Wishart or a gamma prior in
    the model is taken to be its inverse, so the density gains the Jacobian of inversion.
    """

    def __init__(self, family: Family, unknowns: Mapping[str, Unknown], role: str) -> None:
        own = dict(sorted(unknowns.items(), key=lambda pair: _is_scale(pair[1])))
        shapes = [(*family.batch_shape, *family.shape_of(d.axes)) for d in family.unknowns.values()]
        if shapes != [unknown.shape for unknown in own.values()]:
            raise ValueError(
                f"{role} is a {type(family).__name__} whose unknowns have the shapes {shapes}, "
                f"but must have those of { ({name: u.shape for name, u in own.items()}) }"
            )
        super().__init__(family, own)
        *_, self.scale = own.values()
        self.inverted = self.scale.precision

    def converted(self, points: Points) -> Points:
        """From the model's scale to the family's, or back."""
        if not self.inverted:
            return points
        x = points[self.scale.name]
        x = np.nan_to_num(inverse(x) if self.scale.event_ndim else 1 / x, posinf=0, neginf=0)
        return points | {self.scale.name: (x + x.mT) / 2 if self.scale.event_ndim else x}

    def elements(self, points: Points) -> Array:
        values, x = super().elements(self.converted(points)), points[self.scale.name]
        if not self.inverted:
            return values
        x = x if self.scale.event_ndim else x[..., None, None]
        volumes = (x.shape[-1] + 1) * np.linalg.slogdet(x).logabsdet.reshape(len(x), -1)
        return np.where(values > -np.inf, values - volumes, values)

    def _draws(self, count: int, rng: Rng) -> Points:
        return self.converted(super()._draws(count, rng))


def _is_scale(unknown: Unknown) -> bool:
    return unknown.space is Space.POSITIVE_DEFINITE or unknown.domain[0] == 0


def joint_reader(density: Density, role: str) -> Reader:
    """Reads what a user's function returns as a family for all the density's unknowns."""

    def read(returned: object) -> Answer:
        if not isinstance(returned, Family):
            raise TypeError(
                f"{role} is a {type(returned).__name__}, but for several unknowns must be a "
                "family, such as cj.NormalInverseGamma, a multivariate distribution of all their "
                "entries, or a function that gives their log density"
            )
        values = {name: np.asarray(getattr(returned, name)) for name in returned.fields}
        if not np.all(returned.proper):
            return Answer(fault="gives an improper distribution", values=values)
        return Answer(StatedJoint(returned, density.unknowns, role), values=values)

    return read


def solved_family(density: Density) -> Family | None:
    """A density of two unknowns as a normal-inverse-gamma or -Wishart, if it is one."""
    exact = try_solve(density) if len(density.names) == 2 else None
    if exact is None or len(exact.joint.blocks) != 1:
        return None
    (block,), scale = exact.joint.blocks, next(iter(exact.joint.distributions.values()), None)
    if not (block.scale and block.mean.shape[1] == 1 and isinstance(scale, SCALE_DISTRIBUTIONS)):
        return None
    batch = scale.batch_shape
    if not np.array_equal(block.scale.elements, np.arange(prod(batch))):
        return None
    df, factor = as_covariance(scale)
    own = {
        "mean": block.mean.reshape((*batch, *scale.event_shape[:1])),
        "kappa": block.root.sds.reshape(batch) ** -2.0,
    }
    scatter = (factor.mT @ factor).reshape((*batch, *scale.event_shape))
    if scale.event_shape:
        return NormalInverseWishart(**own, df=df, scatter=scatter)
    return NormalInverseGamma(**own, shape=df / 2, scale=scatter / 2)


def joint_reference(density: Density, rng: Rng, budget: int) -> Reference:
    """What such a family is tested against."""

    def candidates(stated: Stated | None) -> Iterator[Stated]:
        if stated is None:
            return
        if not density.costly and type(family := solved_family(density)) is type(stated.value):
            yield stated.with_value(family)
        if not density.costly and (fit := recovered(density, stated, rng)):
            yield fit

    return Reference(density, candidates, budget=budget)
