"""A PyMC model as float64 graphs of its unknowns. They have no Jacobian, and serve any data."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.initial_point import make_initial_point_expression
from pymc.logprob import transformed_conditional_logp
from pymc.logprob.rewriting import logprob_rewrites_basic_query, logprob_rewrites_db
from pytensor.compile import SharedVariable
from pytensor.graph import Constant, ancestors, graph_replace
from pytensor.tensor.random.type import RandomType

from mcmc_models.density import inexact
from mcmc_models.density.unknowns import Unknown
from mcmc_models.graphs.evaluation import Evaluator
from mcmc_models.graphs.logarithms import StableLogarithms
from mcmc_models.graphs.matrices import SimpleFactors
from mcmc_models.graphs.rebuilding import NARROW, fix_shapes, open_inner_graphs, rebuild, widen
from mcmc_models.graphs.summands import unsummed
from mcmc_models.results import Array, Points, Tensor

type Inputs = Mapping[Tensor, Array]

# PyMC 6.5's own log density for a precision is wrong for a batch of matrices, or fails on one.
_REWRITES = logprob_rewrites_basic_query.excluding("mv_normal_to_precision_mv_normal")


class ModelGraph:
    """The terms of a model's log density, and its unknowns. The model itself is left unchanged.

    Its shared variables are inputs of the graphs, and their values are given with each use.
    `inputs` has one set of such values, from which the unknowns' shapes are taken.
    """

    def __init__(self, model: pm.Model, inputs: Inputs) -> None:
        self.model, self.shared = model, {v.container: v for v in inputs}
        self._cache: dict[Hashable, Any] = {}
        #: Stand-ins for the model's float32 constants, each with its value.
        self.narrow_constants: dict[Tensor, Array] = {}
        self._stand_ins: dict[Tensor, Tensor] = {}
        starts = self.support_point(inputs)
        symbols = {
            rv: pt.TensorType(_wide(rv.dtype), starts[rv.name].shape)(rv.name)
            for rv in model.free_RVs
        }
        own = {rv: pt.TensorType(rv.dtype, s.type.shape)(rv.name) for rv, s in symbols.items()}
        self._values = model.rvs_to_values | own
        self._stand_ins |= {own[rv]: symbol for rv, symbol in symbols.items()}
        at_start = {**inputs, **{symbol: starts[rv.name] for rv, symbol in symbols.items()}}
        self.unknowns = {
            rv.name: Unknown.of(rv, symbol, model.rvs_to_transforms[rv], self._labels(rv, at_start))
            for rv, symbol in symbols.items()
        }
        #: The elementwise log density of each variable, and each potential, as PyMC gives them.
        self.plain_terms = self.log_terms()
        simple = rebuild(list(self.plain_terms.values()), SimpleFactors(), StableLogarithms())
        self.terms = dict(zip(self.plain_terms, simple, strict=True)) | self._transform_terms()
        self.involved = {name: self.unknowns_in(term) for name, term in self.terms.items()}
        for name in self.unknowns:
            # A flat prior involves nothing, but is still its unknown's term.
            self.involved[name].add(name)
        self.approximations = {n: inexact.approximations(t) for n, t in self.terms.items()}
        self.deterministics = {variable.name: variable for variable in model.deterministics}

    def cached[T](self, key: Hashable, build: Callable[[], T]) -> T:
        """What `build` gives, which must not depend on the inputs' values."""
        if key not in self._cache:
            self._cache[key] = build()
        result: T = self._cache[key]
        return result

    def at_values(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        """Graphs of the model's variables, as graphs of the data and the unknowns' symbols."""
        tensors = [pt.as_tensor(graph) for graph in graphs]
        return self._plain(graph_replace(tensors, self._values, strict=False)) if graphs else []

    def _plain(self, graphs: Sequence[Tensor]) -> list[Tensor]:
        graphs = rebuild(graphs, open_inner_graphs)
        for v in ancestors(graphs):
            if isinstance(v, Constant) and v not in self._stand_ins and was_rounded(v.data).any():
                self._stand_ins[v] = v.type()
                self.narrow_constants[self._stand_ins[v]] = v.data
        wide = rebuild(graphs, widen, replacing=self._stand_ins)
        return rebuild([x.astype(_wide(x.dtype)) for x in wide], fix_shapes)

    def unknowns_in(self, graph: Tensor) -> set[str]:
        reached = set(ancestors([graph]))
        return {name for name, unknown in self.unknowns.items() if unknown.symbol in reached}

    def parents(self, deterministic: str) -> set[str]:
        """The unknowns that a Deterministic is made of."""
        variable = self.deterministics[deterministic]
        return self.cached(
            ("parents", variable), lambda: self.unknowns_in(*self.at_values([variable]))
        )

    def _labels(self, rv: Tensor, inputs: Inputs) -> int:
        if not isinstance(rv.owner.op, pm.Categorical):
            return 2 * isinstance(rv.owner.op, pm.Bernoulli)
        p = self.at_values(rv.owner.op.dist_params(rv.owner)[:1])
        return int(
            Evaluator([], p).given(self.narrow_constants | dict(inputs)).values()[0].shape[-1]
        )

    def log_terms(self, data: Mapping[Tensor, Tensor] = {}) -> dict[str, Tensor]:
        """The terms by name. `data` has symbols that replace the values of observed variables."""
        variables, potentials = self.model.basic_RVs, self.model.potentials
        densities = transformed_conditional_logp(
            variables,
            rvs_to_values=self._values | dict(data),
            rvs_to_transforms=dict.fromkeys(variables),
            jacobian=False,
            ir_rewriter=logprob_rewrites_db.query(_REWRITES),
        )
        terms = [*self._plain(densities), *map(unsummed, self.at_values(potentials))]
        named = {
            v.name: t.astype("float64") for v, t in zip(variables + potentials, terms, strict=True)
        }
        for name, term in named.items():
            if any(isinstance(variable.type, RandomType) for variable in ancestors([term])):
                raise ValueError(
                    f"the log density of {name} is random, as with pm.Minibatch or pm.Simulator, "
                    "but must be a function of the unknowns: give the model all of its data"
                )
        return named

    def _transform_terms(self) -> dict[str, Tensor]:
        """Terms for transforms such as `ordered`, which restrict the support with no density."""
        terms = {}
        for name, unknown in self.unknowns.items():
            if unknown.transform and unknown.confined_by_transform:
                (free,) = self.at_values(
                    [unknown.transform.forward(unknown.rv, *unknown.rv.owner.inputs)]
                )
                # A tie has no mass, so whether it is in the support is left open.
                tie = pt.isinf(free) & np.bool_(unknown.transform.ndim_supp != 0)
                inside = pt.switch(tie, np.nan, np.float64(0))
                terms[f"the transform of {name}"] = pt.switch(pt.isnan(free), -np.inf, inside)
        return terms

    @cached_property
    def _support_point(self) -> Evaluator:
        graphs = make_initial_point_expression(
            free_rvs=self.model.free_RVs,
            rvs_to_transforms={},
            initval_strategies=self.model.rvs_to_initial_values,
        )
        # PyMC has copied the shared variables, but each copy keeps its original's storage.
        copies = (v for v in ancestors(graphs) if isinstance(v, SharedVariable))
        originals = {v: self.shared.get(v.container, v) for v in copies}
        return Evaluator([], rebuild(graphs, fix_shapes, replacing=originals))

    def support_point(self, inputs: Inputs) -> Points:
        """Where PyMC would start."""
        values = draw(self._support_point, inputs, np.random.default_rng(0))
        pairs = zip(self.model.free_RVs, values, strict=True)
        return {rv.name: value.astype(_wide(rv.dtype)) for rv, value in pairs}

    def simulator(self, names: tuple[str, ...], held: tuple[str, ...]) -> Evaluator:
        """Draws of some of the model's variables, given the symbols of the unknowns `held`."""

        def build() -> Evaluator:
            given = {u.rv: u.symbol.astype(u.rv.dtype) for u in map(self.unknowns.get, held) if u}
            graphs = [self.model.named_vars[name] for name in names]
            return Evaluator([], graph_replace(graphs, given, strict=False))

        return self.cached(("simulator", names, held), build)


def draw(evaluator: Evaluator, inputs: Inputs, rng: np.random.Generator) -> list[Array]:
    """The values of graphs that may be random."""
    streams = [v for v in evaluator.fixed if isinstance(v.type, RandomType)]
    generators = dict(zip(streams, rng.spawn(len(streams)), strict=True))
    return evaluator.given({**inputs, **generators}).values()


def was_rounded(values: Array) -> Array:
    """Which entries are narrow floats that use their last bits, as 0.1 does and 0.5 does not."""
    if getattr(values, "dtype", None) not in NARROW:
        return np.array(False)
    fraction = np.ldexp(np.frexp(np.asarray(values, float))[0], np.finfo(values.dtype).nmant - 3)
    return np.isfinite(values) & (fraction != np.rint(fraction))


def _wide(dtype: str) -> str:
    return "float64" if dtype in NARROW else dtype


def shared_values(model: pm.Model) -> dict[Tensor, Array]:
    """The model's `pm.Data` and other shared arrays, with their present values."""
    data = [model.rvs_to_values[rv] for rv in model.observed_RVs]
    graphs = [*model.basic_RVs, *model.potentials, *model.deterministics, *data]
    shared = (v for v in ancestors(graphs) if isinstance(v, SharedVariable))
    return {v: v.get_value(borrow=True) for v in shared if isinstance(v, pt.TensorVariable)}


def graph_of(model: pm.Model, inputs: Inputs) -> ModelGraph:
    """The model's graph, which is built again only if the model or a dimension has changed."""
    if not isinstance(model, pm.Model):
        raise TypeError(f"model is a {type(model).__name__}, but must be a pymc.Model")
    if odd := [v.name for v in model.basic_RVs if not isinstance(v, pt.TensorVariable)]:
        raise ValueError(
            f"{odd[0]} is from the experimental pymc.dims, which is not supported: use pymc's "
            "ordinary distributions, with dims="
        )
    if not model.free_RVs:
        raise ValueError("the model has no unknowns: every variable in it is observed")
    # An integer may be the length of an axis.
    sizes = [x.item() if x.dtype.kind in "iu" and not x.ndim else x.shape for x in inputs.values()]
    settings = (*model.rvs_to_transforms.values(), *map(id, model.rvs_to_initial_values.values()))
    return _graph_of(model, (*model.named_vars.values(), *settings, *sizes))


@lru_cache(maxsize=4)
def _graph_of(model: pm.Model, state: Hashable) -> ModelGraph:
    return ModelGraph(model, shared_values(model))
