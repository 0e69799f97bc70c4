"""One rule for a batch of independent members, from the rule of each member.

Every combination of the members' points is exact, but there are soon too many. A rule that moves
only one or two members at a time from a base point is exact where no more than that many interact
in the log density, and `interact` finds out whether they do.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import product

import numpy as np

from conjugate.validation.findings import Declined
from conjugate.values import Array, Rng
from mcmc_models.density.points import taken
from mcmc_models.density.unknowns import Unknown
from mcmc_models.results import Points

#: Points and their weights, which stand for a distribution in an expectation.
type Rule = tuple[Points, Array]

#: The most points in a rule of every combination, and in one of pairs.
MOST_COMBINED, _MOST_PAIRS = 5000, 20_000
#: The number of places at which interactions are looked for.
TRIALS = 24
TOO_LARGE = "the exact expectations are too large: check the updates on fewer rows"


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

    def combined(self) -> Rule:
        """The rule of every combination."""
        if self.size > 1 and len(self.weights) ** self.size > MOST_COMBINED:
            raise Declined(TOO_LARGE)
        picks = np.indices([len(self.weights)] * self.size).reshape(self.size, -1).T
        return self._rule(self._at(picks), self.weights[picks, np.arange(self.size)].prod(axis=1))

    def anchored(self, rng: Rng, pairs: bool) -> Rule:
        """The rule that moves each member alone from a base point, and with `pairs` each pair.

        Its weights follow from inclusion and exclusion over the members that are moved.
        """
        # The base is a draw. At an improbable one, large weights would cancel to give a tiny one.
        shares = abs(self.weights).cumsum(axis=0)
        base = self.mean or self._at((shares < rng.random(self.size) * shares[-1]).sum(axis=0))
        same = np.all([(x == base[name]).all(axis=-1) for name, x in self.values.items()], axis=0)
        rows, places = np.nonzero((self.weights != 0) & ~same)
        weights = self.weights[rows, places]
        # Each point makes up to two of these moves, and -1 is no move.
        moves = np.c_[np.arange(-1, len(rows)), np.full(len(rows) + 1, -1)]
        if pairs:
            if len(rows) ** 2 > 2 * _MOST_PAIRS:
                raise Declined(TOO_LARGE)
            both = np.argwhere(places[:, None] < places)
            others = weights.sum() - np.bincount(places, weights)[places]
            weights = np.r_[weights * (1 - others), weights[both].prod(axis=1)]
            moves = np.vstack([moves, both])
        points = {name: np.repeat(x[None], len(moves), axis=0) for name, x in base.items()}
        for (name, x), move in product(self.values.items(), moves.T):
            (which,) = np.nonzero(move >= 0)
            points[name][which, places[move[which]]] = x[rows[move[which]], places[move[which]]]
        return self._rule(points, np.r_[1 - weights.sum(), weights])

    def interact(self, count: int, log_density: Callable[[Points], Array], rng: Rng) -> bool:
        """Whether `count` members at a time change the log density in a way that fewer do not.

        The members are split into that many sets, and the mixed difference over all the sets is
        taken at `TRIALS` places. About the means it is a second difference, because a term that is
        linear in one of its members has no share in the expectation there.
        """
        picks = self._random_picks((2, TRIALS), rng)
        # A product of many labels is 0 at almost every random place, so some places are constant.
        for trial in range(TRIALS // 3):
            level = (np.array([[trial], [trial + 1]]) % len(self.weights)).repeat(self.size, 1)
            possible = self.weights[level, np.arange(self.size)] != 0
            picks[:, trial] = np.where(possible, level, picks[:, trial])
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

    def _random_picks(self, shape: tuple[int, ...], rng: Rng) -> Array:
        """For each member, one of its points that has weight, all being equally likely."""
        return (rng.random((*shape, *self.weights.shape)) * (self.weights != 0)).argmax(axis=-2)

    def _at(self, picks: Array) -> Points:
        return {name: x[picks, np.arange(self.size)] for name, x in self.values.items()}

    def _shaped(self, points: Points) -> Points:
        return {
            name: x.reshape(-1, *self.unknowns[name].shape).astype(self.unknowns[name].dtype)
            for name, x in points.items()
        }

    def _rule(self, points: Points, weights: Array) -> Rule:
        return taken(self._shaped(points), weights != 0), weights[weights != 0]
