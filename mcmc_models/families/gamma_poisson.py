from typing import Any

import pymc as pm

from mcmc_models.priors import GammaPrior
from mcmc_models.results import Tensor


class GammaPoisson(GammaPrior):
    """x ~ Poisson(lam exposure)."""

    rows = {"x": "", "exposure": ""}
    defaults = {"exposure": 1}

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Poisson.dist(v.lam * v.exposure), v.x)
