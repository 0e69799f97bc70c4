"""One face for claimed distributions: ours, SciPy's frozen ones, and SciPy's new kind."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numpy as np

from conjugate import distributions
from conjugate.distributions.base import Distribution
from conjugate.values import Array, Rng

# SciPy finds these masses from differences of log gammas, which lose digits as the parameters grow.
# A count cannot be nudged to measure that loss, so the parameters are judged by our own formulas.
_COUNTS: dict[str, Callable[..., Any]] = {
    "betabinom": lambda n, a, b: distributions.BetaBinomial(trials=n, alpha=a, beta=b),
    "betanbinom": lambda n, a, b: distributions.BetaNegativeBinomial(r=n, alpha=a, beta=b),
    "binom": lambda n, p: distributions.Binomial(trials=n, p=p),
    "hypergeom": lambda M, n, N: distributions.Hypergeometric(population=M, marked=n, trials=N),
    "nbinom": lambda n, p: distributions.NegativeBinomial(r=n, odds=np.divide(1 - p, p)),
    "poisson": lambda mu: distributions.Poisson(rate=mu),
}


def frozen_parts(law: Any) -> tuple[str, dict[str, Array]]:
    """The name and parameters of a frozen SciPy law of one number. Any other law has neither."""
    # SciPy has no documented way to these: `dist`, `args` and `kwds` are all that it keeps.
    if not hasattr(law, "kwds"):
        return "", {}
    names = [*(law.dist.shapes or "").replace(",", " ").split(), "loc", "scale"]
    given = {"loc": 0.0, **dict(zip(names, law.args, strict=False)), **law.kwds}
    return law.dist.name, {name: np.asarray(value, float) for name, value in given.items()}


class ClaimedLaw:
    """Values have the shape `(m, *batch, *event)`, whichever library the distribution is from."""

    def __init__(self, law: Any, name: str) -> None:
        self.law = law
        self.ours = isinstance(law, Distribution)
        self.frozen = hasattr(law, "rvs") or (hasattr(law, "logpmf") and not hasattr(law, "icdf"))
        # An unfrozen SciPy distribution, such as `scipy.stats.beta` itself, is callable.
        if callable(law) or not (self.ours or self.frozen or hasattr(law, "icdf")):
            raise TypeError(
                f"{name} is a {type(law).__name__}, but must be a distribution with its "
                "parameters: one of conjugate.distributions, or of scipy.stats"
            )

    @property
    def discrete(self) -> bool:
        if self.ours:
            return bool(getattr(self.law, "discrete", False))
        if self.frozen:
            return hasattr(self.law, "logpmf")
        # The new kind gives a point of mass an infinite density. Its transformed laws have no pmf.
        return bool(np.all(self.law.pdf(self.law.median()) == np.inf))

    def logpdf(self, x: Array) -> Array:
        """The log density or mass of each event."""
        method = self.law.logpmf if not self.ours and self.discrete else self.law.logpdf
        with np.errstate(all="ignore"):
            name, parameters = frozen_parts(self.law)
            if name in _COUNTS:
                loc = parameters.pop("loc")
                # For parameters that ours refuse, SciPy has its own answer, which is mostly NaN.
                with suppress(ValueError):
                    return np.asarray(_COUNTS[name](**parameters).logpdf(x - loc))
            if self.frozen and not hasattr(self.law, "support"):
                # SciPy's multivariate laws disagree on which axis counts the points.
                return np.array([method(point) for point in x])
            return np.asarray(method(x))

    def sample(self, count: int, rng: Rng) -> Array:
        if not self.frozen:
            return self.law.sample(count, rng=rng)
        batch = np.shape(self.law.support()[0]) if hasattr(self.law, "support") else None
        return self.law.rvs(count if batch is None else (count, *batch), random_state=rng)
