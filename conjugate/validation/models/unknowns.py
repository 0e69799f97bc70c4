"""A model's unknowns, and PyMC's unconstrained coordinates for them."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, auto
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt

from conjugate.validation.models.graphs import at_values
from conjugate.values import Array, Shape
from mcmc_models.evaluation import Evaluator
from mcmc_models.results import Points, Tensor


class Space(Enum):
    #: Each entry is a number in some interval.
    REAL = auto()
    INTEGER = auto()
    SIMPLEX = auto()
    POSITIVE_DEFINITE = auto()
    #: Entries tied in some other way, such as to a sum of zero.
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Unknown:
    rv: Tensor
    transform: Any
    #: The value at which PyMC would start.
    start: Array
    #: Stands for the unknown's natural value in graphs.
    symbol: Tensor
    space: Space
    #: The number of codes of a categorical or Bernoulli variable, else 0.
    labels: int

    @property
    def name(self) -> str:
        return str(self.rv.name)

    @property
    def shape(self) -> Shape:
        return tuple(self.start.shape)

    @property
    def discrete(self) -> bool:
        return self.space is Space.INTEGER

    @property
    def improper(self) -> bool:
        return isinstance(self.rv.owner.op, pm.Flat | pm.HalfFlat)

    @property
    def entrywise(self) -> bool:
        """Whether one entry can change while the others stay."""
        return self.space in (Space.REAL, Space.INTEGER)

    @property
    def event_ndim(self) -> int:
        """The axes of an atom: the least part that can change alone."""
        ranks = {Space.SIMPLEX: 1, Space.POSITIVE_DEFINITE: 2, Space.OTHER: len(self.shape)}
        return ranks.get(self.space, 0)


def unknowns_of(model: Any) -> dict[str, Unknown]:
    if not model.free_RVs:
        raise ValueError("the model has no unknowns: every variable in it is observed")
    point = model.initial_point(random_seed=0)
    categorical = [rv for rv in model.free_RVs if isinstance(rv.owner.op, pm.Categorical)]
    sizes = [rv.owner.op.dist_params(rv.owner)[0] for rv in categorical]
    naturals = Evaluator([], model.replace_rvs_by_values(model.free_RVs), model.value_vars)
    starts = naturals.values(*(point[value.name] for value in model.value_vars))
    symbols = {
        rv: pt.tensor(rv.name, dtype=rv.dtype, shape=start.shape)
        for rv, start in zip(model.free_RVs, starts, strict=True)
    }
    weights = Evaluator([], at_values(model, sizes, symbols), list(symbols.values())).values(
        *starts
    )
    labels = {rv: p.shape[-1] for rv, p in zip(categorical, weights, strict=True)}
    unknowns = {}
    for (rv, symbol), start in zip(symbols.items(), starts, strict=True):
        transform = model.rvs_to_transforms[rv]
        count = 2 if isinstance(rv.owner.op, pm.Bernoulli) else labels.get(rv, 0)
        unknowns[rv.name] = Unknown(rv, transform, start, symbol, _space(rv, transform), count)
    return unknowns


def _space(rv: Tensor, transform: Any) -> Space:
    name = getattr(transform, "name", "")
    if not rv.dtype.startswith("float"):
        return Space.INTEGER
    if name == "simplex":
        return Space.SIMPLEX
    if isinstance(transform, pm.distributions.transforms.CholeskyCovTransform):
        return Space.POSITIVE_DEFINITE
    if transform is None and isinstance(rv.owner.op, pm.Dirichlet | pm.Wishart):
        raise ValueError(
            f"{rv.name} has no transform, but needs its default one to stay in its support"
        )
    links = getattr(transform, "transform_list", [transform])
    free = all(link is None or link.ndim_supp == 0 or link.name == "ordered" for link in links)
    return Space.REAL if free else Space.OTHER


class Chart:
    """All the unknowns as one unconstrained vector, by the model's own transforms."""

    def __init__(self, model: Any, unknowns: dict[str, Unknown]) -> None:
        self.model, self.unknowns = model, unknowns
        symbols = {u.rv: u.symbol for u in unknowns.values()}
        free = [
            u.transform.forward(u.rv, *u.rv.owner.inputs) if u.transform else u.rv
            for u in unknowns.values()
        ]
        self._forward = Evaluator(list(symbols.values()), at_values(model, free, symbols))
        parts = self._forward.values(*(u.start[None] for u in unknowns.values()))
        self.shapes = {name: part.shape[1:] for name, part in zip(unknowns, parts, strict=True)}
        ends = np.cumsum([0, *(part.size for part in parts)]).tolist()
        self.slices = dict(zip(unknowns, map(slice, ends, ends[1:]), strict=True))
        self.size: int = ends[-1]

    def graphs(self, vector: Tensor) -> tuple[dict[Tensor, Tensor], Tensor]:
        """Each random variable's natural value, and the log Jacobian."""
        naturals: dict[Tensor, Tensor] = {}
        log_jacobian = pt.zeros(())
        for name, u in self.unknowns.items():
            value = vector[self.slices[name]].reshape(self.shapes[name])
            if u.transform:
                inputs = u.rv.owner.inputs
                both = [
                    u.transform.backward(value, *inputs),
                    u.transform.log_jac_det(value, *inputs),
                ]
                value, log_volume = at_values(self.model, both, naturals)
                log_jacobian += log_volume.sum()
            naturals[u.rv] = pt.specify_shape(value.astype(u.rv.dtype), u.shape)
        return naturals, log_jacobian

    @cached_property
    def _backward(self) -> Evaluator:
        vector = pt.tensor(shape=(self.size,))
        naturals, log_jacobian = self.graphs(vector)
        return Evaluator([vector], [*naturals.values(), log_jacobian])

    def vectors(self, points: Points) -> Array:
        parts = self._forward.values(*(points[name] for name in self.unknowns))
        return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float64)

    def points(self, vectors: Array) -> tuple[Points, Array]:
        """The natural values of each vector, and its log Jacobian."""
        *values, log_jacobian = self._backward.values(vectors)
        return dict(zip(self.unknowns, values, strict=True)), log_jacobian


def repeated(state: Points, changes: Points) -> Points:
    """Many points that share one `state`, but for the unknowns that `changes` varies."""
    count = len(next(iter(changes.values())))
    return {n: np.broadcast_to(x, (count, *np.shape(x))) for n, x in state.items()} | changes


def as_points(state: Points) -> Points:
    """One state, as a batch of one point."""
    return {name: np.asarray(value)[None] for name, value in state.items()}


def taken(points: Points, index: Any) -> Points:
    return {name: values[index] for name, values in points.items()}


def joined(*groups: Points) -> Points:
    return {name: np.concatenate([group[name] for group in groups]) for name in groups[0]}


def count_of(points: Points) -> int:
    return len(next(iter(points.values())))


def condition_numbers(unknowns: dict[str, Unknown], points: Points) -> Array:
    """At each point, the worst among the positive definite unknowns, or 1."""
    worst = np.ones(count_of(points))
    for name, unknown in unknowns.items():
        if unknown.space is Space.POSITIVE_DEFINITE:
            matrices = np.nan_to_num(points[name], posinf=0.0, neginf=0.0)
            spread = np.sqrt(abs(np.diagonal(matrices, axis1=-2, axis2=-1))) + 1e-150
            conditions = np.linalg.cond(matrices / spread[..., None] / spread[..., None, :])
            worst = np.maximum(worst, conditions.reshape(len(worst), -1).max(axis=1))
    return worst


def well_conditioned(unknowns: dict[str, Unknown], points: Points, typical: Points) -> Array:
    """Whether each point's matrices are not much nearer to singular than typical ones.

    Libraries refuse a nearly singular matrix, which says nothing of the formula that gave it.
    """
    limit = 100 * condition_numbers(unknowns, typical).max()
    return condition_numbers(unknowns, points) <= limit


def in_words(state: Points) -> str:
    """One point, such as `mu=1.5, z=[0, 1, ..., 1]`."""

    def text(value: Array) -> str:
        numbers: Any = {"float_kind": lambda number: f"{number:.15g}"}
        shown = np.array2string(np.asarray(value), separator=", ", threshold=9, formatter=numbers)
        return " ".join(shown.split())

    return ", ".join(f"{name}={text(value)}" for name, value in state.items())
