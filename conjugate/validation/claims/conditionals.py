"""`conditionals=`: Gibbs steps, each judged at many states, and with any others as a sweep."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain, combinations, islice
from typing import Any

import numpy as np

from conjugate.validation.findings import DensityTest, Finding, Outcome, Verdict
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult, combined
from conjugate.validation.steps.far import judge_far_from
from conjugate.validation.steps.integration import NoIntegral
from conjugate.validation.steps.order import (
    AnyStep,
    best_order,
    faults_of_order,
    in_order,
    may_integrate,
)
from conjugate.validation.steps.ratio import MetropolisStep
from conjugate.validation.steps.step import Step
from conjugate.validation.steps.updated import Updated, by_key
from conjugate.values import Rng
from conjugate.values.progress import progress
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, count_of, joined, taken
from mcmc_models.density.walk import scattered, walk
from mcmc_models.results import Points

# The number of states of each kind: typical of the model, reached by the steps, widely scattered.
_STATES, _BRIEF_STATES = 6, 1
_SWEEPS = 8
# A step may have integrated out any unknowns that it does not read. This many sets are tried.
_MOST_SETS = 8
# A step that is within this of the truth was hardly meant for another target.
_SLIGHT = 0.01
# For each keyword, the title of its result, what a step claims, and the name of its test.
_KINDS = {
    "conditionals": ("Gibbs steps", "step", "density"),
    "metropolis": ("Metropolis steps", "ratio", "ratio"),
}


def judge(problem: Problem, given: Any, request: Request) -> CheckResult:
    return sweep_results(problem, request)["conditionals"]


def sweep_results(problem: Problem, request: Request) -> dict[str, CheckResult]:
    """The results of `conditionals=` and `metropolis=`, whose steps make one sweep."""
    return problem.shared(_judge_sweep, request)


def _judge_sweep(problem: Problem, request: Request) -> dict[str, CheckResult]:
    given: dict[str, dict[Updated, Any]] = {keyword: {} for keyword in _KINDS}
    for keyword in (keyword for keyword in _KINDS if keyword in request.claims):
        model, given[keyword] = by_key(keyword, request.claims[keyword], problem, True)
    rng = request.rng()
    typical = walk(model.density, rng)
    # What a Metropolis step updates stays in the sampler, since the step reads it.
    moved = {name for updated in given["metropolis"] for name in updated.names}
    collapsed = tuple(name for name in request.collapsed if name not in moved)
    request = replace(request, collapsed=collapsed)
    gibbs = _gibbs_steps(model, given["conditionals"], typical, request, rng)
    metropolis = [
        MetropolisStep(model, *pair, typical, request.brief, rng)
        for pair in given["metropolis"].items()
    ]
    for step in metropolis:
        _find_integrated(step, gibbs, collapsed, step.judge)
        step.judge_entries(request.brief)
        if not request.brief:
            step.judge_far()
    order = best_order(gibbs, metropolis, collapsed)
    faults, notes = faults_of_order(order, collapsed), []
    updated = {name for step in order for name in step.updated.names}
    if gibbs and (missing := [n for n in model.density.names if n not in {*updated, *collapsed}]):
        notes.append(f"No step was given for {', '.join(missing)}.")
    matters = any(updated.intersection(step.integrated) for step in order)
    if gibbs and metropolis and matters and not faults:
        notes.append(
            "Gibbs and Metropolis steps are given apart, so their order was chosen to make a valid "
            f"sweep: {in_order(order)}. Another order may not be valid."
        )
    kinds: dict[str, Sequence[AnyStep]] = {"conditionals": gibbs, "metropolis": metropolis}
    return {k: _result(k, steps, faults).with_notes(notes) for k, steps in kinds.items() if steps}


def _result(keyword: str, steps: Sequence[AnyStep], faults: dict[AnyStep, str]) -> CheckResult:
    title, noun, test = _KINDS[keyword]
    parts = {step.label: step.result() for step in steps}
    for step in (step for step in steps if step in faults and not step.refutation):
        found = DensityTest(outcome=Outcome.REFUTES, reason=faults[step])
        parts[step.label] = CheckResult.of(parts[step.label].subject, test, found)
    return combined(title, parts, reason_for(parts, noun), prefix=True)


def _gibbs_steps(
    problem: ModelProblem,
    functions: dict[Updated, Any],
    typical: Points,
    request: Request,
    rng: Rng,
) -> list[Step]:
    """Judge each Gibbs step by itself."""
    if not functions:
        return []
    density, level = problem.density, request.level / len(functions) / _MOST_SETS
    steps = [Step(problem, *pair, typical, level) for pair in functions.items()]
    walked = taken(typical, slice(-_STATES, None))
    count = _BRIEF_STATES if request.brief else _STATES
    with progress("Testing Gibbs steps") as report:
        for i, step in enumerate(steps):
            trial = partial(step.judge, taken(walked, 0), rng, among=4)
            _find_integrated(step, steps, request.collapsed, trial)
            report(i + 1, 2 * len(steps))
        states = _states(density, [s for s in steps if not s.refutation], walked, count, rng)
        for i, step in enumerate(steps):
            among = min(count_of(states), step.most_states - 1)
            for place in range(among):
                step.judge(taken(states, place), rng, among, once=request.brief)
            if not request.brief:
                judge_far_from(step, taken(walked, -1), rng)
            report(len(steps) + i + 1, 2 * len(steps))
    return steps


def _states(density: Density, steps: list[Step], walked: Points, count: int, rng: Rng) -> Points:
    """Return states of the three kinds in turn, so that even the first few include each kind."""
    swept = joined(*(_swept(steps, taken(walked, i), rng) for i in range(count)))
    wide = scattered(density, joined(walked, swept), np.geomspace(3, 60, _STATES + count), rng)
    kinds = taken(wide, slice(1, None, 2)), swept, taken(walked, slice(None, None, -1))
    return joined(*(taken(kind, slice(i, i + 1)) for i in range(count) for kind in kinds))


def _swept(steps: list[Step], state: Points, rng: Rng) -> Points:
    """Run a few sweeps of the user's steps, and return the final state as a batch of one point."""
    for step in steps * _SWEEPS:
        state = step.moved(state, rng)
    return as_points(state)


def _find_integrated(
    step: AnyStep, gibbs: list[Step], collapsed: tuple[str, ...], trial: Callable[[], None]
) -> None:
    """Find the fewest unknowns that must be integrated out for the step to pass its `trial`.

    They are left in `step.integrated`. If no set makes the step right, its `refutation` is set.
    """
    refutations: dict[tuple[str, ...], Finding] = {}
    unknowable: tuple[str, ...] = ()
    for integrated in islice(_candidates(step, collapsed), _MOST_SETS):
        step.restart(integrated)
        allowed = all(name in collapsed or may_integrate(step, gibbs, name) for name in integrated)
        try:
            trial()
        except NoIntegral:
            if allowed and not unknowable:
                unknowable = integrated
            continue
        if not step.refutation:
            if step.finding().outcome is Outcome.PASSES or allowed:
                return
        elif allowed:
            refutations[integrated] = step.refutation
            if step.refutation.invalid:
                return
    if unknowable:
        step.restart(())
        reason = (
            f"It does not read {' or '.join(unknowable)}, which it may have integrated out, but "
            "that integral has no form that solve knows."
        )
        step.refutation = DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason)
        return
    # The set under which the step is least wrong is likely the one that its author meant.
    nearest = min(refutations, key=lambda key: _wrongness(refutations[key]))
    step.restart(nearest)
    step.refutation = refutations[nearest]


def _wrongness(found: Finding) -> tuple[bool, bool, int, float]:
    """A sort key that puts first slight errors, then those with hints, the fewest, the smallest."""
    hinted = bool(found.wrong) and all(wrong.hint for wrong in found.wrong.values())
    residual = float(np.nan_to_num(getattr(found, "residual", np.inf), nan=np.inf))
    return not 0 < residual < _SLIGHT, not hinted, len(found.wrong) or 100, residual


def _candidates(step: AnyStep, collapsed: tuple[str, ...]) -> Iterator[tuple[str, ...]]:
    """Yield the sets of unknowns that a step may have integrated out, smallest first.

    The step reads none of them, and each shares a term of the log density with what the step
    updates, either directly or through others in the set.
    """
    graph, known = step.problem.density.graph, {*step.reads, *step.updated.names}

    def linked(among: set[str]) -> tuple[str, ...]:
        reached = set(step.updated.names)
        for _ in among:
            reached |= {n for t in graph.involved.values() if t & reached for n in t & among}
        return tuple(name for name in graph.unknowns if name in reached & among)

    always = set(collapsed) - known
    others = [name for name in linked(set(graph.unknowns) - known) if name not in always]
    subsets = chain.from_iterable(combinations(others, k) for k in range(min(len(others), 3) + 1))
    return iter(dict.fromkeys(linked(always | set(more)) for more in chain(subsets, [others])))


def reason_for(parts: dict[str, CheckResult], noun: str) -> str:
    """The reasons of the steps that failed, and one sentence for the rest."""
    words = {Verdict.REFUTED: "is wrong", Verdict.INCONCLUSIVE: "cannot be judged"}
    sentences = [
        f"The {noun} for {name} {words[part.verdict]}. {part.reason}"
        for name, part in parts.items()
        if not part
    ]
    for by_draws in (False, True):
        right = [n for n, part in parts.items() if part and bool(part.by_draws) == by_draws]
        listed = ", ".join(f"({name})" if "," in name else name for name in right)
        subject = (
            f"The {noun} for {listed} is" if len(right) == 1 else f"The {noun}s for {listed} are"
        )
        how = "as far as draws can show" if by_draws else "at many values of the other unknowns"
        if right:
            sentences.append(f"{subject} right, {how}.")
    return " ".join(sentences)
