"""Claimed distributions from any library, as ours or as something that answers like ours."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import numpy as np
from scipy.special import ndtr, roots_hermitenorm

from conjugate import distributions as ours
from conjugate.distributions.base import Distribution
from conjugate.validation.findings import VISIBLE_ERROR, Declined
from conjugate.values import Array, Rng, Shape
from conjugate.values.batched import stack
from mcmc_models.frozen import frozen_parameters


class ImpossibleParameters(ValueError):
    """A distribution's parameters are outside their domain."""


def is_distribution(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return bool(value) and all(map(is_distribution, value))
    foreign = any(hasattr(type(value), method) for method in ("rvs", "logpmf", "icdf"))
    return foreign or _is_tensor(value) or isinstance(value, Distribution | Foreign)


def _is_tensor(value: Any) -> bool:
    return type(value).__name__ == "TensorVariable"


def as_distribution(given: Any, role: str) -> Any:
    """One of ours where SciPy's is the same distribution, and otherwise a `Foreign`."""
    if isinstance(given, Distribution | Foreign):
        return given
    if isinstance(given, list | tuple) and given:
        return _listed([as_distribution(each, role) for each in given], role)
    if _is_tensor(given):
        from conjugate.validation.pymc_distributions import from_pymc

        try:
            return from_pymc(given, role)
        except ValueError as error:
            raise ImpossibleParameters from error
    if hasattr(given, "xk") and callable(given):
        # `scipy.stats.rv_discrete(values=...)` needs no parameters, but is not yet frozen.
        given = given()
    # An unfrozen SciPy distribution, such as `scipy.stats.beta` itself, is callable.
    if callable(given) or not is_distribution(given):
        raise TypeError(
            f"{role} is a {type(given).__name__}, but must be a distribution with its "
            "parameters: one of conjugate.distributions, or of scipy.stats"
        )
    if hasattr(given, "support") and np.isnan(given.support()).any():
        raise ImpossibleParameters
    # By exact type: a subclass, or another distribution of the same name, may be anything.
    if convert := _multivariate().get(type(given)):
        try:
            return convert(given)
        except ValueError as error:
            raise ImpossibleParameters from error
    if convert := _scalar().get(type(getattr(given, "dist", None))):
        # Where ours refuses a limit, such as a rate of 0, SciPy's own answer stands.
        with suppress(_NotOurs):
            return _converted(convert, frozen_parameters(given))
    return SciPyScalar(given) if hasattr(given, "support") else SciPyMultivariate(given)


class _NotOurs(Exception):
    """SciPy's distribution has no exact counterpart at these parameters."""


def _converted(convert: Callable[..., Any], parameters: dict[str, Array]) -> Any:
    takes = convert.__code__.co_varnames[: convert.__code__.co_argcount]
    if "scale" not in takes and (parameters["scale"] != 1).any():
        if "kappa" in takes:
            raise Declined("SciPy's von Mises distribution with a scale is not one on the circle")
        raise _NotOurs
    try:
        distribution = convert(*(parameters[name] for name in takes))
    except ValueError:
        raise _NotOurs from None
    if "loc" in takes or not parameters["loc"].any():
        return distribution
    if not distribution.discrete:
        raise _NotOurs
    return distribution.shifted(parameters["loc"])


@cache
def _scalar() -> dict[type, Callable[..., Any]]:
    """Ours for each of SciPy's. SciPy's own probabilities lose digits as the parameters grow."""
    from scipy import stats

    table: dict[Any, Callable[..., Any]] = {
        stats.bernoulli: lambda p: ours.Bernoulli(p=p),
        stats.beta: lambda a, b: ours.Beta(alpha=a, beta=b),
        stats.betabinom: lambda n, a, b: ours.BetaBinomial(trials=n, alpha=a, beta=b),
        stats.betanbinom: lambda n, a, b: ours.BetaNegativeBinomial(r=n, alpha=a, beta=b),
        stats.betaprime: lambda a, b, scale: ours.BetaPrime(alpha=a, beta=b, scale=scale),
        stats.binom: lambda n, p: ours.Binomial(trials=n, p=p),
        stats.chi2: lambda df, scale: ours.Gamma(shape=df / 2, rate=0.5 / scale),
        stats.expon: lambda scale: ours.Gamma(shape=1, rate=1 / scale),
        stats.gamma: lambda a, scale: ours.Gamma(shape=a, rate=1 / scale),
        stats.hypergeom: lambda M, n, N: ours.Hypergeometric(population=M, marked=n, trials=N),
        stats.invgamma: lambda a, scale: ours.InverseGamma(shape=a, scale=scale),
        stats.lognorm: lambda s, scale: ours.LogNormal(mu=np.log(scale), sigma=s),
        stats.lomax: lambda c, scale: ours.Lomax(shape=c, scale=scale),
        stats.nbinom: lambda n, p: ours.NegativeBinomial(r=n, odds=(1 - p) / p),
        stats.norm: lambda loc, scale: ours.Normal(mean=loc, sd=scale),
        stats.pareto: lambda b, scale: ours.Pareto(shape=b, minimum=scale),
        stats.poisson: lambda mu: ours.Poisson(rate=mu),
        stats.t: lambda df, loc, scale: ours.StudentT(df=df, loc=loc, scale=scale),
        stats.weibull_min: lambda c, scale: ours.Weibull(shape=c, scale=scale),
        # `vonmises_line` is of the same class.
        stats.vonmises: lambda kappa, loc: ours.VonMises(direction=loc, concentration=kappa),
    }
    return {type(generator): convert for generator, convert in table.items()}


@cache
def _multivariate() -> dict[type, Callable[[Any], Any]]:
    from scipy import stats

    # The classes of frozen distributions are private, so each is found from an instance.
    table: list[tuple[Any, Callable[[Any], Any]]] = [
        (stats.Normal(mu=1), lambda d: ours.Normal(mean=d.mu, sd=d.sigma)),
        (stats.dirichlet([1, 1]), lambda d: ours.Dirichlet(alpha=d.alpha)),
        (stats.multinomial(1, [0.5, 0.5]), lambda d: ours.Multinomial(trials=d.n, p=d.p)),
        (
            stats.dirichlet_multinomial([1, 1], 1),
            lambda d: ours.DirichletMultinomial(trials=d.n, alpha=d.alpha),
        ),
        (stats.wishart(1, 1), lambda d: ours.Wishart(df=d.df, scale=symmetric(d.scale))),
        (
            stats.invwishart(1, 1),
            lambda d: ours.InverseWishart(df=d.df, scatter=symmetric(d.scale)),
        ),
        (
            stats.multivariate_normal(),
            lambda d: ours.MultivariateNormal(mean=d.mean, cov=symmetric(d.cov)),
        ),
        (
            stats.multivariate_t(),
            lambda d: ours.MultivariateStudentT(df=d.df, loc=d.loc, scale=symmetric(d.shape)),
        ),
        (
            stats.matrix_normal(),
            lambda d: ours.MatrixNormal(
                mean=d.mean, row_cov=symmetric(d.rowcov), column_cov=symmetric(d.colcov)
            ),
        ),
        (
            stats.matrix_t(df=1),
            lambda d: ours.MatrixStudentT(
                df=d.df + d.mean.shape[1] - 1,
                loc=d.mean,
                row_scale=symmetric(d.row_spread),
                column_scatter=symmetric(d.col_spread),
            ),
        ),
    ]
    return {type(instance): convert for instance, convert in table}


def symmetric(matrix: Array) -> Array:
    """The matrix made symmetric, if its asymmetry is too small to count as an error."""
    matrix = np.asarray(matrix, dtype=float)
    spread = np.sqrt(abs(np.diagonal(matrix, axis1=-2, axis2=-1)))
    allowed = VISIBLE_ERROR / 2 * spread[..., :, None] * spread[..., None, :]
    return (matrix + matrix.mT) / 2 if (abs(matrix - matrix.mT) <= allowed).all() else matrix


class Foreign:
    """A distribution that is not ours, whose parameters are therefore not known."""

    batch_shape: Shape = ()
    event_shape: Shape = ()
    discrete: bool
    #: Its shift. The bounds of its support are only good to an ulp of this.
    origin: Array | float = 0.0

    def components(self) -> Any:
        return self


class SciPyScalar(Foreign):
    """A batch of SciPy's distributions of one number, frozen or of the new kind."""

    def __init__(self, given: Any) -> None:
        self.given, self.frozen = given, hasattr(given, "rvs")
        self.batch_shape = np.shape(given.support()[0])
        self.support, self.cdf, self.mean = given.support, given.cdf, given.mean
        self.sd = given.std if self.frozen else given.standard_deviation
        self.ppf = given.ppf if self.frozen else given.icdf
        if self.frozen:
            self.discrete, self.origin = hasattr(given, "logpmf"), frozen_parameters(given)["loc"]
        else:
            # The new kind gives a mass an infinite density, and has no pmf once transformed.
            self.discrete = bool(np.all(given.pdf(given.median()) == np.inf))
        self.logpdf = given.logpmf if self.discrete else given.logpdf

    def sample(self, count: int, rng: Rng) -> Array:
        if self.frozen:
            return self.given.rvs((count, *self.batch_shape), random_state=rng)
        return self.given.sample(count, rng=rng)

    def var(self) -> Array:
        return self.sd() ** 2

    def entropy(self) -> Array:
        if self.discrete:
            return self.given.entropy()
        # SciPy's own is NaN for a normal that is truncated on one side.
        z, weights = roots_hermitenorm(64)
        kept = abs(z) < 8
        x = self.ppf(ndtr(z[kept]).reshape(-1, *[1] * len(self.batch_shape)))
        return -np.average(self.logpdf(x), axis=0, weights=weights[kept])

    def interval(self, prob: float) -> tuple[Array, Array]:
        return self.ppf(0.5 - prob / 2), self.ppf(0.5 + prob / 2)


class SciPyMultivariate(Foreign):
    def __init__(self, given: Any) -> None:
        self.given, self.discrete = given, hasattr(given, "logpmf")
        self.event_shape = np.shape(self.sample(2, np.random.default_rng(0)))[1:]

    def sample(self, count: int, rng: Rng) -> Array:
        return self.given.rvs(size=count, random_state=rng)

    def logpdf(self, x: Array) -> Array:
        # SciPy's multivariate distributions disagree on which axis counts the points.
        values = [self._one(event) for event in x.reshape(-1, *self.event_shape)]
        return np.reshape(values, x.shape[: x.ndim - len(self.event_shape)])

    def _one(self, event: Array) -> float:
        try:
            return float(
                np.squeeze((self.given.logpmf if self.discrete else self.given.logpdf)(event))
            )
        except ValueError:
            # Some raise where others give -inf.
            return -np.inf

    def components(self) -> Any:
        raise TypeError(
            f"the sampler test has no probability transform for a {type(self.given).__name__}: "
            'use method="density"'
        )


class Listed(Foreign):
    """Distributions of one number that are of several kinds, along a first axis."""

    def __init__(self, members: Sequence[Any]) -> None:
        self.members, self.discrete = members, members[0].discrete
        self.batch_shape = (len(members), *members[0].batch_shape)

    def __getattr__(self, method: str) -> Callable[..., Array]:
        pointwise = method in ("logpdf", "cdf", "ppf")
        if not (pointwise or method in ("mean", "sd", "var", "entropy", "support", "interval")):
            raise AttributeError(method)
        axis = -len(self.batch_shape)

        def each(*arguments: Array) -> Array:
            own = [arguments] * len(self.members)
            if pointwise:
                (x, _) = np.broadcast_arrays(*arguments, np.empty(self.batch_shape))
                own = [(column,) for column in np.moveaxis(x, axis, 0)]
            pairs = zip(self.members, own, strict=True)
            return np.stack([getattr(member, method)(*given) for member, given in pairs], axis)

        return each

    def sample(self, count: int, rng: Rng) -> Array:
        return np.stack([member.sample(count, rng=rng) for member in self.members], axis=1)


def _listed(members: list[Any], role: str) -> Any:
    first = members[0]
    if len({(m.batch_shape, m.event_shape, getattr(m, "discrete", False)) for m in members}) == 1:
        plain = isinstance(first, Distribution) and "members" not in first.stored
        if plain and all(type(member) is type(first) for member in members):
            return stack(members)
        if not first.event_shape:
            return Listed(members)
    raise TypeError(f"{role} lists distributions of different shapes or kinds, which do not stack")
