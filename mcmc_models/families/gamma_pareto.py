from typing import Any

import pymc as pm

from mcmc_models.priors import GammaPrior
from mcmc_models.results import Tensor


class GammaPareto(GammaPrior):
    """x ~ Pareto(tail index lam, minimum)."""

    given = GammaPrior.given | {"minimum": ""}

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Pareto.dist(v.lam, v.minimum), v.x)
