"""A posterior's means, standard deviations and intervals, as a mapping that prints as a table."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from conjugate.values import Array, position
from conjugate.values.text import html_table, shortened, significant, text_table


class Summary(Mapping[str, dict[str, Array]]):
    """`summary["p"]["mean"]`, with "sd", "lower" and "upper": each of shape `(*batch, *event)`."""

    def __init__(self, marginals: Mapping[str, Any], prob: float) -> None:
        self.prob = prob
        self._figures = {}
        for name, law in marginals.items():
            lower, upper = law.interval(prob)
            figures = {"mean": law.mean(), "sd": law.sd(), "lower": lower, "upper": upper}
            self._figures[name] = figures

    def __getitem__(self, unknown: str) -> dict[str, Array]:
        return self._figures[unknown]

    def __iter__(self) -> Iterator[str]:
        return iter(self._figures)

    def __len__(self) -> int:
        return len(self._figures)

    def _table(self) -> list[list[str]]:
        tail = 100 * (1 - self.prob) / 2
        rows = (
            [position(name, index), *significant(*(figure[index] for figure in figures.values()))]
            for name, figures in self.items()
            for index in np.ndindex(figures["mean"].shape)
        )
        header = ["", "mean", "sd", f"{tail:g}%", f"{100 - tail:g}%"]
        return shortened(header, rows, sum(figures["mean"].size for figures in self.values()))

    def __repr__(self) -> str:
        return text_table(self._table())

    def _repr_html_(self) -> str:
        return html_table(self._table())
