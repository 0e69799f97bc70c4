from typing import Any

import numpy as np
import pymc as pm

from mcmc_models.charts import Chart, Whole
from mcmc_models.enumerated import Enumerated
from mcmc_models.results import Array, Tensor


class BetaHypergeometric(Enumerated):
    """The marked among the unseen ~ BetaBinomial, and each x ~ Hypergeometric of what is left."""

    given = dict.fromkeys(["alpha", "beta", "seen_marked", "seen_unmarked", "population"], "")
    rows = dict.fromkeys(["x", "trials", "marked_before", "unmarked_before"], "")
    defaults = {"seen_marked": 0, "seen_unmarked": 0}

    def __init__(self, *, x: Any, trials: Any, weights: Any = None, **keywords: Any) -> None:
        if weights is not None:
            raise ValueError("BetaHypergeometric takes no weights: its rows are not independent")
        marked = np.asarray(x, dtype=np.float64)
        unmarked = trials - marked
        super().__init__(
            x=x,
            trials=trials,
            marked_before=marked.cumsum() - marked,
            unmarked_before=unmarked.cumsum() - unmarked,
            **keywords,
        )

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Whole("marked")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        unseen = (v.population - v.seen_marked - v.seen_unmarked).astype("int64")
        return pm.logp(pm.BetaBinomial.dist(v.alpha, v.beta, unseen), v.marked - v.seen_marked)

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        gone = v.seen_marked + v.marked_before
        left = v.population - gone - v.seen_unmarked - v.unmarked_before
        urn = (count.astype("int64") for count in (left, v.marked - gone, v.trials))
        return pm.logp(pm.HyperGeometric.dist(*urn), v.x)

    def support(self) -> dict[str, tuple[Array, Array]]:
        v = self.values
        unmarked = v["seen_unmarked"] + (v["trials"] - v["x"]).sum()
        return {"marked": (v["seen_marked"] + v["x"].sum(), v["population"] - unmarked)}
