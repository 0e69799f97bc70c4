"""The model's log density, averaged over some factors."""

from __future__ import annotations

from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import reduce

import numpy as np

from conjugate.validation.exact.outcomes import HIDDEN
from conjugate.validation.findings import Declined, Finding, Outcome
from conjugate.validation.optimum.climbing import Average
from conjugate.validation.variational.colouring import Colouring
from conjugate.validation.variational.factors import Factor
from conjugate.validation.variational.members import (
    MOST_COMBINED,
    TRIALS,
    Rule,
    require_small,
)
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, count_of, repeated, taken
from mcmc_models.density.sums import Rounded, unreduced
from mcmc_models.results import EPSILON, Points

# Orders of quadrature. Where the integrand has a corner, any two may be alike by chance.
_ORDERS, _QUADRATURE_MARGIN = (64, 53, 46), 4.0
# Where they differ and are cheap, those of one factor are made this much finer.
_FINER, _MOST_REFINED = 16, 2000
# The relative difference of two rules that is only rounding.
_AGREED = 1e-11
# The number of places at which a colouring must hold.
_VERIFICATIONS = 200
# How many numbers are held in memory at a time.
_CHUNK = 2**21

INEXACT = f"the model is not conjugate in the factors, and the error of quadrature {HIDDEN}"
IMPOSSIBLE = "the factors give a probability to values that the model rules out"

_NO_FACTOR: Rule = {}, np.ones((1, 1))


@dataclass(frozen=True)
class Structure:
    """What the expectations of one model share, whatever the factors' parameters are."""

    density: Density
    #: `TRIALS` possible values of all labels. At one alone, an interaction could be switched off.
    labels: Points
    colourings: dict[Hashable, Colouring] = field(default_factory=dict)


class Expectation:
    """E[log p] under `factors`, as a function of the other unknowns. It can replace a density.

    Each term is averaged over the factors that it involves. That is done by more than one rule,
    and their difference is taken as the error. It is declined if it would take too long at so
    many `points`, or if it needs `quadrature` and may not use it.
    """

    def __init__(
        self,
        structure: Structure,
        terms: Sequence[str],
        factors: Sequence[Factor],
        state: Points,
        rng: Rng,
        points: int = 1,
        quadrature: bool = True,
    ) -> None:
        self.structure, self.points, self.name, self.entry = structure, points, "", 0
        whole = structure.density
        self.densities = {term: replace(whole, terms=(term,)) for term in terms}
        involved = {
            term: [f for f in factors if f.stated and whole.graph.involved[term] & f.point.keys()]
            for term in terms
        }
        self.widths = widths = {t: self._terms([t], as_points(state)).shape[1] for t in terms}
        rules: dict[tuple[Factor, str], list[Rule]] = {}
        #: Whether no factor needed quadrature.
        self.exact = True
        for factor in factors:
            # All its terms share one rule, so that what is not linear can cancel between them.
            if own := [term for term in terms if factor in involved[term]]:
                found, exact = self._rules(own, factor, state, rng, quadrature)
                self.exact, start = self.exact and exact, 0
                for term in own:
                    columns, start = slice(start, start + widths[term]), start + widths[term]
                    rules[factor, term] = [
                        (x, w if w.shape[1] == 1 else w[:, columns]) for x, w in found
                    ]

        def average(term: str, i: int) -> Average:
            own = [rules[f, term][i % len(rules[f, term])] for f in involved[term]]
            require_small(
                points * widths[term] * np.prod([len(weights) for _, weights in own], dtype=float)
            )
            table, weights = reduce(_product, own, _NO_FACTOR)
            return Average(term, table, np.broadcast_to(weights, (len(weights), widths[term])))

        count = max(map(len, rules.values()), default=1)
        #: The average of each variable's terms, by each rule.
        self.rules = [[average(term, i) for term in terms] for i in range(count)]

    def holding(self, name: str, entry: int) -> Expectation:
        """With one entry of a factor held fixed, while the rest of it is averaged over."""
        other = copy(self)
        other.name, other.entry = name, entry
        return other

    def __call__(self, points: Points) -> Rounded:
        # Draws of a label repeat.
        rows = np.hstack([x.reshape(len(x), -1) for x in points.values()])
        _, first, places = np.unique(rows, return_index=True, return_inverse=True, axis=0)
        values, errors = self._at(taken(points, first))
        return values[places], errors[places]

    def _at(self, points: Points) -> Rounded:
        (values, errors), *others = (
            np.concatenate([self._average(a, points, rounding=i == 0) for a in averages], axis=-1)
            for i, averages in enumerate(self.rules)
        )
        gaps = [np.where(values == other, 0.0, abs(values - other)) for other, _ in others]
        gap = np.nan_to_num(np.max([np.zeros(values.shape), *gaps], axis=0), nan=np.inf)
        if not self.exact:
            return values, errors + _QUADRATURE_MARGIN * gap
        # What is not linear may differ between the rules in two terms, and cancel in their sum.
        net = abs(np.sum(values - others[0][0], axis=1)) / gap.sum(axis=1) if others else 1.0
        return values, errors + gap * np.reshape(np.fmin(net, 1.0), (-1, 1))

    def explained[T: Finding](self, test: T) -> T:
        """The finding, but blaming the quadrature if that is what could hide an error."""
        if self.exact or test.outcome is not Outcome.CANNOT_TELL or HIDDEN not in test.reason:
            return test
        return replace(test, reason=f"The test cannot tell: {INEXACT}.")

    def _average(self, average: Average, points: Points, rounding: bool) -> Array:
        """The averaged terms and their errors, stacked in the shape (2, points, terms)."""
        density, weights = self.densities[average.name], average.weights
        step, pieces = max(_CHUNK // (len(weights) * density.size), 1), []
        for start in range(0, count_of(points), step):
            own = taken(points, slice(start, start + step))
            pairs = np.indices((count_of(own), len(weights))).reshape(2, -1)
            held, averaged = taken(own, pairs[0]), taken(average.table, pairs[1])
            if self.name in averaged:
                averaged[self.name][:, self.entry] = held[self.name][:, self.entry]
            both, shape = held | averaged, (count_of(own), *weights.shape)
            values, errors = (x.reshape(shape) for x in density(both, unreduced, False))
            impossible = (values == -np.inf) & (errors == 0)
            if rounding:
                # Rounding is costly to measure, so one row stands for all. If a row seems to be
                # impossible it is that one, as a probability may only have rounded to 0.
                rows = np.argmax(
                    impossible.any(axis=2) + 0.1 * np.tanh(abs(weights).sum(1)), axis=1
                )
                probed = taken(both, np.arange(len(rows)) * len(weights) + rows)
                errors = np.maximum(errors, density(probed, unreduced)[1][:, None])
                impossible &= errors == 0
            value, error = (weights * values).sum(axis=1), (abs(weights) * errors).sum(axis=1)
            error = np.where(np.isfinite(value), 2 * error + EPSILON * abs(value), np.inf)
            impossible = impossible.any(axis=1)
            pieces.append([np.where(impossible, -np.inf, value), np.where(impossible, 0.0, error)])
        return np.concatenate(pieces, axis=1)

    def _terms(self, names: Sequence[str], points: Points) -> Array:
        """The terms of some variables, as (points, terms)."""
        return np.hstack([self.densities[name](points, unreduced, False)[0] for name in names])

    def _rules(
        self, names: list[str], factor: Factor, state: Points, rng: Rng, quadrature: bool
    ) -> tuple[list[Rule], bool]:
        """Return rules for a factor in the terms of some variables, and whether they are exact.

        Two random rules that match the factor's sufficient statistics agree only if log p is
        linear in those statistics, and are then exact. If not, quadrature rules replace them.
        """
        members, labels = factor.members(rng).shuffled(rng), self.structure.labels

        def terms_at(picks: Array, settings: Array) -> Array:
            points = taken(labels, settings % TRIALS) | members.points(picks)
            return self._terms(names, repeated(state, points))

        def log_density(points: Points) -> Array:
            return self._terms(names, repeated(state, labels | points)).sum(axis=1)

        known, key = self.structure.colourings, (*factor.point, members.size, *names)
        if key not in known:
            known[key] = Colouring.of(members.varied_picks(_VERIFICATIONS, rng), terms_at, rng)
        colouring, colours = known[key], len(known[key].owners)
        at_once = members.most_that_interact(colours, log_density, rng)

        def rule(order: int, wide: bool) -> Rule:
            if order and at_once > 1 and colours <= 4:
                order = min(order, int(MOST_COMBINED ** (1 / colours) * order / _ORDERS[0]))
            own = factor.members(rng, order, wide).shuffled(rng)
            if colours == 1 or at_once > 2:
                return own.combined(colouring, rng)
            return own.anchored(colouring, rng, pairs=at_once == 2)

        def gap_of(rules: list[Rule]) -> float:
            require_small(self.points * len(rules[0][1]) * width)
            terms = [
                np.nan_to_num(w * self._terms(names, repeated(state, x)), posinf=0, neginf=0)
                for x, w in rules
            ]
            return float(np.ptp([x.sum() for x in terms]) / (1 + abs(terms[0]).sum()))

        width, rules = sum(self.widths[name] for name in names), [rule(0, False), rule(0, True)]
        if (gap := gap_of(rules)) <= _AGREED:
            return rules, True
        if not quadrature:
            raise Declined(INEXACT)
        try:
            rules = [rule(order, order > min(_ORDERS)) for order in _ORDERS]
        except Declined:
            # So small a gap is the rounding of the weights, and counts in the error.
            if gap <= 1e-8:
                return rules, False
            raise
        refinable = self.exact and at_once == 1 and not factor.distribution.event_shape
        if (
            refinable
            and len(rules[0][1]) * width <= _MOST_REFINED
            and gap_of(rules) > 100 * _AGREED
        ):
            rules = [rule(_FINER * order, order > min(_ORDERS)) for order in _ORDERS]
        return rules, False


def _product(first: Rule, second: Rule) -> Rule:
    """The rule for two independent factors, which has every pair of their points."""
    i, j = np.indices((len(first[1]), len(second[1]))).reshape(2, -1)
    return taken(first[0], i) | taken(second[0], j), first[1][i] * second[1][j]
