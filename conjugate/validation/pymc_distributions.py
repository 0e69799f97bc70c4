"""Claims that are stated as PyMC's own distributions, such as `pm.Gamma.dist(3, 2)`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size

from conjugate import distributions as ours
from conjugate.distributions import Distribution
from conjugate.validation.distributions import Foreign, ImpossibleParameters
from conjugate.validation.findings import Declined
from conjugate.values import Array, Rng
from mcmc_models.density.graph import draw
from mcmc_models.density.unknowns import has_point_masses
from mcmc_models.distributions import InverseWishart
from mcmc_models.graphs.evaluation import Evaluator
from mcmc_models.graphs.rebuilding import fix_shapes, open_inner_graphs, rebuild, widen
from mcmc_models.results import Tensor

# Each takes the parameters in the form in which PyMC's random variable holds them.
_OURS: dict[type[pm.Distribution], Callable[..., Distribution]] = {
    pm.Bernoulli: lambda p: ours.Bernoulli(p=p),
    pm.Beta: lambda a, b: ours.Beta(alpha=a, beta=b),
    pm.Binomial: lambda n, p: ours.Binomial(trials=n, p=p),
    pm.Categorical: lambda p: ours.Categorical(p=p),
    pm.Dirichlet: lambda a: ours.Dirichlet(alpha=a),
    pm.Exponential: lambda scale: ours.Gamma(shape=1, rate=1 / scale),
    pm.Gamma: lambda a, scale: ours.Gamma(shape=a, rate=1 / scale),
    pm.InverseGamma: lambda a, scale: ours.InverseGamma(shape=a, scale=scale),
    pm.MvNormal: lambda mean, cov: ours.MultivariateNormal(mean=mean, cov=(cov + cov.mT) / 2),
    pm.Normal: lambda mean, sd: ours.Normal(mean=mean, sd=sd),
    pm.Poisson: lambda rate: ours.Poisson(rate=rate),
    InverseWishart: lambda df, scatter: ours.InverseWishart(df=df, scatter=scatter),
}


def _converter(rv: Tensor) -> Callable[..., Distribution] | None:
    return next((f for kind, f in _OURS.items() if type(rv.owner.op) is kind.rv_type), None)


def from_pymc(rv: Tensor, role: str) -> Distribution:
    """The same distribution as one of ours. Impossible parameters raise a ValueError."""
    if rv.owner is None or (convert := _converter(rv)) is None:
        raise TypeError(f"{role} is one of PyMC's that we do not have: state it as SciPy's")
    parameters = [x.astype("float64") for x in rv.owner.op.dist_params(rv.owner)]
    return convert(*Evaluator([], parameters).values())


class PyMCDistribution(Foreign):
    """One of PyMC's that is not among ours. Its support is not known, but it can be drawn from."""

    def __init__(self, rv: Tensor) -> None:
        self.rv, self.discrete = rv, not rv.dtype.startswith("float")
        if not hasattr(rv.owner.op, "ndim_supp"):
            raise Declined("a proposal from PyMC must be one distribution, not an expression")
        if not self.discrete and has_point_masses(rv):
            raise Declined("a proposal must have a density, but this one has point masses")
        (shape,) = Evaluator(
            [], rebuild([pt.as_tensor(tuple(rv.shape), dtype="int64")], fix_shapes)
        ).values()
        rank = rv.ndim - rv.owner.op.ndim_supp
        self.batch_shape, self.event_shape = (
            tuple(shape[:rank].tolist()),
            tuple(shape[rank:].tolist()),
        )

    def support(self) -> tuple[float, float]:
        return -np.inf, np.inf

    def sample(self, count: int, rng: Rng) -> Array:
        many = change_dist_size(self.rv, count, expand=True)
        try:
            return draw(Evaluator([], [many]), {}, rng)[0]
        except NotImplementedError:
            raise Declined("PyMC cannot draw from that distribution") from None
        except ValueError as error:
            raise ImpossibleParameters from error

    def logpdf(self, x: Array) -> Array:
        value = pt.tensor(dtype="int64" if self.discrete else "float64", shape=x.shape[1:])
        graph = rebuild(rebuild([pm.logp(self.rv, value)], open_inner_graphs), widen)
        return Evaluator([value], graph).values(x)[0]


def is_foreign(given: Any) -> bool:
    """Whether it is one of PyMC's distributions that `from_pymc` does not convert."""
    return isinstance(given, pt.TensorVariable) and bool(given.owner) and not _converter(given)


def log_density_of(given: Any) -> Callable[[Array], float] | None:
    """The log density of a distribution from which draws are slow or unknown. Otherwise None."""
    if is_foreign(given):
        evaluators: list[Evaluator] = []

        def log_density(x: Array) -> float:
            if not evaluators:
                value = pt.tensor(dtype=given.dtype, shape=np.shape(x))
                evaluators.append(Evaluator([value], [pm.logp(given, value).sum()]))
            if (found := float(evaluators[0].values(np.asarray(x)[None])[0][0])) == np.inf:
                raise OverflowError("PyMC's normalising constant has underflowed")
            return found

        return log_density
    # Without these methods of its own, SciPy draws by inverting a numerical integral.
    own = [c for c in type(getattr(given, "dist", None)).__mro__ if c.__name__[:3] != "rv_"]
    if hasattr(given, "dist") and not any({"_rvs", "_ppf"} & vars(c).keys() for c in own):
        method = given.logpdf if hasattr(given.dist, "pdf") else given.logpmf
        return lambda x: float(np.sum(method(x)))
    return None
