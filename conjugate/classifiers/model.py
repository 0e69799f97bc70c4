"""A generative model of labelled rows: statistics that merge, and Bayes' rule on new rows."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from math import isfinite
from typing import Any, NamedTuple

import numpy as np

from conjugate.classifiers.densities import Density
from conjugate.classifiers.parts import Names, Part
from conjugate.classifiers.reading import require_no_infinity
from conjugate.statistics import Rows
from conjugate.statistics.chunks import CHUNK_SIZE, reduce_chunks
from conjugate.values import Array, position, require
from conjugate.values.blocks import in_threads

#: Each part, with the positions of its columns in X. None means all.
type Layout = list[tuple[Part, tuple[int, ...] | None]]

_OUT_OF_RANGE = "X has a column whose variance is beyond the range of float64: rescale it"
# Fewer rows than this in a block would leave NumPy's inner loops too short.
_MIN_BLOCK = 64
_BLOCKS_A_TASK = 8


class Term(NamedTuple):
    """A density over some columns of X. None means all."""

    density: Density
    columns: Array | None


@dataclass(frozen=True)
class Model:
    """What has been learnt. Estimates, and the prior behind them, follow on first use."""

    layout: Layout
    stats: list[Any]
    classes: Array
    count: Array
    #: What errors call the columns.
    columns: Array
    #: The classes' probabilities, where they are given.
    priors: Array | None

    @staticmethod
    @np.errstate(all="ignore")
    def summarise(layout: Layout, rows: Rows) -> list[Any]:
        X = rows.columns["X"]
        if any(part.domain for part, _ in layout):
            reduce_chunks(rows, lambda chunk: _check_domains(layout, chunk.columns["X"], X))
        try:
            return [
                part.summarise(rows if at is None else replace(rows, columns={"X": X[:, at]}))
                for part, at in layout
            ]
        except OverflowError:
            require_no_infinity(X)
            raise ValueError(_OUT_OF_RANGE) from None

    @cached_property
    def class_prior(self) -> Array:
        if self.priors is not None:
            return self.priors
        total = np.add.reduce(self.count)
        if not total:
            raise ValueError("sample_weight is zero in every row, but one must be positive")
        if self.layout[0][0].estimate != "bayes":
            return self.count / total
        # The predictive of a flat Dirichlet. A class of no weight is as if it were not there.
        smoothed = self.count + (self.count > 0)
        return smoothed / np.add.reduce(smoothed)

    @cached_property
    def active(self) -> Array:
        """The positions of the classes that have rows or a probability."""
        return (self.count + self.class_prior).nonzero()[0]

    @cached_property
    @np.errstate(all="ignore")
    def terms(self) -> list[Term]:
        terms, active = [], self.active
        for (part, at), stats in zip(self.layout, self.stats, strict=True):
            columns = None if at is None else np.array(at)
            names = Names(
                self.classes[active], self.columns if at is None else self.columns[columns]
            )
            try:
                found = part.estimated(stats[active] if self._has_idle_class else stats, names)
            except OverflowError:
                raise ValueError(_OUT_OF_RANGE) from None
            if found is None:
                continue
            if found.used is not None:
                columns = np.flatnonzero(found.used) if columns is None else columns[found.used]
            terms.append(Term(found.density, columns))
        return terms

    @property
    def _has_idle_class(self) -> bool:
        return len(self.active) < len(self.classes)

    @cached_property
    def _log_prior(self) -> Array:
        return np.log(self.class_prior[self.active, None])

    @cached_property
    def _block(self) -> int:
        """Rows whose temporaries stay in the processor's cache."""
        width = max([len(self.classes), *(term.density.width for term in self.terms)])
        return max(CHUNK_SIZE // width, _MIN_BLOCK)

    @cached_property
    def _shows_infinity(self) -> bool:
        """Whether an infinite value in any column leaves the scores of its row not finite."""
        whole = len(self.terms) == 1 and self.terms[0].columns is None
        return whole and self.layout[0][0].domain is None

    @np.errstate(all="ignore")
    def apply(self, finish: Callable[[Array], Array], X: Array) -> Array:
        """`finish` of each block's log odds against its best class, joined along the last axis."""
        length = self._block
        first = finish(self._log_odds(X, 0))
        if len(X) <= length:
            return first
        result = np.empty((*first.shape[:-1], len(X)), first.dtype)
        result[..., :length] = first

        def fill(starts: range) -> None:
            for start in starts:
                result[..., start : start + length] = finish(self._log_odds(X, start))

        starts = range(length, len(X), length)
        tasks = [starts[i : i + _BLOCKS_A_TASK] for i in range(0, len(starts), _BLOCKS_A_TASK)]
        in_threads(fill, tasks)
        return result

    def _log_odds(self, X: Array, start: int) -> Array:
        x = X[start : start + self._block]
        if not self._shows_infinity:
            if x.dtype.kind == "f" and np.isinf(x).any():
                require_no_infinity(X)
            _check_domains(self.layout, x, X)
        x = x.astype(np.float64, copy=False)
        scores = self._joint(x, marginal=False)
        best = np.maximum.reduce(scores)
        if not isfinite(np.add.reduce(best)):
            if np.isinf(x).any():
                require_no_infinity(X)
            again = ~np.isfinite(best)
            scores[:, again] = self._joint(x[again], marginal=True)
            best = np.maximum.reduce(scores)
            _require_possible(best, start)
        scores -= best
        if not self._has_idle_class:
            return scores
        every = np.full((len(self.classes), len(x)), -np.inf)
        every[self.active] = scores
        return every

    def _joint(self, x: Array, marginal: bool) -> Array:
        total = self._log_prior if self.terms else self._log_prior.repeat(len(x), axis=1)
        for density, columns in self.terms:
            own = x if columns is None else x[:, columns]
            scores = density.marginal_scores(own) if marginal else density.scores(own)
            total = np.add(scores, total, out=scores)
        return total


def _require_possible(best: Array, start: int) -> None:
    impossible = np.flatnonzero(~np.isfinite(best))
    if len(impossible):
        raise ValueError(
            f"{position('X', (start + impossible[0],))} has probability 0 under every class, so it "
            "has no posterior: it holds a value that a maximum likelihood estimate rules out, or "
            "one so far away that its squared distance overflows"
        )


def _check_domains(layout: Layout, block: Array, X: Array) -> int:
    """Judge a block of rows, and return its length. An error names the first bad value of `X`."""
    for part, at in layout:
        columns = slice(None) if at is None else list(at)
        if part.domain is None or part.domain.contains_all(values := block[:, columns]):
            continue
        if not part.domain.contains_all(values[~np.isnan(values)]):
            valid, values = np.ones(X.shape, bool), X[:, columns]
            valid[:, columns] = part.domain.contains(values) | np.isnan(values)
            require("X", X, valid, f"{part.domain.rule} in this column, or NaN if missing")
    return len(block)
