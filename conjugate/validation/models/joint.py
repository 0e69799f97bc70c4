"""Checking a joint log density, which need only be right up to a constant."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from conjugate.validation.findings import Outcome, verdict_of
from conjugate.validation.models.calls import Call
from conjugate.validation.models.comparison import Claimed, Comparison, ModelTest
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.fitting.slices import Slice
from conjugate.validation.models.probes import Edges, probes
from conjugate.validation.models.unknowns import count_of, joined, taken
from conjugate.validation.models.walk import scattered, walk
from conjugate.validation.result import CheckResult
from conjugate.validation.rounding import epsilon_of
from conjugate.validation.user_function import ClaimError
from mcmc_models.results import Points

_BUDGET = 100
# How Python words it, before and from 3.14.
_LOG_OF_ZERO = ("math domain error", "expected a positive input")


def check_joint(density: ModelDensity, function: Callable[..., Any], seed: int) -> CheckResult:
    names = list(density.unknowns)
    call = Call(function, "claim", density, names)
    if missing := [name for name in names if name not in call.reads]:
        raise TypeError(
            f"claim does not take {missing[0]}, but a joint log density takes all of {names}"
        )
    rng = np.random.default_rng(seed)
    walked = walk(density, rng)
    bulk = joined(walked, scattered(density, walked, 1.0, rng))
    edges = {name: _edges(density, name, taken(bulk, 0)) for name in names}
    points = probes(density, bulk, edges, _BUDGET, rng, scattered(density, walked, 4.0, rng))
    raised: dict[int, ClaimError] = {}
    comparison = Comparison(density, names, _claim(call, raised), points, count_of(bulk))
    if faults := [error for i, error in raised.items() if not comparison.excused[i]]:
        test = ModelTest(outcome=Outcome.REFUTES, reason=f"The claim raised {faults[0]}.")
    else:
        test = comparison.test(rng)
    if test.outcome is Outcome.PASSES:
        test = replace(test, reason=f"{test.reason} Its constant was not checked.")
    verdict, reason = verdict_of(test, None)
    return CheckResult(
        subject="Joint log density", verdict=verdict, reason=reason, seed=seed, density=test
    )


def _edges(density: ModelDensity, name: str, state: Points) -> Edges:
    unknown = density.unknowns[name]
    if not unknown.entrywise:
        return -np.inf, np.inf
    lower, upper = Slice.of_model(density, name, state).edges()
    return lower.reshape(unknown.shape), upper.reshape(unknown.shape)


def _claim(call: Call, raised: dict[int, ClaimError]) -> Callable[[Points], Claimed]:
    def claim(points: Points) -> Claimed:
        count = count_of(points)
        values, errors = np.full(count, np.nan), np.zeros(count)
        zero, out_of_range = np.zeros((2, count), dtype=bool)
        for i in range(count):
            state, failure = taken(points, i), None
            try:
                values[i], errors[i] = _number(call(state))
            except ClaimError as error:
                failure = raised.setdefault(i, error)
            if not np.isfinite(values[i]):
                faults = call.float_faults(state)
                out_of_range[i] = bool(faults & {"underflow", "overflow"})
                # `math.log(0.0)` raises where NumPy's logarithm flags a division by zero.
                zero[i] = bool(faults) or any(words in str(failure) for words in _LOG_OF_ZERO)
        return Claimed(values, errors, zero, out_of_range)

    return claim


def _number(value: Any) -> tuple[float, float]:
    """The value, and its last place."""
    array = np.asarray(value)
    if array.size != 1 or array.dtype.kind not in "fiu":
        what = f"shape {array.shape}" if array.dtype.kind in "fiu" else f"a {type(value).__name__}"
        raise TypeError(
            f"claim returned {what}, but a joint log density returns one number. To claim "
            "distributions, pass claim={name: distribution} or conditionals="
        )
    return array.item(), epsilon_of(array) * abs(array.item())
