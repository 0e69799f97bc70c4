"""Adding the right formula to a refutation."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from conjugate.families import FAMILIES
from conjugate.families.textbook import sections_of
from conjugate.validation.findings import Verdict
from conjugate.validation.problem import Problem
from conjugate.validation.recognition.limits import MAX_DENSE
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult

if TYPE_CHECKING:
    from conjugate.validation.derivation.pairs import Conditional
    from conjugate.validation.generation.cases import ModelCases
    from conjugate.validation.model_problem import ModelProblem


def with_right_formula(
    result: CheckResult, subject: ModelProblem | ModelCases | None, request: Request
) -> CheckResult:
    """`subject` is what was checked: a model's problem or its cases, or None for a family."""
    if result.verdict is not Verdict.REFUTED:
        return result
    if subject is None:
        return replace(result, formulas=tuple(_update(result, request)))
    try:
        return replace(result, formulas=tuple(_derived(result, subject, request)))
    except Exception as error:
        # Deriving runs the operations of the user's graph, which may raise anything. The verdict
        # does not depend on it, so the user gets the verdict and is told of the error.
        failure = f"The right formula is not shown, because derive failed with {error!r}."
        return result.with_notes([failure])


def _verdicts(result: CheckResult) -> dict[str, Verdict]:
    """The verdict of each named part, at any depth. Of generated cases, the last one failed."""
    if not result.parts.names:
        return _verdicts(result.parts[-1]) if result.parts else {}
    own = result.parts.by_name
    deeper = {name: verdict for part in own.values() for name, verdict in _verdicts(part).items()}
    return deeper | {name: part.verdict for name, part in own.items()}


def _claim_is_refuted(result: CheckResult, request: Request) -> bool:
    only = list(request.claims) == ["claim"]
    return only or _verdicts(result).get("claim") is Verdict.REFUTED


def _update(result: CheckResult, request: Request) -> list[str]:
    """The lines of a family's update that give the wrong parameters, or else all of them."""
    if result.case is None:
        return []
    family = type(result.case.prior)
    weighted = result.case.covariates.get("weights") is not None
    if family not in FAMILIES or weighted or not _claim_is_refuted(result, request):
        return []
    # A line that begins with a space goes on from the one before.
    lines = re.split(r"\n(?! )", sections_of(family)["Update"])
    given = [set(re.findall(r"(\w+)'", line.partition("=")[0])) for line in lines]
    wrong = result.wrong.keys()
    if not (wrong and wrong <= set().union(*given)):
        return lines
    own = [line for line, names in zip(lines, given, strict=True) if names & wrong]
    return [re.sub(" +=", " =", line, count=1) for line in own]


def _derived(
    result: CheckResult, subject: ModelProblem | ModelCases, request: Request
) -> list[str]:
    """The full conditionals of the refuted steps, or else of a refuted posterior's unknowns."""
    verdicts = _verdicts(result)
    keys = [k for k in request.claims.get("conditionals", ()) if verdicts.get(k) is Verdict.REFUTED]
    # A full conditional is not what a step that integrates something out should be.
    out = " ".join(note for note in result.notes if note.endswith("integrated out."))
    if keys and not (keys := [key for key in keys if f"step for {key} was" not in out]):
        return []
    names: list[str] | None = [*keys, *(re.sub(r"\[(i|\d+)\]$", "", key) for key in keys)]
    if not keys:
        if not _claim_is_refuted(result, request):
            return []
        claim = request.claims["claim"]
        named = isinstance(claim, Mapping)
        names = [n for n in claim if verdicts.get(n) is not Verdict.CONFIRMED] if named else None

    unknowns = subject.density.unknowns if isinstance(subject, Problem) else {}
    sizes = {name: unknown.size for name, unknown in unknowns.items()}

    def is_what_was_claimed(found: Conditional) -> bool:
        # The formula of a long normal vector would be proven through its dense covariance.
        if found.form == "MultivariateNormal" and sizes.get(found.unknown.name, 0) > MAX_DENSE:
            return False
        # A conditional is the posterior only if it reads no other unknown.
        return not set(found.reads) & set(request.collapsed) if keys else not found.reads

    # These load SymPy, which only a refutation needs.
    from conjugate.validation.derivation.deriving import derived
    from conjugate.validation.derivation.formula import legend_lines

    found = derived(subject, names, request.seed, is_what_was_claimed, brief=True)
    return [*(formula.text for formula in found.values()), *legend_lines(found.legend)]
