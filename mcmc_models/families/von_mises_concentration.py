from typing import Any

import numpy as np

from mcmc_models.charts import Chart, Positive
from mcmc_models.laws import von_mises
from mcmc_models.priors import Unnormalised
from mcmc_models.results import Tensor


class VonMisesConcentration(Unnormalised):
    """x ~ VonMises(direction, concentration), with the direction known."""

    given = {"count": "", "cosine_sum": "", "direction": ""}

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Positive("concentration")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        # As if `count` angles had been seen, with cosines that sum to `cosine_sum`.
        at_right_angles = von_mises(np.float64(np.pi / 2), np.float64(0), v.concentration)
        return v.concentration * v.cosine_sum + v.count * at_right_angles

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return von_mises(v.x, v.direction, v.concentration)
