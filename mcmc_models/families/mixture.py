"""A prior that is one of several, all for the same likelihood and data."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from math import exp, inf, isfinite, log
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from scipy.special import logsumexp

from mcmc_models.enumerated import Enumerated, enumerate_and_draw
from mcmc_models.fitted import Fitted
from mcmc_models.fitting import finite
from mcmc_models.models import tell
from mcmc_models.results import Array, LogDensity, Points
from mcmc_models.sampling import Run
from mcmc_models.twin import Twin


class Mixture(Twin):
    """component ~ Categorical(proportions), then that component's prior and the likelihood.

    Each component has its own frame, in which its posterior is nearly standard normal. The sampler
    moves one place that all the frames share, so it meets no gap between the components.
    """

    def __init__(self, *, components: Sequence[Twin], proportions: Any) -> None:
        shares = np.asarray(proportions, dtype=np.float64)
        valid = (shares >= 0).all() and np.isclose(shares.sum(), 1)
        if shares.shape != (len(components),) or not valid:
            raise ValueError("proportions must be one probability for each component, summing to 1")
        if not all(c.normalised and c.story is components[0].story for c in components):
            raise ValueError(
                "components must be twins of one family and dimension, with normalised priors"
            )
        for name in components[0].story.rows:
            if not all(
                np.array_equal(c.values[name], components[0].values[name]) for c in components
            ):
                raise ValueError(f"components must share their observations, but differ in {name}")
        self.components = [c for c, share in zip(components, shares, strict=True) if share > 0]
        self.log_proportions = np.log(shares[shares > 0])

    def log_density(self, points: Points) -> LogDensity:
        parts = [component.log_density(points) for component in self.components]
        terms = np.array([part.prior for part in parts]) + self.log_proportions[:, None]
        prior = logsumexp(terms, axis=0)
        with np.errstate(invalid="ignore"):
            shares = np.exp(terms - prior)
            errors = np.where(shares > 0, shares * [part.prior_error for part in parts], 0.0)
        rounding = np.finfo(np.float64).eps * (abs(np.nan_to_num(prior, neginf=0)) + 1)
        return replace(parts[0], prior=prior, prior_error=errors.sum(axis=0) + rounding)

    def support(self) -> dict[str, tuple[Array, Array]]:
        supports = [component.support() for component in self.components]
        bounds = {name: np.array([each[name] for each in supports]) for name in supports[0]}
        return {name: (b[:, 0].min(axis=0), b[:, 1].max(axis=0)) for name, b in bounds.items()}

    def scattered_points(self, count: int, rng: np.random.Generator) -> Points:
        parts = [component.scattered_points(count, rng) for component in self.components]
        chosen = np.arange(count) % len(parts), np.arange(count)
        return {name: np.array([part[name] for part in parts])[chosen] for name in parts[0]}

    def model(self) -> Any:
        if isinstance(self.components[0], Enumerated):
            raise TypeError("a mixture with a discrete unknown is enumerated: use sample()")
        fits = [Fitted(component) for component in self.components]
        with pm.Model(model=None) as model:
            z = pm.Flat("z", shape=fits[0].target.size)
            component = pm.Categorical("component", np.exp(self.log_proportions))
            priors, rows, unknowns = zip(*(fit.graphs(z) for fit in fits), strict=True)
            chosen = {k: pt.stack([each[k] for each in unknowns])[component] for k in unknowns[0]}
            terms = pt.stack(priors)[component], pt.stack(rows)[component]
            tell(self.components[0], [z, component], *terms, chosen)
        return model

    def _sample(self, run: Run) -> Any:
        """NUTS draws the place with the component summed out, and each place then draws one."""
        if isinstance(self.components[0], Enumerated):
            return enumerate_and_draw(self, len(self.components[0].values["weights"]), run)
        fits = [Fitted(component) for component in self.components]
        probes = [finite(fit.probe) for fit in fits]
        constants = (self.log_proportions + [fit.dropped_constant() for fit in fits]).tolist()

        def terms(z: Array) -> list[tuple[float, Array]]:
            """Each component's log density and gradient, where they have not overflowed."""
            found = (probe(z) for probe in probes)
            return [
                (value + constant, gradient) if isfinite(value) else (-inf, np.zeros(len(z)))
                for (value, gradient), constant in zip(found, constants, strict=True)
            ]

        def summed(z: Array) -> tuple[float, Array]:
            logs, gradients = zip(*terms(z), strict=True)
            top = max(logs)
            shares = [exp(value - top) for value in logs]
            return top + log(sum(shares)), np.dot(shares, gradients) / sum(shares)

        z, diverging = fits[0].nuts(run, summed)
        logs = np.array([[value for value, _ in terms(place)] for place in z])
        # The largest of logs plus Gumbel noise is a draw from their softmax.
        chosen = np.argmax(logs + np.random.default_rng(run.seed).gumbel(size=logs.shape), axis=1)
        naturals = [fit.natural(z) for fit in fits]
        draws = {k: np.array([each[k] for each in naturals]) for k in naturals[0]}
        return run.trace({k: v[chosen, np.arange(len(z))] for k, v in draws.items()}, diverging)
