"""One claimed Gibbs step, judged at one state of the other unknowns after another."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from typing import Any

import numpy as np

from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.findings import DensityTest, Finding, Outcome, SamplerTest
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.result import CheckResult
from conjugate.validation.steps.conditional import Conditional, Conditionals
from conjugate.validation.steps.forms import DistributionForm, DrawForm, Form, form_of
from conjugate.validation.steps.integration import NoIntegral
from conjugate.validation.steps.recording import NotRecorded
from conjugate.validation.steps.updated import Updated, coverage_notes, ends_first
from conjugate.validation.steps.vector import is_multivariate
from conjugate.validation.user_function import OUT_OF_RANGE, ClaimError, UserFunction, is_function
from conjugate.values import Rng
from mcmc_models.density.points import taken
from mcmc_models.results import Points

# Where a step's arithmetic underflows, a failure may be due to rounding. So such failures refute
# the step only once there are this many.
_DOUBTFUL_REFUTATIONS = 3
# The most tests of entries over all the states. There are fewer if each must record a draw, or
# needs an integral.
_MOST_TESTS, _RECORDED_TESTS, _COSTLY_TESTS = 2000, 300, 40
# The most entries that are tested by draws, or in one of many cases.
_MOST_ENTRIES = 200
# The most states for a step that integrates something out, and for one that is judged by draws.
_COSTLY_STATES, _DRAWN_STATES = 5, 2


class Step:
    """One claimed conditional, and what the states so far have shown."""

    def __init__(
        self, problem: ModelProblem, updated: Updated, function: Any, typical: Points, level: float
    ) -> None:
        self.label, role = updated.label, f"conditionals[{updated.label!r}]"
        if not is_function(function):
            raise TypeError(f"{role} is a {type(function).__name__}, but must be a function")
        self.problem, self.updated, self.function = problem, updated, UserFunction(function, role)
        problem.reserve("rng", self.function)
        if updated.entries:
            problem.reserve("i", self.function)
        state, rng = taken(typical, -1), np.random.default_rng(0)
        entry = next(iter(updated.entries), None)
        first = self.conditionals(state, (), rng)[entry]
        given, level = self.given(state, entry), level / _DRAWN_STATES
        order = list(updated.names) if len(updated.names) > 1 else []
        if order and not self.function.names("rng"):
            with suppress(ClaimError):
                if is_multivariate(given.call(self.function)):
                    self.updated = replace(updated, as_vector=True)
                    first = self.conditionals(state, (), rng)[entry]
        each = -(-min(len(updated.entries), _MOST_ENTRIES) // _DRAWN_STATES)
        self.form: Form = form_of(self.function, given, first.density, order, typical, level, each)
        self.reads = self._reads(given, first)
        self.restart(())

    def restart(self, integrated: tuple[str, ...]) -> None:
        """Forget what was found, and from now on take these unknowns as integrated out."""
        self.integrated, self.states, self.doubtful = integrated, 0, 0
        self.tests: list[Finding] = []
        self.refutation: Finding | None = None
        self._entries = cycle(ends_first(self.updated.entries, np.random.default_rng(0)))

    def conditionals(self, state: Points, integrated: tuple[str, ...], rng: Rng) -> Conditionals:
        return Conditionals(self.problem.density, self.updated, state, integrated, rng)

    def given(self, state: Points, entry: int | None) -> ModelProblem:
        """The problem that passes the step's function its arguments at this state."""
        extras = {} if entry is None else {"i": entry}
        return self.problem.given(state, but=self.updated.hidden, **extras)

    def _reads(self, given: ModelProblem, conditional: Conditional) -> list[str]:
        """List the unknowns that the step reads.

        A step that takes `**others` reads an unknown only if its answer changes without it.
        """
        reads = self.problem.reads(self.function, list(given.state))
        if not self.function.takes_any:
            return reads

        def answer(without: str) -> Any:
            with suppress(ClaimError, TypeError, ValueError, NotRecorded):
                return self.form.fingerprint(given.without(without), conditional)
            return np.nan

        whole = answer("")
        return [name for name in reads if not np.array_equal(answer(name), whole)]

    def moved(self, state: Points, rng: Rng) -> Points:
        """Return the state after this step, or unchanged if the step cannot be sampled there."""
        if not isinstance(self.form, DistributionForm) or self.updated.deterministic:
            return state
        entry = int(rng.choice(self.updated.entries)) if self.updated.entries else None
        own = self.conditionals(state, (), rng)[entry]
        with suppress(ImpossibleParameters, NotRecorded):
            if stated := self.form.test(self.given(state, entry), own.density, rng).answer.stated:
                draw = stated.sample(1, rng)
                if np.isfinite(own.density(draw, rounding=False)[0][0]):
                    return state | taken(own.changes(draw), 0)
        return state

    def judge(self, state: Points, rng: Rng, among: int = 1, once: bool = True) -> None:
        """Test the step at one state. The tests of entries are divided among `among` states.

        Each entry is tested `once`, or else at as many of those states as time allows.
        """
        drawn = isinstance(self.form, DrawForm)
        if self.refutation or (drawn and self.states >= _DRAWN_STATES):
            return
        try:
            conditionals = self.conditionals(state, self.integrated, rng)
        except NoIntegral:
            if not self.states:
                raise
            return
        self.states += 1
        most = _RECORDED_TESTS if self.function.names("rng") else _MOST_TESTS
        most = _COSTLY_TESTS if conditionals.base.costly else most
        among = _DRAWN_STATES if drawn else among
        size = max(len(self.updated.entries), 1)
        most = min(most, size, _MOST_ENTRIES) if drawn or once else most
        count = min(size, -(-most // among))
        cases = [(self.given(state, i), conditionals[i]) for i in islice(self._entries, count)]
        for given, found in self.form.judge_each(cases, rng, first=not self.tests):
            self._record(found, given)
            if self.refutation:
                return

    @property
    def most_states(self) -> int:
        if isinstance(self.form, DrawForm):
            return _DRAWN_STATES
        return _COSTLY_STATES if self.integrated else _MOST_ENTRIES

    def _record(self, found: Finding, given: ModelProblem) -> None:
        wrong = found.outcome is Outcome.REFUTES and isinstance(found, DensityTest)
        if wrong and self.out_of_range(given):
            self.doubtful += not found.invalid
            if self.doubtful < _DOUBTFUL_REFUTATIONS:
                reason = f"Its own arithmetic underflows or overflows: work in logs. {found.reason}"
                found = DensityTest(outcome=Outcome.UNSTABLE, reason=reason)
        if found.outcome is Outcome.REFUTES:
            self.refute(found, given)
        else:
            self.tests.append(found)

    def out_of_range(self, given: ModelProblem) -> bool:
        """Whether the step's own arithmetic underflows or overflows on these arguments."""
        return bool(given.float_faults(self.form.function) & OUT_OF_RANGE)

    def refute(self, found: Finding, given: ModelProblem, hint: str = "") -> None:
        """Record a refutation, adding the step's arguments to the reason unless it has them."""
        reason = found.reason
        if ", when called with" not in reason:
            arguments = given.state_in_words(self.form.function, " It was given")
            reason += f"{arguments}." if arguments else ""
        self.refutation = replace(found, reason=reason + hint)

    def finding(self) -> Finding:
        """Sum up the tests so far. A step that is not refuted passes if most of its tests did."""
        if self.refutation:
            return self.refutation
        for test in self.tests:
            # These draws were wrong, and there are too few such tests to outvote them.
            if isinstance(test, SamplerTest) and test.outcome is Outcome.UNSTABLE:
                return test
        passed = [test for test in self.tests if test.outcome is Outcome.PASSES]
        if 2 * len(passed) <= len(self.tests):
            failed = [test for test in self.tests if test.outcome is not Outcome.PASSES]
            return max(failed, key=lambda test: getattr(test, "pymc_at_fault", False))
        where = f"at {self.states} values of the other unknowns"
        if drawn := [test for test in passed if isinstance(test, SamplerTest)]:
            weakest = max(drawn, key=lambda test: test.smallest_shift)
            return replace(weakest, reason=f"Its draws follow the model's conditional, {where}.")
        exact = [test for test in passed if isinstance(test, DensityTest)]
        return replace(
            max(exact, key=lambda test: test.residual),
            reason=f"It is proportional to the model's density, with the same support, {where}.",
            points=sum(test.points for test in exact),
        )

    def result(self) -> CheckResult:
        subject, found, notes = f"Gibbs step for {self.label}", self.finding(), []
        if isinstance(found, SamplerTest):
            shift = f"to {found.smallest_shift:.2g} sd" if found.outcome is Outcome.PASSES else ""
            result = CheckResult.of(subject, "sampler", found, by_draws=shift)
        else:
            result = CheckResult.of(subject, "density", found)
        if result.by_draws and (count := len(self.updated.entries)) > len(self.tests):
            notes.append(
                f"The step for {self.label} was tested at {len(self.tests)} of {count:,} entries."
            )
        if self.integrated:
            out = " and ".join(self.integrated)
            notes.append(f"The step for {self.label} was judged with {out} integrated out.")
        if result and not result.by_draws and not self.problem.generated:
            notes += coverage_notes(
                f"The step for {self.label}", self.updated.entries, len(self.tests)
            )
        skipped = [test for test in self.tests if test.outcome is not Outcome.PASSES]
        if skipped and result:
            notes.append(
                f"The step for {self.label} could not be judged in {len(skipped)} of "
                f"{len(self.tests)} tests. {skipped[0].reason}"
            )
        return result.with_notes(notes)
