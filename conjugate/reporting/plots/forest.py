"""Intervals of many groups, or of the entries of one posterior."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from conjugate.analysis.quantities import labelled_laws
from conjugate.reporting.plots.canvas import FARTHEST, axes_for, levels, percents, quantity, text
from conjugate.values import Array

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_LABELS = 80


def forest(
    posts: Any,
    *,
    unknown: str | None = None,
    component: Any = None,
    prob: float | tuple[float, ...] = (0.5, 0.95),
    sort: bool = False,
    ax: Axes | None = None,
) -> Axes:
    """A median and equal-tailed intervals for each of keyed posteriors, a list or a batch.

    One posterior of a vector gives a row for each entry. Past 80 rows, labels are left out.
    """
    labels, laws = labelled_laws(posts, unknown, component)
    if not labels:
        raise ValueError("posts is empty")
    probs = levels(prob)

    def ends(share: float) -> Array:
        each = [law.interval(share) for law in laws] if isinstance(laws, list) else None
        both = laws.interval(share) if each is None else np.transpose(each)
        return np.clip(both, -FARTHEST, FARTHEST)

    middle, intervals = ends(0.0)[0], [ends(share) for share in probs]
    order = np.argsort(middle, kind="stable") if sort else np.arange(len(labels))
    labelled, rows = len(labels) <= _MOST_LABELS, np.arange(len(labels))
    ax = axes_for(ax, 1.1 + max(min(0.25 * len(rows), 3), 0.16 * len(rows)) if labelled else 5)
    for rank, (low, high) in enumerate(intervals):
        width, alpha = (1 + 2 * rank, 1) if labelled else (0.8, (rank + 1) / len(probs))
        ax.hlines(rows, low[order], high[order], color="C0", linewidth=width, alpha=alpha)
    dots: dict[str, Any] = {"ms": 4.5, "mfc": "white"} if labelled else {"ms": 0.7}
    ax.plot(middle[order], rows, "o", color="C0" if labelled else "black", **dots)
    if labelled:
        ax.set_yticks(
            rows, [text(labels[i]) if labels[i] != "" else "" for i in order], size="small"
        )
    else:
        ax.set(yticks=[], ylabel=f"{len(rows):,} rows")
    ax.set_ylim(len(rows) - 0.4, -0.6)
    _frame(ax, middle, intervals[0])
    ax.set_xlabel(f"{quantity(posts, unknown, component)}: median and {percents(probs)} intervals")
    return ax


def _frame(ax: Axes, middle: Array, outer: Array) -> None:
    """Let a few very wide intervals run off the sides, so that the others stay readable."""
    reach = 10 * max(np.quantile(outer[1] - outer[0], 0.5, method="lower"), np.ptp(middle) / 10)
    low, high = max(outer.min(), middle.min() - reach), min(outer.max(), middle.max() + reach)
    if high - low > 1e-13 * abs(high):
        ax.set_xlim(low - 0.04 * (high - low), high + 0.04 * (high - low))
    ax.locator_params(axis="x", nbins=6)
    ax.grid(axis="x", color="0.9")
    ax.set_axisbelow(True)
