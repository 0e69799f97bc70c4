from typing import Any

import pymc as pm
import pytensor.tensor as pt

from mcmc_models.charts import Chart, Positive
from mcmc_models.priors import Unnormalised
from mcmc_models.results import Tensor


class GammaShapeRate(Unnormalised):
    """x ~ Gamma(shape, rate), with both unknown."""

    given = {"count": "", "rate_count": "", "log_sum": "", "total": ""}

    def __init__(self, *, count: Any, rate_count: Any = None, **keywords: Any) -> None:
        rate_count = count if rate_count is None else rate_count
        super().__init__(count=count, rate_count=rate_count, **keywords)

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Positive("shape", "rate")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        powers = (v.shape - 1) * v.log_sum + v.rate_count * v.shape * pt.log(v.rate)
        return powers - v.rate * v.total - v.count * pt.gammaln(v.shape)

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Gamma.dist(v.shape, v.rate), v.x)
