"""The model's log density, averaged over some factors."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import reduce

import numpy as np

from conjugate.validation.findings import Declined
from conjugate.validation.optimum.climbing import Average
from conjugate.validation.variational.factors import Factor
from conjugate.validation.variational.members import MOST_COMBINED, TOO_LARGE, TRIALS, Members, Rule
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import count_of, repeated, taken
from mcmc_models.density.sums import Rounded
from mcmc_models.results import EPSILON, Points

# Two orders of quadrature, whose difference is taken for the error.
_ORDERS = (64, 48)
# How many numbers are held in memory at a time, and the most that one point may need.
_CHUNK, _MOST_READ = 2**21, 2 * 10**7

_NO_FACTOR: Rule = {}, np.ones(1)


class Expectation:
    """E[log p] under `factors`, as a function of the other unknowns. It can replace a density.

    Each term is averaged over the factors that it involves. That is done twice, by two rules,
    and their difference is taken as the error. With a `name` and an `entry`, that one entry is
    held fixed while the rest of its factor is averaged over.
    """

    def __init__(
        self,
        whole: Density,
        terms: Sequence[str],
        factors: Sequence[Factor],
        state: Points,
        rng: Rng,
        name: str = "",
        entry: int | None = None,
    ) -> None:
        self.whole, self.name, self.entry = whole, name, entry
        groups = dict[tuple[Factor, ...], list[str]]()
        for term in terms:
            own = (f for f in factors if f.stated and whole.graph.involved[term] & f.point.keys())
            groups.setdefault(tuple(own), []).append(term)
        joint = replace(whole, terms=tuple(terms))
        rules = {f: _rules(joint, f, state, rng) for f in {f: None for g in groups for f in g}}
        #: Whether no factor needed quadrature.
        self.exact = all(exact for _, exact in rules.values())
        self.averages, self.others = (
            [
                Average(tuple(own), *reduce(_product, (rules[f][0][i] for f in group), _NO_FACTOR))
                for group, own in groups.items()
            ]
            for i in (0, 1)
        )
        if max(len(average.weights) for average in self.averages) * whole.size > _MOST_READ:
            raise Declined(TOO_LARGE)

    def __call__(self, points: Points) -> Rounded:
        (values, errors), (others, _) = (
            np.concatenate([self._average(average, points) for average in each], axis=-1)
            for each in (self.averages, self.others)
        )
        return values, errors + np.where(
            values == others, 0.0, np.nan_to_num(abs(values - others), nan=np.inf)
        )

    def _average(self, average: Average, points: Points) -> Array:
        """The averaged terms and their errors, stacked in the shape (2, points, terms)."""
        density, weights = replace(self.whole, terms=average.terms), average.weights[:, None]
        step, pieces = max(_CHUNK // (len(weights) * density.size), 1), []
        for start in range(0, count_of(points), step):
            own = taken(points, slice(start, start + step))
            pairs = np.indices((count_of(own), len(weights))).reshape(2, -1)
            held, averaged = taken(own, pairs[0]), taken(average.table, pairs[1])
            if self.name in averaged:
                averaged[self.name][:, self.entry] = held[self.name][:, self.entry]
            both = held | averaged
            found = density(both, lambda *terms: terms, rounding=False)
            values, errors = (x.reshape(count_of(own), len(weights), -1) for x in found)
            impossible = ((values == -np.inf) & (errors == 0)).any(axis=1)
            value, error = (weights * values).sum(axis=1), (abs(weights) * errors).sum(axis=1)
            error = np.where(np.isfinite(value), 2 * error + EPSILON * abs(value), np.inf)
            pieces.append([np.where(impossible, -np.inf, value), np.where(impossible, 0.0, error)])
        return np.concatenate(pieces, axis=1)


def _rules(density: Density, factor: Factor, state: Points, rng: Rng) -> tuple[list[Rule], bool]:
    """Return two rules for a factor, and whether they are exact.

    Two random rules that match the factor's sufficient statistics agree only if log p is linear
    in those statistics, and are then exact. If they disagree, quadrature rules replace them.
    """
    members = factor.members(rng)
    at_once = _most_that_interact(density, members, state, rng)

    def rule(order: int = 0) -> Rule:
        if order and at_once > 1 and members.size <= 4:
            order = min(order, int(MOST_COMBINED ** (1 / members.size) * order / _ORDERS[0]))
        own = factor.members(rng, order)
        if own.size == 1 or at_once > 2:
            return own.combined()
        return own.anchored(rng, pairs=at_once == 2)

    rules = [rule(), rule()]
    terms = [w * density(repeated(state, x), rounding=False)[0] for x, w in rules]
    gap = abs(terms[0].sum() - terms[1].sum()) / (1 + abs(terms[0]).sum())
    if gap <= 1e-11:
        return rules, True
    try:
        return [rule(order) for order in _ORDERS], False
    except Declined:
        # So small a gap is the rounding of the weights, and counts in the error.
        if gap <= 1e-8:
            return rules, False
        raise


def _most_that_interact(density: Density, members: Members, state: Points, rng: Rng) -> int:
    """How many members of a batch meet in one term of the log density: 1, 2, or 3 for more."""
    # One value of the other labels could switch an interaction off, so they vary too.
    labels = {
        name: rng.integers(unknown.labels, size=(TRIALS, *unknown.shape)).astype(unknown.dtype)
        for name, unknown in density.unknowns.items()
        if unknown.labels
    }

    def log_density(points: Points) -> Array:
        return density(repeated(state, labels | points), rounding=False)[0]

    for count in (1, 2):
        if members.size == count or not members.interact(count + 1, log_density, rng):
            return count
    return 3


def _product(first: Rule, second: Rule) -> Rule:
    """The rule for two independent factors, which has every pair of their points."""
    if len(first[1]) * len(second[1]) > _MOST_READ / 10:
        raise Declined(TOO_LARGE)
    i, j = np.indices((len(first[1]), len(second[1]))).reshape(2, -1)
    return taken(first[0], i) | taken(second[0], j), first[1][i] * second[1][j]
