"""Failures before a known number of successes."""

from __future__ import annotations

from typing import ClassVar

from numpy.typing import ArrayLike

from conjugate import distributions
from conjugate.distributions import NegativeBinomial
from conjugate.families.base import Case
from conjugate.families.forms.beta import BetaPrior
from conjugate.statistics import Rows, Trials
from conjugate.values import COUNT, POSITIVE, Array


class BetaNegativeBinomial(BetaPrior):
    """The number of failures before the r-th success, from 0. r is known, and need not be whole.

    Model:
        p ~ Beta(alpha, beta)
        P(x) = C(x + r - 1, x) p^r (1 - p)^x

    Update:
        alpha' = alpha + n r
        beta'  = beta + Σx

    Predictive:
        x ~ BetaNegativeBinomial(r, alpha, beta)

    Evidence:
        Π C(x + r - 1, x) × B(alpha', beta') / B(alpha, beta)

    Source:
        BetaBinomial's update, applied to r successes and x failures.
    """

    constants: ClassVar = {"r": POSITIVE}
    observed: ClassVar = {"x": COUNT}
    plain_totals = True
    r: Array

    def __init__(self, *, alpha: ArrayLike, beta: ArrayLike, r: ArrayLike) -> None:
        self._assign(alpha=alpha, beta=beta, r=r)

    def _statistics(self, rows: Rows, x: Array) -> Trials:
        return Trials.from_stored(successes=self.r * rows.count(), failures=rows.total(x))

    def _likelihood(self, p: Array) -> NegativeBinomial:
        return NegativeBinomial.from_probability(r=self.r, p=p)

    def _predictive(self) -> distributions.BetaNegativeBinomial:
        return distributions.BetaNegativeBinomial.from_stored(**self.stored)

    @classmethod
    def example(cls) -> Case:
        return Case(cls(alpha=4.1, beta=2.6, r=2.5), ([3, 0, 7, 2, 4],))
