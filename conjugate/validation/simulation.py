"""Unknowns from a model's prior, and data from its likelihood at each."""

from __future__ import annotations

from functools import cached_property

import numpy as np
import pytensor.tensor as pt
from pytensor.graph import Constant, ancestors

from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.user_function import UserFunction
from conjugate.values import Array, Rng
from mcmc_models.density.points import as_points, count_of, joined, taken
from mcmc_models.graphs.evaluation import Evaluator
from mcmc_models.results import Points, Tensor

# The share of simulations that may be lost to overflow, which is too small to bias a test.
_MOST_LOST = 0.002
_CHUNK = 2**18
# Data are moderate up to this many times the size of the observed data. So many draws are tried
# for each that is wanted.
_MODERATE, _MOST_TRIED = 1e6, 100


class CannotSimulate(ValueError):
    """The model cannot give fresh data. The message says why, and follows the word "because"."""


class Overflow(CannotSimulate):
    """Too many of the prior's draws are beyond float64."""


class Simulation:
    """Draws from a model's joint distribution, and its log density with the data of each draw."""

    def __init__(self, problem: ModelProblem) -> None:
        self.problem, self.density = problem, problem.density
        model = self.density.graph.model
        self.observed: dict[str, Tensor] = {rv.name: rv for rv in model.observed_RVs}
        if model.potentials:
            raise CannotSimulate(f"PyMC's draws ignore its potential {model.potentials[0].name}")
        if flat := [name for name, u in self.density.unknowns.items() if not u.normalised]:
            raise CannotSimulate(f"the prior of {flat[0]} is improper")
        given = problem.data | problem.inputs
        #: Whether only draws with moderate data are kept. As that choice looks at the data alone,
        #: the unknowns are still exact posterior draws for them.
        self.moderate = False
        #: Each name under which a function may ask for an observed variable.
        self.aliases = {
            alias: name
            for name in self.observed
            for alias, x in given.items()
            if alias == name or (alias not in self.observed and np.array_equal(x, given[name]))
        }

    def require_asking(self, function: UserFunction) -> None:
        """Raise unless a function asks for every observed variable, and so gets the fresh data."""
        asked = {name for alias, name in self.aliases.items() if function.names(alias)}
        if unasked := [name for name in self.observed if name not in asked]:
            raise CannotSimulate(f"{function.role} does not take the observed {unasked[0]}")

    def for_functions(self, point: Points) -> Points:
        """A copy of a point's data, under each name by which a function may ask for it."""
        return {alias: point[name].copy() for alias, name in self.aliases.items()}

    def draw(self, count: int, rng: Rng) -> Points:
        """About `count` points, each with the unknowns and the observed variables."""
        names, drawn = [*self.density.names, *self.observed], list[Points]()
        limits = {n: _MODERATE * abs(self.problem.data[n]).max(initial=1) for n in self.observed}
        kept = tried = 0
        while kept < count and tried < _MOST_TRIED * (kept + 10):
            tried += 1
            try:
                point = self.density.simulate(names, {}, rng)
            except NotImplementedError as error:
                raise CannotSimulate(f"PyMC cannot draw from it: {error}") from None
            except (ValueError, ArithmeticError):
                kept += 1
                continue
            if not self.moderate or all((abs(point[n]) <= x).all() for n, x in limits.items()):
                drawn.append(as_points(point))
                kept += 1
        if drawn:
            points = joined(*drawn)
            valid = np.isfinite(self.log_terms(points).sum(axis=0))
            valid &= np.isfinite(self.density.coordinates.vectors(points)).all(axis=1)
            if valid.sum() >= (1 - _MOST_LOST) * count:
                return taken(points, valid)
        raise Overflow(
            "too many of its prior's draws underflow, overflow or lie outside its transforms' range"
        )

    @cached_property
    def _terms(self) -> Evaluator:
        graph, shapes = self.density.graph, {n: self.problem.data[n].shape for n in self.observed}

        def build() -> Evaluator:
            data = {
                rv: pt.tensor(dtype=rv.dtype, shape=shapes[n]) for n, rv in self.observed.items()
            }
            terms = graph.terms | graph.log_terms(data)
            symbols = [*(u.symbol for u in self.density.unknowns.values()), *data.values()]
            return Evaluator(symbols, [term.sum() for term in terms.values()])

        return graph.cached("terms of any data", build).given(self.density.fixed)

    def log_terms(self, points: Points) -> Array:
        """Each of the model's terms at each point, with that point's data: (terms, points)."""
        step, names = max(_CHUNK // self.density.size, 1), [*self.density.names, *self.observed]
        pieces = (taken(points, slice(i, i + step)) for i in range(0, count_of(points), step))
        return np.hstack([self._terms.values(*(piece[n] for n in names)) for piece in pieces])

    def reused_data(self) -> str:
        """An observed variable whose values the model also uses elsewhere, as in a lag, or ""."""
        model, fixed = self.density.graph.model, self.density.fixed
        parameters = [x for rv in model.basic_RVs for x in rv.owner.op.dist_params(rv.owner)]
        shapes = [
            v
            for v in ancestors(parameters)
            if type(getattr(v.owner, "op", 0)).__name__[:5] == "Shape"
        ]
        roots = [v for v in ancestors(parameters, blockers=shapes) if v.owner is None]
        arrays = [v.data if isinstance(v, Constant) else fixed.get(v) for v in roots]
        for name in self.observed:
            y = self.problem.data[name].astype(float)
            summaries = [y.mean(), y.std(), y.var(), y.std(ddof=1), y.var(ddof=1)] * (y.size > 2)
            for x in (x for x in arrays if isinstance(x, np.ndarray) and x.dtype.kind in "fiu"):
                flat, n = x.ravel(), min(x.size, y.size) - 2
                runs = [(flat[i : i + n], y.ravel()[j : j + n]) for i in range(3) for j in range(3)]
                lagged = n > 2 and any(np.ptp(a) and np.array_equal(a, b) for a, b in runs)
                columns = (
                    x.ndim == 2 and y.size > 3 and np.isin(y[y % 1 != 0], x).sum() > y.size / 2
                )
                if lagged or columns or (x.size == 1 and flat[0] % 1 and flat[0] in summaries):
                    return name
        return ""
