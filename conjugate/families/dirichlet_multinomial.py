"""Counts of categories with unknown probabilities."""

from __future__ import annotations

from typing import ClassVar

from conjugate import distributions
from conjugate.distributions import Multinomial
from conjugate.families.base import Case
from conjugate.families.forms.dirichlet import DirichletPrior
from conjugate.statistics import Counts, Rows
from conjugate.values import COUNT, Array


class DirichletMultinomial(DirichletPrior):
    """Counts of k categories in each row. A row's total is taken as given.

    Model:
        p ~ Dirichlet(alpha)
        x ~ Multinomial(the row's total, p)

    Update:
        alpha' = alpha + Σx

    Predictive:
        x ~ DirichletMultinomial(trials, alpha)

    Evidence:
        Π (total! / Πx!) × B(alpha') / B(alpha), where B(a) = ΠΓ(a) / Γ(Σa)

    Source:
        Gelman et al. 2013, "Bayesian Data Analysis", 3rd edition, section 3.4.
    """

    observed: ClassVar = {"x": COUNT.over("k")}
    implied_inputs: ClassVar = {"trials": COUNT}
    plain_totals = True

    def _statistics(self, rows: Rows, x: Array) -> Counts:
        return Counts.from_stored(counts=rows.total(x))

    def inputs_of(self, columns: dict[str, Array]) -> dict[str, Array]:
        return {"trials": columns["x"].sum(axis=-1)}

    def _likelihood(self, p: Array, trials: Array) -> Multinomial:
        return Multinomial.from_stored(trials=trials, p=p)

    def _predictive(self, trials: Array) -> distributions.DirichletMultinomial:
        return distributions.DirichletMultinomial.from_stored(trials=trials, alpha=self.alpha)

    @classmethod
    def example(cls) -> Case:
        return Case(cls(alpha=[2.4, 0.8, 4.1]), ([[4, 1, 2], [3, 0, 5], [6, 2, 1], [0, 1, 0]],))
