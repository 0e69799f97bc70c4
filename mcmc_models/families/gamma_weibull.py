from typing import Any

import pytensor.tensor as pt

from mcmc_models.laws import censored_exponential
from mcmc_models.priors import GammaPrior
from mcmc_models.results import Tensor


class GammaWeibull(GammaPrior):
    """x^k ~ Exponential(lam), which makes x Weibull; a censored life only exceeds x."""

    given = GammaPrior.given | {"k": ""}
    rows = {"x": "", "censored": ""}
    defaults = {"censored": False}

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        jacobian = pt.log(v.k) + (v.k - 1) * pt.log(v.x)
        return censored_exponential(v.x**v.k, v.lam, v.censored) + (1 - v.censored) * jacobian
