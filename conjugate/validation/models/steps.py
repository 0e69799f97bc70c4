"""Checking Gibbs steps, each at many values of the other unknowns."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np

from conjugate.validation.findings import Verdict, worst
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.laws import ImpossibleLawError
from conjugate.validation.models.step import Step
from conjugate.validation.models.unknowns import as_points, joined, repeated, taken
from conjugate.validation.models.walk import scattered, walk
from conjugate.validation.result import CheckResult
from conjugate.validation.user_function import ClaimError
from conjugate.values import Rng
from conjugate.values.progress import progress
from mcmc_models.results import Points

# States in each of three stages: found from the model, reached by the steps, and scattered widely.
_STATES = 6
_SWEEPS = 8


class Parts(tuple[CheckResult, ...]):
    """Results in order. That of a Gibbs step can also be had by the name of its unknown."""

    names: tuple[str, ...]

    @classmethod
    def of(cls, steps: Mapping[str, CheckResult], *others: CheckResult) -> Parts:
        parts = cls((*steps.values(), *others))
        parts.names = tuple(steps)
        return parts

    def __getitem__(self, key: Any) -> Any:
        if isinstance(key, str) and key not in self.names:
            raise KeyError(f"no step was given for {key!r}: choose among {list(self.names)}")
        return super().__getitem__(self.names.index(key) if isinstance(key, str) else key)


def check_steps(
    density: ModelDensity, conditionals: Mapping[str, Callable[..., Any]], seed: int
) -> dict[str, CheckResult]:
    steps = [Step(density, name, function) for name, function in conditionals.items()]
    rng = np.random.default_rng(seed)
    walked = taken(walk(density, rng), slice(-_STATES, None))
    with progress("Testing Gibbs steps") as report:
        for stage in range(3):
            standing = [step for step in steps if not step.refutation]
            if stage == 0:
                states = walked
            elif stage == 1:
                states = joined(*(_swept(standing, taken(walked, i), rng) for i in range(_STATES)))
            else:
                both = joined(walked, states)
                states = scattered(density, both, np.geomspace(3, 60, 2 * _STATES), rng)
                states = taken(states, slice(1, None, 2))
            for i in range(_STATES):
                for step in standing:
                    if not step.refutation:
                        step.judge(taken(states, i), rng)
                report(stage * _STATES + i + 1, 3 * _STATES + len(steps))
        for i, step in enumerate(steps):
            step.judge_far_from(taken(walked, -1), rng)
            report(3 * _STATES + i + 1, 3 * _STATES + len(steps))
    return {step.name: step.result(seed) for step in steps}


def _swept(steps: list[Step], state: Points, rng: Rng) -> Points:
    """Where the steps take a chain, or the state at which one of them fails, as one point."""
    with suppress(ClaimError, ImpossibleLawError):
        for step in steps * _SWEEPS:
            moved = {step.name: step.law(state).sample(1, rng)}
            value, _ = step.density.terms([step.name])(repeated(state, moved), rounding=False)
            if np.isfinite(value[0]):
                state = state | taken(moved, 0)
    return as_points(state)


def summed_up(density: ModelDensity, parts: dict[str, CheckResult], seed: int) -> CheckResult:
    verdict = worst(part.verdict for part in parts.values())
    right = [name for name, part in parts.items() if part]
    words = {Verdict.REFUTED: "is wrong", Verdict.INCONCLUSIVE: "cannot be judged"}
    sentences = [
        f"The step for {name} {words[part.verdict]}. {part.reason}"
        for name, part in parts.items()
        if not part
    ]
    if right:
        subject = "step for {} is" if len(right) == 1 else "steps for {} are"
        sentences.append(
            f"The {subject.format(', '.join(right))} right, in the bulk and the far tails, at many "
            "values of the other unknowns."
        )
    notes = [note for part in parts.values() for note in part.notes]
    if missing := [name for name in density.unknowns if name not in parts]:
        notes.append(f"No step was given for {', '.join(missing)}.")
    return CheckResult(
        subject="Gibbs steps",
        verdict=verdict,
        reason=" ".join(sentences),
        seed=seed,
        density=next(part.density for part in parts.values() if part.verdict is verdict),
        wrong={
            f"{name}.{key}": replace(wrong, name=f"{name}.{key}")
            for name, part in parts.items()
            for key, wrong in part.wrong.items()
        },
        notes=tuple(notes),
        parts=Parts.of(parts),
    )
