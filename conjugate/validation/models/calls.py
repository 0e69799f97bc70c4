"""Calling a user's function of a model's unknowns, one point at a time."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Collection
from contextlib import suppress
from typing import Any

import numpy as np

from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.unknowns import as_points, in_words
from conjugate.validation.user_function import ClaimError, guarded
from mcmc_models.results import Points


class Call:
    """`function` gets the `offered` unknowns that it names, or all if it takes `**keywords`.

    It may also name any Deterministic that those unknowns settle.
    """

    def __init__(
        self,
        function: Callable[..., Any],
        role: str,
        density: ModelDensity,
        offered: Collection[str],
    ) -> None:
        if not callable(function):
            raise TypeError(f"{role} is a {type(function).__name__}, but must be a function")
        self.function = function
        parameters = inspect.signature(function).parameters.values()
        named = [p for p in parameters if p.kind not in (p.VAR_KEYWORD, p.VAR_POSITIONAL)]
        derived = {
            p.name: density.deterministics[p.name]
            for p in named
            if p.name in density.deterministics and density.inputs_of(p.name) <= set(offered)
        }
        for p in named:
            given = p.name in offered or p.name in derived
            if p.default is p.empty and (p.kind is p.POSITIONAL_ONLY or not given):
                raise TypeError(
                    f"{role} takes {p.name}, but is called with keywords from among the "
                    f"unknowns {list(offered)}, and the Deterministics that they settle"
                )
        takes_all = any(p.kind is p.VAR_KEYWORD for p in parameters)
        self.names = [n for n in offered if takes_all or any(p.name == n for p in named)]
        behind = {name for d in derived for name in density.inputs_of(d)}
        #: The unknowns that reach the function, directly or through a Deterministic.
        self.reads = [name for name in offered if name in self.names or name in behind]
        self.derive = density.function(derived) if derived else None

    def arguments(self, state: Points) -> dict[str, Any]:
        values = {name: state[name] for name in self.names}
        if self.derive:
            derived = self.derive(as_points(state))
            values |= {name: x[0] for name, x in derived.items()}
        # Copies, as a Gibbs step may write to its arguments.
        return {name: np.array(value)[()] for name, value in values.items()}

    def __call__(self, state: Points) -> Any:
        try:
            return guarded(self.function, **self.arguments(state))
        except ClaimError as error:
            raise ClaimError(
                f"{error}{self.given(state, ', when called with')}"
            ) from error.__cause__

    def given(self, state: Points, lead: str) -> str:
        """The arguments in words, after `lead`. Nothing if there are none."""
        words = in_words(self.arguments(state))
        return f"{lead} {words}" if words else ""

    def float_faults(self, state: Points) -> set[str]:
        """Those of "underflow", "overflow" and "divide by zero" that the call runs into."""
        faults: set[str] = set()
        arguments = self.arguments(state)
        watching = np.errstate(all="call", invalid="ignore", call=lambda kind, _: faults.add(kind))
        with suppress(Exception), watching:
            try:
                self.function(**arguments)
            except OverflowError:
                faults.add("overflow")
        return faults

    def out_of_range(self, state: Points) -> bool:
        return bool(self.float_faults(state) & {"underflow", "overflow"})
