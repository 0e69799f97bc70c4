"""`variational=`: mean-field updates, and the E and M steps of EM.

The best factor has log q = E[log p] + constant, whatever the other factors are (Bishop 2006,
equation 10.9). The best point estimate maximises that expectation.
"""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from conjugate.validation.claims.conditionals import reason_for
from conjugate.validation.findings import Declined, DensityTest, Finding, Outcome, ValueTest
from conjugate.validation.optimum.maximum import MaximumTest
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.result import CheckResult, combined
from conjugate.validation.steps.conditional import Conditional
from conjugate.validation.steps.forms import DistributionForm
from conjugate.validation.steps.updated import ends_first
from conjugate.validation.user_function import ClaimError
from conjugate.validation.variational.expectation import IMPOSSIBLE, Expectation
from conjugate.validation.variational.factors import Factors, Names, estimates
from conjugate.validation.variational.saturation import undecided
from conjugate.validation.variational.trials import Trials, state_of
from conjugate.values.progress import progress
from mcmc_models.density.points import as_points, joined, taken
from mcmc_models.results import NoSupportError, Points

_BUDGET = 20
# The entries that are tested at each set of factors if there are so many, and the most in all.
_FEWEST_ENTRIES, _MOST_ENTRIES = 6, 200
# The most sets of factors that are sought because labels are certain at the typical ones.
_MOST_UNDECIDED, _BRIEF_UNDECIDED = 6, 1


def judge(problem: Problem, given: Any, request: Request) -> CheckResult:
    trials, parts, notes = problem.shared(Trials, request), {}, []
    with progress("Testing updates") as report:
        for names, entries in trials.updates.entries.items():
            try:
                test = _finding(trials, names, request.brief)
            except Declined as error:
                test = DensityTest(outcome=Outcome.CANNOT_TELL, reason=f"It is declined: {error}.")
            label = ", ".join(names) + ("[i]" if entries else "")
            kind = "mode" if isinstance(test, ValueTest) else "density"
            parts[label] = CheckResult.of(f"Update for {label}", kind, test)
            if len(entries) > _MOST_ENTRIES:
                notes.append(f"The update for {label} was tested at only {_MOST_ENTRIES} entries.")
            report(len(parts), len(trials.updates.entries))
    reason = reason_for(parts, "update").replace("values of the other unknowns", "other factors")
    return combined("Variational updates", parts, reason, prefix=True).with_notes(notes)


def _finding(trials: Trials, names: Names, brief: bool) -> Finding:
    """Test one update at each set of factors. Unless one refutes it, most of them decide."""
    trials.updates.require_call(names, trials.factors[0])
    chosen = ends_first(trials.updates.entries[names], trials.rng)
    chosen = chosen[: _FEWEST_ENTRIES if brief else _MOST_ENTRIES]
    # The entries are divided among the sets of factors, so that each is tested at least once.
    count = max(min(len(chosen), _FEWEST_ENTRIES), -(-len(chosen) // len(trials.factors)))
    tests: list[Finding] = []
    entries = cycle(chosen)
    for factors in trials.factors:
        expectation = _expectation(trials, names, factors, quadrature=True)
        for entry in islice(entries, count):
            tests.append(_test(expectation, trials, names, factors, entry, first=not tests))
            if tests[-1].outcome is Outcome.REFUTES:
                return trials.updates.with_forms(
                    names, _with_reliance(trials, names, entry, tests[-1])
                )
    most = _BRIEF_UNDECIDED if brief else _MOST_UNDECIDED
    unusual = [
        (factors, entry)
        for entry in chosen[:2]
        for factors in islice(undecided(trials, names, entry), most)
    ]
    unusual += [] if brief else [(factors, chosen[0]) for factors in trials.far(but=names)]
    for factors, entry in unusual:
        if refutation := _refutation_at_unusual(trials, names, factors, entry):
            return trials.updates.with_forms(names, refutation)
    passed = [test for test in tests if test.outcome is Outcome.PASSES]
    failed = [test for test in tests if test.outcome is not Outcome.PASSES]
    return passed[0] if len(passed) > len(failed) else failed[-1]


def _with_reliance(trials: Trials, names: Names, entry: int | None, test: Finding) -> Finding:
    """Say so if an update is right at what the others return, as with a shape that is fixed."""
    with suppress(ValueError):
        if (factors := trials.after_updates()) and not factors[names].discrete:
            expectation = _expectation(trials, names, factors, quadrature=True)
            if _test(expectation, trials, names, factors, entry, False).outcome is Outcome.PASSES:
                hint = (
                    "It is right at factors that your updates have just returned. Read every "
                    "parameter from the factors that it gets, even one that never changes."
                )
                return replace(test, reason=f"{test.reason} {hint}")
    return test


def _refutation_at_unusual(
    trials: Trials, names: Names, factors: Factors, entry: int | None
) -> Finding | None:
    """At factors that are far from the typical ones, only a wrong number refutes."""
    with suppress(ValueError):
        # Under a very wide factor, all the quadratures can miss the same mass.
        expectation = _expectation(trials, names, factors, quadrature=False)
        test = _test(expectation, trials, names, factors, entry, first=False)
        given = trials.updates.given(factors, names, entry)
        faults = given.float_faults(trials.updates.functions[names])
        if any(unknown.labels for unknown in factors[names].unknowns.values()):
            # The density test allows for the underflow of an improbable label.
            faults -= {"underflow"}
        if test.outcome is Outcome.REFUTES and not (test.invalid or faults):
            return test
    return None


def _expectation(trials: Trials, names: Names, factors: Factors, quadrature: bool) -> Expectation:
    """The expectation of the terms that involve `names`, or of all terms if only that is exact.

    The log of a sum of rates stands in a multinomial and in the Poisson of its total, and cancels.
    """
    state, by_entry = state_of(factors), bool(trials.updates.entries[names])
    averaged = [factor for key, factor in factors.items() if key != names or by_entry]
    whole, rng = trials.problem.density, trials.rng
    own = whole.given(state, but=names).terms
    for terms in dict.fromkeys([own, whole.terms]):
        with suppress(Declined):
            return Expectation(trials.structure, terms, averaged, state, rng, _BUDGET, False)
    return Expectation(trials.structure, own, averaged, state, rng, _BUDGET, quadrature)


def _test(
    expectation: Expectation,
    trials: Trials,
    names: Names,
    factors: Factors,
    entry: int | None,
    first: bool,
) -> Finding:
    """Test a distribution by the density test, and a point estimate as a maximum."""
    function, rng, own = trials.updates.functions[names], trials.rng, factors[names]
    given, state = trials.updates.given(factors, names, entry), state_of(factors)
    held = expectation if entry is None else expectation.holding(names[0], entry)
    density = replace(trials.problem.density.given(state, but=names), substitute=held)
    claimed = (entry is None and trials.updates.run(names, factors)) or own
    tried = joined(as_points(state | claimed.point), taken(trials.typical, slice(-2, None)))
    if not np.isfinite(values := density(tried)[0]).any():
        # A search for the support would take very long through an expectation.
        raise Declined(IMPOSSIBLE if (values == -np.inf).all() else "the expectations overflow")
    if entry is not None:
        if not own.stated:
            raise Declined(f"{function.role} is a point estimate: state it for all of {names[0]}")
        density = Conditional.of(density, state).entry(entry).density
    if own.vector:
        density = Conditional.of(density, state).as_vector(names, function.role).density

    def claim(on: Problem) -> Points:
        return estimates(on.call(function), own.unknowns, function.role)

    try:
        if own.stated:
            form = DistributionForm(function, "optimal factor")
            return held.explained(form.test(given, density, rng, _BUDGET).run(first))
        whose, typical = "The claimed estimate", trials.typical
        return held.explained(
            MaximumTest(given, density, claim, False, whose, rng, 1, typical, held.rules).run()
        )
    except ClaimError as error:
        return ValueTest.of_no_value(f"The claim raised {error}.")
    except NoSupportError:
        raise Declined(IMPOSSIBLE) from None
