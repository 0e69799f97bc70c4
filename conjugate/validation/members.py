"""A check for each group, or each member of a batch, summed up."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from conjugate.validation.findings import FALSE_REFUTATION_RATE, worst
from conjugate.validation.result import CheckResult
from conjugate.values.progress import progress


def check_members(checks: dict[str, Callable[[float], CheckResult]]) -> CheckResult:
    """Run each labelled check at its share of the level. The first of the worst is shown."""
    parts = []
    with progress("Checking groups") as report:
        for label, check in checks.items():
            part = check(FALSE_REFUTATION_RATE / len(checks))
            parts.append(replace(part, subject=f"{part.subject}, {label}"))
            report(len(parts), len(checks))
    verdict = worst(part.verdict for part in parts)
    matching = [pair for pair in zip(checks, parts, strict=True) if pair[1].verdict is verdict]
    label, shown = matching[0]
    return replace(
        shown,
        subject=f"{type(shown.case.prior).__name__} ({len(parts)} posteriors)",
        reason=f"{len(matching)} of {len(parts)} are {verdict}. Shown is {label}: {shown.reason}",
        parts=tuple(parts),
    )
