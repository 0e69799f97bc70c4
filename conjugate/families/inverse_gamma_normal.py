"""Normal data with a known mean and unknown variance."""

from __future__ import annotations

from typing import ClassVar

import numpy as np
from numpy.typing import ArrayLike

from conjugate.distributions import Normal, StudentT
from conjugate.families.base import Case
from conjugate.families.forms.variance import VariancePrior
from conjugate.statistics import Moments, Rows
from conjugate.values import REAL, Array


class InverseGammaNormal(VariancePrior):
    """Normal data with a known mean and an unknown variance.

    Model:
        variance ~ InverseGamma(shape, scale)
        x ~ Normal(mean, √variance)

    Update:
        shape' = shape + n / 2
        scale' = scale + Σ(x - mean)² / 2

    Predictive:
        x ~ StudentT(2 shape, mean, √(scale / shape))

    Evidence:
        (2π)^(-n/2) Γ(shape') scale^shape / (Γ(shape) scale'^shape')

    Source:
        Gelman et al. 2013, "Bayesian Data Analysis", 3rd edition, section 2.6.
    """

    constants: ClassVar = {"mean": REAL}
    observed: ClassVar = {"x": REAL}
    statistics_type = Moments
    mean: Array

    def __init__(self, *, shape: ArrayLike, scale: ArrayLike, mean: ArrayLike) -> None:
        self._assign(shape=shape, scale=scale, mean=mean)

    def _statistics(self, rows: Rows, x: Array) -> Moments:
        return Moments.of(rows, x)

    def _count_and_exposure(self, stats: Moments) -> tuple[Array, Array]:
        squares = stats.squares + stats.count * ((stats.origin - self.mean) + stats.offset) ** 2
        return stats.count / 2, squares / 2

    def _likelihood(self, variance: Array) -> Normal:
        return Normal.from_stored(loc=self.mean, scale=np.sqrt(variance))

    def _predictive(self) -> StudentT:
        return StudentT.from_stored(df=self.df, loc=self.mean, scale=np.sqrt(self.sigma2))

    @classmethod
    def example(cls) -> Case:
        return Case(cls(shape=3.4, scale=5.2, mean=1.3), ([2.9, -0.4, 1.8, 3.6, 0.7],))
