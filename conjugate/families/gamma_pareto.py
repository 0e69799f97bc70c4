"""Pareto data of known minimum."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from conjugate.distributions import LogLomax, Pareto
from conjugate.families.base import Case
from conjugate.families.forms.gamma import GammaPrior
from conjugate.statistics import Events, Rows
from conjugate.values import POSITIVE, Array, require


class GammaPareto(GammaPrior):
    """Pareto data above a known minimum, with an unknown tail index.

    Model:
        lam ~ Gamma(shape, rate)
        P(value > x) = (minimum / x)^lam

    Update:
        shape' = shape + n
        rate'  = rate + Σlog(x / minimum)

    Predictive:
        log(x / minimum) ~ Lomax(shape, scale = rate)

    Evidence:
        Π (1 / x) × Γ(shape') rate^shape / (Γ(shape) rate'^shape')

    Source:
        Wikipedia, "Gamma distribution", under Bayesian inference.
    """

    constants: ClassVar = {"minimum": POSITIVE}
    observed: ClassVar = {"x": POSITIVE}
    minimum: Array

    def __init__(self, *, shape: ArrayLike, rate: ArrayLike, minimum: ArrayLike) -> None:
        self._assign(shape=shape, rate=rate, minimum=minimum)

    def _check_columns(self, rows: Rows, x: Array) -> None:
        require("x", x, x >= rows.per_row(self.minimum), "not be below minimum")

    def _statistics(self, rows: Rows, x: Array) -> Events:
        minimum = rows.per_row(self.minimum)
        exposure = rows.total(np.log1p((x - minimum) / minimum))
        return Events.from_stored(count=rows.count(), exposure=exposure)

    def _likelihood(self, lam: Array) -> Pareto:
        return Pareto.from_stored(shape=POSITIVE.check("lam", lam), minimum=self.minimum)

    def _predictive(self) -> LogLomax:
        return LogLomax.from_stored(shape=self.shape, scale=self.rate, minimum=self.minimum)

    @classmethod
    def example(cls) -> Case:
        return Case(cls(shape=3.8, rate=1.4, minimum=2.5), ([3.1, 2.7, 6.4, 4.0, 2.9],))
