from typing import Any

import pymc as pm

from mcmc_models.priors import GammaPrior
from mcmc_models.results import Tensor


class GammaGamma(GammaPrior):
    """x ~ Gamma(k, rate lam)."""

    given = GammaPrior.given | {"k": ""}

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Gamma.dist(v.k, v.lam), v.x)
