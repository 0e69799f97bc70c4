from typing import Any

from mcmc_models.charts import Chart, Covariance
from mcmc_models.laws import multivariate_normal
from mcmc_models.priors import InverseWishartPrior
from mcmc_models.results import Tensor


class InverseWishartNormal(InverseWishartPrior):
    """Each row of x ~ Normal(mean, cov), with the mean known."""

    given = {"df": "", "scatter": "dd", "mean": "d"}
    rows = {"x": "d"}

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Covariance(sizes["d"])

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return multivariate_normal(v.x - v.mean, v.cov)
