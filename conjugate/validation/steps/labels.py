"""The distribution of labels that are each a monotone function of one uniform number.

That covers `rng.random() < p`, and a search for the number among cumulative probabilities.
"""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from conjugate.values import Array, Rng

# NumPy's uniform numbers are the multiples of 2⁻⁵³ below 1.
_BITS = 53
# Each further label takes a bisection of its own.
_MOST_LABELS = 8
_MIXTURES = 16
# Cumulative probabilities may fall this far short of 1, and so give no label for the top numbers.
_SHORTFALL = 1e-9
# A smaller probability is that of a tie, as in `u <= 0`, or of the last bits of a sum.
_NEGLIGIBLE = 5e-15


def probabilities(
    mapped: Callable[[Array], Array], size: int, labels: int, rng: Rng
) -> Array | None:
    """The probabilities of `mapped` at `size` uniforms, as (size, labels), or None if not known."""
    if not 0 < labels <= _MOST_LABELS:
        return None
    end, seen = 2**_BITS, []

    def valid(n: Array) -> Array:
        """The labels at the nth numbers. Anything else counts as one more label."""
        y = mapped(n / end)
        return np.where((y >= 0) & (y < labels) & (y == np.floor(y)), y, labels)

    # The alias method leaves the order of the labels just after a multiple of 1 / labels.
    even = np.arange(2 * labels) * end // (2 * labels) + 4
    grid = np.r_[0, even, end - 2 ** np.arange(_BITS - 5, -1, -3)]
    first = np.array([valid(np.full(size, n)) for n in grid])
    bottom, peak = first[0], first.max(axis=0)
    rising, summit = (peak > bottom) | (peak == first[-1]), grid[first.argmax(axis=0)]

    def label(n: Array, y: Array | None = None) -> Array:
        y = valid(n) if y is None else y
        # Past the last of the cumulative probabilities, `argmax` finds nothing and gives 0.
        seen.append((n, np.where(rising & (n > summit) & (y < peak), labels, y)))
        return seen[-1][1]

    *_, top = (label(np.full(size, n), y) for n, y in zip(grid, first, strict=True))
    edges = []
    for k in range(1, labels + 1):
        # The number of uniforms that come before the labels pass between k - 1 and k.
        crosses, low = (bottom >= k) != (top >= k), np.zeros(size, np.int64)
        for bit in range(_BITS - 1, -1, -1) if crosses.any() else ():
            low = np.where((label(low + 2**bit) >= k) == (bottom >= k), low + 2**bit, low)
        edges.append(np.where(crosses, low + 1, np.where((bottom >= k) == rising, 0, end)))
    # If a label depends on other entries' numbers, its edges move when they change.
    beside = np.clip([*edges, *np.subtract(edges, 1), 0 * low, 0 * low + end], 0, end - 1)
    for _ in range(_MIXTURES):
        label(rng.integers(end, size=size))
        for _ in range(labels * (size > 1)):
            label(beside[rng.integers(len(beside), size=size), np.arange(size)])
    numbers, results = np.array(seen).swapaxes(0, 1)
    if not np.array_equal(sum((numbers >= edge) == rising for edge in edges), results):
        return None
    at_least = np.vstack([np.full(size, end), np.where(rising, np.subtract(end, edges), edges)])
    if at_least[-1].max() > _SHORTFALL * end:
        return None
    counts = -np.diff(at_least, axis=0).T
    counts[counts < _NEGLIGIBLE * end] = 0
    return counts / counts.sum(axis=1, keepdims=True)
