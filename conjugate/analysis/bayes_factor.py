"""Bayes factors, in logs."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np
from scipy.special import logsumexp

from conjugate.analysis.blanks import require_prior
from conjugate.families import Family
from conjugate.families.mixture import Mixture
from conjugate.values import REAL, Array, as_numbers


def bayes_factor(
    prior: Family, *data: Any, null: Any = None, other: Any = None, **options: Any
) -> Array:
    """ln p(data | prior) - ln p(data | null): positive where the data favour `prior`.

    The null comes before the data, or as `null=` or `other=`. It is another prior, or the values
    of unknowns, as in `{"p": 0.5}`; `{"coef": {2: 0.0}}` fixes one entry of a normal vector.
    What it leaves free has `prior` conditioned on those values. Data and options are those of
    `log_evidence`.
    """
    require_prior(prior)
    given = [value for value in (null, other) if value is not None]
    if data and isinstance(data[0], Family | Mapping):
        given, data = [*given, data[0]], data[1:]
    if len(given) != 1:
        raise TypeError(
            "bayes_factor needs one null before the data, or as null=: another prior, or a dict "
            f"of values for {list(prior.unknowns)}"
        )
    (null,) = given
    if isinstance(null, Family):
        kinds = {law.observed[law.response].integer for law in (prior, null)}
        if len(kinds) > 1:
            raise TypeError("one model gives the data a mass and the other a density: no ratio")
        return prior.log_evidence(*data, **options) - null.log_evidence(*data, **options)
    if not isinstance(null, Mapping) and len(prior.unknowns) == 1:
        null = dict.fromkeys(prior.unknowns, null)
    if not isinstance(null, Mapping) or not null or null.keys() - prior.unknowns.keys():
        raise ValueError(f"null is {null!r}, but must give values for {list(prior.unknowns)}")
    if len(null) == len(prior.unknowns) and not any(isinstance(v, Mapping) for v in null.values()):
        evidence = prior.log_evidence(*data, **options)
        return evidence - prior.log_likelihood(*data, at=dict(null), **options)
    if len(null) > 1:
        raise ValueError("a null that fixes entries of a vector can fix no other unknown")
    # The Savage-Dickey ratio, which is exact for the conditioned prior.
    ((name, value),) = null.items()
    prior.require_proper("evidence")
    before = _log_marginal(prior, name, value)
    if not np.isfinite(before).all():
        raise ValueError(f"the prior has no positive, finite density at {name} = {value}")
    return before - _log_marginal(prior.update(*data, **options), name, value)


def _log_marginal(law: Family, name: str, value: Any) -> Array:
    if isinstance(law, Mixture):
        # Far in the tails, a component whose weight has underflowed can be the one that counts.
        each = np.stack([_log_marginal(part, name, value) for part in law.components], axis=-1)
        return logsumexp(law.log_weights + each, axis=-1)
    marginal = law.marginal(name)
    if not isinstance(value, Mapping):
        return marginal.logpdf(as_numbers(name, value))
    if not hasattr(marginal, "marginal"):
        raise TypeError(f"only entries of a normal vector can be fixed, and {name} is not one")
    return marginal.marginal(list(value)).logpdf(REAL.check(name, list(value.values())))
