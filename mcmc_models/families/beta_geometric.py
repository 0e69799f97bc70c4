from typing import Any

import pymc as pm

from mcmc_models.priors import BetaPrior
from mcmc_models.results import Tensor


class BetaGeometric(BetaPrior):
    """x ~ Geometric(p), the trials up to the first success."""

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Geometric.dist(v.p), v.x)
