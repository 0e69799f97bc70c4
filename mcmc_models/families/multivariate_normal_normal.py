from typing import Any

from mcmc_models.charts import Chart, Real
from mcmc_models.laws import known_whitening, multivariate_normal
from mcmc_models.results import Tensor
from mcmc_models.twin import Twin


class MultivariateNormalNormal(Twin):
    """mu ~ Normal(mean, cov) and each row of x ~ Normal(mu, noise_cov)."""

    given = {"mean": "d", "cov": "dd", "noise_cov": "dd"}
    rows = {"x": "d"}

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Real("mu", sizes["d"])

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        return multivariate_normal(v.mu[None], known_whitening(v.cov, v.mean)).sum()

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return multivariate_normal(v.x, known_whitening(v.noise_cov, v.mu))
