"""Calling a user's function of the data."""

from __future__ import annotations

import inspect
import warnings
from collections.abc import Callable
from pathlib import Path
from traceback import extract_tb
from typing import Any

import numpy as np

from conjugate.families import Family
from conjugate.validation.problem import Problem
from conjugate.values import Array


class ClaimError(Exception):
    """The user's function raised. The message says what, and where."""


class UserFunction:
    """`function(prior, *data, **covariates)`, passed to `check` under the keyword `role`."""

    def __init__(self, function: Callable[..., Any], role: str) -> None:
        if not callable(function):
            raise TypeError(
                f"{role} is a {type(function).__name__}, but for a family it must be a function "
                "of the prior and the data"
            )
        self.function, self.role = function, role
        self.signature = inspect.signature(function)

    def names(self, keyword: str) -> bool:
        """Whether the function has a parameter of this name."""
        return keyword in self.signature.parameters

    def requires(self, keyword: str) -> bool:
        parameter = self.signature.parameters.get(keyword)
        if parameter is None or parameter.kind in (parameter.VAR_KEYWORD, parameter.VAR_POSITIONAL):
            return False
        return parameter.default is parameter.empty

    def takes(self, keyword: str) -> bool:
        kinds = [parameter.kind for parameter in self.signature.parameters.values()]
        return self.names(keyword) or inspect.Parameter.VAR_KEYWORD in kinds

    def arguments(
        self, problem: Problem, *, with_prior: bool = True, **more: Any
    ) -> tuple[tuple[Any, ...], dict[str, Any]]:
        """Those of a call. A covariate at its default is passed only if the function takes it."""
        case, defaults = problem.case(), problem.prior.covariate_defaults
        keywords = more | {
            name: column
            for name, column in case.covariates.items()
            if name not in defaults or self.takes(name) or (column != defaults[name]).any()
        }
        positional = {"prior": case.prior} if with_prior else {}
        positional |= zip(case.prior.observed, case.data, strict=True)
        try:
            self.signature.bind(*positional.values(), **keywords)
        except TypeError as error:
            call = ", ".join([*positional, *(f"{name}=..." for name in keywords)])
            raise TypeError(
                f"{self.role} must accept the call {self.role}({call}): {error}"
            ) from None
        return tuple(positional.values()), keywords

    def __call__(self, problem: Problem) -> Any:
        positional, keywords = self.arguments(problem)
        return guarded(self.function, *positional, **keywords)


def guarded(function: Callable[..., Any], *arguments: Any, **keywords: Any) -> Any:
    """Call users' code on input that they did not choose, so without its warnings."""
    try:
        with np.errstate(all="ignore"), warnings.catch_warnings(action="ignore"):
            return function(*arguments, **keywords)
    except Exception as error:
        frames = extract_tb(error.__traceback__)[1:]
        own = [frame for frame in frames if frame.filename == frames[0].filename]
        where = f" at {Path(own[-1].filename).name}, line {own[-1].lineno}" if own else ""
        raise ClaimError(f"{type(error).__name__}{where}: {error}") from error


def closed_form(prior: Family, *data: Array, **covariates: Array) -> Family:
    return prior.update(*data, **covariates)


def closed_form_evidence(prior: Family, *data: Array, **covariates: Array) -> Array:
    return prior.log_evidence(*data, **covariates)
