"""Twins whose one unknown is a whole number. Its posterior is listed in full, with no sampler."""

from __future__ import annotations

from typing import Any

import numpy as np
import pymc as pm
from scipy.special import softmax

from mcmc_models.models import at_values, tell
from mcmc_models.results import Points, SamplingError
from mcmc_models.sampling import Run
from mcmc_models.twin import Twin

#: The most values of the unknown, times rows of data, that are enumerated.
MAX_TERMS = 20_000_000


class Enumerated(Twin):
    def scattered_points(self, count: int, rng: np.random.Generator) -> Points:
        ((name, (lower, upper)),) = self.support().items()
        # Both ends are among them, and so are the impossible values just beyond.
        ends = np.resize([lower, upper, lower - 1, upper + 1], min(count, 4))
        inner = rng.integers(int(lower), int(upper), count - len(ends), endpoint=True)
        return {name: np.concatenate([ends, inner])}

    def model(self) -> Any:
        ((name, (lower, upper)),) = self.support().items()
        with pm.Model(model=None) as model:
            unknown = pm.DiscreteUniform(name, int(lower), int(upper))
            symbols = {self.story.unknowns[name]: unknown.astype("float64")}
            prior, rows = at_values([*self.story.natural_terms], self, symbols)
            tell(self, [unknown], prior, rows, {})
        return model

    def _sample(self, run: Run) -> Any:
        return enumerate_and_draw(self, len(self.values["weights"]), run)


def enumerate_and_draw(twin: Any, rows: int, run: Run) -> Any:
    ((name, (lower, upper)),) = twin.support().items()
    if (upper - lower + 1) * (rows + 1) > MAX_TERMS:
        raise SamplingError(
            f"{upper - lower + 1:,.0f} values of {name} are too many to enumerate for {rows} rows"
        )
    values = np.arange(lower, upper + 1)
    density = twin.log_density({name: values})
    size = run.chains * run.draws
    rng = np.random.default_rng(run.seed)
    draws = rng.choice(values, size, p=softmax(density.prior + density.likelihood))
    return run.trace({name: draws}, np.zeros(size, dtype=bool))
