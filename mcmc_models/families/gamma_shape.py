from typing import Any

import pymc as pm
import pytensor.tensor as pt

from mcmc_models.charts import Chart, Positive
from mcmc_models.priors import Unnormalised
from mcmc_models.results import Tensor


class GammaShape(Unnormalised):
    """x ~ Gamma(shape, rate), with the rate known."""

    given = {"count": "", "log_sum": "", "rate": ""}

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Positive("shape")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        return (v.shape - 1) * v.log_sum + v.count * (
            v.shape * pt.log(v.rate) - pt.gammaln(v.shape)
        )

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Gamma.dist(v.shape, v.rate), v.x)
