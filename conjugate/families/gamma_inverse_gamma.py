"""Inverse gamma data of known shape."""

from __future__ import annotations

from conjugate.distributions import BetaPrime, InverseGamma
from conjugate.families.base import Case
from conjugate.families.forms.gamma import GammaKnownShapePrior
from conjugate.statistics import Events, Rows
from conjugate.values import POSITIVE, Array


class GammaInverseGamma(GammaKnownShapePrior):
    """Inverse gamma data of known shape k and unknown scale.

    Model:
        lam ~ Gamma(shape, rate)
        x ~ InverseGamma(k, scale lam)

    Update:
        shape' = shape + n k
        rate'  = rate + Σ1/x

    Predictive:
        x × rate ~ BetaPrime(shape, k)

    Evidence:
        Π (x^(-k - 1) / Γ(k)) × Γ(shape') rate^shape / (Γ(shape) rate'^shape')

    Source:
        Wikipedia, "Gamma distribution", under Bayesian inference.
    """

    def _statistics(self, rows: Rows, x: Array) -> Events:
        return Events.from_stored(count=self.k * rows.count(), exposure=rows.total(1 / x))

    def _likelihood(self, lam: Array) -> InverseGamma:
        return InverseGamma.from_stored(shape=self.k, scale=POSITIVE.check("lam", lam))

    def _predictive(self) -> BetaPrime:
        return BetaPrime.from_stored(alpha=self.shape, beta=self.k, scale=1 / self.rate)

    @classmethod
    def example(cls) -> Case:
        return Case(cls(shape=4.3, rate=1.6, k=3.2), ([0.7, 1.8, 0.5, 1.1],))
