"""Whether a transition leaves a distribution as it was, from independent pairs of states.

Any function of the state then has the same mean before and after. That needs neither mixing nor
reversibility (the two-sample test of Gandy and Scott 2020, with the samples paired).
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtri, stdtr

from conjugate.validation.findings import Outcome, SamplerTest
from conjugate.validation.sampler.chains import as_series
from conjugate.validation.sampler.discrepancy import POWER, stated
from conjugate.validation.sampler.two_samples import summaries
from conjugate.values import Array, Rng

# A first run with a p-value below `_SUSPICIOUS` is followed by one `_LONGER` times as long.
_SUSPICIOUS, _LONGER = 0.01, 3
# The far tail of a mean of skewed differences is up to this many times heavier than Student's.
_MARGIN = 10.0
# About the range of the functions that are compared, which are in standard deviations or in nats.
_LONGEST_STEP = 6.0


@dataclass(frozen=True)
class Change:
    """How one function of the state changed in each pair, with sentences for a fall and a rise."""

    differences: Array
    low: str
    high: str


def changes_of(right: Mapping[str, Array], tested: Mapping[str, Array], rng: Rng) -> list[Change]:
    """The changes in bounded functions of each entry and of pairs of entries."""
    labels, pooled = as_series({n: np.concatenate([right[n], tested[n]])[None] for n in right})
    varying, count = np.ptp(pooled[:, 0], axis=1) > 0, pooled.shape[-1] // 2
    kept = [label for label, varies in zip(labels, varying, strict=True) if varies]
    found = summaries(pooled[varying, 0], kept, 2 * count, rng) if kept else []
    return [
        Change(x[count:] - x[:count], f"The draws of {low}", f"The draws of {high}")
        for x, low, high in found
    ]


def paired_test(run: Callable[[int], list[Change]], count: int, level: float) -> SamplerTest:
    """Test a transition, which is refuted with a probability of at most `level` if it is right.

    `run(count)` makes that many fresh pairs.
    """
    changes, outright = run(count), level / 2 / _MARGIN
    needed = ndtri(POWER) - ndtri(_SUSPICIOUS / 2 / max(len(changes), 1))
    found = SamplerTest(
        outcome=Outcome.PASSES,
        reason="",
        runs=1,
        smallest_shift=float(needed * np.sqrt(2 / count)),
    )
    p, complaint = _least(changes, outright / _MARGIN)
    if p <= _SUSPICIOUS and not complaint:
        p, complaint = _least(run(_LONGER * count), outright / _SUSPICIOUS)
        found = replace(found, runs=2)
    found = replace(found, p_value=p)
    return replace(found, outcome=Outcome.REFUTES, reason=complaint) if complaint else found


def _least(changes: list[Change], level: float) -> tuple[float, str]:
    """The least corrected p-value, and the words for the first change that refutes at `level`.

    Many short steps one way may be balanced by rare long steps back. If those happen to be missing,
    so is their variance. A refutation must stand with the variance that they would have added.
    """
    least, complaint = 1.0, ""
    for change in changes:
        d = change.differences
        if d.any():
            total = d.sum()
            t = abs(total) / np.sqrt(d @ d + np.array([0.0, _LONGEST_STEP * abs(total)]))
            p, cautious = 2 * len(changes) * stdtr(len(d) - 1, -t)
            least = min(least, float(p))
            if cautious <= level and not complaint:
                complaint = f"{change.high if total > 0 else change.low} ({stated(cautious)})."
    return least, complaint
