"""The law of each atom of an unknown given all else, where it has a known form."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import digamma, softmax

from conjugate.distributions.beta_binomial import BetaBinomial
from conjugate.distributions.categorical import Categorical
from conjugate.validation.findings import VISIBLE_SLIP
from conjugate.validation.models.fitting.forms import FORMS, Form
from conjugate.validation.models.fitting.slices import Slice
from conjugate.validation.problem import EPSILON
from conjugate.values import Array, Rng, Shape
from conjugate.values import triangular as tri

_ROUNDS = 3
# A residual of this many rounding errors rules a form out. The density test judges closer calls.
_MISFIT = 1e3
#: The most values of an integer that are weighed one by one.
MAX_ENUMERATED = 10_000


@dataclass(frozen=True)
class Fit:
    #: Its batch is the unknown's atoms.
    law: Any
    #: A value of the unknown well inside the law's bulk.
    centre: Array
    #: Whether rounding leaves every parameter good to `VISIBLE_SLIP`.
    sharp: bool = True


def fit_atoms(line: Slice, rng: Rng) -> Fit | None:
    """The first form that fits. The atoms may still depend on each other."""
    for fit in [_beta_binomial, _enumerated] if line.unknown.discrete else []:
        # Impossible parameters raise, and mean that the form does not fit.
        with suppress(ValueError):
            return _in_shape(fit(line), line)
    for form in FORMS.get(line.unknown.space, ()):
        with suppress(ValueError):
            return _in_shape(_regressed(form, line, rng), line)
    return None


def _in_shape(fit: Fit, line: Slice) -> Fit:
    law = fit.law[np.arange(len(line.base)).reshape(line.batch)]
    centre = np.reshape(fit.centre, line.unknown.shape).astype(line.unknown.start.dtype)
    return Fit(law, centre, fit.sharp)


def _regressed(form: Form, line: Slice, rng: Rng) -> Fit:
    centre = form.first_centre(line)
    if centre is None:
        raise ValueError("the support differs")
    for done in range(1, _ROUNDS + 1):
        x = form.points(centre, rng)
        columns = [s.reshape(*x.shape[:2], -1) for s in form.statistics(x, centre)]
        slopes, shaken = _regress(np.concatenate(columns, axis=-1), *line.lines(x), rng)
        law = form.law(slopes, centre)
        sharp = _agrees(law, lambda: form.law(shaken, centre))  # noqa: B023
        centre = form.centre(law)
        if sharp and done > 1:
            break
    return Fit(law, centre, sharp)


def _regress(statistics: Array, values: Array, errors: Array, rng: Rng) -> tuple[Array, Array]:
    """Each atom's slopes by weighted least squares, and the same moved by their standard errors."""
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


def _agrees(law: Any, other: Callable[[], Any]) -> bool:
    try:
        return all((slip <= VISIBLE_SLIP).all() for slip in slips(other(), law).values())
    except ValueError:
        return False


def slips(law: Any, true: Any) -> dict[str, Array]:
    """How far each parameter is off: in sds for a location, and otherwise relative to its size."""
    found = {}
    for name, actual in true.params.items():
        gap, unit = abs(law.params[name] - actual), abs(actual)
        if name == "direction":
            gap = abs(np.angle(np.exp(1j * gap)))
        if name in ("mean", "direction", "by"):
            gap, unit = np.maximum(gap - 4 * EPSILON * unit, 0.0), true.sd()
        elif is_matrix(true, actual):
            unit = np.sqrt(tri.diagonal(actual)[..., None] * tri.diagonal(actual)[..., None, :])
        found[name] = gap / np.maximum(unit, 1e-8 if name == "p" else 1e-300)
    return found


def is_matrix(law: Any, parameter: Array) -> bool:
    batch: Shape = law.batch_shape
    return bool(np.ndim(parameter) == len(batch) + 2)


def _beta_binomial(line: Slice) -> Fit:
    """What a beta-binomial prior becomes after sampling without replacement."""
    if line.unknown.labels:
        raise ValueError("labels have no order")
    lower, upper = line.edges()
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
        law = BetaBinomial(trials=n, alpha=alpha, beta=beta)
        slopes = np.stack([digamma(k + alpha), digamma(n - k + beta)], axis=-1)
        # The first rounds allow for the curvature that a Gauss-Newton step leaves out.
        gaps = values - law.logpdf(k)
        slack = np.ptp(gaps, axis=0) ** 2 * 1e-3
        step, _ = _regress(slopes, gaps, errors + slack, np.random.default_rng(0))
        alpha, beta = alpha + step[:, 0], beta + step[:, 1]
    law = BetaBinomial(trials=n, alpha=alpha, beta=beta)
    if not (
        np.ptp(values - law.logpdf(k), axis=0) <= _MISFIT * (errors.max(axis=0) + EPSILON)
    ).all():
        raise ValueError("the form does not fit")
    return Fit(law.shifted(lower) if lower.any() else law, np.rint(law.mean()) + lower)


def _enumerated(line: Slice) -> Fit:
    lower, upper = line.edges()
    least, greatest = lower.min(), upper.max()
    if not greatest - least < MAX_ENUMERATED:
        raise ValueError("there are too many values")
    codes = np.arange(least, max(greatest, least + 1) + 1)
    values, errors = line.lines(np.tile(codes[:, None], len(lower)))
    p = softmax(values.T, axis=-1)
    law = Categorical(p=p)
    sharp = bool(np.isfinite(errors).all() and (errors.T * p < VISIBLE_SLIP).all())
    return Fit(law.shifted(least) if least else law, codes[p.argmax(axis=-1)], sharp)
