"""Shrinking a failing case to a small one in round numbers, printed as code."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import groupby
from pprint import pformat
from textwrap import indent
from typing import Any

import numpy as np

from conjugate.families import Case
from conjugate.validation.problem import Problem
from conjugate.values import Array, PositiveDefinite

_MAX_TRIES = 60
_FEW_ROWS = 30


@dataclass(frozen=True, repr=False)
class Counterexample(Case):
    """A failing prior and data. It prints as code that repeats the failure."""

    #: The keywords of the check, each with the name of the user's function.
    functions: tuple[tuple[str, str], ...] = ()

    def __repr__(self) -> str:
        arguments = [
            *self.prior.observed,
            *(f"{name}={name}" for name in self.covariates),
            *(f"{role}={name}" for role, name in self.functions),
        ]
        return f"{as_code(self)}\ncj.check(prior, {', '.join(arguments)})"


def as_code(case: Case) -> str:
    """Lines of Python that define `prior` and each column of data."""
    prior = case.prior
    keywords = [f"{name}={_literal(value)}" for name, value in prior.params.items()]
    line = f"prior = cj.{type(prior).__name__}({', '.join(keywords)})"
    if len(line) > 88:
        listed = indent("".join(f"{keyword},\n" for keyword in keywords), "    ")
        line = f"prior = cj.{type(prior).__name__}(\n{listed})"
    columns = {**dict(zip(prior.observed, case.data, strict=True)), **case.covariates}
    return "\n".join([line, *(f"{name} = {_literal(column)}" for name, column in columns.items())])


def _literal(value: Any) -> str:
    """Without the last digits, which storing a matrix as its factor disturbs."""
    array = np.asarray(value)
    noise = 1e-14 * abs(array).max(initial=0) if array.ndim == 2 and array.dtype == float else 0

    def plain(item: Any) -> Any:
        if isinstance(item, list):
            return [plain(entry) for entry in item]
        if isinstance(item, int):
            return item
        number = float(f"{item:.14g}") if abs(item) > noise else 0.0
        return int(number) if number.is_integer() and abs(number) < 1e15 else number

    listed = plain(array.tolist())
    runs = [(row, len([*same])) for row, same in groupby(listed)] if array.ndim else []
    if runs and len(array) > _FEW_ROWS * len(runs):
        return " + ".join(f"[{row}] * {length}" for row, length in runs)
    return pformat(listed, width=80, compact=True)


def shrink(problem: Problem, still_fails: Callable[[Problem], bool]) -> Problem:
    """Take each simplification after which the check fails in the same way."""
    tries = 0

    def accepted(candidates: Iterator[Callable[[], Problem]]) -> Problem | None:
        nonlocal tries
        for build in candidates:
            try:
                candidate = build()
                candidate.posterior()
            except ValueError:
                continue
            tries += 1
            if still_fails(candidate):
                return candidate
        return None

    for simplify in (_fewer_dimensions, _fewer_rows):
        while tries < _MAX_TRIES and (smaller := accepted(simplify(problem))):
            problem = smaller
    for name in (*problem.prior.fields, *problem.columns, "weights"):
        problem = accepted(_rounder(problem, name)) or problem
    return problem


def _fewer_rows(problem: Problem) -> Iterator[Callable[[], Problem]]:
    n = problem.n
    # A case with data teaches more than one without, so the last row stays.
    parts = [slice(1), slice(2), slice(3), slice(n // 2), slice(n // 2, n)]
    if n <= _FEW_ROWS:
        parts += [slice(1, n), slice(n - 1)]
    for part in parts:
        if 0 < len(range(n)[part]) < n:
            yield partial(problem.take, part)


def _fewer_dimensions(problem: Problem) -> Iterator[Callable[[], Problem]]:
    prior = problem.prior

    def cut(axis: str, size: int) -> Problem:
        def leading(value: Array, axes: tuple[str, ...]) -> Array:
            return np.asarray(value)[(..., *(slice(size if a == axis else None) for a in axes))]

        fields = {n: leading(v, prior.fields[n].axes) for n, v in prior.params.items()}
        columns = {}
        for name, column in problem.columns.items():
            domain = prior.domain_of(name)
            coded = getattr(domain, "among", None) == axis
            columns[name] = column % size if coded else leading(column, domain.axes)
        return Problem(type(prior)(**fields), columns, problem.weights)

    for axis, size in prior.sizes.items():
        for smaller in range(1, size):
            yield partial(cut, axis, smaller)


def _rounder(problem: Problem, name: str) -> Iterator[Callable[[], Problem]]:
    prior = problem.prior

    def rounded(decimals: int) -> Problem:
        if name in problem.columns:
            column = _rounded(problem.columns[name], decimals)
            return replace(problem, columns=problem.columns | {name: column})
        if name == "weights":
            weights = None if problem.weights is None else _rounded(problem.weights, decimals)
            return replace(problem, weights=weights)
        value = _rounded(prior.params[name], decimals)
        if isinstance(prior.fields[name], PositiveDefinite) and np.linalg.cond(value) > 1e3:
            raise ValueError("rounding made the matrix nearly singular")
        return replace(problem, prior=type(prior)(**prior.params | {name: value}))

    for decimals in (0, 1, 2):
        yield partial(rounded, decimals)


def _rounded(values: Array, decimals: int) -> Array:
    """Far from 1, the decimals are counted from the first digit of the largest value."""
    place = int(np.floor(np.log10(np.max(np.abs(values), initial=0) or 1)))
    return np.round(values, decimals - (place if abs(place) > 2 else 0)) + 0.0
