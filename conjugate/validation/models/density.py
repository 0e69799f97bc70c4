"""A user's model as a log density that can be evaluated at many points, with its rounding."""

from __future__ import annotations

import warnings
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import Constant, ancestors

from conjugate.validation.models import graphs, inexact
from conjugate.validation.models.unknowns import Chart, as_points, count_of, taken, unknowns_of
from conjugate.validation.problem import EPSILON
from conjugate.values import Array
from mcmc_models.evaluation import Evaluator
from mcmc_models.results import Points, Tensor

# Terms × points in one call of the evaluator, which holds every intermediate array.
_CHUNK = 2**17
_LANDMARK_SIZE, _MAX_LANDMARKS = 16, 48
# The share of the bulk at which PyMC's log density may be unknown.
_MOST_RUINED = 0.1

#: Takes the values and errors of all terms, each (points, terms), to a few numbers for each point.
type Reduce = Callable[[Array, Array], tuple[Array, Array]]


@contextmanager
def without_warnings() -> Iterator[None]:
    """Models and claims are evaluated at points that their authors did not choose."""
    with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield


def total(values: Array, errors: Array) -> tuple[Array, Array]:
    """The sum of the terms, and its error."""
    impossible = ((values == -np.inf) & (errors == 0)).any(axis=1)
    return settled(values.sum(axis=1), errors.sum(axis=1), impossible)


def settled(value: Array, error: Array, impossible: Array) -> tuple[Array, Array]:
    """A sum of terms is surely -inf where `impossible`, and unknown where otherwise not finite."""
    error = np.where(np.isfinite(value), error, np.inf)
    return np.where(impossible, -np.inf, value), np.where(impossible, 0.0, error)


class Terms:
    """Some of a model's terms. An error is infinite where PyMC's value is not to be trusted."""

    def __init__(self, density: ModelDensity, named: dict[str, Tensor]) -> None:
        terms = list(named.values())
        self.density = density
        self.count = len(terms)
        guarded = inexact.without_underflow(terms)
        for i, name in enumerate(named):
            for _, in_use in density.approximations[name]:
                guarded[i] = pt.where(in_use, np.nan, guarded[i])
        self.guarded = [i for i, term in enumerate(terms) if guarded[i] is not term]
        self.evaluator = Evaluator(density.symbols, [*terms, *(guarded[i] for i in self.guarded)])
        self.step = 8

    def __call__(
        self, points: Points, reduce: Reduce = total, rounding: bool = True
    ) -> tuple[Array, Array]:
        """Without `rounding`, errors only cover underflow and the last place of each term."""
        pieces, start = [], 0
        while start < count_of(points):
            values, errors = self._elements(
                taken(points, slice(start, start + self.step)), rounding
            )
            pieces.append(reduce(values, errors))
            start += len(values)
            self.step = max(_CHUNK // values.shape[1], 1)
        values, errors = map(np.concatenate, zip(*pieces, strict=True))
        return values, errors

    def _elements(self, points: Points, rounding: bool) -> tuple[Array, Array]:
        try:
            return self._evaluate(points, rounding)
        except IndexError:
            # An integer outside its prior's support was used as an index.
            valid = self.density.discrete_priors(points) > -np.inf
            for name, unknown in self.density.unknowns.items():
                inside = valid.reshape(-1, *[1] * len(unknown.shape))
                points = points | {name: np.where(inside, points[name], unknown.start)}
            values, errors = self._evaluate(points, rounding)
            values[~valid], errors[~valid] = -np.inf, 0.0
            return values, errors
        except np.linalg.LinAlgError:
            return self._around_singular(points, rounding)

    def _around_singular(self, points: Points, rounding: bool) -> tuple[Array, Array]:
        """One matrix that rounds to singular stops a whole batch, so it is hemmed in by halves."""
        count = count_of(points)
        if count == 1:
            like, _ = self._evaluate(as_points(self.density.start), rounding=False)
            return np.full_like(like, np.nan), np.full_like(like, np.inf)
        halves = (slice(count // 2), slice(count // 2, None))
        pieces = [self._elements(taken(points, half), rounding) for half in halves]
        values, errors = map(np.concatenate, zip(*pieces, strict=True))
        return values, errors

    def _evaluate(self, points: Points, rounding: bool) -> tuple[Array, Array]:
        arguments = [points[name] for name in self.density.unknowns]
        if rounding:
            values, errors = self.evaluator.values_and_errors(*arguments)
        else:
            values = self.evaluator.values(*arguments)
            errors = [np.zeros(value.shape) for value in values]
        for i, other in zip(self.guarded, values[self.count :], strict=True):
            same = (values[i] == other) | (abs(values[i] - other) <= 8 * errors[i] + EPSILON)
            errors[i] = np.where(same, errors[i], np.inf)
        value, error = (
            np.hstack([x.reshape(len(x), -1) for x in arrays[: self.count]])
            for arrays in (values, errors)
        )
        error += np.where(np.isfinite(value), EPSILON * abs(value), 0.0)
        return value, np.where(value < np.inf, error, np.inf)


class ModelDensity:
    """log p(unknowns, data), as PyMC holds it now. The model is only read."""

    def __init__(self, model: Any) -> None:
        if not isinstance(model, pm.Model):
            raise TypeError(f"model is a {type(model).__name__}, but must be a pymc.Model")
        if odd := [v.name for v in model.basic_RVs if not isinstance(v, pt.TensorVariable)]:
            raise ValueError(
                f"{odd[0]} is from the experimental pymc.dims, which is not supported: use pymc's "
                "ordinary distributions, with dims="
            )
        self.model = model
        self.unknowns = unknowns_of(model)
        self.start = {name: unknown.start for name, unknown in self.unknowns.items()}
        self.symbols = [unknown.symbol for unknown in self.unknowns.values()]
        self._values = {unknown.rv: unknown.symbol for unknown in self.unknowns.values()}
        self.graphs = graphs.log_terms(model, self._values)
        graphs.require_no_randomness(self.graphs)
        self._folded = dict(zip(self.graphs, self._fold(list(self.graphs.values())), strict=True))
        self.approximations = {n: inexact.approximations(t) for n, t in self.graphs.items()}
        self._inputs = {name: set(ancestors([term])) for name, term in self._folded.items()}
        self._terms: dict[tuple[str, ...], Terms] = {}
        self.deterministics = {variable.name: variable for variable in model.deterministics}
        self.wisharts = [rv for rv in model.free_RVs if isinstance(rv.owner.op, pm.Wishart)]

    def _fold(self, outputs: list[Tensor]) -> list[Tensor]:
        return graphs.with_constants_folded(outputs, self.symbols)

    def _involving(self, names: Collection[str]) -> tuple[str, ...]:
        symbols = {self.unknowns[name].symbol for name in names}
        # A flat prior involves nothing, and keeps the list from being empty.
        return tuple(t for t, inputs in self._inputs.items() if t in names or symbols & inputs)

    def terms(self, names: Collection[str]) -> Terms:
        """The terms that change with these unknowns."""
        chosen = self._involving(names)
        if chosen not in self._terms:
            self._terms[chosen] = Terms(self, {name: self._folded[name] for name in chosen})
        return self._terms[chosen]

    def log_joint(self, points: Points) -> tuple[Array, Array]:
        """Every term, with the rounding of its constants too."""
        return Terms(self, self.graphs)(points)

    def fault(self, points: Points, errors: Array) -> str:
        """Why PyMC is no judge where these typical points lie, given its `errors`. Else ""."""
        ruined = ~np.isfinite(errors)
        if np.mean(ruined) <= _MOST_RUINED:
            return ""
        arguments = [points[name][ruined] for name in self.unknowns]
        for found in self.approximations.values():
            for cause, in_use in found:
                if Evaluator(self.symbols, [in_use]).values(*arguments)[0].any():
                    return cause
        return inexact.UNDERFLOW

    @cached_property
    def chart(self) -> Chart:
        return Chart(self.model, self.unknowns)

    @cached_property
    def _discrete_priors(self) -> Evaluator:
        priors = [self._folded[name].sum() for name, u in self.unknowns.items() if u.discrete]
        return Evaluator(self.symbols, [pt.sum(priors)])

    def discrete_priors(self, points: Points) -> Array:
        return self._discrete_priors.values(*(points[name] for name in self.unknowns))[0]

    def function(self, variables: dict[str, Tensor]) -> Callable[[Points], Points]:
        """Any of the model's graphs, such as its Deterministics, as a function of points."""
        outputs = self._fold(graphs.at_values(self.model, list(variables.values()), self._values))
        evaluator, names = Evaluator(self.symbols, outputs), list(self.unknowns)
        return lambda points: dict(
            zip(variables, evaluator.values(*(points[name] for name in names)), strict=True)
        )

    def inputs_of(self, deterministic: str) -> set[str]:
        """The unknowns that a Deterministic is made of."""
        graph = self.deterministics[deterministic]
        reached = set(ancestors([graph], blockers=self.model.basic_RVs))
        return {name for name, unknown in self.unknowns.items() if unknown.rv in reached}

    def landmarks(self, name: str) -> Array:
        """Numbers written in the model. A narrow spike or gap in the density lies at one."""
        constants = [
            np.ravel(variable.data)
            for term in self._involving([name])
            for variable in ancestors([self._folded[term]])
            if isinstance(variable, Constant)
            and isinstance(variable, pt.TensorVariable)
            and variable.data.size <= _LANDMARK_SIZE
        ]
        numbers = np.concatenate([[0.0], *constants])
        distinct = list(dict.fromkeys(numbers[np.isfinite(numbers)].tolist()))
        return np.array(distinct[:_MAX_LANDMARKS])

    def notes(self) -> list[str]:
        """What a reader might not expect to be part of the posterior."""
        notes = []
        if potentials := [potential.name for potential in self.model.potentials]:
            notes.append(f"The posterior includes the potentials: {', '.join(potentials)}.")
        if imputed := [name for name in self.unknowns if name.endswith("_unobserved")]:
            notes.append(f"Missing data are unknowns of the model: {', '.join(imputed)}.")
        for rv in self.wisharts:
            df = self.function({"df": rv.owner.op.dist_params(rv.owner)[0]})
            used = df(as_points(self.start))["df"]
            notes.append(
                f"pm.Wishart rounds nu down to an integer, and holds nu = {used.squeeze()} "
                f"for {rv.name}."
            )
        return notes
