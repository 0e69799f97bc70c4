"""The distribution of each element of an unknown given all else, where it has a known form."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import digamma, softmax

from conjugate.distributions.base import Distribution
from conjugate.distributions.beta_binomial import BetaBinomial
from conjugate.distributions.categorical import Categorical
from conjugate.validation.exact.parameters import difference_of, entry_errors, kind_of
from conjugate.validation.findings import VISIBLE_ERROR
from conjugate.validation.recognition.forms import FORMS, Form
from conjugate.validation.recognition.simplex import exponents_by_gradient
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.slices import Slice
from mcmc_models.density.unknowns import Space
from mcmc_models.results import EPSILON, Points

_ROUNDS = 3
_LONG_STEPS = np.array([1, 3, 1e2, 1e6, 1e16])
# A residual of this many rounding errors rules a form out. The density test judges closer calls.
_MISFIT = 1e3
# About the most pairs of entries that are tried for a tie.
_MOST_TRADED = 500
#: The most values of an integer that are weighed one by one.
MAX_ENUMERATED = 10_000


@dataclass(frozen=True)
class Fit:
    """The form that each element of an unknown appears to have."""

    #: Its batch is the unknown's elements.
    distribution: Distribution
    #: A value of the unknown well inside the distribution's bulk.
    centre: Array
    #: Whether rounding leaves every parameter good to `VISIBLE_ERROR`.
    sharp: bool = True
    #: The form, unless the unknown is discrete.
    form: Form[Any] | None = None


def fit_elements(line: Slice, rng: Rng, earlier: Fit | None = None) -> Fit | None:
    """The first form that fits each element given the rest, on which it may still depend.

    After an `earlier` fit at another state, only its form is tried.
    """
    for fit in [_beta_binomial, _enumerated] if line.unknown.discrete else []:
        # Impossible parameters raise, and mean that the form does not fit.
        with suppress(ValueError):
            return _in_shape(fit(line), line)
    for form in [earlier.form] if earlier and earlier.form else FORMS.get(line.unknown.space, ()):
        with suppress(ValueError):
            return _in_shape(_regressed(form, line, rng), line)
    return None


def is_quadratic(density: Density, state: Points, rng: Rng) -> bool:
    """Whether the log density is a concave quadratic along one random line through `state`.

    That takes a few evaluations however many entries there are, and rules out nearly everything
    that is not normal.
    """
    if any(unknown.space is not Space.REAL for unknown in density.unknowns.values()):
        return False
    t, points = np.r_[-_LONG_STEPS, 0, _LONG_STEPS][:, None], {}
    for name, unknown in density.unknowns.items():
        direction = np.maximum(abs(state[name]), 1) * rng.normal(size=unknown.shape)
        points[name] = state[name] + np.multiply.outer(t[:, 0], direction)
    values, errors = density(points)
    try:
        slopes, _ = _regress(np.stack([t, -(t**2)], axis=-1), values[:, None], errors[:, None], rng)
    except ValueError:
        return False
    return bool(slopes[0, 1] > 0)


def _in_shape(fit: Fit, line: Slice) -> Fit:
    distribution = fit.distribution[np.arange(len(line.base)).reshape(line.batch)]
    centre = np.reshape(fit.centre, line.unknown.shape).astype(line.unknown.dtype)
    return Fit(distribution, centre, fit.sharp, fit.form)


def _regressed[D: Distribution](form: Form[D], line: Slice, rng: Rng) -> Fit:
    if (centre := form.first_centre(line)) is None:
        raise ValueError("the support differs")
    for done in range(1, _ROUNDS + 1):
        slopes, perturbed = exponents_by_gradient(line, rng) or _slopes(form, line, centre, rng)
        distribution = form.distribution(slopes, centre)
        sharp = _agrees(distribution, partial(form.distribution, perturbed, centre))
        centre = form.centre(distribution)
        if sharp and done > 1:
            break
    return Fit(distribution, centre, sharp, form)


def _slopes[D: Distribution](
    form: Form[D], line: Slice, centre: Array, rng: Rng
) -> tuple[Array, Array]:
    x = form.points(centre, rng)
    columns = [s.reshape(*x.shape[:2], -1) for s in form.statistics(x, centre)]
    return _regress(np.concatenate(columns, axis=-1), *line.lines(x), rng)


def _regress(statistics: Array, values: Array, errors: Array, rng: Rng) -> tuple[Array, Array]:
    """Each element's slopes by weighted least squares, and the same plus standard errors."""
    if ((values == -np.inf) & (errors == 0)).any():
        raise ValueError("the support differs")
    known = (np.isfinite(values) & np.isfinite(errors) & np.isfinite(statistics).all(axis=-1)).T
    if (known.sum(axis=1) < statistics.shape[-1] + 3).any():
        raise ValueError("too few points have a density")
    design = np.concatenate([np.ones((*values.shape, 1)), statistics], axis=-1).swapaxes(0, 1)
    design, y = np.where(known[..., None], design, 0.0), np.where(known, values.T, 0.0)
    noise = np.where(known, errors.T + EPSILON * (1 + abs(y)), np.inf)
    for _ in range(2):
        weighted = design / noise[..., None]
        lengths = np.linalg.norm(weighted, axis=1, keepdims=True)
        inverse = np.linalg.pinv(weighted / lengths, rcond=1e-15) / lengths.mT / noise[:, None]
        fitted = np.matvec(inverse, y)
        fitted += np.matvec(inverse, y - np.matvec(design, fitted))
        # The statistics round too, by an amount that only a first fit can tell.
        noise = noise + EPSILON * np.matvec(abs(design), abs(fitted))
    if not (abs(y - np.matvec(design, fitted)) <= _MISFIT * noise).all():
        raise ValueError("the form does not fit")
    spread = np.linalg.norm(inverse * np.where(known, noise, 0.0)[:, None], axis=-1)
    return fitted[:, 1:], (fitted + spread * rng.choice([-1, 1], spread.shape))[:, 1:]


def _agrees(distribution: Distribution, other: Callable[[], Distribution]) -> bool:
    """Whether the parameters of the two differ by less than an error that a check must see."""
    try:
        perturbed = other().params
    except ValueError:
        return False
    for name, actual in distribution.params.items():
        gap = abs(difference_of(kind_of(distribution, name), perturbed[name], actual))
        beyond_storing = np.maximum(gap - 4 * EPSILON * abs(actual), 0.0)
        if not entry_errors(distribution, name, actual, beyond_storing).max() <= VISIBLE_ERROR:
            return False
    return True


def _beta_binomial(line: Slice) -> Fit:
    """A shifted beta-binomial, as that prior becomes after sampling without replacement."""
    if line.unknown.labels:
        raise ValueError("labels have no order")
    lower, upper = line.bounds()
    n = upper - lower
    if not ((n > 1) & (n < np.inf)).all():
        raise ValueError("the range is too short, or endless")
    # The ratios of neighbouring masses at the two ends give two linear equations.
    ends, _ = line.lines(np.stack([lower, lower + 1, upper - 1, upper]))
    first, last = np.exp(ends[1] - ends[0]) / n, np.exp(ends[2] - ends[3]) / n
    alpha, beta = (n - 1) * np.array([first * (1 + last), last * (1 + first)]) / (1 - first * last)
    shares = np.r_[0, 10.0 ** np.arange(-8, 0), np.linspace(0.2, 0.5, 4)][:, None]
    k = np.vstack([np.ceil(shares * n), np.floor(n - shares * n)])
    values, errors = line.lines(lower + k)
    for _ in range(_ROUNDS if n.min() > 2 else 0):
        distribution = BetaBinomial(trials=n, alpha=alpha, beta=beta)
        slopes = np.stack([digamma(k + alpha), digamma(n - k + beta)], axis=-1)
        # The first rounds allow for the curvature that a Gauss-Newton step leaves out.
        gaps = values - distribution.logpdf(k)
        slack = np.ptp(gaps, axis=0) ** 2 * 1e-3
        step, _ = _regress(slopes, gaps, errors + slack, np.random.default_rng(0))
        alpha, beta = alpha + step[:, 0], beta + step[:, 1]
    distribution = BetaBinomial(trials=n, alpha=alpha, beta=beta)
    if not (
        np.ptp(values - distribution.logpdf(k), axis=0) <= _MISFIT * (errors.max(axis=0) + EPSILON)
    ).all():
        raise ValueError("the form does not fit")
    return Fit(
        distribution.shifted(lower) if lower.any() else distribution,
        np.rint(distribution.mean()) + lower,
    )


def _enumerated(line: Slice) -> Fit:
    """The probability of every value, where there are few enough."""
    lower, upper = line.bounds()
    least, greatest = lower.min(), upper.max()
    if not greatest - least < MAX_ENUMERATED:
        raise ValueError("there are too many values")
    codes = np.arange(least, max(greatest, least + 1) + 1)
    values, errors = line.lines(np.tile(codes[:, None], len(lower)))
    p = softmax(values.T, axis=-1)
    if _move_in_pairs(line, np.flatnonzero(np.isfinite(values).sum(axis=0) == 1)):
        raise ValueError("the entries are tied by their total")
    distribution = Categorical(p=p)
    sharp = bool(np.isfinite(errors).all() and (errors.T * p < VISIBLE_ERROR).all())
    return Fit(
        distribution.shifted(least) if least else distribution, codes[p.argmax(axis=-1)], sharp
    )


def _move_in_pairs(line: Slice, stuck: Array) -> bool:
    """Whether two entries that cannot change alone can trade a unit, as a multinomial's can."""
    for offset in range(1, min(len(stuck), _MOST_TRADED // max(len(stuck), 1) + 2)):
        first, second = stuck[:_MOST_TRADED], np.roll(stuck, offset)[:_MOST_TRADED]
        trades, rows = np.zeros((len(first), len(line.base))), np.arange(len(first))
        trades[rows, first], trades[rows, second] = 1, -1
        points = np.vstack([line.base + trades, line.base - trades])
        if labels := line.unknown.labels:
            points %= labels
        if np.isfinite(line.at(points, rounding=False)[0]).any():
            return True
    return False
