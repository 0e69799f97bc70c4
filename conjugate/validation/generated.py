"""Checking a family's class, on generated priors and data."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from itertools import cycle
from math import isfinite

import numpy as np

from conjugate.families import Family
from conjugate.families.generation import generate_case
from conjugate.validation.counterexample import Counterexample, shrink
from conjugate.validation.extremes import extremes
from conjugate.validation.findings import FALSE_REFUTATION_RATE, Outcome, Verdict
from conjugate.validation.problem import Problem
from conjugate.validation.result import CheckResult
from conjugate.validation.single import Request, check_problem
from conjugate.values import Rng
from conjugate.values.progress import progress

#: Generated cases that must be confirmed.
CASES = 40
#: The first so many are sampled too. They share their dimensions, so the twin compiles once.
SAMPLED_CASES = 3
_MAX_INCONCLUSIVE = 0.05
# Rows and dimensions. Ordinary cases come first: their failures are the most instructive.
_SHAPES = (
    *((7, 3), (2, 3), (25, 3), (5, 2), (11, 1), (9, 4), (200, 2), (3, 5), (1, 3), (0, 3)),
    *((4, 2), (13, 5), (150, 4), (1, 1), (3, 3), (2, 4), (2, 2), (1, 2), (0, 1), (60, 3)),
)


def check_family(family: type[Family], request: Request, seed: int) -> CheckResult:
    """Check ordinary cases until enough are confirmed, and then extreme ones."""
    subject = f"{family.__name__}, for all inputs"
    parts: list[CheckResult] = []
    rng = np.random.default_rng([seed, 1])

    def refuted(part: CheckResult) -> CheckResult:
        return replace(
            _smallest_failure(part, request, seed), subject=subject, parts=(*parts, part)
        )

    for part in _ordinary_checks(_problems(family, request, rng), request, seed, subject):
        if part.verdict is Verdict.REFUTED:
            return refuted(part)
        parts.append(part)
    far: list[CheckResult] = []
    for part in _extreme_checks(family, request, seed, rng) if request.method != "mcmc" else ():
        if _gave_wrong_numbers(part):
            return refuted(part)
        far.append(part)
    found = _summed_up(parts, far)
    notes = [
        f"Not tested with {name}=, which the function does not take."
        for name in _left_out(family, request)
    ]
    return replace(found, subject=subject, parts=tuple(parts), notes=(*notes, *found.notes))


def _summed_up(parts: list[CheckResult], far: list[CheckResult]) -> CheckResult:
    """Extreme cases can only refute: in many of them, rounding could hide a small slip."""
    doubtful, confirmed = [part for part in parts if not part], [part for part in parts if part]
    if len(doubtful) > _MAX_INCONCLUSIVE * len(parts):
        reason = f"{len(doubtful)} of {len(parts)} generated cases were inconclusive. The first: "
        return replace(doubtful[0], reason=reason + doubtful[0].reason)
    first, failed = confirmed[0], [part for part in far if part.verdict is Verdict.REFUTED]
    reason = f"Confirmed on {len(confirmed)} generated cases"
    reason += f", {SAMPLED_CASES} of them sampled too." if first.density and first.sampler else "."
    if doubtful:
        reason += f" {len(doubtful)} more were inconclusive, and were replaced."
    if far:
        reason += f" No slip showed in {len(far) - len(failed)} more, of extreme scales and sizes."
    notes = tuple(
        f"There was no valid result in {len(failed)} of the extreme cases, which overflow or "
        f"cancellation could explain. The first: {part.reason}"
        for part in failed[:1]
    )
    return replace(first, reason=f"{reason} Shown is {first.subject}: {first.reason}", notes=notes)


def _ordinary_checks(
    problems: Iterator[Problem], request: Request, seed: int, subject: str
) -> Iterator[CheckResult]:
    wanted = SAMPLED_CASES if request.method == "mcmc" else CASES
    level = FALSE_REFUTATION_RATE / (SAMPLED_CASES + CASES * _MAX_INCONCLUSIVE)
    quick = request if request.method == "mcmc" else replace(request, method="density")
    confirmed = doubtful = 0
    with progress(f"Checking {subject}") as report:
        while confirmed < wanted and doubtful <= _MAX_INCONCLUSIVE * CASES:
            problem = next(problems)
            # A refutation by density needs no draws, and so no wait for the compiler.
            part = check_problem(problem, quick, seed, level)
            if request != quick and confirmed < SAMPLED_CASES and part.verdict != Verdict.REFUTED:
                part = check_problem(problem, request, seed, level)
            yield part
            confirmed, doubtful = confirmed + bool(part), doubtful + (not part)
            report(confirmed, wanted)


def _extreme_checks(
    family: type[Family], request: Request, seed: int, rng: Rng
) -> Iterator[CheckResult]:
    for problem in extremes(_problem(family, request, *_SHAPES[0], rng, weighted=True), rng):
        try:
            with np.errstate(all="ignore"):
                part = check_problem(problem, replace(request, method="density"), seed)
        except ValueError:
            # A law that needs quadrature refuses what it cannot compute.
            continue
        yield part


def _gave_wrong_numbers(result: CheckResult) -> bool:
    """Whether a valid answer was refuted. Far from 1, right algebra may well give none."""
    valid = [
        test for test in (result.evidence, result.predictive) if test and isfinite(test.claimed)
    ]
    tests = [*valid, result.density] if result.marginals else valid
    return any(test and test.outcome is Outcome.REFUTES for test in tests)


def _left_out(family: type[Family], request: Request) -> list[str]:
    """Optional covariates that some function does not take."""
    functions = request.functions
    return [n for n in family.covariate_defaults if not all(f.takes(n) for f in functions)]


def _problems(family: type[Family], request: Request, rng: Rng) -> Iterator[Problem]:
    for number, (n, size) in enumerate(cycle(_SHAPES)):
        problem = _problem(family, request, n, size, rng, weighted=number % 4 == 3)
        # The second round of shapes has what recorded data have and random data lack.
        yield _with_ties_and_zeros(problem) if number >= len(_SHAPES) and n > 3 else problem


def _problem(
    family: type[Family], request: Request, n: int, size: int, rng: Rng, *, weighted: bool
) -> Problem:
    # Where there are two axes their lengths differ, so that a transposition shows.
    axes = family.example().prior.sizes
    sizes = {"k": max(size, 2), "p": size, "d": size if len(axes) < 2 else 2 + (size == 2)}
    case = generate_case(family, n, sizes, rng)
    for name in _left_out(family, request):
        del case.covariates[name]
    functions = request.functions
    may_weigh = family.takes_weights and all(f.names("weights") for f in functions)
    if may_weigh and (weighted or any(f.requires("weights") for f in functions)):
        case.covariates["weights"] = rng.uniform(0.2, 2.5, n) * (rng.random(n) > 0.1)
    return Problem.of(case)


def _with_ties_and_zeros(problem: Problem) -> Problem:
    problem = problem.take(np.r_[0, 0, 2 : problem.n])
    response = problem.prior.response
    if problem.prior.domain_of(response).contains(0.0):
        problem.columns[response][2] = 0.0
    return problem


def _smallest_failure(failure: CheckResult, request: Request, seed: int) -> CheckResult:
    problem, quick = Problem.of(failure.case), replace(request, method="density")

    def signature(result: CheckResult) -> tuple[object, ...]:
        tests = (result.density, result.evidence, result.predictive)
        finite = [bool(np.isfinite(wrong.claimed).all()) for wrong in result.wrong.values()]
        hinted = [wrong.hint for wrong in result.wrong.values()]
        return list(result.wrong), finite, [test and test.outcome for test in tests], hinted

    if request.method != "mcmc":
        wanted = signature(failure)
        problem = shrink(problem, lambda p: signature(check_problem(p, quick, seed)) == wanted)
        failure = check_problem(problem, quick, seed)
    case = problem.case()
    names = [getattr(f.function, "__name__", "") for f in request.functions]
    functions = tuple(
        (f.role, name if name.isidentifier() else f.role)
        for f, name in zip(request.functions, names, strict=True)
    )
    shown = {
        n: c for n, c in case.covariates.items() if n not in _left_out(type(case.prior), request)
    }
    return replace(failure, counterexample=Counterexample(case.prior, case.data, shown, functions))
