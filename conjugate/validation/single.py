"""Checking one prior with one set of data."""

from __future__ import annotations

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from conjugate.families import Family
from conjugate.validation.claims import ask
from conjugate.validation.density import Judgement, density_test
from conjugate.validation.derived import evidence_test, predictive_test
from conjugate.validation.findings import (
    FALSE_REFUTATION_RATE,
    Method,
    Outcome,
    SamplerTest,
    Verdict,
    alone,
    verdict_of,
    worst,
)
from conjugate.validation.problem import Problem
from conjugate.validation.result import CheckResult
from conjugate.validation.user_function import UserFunction, closed_form, closed_form_evidence
from conjugate.values.progress import progress

_OURS = UserFunction(closed_form, "update")
_OUR_EVIDENCE = UserFunction(closed_form_evidence, "log_evidence")
_sampled: set[tuple[object, ...]] = set()


@dataclass(frozen=True)
class Request:
    """What the user asked to have checked. With no function, it is our closed form and evidence."""

    claim: UserFunction | None = None
    evidence: UserFunction | None = None
    predictive: UserFunction | None = None
    method: Method = "both"

    @property
    def functions(self) -> list[UserFunction]:
        return [function for function in (self.claim, self.evidence, self.predictive) if function]

    @property
    def checks_update(self) -> bool:
        return bool(self.claim or not self.functions)


def check_problem(
    problem: Problem, request: Request, seed: int, level: float = FALSE_REFUTATION_RATE
) -> CheckResult:
    problem.posterior().require_proper("density to check")
    rng = np.random.default_rng(seed)
    found: dict[str, Any] = {}
    verdicts: list[tuple[Verdict, str]] = []
    notes = []
    if request.checks_update:
        found = _check_update(problem, request, seed, level)
        verdicts.append(verdict_of(found["density"], found["sampler"]))
    wants_ours = not request.functions and request.method != "mcmc"
    if (request.evidence or wants_ours) and not problem.prior.proper:
        if not (verdicts or request.predictive):
            problem.prior.require_proper("evidence to check")
        notes.append("The prior is improper, so there is no evidence to check.")
    elif request.evidence or wants_ours:
        whose = "The claimed log evidence" if request.evidence else "The log evidence"
        found["evidence"] = evidence_test(problem, request.evidence or _OUR_EVIDENCE, whose, rng)
    if request.predictive:
        found["predictive"] = predictive_test(problem, request.predictive, rng)
    tests = [found[name] for name in ("evidence", "predictive") if name in found]
    verdicts += [(alone(test), test.reason) for test in tests]
    verdict = worst(verdict for verdict, _ in verdicts)
    reason = " ".join(reason for own, reason in verdicts if own is verdict)
    return CheckResult(
        subject=problem.title,
        verdict=verdict,
        reason=reason,
        seed=seed,
        notes=tuple(notes),
        case=problem.case(),
        **found,
    )


def check_draws(problem: Problem, draws: Any, seed: int, level: float) -> CheckResult:
    """Judge someone else's draws against the exact posterior."""
    from conjugate.validation.sampler import Target, judge_draws

    posterior = problem.posterior()
    posterior.require_proper("density to check")
    test = judge_draws(Target.of_family(posterior), draws, seed=seed, level=level)
    verdict, reason = verdict_of(None, test)
    return CheckResult(
        subject=f"Draws for {problem.title}",
        verdict=verdict,
        reason=reason,
        seed=seed,
        sampler=test,
        case=problem.case(),
        marginals=_marginals(posterior),
    )


def _check_update(problem: Problem, request: Request, seed: int, level: float) -> dict[str, Any]:
    claim = request.claim or _OURS
    whose = "The claimed posterior" if request.claim else "The closed form"
    answer = ask(claim, problem)
    law = answer.posterior

    def judge() -> Judgement:
        whose_now = whose if law or not request.claim else "The claim"
        return density_test(problem, claim, answer, whose_now, np.random.default_rng(seed))

    # Without a valid law there is nothing to hold draws against.
    judgement = judge() if request.method != "mcmc" or law is None else None
    sampler = None
    if law and request.method != "density":
        sampler = _sample(problem, law, seed, level)
    wrong = judgement.wrong if judgement else {}
    if judgement is None and sampler and sampler.outcome is Outcome.REFUTES:
        wrong = judge().wrong
    return {
        "density": judgement and judgement.test,
        "sampler": sampler,
        "wrong": wrong,
        "marginals": _marginals(law) if law else {},
    }


def _sample(problem: Problem, law: Family, seed: int, level: float) -> SamplerTest:
    # The first run of a twin waits for the compiler, which reports nothing.
    first = (kind := (type(law), *law.sizes.values())) not in _sampled
    _sampled.add(kind)
    with progress(
        f"{'Compiling and sampling' if first else 'Sampling'} {problem.title}", at_once=first
    ) as report:
        from conjugate.validation.sampler import Target, sampler_test

        draw = partial(problem.twin.sample, progress=report)
        return sampler_test(Target.of_family(law), draw, seed=seed, level=level)


def _marginals(law: Family) -> dict[str, Any]:
    return {name: law.marginal(name) for name in law.unknowns}
