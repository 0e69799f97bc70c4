from typing import Any

import numpy as np
import pymc as pm

from mcmc_models.charts import AboveBound, Chart
from mcmc_models.priors import PositiveHyperparameters
from mcmc_models.results import Array, Tensor


class ParetoUniform(PositiveHyperparameters):
    """upper ~ Pareto(shape, minimum) and x ~ Uniform(0, upper)."""

    given = {"shape": "", "minimum": ""}
    positive = ("shape", "minimum")
    derived = ("bound",)

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return AboveBound("upper")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        return pm.logp(pm.Pareto.dist(v.shape, v.minimum), v.upper)

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Uniform.dist(0.0, v.upper), v.x)

    @property
    def bound(self) -> Array:
        """Below this, the prior or some observation is impossible."""
        return np.append(self.values["x"], self.values["minimum"]).max()

    def support(self) -> dict[str, tuple[Array, Array]]:
        return {"upper": (self.bound, np.array(np.inf))}
