"""Yes-or-no outcomes with an unknown probability."""

from __future__ import annotations

from typing import ClassVar

from conjugate import distributions
from conjugate.distributions import Bernoulli
from conjugate.families.base import Case
from conjugate.families.forms.beta import BetaPrior
from conjugate.statistics import Rows, Trials
from conjugate.values import BINARY, Array


class BetaBernoulli(BetaPrior):
    """Yes-or-no outcomes with an unknown probability.

    Model:
        p ~ Beta(alpha, beta)
        x ~ Bernoulli(p)

    Update:
        alpha' = alpha + Σx
        beta'  = beta + Σ(1 - x)

    Predictive:
        x ~ Bernoulli(alpha / (alpha + beta))

    Evidence:
        B(alpha', beta') / B(alpha, beta)

    Source:
        Wikipedia, "Conjugate prior", the table of discrete likelihoods.
    """

    observed: ClassVar = {"x": BINARY}
    plain_totals = True

    def _statistics(self, rows: Rows, x: Array) -> Trials:
        return Trials.of(rows, successes=x, trials=1)

    def _likelihood(self, p: Array) -> Bernoulli:
        return Bernoulli.from_stored(p=p)

    def _predictive(self) -> distributions.BetaBinomial:
        # One trial of a beta-binomial keeps the digits of both outcomes' probabilities.
        return distributions.BetaBinomial.from_stored(trials=1.0, alpha=self.alpha, beta=self.beta)

    @classmethod
    def example(cls) -> Case:
        return Case(cls(alpha=2.5, beta=4.2), ([1, 0, 1, 1, 0, 1, 1, 1, 0, 1, 1],))
