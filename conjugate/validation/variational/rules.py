"""Weighted points that stand for a distribution in an expectation.

In a conjugate model the log density is linear in each factor's sufficient statistics, so a few
points give its expectation exactly, if their weights reproduce the means of those statistics. The
points of one rule are typical, and those of a `wide` one reach far into the tails, where a term
such as |x| may have its corner. If the two agree, the log density is indeed linear. Weights may be
negative.
"""

from __future__ import annotations

from itertools import combinations, product
from math import comb
from typing import Any

import numpy as np
from scipy.special import digamma, ndtr, roots_hermitenorm

from conjugate import distributions as ours
from conjugate.families import Family
from conjugate.validation.findings import Declined
from conjugate.values import Array, Rng
from mcmc_models.results import Points

#: For each member of a batch: values (points, *batch, *event), and weights (points, *batch).
type Rule = tuple[Array, Array]

_TAIL, _MOST_VALUES = 1e-14, 2000
_TOO_MANY_VALUES = "a discrete factor has too many values to sum over"
# The points of a wide rule for vectors are drawn with about this many times the variance.
_WIDER = 30.0
# The most nodes of a product of Gauss-Hermite rules, and of one.
_MOST_NODES, _HIGHEST_ORDER = 5000, 64


def rule_for(distribution: Any, rng: Rng, order: int = 0, wide: bool = False) -> Rule:
    """A rule that matches the sufficient statistics or, with an `order`, a quadrature rule."""
    d = distribution
    if (
        order
        and d.event_shape
        and not isinstance(d, ours.Multinomial)
        and not (isinstance(d, ours.MultivariateNormal) and d.event_shape[0] <= 4)
    ):
        raise Declined(
            f"the model is not conjugate in a {type(d).__name__} factor of shape {d.event_shape}, "
            "and quadrature serves only numbers and normal vectors of up to four entries"
        )
    if isinstance(d, ours.MultivariateNormal):
        return _normal(d.loc, d.factor, rng, order, wide)
    if isinstance(d, ours.Wishart):
        return _wishart(d, rng, wide)
    if isinstance(d, ours.InverseWishart):
        values, weights = _wishart(d.inverse(), rng, wide)
        return np.linalg.inv(values), weights
    if isinstance(d, ours.Dirichlet):
        flatter = d.with_stored(alpha=d.alpha / _WIDER) if wide else d
        x = _tamed(flatter, "alpha").sample(2 * d.event_shape[0] + 4, rng=rng)
        means = digamma(d.alpha) - digamma(d.alpha.sum(axis=-1, keepdims=True))
        return x, _matching(np.log(x) - means)
    if isinstance(d, ours.Multinomial):
        return _multinomial(d)
    if d.event_shape:
        raise Declined(f"expectations under a {type(d).__name__} are not supported")
    if d.discrete:
        lower, upper = np.maximum(d.support()[0], d.ppf(_TAIL)), d.ppf(1 - _TAIL)
        if not np.max(upper - lower) < _MOST_VALUES:
            raise Declined(_TOO_MANY_VALUES)
        x = np.minimum(np.add.outer(np.arange(np.max(upper - lower) + 1), lower), upper + 1)
        return np.minimum(x, upper), np.where(x <= upper, np.exp(d.logpdf(x)), 0.0)
    if not order and (rule := _matched_scalar(d, rng, wide)):
        return rule
    z, weights = roots_hermitenorm(min(order, _HIGHEST_ORDER) or 40 + rng.integers(20))
    if order > _HIGHEST_ORDER:
        # Gauss-Hermite's nodes would spread out. Even spacing does better at a corner.
        z = np.linspace(-12, 12, order) + rng.uniform(-12, 12) / order
        weights = np.exp(-(z**2) / 2)
    # Rules end at different places, so that they differ if the tails that they leave out matter.
    normal = isinstance(d, ours.Normal)
    kept, shape = abs(z) < 7 + wide + 4 * normal, (-1, *[1] * len(d.batch_shape))
    scores = z[kept].reshape(shape)
    x = d.loc + d.scale * scores if normal else d.ppf(ndtr(scores))
    return x, np.broadcast_to((weights[kept] / weights[kept].sum()).reshape(shape), x.shape)


def _matched_scalar(d: Any, rng: Rng, wide: bool) -> Rule | None:
    """The matching rule of a normal, beta, gamma or inverse gamma distribution, or else None."""
    if isinstance(d, ours.Normal):
        values, weights = _normal(d.loc[..., None], d.scale[..., None, None], rng, 0, wide)
        return values[..., 0], weights
    z = np.array([-6, -1, 0, 1, 6] if wide else [-1.3, 0, 1.3]) + rng.uniform(-0.2, 0.2)
    levels = ndtr(z).reshape(-1, *[1] * len(d.batch_shape))
    if isinstance(d, ours.Beta):
        x, total = (
            _tamed(d, "alpha", "beta").ppf(levels).clip(max=1 - 1e-12),
            digamma(d.alpha + d.beta),
        )
        centred = [np.log(x) - digamma(d.alpha) + total, np.log1p(-x) - digamma(d.beta) + total]
    elif isinstance(d, ours.Gamma | ours.InverseGamma):
        standard = _tamed(ours.Gamma(shape=d.shape, rate=1), "shape").ppf(levels)
        # Points far above the mean would need large weights that cancel.
        standard[:-1] *= np.minimum(d.shape, 1.0)
        x = standard / d.rate if isinstance(d, ours.Gamma) else d.scale / standard
        centred = [standard - d.shape, np.log(standard) - digamma(d.shape)]
    else:
        return None
    return x, _matching(np.stack(centred, axis=-1), np.where(abs(z) < 2, 1.0, 0.05))


def _tamed(d: Any, *shapes: str) -> Any:
    """The distribution with no shape below 1, to take points from.

    With a tiny shape, most of its own points would underflow. Any points serve for a matching rule.
    """
    return d.with_stored(
        **{name: np.maximum(x, 1.0) for name, x in d.stored.items() if name in shapes}
    )


def _multinomial(d: ours.Multinomial) -> Rule:
    """Every way to share out each member's trials, with its probability."""
    (size,), most = d.event_shape, int(d.trials.max())
    if comb(most + size - 1, size - 1) > _MOST_VALUES:
        raise Declined(_TOO_MANY_VALUES)
    bars = np.array(list(combinations(range(most + size - 1), size - 1)))
    x = np.diff(bars, prepend=-1, append=most + size - 1) - 1.0
    x = x.reshape(len(x), *[1] * len(d.batch_shape), size) + np.zeros(d.p.shape)
    x[..., -1] -= most - d.trials
    return x, np.exp(d.logpdf(x))


def _matching(centred: Array, sizes: Array | float = 1.0) -> Array:
    """The weights of least norm that sum to 1 and give each of the `centred` statistics mean 0.

    `centred` has the shape (points, *batch, statistics). A small one of `sizes` keeps a
    point's weight small.
    """
    centred = centred / np.linalg.norm(centred, axis=0)
    design = np.moveaxis(np.concatenate([np.ones_like(centred[..., :1]), centred], axis=-1), 0, -1)
    weights = sizes * np.linalg.pinv(design * sizes)[..., 0]
    if not np.allclose(np.matvec(design, weights), np.eye(design.shape[-2])[0], rtol=0, atol=1e-6):
        raise Declined("a factor is too extreme for its expectations to be found")
    return np.moveaxis(weights, -1, 0)


def _normal(mean: Array, factor: Array, rng: Rng, order: int, wide: bool) -> Rule:
    """A Gauss-Hermite rule of about this order, or with none, a rule that matches two moments."""
    size = mean.shape[-1]
    order = min(order, int(_MOST_NODES ** (1 / size) * order / _HIGHEST_ORDER))
    if order:
        nodes, each = roots_hermitenorm(order)
        z = np.array(list(product(nodes, repeat=size)))
        weights = np.prod(list(product(each / each.sum(), repeat=size)), axis=1)
    else:
        radius, axes = rng.uniform(1, 2) + 6 * wide, np.linalg.qr(rng.normal(size=(size, size))).Q
        z = radius * np.sqrt(size) * np.vstack([np.zeros(size), axes, -axes])
        weights = np.r_[1 - radius**-2, np.full(2 * size, 0.5 / size / radius**2)]
    batch = np.broadcast_shapes(mean.shape[:-1], factor.shape[:-2])
    values = mean + np.vecmat(z.reshape(len(z), *[1] * len(batch), size), factor)
    return values, np.broadcast_to(weights.reshape(-1, *[1] * len(batch)), values.shape[:-1])


def _wishart(d: Any, rng: Rng, wide: bool) -> Rule:
    """A rule that matches the mean of a Wishart matrix and of its log determinant."""
    size = d.event_shape[0]
    # With few degrees of freedom, its own draws would be all but singular.
    df = np.maximum(d.df / _WIDER**wide, size + 1.0)
    x = d.with_stored(df=df).sample(size * (size + 1) // 2 + 6, rng=rng)
    x = x * (d.df / df)[..., None, None]
    log_det = digamma((d.df[..., None] - np.arange(size)) / 2).sum(axis=-1)
    log_det = log_det + np.linalg.slogdet(2 * d.scale).logabsdet
    centred = (
        (x - d.mean())[..., *np.triu_indices(size)],
        (np.linalg.slogdet(x)[1] - log_det)[..., None],
    )
    return x, _matching(np.concatenate(centred, axis=-1))


def joint_rule(family: Family, rng: Rng, wide: bool) -> tuple[Points, Array]:
    """The rule of a location and its scale: the scale's rule, times the location's given it."""
    location, scale = family.unknowns
    scales, outer = rule_for(family.marginal(scale), rng, wide=wide)
    locations, inner = rule_for(family.conditional(**{scale: scales}), rng, wide=wide)
    scales = np.broadcast_to(scales, (len(inner), *scales.shape))
    flat = [x.reshape(-1, *x.shape[2:]) for x in (locations, scales, inner * outer)]
    return {location: flat[0], scale: flat[1]}, flat[2]
