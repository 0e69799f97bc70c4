from typing import Any

import pymc as pm

from mcmc_models.charts import Chart, Simplex
from mcmc_models.priors import DirichletPrior
from mcmc_models.results import Tensor


class DirichletMarkov(DirichletPrior):
    """Each row of p ~ Dirichlet(that row of alpha), and x ~ Categorical(p[previous])."""

    given = {"alpha": "kk"}
    rows = {"previous": "", "x": ""}

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Simplex("p", sizes["k"], sizes["k"])

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return pm.logp(pm.Categorical.dist(v.p[v.previous.astype("int64")]), v.x)
