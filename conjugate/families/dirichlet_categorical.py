"""Categories with unknown probabilities."""

from __future__ import annotations

from typing import ClassVar

from conjugate.distributions import Categorical
from conjugate.families.base import Case
from conjugate.families.forms.dirichlet import DirichletPrior
from conjugate.statistics import Counts, Rows
from conjugate.values import Array, Code


class DirichletCategorical(DirichletPrior):
    """One of k categories in each row, coded from 0.

    Model:
        p ~ Dirichlet(alpha)
        x ~ Categorical(p)

    Update:
        alpha'[j] = alpha[j] + the number of rows with x = j

    Predictive:
        x ~ Categorical(alpha / Σalpha)

    Evidence:
        B(alpha') / B(alpha), where B(a) = ΠΓ(a) / Γ(Σa)

    Source:
        DirichletMultinomial, with one trial in each row.
    """

    observed: ClassVar = {"x": Code()}
    plain_totals = True

    def _statistics(self, rows: Rows, x: Array) -> Counts:
        return Counts.from_stored(counts=rows.tally(x, self.alpha.shape[-1]))

    def _likelihood(self, p: Array) -> Categorical:
        return Categorical.from_stored(p=p)

    def _predictive(self) -> Categorical:
        return self._likelihood(**self._centre())

    @classmethod
    def example(cls) -> Case:
        return Case(cls(alpha=[1.6, 3.2, 0.7]), ([0, 2, 1, 0, 0, 2, 1, 0, 2, 0, 0],))
