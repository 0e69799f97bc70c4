"""Measuring how a user's function rounds, by calling it again on inputs that barely differ."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from conjugate.validation.problem import Problem
from conjugate.values import Array, Rng

RERUNS = 6
#: Before anything is refuted, the claim's rounding is measured more carefully.
MORE_RERUNS = 30
#: A claim's rounding is taken to be at most this many times the largest that reruns show.
SAFETY = 4.0
# Wider than float32's rounding, and so short that a formula's third derivative does not show.
_GLIDE = 2e-5
# One line in three meets a staircase in step, and shows nothing.
_GLIDES = 12


def epsilon_of(*values: Any) -> float:
    """The rounding unit of the narrowest float among these results."""
    dtypes = [np.asarray(value).dtype for value in values]
    return float(max(np.finfo(t).eps for t in [np.float64, *(t for t in dtypes if t.kind == "f")]))


def reruns[T](
    evaluate: Callable[[Problem], T],
    numbers: Callable[[T], Array | None],
    problem: Problem,
    first: T,
    count: int,
    epsilon: float,
    rng: Rng,
) -> list[T]:
    """Results on inputs moved by an ulp, half of them with the rows reordered too.

    A result that reordering moves far more than the ulps did shows a formula that depends on the
    order, which is a fault and not rounding. Such results are left out.
    """

    def runs(reorder: bool) -> Iterator[T]:
        for _ in range(count // 2):
            moved = problem.nudged(rng, epsilon)
            yield evaluate(moved.take(rng.permutation(problem.n)) if reorder else moved)

    nudged, base = list(runs(reorder=False)), numbers(first)
    if base is None:
        return nudged
    moves = [abs(other - base) for other in map(numbers, nudged) if other is not None]
    # Reordering rounds every partial sum anew, and a nudge only a few of them.
    allowed = (16 + 8 * problem.n**0.5) * np.max([epsilon * abs(base), *moves], axis=0)
    kept = [
        r
        for r in runs(reorder=True)
        if (n := numbers(r)) is not None and (abs(n - base) <= allowed).all()
    ]
    return nudged + kept


def roughness(
    evaluate: Callable[[Problem], Array | None], problem: Problem, rng: Rng
) -> Iterator[Array]:
    """Errors of the size of a rounding too coarse for an ulp to stir, as after a cast to float32.

    A third difference is 0 for a smooth formula, right or wrong, and not for a staircase.
    """
    for _ in range(_GLIDES):
        values = [evaluate(moved) for moved in problem.glided(rng, _GLIDE * np.arange(4))]
        if all(value is not None for value in values):
            yield np.diff(np.array(values), 3, axis=0)[0] / 3
