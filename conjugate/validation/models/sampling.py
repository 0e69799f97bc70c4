"""Drawing from a user's model: by NUTS, or by PyMC's step methods where an unknown is discrete."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.gradient import NullTypeGradError
from pytensor.graph import graph_replace

from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.probes import spread_of
from conjugate.validation.models.unknowns import Unknown
from conjugate.validation.models.walk import NoSupportError, walk
from conjugate.validation.models.walls import Walls
from conjugate.values import Array
from conjugate.values.progress import progress
from mcmc_models import SamplingError
from mcmc_models.compiling import compiling
from mcmc_models.evaluation import Evaluator
from mcmc_models.sampling import Run

_CHAINS = 4
# By strictness.
_TUNE = (500, 1000, 2000)


@contextmanager
def _quietly() -> Iterator[None]:
    logger = logging.getLogger("pymc")
    level = logger.level
    logger.setLevel(logging.CRITICAL)
    try:
        yield
    finally:
        logger.setLevel(level)


def _step_method(unknown: Unknown) -> Any:
    if unknown.labels:
        return pm.BinaryGibbsMetropolis if unknown.labels <= 2 else pm.CategoricalGibbsMetropolis
    return pm.Metropolis if unknown.discrete else _smooth_step


def _smooth_step(rvs: list[Any], **settings: Any) -> Any:
    try:
        # Stricter runs tune for longer, as a new target would mean compiling again.
        return pm.NUTS(rvs, target_accept=0.9, **settings)
    except (NotImplementedError, NullTypeGradError):
        return pm.Slice(rvs, **settings)


class ModelSampler:
    """Compiles at the first call. Chains start about the model's own walk, never from a claim."""

    def __init__(self, density: ModelDensity, wanted: Collection[str], seed: int) -> None:
        self.density, self.chart, self.seed = density, density.chart, seed
        derived = {n: graph for n, graph in density.deterministics.items() if n in wanted}
        self.derive = density.function(derived) if derived else lambda points: {}

    def __call__(self, *, seed: int, draws: int, strictness: int) -> Any:
        discrete = any(unknown.discrete for unknown in self.density.unknowns.values())
        with progress("Sampling the model", at_once=True) as report, _quietly():
            run = Run(seed, draws, _TUNE[strictness], _CHAINS, strictness, report)
            vectors, diverging = self._stepped(run) if discrete else self._nuts(run)
        points, _ = self.chart.points(vectors)
        return self._labelled(run.trace(points | self.derive(points), diverging))

    @cached_property
    def _starts(self) -> Array:
        try:
            return self.chart.vectors(walk(self.density, np.random.default_rng(self.seed)))
        except NoSupportError as error:
            raise SamplingError(str(error)) from error

    @cached_property
    def _compiled(self) -> tuple[Any, Evaluator]:
        """The compiled density of nearly standard coordinates, and the way back to the chart's."""
        import nutpie

        walls = Walls(self.density, self._starts)
        free = walls.free(self._starts)
        # So that data far from 0, or on a tiny scale, tune as quickly as any.
        # nutpie starts each chain within 1 of 0 in them, so about as widely as the walkers lie.
        centre, scale = np.median(free, axis=0), spread_of(free)
        scale[scale == 0] = 1.0
        standard = pt.tensor(shape=centre.shape)
        vector, log_stretch = walls.graphs(centre + scale * standard)
        chart_vector = pt.tensor(shape=centre.shape)
        naturals, log_jacobian = self.chart.graphs(chart_vector)
        values = {u.symbol: naturals[u.rv] for u in self.density.unknowns.values()}
        log_p = pt.sum([term.sum() for term in self.density.graphs.values()])
        log_p = graph_replace(log_p, values, strict=False) + log_jacobian
        log_p = graph_replace(log_p, {chart_vector: vector}) + log_stretch
        with compiling(), pm.Model(model=None) as model:
            pm.Potential(
                "density", graph_replace(log_p, {standard: pm.Flat("z", shape=len(scale))})
            )
            try:
                compiled = nutpie.compile_pymc_model(model, var_names=[])
            except NotImplementedError as error:
                raise SamplingError(f"NUTS cannot run on this model: {error}") from error
        return compiled, Evaluator([standard], [vector])

    def _nuts(self, run: Run) -> tuple[Array, Array]:
        compiled, to_chart = self._compiled
        z, diverging = run.nuts(compiled)
        return to_chart.values(z)[0], diverging

    def _point(self, vector: Array) -> dict[str, Array]:
        """A vector as PyMC's step methods take it."""
        point = {}
        for name, unknown in self.density.unknowns.items():
            value = self.density.model.rvs_to_values[unknown.rv]
            part = vector[self.chart.slices[name]].reshape(self.chart.shapes[name])
            point[value.name] = part.astype(value.dtype)
        return point

    @cached_property
    def _steps(self) -> Any:
        model = self.density.model
        kinds: dict[Any, list[Any]] = {}
        for unknown in self.density.unknowns.values():
            kinds.setdefault(_step_method(unknown), []).append(unknown.rv)
        start = self._point(self._starts[-1])
        with compiling():
            return pm.CompoundStep(
                [method(rvs, model=model, initial_point=start) for method, rvs in kinds.items()]
            )

    def _stepped(self, run: Run) -> tuple[Array, Array]:
        """Steps the chains here, as `pm.sample` would swallow Ctrl-C and return a short trace."""
        step, length = self._steps, run.tuning + run.draws
        vectors, diverging = [], []
        for chain, rng in enumerate(np.random.default_rng(run.seed).spawn(run.chains)):
            point = self._point(self._starts[-1 - chain])
            names = list(point)
            step.setup_chain(rng, run.tuning, run.draws)
            step.reset_tuning()
            for i in range(length):
                if i == run.tuning:
                    step.stop_tuning()
                try:
                    point, statistics = step.step(point)
                except (pm.exceptions.SamplingError, ValueError, IndexError) as error:
                    raise SamplingError(f"PyMC's step methods failed: {error}") from error
                if i >= run.tuning:
                    vectors.append(np.concatenate([np.ravel(point[name]) for name in names]))
                    diverging.append(any(s.get("diverging", False) for s in statistics))
                if run.progress:
                    run.progress(chain * length + i + 1, run.chains * length)
        return np.array(vectors, dtype=float), np.array(diverging)

    def _labelled(self, trace: Any) -> Any:
        """The trace with the model's own dims and coords."""
        model, posterior = self.density.model, trace["posterior"].to_dataset()
        for name in list(posterior.data_vars):
            dims, array = model.named_vars_to_dims.get(name, ()), posterior[name]
            if dims and None not in dims and len(set(dims)) == len(dims):
                posterior = posterior.drop_dims(array.dims[2:])
                posterior[name] = ("chain", "draw", *dims), array.values
                coords = {d: list(model.coords[d]) for d in dims if model.coords[d] is not None}
                posterior = posterior.assign_coords(coords)
        trace["posterior"] = posterior
        return trace
