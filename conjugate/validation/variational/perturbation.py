"""Other factors of the same form: nearby, at extreme scales, or between two."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
from scipy.special import softmax

from conjugate.distributions import Bernoulli, Binomial, Categorical, Multinomial
from conjugate.validation.exact.parameters import Kind, Moves
from conjugate.validation.variational.factors import Factor
from conjugate.values import Array, Rng, Shape


def probabilities(value: Any) -> Array | None:
    """The probability of each class along a last axis, if the distribution is one of classes."""
    if type(value) in (Bernoulli, Binomial):
        return np.stack([1 - value.p, value.p], axis=-1)
    return value.p if type(value) in (Categorical, Multinomial) else None


def _with_probabilities(factor: Factor, p: Array) -> Factor:
    value = factor.distribution
    return factor.with_value(value.with_stored(p=p if value.stored_ndim["p"] else p[..., 1]))


def perturbed(factor: Factor, possible: Array | None, reach: float, rng: Rng) -> Factor:
    """Move each member of a distribution by itself, and locations by up to `reach` sds.

    Labels get a probability for each value that is `possible`, and for no other.
    """
    value = factor.distribution
    if (p := probabilities(value)) is not None:
        allowed = possible if possible is not None and possible.shape == p.shape else p > 0
        logs = np.log(p + 0.05) + rng.normal(size=p.shape)
        return _with_probabilities(factor, softmax(np.where(allowed, logs, -np.inf), axis=-1))
    if (moves := Moves(value)).kinds:
        ranges = {Kind.POSITIVE: (0.05, 0.6), Kind.LOCATION: (-reach, reach)}
        changes = {
            name: rng.uniform(
                *ranges.get(moves.kinds[name], (-0.2 / size**0.5, 0.2 / size**0.5)),
                size=(*_differing(value, name, moves.kinds[name]), size),
            )
            for name, size in moves.sizes.items()
        }
        with suppress(ValueError):
            return factor.with_value(moves.moved(changes))
    return factor


def _differing(value: Any, name: str, kind: Kind) -> Shape:
    """The batch's shape, with 1 along any axis on which the members share a parameter.

    The rows of a factor analysis share one covariance, and its M step may rely on that. Locations
    may be equal by symmetry alone, which would hide a wrong index.
    """
    x, shape = value.stored[name], value.batch_shape
    shared = (
        kind is not Kind.LOCATION and np.allclose(x, x.take([0], axis), rtol=1e-9, atol=0)
        for axis in range(len(shape))
    )
    return tuple(1 if same else length for same, length in zip(shared, shape, strict=True))


def stretched(factor: Factor, decades: int, only_first: bool = False) -> Factor:
    """Multiply a rate, a scale or a positive point estimate, or its first entry, by `10**decades`.

    Class labels have no scale, so their first class is made very improbable: in every row if
    `decades` is negative, and in every row but the first if it is positive.
    """
    if factor.stated is None:
        point = {name: np.array(x) for name, x in factor.point.items()}
        for name, unknown in factor.unknowns.items():
            if unknown.domain == (0, np.inf) and not unknown.discrete:
                point[name].flat[: 1 if only_first else None] *= 10.0**decades
        return replace(factor, point=point)
    if (p := probabilities(value := factor.distribution)) is not None:
        # Only a Bernoulli's own p can be tiny without rounding, and it comes last.
        rare, rows = 0 if value.stored_ndim["p"] else 1, p.reshape(-1, p.shape[-1]).copy()
        emptied = rows[int(decades > 0) :]
        rest = np.delete(emptied, rare, axis=1).sum(axis=1)
        # The smaller share exposes a lower limit, and the larger one an added constant.
        emptied[:, rare] *= np.where(rest > 0, (1e-5 if abs(decades) < 4 else 1e-8) * rest, 1.0)
        return _with_probabilities(factor, (rows / rows.sum(axis=1)[:, None]).reshape(p.shape))
    # A triangular factor is the square root of its matrix, so it moves half as far.
    own = {
        name: x * 10.0 ** (decades / 2 if name.endswith("factor") else decades)
        for name, x in getattr(value, "stored", {}).items()
        if name.endswith(("rate", "scale", "factor"))
    }
    return factor.with_value(value.with_stored(**own)) if own else factor


def between(first: Factor, second: Factor, share: float) -> Factor:
    """The factor that lies this share of the way from one to another of the same form."""
    if first.stated is None:
        moved = {
            name: (1 - share) * x + share * second.point[name]
            for name, x in first.point.items()
            if not first.unknowns[name].discrete
        }
        return replace(first, point=first.point | moved)
    start, end = first.distribution, second.distribution
    own = {n: (1 - share) * start.stored[n] + share * end.stored[n] for n in Moves(start).kinds}
    return first.with_value(start.with_stored(**own)) if own else first
