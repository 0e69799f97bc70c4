"""One claimed Gibbs step, judged at one state of the other unknowns after another."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from conjugate.validation.findings import VISIBLE_SLIP, Outcome, Verdict, verdict_of
from conjugate.validation.models.calls import Call
from conjugate.validation.models.comparison import HIDDEN_ROUNDING, Claimed, ModelTest
from conjugate.validation.models.conditional import judge_law
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.diagnosis import Diagnosis, diagnose
from conjugate.validation.models.laws import ImpossibleLawError, StatedLaw
from conjugate.validation.models.probes import spread_of
from conjugate.validation.models.rays import Ray, rays
from conjugate.validation.models.unknowns import taken
from conjugate.validation.result import CheckResult
from conjugate.validation.user_function import ClaimError
from conjugate.values import Array, Rng
from mcmc_models.results import Points

_BUDGET, _FAR_BUDGET = 60, 10
_DRAWS = 12
# A step that underflows can be off at the odd state by rounding, but not at this many.
_DOUBTFUL_REFUTATIONS = 3
# Where rounding may move a law by more of its own spread than this, it is not judged.
_MOST_DRIFT = 0.1
# Rounding may be this many times a stair that was seen.
_STAIRS = 300
# Stairs are looked for this often, in decades, as those of 1 - expit(x) only show from 16 to 27.
_STRIDE = 0.15
# What right code and SciPy may raise on the numbers that rounding leaves them.
_FAILURES = (ClaimError, ValueError, ArithmeticError, RuntimeError)


class Step:
    """One claimed conditional, and what the states so far have shown."""

    def __init__(self, density: ModelDensity, name: str, function: Callable[..., Any]) -> None:
        self.density, self.name = density, name
        self.role = f"conditionals[{name!r}]"
        others = [other for other in density.unknowns if other != name]
        self.call = Call(function, self.role, density, others)
        self.tests: list[ModelTest] = []
        self.doubtful = 0
        self.refutation: ModelTest | None = None
        self.diagnosis = Diagnosis()

    def law(self, state: Points) -> StatedLaw:
        return StatedLaw(self.call(state), self.density.unknowns[self.name], f"{self.role}(...)")

    def judge(self, state: Points, rng: Rng) -> None:
        law = None
        try:
            law = self.law(state)
            test = self._test(law, state, rng, _BUDGET, HIDDEN_ROUNDING)
            if test.outcome is Outcome.REFUTES and self._rounding_explains(law, state, rng):
                reason = "It is numerically unstable: its own rounding could explain the gap."
                test = replace(test, outcome=Outcome.UNSTABLE, reason=reason)
        except ClaimError as error:
            # Libraries refuse a nearly singular matrix, whichever formula gave it.
            singular = self.tests and isinstance(error.__cause__, np.linalg.LinAlgError)
            outcome = Outcome.UNSTABLE if singular else Outcome.REFUTES
            test = ModelTest(outcome=outcome, reason=f"It raised {error}.")
        except ImpossibleLawError:
            law = None
            reason = f"Its parameters are impossible{self.call.given(state, ', given')}."
            test = ModelTest(outcome=Outcome.REFUTES, reason=reason)
        if test.outcome is Outcome.REFUTES and self.call.out_of_range(state):
            self.doubtful += bool(test.points)
            if self.doubtful < _DOUBTFUL_REFUTATIONS:
                reason = f"Its own arithmetic underflows or overflows: work in logs. {test.reason}"
                test = ModelTest(outcome=Outcome.UNSTABLE, reason=reason)
        if test.outcome is Outcome.REFUTES:
            self.refutation = test if law is None else self._diagnosed(test, law, state, rng)
        else:
            self.tests.append(test)

    def judge_far_from(self, base: Points, rng: Rng) -> None:
        """Follows each unknown that a step reads outwards, if the step has passed so far."""
        for ray in rays(self.density, base, self.call.reads):
            if self.finding().outcome is Outcome.PASSES:
                with suppress(*_FAILURES):
                    self._follow(ray, rng)

    def _follow(self, ray: Ray, rng: Rng) -> None:
        """Ends at a refutation, or where floating point gives out."""
        for decades in ray.stops:
            if not ray.possible(state := ray.at(decades)):
                return
            law = self.law(state)
            _, allowance = _draws_and_allowance(law, rng)
            if not allowance < _MOST_DRIFT:
                return
            test = self._test(law, state, rng, _FAR_BUDGET, allowance)
            if test.outcome is Outcome.REFUTES:
                if not (self.call.out_of_range(state) or self._lost_digits(ray, decades, rng)):
                    hint = "It is right nearer the bulk: look for a floor, a cap or a jitter."
                    test = replace(test, reason=f"{test.reason} {hint}")
                    self.refutation = self._diagnosed(test, law, state, rng)
                return

    def _lost_digits(self, ray: Ray, decades: float, rng: Rng) -> bool:
        """A step that has lost them all is as flat as one with a floor, but has stairs before."""
        for place in np.arange(decades, 0, -_STRIDE):
            x, allowance = _draws_and_allowance(self.law(ray.at(place)), rng)
            if _STAIRS * ray.stair(place, partial(self._log_density, x)) > allowance:
                return True
        return False

    def _rounding_explains(self, law: StatedLaw, state: Points, rng: Rng) -> bool:
        at_draws, stair = partial(self._log_density, law.sample(_DRAWS, rng)), 0.0
        for ray in rays(self.density, state, self.call.reads):
            with suppress(*_FAILURES):
                stair = max(stair, ray.stair(0, at_draws))
        allowance = min(_STAIRS * stair, _MOST_DRIFT)
        if allowance <= HIDDEN_ROUNDING:
            return False
        return self._test(law, state, rng, _BUDGET, allowance).outcome is not Outcome.REFUTES

    def _log_density(self, x: Array, state: Points) -> Array:
        return self.law(state).at(x).values

    def _test(
        self, law: StatedLaw, state: Points, rng: Rng, budget: int, allowance: float
    ) -> ModelTest:
        def claim(points: Points) -> Claimed:
            given, x = taken(points, 0), points[self.name]
            if all(np.array_equal(given[n], state[n]) for n in state if n != self.name):
                return law.at(x)
            try:
                nudged = self.law(given)
            except (ClaimError, ImpossibleLawError):
                return replace(law.at(x), values=np.full(len(x), np.nan))
            if law.circular:
                nudged.edges = law.edges
            return nudged.at(x)

        return judge_law(
            self.density, law, state, rng, budget=budget, claim=claim, allowance=allowance
        )

    def _diagnosed(self, test: ModelTest, law: StatedLaw, state: Points, rng: Rng) -> ModelTest:
        self.diagnosis = diagnose(self.density, law, state, rng)
        given = self.call.given(state, " It was given")
        return replace(
            test, reason=f"{test.reason}{given and given + '.'}{self.diagnosis.sentence}"
        )

    def finding(self) -> ModelTest:
        if self.refutation:
            return self.refutation
        passed = [test for test in self.tests if test.outcome is Outcome.PASSES]
        if 2 * len(passed) <= len(self.tests):
            failed = [test for test in self.tests if test.outcome is not Outcome.PASSES]
            return max(failed, key=lambda test: test.pymc_at_fault)
        reason = (
            f"It is proportional to the model's density, with the same support, at {len(passed)} "
            "values of the other unknowns."
        )
        tightest = max(passed, key=lambda test: test.residual / test.tolerance)
        return replace(tightest, reason=reason, points=sum(test.points for test in passed))

    def result(self, seed: int) -> CheckResult:
        test = self.finding()
        verdict, reason = verdict_of(test, None)
        skipped = [t for t in self.tests if t.outcome is not Outcome.PASSES]
        notes = []
        if skipped and verdict is Verdict.CONFIRMED:
            notes.append(
                f"The step for {self.name} could not be judged at {len(skipped)} of "
                f"{len(self.tests)} states. {skipped[0].reason}"
            )
        return CheckResult(
            subject=f"Gibbs step for {self.name}",
            verdict=verdict,
            reason=reason,
            seed=seed,
            density=test,
            wrong=self.diagnosis.wrong,
            notes=tuple(notes),
        )


def _draws_and_allowance(law: StatedLaw, rng: Rng) -> tuple[Array, float]:
    """Far out, a law may be so narrow that a slight drift of its place is much of its spread."""
    x = law.sample(_DRAWS, rng)
    if not np.isfinite(law.at(x).values).all():
        return x, np.inf
    if law.unknown.labels:
        return x, VISIBLE_SLIP
    spread = np.maximum(spread_of(x), 1.0 if law.unknown.discrete else 1e-150)
    return x, VISIBLE_SLIP + HIDDEN_ROUNDING * float(np.max(abs(np.median(x, axis=0)) / spread))
