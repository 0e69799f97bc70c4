"""The forms that a factor may have, for use until an update or `factors=` has settled it."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm

from conjugate import distributions as ours
from conjugate.validation.exact.probes import spread_of
from conjugate.validation.joint_family import solved_family
from conjugate.validation.recognition.conditional import true_distribution
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import taken
from mcmc_models.density.slices import Slice
from mcmc_models.density.unknowns import Unknown
from mcmc_models.results import Points

_MOST_DENSE = 200


def forms_of(density: Density, names: tuple[str, ...], typical: Points, rng: Rng) -> list[Any]:
    """Distributions that the factor of `names` may be like, the likeliest first.

    In a conjugate model, a factor has the form of its full conditional.
    """
    state, name = taken(typical, -1), names[0]
    if len(names) > 1:
        family = solved_family(density.given(state, but=names))
        return [] if family is None else [family]
    unknown, x = density.unknowns[name], typical[name].astype(float)
    usual = list(_usual_forms(unknown, x.clip(-1e100, 1e100)))
    if unknown.labels or (found := true_distribution(density, name, state, rng)) is None:
        return usual
    if (
        len(unknown.shape) == 2
        and isinstance(found, ours.MultivariateNormal)
        and not found.batch_shape
    ):
        # One normal of all a matrix's entries is a normal for each row, if those are independent.
        rows = np.arange(unknown.size) // unknown.shape[1]
        between = (found.cov() / np.outer(found.sd(), found.sd()))[rows[:, None] != rows]
        if np.all(abs(between) < 1e-9):
            count, size = unknown.shape
            cov = np.einsum("ijik->ijk", found.cov().reshape(count, size, count, size))
            by_row = ours.MultivariateNormal(mean=found.mean().reshape(unknown.shape), cov=cov)
            return [by_row, *usual, found]
    return [found, *usual]


def _usual_forms(unknown: Unknown, x: Array) -> Iterator[Any]:
    """The common distributions on an unknown's domain, about its typical values `x`."""
    centre, count = x.mean(axis=0), unknown.labels
    if count:
        labels: list[Any] = [ours.Categorical(p=np.full((*unknown.shape, count), 1 / count))]
        labels += [ours.Bernoulli(p=np.full(unknown.shape, 0.5))] * (count == 2)
        yield from labels[:: -1 if isinstance(unknown.rv.owner.op, pm.Bernoulli) else 1]
    elif unknown.discrete or not unknown.entrywise:
        return
    elif unknown.domain == (-np.inf, np.inf):
        sd = spread_of(x) + 1e-6
        yield ours.Normal(mean=centre, sd=sd)
        if unknown.shape and unknown.shape[-1] <= _MOST_DENSE:
            cov = sd[..., None] ** 2 * np.eye(unknown.shape[-1])
            yield ours.MultivariateNormal(mean=centre, cov=cov)
    elif unknown.domain == (0, np.inf):
        centre = np.maximum(centre, 1e-100)
        yield ours.Gamma(shape=10, rate=10 / centre)
        yield ours.InverseGamma(shape=10, scale=10 * centre)
        yield ours.LogNormal(mu=np.log(centre), sigma=0.3)
    elif unknown.domain == (0, 1):
        yield ours.Beta(alpha=1 + 10 * centre, beta=11 - 10 * centre)


def possible_labels(density: Density, name: str, states: Points) -> Array:
    """Which values each label can take at some of the `states`, as (*shape, values).

    The data may rule one out, as a positive count rules out a structural zero.
    """
    unknown = density.unknowns[name]
    each = np.repeat(np.arange(unknown.labels)[:, None], unknown.size, axis=1)
    lines = (Slice(density, name, taken(states, i)) for i in range(len(states[name])))
    found = [line.lines(each, rounding=True) for line in lines]
    possible = np.any([(values > -np.inf) | (errors != 0) for values, errors in found], axis=0)
    return possible.T.reshape(*unknown.shape, unknown.labels)
