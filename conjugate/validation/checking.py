"""`check`: deciding what kind of check a call asks for."""

from __future__ import annotations

import sys
from collections.abc import Callable, Mapping
from functools import partial
from numbers import Integral
from typing import Any, get_args

from conjugate.families import Family
from conjugate.families.mixture import Mixture
from conjugate.validation.findings import FALSE_REFUTATION_RATE, Method
from conjugate.validation.generated import check_family
from conjugate.validation.members import check_members
from conjugate.validation.problem import Problem
from conjugate.validation.result import CheckResult
from conjugate.validation.single import Request, check_draws, check_problem
from conjugate.validation.turns import in_turn
from conjugate.validation.user_function import UserFunction


@in_turn()
def check(
    subject: Any,
    /,
    *data: Any,
    claim: Callable[..., Any] | Mapping[str, Any] | None = None,
    evidence: Callable[..., Any] | None = None,
    predictive: Callable[..., Any] | None = None,
    conditionals: Mapping[str, Callable[..., Any]] | None = None,
    draws: Any = None,
    method: Method = "both",
    seed: int = 0,
    **covariates: Any,
) -> CheckResult:
    """Hold a posterior against an independent PyMC model, and give a verdict.

    Args:
        subject: A prior, with `data` and `covariates` as for `update`; a family's class, to check
            on generated priors and data; or a PyMC model.
        claim: For a family, `claim(prior, *data, **covariates)` returns the posterior, or a dict
            of its hyperparameters in any convention. Without one, our closed form is checked. For
            a PyMC model, a dict of marginal distributions or a joint log density.
        evidence: A function called like a claim that returns the log evidence.
        predictive: A function called like a claim that returns the predictive distribution, or a
            function of the new row's covariates that does.
        conditionals: For a PyMC model, Gibbs steps: `{name: f(**other_unknowns) -> distribution}`.
        draws: A sampler's draws to judge, as a DataTree or `{name: (chain, draw, *batch, *event)}`.
        method: "density" or "mcmc" runs that test alone.
        seed: The same seed gives the same result.
    """
    if method not in get_args(Method.__value__):
        raise ValueError(f"method is {method!r}, but must be 'both', 'density' or 'mcmc'")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise ValueError(f"seed is {seed!r}, but must be a whole number from 0 to 2**63 - 1")
    seed = int(seed)
    # Whoever holds a model has imported PyMC.
    if isinstance(subject, getattr(sys.modules.get("pymc"), "Model", ())):
        from conjugate.validation.models import check_model

        if data or covariates or evidence or predictive:
            raise TypeError(
                "a PyMC model holds its own data, and takes claim=, conditionals= or draws="
            )
        return check_model(
            subject, claim=claim, conditionals=conditionals, draws=draws, method=method, seed=seed
        )
    is_class = isinstance(subject, type) and issubclass(subject, Family)
    if not (is_class or isinstance(subject, Family)):
        # A twin has the name of its family, so the name alone would mislead.
        twin = type(subject).__module__.startswith("mcmc_models.")
        kind = "twin: pass its family from conjugate" if twin else type(subject).__name__
        raise TypeError(f"check takes a prior, a family's class or a PyMC model, not a {kind}")
    if conditionals is not None:
        raise TypeError("conditionals= are the Gibbs steps of a PyMC model: pass the model")
    given: dict[str, Any] = {"claim": claim, "evidence": evidence, "predictive": predictive}
    functions = {role: UserFunction(f, role) for role, f in given.items() if f is not None}
    request = Request(**functions, method=method)
    if method == "mcmc" and (evidence or predictive):
        raise ValueError("evidence= and predictive= rest on the density test, not on method='mcmc'")
    if draws is not None and (functions or is_class or method == "density"):
        raise TypeError("draws= are judged alone, against the exact posterior of a prior and data")
    if is_class:
        if issubclass(subject, Mixture):
            raise TypeError("mixtures are not generated: pass a mixture and data")
        if data or covariates:
            raise TypeError(
                f"{subject.__name__} generates its own data: to give data, pass a prior"
            )
        return check_family(subject, request, seed)
    problems = Problem.members(subject, data, covariates)
    if draws is None:
        checks = [partial(check_problem, each, request, seed) for each in problems.values()]
    else:
        from conjugate.validation.sampler.reading import of_members

        shapes = {name: subject.shape_of(domain.axes) for name, domain in subject.unknowns.items()}
        own = of_members(draws, subject.update(*data, **covariates).batch_shape, shapes)
        pairs = zip(problems.values(), own, strict=True)
        checks = [partial(check_draws, *pair, seed) for pair in pairs]
    if "" in problems:
        return checks[0](FALSE_REFUTATION_RATE)
    return check_members(dict(zip(problems, checks, strict=True)))
