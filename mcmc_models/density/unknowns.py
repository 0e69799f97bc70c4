"""What kind of quantity each of a model's unknowns is."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from math import prod

import numpy as np
import pymc as pm
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.distributions import transforms
from pymc.distributions.continuous import PositiveContinuous, UnitContinuous
from pymc.logprob.abstract import MeasurableOp
from pymc.logprob.transforms import IntervalTransform, Transform
from pytensor.graph import ancestors
from pytensor.tensor.random.op import RandomVariable

from mcmc_models.density.points import count_of
from mcmc_models.graphs.rebuilding import open_inner_graphs, parts, rebuild
from mcmc_models.results import Array, Points, Shape, Tensor, UnsupportedModelError
from mcmc_models.transforms import CutCircle, Regressions, StickBreaking


class Space(Enum):
    #: Each entry is a number in some interval.
    REAL = auto()
    INTEGER = auto()
    SIMPLEX = auto()
    POSITIVE_DEFINITE = auto()
    #: Entries tied in some other way, such as to a sum of zero.
    OTHER = auto()


# By exact type, because a subclass may map to anything.
_SPACES = {
    **dict.fromkeys(map(type, (transforms.log, transforms.logodds)), Space.REAL),
    **dict.fromkeys(map(type, (transforms.circular, transforms.log_exp_m1)), Space.REAL),
    **dict.fromkeys((transforms.Interval, IntervalTransform, transforms.Ordered), Space.REAL),
    CutCircle: Space.REAL,
    **dict.fromkeys((type(transforms.simplex), StickBreaking), Space.SIMPLEX),
    **dict.fromkeys((transforms.CholeskyCovTransform, Regressions), Space.POSITIVE_DEFINITE),
    **dict.fromkeys((transforms.ZeroSumTransform, transforms.CholeskyCovPacked), Space.OTHER),
    transforms.CholeskyCorrTransform: Space.OTHER,
}
# These operations pile a continuous variable's mass onto single points.
_PILING = (ps.Clip, ps.Maximum, ps.Minimum, ps.Floor, ps.Ceil, ps.RoundHalfToEven, ps.Sign)


@dataclass(frozen=True, eq=False)
class Unknown:
    rv: Tensor
    #: Stands for the unknown's value in graphs.
    symbol: Tensor
    #: The model's own transform, or one with the same range that samples better.
    transform: Transform | None
    space: Space
    #: The number of codes of a categorical or Bernoulli variable, else 0.
    labels: int = 0

    @classmethod
    def of(cls, rv: Tensor, symbol: Tensor, transform: Transform | None, labels: int) -> Unknown:
        space, size = _space(rv, transform), (1, *symbol.type.shape)[-1]
        if space is Space.SIMPLEX:
            transform = StickBreaking(size)
        elif space is Space.POSITIVE_DEFINITE:
            transform = Regressions(size, precision=getattr(transform, "precision", True))
        return cls(rv, symbol, transform, space, labels)

    @property
    def name(self) -> str:
        return str(self.rv.name)

    @property
    def shape(self) -> Shape:
        return tuple(self.symbol.type.shape)

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def dtype(self) -> str:
        return str(self.symbol.dtype)

    @property
    def discrete(self) -> bool:
        return self.space is Space.INTEGER

    @property
    def circular(self) -> bool:
        return type(self.transform) is type(transforms.circular)

    @property
    def precision(self) -> bool:
        """Whether, as a scale, it has the prior that is usual for a precision."""
        return isinstance(self.rv.owner.op, pm.Wishart | pm.Gamma | pm.Exponential)

    @property
    def normalised(self) -> bool:
        """Whether its prior's log density includes a normalising constant."""
        without = isinstance(self.rv.owner.op, pm.Flat | pm.HalfFlat | pm.CAR | pm.ICAR)
        return not without and getattr(self.rv.tag, "normalised", True)

    @property
    def entrywise(self) -> bool:
        """Whether one entry can change while the others stay."""
        return self.space in (Space.REAL, Space.INTEGER)

    @property
    def event_ndim(self) -> int:
        """The axes of an element: the least part that can change alone."""
        ranks = {Space.SIMPLEX: 1, Space.POSITIVE_DEFINITE: 2, Space.OTHER: len(self.shape)}
        return ranks.get(self.space, 0)

    @cached_property
    def domain(self) -> tuple[float, float]:
        """The natural bounds of its kind of quantity, without any from truncation or the data."""
        op, first = self.rv.owner.op, type(_links(self.transform)[0]) if self.transform else None
        if self.discrete:
            lower = -np.inf if isinstance(op, pm.DiscreteUniform | pm.Truncated) else 0
            return lower, self.labels - 1 if self.labels else np.inf
        if isinstance(op, UnitContinuous) or first is type(transforms.logodds):
            return 0.0, 1.0
        if isinstance(op, PositiveContinuous | pm.Pareto) or first is type(transforms.log):
            return 0.0, np.inf
        if isinstance(op, pm.Uniform) and not self.circular:
            # Uniform(0, 1) is Beta(1, 1). Any other bound but a lower one of 0 is a truncation.
            lower, upper = map(_constant, op.dist_params(self.rv.owner))
            if lower == 0:
                return 0.0, 1.0 if upper == 1 else np.inf
        return (-np.pi, np.pi) if self.circular else (-np.inf, np.inf)

    @property
    def confined_by_transform(self) -> bool:
        """Whether the transform may keep samplers out of places where the density is positive."""
        if isinstance(self.rv.owner.op, UnitContinuous | PositiveContinuous):
            return self.transform not in (None, transforms.log, transforms.logodds)
        return self.space is Space.REAL and self.transform is not None and not self.circular


def _constant(parameter: Tensor) -> float:
    """The one number that is written for all of a parameter's entries, or else NaN."""
    found = pt.get_underlying_scalar_constant_value(parameter, raise_not_constant=False)
    return np.nan if isinstance(found, pt.TensorVariable) else float(found)


def _links(transform: Transform) -> list[Transform]:
    return list(transform.transform_list) if type(transform) is transforms.Chain else [transform]


def _space(rv: Tensor, transform: Transform | None) -> Space:
    if not rv.dtype.startswith(("float", "int", "uint", "bool")):
        raise UnsupportedModelError(f"{rv.name} has the dtype {rv.dtype}, which is not supported")
    if not rv.dtype.startswith("float"):
        return Space.INTEGER
    if has_point_masses(rv):
        raise UnsupportedModelError(
            f"{rv.name} has point masses, as a censored or a hurdle variable does, so PyMC's log "
            "density for it is not a density. Write the choice of a mass as a discrete unknown"
        )
    if transform is None:
        if isinstance(rv.owner.op, pm.Dirichlet | pm.Wishart):
            raise ValueError(
                f"{rv.name} has no transform, but needs its default one to stay in its support"
            )
        return Space.REAL
    spaces = [_SPACES.get(type(link)) for link in _links(transform)]
    if None in spaces:
        kind = type(_links(transform)[spaces.index(None)]).__name__
        raise UnsupportedModelError(
            f"{rv.name} has the transform {kind}, whose range is not known. Use one of PyMC's own"
        )
    if len(spaces) > 1 and set(spaces) != {Space.REAL}:
        return Space.OTHER
    return spaces[0] or Space.OTHER


def has_point_masses(rv: Tensor) -> bool:
    """Whether a variable of floats is made by clipping or rounding, or from counts alone."""
    op = rv.owner.op
    if isinstance(op, pm.Censored | pm.DiracDelta) or "Hurdle" in type(op).__name__:
        return True
    # The components of a mixture or of a truncation have no name, unlike other unknowns.
    inputs = [x for x in rv.owner.inputs if x.owner and x.name is None]
    components = [x for x in inputs if isinstance(x.owner.op, MeasurableOp)]
    if isinstance(op, pm.Mixture | pm.Truncated) and any(map(has_point_masses, components)):
        return True
    if not getattr(op, "inline_logprob", False):
        return False
    inner = rebuild([rv], open_inner_graphs, replacing={x: x for x in rv.owner.inputs})
    own = list(ancestors(inner, blockers=rv.owner.inputs))
    draws = [x for x in own if x not in rv.owner.inputs and isinstance(parts(x)[0], RandomVariable)]
    piled = (x for x in own if x not in rv.owner.inputs and isinstance(parts(x)[0], _PILING))
    if any(set(draws) & set(ancestors([x])) for x in piled):
        return True
    return bool(draws) and not any(getattr(x, "dtype", "").startswith("float") for x in draws)


def condition_numbers(unknowns: dict[str, Unknown], points: Points) -> Array:
    """At each point, the worst among the positive definite unknowns, or 1."""
    worst = np.ones(count_of(points))
    for name, unknown in unknowns.items():
        if unknown.space is Space.POSITIVE_DEFINITE:
            matrices = np.nan_to_num(points[name], posinf=0.0, neginf=0.0)
            spread = np.sqrt(abs(np.diagonal(matrices, axis1=-2, axis2=-1))) + 1e-150
            sizes = abs(np.linalg.eigvalsh(matrices / spread[..., None] / spread[..., None, :]))
            conditions = np.nan_to_num(sizes.max(axis=-1) / sizes.min(axis=-1), nan=np.inf)
            worst = np.maximum(worst, conditions.reshape(len(worst), -1).max(axis=1))
    return worst


def well_conditioned(unknowns: dict[str, Unknown], points: Points, typical: Points) -> Array:
    """Whether each point's matrices are not much nearer to singular than typical ones.

    Libraries refuse a nearly singular matrix, which says nothing of the formula that gave it.
    """
    limit = 100 * condition_numbers(unknowns, typical).max()
    return condition_numbers(unknowns, points) <= limit
