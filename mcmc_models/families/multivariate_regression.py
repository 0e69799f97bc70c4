from typing import Any

from mcmc_models.charts import Chart, Covariance
from mcmc_models.laws import matrix_normal, multivariate_normal
from mcmc_models.priors import InverseWishartPrior
from mcmc_models.results import Tensor


class MultivariateRegression(InverseWishartPrior):
    """coef ~ MatrixNormal(mean, precision⁻¹, cov) and each row of y ~ Normal(x coef, cov)."""

    given = {"mean": "pd", "precision": "pp", "df": "", "scatter": "dd"}
    rows = {"X": "p", "y": "d"}
    definite = ("precision", "scatter")

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Covariance(sizes["d"], "coef", sizes["p"])

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        return InverseWishartPrior.log_prior(v) + matrix_normal(v.mean, v.precision, v.cov)

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return multivariate_normal(v.y, v.cov, design=v.X)
