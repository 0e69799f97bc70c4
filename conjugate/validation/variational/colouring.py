"""Sets of a factor's members that share no term of the log density, and so can move together.

Each row of a mixture has its own label. All the labels can then take their first value at once,
and each row's terms get the weight of that row's label. The expectation needs one evaluation for
each class, however many rows there are. Sparse Jacobians are compressed in the same way (Curtis,
Powell and Reid 1974).
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from conjugate.values import Array, Rng

#: Takes a point of each member, as (trials, members), and a setting of the other unknowns for
#: each trial. Gives the terms of the log density, as (trials, terms).
type TermsAt = Callable[[Array, Array], Array]

# Fewer members than this gain little, and more pairs of a member and a term take too long.
_FEWEST, _MOST_PAIRS = 9, 2 * 10**7
_MOVES = 3


@dataclass(frozen=True)
class Colouring:
    #: The colour of each member.
    colours: Array
    #: For each colour and term, the member that the term depends on, or -1 if there is none. It
    #: has a single column if each member has a colour of its own.
    owners: Array

    @classmethod
    def of(cls, picks: Array, terms_at: TermsAt, rng: Rng) -> Colouring:
        """Colour members by moving one after another, and verify it at pairs of varied `picks`."""
        members = picks.shape[-1]
        separate = cls(np.arange(members), np.arange(members)[:, None])
        if members < _FEWEST:
            return separate
        (before,) = terms_at(np.zeros((1, members), int), np.array([-1]))
        if members * len(before) > _MOST_PAIRS:
            return separate
        colours, owners = np.zeros(members, int), np.full((members // 2, len(before)), -1)
        moves = np.arange(min(picks.max(), _MOVES)) + 1
        for start in range(0, members, step := max(2**18 // len(before), 1)):
            own = np.arange(start, min(start + step, members))
            alone, settings = own[:, None] == np.arange(members), np.full(len(own), -1)
            changed = np.zeros((len(own), len(before)), bool)
            for move in moves:
                changed |= _differ(terms_at(move * alone, settings), before)
            for member, terms in zip(own, changed, strict=True):
                (free,) = np.nonzero((owners[: colours.max() + 2, terms] < 0).all(axis=1))
                if not len(free):
                    return separate
                colours[member], owners[free[0], terms] = free[0], member
        found = cls(colours, owners[: colours.max() + 1])
        return found if found._holds(picks, terms_at, rng) else separate

    def _holds(self, picks: Array, terms_at: TermsAt, rng: Rng) -> bool:
        """Whether terms change with their owners alone, in other settings too.

        The term of a row depends on a class's mean only where the row has that class.
        """
        (first, other), settings = picks, np.arange(picks.shape[1])
        moved = rng.random(first.shape) < 1 / (1 + len(self.owners))
        changed = _differ(*(terms_at(x, settings) for x in (first, np.where(moved, other, first))))
        for owners in self.owners:
            changed &= ~(moved[:, owners] & (owners >= 0))
        return not changed.any()

    def weights(self, own: Array, rng: Rng) -> Array:
        """From weights as (points, members) to weights as (points, colours, terms).

        Any member's weights serve for a term that has no owner, as they sum to 1. They are chosen
        at random, so that two rules would disagree if the term had an owner after all.
        """
        owners = [
            np.where(row < 0, rng.choice(np.flatnonzero(self.colours == colour), len(row)), row)
            for colour, row in enumerate(self.owners)
        ]
        return own[:, owners]


def _differ(first: Array, second: Array) -> Array:
    return (first != second) & ~(np.isnan(first) & np.isnan(second))
