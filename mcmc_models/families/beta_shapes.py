from typing import Any

import pymc as pm
import pytensor.tensor as pt

from mcmc_models.charts import Chart, Positive
from mcmc_models.priors import Unnormalised
from mcmc_models.results import Tensor


class BetaShapes(Unnormalised):
    """x ~ Beta(a, b), with both unknown."""

    given = {"count": "", "log_sum": "", "log1m_sum": ""}

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Positive("a", "b")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        return (
            (v.a - 1) * v.log_sum + (v.b - 1) * v.log1m_sum - v.count * pt.special.betaln(v.a, v.b)
        )

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Beta.dist(v.a, v.b), v.x)
