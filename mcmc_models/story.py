"""The graphs of one family at one event size, all derived from one statement of its model."""

from __future__ import annotations

from functools import cached_property, lru_cache
from math import prod
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

import numpy as np
import pytensor.tensor as pt

from mcmc_models.algebra import kernel, stable_logs
from mcmc_models.evaluation import Evaluator
from mcmc_models.results import Array, LogDensity, Points, Tensor

if TYPE_CHECKING:
    from mcmc_models.twin import Twin

# Points times data entries in one evaluation, which holds some dozens of arrays of that size.
CHUNK = 2**16


class Story:
    def __init__(self, family: type[Twin], sizes: dict[str, int]) -> None:
        self.family = family
        self.chart = family.chart(**sizes)

        def symbols(axes_of: dict[str, str], *rows: None) -> dict[str, Tensor]:
            return {
                name: pt.tensor(name, dtype="float64", shape=(*rows, *(sizes[a] for a in axes)))
                for name, axes in axes_of.items()
            }

        self.given = symbols(family.given | dict.fromkeys(family.derived, ""))
        self.rows = symbols(family.rows | {"weights": ""}, None)
        self.inputs = self.given | self.rows
        self.unknowns = {
            name: pt.tensor(name, dtype="float64", shape=shape)
            for name, shape in self.chart.shapes.items()
        }

    def terms(self, unknowns: dict[str, Any]) -> tuple[Tensor, Tensor]:
        """The log prior, and the weighted log likelihood of each row."""
        v = SimpleNamespace(**self.inputs, **unknowns)
        rows = v.weights * self.family.log_likelihood(v)
        return stable_logs(self.family.log_prior(v)), stable_logs(rows)

    @cached_property
    def natural_terms(self) -> tuple[Tensor, Tensor]:
        return self.terms(self.chart.read(self.unknowns))

    def _evaluator(self, graph: Tensor, inputs: dict[str, Tensor]) -> Evaluator:
        return Evaluator([*self.unknowns.values()], [graph], [*inputs.values()])

    @cached_property
    def prior(self) -> Evaluator:
        return self._evaluator(self.natural_terms[0], self.given)

    @cached_property
    def prior_kernel(self) -> Evaluator:
        graph = kernel(self.natural_terms[0], [*self.unknowns.values()])
        return self._evaluator(graph, self.given)

    @cached_property
    def likelihood(self) -> Evaluator:
        return self._evaluator(self.natural_terms[1].sum(), self.inputs)

    def log_density(self, values: dict[str, Array], points: Points, proper: bool) -> LogDensity:
        points = self._as_points(points)
        with np.errstate(all="ignore"):
            inside = self.chart.contains(points)
        given, rows = [values[k] for k in self.given], [values[k] for k in self.rows]
        prior = self.prior if proper else self.prior_kernel
        width = max(prod(row.shape[1:]) for row in rows)
        row_step = max(1, min(len(rows[0]), CHUNK // width))
        point_step = max(1, CHUNK // (row_step * width))

        logs = np.tile(np.where(inside, 0.0, -np.inf), (2, 1))
        errors = np.zeros(logs.shape)

        def accumulate(term: int, evaluator: Evaluator, chosen: Array, *data: Array) -> None:
            at = [point[chosen] for point in points.values()]
            [value], [error] = evaluator.values_and_errors(*at, *given, *data)
            with np.errstate(all="ignore"):
                logs[term, chosen] += value
                errors[term, chosen] += error

        indices = np.flatnonzero(inside)
        accumulate(0, prior, indices)
        for start in range(0, len(indices), point_step):
            for first in range(0, len(rows[0]), row_step):
                data = (row[first : first + row_step] for row in rows)
                accumulate(1, self.likelihood, indices[start : start + point_step], *data)
        # Overflow has left inf - inf. The infinite error says that the value is not known.
        lost = np.isnan(logs)
        logs[lost], errors[lost] = -np.inf, np.inf
        return LogDensity(*logs, *errors)

    def _as_points(self, points: Points) -> Points:
        if set(points) != set(self.unknowns):
            raise ValueError(f"points must hold {list(self.unknowns)}, but hold {list(points)}")
        arrays = {name: np.asarray(points[name], dtype=np.float64) for name in self.unknowns}
        count = next(iter(arrays.values())).shape[:1] or ("m",)
        for name, event in self.chart.shapes.items():
            if arrays[name].shape != (*count, *event):
                raise ValueError(
                    f"points[{name!r}] has shape {arrays[name].shape}, "
                    f"but must have shape {(*count, *event)}"
                )
        return arrays


@lru_cache(maxsize=256)
def story_of(family: type[Twin], **sizes: int) -> Story:
    return Story(family, sizes)
