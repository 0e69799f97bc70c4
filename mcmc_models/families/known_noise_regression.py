from typing import Any

import numpy as np
import pymc as pm

from mcmc_models.charts import Chart, Real
from mcmc_models.laws import normal_by_precision
from mcmc_models.priors import PositiveHyperparameters
from mcmc_models.results import Tensor


class KnownNoiseRegression(PositiveHyperparameters):
    """coef ~ Normal(mean, precision⁻¹) and y ~ Normal(X coef, noise_sd)."""

    given = {"mean": "p", "precision": "pp", "noise_sd": ""}
    rows = {"X": "p", "y": ""}
    definite = ("precision",)

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Real("coef", sizes["p"])

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        return normal_by_precision(v.coef - v.mean, v.precision, np.float64(1))

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Normal.dist(v.X @ v.coef, v.noise_sd), v.y)
