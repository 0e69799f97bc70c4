"""Whether steps that integrate unknowns out stand in a valid order (van Dyk and Park 2008).

An unknown that was integrated out is stale, and no step may read it until it is drawn again.
A Metropolis step reads what it updates, and so cannot draw it again.
"""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from itertools import combinations, islice, permutations

from conjugate.validation.steps.ratio import MetropolisStep
from conjugate.validation.steps.step import Step

type AnyStep = Step | MetropolisStep

_MOST_ORDERS = 50_000


def best_order(
    gibbs: Sequence[Step], metropolis: Sequence[MetropolisStep], collapsed: Collection[str]
) -> list[AnyStep]:
    """Of the sweeps that keep the order within each kind, the first with the fewest faults."""
    count = len(gibbs) + len(metropolis)

    def sweeps() -> Iterator[list[AnyStep]]:
        for places in islice(combinations(range(count), len(metropolis)), _MOST_ORDERS):
            kinds: list[Iterator[AnyStep]] = [iter(gibbs), iter(metropolis)]
            yield [next(kinds[place in places]) for place in range(count)]

    valid = (steps for steps in sweeps() if not _faults(steps, collapsed))
    return next(valid, None) or min(sweeps(), key=lambda steps: len(_faults(steps, collapsed)))


def in_order(steps: Sequence[AnyStep]) -> str:
    return ", ".join(f"({step.label})" if "," in step.label else step.label for step in steps)


def _drawn_by(step: AnyStep) -> tuple[str, ...]:
    """The unknowns to which a step gives new values without reading the old ones."""
    return step.updated.hidden if isinstance(step, Step) else ()


def faults_of_order(steps: Sequence[AnyStep], collapsed: Collection[str]) -> dict[AnyStep, str]:
    """For each step that makes the sweep invalid, say why, and what would mend the sweep."""
    faults = _faults(steps, collapsed)
    if not faults:
        return {}
    orders = islice(permutations(steps), _MOST_ORDERS)
    if valid := next((order for order in orders if not _faults(order, collapsed)), None):
        advice = f"The order {in_order(valid)} is valid."
    else:
        read = {name for step in steps for name in step.reads}
        drawn = {name for step in steps for name in _drawn_by(step)}
        out = dict.fromkeys([*collapsed, *(name for step in steps for name in step.integrated)])
        unused = [name for name in out if name not in read and name not in drawn]
        mended = set(unused) > set(collapsed) and not _faults(steps, unused)
        advice = f"Pass collapsed={unused}." if mended else "No order of these steps is valid."
    return {step: f"{fault} {advice}" for step, fault in faults.items()}


def _faults(steps: Sequence[AnyStep], collapsed: Collection[str]) -> dict[AnyStep, str]:
    """Run through one sweep, and give the reason for each step that breaks the rule."""
    # Each stale unknown, with the step that integrated it out, or None if it is in `collapsed`.
    stale: dict[str, AnyStep | None] = dict.fromkeys(collapsed)
    faults: dict[AnyStep, str] = {}
    for step in steps:
        for name in (name for name in step.reads if name in stale):
            faults.setdefault(
                step, f"It reads {name}, which was integrated out and not drawn again."
            )
            if (source := stale[name]) and name not in collapsed:
                why = f"the step for {step.label} reads {{}} before it is drawn again"
                faults.setdefault(source, _only_with(source, name, why))
        stale |= {name: step for name in step.integrated if name not in stale}
        stale = {name: by for name, by in stale.items() if name not in _drawn_by(step)}
    for name, source in stale.items():
        if source and name not in collapsed:
            faults.setdefault(source, _only_with(source, name, "no later step draws {}"))
    return faults


def _only_with(step: AnyStep, name: str, why: str) -> str:
    """The fault of a step that integrates out `name`, which takes the place of {} in `why`."""
    why = why.replace("{}", name if len(step.integrated) > 1 else "it")
    return f"It is right only with {' and '.join(step.integrated)} integrated out, but {why}."


def may_integrate(step: AnyStep, gibbs: Sequence[Step], name: str) -> bool:
    """Whether `step` may integrate out `name`, because a later step draws it before any read."""
    if isinstance(step, MetropolisStep):
        # It may stand anywhere among the Gibbs steps.
        return any(name in _drawn_by(other) for other in gibbs)
    later = gibbs[gibbs.index(step) + 1 :]
    first = next((s for s in later if name in (*s.reads, *s.updated.names)), None)
    return first is not None and name in _drawn_by(first)
