"""`check_model`: deciding which checks a call asks of a PyMC model."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from typing import Any

from conjugate.validation.findings import Method, worst
from conjugate.validation.models.density import ModelDensity, without_warnings
from conjugate.validation.models.joint import check_joint
from conjugate.validation.models.marginals import check_marginals
from conjugate.validation.models.steps import Parts, check_steps, summed_up
from conjugate.validation.result import CheckResult


@without_warnings()
def check_model(
    model: Any,
    *,
    claim: Callable[..., Any] | Mapping[str, Any] | None = None,
    conditionals: Mapping[str, Callable[..., Any]] | None = None,
    draws: Any = None,
    method: Method = "both",
    seed: int = 0,
) -> CheckResult:
    """Hold marginals, a joint log density, Gibbs steps or draws against a PyMC model.

    With neither `claim` nor `conditionals`, the claim is what `solve` finds.
    """
    by_density = conditionals is not None or (callable(claim) and not hasattr(claim, "rvs"))
    if draws is not None and (by_density or method == "density"):
        raise TypeError(
            "draws= are judged alone, against claim={name: distribution} or solve's answer"
        )
    if by_density and method == "mcmc":
        raise ValueError(
            "method is 'mcmc', but conditionals= and a joint log density rest on the density test"
        )
    density = ModelDensity(model)
    results, steps = [], {}
    if conditionals is not None:
        _require_names("conditionals", conditionals, "function", density.unknowns, density)
        steps = check_steps(density, conditionals, seed)
        results.append(summed_up(density, steps, seed))
    if callable(claim) and not hasattr(claim, "rvs"):
        results.append(check_joint(density, claim, seed))
    elif claim is not None:
        allowed = [*density.unknowns, *density.deterministics]
        _require_names("claim", claim, "distribution", allowed, density)
        assert isinstance(claim, Mapping)
        results.append(check_marginals(density, claim, draws, method, seed))
    elif conditionals is None:
        results.append(_check_solution(density, draws, method, seed))
    result = results[-1]
    if len(results) > 1:
        result = replace(_together(*results), parts=Parts.of(steps, result))
    return replace(result, notes=(*result.notes, *density.notes()))


def _require_names(
    role: str, given: Any, kind: str, allowed: Collection[str], density: ModelDensity
) -> None:
    if not isinstance(given, Mapping):
        example = next(iter(density.unknowns))
        raise TypeError(
            f"{role} is a {type(given).__name__}, but must be a dict like {{{example!r}: {kind}}}"
        )
    if not given:
        raise ValueError(f"{role} is empty, but must name one or more of {list(allowed)}")
    for name in given:
        if name not in allowed:
            known = name in density.model.named_vars
            what = "is not an unknown" if known else "the model does not have"
            raise ValueError(f"{role} names {name!r}, which {what}: choose among {list(allowed)}")


def _check_solution(density: ModelDensity, draws: Any, method: Method, seed: int) -> CheckResult:
    # The solver is built on this package.
    from conjugate.validation.solving.solver import NotConjugateError, solve_density

    if method == "density":
        raise ValueError("method is 'density', but there is no claim= or conditionals= to test")
    try:
        solution = solve_density(density)
    except NotConjugateError as error:
        advice = "There is no exact posterior to check: pass claim= or conditionals=."
        raise NotConjugateError(f"{error} {advice}", error.conditionals) from None
    claim = {name: solution.marginal(name) for name in density.unknowns}
    result = check_marginals(density, claim, draws, "mcmc", seed)
    return replace(result, notes=("The exact marginals are those that solve found.",))


def _together(steps: CheckResult, claim: CheckResult) -> CheckResult:
    return replace(
        claim,
        subject=f"{claim.subject}, and Gibbs steps",
        verdict=worst([steps.verdict, claim.verdict]),
        reason=f"{claim.reason} {steps.reason}",
        wrong=claim.wrong | steps.wrong,
        notes=(*claim.notes, *steps.notes),
    )
