"""The density test of a claimed distribution.

By Bayes' rule, log p(θ, data) - log q(θ) is the same at every θ exactly when q is the posterior
(Grosse and Duvenaud 2014, "Testing MCMC code"). Where it is not, the true parameters are sought,
and the size of the claim's error in each decides.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from conjugate.families import Family
from conjugate.validation.answers import Answer, Reader, ask
from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.exact.comparison import UNDERESTIMATE, Agreement, Comparison
from conjugate.validation.exact.diagnosis import Error, actual_values, errors_in
from conjugate.validation.exact.outcomes import (
    HIDDEN,
    NOT_A_FUNCTION,
    agreeing,
    by_density,
    by_parameters,
    unstable,
)
from conjugate.validation.exact.rounding import differs_on_repeat, rounding_errors
from conjugate.validation.exact.wishart import fractional_df
from conjugate.validation.findings import DensityTest, Outcome
from conjugate.validation.problem import Problem
from conjugate.validation.stated import Stated
from conjugate.validation.user_function import OURS, UserFunction
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.walk import feasible_start
from mcmc_models.results import Points

#: A claim whose parameters are not known may drift by this much before its form is looked for.
PLAIN_DRIFT = 1e-12


@dataclass(frozen=True)
class Truth:
    """A distribution that has passed the density test, to within `uncertainty`."""

    value: Any
    uncertainty: float
    agreement: Agreement

    @classmethod
    def verified(cls, density: Density, stated: Stated, budget: int, rng: Rng) -> Truth | None:
        try:
            comparison = Comparison.of(density, stated, budget, rng)
        except ImpossibleParameters:
            return None
        if comparison.support_fault() or comparison.usable.sum() < 2 or comparison.pymc_fault():
            return None
        found = comparison.agreement() or comparison.agreement(UNDERESTIMATE * comparison.errors)
        return cls(stated.value, found.bound, found) if found else None


@dataclass(frozen=True)
class Reference:
    """What a claimed distribution is compared with."""

    density: Density
    #: Given the claim, distributions that may be the true one. Each is verified before it is used.
    candidates: Callable[[Stated | None], Iterable[Stated]]
    #: The claim's parameters in the convention of another distribution, or None if it has none.
    translate: Callable[[Comparison, Any], dict[str, Array] | None] = lambda comparison, truth: None
    #: The error with which `density` itself is known, beyond its rounding.
    uncertainty: float = 0.0
    budget: int = 60


@dataclass(frozen=True)
class ProportionalTest:
    """Is the distribution that `function` gives on `problem` the one that `reference` holds?"""

    problem: Problem
    function: UserFunction
    read: Reader
    reference: Reference
    rng: Rng
    #: What the distribution is to the model.
    noun: str = "posterior"
    #: A relative error that the claim's numbers may have, though no rerun shows it.
    drift: float = 0.0

    @property
    def whose(self) -> str:
        return "The closed form" if self.function.role == OURS else f"The claimed {self.noun}"

    @cached_property
    def answer(self) -> Answer:
        return ask(self.function, self.read, self.problem)

    @cached_property
    def comparison(self) -> Comparison | None:
        stated, reference = self.answer.stated, self.reference
        if stated is None:
            return None
        try:
            return Comparison.of(reference.density, stated, reference.budget, self.rng)
        except ImpossibleParameters:
            return None

    @cached_property
    def truth(self) -> Truth | None:
        reference = self.reference
        candidates = reference.candidates(self.answer.stated if self.comparison else None)
        found = (
            Truth.verified(reference.density, c, reference.budget, self.rng) for c in candidates
        )
        return next(filter(None, found), None)

    def log_density(self, points: Points, problem: Problem) -> Array | None:
        stated = ask(self.function, self.read, problem).stated
        return stated.at(points).values if stated else None

    def _values(self, problem: Problem) -> Array | None:
        again = ask(self.function, self.read, problem)
        return again.numbers() if again.values.keys() == self.answer.values.keys() else None

    def _rounding(self, numbers: Callable[[Problem], Array | None], first: Array) -> Array:
        drift = self.drift * first * self.rng.choice([-1, 1], (2, len(first)))
        if self.function.fixed:
            return drift
        epsilon = self.answer.epsilon
        return np.vstack([drift, rounding_errors(numbers, self.problem, first, epsilon, self.rng)])

    def run(self, repeat: bool = True, only_refuting: bool = False) -> DensityTest:
        """The test's finding. With `repeat`, the function must answer the same input alike twice.

        With `only_refuting`, no work is spent on telling a pass from a doubt.
        """
        comparison = self.comparison
        if comparison and (comparison.log_p == -np.inf).all():
            # This raises if it is the data that are impossible, and not the claim.
            feasible_start(self.reference.density, self.rng)
        if repeat and comparison and self._varies(comparison):
            return DensityTest(outcome=Outcome.REFUTES, reason=f"The claim {NOT_A_FUNCTION}.")
        plain = comparison and not (comparison.support_fault() or self._changes_constants())
        if comparison and plain and (found := comparison.agreement(most_drift=PLAIN_DRIFT)):
            test = agreeing(comparison, found, self.whose, self.reference.uncertainty)
            if only_refuting or test.outcome is not Outcome.CANNOT_TELL or not found.drift:
                return test
        test = self._closely()
        # Only a truth that was needed for the verdict is shown, as finding one takes time.
        truth = vars(self).get("truth")
        if test.outcome is Outcome.REFUTES and truth and not isinstance(truth.value, Family):
            return replace(
                test, reason=f"{test.reason} The model's {self.noun} is {truth.value!r}."
            )
        return test

    def _varies(self, comparison: Comparison) -> bool:
        if self.function.fixed:
            return False
        if (numbers := self.answer.numbers()) is not None:
            return differs_on_repeat(self._values, self.problem, numbers)
        log_q = partial(self.log_density, comparison.points)
        return differs_on_repeat(log_q, self.problem, comparison.claimed.values)

    def _changes_constants(self) -> bool:
        """Whether the claim alters a family's known constants, which its density does not show."""
        stated = self.answer.stated
        known = {**getattr(stated and stated.value, "constants", {})}
        known |= getattr(stated and stated.value, "alternate_constants", {})
        prior = getattr(self.problem, "prior", None)
        values = {name: x for name, x in self.answer.values.items() if name in known and prior}
        return any(
            not np.allclose(x, getattr(prior, n), rtol=1e-12, atol=0) for n, x in values.items()
        )

    def _errors(self, values: dict[str, Array], rounded: bool) -> dict[str, Error]:
        truth = self.truth
        assert truth is not None
        uncertainty = truth.uncertainty + self.reference.uncertainty
        errors = errors_in(self.problem, values, truth.value, uncertainty)
        plain = all(error.passes and not error.wrong.hint for error in errors.values())
        if plain or not rounded or (numbers := self.answer.numbers()) is None:
            return errors
        roundings = self._rounding(self._values, numbers)
        return errors_in(self.problem, values, truth.value, uncertainty, roundings)

    def _closely(self) -> DensityTest:
        """The finding where the densities do not plainly agree."""
        answer, comparison, whose = self.answer, self.comparison, self.whose
        truth = self.truth if answer.values or comparison else None
        translate = self.reference.translate
        own_form = truth is not None and bool(answer.values) and self._has_form(truth)
        if comparison is None:
            return self._invalid(self._errors(answer.values, rounded=True) if own_form else None)
        points, named = int(comparison.usable.sum()), None
        # A table whose rarest entries were never probed could excuse any error.
        truth = truth if truth and truth.uncertainty < np.inf else None
        if truth and (values := answer.values if own_form else translate(comparison, truth.value)):
            named = by_parameters(self._errors(values, own_form), whose, self.noun, points=points)
        if named and truth and named.outcome is Outcome.PASSES:
            constant, error = truth.agreement.constancy.constant()
            return replace(named, constant=constant, constant_error=error)
        if named and named.outcome is not Outcome.REFUTES:
            return named
        if support := comparison.support_fault():
            return replace(named or DensityTest(outcome=Outcome.REFUTES, reason=""), reason=support)
        # Only the model refutes: a truth that is known from elsewhere just names the error.
        if named and own_form and not fractional_df(comparison):
            if self._changes_constants() or not comparison.constancy(comparison.slack).holds:
                return named
            reason = f"The density test cannot tell: the model's own rounding {HIDDEN}."
            return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason, points=points)
        changes = self._rounding(
            partial(self.log_density, comparison.points), comparison.claimed.values
        )
        noise = np.fmax.reduce(np.where(np.isfinite(changes), abs(changes), 0.0)) / 2
        noise = noise + comparison.storing(
            max(self.drift, 0 if self.function.fixed else answer.epsilon)
        )
        if named and not fractional_df(comparison):
            explained = comparison.constancy(noise + comparison.slack).holds
            return unstable(whose, "its rounding could explain its error") if explained else named
        return by_density(comparison, noise, whose, small_errors_pass=True)

    def _has_form(self, truth: Truth) -> bool:
        stated = self.answer.stated
        same = stated is None or type(stated.value) is type(truth.value)
        return same and actual_values(truth.value, self.answer.values) is not None

    def _invalid(self, errors: dict[str, Error] | None) -> DensityTest:
        """The claim gave no distribution. Its rounding may be all that is to blame."""
        answer = self.answer
        fault = answer.fault or "has impossible parameters"
        count = 0 if self.function.fixed else 12
        perturbed = (self.problem.perturbed(self.rng, answer.epsilon) for _ in range(count))
        others = (ask(self.function, self.read, other) for other in perturbed)
        lucky = any(other.stated or (answer.error and not other.error) for other in others)
        wrong = {
            name: error.wrong
            for name, error in (errors or {}).items()
            if error.refutes and (np.isfinite(error.size) or not lucky)
        }
        if not wrong and (lucky or errors):
            return unstable(self.whose, f"it {fault}")
        return DensityTest(
            outcome=Outcome.REFUTES,
            reason=f"The claim {fault}.",
            wrong=wrong,
            invalid=True,
            undefined=answer.undefined,
        )
