"""The function `check`, which validates its arguments and passes them on by the kind of subject."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, cast, get_args

from conjugate.analysis.hierarchical.result import Hierarchical
from conjugate.families import Family
from conjugate.families.mixture import Mixture
from conjugate.validation.claim_kinds import CLAIMS
from conjugate.validation.derivation.quoting import with_right_formula
from conjugate.validation.findings import Method, Verdict
from conjugate.validation.lock import checking
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult
from mcmc_models.results import UnsupportedModelError

if TYPE_CHECKING:
    import pymc as pm

#: What `check` can judge claims about.
type Subject = Family | type[Family] | Hierarchical | pm.Model | Callable[..., pm.Model]


def check(
    subject: Subject,
    /,
    *data: Any,
    inputs: Mapping[str, Any] | None = None,
    collapsed: Collection[str] = (),
    factors: Mapping[Any, Any] | None = None,
    method: Method = "both",
    seed: int = 0,
    **keywords: Any,
) -> CheckResult:
    """Compare what you derived with a PyMC model, and give a verdict.

    Each claim is a value or a function. On a family, a function is called as
    `f(prior, *data, **covariates)`. On a model, it gets by name the inputs, observed variables,
    unknowns and Deterministics that it asks for. With no claim, this library's own closed form,
    or the posterior that `solve` finds, is checked.

    Parameters
    ----------
    subject
        A prior; a family's class, to check on generated priors and data; a PyMC model; a function
        that builds a PyMC model; or what `hierarchical` returned.
    *data
        The data of a prior, as `update` takes them.
    inputs
        For a function that builds a model, a value or one of `cj.domains` for each of its
        parameters. With any domain among them, the check is for all inputs.
    collapsed
        The names of the unknowns that the steps have integrated out.
    factors
        `{name: example}`, for variational factors that have no update. An example is a
        distribution of the factor's form, or a value if the factor is a point estimate.
    method
        `"density"` or `"mcmc"` runs that test alone.
    seed
        A whole number from 0. The same seed gives the same result.
    **keywords
        The claims, which are listed below, and a prior's covariates, `weights` and `groups`.

    Other Parameters
    ----------------
    claim
        The posterior: a family, a distribution, a dict of parameters in any convention, a dict of
        distributions by unknown, or a joint log density.
    conditionals
        Gibbs steps in the order of the sweep. A key is an unknown, a tuple of them, `"z[i]"` or a
        Deterministic. A step returns a distribution, a log density or, if it takes `rng`, a draw.
    metropolis
        `{name: (proposal, log_ratio)}`. The proposal returns a distribution, and the log of the
        acceptance ratio also takes `proposed`.
    variational
        `{name: update}`. An update takes the other factors as distributions. It returns its own
        factor, or a point estimate as an M step does.
    elbo
        The evidence lower bound, as a function of the factors.
    sweep
        A transition `f(rng, **unknowns, **data) -> {name: value}`.
    evidence
        The log evidence.
    predictive
        The distribution of a new observation, or a function of its covariates that returns it.
    moments
        `{name: {"mean": ..., "var": ..., "sd": ..., "cov": ...}}`, with any of those four.
    mode
        `{name: value}`, the joint maximum of the posterior density.
    draws
        A sampler's draws, as a DataTree or as arrays by name, of shape
        `(chain, draw, *batch, *event)`.

    Returns
    -------
    CheckResult
        The verdict with its reason and its tests. It is true only if every claim is confirmed.

    Raises
    ------
    TypeError
        If a claim's signature, keys or type do not fit the subject. A claim that fits and is wrong
        raises nothing: it is refuted.
    ValueError
        If the data, a name or a shape is invalid, or if there is nothing that can be checked, as
        with the evidence of an improper prior.

    Examples
    --------
    >>> import conjugate as cj
    >>> coin = cj.BetaBernoulli(alpha=2, beta=2)
    >>> result = cj.check(coin, [1, 0, 1], claim={"alpha": 4, "beta": 4}, method="density")
    >>> print(result.verdict, list(result.wrong))
    refuted ['beta']
    """
    if method not in get_args(Method.__value__):
        raise ValueError(f"method is {method!r}, but must be 'both', 'density' or 'mcmc'")
    if not isinstance(seed, Integral) or not 0 <= seed < 2**63:
        raise ValueError(f"seed is {seed!r}, but must be a whole number from 0 to 2**63 - 1")
    claims = {key: value for key in CLAIMS if (value := keywords.pop(key, None)) is not None}
    if method == "mcmc" and (exact := [key for key in claims if CLAIMS[key].needs_density]):
        raise ValueError(f"{exact[0]}= rests on the density test, not on method='mcmc'")
    collapsed = (collapsed,) if isinstance(collapsed, str) else tuple(collapsed)
    if collapsed and not claims.keys() & {"conditionals", "metropolis"}:
        raise TypeError("collapsed= names what the steps in conditionals= or metropolis= leave out")
    if factors is not None and not claims.keys() & {"variational", "elbo"}:
        raise TypeError("factors= gives the form of the factors that variational= or elbo= reads")
    request = Request(claims, method, int(seed), collapsed=collapsed, factors=factors or {})
    with checking():
        if isinstance(subject, Family) or (
            isinstance(subject, type) and issubclass(subject, Family)
        ):
            if inputs is not None:
                raise TypeError(
                    "inputs= are for a function that builds a PyMC model, not for a family"
                )
            result = _check_family(subject, data, keywords, request)
            return with_right_formula(result, None, request)
        if isinstance(subject, Hierarchical):
            if claims or data or keywords or inputs is not None:
                raise TypeError("a hierarchical model is checked alone, with method= and seed=")
            from conjugate.validation.hierarchical import check_hierarchical

            return check_hierarchical(subject, request)
        _require_model(subject, data, keywords)
        try:
            return _check_model(subject, inputs, request)
        except UnsupportedModelError as error:
            reason = f"The model is declined: {error}."
            return CheckResult(
                subject="PyMC model", verdict=Verdict.INCONCLUSIVE, reason=reason, seed=request.seed
            )


def _check_family(
    subject: Any, data: tuple[Any, ...], covariates: dict[str, Any], request: Request
) -> CheckResult:
    """Check a family's class for all inputs, or a prior on its data, one posterior at a time."""
    # These modules import PyMC, which is slow to load, so they are imported only for a check.
    from conjugate.validation.family_problem import FamilyProblem
    from conjugate.validation.generation.all_inputs import check_all_inputs
    from conjugate.validation.generation.cases import FamilyCases
    from conjugate.validation.judging import check_members, check_problem
    from conjugate.validation.sampler.reading import of_members

    if isinstance(subject, type):
        if issubclass(subject, Mixture):
            raise TypeError("mixtures are not generated: pass a mixture and data")
        if data or covariates:
            raise TypeError(
                f"{subject.__name__} generates its own data: to give data, pass a prior"
            )
        return check_all_inputs(FamilyCases(cast(Any, subject), request.functions), request)
    problems = FamilyProblem.members(subject, data, covariates)
    # A single posterior, with no groups and no batch, has the empty label.
    if "" in problems:
        return check_problem(problems[""], request)
    requests = [request] * len(problems)
    if "draws" in request.claims:
        shapes = {name: subject.shape_of(domain.axes) for name, domain in subject.unknowns.items()}
        own = of_members(
            request.claims["draws"], subject.update(*data, **covariates).batch_shape, shapes
        )
        requests = [replace(request, claims={**request.claims, "draws": draws}) for draws in own]
    return check_members(problems, requests)


def _require_model(subject: Any, data: tuple[Any, ...], keywords: dict[str, Any]) -> None:
    """Raise unless the subject is a PyMC model or builds one, and was passed without data."""
    import pymc as pm

    # A twin has the same name as its family, so a message that gave only the name would mislead.
    twin = type(subject).__module__.startswith("mcmc_models.") and not isinstance(subject, pm.Model)
    if twin or not (isinstance(subject, pm.Model) or callable(subject)):
        kind = "twin: pass its family from conjugate" if twin else type(subject).__name__
        raise TypeError(
            f"check takes a prior, a family's class, a PyMC model or a function that builds one, "
            f"not a {kind}"
        )
    if data or keywords:
        got = f"{next(iter(keywords))}=" if keywords else "data"
        raise TypeError(
            f"check got {got}, but a PyMC model holds its own data, and a function that builds one "
            f"takes them in inputs=. The claims are {', '.join(f'{key}=' for key in CLAIMS)}"
        )


def _check_model(model: Any, inputs: Any, request: Request) -> CheckResult:
    from conjugate.validation.generation.all_inputs import check_all_inputs
    from conjugate.validation.generation.cases import ModelCases, read_model
    from conjugate.validation.judging import check_problem

    subject = read_model(model, inputs)
    if isinstance(subject, ModelCases):
        return with_right_formula(check_all_inputs(subject, request), subject, request)
    return with_right_formula(check_problem(subject, request), subject, request)
