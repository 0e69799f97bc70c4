"""`metropolis=`: acceptance ratios, judged in one sweep with any Gibbs steps."""

from __future__ import annotations

from typing import Any

from conjugate.validation.claims.conditionals import sweep_results
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult


def judge(problem: Problem, given: Any, request: Request) -> CheckResult:
    return sweep_results(problem, request)["metropolis"]
