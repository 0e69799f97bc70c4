"""Cases far from 1, on which a floor, a cap or a jitter in a claim shows.

Each is an ordinary case with some numbers multiplied by a power of two.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from itertools import product
from math import remainder

import numpy as np

from conjugate.families import Family
from conjugate.families.generation import generate_case
from conjugate.validation.problem import Problem
from conjugate.values import Angle, Array, Domain, Rng

# A change of units leaves the conditioning as it was, so it can go further than any other.
_UNITS, _ALONE = 40, 30
# A claim may loop over the rows, or build a matrix of rows by rows.
_ROWS = 1050
# Of n rows, none can lie more than sqrt(n) standard deviations from their mean.
_ROWS_WITH_OUTLIER, _OUTLIER = 140, 10


def extremes(problem: Problem, rng: Rng) -> Iterator[Problem]:
    """Variants of an ordinary problem of a few rows: those that have a proper posterior."""
    for build in _variants(problem, rng):
        try:
            with np.errstate(all="ignore"):
                variant = build()
                variant.posterior().require_proper("density to check")
        except ValueError:
            continue
        yield variant


def _variants(problem: Problem, rng: Rng) -> Iterator[Callable[[], Problem]]:
    prior = problem.prior

    def resimulated(powers: Mapping[str, int]) -> Problem:
        """With the responses that the scaled prior expects, which would otherwise swamp it."""
        scaled = _scaled(problem, powers)
        # Where those overflow, the old ones stay.
        with suppress(ValueError):
            inputs = prior.inputs_of(scaled.columns)
            response = scaled.prior.simulate(scaled.prior.centre(), problem.n, rng=rng, **inputs)
            prior.domain_of(prior.response).check_entries(prior.response, response)
            return replace(scaled, columns=scaled.columns | {prior.response: response})
        return scaled

    changes, defaults = _changes_of_units(type(prior)), prior.covariate_defaults
    # A claim need not take a covariate that is left at its default.
    given = [
        name for name, column in problem.columns.items() if (column != defaults.get(name)).any()
    ]
    for (column, units), power in product(changes.items(), (-_UNITS, _UNITS)):
        if column in given:
            yield partial(_scaled, problem, {name: power * each for name, each in units.items()})
    yield partial(problem.take, np.arange(problem.n).repeat(_ROWS // problem.n))
    # A location that grew alone would only make the case ill conditioned.
    groups = [[name] for name in _scalable(prior.fields) if prior.fields[name].lower == 0]
    groups += [[name] for name, stored in prior.stored_as.items() if stored != name]
    if not changes and len(together := _scalable(prior.hyperparameters)) > 1:
        groups.append(together)
    for names in groups:
        for power in (-_ALONE, _ALONE):
            yield partial(resimulated, dict.fromkeys(names, power))
        # Any row would lift a tiny count above a floor.
        yield partial(_scaled, problem.take(slice(0)), dict.fromkeys(names, -_ALONE))
    others = [name for name in given if name not in changes]
    others += [] if problem.weights is None else ["weights"]
    for name, power in product(others, (-_ALONE, _ALONE)):
        yield partial(_scaled, problem, {name: power})
    yield partial(_with_outlier, problem)


def _with_outlier(problem: Problem) -> Problem:
    """With one response far from the rest, which a claim must neither clip nor drop."""
    name = problem.prior.response
    largest = abs(problem.columns[name]).reshape(problem.n, -1).max(axis=1).argmax()
    rest = np.arange(problem.n).repeat(_ROWS_WITH_OUTLIER // problem.n)
    problem = problem.take(np.r_[largest, rest])
    problem.columns[name][0] *= 2**_OUTLIER
    return problem


def _scalable(domains: Mapping[str, Domain]) -> list[str]:
    return [
        name
        for name, domain in domains.items()
        if domain.upper == np.inf and not (domain.integer or isinstance(domain, Angle))
    ]


def _scaled(problem: Problem, powers: Mapping[str, int]) -> Problem:
    """With each named field or column, or the weights, multiplied by that power of two."""

    def each(values: Mapping[str, Array]) -> dict[str, Array]:
        return {name: value * 2.0 ** powers.get(name, 0) for name, value in values.items()}

    weights = problem.weights
    return Problem(
        type(problem.prior)(**each(problem.prior.params)),
        each(problem.columns),
        None if weights is None else weights * 2.0 ** powers.get("weights", 0),
    )


@cache
def _changes_of_units(family: type[Family]) -> dict[str, dict[str, int]]:
    """For each column that has units, the power of them that each field has.

    They are found by trial, as in {x: 1, mean: 1, scale: 2}: the posterior scales as the prior
    does, and the evidence by no more than a Jacobian.
    """
    sizes, rng = family.example().prior.sizes, np.random.default_rng(0)
    problem = Problem.of(generate_case(family, 7, sizes, rng))
    fields, posterior = _scalable(family.fields), problem.posterior().params

    def only_changes_units(powers: dict[str, int]) -> bool:
        with suppress(ValueError):
            scaled = _scaled(problem, powers)
            return (
                all(
                    np.allclose(
                        value, posterior[name] * 2.0 ** powers.get(name, 0), rtol=1e-9, atol=0
                    )
                    for name, value in scaled.posterior().params.items()
                )
                and abs(remainder(log2_evidence(scaled) - log2_evidence(problem), 1)) < 1e-9
            )
        return False

    def log2_evidence(of: Problem) -> float:
        return float(of.prior.log_evidence(**of.columns) / np.log(2))

    simplest = sorted(product(range(-2, 3), repeat=len(fields)), key=np.count_nonzero)
    found = {}
    for column in _scalable(family.columns):
        tried = ({column: 1, **dict(zip(fields, powers, strict=True))} for powers in simplest)
        if units := next(filter(only_changes_units, tried), None):
            found[column] = units
    return found
