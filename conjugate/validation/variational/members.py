"""One rule for a batch of independent members, from the rule of each member.

Every combination of the members' points is exact, but there are soon too many. A rule that moves
only one or two members at a time from a base point is exact where no more than that many interact
in the log density. Members of one colour count as one.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from itertools import product
from math import prod

import numpy as np

from conjugate.validation.findings import Declined
from conjugate.validation.variational.colouring import Colouring
from conjugate.values import Array, Rng
from mcmc_models.density.points import taken
from mcmc_models.density.unknowns import Unknown
from mcmc_models.results import Points

#: Points and their weights, which stand for a distribution in an expectation. The weights have a
#: column for each term of the log density, or one column for all.
type Rule = tuple[Points, Array]

#: The most points in a rule of every combination.
MOST_COMBINED = 5000
_MOST_NUMBERS = 10**7
#: The number of places at which interactions are looked for.
TRIALS = 24
TOO_LARGE = "the expectations are too large: check a model with fewer rows or coefficients"


@dataclass(frozen=True)
class Members:
    #: For each unknown, an array of shape (points, members, entries of one member).
    values: Points
    #: Of shape (points, members).
    weights: Array
    #: The members' means, of shape (members, entries), if the log density can be taken there.
    mean: Points | None
    unknowns: Mapping[str, Unknown]

    @property
    def size(self) -> int:
        return self.weights.shape[1]

    def shuffled(self, rng: Rng) -> Members:
        """With each member's points in the order of a weighted draw, so the first is a likely one.

        A point without weight may be impossible, and is replaced by the first.
        """
        order = np.argsort(rng.exponential(size=self.weights.shape) / abs(self.weights), axis=0)
        weights = np.take_along_axis(self.weights, order, axis=0)
        kept = weights.any(axis=1)
        values = self._at(np.where(weights != 0, order, order[0])[kept])
        return replace(self, values=values, weights=weights[kept])

    def points(self, picks: Array) -> Points:
        """Values of the unknowns, given a point of each member as (trials, members)."""
        return self._shaped(self._at(picks))

    def combined(self, colouring: Colouring, rng: Rng) -> Rule:
        """The rule of every combination."""
        count, shares = len(colouring.owners), colouring.weights(self.weights, rng)
        if count > 1 and len(shares) ** count > MOST_COMBINED:
            raise Declined(TOO_LARGE)
        picks = np.array(list(product(range(len(shares)), repeat=count)))
        require_small(len(picks) * shares.shape[-1])
        weights = prod(shares[own, colour] for colour, own in enumerate(picks.T))
        return _rule(self.points(picks[:, colouring.colours]), np.asarray(weights))

    def anchored(self, colouring: Colouring, rng: Rng, pairs: bool) -> Rule:
        """The rule that moves each colour alone from a base point, and with `pairs` each pair.

        Its weights follow from inclusion and exclusion over the colours that are moved. At an
        improbable base, large weights would cancel to give a tiny one.
        """
        base = self.mean or taken(self.values, 0)
        same = np.all([(x == base[name]).all(axis=-1) for name, x in self.values.items()], axis=0)
        shares = colouring.weights(np.where(same, 0.0, self.weights), rng)
        rows, places = np.nonzero(shares.any(axis=-1))
        weights = shares[rows, places]
        # Each point makes up to two of these moves, and -1 is no move.
        moves = np.c_[np.arange(-1, len(rows)), np.full(len(rows) + 1, -1)]
        if pairs:
            require_small(len(rows) ** 2 // 2 * max(self.size, weights.shape[1]))
            both = np.argwhere(places[:, None] < places)
            others = weights.sum(axis=0) - shares.sum(axis=0)[places]
            weights = np.vstack([weights * (1 - others), weights[both].prod(axis=1)])
            moves = np.vstack([moves, both])
        require_small(len(moves) * self.size)
        picks = np.full((len(moves), len(colouring.owners)), -1)
        for move in moves.T:
            (which,) = np.nonzero(move >= 0)
            picks[which, places[move[which]]] = rows[move[which]]
        with_base = {name: np.vstack([x, base[name][None]]) for name, x in self.values.items()}
        points = replace(self, values=with_base).points(picks[:, colouring.colours])
        return _rule(points, np.vstack([1 - weights.sum(axis=0), weights]))

    def most_that_interact(
        self, colours: int, log_density: Callable[[Points], Array], rng: Rng
    ) -> int:
        """How many members meet in one term of the log density: 1, 2, or 3 for more."""
        for count in (1, 2):
            if colours == count or not self._interact(count + 1, log_density, rng):
                return count
        return 3

    def _interact(self, count: int, log_density: Callable[[Points], Array], rng: Rng) -> bool:
        """Whether `count` members at a time change the log density in a way that fewer do not.

        The members are split into that many sets, and the mixed difference over all the sets is
        taken at `TRIALS` places. About the means it is a second difference, because a term that is
        linear in one of its members has no share in the expectation there.
        """
        picks = self.varied_picks(TRIALS, rng)
        start, end = self.mean or self._at(picks[0]), self._at(picks[1])
        sets = rng.permuted(np.tile(np.arange(self.size) % count, (TRIALS, 1)), axis=1)
        stencil = {0.0: 1, 0.5: -2, 1.0: 1} if self.mean else {0.0: 1, 1.0: -1}
        terms = []
        for corner in product(stencil, repeat=count):
            share = np.array(corner)[sets][..., None]
            points = {name: (1 - share) * start[name] + share * x for name, x in end.items()}
            sign = np.prod([stencil[each] for each in corner])
            terms.append(sign * log_density(self._shaped(points)))
        difference, size = np.sum(terms, axis=0), np.abs(terms).sum(axis=0)
        finite = np.isfinite(size)
        return not finite.any() or bool((abs(difference) > 1e-12 * (1 + size))[finite].any())

    def varied_picks(self, count: int, rng: Rng) -> Array:
        """Pairs of random points of each member, as (2, count, members)."""
        picks = rng.integers(np.count_nonzero(self.weights, axis=0), size=(2, count, self.size))
        # A product of many labels is 0 at almost every random place, so some places are constant.
        values = next(iter(self.values.values()))[..., 0]
        for trial in range(0 if self.mean else count // 3):
            levels = np.array([trial, trial + 1])[:, None, None] % len(values)
            picks[:, trial] = abs(values - levels).argmin(axis=1)
        return picks

    def _at(self, picks: Array) -> Points:
        return {name: x[picks, np.arange(self.size)] for name, x in self.values.items()}

    def _shaped(self, points: Points) -> Points:
        return {
            name: x.reshape(-1, *self.unknowns[name].shape).astype(self.unknowns[name].dtype)
            for name, x in points.items()
        }


def require_small(numbers: int) -> None:
    """Decline an expectation that needs so many numbers."""
    if numbers > _MOST_NUMBERS:
        raise Declined(TOO_LARGE)


def _rule(points: Points, weights: Array) -> Rule:
    kept = weights.any(axis=1)
    return taken(points, kept), weights[kept]
