from typing import Any

import pymc as pm
import pytensor.tensor as pt

from mcmc_models.priors import NormalInverseGammaPrior
from mcmc_models.results import Tensor


class LogNormalInverseGamma(NormalInverseGammaPrior):
    """log x ~ Normal(mu, variance)."""

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.LogNormal.dist(v.mu, pt.sqrt(v.variance)), v.x)
