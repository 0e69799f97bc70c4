from typing import Any

from mcmc_models.laws import censored_exponential
from mcmc_models.priors import GammaPrior
from mcmc_models.results import Tensor


class GammaExponential(GammaPrior):
    """x ~ Exponential(lam), or is known only to exceed x where censored."""

    rows = {"x": "", "censored": ""}
    defaults = {"censored": False}

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return censored_exponential(v.x, v.lam, v.censored)
