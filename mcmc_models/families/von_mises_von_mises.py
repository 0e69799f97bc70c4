from typing import Any

import numpy as np
import pytensor.tensor as pt

from mcmc_models.charts import Chart, Circle
from mcmc_models.laws import von_mises
from mcmc_models.results import Array, Tensor
from mcmc_models.twin import Twin


class VonMisesVonMises(Twin):
    """mu ~ VonMises(direction, concentration) and x ~ VonMises(mu, noise_concentration)."""

    given = {"direction": "", "concentration": "", "noise_concentration": ""}
    derived = ("heading",)

    @staticmethod
    def chart(**sizes: int) -> Chart:
        return Circle("mu")

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        # PyMC refuses a concentration of 0, which in float64 this one equals.
        return von_mises(v.mu, v.direction, pt.maximum(v.concentration, 1e-300))

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        return von_mises(v.x, v.mu, v.noise_concentration)

    @property
    def heading(self) -> Array:
        """The best of a coarse grid by this twin's own density. The circle is cut opposite it."""
        grid = np.linspace(-np.pi, np.pi, 24, endpoint=False)
        density = self.log_density({"mu": grid})
        return grid[np.argmax(density.prior + density.likelihood)]
