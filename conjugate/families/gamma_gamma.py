"""Gamma data of known shape."""

from __future__ import annotations

from conjugate.distributions import BetaPrime, Gamma
from conjugate.families.base import Case
from conjugate.families.forms.gamma import GammaKnownShapePrior
from conjugate.statistics import Events, Rows
from conjugate.values import POSITIVE, Array


class GammaGamma(GammaKnownShapePrior):
    """Gamma data of known shape k and unknown rate.

    Model:
        lam ~ Gamma(shape, rate)
        x ~ Gamma(k, rate lam)

    Update:
        shape' = shape + n k
        rate'  = rate + Σx

    Predictive:
        x / rate ~ BetaPrime(k, shape)

    Evidence:
        Π (x^(k - 1) / Γ(k)) × Γ(shape') rate^shape / (Γ(shape) rate'^shape')

    Source:
        Wikipedia, "Gamma distribution", under Bayesian inference.
    """

    plain_totals = True

    def _statistics(self, rows: Rows, x: Array) -> Events:
        return Events.from_stored(count=self.k * rows.count(), exposure=rows.total(x))

    def _likelihood(self, lam: Array) -> Gamma:
        return Gamma.from_stored(shape=self.k, rate=POSITIVE.check("lam", lam))

    def _predictive(self) -> BetaPrime:
        return BetaPrime.from_stored(alpha=self.k, beta=self.shape, scale=self.rate)

    @classmethod
    def example(cls) -> Case:
        return Case(cls(shape=3.6, rate=2.1, k=2.8), ([1.9, 0.8, 3.4, 2.2],))
