"""Sampling without replacement."""

from __future__ import annotations

from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from conjugate.distributions.binomial import log_binomial_mass
from conjugate.distributions.discrete import SIZE
from conjugate.distributions.special.incomplete_beta import at_ratio
from conjugate.distributions.urn import UrnDistribution
from conjugate.values import Array, Rng, Shape, require

# NumPy's sampler refuses populations from here on.
_HUGE_POPULATION = 1e9


class Hypergeometric(UrnDistribution):
    """The marked items among `trials` drawn without replacement from a `population`."""

    domains: ClassVar = {"population": SIZE, "marked": SIZE, "trials": SIZE}
    population: Array
    marked: Array
    trials: Array

    def __init__(self, *, population: ArrayLike, marked: ArrayLike, trials: ArrayLike) -> None:
        self._check_and_store(population=population, marked=marked, trials=trials)
        for name, size in (("marked", self.marked), ("trials", self.trials)):
            require(name, size, size <= self.population, "be at most the population")

    def mean(self) -> Array:
        return self.trials * self.marked / np.maximum(self.population, 1.0)

    def var(self) -> Array:
        unmarked, unseen = self.population - self.marked, self.population - self.trials
        size = np.maximum(self.population, 2.0)
        return self.mean() * (unmarked / size) * (unseen / (size - 1))

    def _support(self) -> tuple[Array, Array]:
        least = np.maximum(self.trials - (self.population - self.marked), 0.0)
        return least, np.minimum(self.trials, self.marked)

    def _turn(self) -> Array:
        return (self.trials + 1) * (self.marked + 1) / (self.population + 2)

    def _logpdf(self, x: Array) -> Array:
        # Draw each item with any one probability, and condition on the number drawn.
        point = at_ratio(self.trials + 0.5, self.population - self.trials + 0.5)
        log_mass = (
            log_binomial_mass(x, self.marked, *point)
            + log_binomial_mass(self.trials - x, self.population - self.marked, *point)
            - log_binomial_mass(self.trials, self.population, *point)
        )
        return np.minimum(log_mass, 0.0)

    def _cdf_shapes(self, k: Array) -> tuple[Array, Array, Array, Array]:
        # Altham's identity between Fisher's exact test and two beta posteriors.
        neither = self.population - self.marked - self.trials + k
        return self.marked - k, neither + 1, k + 1, self.trials - k

    def _sample(self, shape: Shape, rng: Rng) -> Array:
        if np.any(self.population >= _HUGE_POPULATION):
            return self.ppf(rng.random(shape))
        sizes = (self.marked, self.population - self.marked, self.trials)
        marked, unmarked, trials = (size.astype(np.int64) for size in sizes)
        return np.float64(rng.hypergeometric(marked, unmarked, trials, shape))

    def _to_scipy(self, stats: Any) -> Any:
        return stats.hypergeom(*(size.astype(np.int64) for size in self.stored.values()))
