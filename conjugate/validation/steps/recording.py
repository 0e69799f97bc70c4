"""The distribution of a function's draw, from the calls that it makes to its generator.

The calls' results are replaced by chosen values, which shows how the function maps them.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import stats

from conjugate.distributions import (
    Categorical,
    Dirichlet,
    LogNormal,
    MultivariateNormal,
    Normal,
    Uniform,
)
from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.recognition.elements import MAX_ENUMERATED
from conjugate.validation.steps.labels import probabilities
from conjugate.validation.user_function import ClaimError
from conjugate.values import Array, Rng, Shape
from conjugate.values import triangular as tri
from mcmc_models.density.unknowns import Unknown

# A standard normal draw is replaced by a value this large, so that differences of the results
# keep their digits, and so that any clipping shows.
_FAR = 2.0**20
_MOST_COUPLED, _CLOSE = 400, 1e-11
_MIXED_CHOICES = 24
# For each method of the generator: SciPy's distribution, its shape parameters, and its scale.
# The scale is None for a discrete distribution.
_SCALARS: dict[str, Callable[..., Any]] = {
    "standard_gamma": lambda a: (stats.gamma, (a,), 1.0),
    "beta": lambda a, b: (stats.beta, (a, b), 1.0),
    "wald": lambda mean, scale: (stats.invgauss, (mean / scale,), scale),
    "poisson": lambda rate: (stats.poisson, (rate,), None),
    "binomial": lambda n, p: (stats.binom, (n, p), None),
}
_RECIPROCALS = {"standard_gamma": stats.invgamma, "wald": stats.recipinvgauss}


class NotRecorded(Exception):
    """The draw is no simple function of calls of one kind, so only its values can be tested."""


class Recorder(np.random.Generator):
    """A generator that records its calls, and returns `values` in place of its first draws.

    The methods below draw from `source`. Any other method advances this generator's own state,
    which is how a call that was not recorded is detected.
    """

    def __init__(self, source: Rng, values: ArrayLike = ()) -> None:
        super().__init__(np.random.PCG64(source.integers(2**63)))
        self.source, self.values, self.before = source, np.ravel(values), self.bit_generator.state
        self.calls: list[tuple[str, list[Array]]] = []
        self.drawn: list[Array] = []

    def _call(self, method: str, parameters: list[Array], drawn: ArrayLike) -> Any:
        start, drawn = sum(map(np.size, self.drawn)), np.asarray(drawn)
        if start + drawn.size <= len(self.values):
            drawn = self.values[start : start + drawn.size].reshape(drawn.shape).astype(drawn.dtype)
        self.calls.append((method, parameters))
        self.drawn.append(drawn.copy())
        return drawn[()]

    def _scalar(self, method: str, size: Any, *parameters: Any) -> Any:
        drawn = getattr(self.source, method)(*parameters, size=size)
        each = [np.broadcast_to(x, np.shape(drawn)).astype(float).ravel() for x in parameters]
        return self._call(method, each, drawn)

    def standard_normal(self, size: Any = None) -> Any:  # type: ignore[override]
        return self._scalar("standard_normal", size)

    def random(self, size: Any = None, *more: Any, **others: Any) -> Any:
        if more or others:
            return super().random(size, *more, **others)
        drawn = self._call("random", [], self.source.random(size))
        return float(drawn) if size is None else drawn

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        shape = np.shape(self.source.uniform(low, high, size))
        return low + np.subtract(high, low) * self.random(shape)

    def standard_gamma(self, shape: Any, size: Any = None) -> Any:  # type: ignore[override]
        return self._scalar("standard_gamma", size, shape)

    def beta(self, a: Any, b: Any, size: Any = None) -> Any:
        return self._scalar("beta", size, a, b)

    def wald(self, mean: Any, scale: Any, size: Any = None) -> Any:
        return self._scalar("wald", size, mean, scale)

    def poisson(self, lam: Any = 1.0, size: Any = None) -> Any:
        return self._scalar("poisson", size, lam)

    def binomial(self, n: Any, p: Any, size: Any = None) -> Any:
        return self._scalar("binomial", size, n, p)

    def normal(self, loc: Any = 0.0, scale: Any = 1.0, size: Any = None) -> Any:
        shape = np.shape(self.source.normal(loc, scale, size))
        return loc + np.multiply(scale, self.standard_normal(shape))

    def gamma(self, shape: Any, scale: Any = 1.0, size: Any = None) -> Any:
        own = np.shape(self.source.gamma(shape, scale, size))
        return np.multiply(scale, self.standard_gamma(shape, own))

    def exponential(self, scale: Any = 1.0, size: Any = None) -> Any:
        return self.gamma(1.0, scale, size)

    def chisquare(self, df: Any, size: Any = None) -> Any:
        return self.gamma(np.divide(df, 2), 2.0, size)

    def dirichlet(self, alpha: Any, size: Any = None) -> Any:
        drawn = self.source.dirichlet(alpha, size)
        rows = np.broadcast_to(alpha, drawn.shape).reshape(-1, drawn.shape[-1])
        return self._call("dirichlet", [rows], drawn)

    def choice(self, a: Any, size: Any = None, *more: Any, p: Any = None, **others: Any) -> Any:
        count = len(a) if np.ndim(a) else a
        if size is not None or np.ndim(a) > 1 or count > MAX_ENUMERATED:
            return super().choice(a, size, *more, **others | ({} if p is None else {"p": p}))
        drawn = self.source.choice(count, p=p)
        place = self._call("choice", [np.array([np.ones(count) if p is None else p], float)], drawn)
        return np.asarray(a)[place] if np.ndim(a) else place


def recorded(draw: Callable[[Rng], Any], unknown: Unknown) -> Any:
    """The distribution of `draw(rng)`, which is a value of `unknown`. Raises `NotRecorded`."""
    source, shape = np.random.default_rng(0), unknown.shape

    def run(values: ArrayLike = ()) -> tuple[Recorder, Array]:
        result = np.asarray(draw(recorder := Recorder(source, values)), dtype=float).ravel()
        if recorder.bit_generator.state != recorder.before or result.size != unknown.size:
            raise NotRecorded
        return recorder, result

    first, _ = run()
    if len({method for method, _ in first.calls}) != 1:
        raise NotRecorded

    def mapped(values: Array) -> Array:
        """The function's result when its calls to the generator return these values."""
        recorder, result = run(values)
        same = len(recorder.calls) == len(first.calls) and all(
            a[0] == b[0] and all(map(np.array_equal, a[1], b[1]))
            for a, b in zip(recorder.calls, first.calls, strict=True)
        )
        if not same:
            raise NotRecorded
        return result

    method, drawn = first.calls[0][0], np.concatenate([np.ravel(x) for x in first.drawn])
    if method == "standard_normal":
        try:
            return _normal(mapped, len(drawn), shape, source)
        except (NotRecorded, ImpossibleParameters, ClaimError):
            if (exponentiated := _log_normal(mapped, len(drawn), shape, source)) is not None:
                return exponentiated
            raise
    if drawn.size != unknown.size:
        raise NotRecorded
    if method == "random":
        return (_by_uniforms if unknown.discrete else _uniform)(mapped, unknown, source)
    parameters = [np.concatenate(each) for each in zip(*(c[1] for c in first.calls), strict=True)]
    if method in _SCALARS:
        return _scalar(method, mapped, [x.reshape(shape) for x in parameters], source)
    (rows,) = parameters
    if method == "choice":
        return _chosen(mapped, rows, unknown, source)
    found = Dirichlet(alpha=rows.reshape(shape))
    if not all(np.array_equal(mapped(x), x.ravel()) for x in found.sample(4, rng=source)):
        raise NotRecorded
    return found


def _by_uniforms(mapped: Callable[[Array], Array], unknown: Unknown, rng: Rng) -> Categorical:
    def label(u: Array) -> Array:
        try:
            return mapped(u)
        except ClaimError:
            # A search may run off the end of probabilities that round to a sum below 1.
            return np.full(len(u), np.nan)

    if (p := probabilities(label, unknown.size, unknown.labels, rng)) is None:
        raise NotRecorded
    return Categorical(p=p.reshape(*unknown.shape, -1))


def _uniform(mapped: Callable[[Array], Array], unknown: Unknown, rng: Rng) -> Uniform:
    """The distribution of a result that shifts and scales each uniform number."""
    start, end = (mapped(np.full(unknown.size, u)) for u in (0.0, 1.0))
    for u in rng.random((_MIXED_CHOICES, unknown.size)):
        if not np.all(abs(mapped(u) - start - u * (end - start)) < _CLOSE * abs(end - start)):
            raise NotRecorded
    lower, upper = np.sort([start, end], axis=0).reshape(2, *unknown.shape)
    return Uniform(lower=lower, upper=upper)


def _chosen(mapped: Callable[[Array], Array], p: Array, unknown: Unknown, rng: Rng) -> Any:
    """The distribution of whole numbers that each depend on one choice, with a row of `p`."""
    count, options = p.shape
    values = np.array([mapped(np.full(count, k)) for k in range(options)])
    mixed = rng.integers(options, size=(_MIXED_CHOICES * (count > 1), count))
    apart = all(np.array_equal(mapped(x), values[x, np.arange(count)]) for x in mixed)
    least = min(values.min(), 0) if unknown.labels else values.min()
    span = max(values.max() - least + 1, unknown.labels, 2)
    if not (unknown.discrete and apart and (values % 1 == 0).all() and span <= MAX_ENUMERATED):
        raise NotRecorded
    masses = np.zeros((count, int(span)))
    np.add.at(masses, (np.arange(count), (values - least).astype(int)), p.T / p.sum(axis=1))
    found = Categorical(p=masses.reshape(*unknown.shape, -1))
    return found.shifted(least) if least else found


def _normal(mapped: Callable[[Array], Array], count: int, shape: Shape, rng: Rng) -> Any:
    """The distribution of `mapped` at `count` standard normals, if `mapped` is affine."""
    mean, tried = mapped(np.zeros(count)), rng.normal(size=(4, count)) * [[1], [1], [3], [9]]

    def explains(change: Callable[[Array], Array]) -> bool:
        pairs = ((mapped(x), change(x)) for x in [*tried, *-tried])
        return all(
            np.all(abs(y - mean - d) <= _CLOSE * (abs(mean) + abs(d).max())) for y, d in pairs
        )

    sd = (mapped(np.full(count, _FAR)) - mean) / _FAR
    if not np.isfinite(mean + sd).all():
        raise ImpossibleParameters
    if count == len(mean) and sd.all() and explains(lambda x: sd * x):
        return Normal(mean=mean.reshape(shape), sd=abs(sd).reshape(shape))
    if not len(mean) <= count <= _MOST_COUPLED:
        raise NotRecorded
    rows = np.array([mapped(x) - mean for x in _FAR * np.eye(count)]) / _FAR
    if not (explains(lambda x: x @ rows) and (factor := tri.factor_of_rows(rows)).diagonal().all()):
        raise NotRecorded
    if len(mean) == 1:
        return Normal(mean=mean.item(), sd=factor.item())
    return MultivariateNormal.from_stored(loc=mean, factor=factor)


def _log_normal(
    mapped: Callable[[Array], Array], count: int, shape: Shape, rng: Rng
) -> LogNormal | None:
    """The distribution of `mapped` at standard normals, if its logarithm is affine in each."""
    if count != np.prod(shape):
        return None
    mu, tried = np.log(mapped(np.zeros(count))), rng.normal(size=(6, count)) * 3.0 ** np.c_[0:3:0.5]
    sigma = np.log(mapped(np.ones(count))) - mu
    gaps = (np.log(mapped(x)) - mu - sigma * x for x in [*tried, *-tried])
    if not (sigma.all() and all(np.all(abs(gap) < _CLOSE * (1 + abs(mu))) for gap in gaps)):
        return None
    return LogNormal(mu=mu.reshape(shape), sigma=abs(sigma).reshape(shape))


def _scalar(
    method: str, mapped: Callable[[Array], Array], parameters: list[Array], rng: Rng
) -> Any:
    """The distribution of a result that shifts, scales or inverts each draw of `method`."""
    family, shapes, unit = _SCALARS[method](*parameters)
    base = family(*shapes) if unit is None else family(*shapes, scale=unit)
    shape = parameters[0].shape
    x = base.rvs((6, *shape), random_state=rng) * 1.0
    if unit is not None:
        # Two values lie far into the tails, where any clipping of the draw would show.
        x[0], x[1] = x.min(axis=0) * 1e-6, 1 - 1e-9 if method == "beta" else x.max(axis=0) * 30
        x = np.maximum(x, 1e-150)
    y = np.reshape([mapped(each) for each in x], x.shape)

    def candidates() -> Iterator[tuple[Array, Callable[[], Any]]]:
        """Yield each simple map's values at `x`, with the distribution that it would imply."""
        if unit is None:
            yield x + y[0] - x[0], lambda: family(*shapes, loc=y[0] - x[0])
            return
        slope = y[1] / x[1]
        yield abs(slope) * x, lambda: family(*shapes, scale=slope * unit)
        if method in _RECIPROCALS:
            product = y[1] * x[1]
            yield abs(product) / x, lambda: _RECIPROCALS[method](*shapes, scale=product / unit)
        slope = (y[1] - y[0]) / (x[1] - x[0])
        origin = y[0] - slope * x[0]
        yield origin + abs(slope) * x, lambda: family(*shapes, loc=origin, scale=slope * unit)

    for expected, distribution in candidates():
        if np.allclose(y, expected, rtol=_CLOSE, atol=0):
            return distribution()
    raise NotRecorded
