"""What NUTS sees of a model: a compiled log density of a nearly standard normal vector `z`."""

from __future__ import annotations

from functools import cached_property
from math import prod

import numpy as np
import pytensor.tensor as pt
from pymc.distributions.transforms import ZeroSumTransform
from pytensor.gradient import NullTypeGradError

from mcmc_models.density.bounds import bounded
from mcmc_models.density.coordinates import Coordinates, Transformation
from mcmc_models.density.density import Density
from mcmc_models.density.points import joined
from mcmc_models.density.unknowns import Space
from mcmc_models.density.walk import walk
from mcmc_models.graphs.evaluation import Evaluator
from mcmc_models.graphs.kernel import kernel
from mcmc_models.results import Array, Points, Probe, SamplingError, Tensor
from mcmc_models.sampler.compiling import CompiledDensity, compiled, fixed_operands
from mcmc_models.sampler.fitting import finite, fit_preconditioner, misfit
from mcmc_models.sampler.preconditioner import Layout, Preconditioner, coordinates

# With fewer numbers than this, a gradient is too quick for chains to gain by sharing the GIL.
PARALLEL_FROM = 10_000
# Below this misfit, a target counts as standard normal.
_NORMAL = 0.3


class OutsideSupport(Exception):
    """The kernel without its guards was used where the model has no density."""


class TargetGraph:
    """The log density and the unknowns as graphs of `z`, for any inputs and any preconditioner."""

    def __init__(
        self, transformation: Transformation, terms: tuple[str, ...], guarded: bool
    ) -> None:
        self.transformation = transformation
        is_shaped = np.concatenate([self._is_shaped(name) for name in transformation.slices])
        #: The transformation's coordinates, with the shaped ones first.
        self.order = np.argsort(~is_shaped, kind="stable")
        count = int(is_shaped.sum())
        self.layout = Layout(
            count,
            len(is_shaped) - count,
            len(transformation.slices) == count == len(is_shaped) == 2,
        )
        self.z = pt.tensor("z", dtype="float64", shape=(len(is_shaped),))
        self.arrays = {
            name: pt.TensorType("float64", array.shape)(name)
            for name, array in Preconditioner.scaling(self.layout).arrays().items()
        }
        shaped, locations, log_jacobian = coordinates(self.layout, self.z, self.arrays)
        placement = transformation.place(self._by_unknown(shaped, locations))
        whole = placement.log_density(terms) + placement.log_jacobian + log_jacobian
        self.whole = Evaluator([], [whole])
        self.kernel, conditions = kernel(whole, [self.z], guarded)
        inside = pt.all([pt.as_tensor(np.True_), *(condition.all() for condition in conditions)])
        self.natural = Evaluator([self.z], [*placement.values.values(), inside])
        self.operands = fixed_operands(self.kernel, [self.z, *self.arrays.values()])
        self.operand_values = Evaluator([], self.operands)

    def _is_shaped(self, name: str) -> Array:
        transform, shape = self.transformation.transforms[name], self.transformation.shapes[name]
        if self.transformation.unknowns[name].space is Space.POSITIVE_DEFINITE:
            return np.resize(np.arange(shape[-1]) < transform.d, prod(shape))
        return np.full(
            prod(shape), not (transform is None or isinstance(transform, ZeroSumTransform))
        )

    def _by_unknown(self, shaped: Tensor, locations: Tensor) -> dict[str, Tensor]:
        used, sources, pieces = [0, 0], (locations, shaped), {}

        def take(kind: int, shape: tuple[int, ...]) -> Tensor:
            start, used[kind] = used[kind], used[kind] + prod(shape)
            if len(shape) == 1:
                return sources[kind][start : used[kind]]
            return sources[kind][start + np.arange(prod(shape)).reshape(shape) if shape else start]

        for name, shape in self.transformation.shapes.items():
            if self.transformation.unknowns[name].space is Space.POSITIVE_DEFINITE:
                *batch, size = shape
                d = self.transformation.transforms[name].d
                pieces[name] = take(1, (*batch, d)), take(0, (*batch, size - d))
            else:
                pieces[name] = take(int(self._is_shaped(name).any()), shape)
        return pieces

    @cached_property
    def compiled(self) -> CompiledDensity:
        try:
            return compiled(self.kernel, self.z, [*self.operands, *self.arrays.values()])
        except (NotImplementedError, NullTypeGradError) as error:
            raise SamplingError(f"NUTS cannot run on this model: {error}") from error


class Target:
    """A density of continuous unknowns, with the preconditioner that suits its inputs.

    The guards that make a log density -inf outside its support are slow to compile, and most can
    never act. They are left out unless `guarded`, or some point shows that they are needed.
    """

    def __init__(self, density: Density, guarded: bool = False) -> None:
        rng = np.random.default_rng(0)
        circular = any(unknown.circular for unknown in density.unknowns.values())
        self._use(bounded(density, rng) if guarded or circular else density, guarded)
        if not (guarded or self._stays_inside(rng)):
            self._use(bounded(density, rng), guarded=True)
        self._operands = self.graph.operand_values.given(self.density.fixed).values()
        self.parallel = sum(operand.size for operand in self._operands) >= PARALLEL_FROM
        self.preconditioner, self.normal = self._fitted(rng)
        self.probe = self._probe_in(self.preconditioner, self.parallel)

    def _use(self, density: Density, guarded: bool) -> None:
        transformation = density.transformation(rotated=True)
        key = ("target", transformation, density.terms, guarded)
        self.density = density
        self.graph = density.graph.cached(key, lambda: TargetGraph(*key[1:]))
        self.size = self.graph.layout.size
        self.preconditioner = Preconditioner.scaling(self.graph.layout)

    def _stays_inside(self, rng: np.random.Generator) -> bool:
        signs = np.vstack([np.ones(self.size), rng.uniform(-1, 1, (3, self.size))])
        try:
            self.natural(np.vstack([reach * signs for reach in (-100, -20, -2, 2, 20, 100)]))
        except OutsideSupport:
            return False
        return True

    def _probe_in(self, preconditioner: Preconditioner, parallel: bool = False) -> Probe:
        arguments = [*self._operands, *preconditioner.arrays().values()]
        return self.graph.compiled.probe(arguments, parallel)

    def _fitted(self, rng: np.random.Generator) -> tuple[Preconditioner, bool]:
        """The preconditioner, and whether it makes the target nearly standard normal.

        It is fitted to the gradient. Where that fit is poor, a scaling by the spread of a short
        random walk is tried too.
        """
        found = []
        try:
            fit = fit_preconditioner(lambda each: finite(self._probe_in(each)), self.graph.layout)
            found.append((misfit(self._probe_in(fit), self.size), fit))
        except SamplingError:
            if self.size == 1 and not self.graph.layout.locations:
                raise
        if not found or found[0][0] > _NORMAL:
            walked = self._coordinates(walk(self.density, rng))
            lower, centre, upper = np.quantile(walked, [0.16, 0.5, 0.84], axis=0)
            scale = np.where(upper > lower, (upper - lower) / 2, 1.0)
            fit = Preconditioner.scaling(self.graph.layout, centre, scale)
            found.append((misfit(self._probe_in(fit), self.size), fit))
        least, best = min(found, key=lambda pair: pair[0])
        return best, least <= _NORMAL

    def _coordinates(self, points: Points) -> Array:
        own = Coordinates(self.graph.transformation, self.density.fixed)
        return own.vectors(points)[:, self.graph.order]

    def standardised(self, points: Points) -> Array:
        """Roughly the `z` of each point."""
        return self.preconditioner.inverse(self._coordinates(points))

    @property
    def _inputs(self) -> dict[Tensor, Array]:
        arrays = self.preconditioner.arrays().items()
        return self.density.fixed | {self.graph.arrays[name]: array for name, array in arrays}

    def natural(self, z: Array) -> Points:
        """The unknowns at each row of `z`."""
        evaluator, pieces = self.graph.natural.given(self._inputs), []
        step = max(1, 2**21 // max(self.size**2, self.density.size))
        for start in range(0, len(z), step):
            *values, inside = evaluator.values(z[start : start + step])
            if not inside.all():
                raise OutsideSupport
            pieces.append(dict(zip(self.density.names, values, strict=True)))
        return joined(*pieces)

    @cached_property
    def dropped_constant(self) -> float:
        """What the probe leaves out of the log density of `z`."""
        z = np.zeros(self.size)
        (whole,) = self.graph.whole.given(self._inputs | {self.graph.z: z}).values()
        return float(whole + self.preconditioner.log_volume() - self.probe(z)[0])
