"""Unknowns as one unconstrained vector."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np
import pytensor.tensor as pt
from pymc.logprob.transforms import Transform
from pytensor.graph import ancestors

from mcmc_models.density.graph import Inputs, ModelGraph
from mcmc_models.density.unknowns import Space, Unknown
from mcmc_models.graphs.evaluation import Evaluator
from mcmc_models.graphs.logarithms import StableLogarithms
from mcmc_models.graphs.matrices import Factor, SimpleFactors
from mcmc_models.graphs.rebuilding import fix_shapes, rebuild
from mcmc_models.results import Array, Points, Tensor


@dataclass(frozen=True)
class Placement:
    """The unknowns at given coordinates, as graphs."""

    graph: ModelGraph
    values: dict[str, Tensor]
    log_jacobian: Tensor
    #: By matrix: the Cholesky factor of each covariance, and that of each precision's inverse.
    factors: tuple[dict[Tensor, Factor], dict[Tensor, Factor]]

    def log_density(self, terms: Collection[str], weights: Tensor | None = None) -> Tensor:
        """The sum of these terms with no Jacobian, written so that no coordinate underflows.

        `weights` has one number for each entry of a term.
        """
        graph = self.graph
        factors = ((f.matrix, f.inverse, f.diagonal) for own in self.factors for f in own.values())
        moving = {*self.values.values(), *chain.from_iterable(factors)}
        own = (graph.plain_terms[name] for name in terms if name in graph.plain_terms)
        total = sum((x if weights is None else x.ravel() * weights).sum() for x in own)
        placed = {graph.unknowns[name].symbol: value for name, value in self.values.items()}

        def fixed(matrix: Tensor) -> bool:
            return moving.isdisjoint(ancestors([matrix]))

        rules = fix_shapes, SimpleFactors(*self.factors, fixed=fixed), StableLogarithms()
        return rebuild([total], *rules, replacing=placed)[0]


class Transformation:
    """The graphs between some unknowns and their coordinates, whatever the inputs are.

    `transforms` take the place of the unknowns' own. With `rotated`, a location that has one
    covariance or precision matrix about it is given by its regressions' own coefficients.
    """

    def __init__(
        self,
        graph: ModelGraph,
        names: tuple[str, ...],
        inputs: Inputs,
        transforms: Mapping[str, Transform],
        rotated: bool = False,
    ) -> None:
        self.graph, self.unknowns = graph, {name: graph.unknowns[name] for name in names}
        self.transforms = {n: transforms.get(n, u.transform) for n, u in self.unknowns.items()}
        self.rotations = self._rotations() if rotated else {}
        free = {
            name: self.transforms[name].forward(u.rv, *u.rv.owner.inputs)
            if self.transforms[name]
            else u.rv
            for name, u in self.unknowns.items()
        }
        free = dict(zip(free, graph.at_values(list(free.values())), strict=True))
        for name, matrix in self.rotations.items():
            transform = self.transforms[matrix]
            free[name] = free[name] @ transform.units(free[matrix][transform.d :])[0].T
        self.forward = Evaluator([u.symbol for u in self.unknowns.values()], list(free.values()))
        ones = (np.ones((1, *u.shape)) for u in self.unknowns.values())
        self.shapes = {
            name: part.shape[1:]
            for name, part in zip(names, self.forward.given(inputs).values(*ones), strict=True)
        }
        ends = np.cumsum([0, *map(np.prod, self.shapes.values())], dtype=int).tolist()
        self.slices = dict(zip(names, map(slice, ends, ends[1:]), strict=True))
        self.size: int = ends[-1]

    def _rotations(self) -> dict[str, str]:
        matrices = [u for u in self.unknowns.values() if u.space is Space.POSITIVE_DEFINITE]
        if len(matrices) != 1 or len(matrices[0].shape) != 2:
            return {}
        matrix, terms = matrices[0], self.graph.involved.values()
        return {
            name: matrix.name
            for name, unknown in self.unknowns.items()
            if self.transforms[name] is None and unknown.shape[-1:] == matrix.shape[-1:]
            if not unknown.discrete and any({name, matrix.name} <= each for each in terms)
        }

    def place(self, coordinates: Mapping[str, Tensor | tuple[Tensor, Tensor]]) -> Placement:
        """The unknowns at `coordinates`. Those of a matrix are a pair: its log sds and slopes."""
        values: dict[str, Tensor] = {}
        factors: tuple[dict[Tensor, Factor], dict[Tensor, Factor]] = ({}, {})
        inverse_units, volumes = {}, [pt.constant(np.float64(0))]
        # Matrices come first, as locations may be rotated by them.
        for name in sorted(self.unknowns, key=lambda n: not isinstance(coordinates[n], tuple)):
            unknown, transform, own = self.unknowns[name], self.transforms[name], coordinates[name]
            if isinstance(own, tuple):
                unit, inverse_units[name] = transform.units(own[1])
                factor = transform.factor(own[0], unit, inverse_units[name])
                value, volume = transform.matrix(factor), transform.log_volume(own[0])
            elif transform:
                value, volume = self._backward(unknown, transform, own, values)
            else:
                value = (
                    own @ inverse_units[self.rotations[name]].T if name in self.rotations else own
                )
                volume = volumes[0]
            if value.type.shape != unknown.shape:
                value = pt.specify_shape(value, unknown.shape)
            values[name] = value.astype(unknown.dtype)
            if isinstance(own, tuple):
                factors[transform.precision][values[name]] = factor
            elif matrix := self.rotations.get(name):
                # With this, a normal density of the location needs no inverse to be compiled.
                known = factors[self.transforms[matrix].precision][values[matrix]]
                known.whitened[values[name]] = own / known.diagonal
            volumes.append(volume.sum())
        (log_jacobian,) = rebuild([sum(volumes)], StableLogarithms())
        return Placement(self.graph, {n: values[n] for n in self.unknowns}, log_jacobian, factors)

    def _backward(
        self, unknown: Unknown, transform: Transform, own: Tensor, earlier: Mapping[str, Tensor]
    ) -> list[Tensor]:
        symbol, inputs = own.type(), unknown.rv.owner.inputs
        both = [transform.backward(symbol, *inputs), transform.log_jac_det(symbol, *inputs)]
        known = {self.unknowns[name].symbol: value for name, value in earlier.items()}
        return rebuild(self.graph.at_values(both), replacing=known | {symbol: own})

    def place_vector(self, vector: Tensor) -> Placement:
        coordinates = {}
        for name, unknown in self.unknowns.items():
            own = vector[self.slices[name]].reshape(self.shapes[name])
            matrix, d = unknown.space is Space.POSITIVE_DEFINITE, (1, *unknown.shape)[-1]
            coordinates[name] = (own[..., :d], own[..., d:]) if matrix else own
        return self.place(coordinates)

    @cached_property
    def backward(self) -> Evaluator:
        vector = pt.tensor(dtype="float64", shape=(self.size,))
        placement = self.place_vector(vector)
        return Evaluator([vector], [*placement.values.values(), placement.log_jacobian])


class Coordinates:
    """A transformation at given inputs."""

    def __init__(self, transformation: Transformation, inputs: Inputs) -> None:
        self.transformation, self.inputs = transformation, inputs
        self.slices, self.size = transformation.slices, transformation.size
        self._forward = transformation.forward.given(inputs)

    @cached_property
    def _backward(self) -> Evaluator:
        return self.transformation.backward.given(self.inputs)

    def vectors(self, points: Points) -> Array:
        parts = self._forward.values(*(points[name] for name in self.slices))
        return np.hstack([part.reshape(len(part), -1) for part in parts], dtype=np.float64)

    def points(self, vectors: Array) -> tuple[Points, Array]:
        """The unknowns at each vector, and its log Jacobian."""
        *values, log_jacobian = self._backward.values(vectors)
        return dict(zip(self.slices, values, strict=True)), log_jacobian
