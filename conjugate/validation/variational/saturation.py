"""Factors at which an update of labels is in doubt about them.

Where a probability is 0 or 1 to many digits, a wrong update gives the same answer as a right one.
That is so at all ordinary factors if a mixture's clusters are far apart.
"""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np

from conjugate.validation.variational.factors import Factors, Names
from conjugate.validation.variational.perturbation import between, probabilities
from conjugate.validation.variational.trials import Trials
from conjugate.values import Array

# A probability that is this far from 0 and 1 would show an error in its log odds.
_ROOM = 1e-4
_HALVINGS = 60


def undecided(trials: Trials, names: Names, entry: int | None) -> Iterator[Factors]:
    """Yield factors at which a probability is in doubt that was so at no earlier factors.

    They are found by bisection, between two sets at which it lies on opposite sides of 1/2.
    """
    start = trials.factors[0]

    def claimed(factors: Factors) -> Array | None:
        found = trials.updates.run(names, factors, entry)
        p = probabilities(found.distribution) if found else None
        return None if p is None else p.ravel()

    def mixed(end: Factors, share: float) -> Factors:
        return {key: between(factor, end[key], share) for key, factor in start.items()}

    if (first := claimed(start)) is None:
        return
    tested = [p for p in map(claimed, trials.factors) if p is not None]
    seen = np.any([_in_doubt(p) for p in tested], axis=0)
    for end in () if seen.all() else (*trials.wide(), *trials.far(names)):
        if (p := claimed(mixed(end, 1.0))) is None:
            continue
        (crossing,) = np.nonzero(~seen & (((p < 0.5) != (first < 0.5)) | _in_doubt(p)))
        if not len(crossing):
            continue
        place, low, high, share = trials.rng.choice(crossing), 0.0, 1.0, 1.0
        for _ in range(_HALVINGS):
            if p is None or _in_doubt(p[place]):
                break
            low, high = (share, high) if (p[place] < 0.5) == (first[place] < 0.5) else (low, share)
            p = claimed(mixed(end, share := (low + high) / 2))
        # An update that assigns labels outright is never in doubt, and is tested at its jump.
        if p is not None:
            seen |= _in_doubt(p)
            yield mixed(end, share)


def _in_doubt(p: Array) -> Array:
    return (p > _ROOM) & (p < 1 - _ROOM)
