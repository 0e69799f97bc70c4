"""The density test of a claimed update.

By Bayes' rule, log p(θ, data) - log q(θ) is the same at every θ exactly when q is the posterior
(Grosse and Duvenaud 2014, "Testing MCMC code").
"""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conjugate.families import Family
from conjugate.families.generation import generate_prior
from conjugate.validation.claims import Answer, ask_again, coarsely_rounded
from conjugate.validation.constancy import Constancy
from conjugate.validation.coordinates import Coordinates
from conjugate.validation.diagnosis import NEGLIGIBLE_SLIP, diagnose, misplaced
from conjugate.validation.findings import VISIBLE_SLIP, DensityTest, Outcome, Wrong
from conjugate.validation.points import Probe, probe
from conjugate.validation.problem import EPSILON, Problem, nudged_family
from conjugate.validation.recovery import Recovered, recover, with_true_support
from conjugate.validation.rounding import MORE_RERUNS, RERUNS, SAFETY
from conjugate.validation.user_function import UserFunction
from conjugate.values import Array, Rng
from conjugate.values.batched import stack

# Entries of one hyperparameter whose slips are tried.
_ENTRIES_TRIED = 24


@dataclass(frozen=True)
class Comparison:
    """A law's log density beside the twin's, at the points where both are known."""

    law: Family
    seen: Probe
    log_q: Array
    #: Whether the twin calls impossible a point that the law does not, or the reverse.
    supports_differ: bool

    @classmethod
    def of(cls, problem: Problem, law: Family, rng: Rng) -> Comparison:
        seen = probe(problem, law, rng)
        log_q = law.logpdf(**seen.points)
        known = np.isfinite(seen.tolerances)
        differ = (known & ((seen.log_p == -np.inf) != (log_q == -np.inf))).any()
        usable = known & np.isfinite(seen.log_p) & np.isfinite(log_q)
        return cls(law, seen.where(usable), log_q[usable], bool(differ))

    def constancy(self, roundings: list[Family]) -> Constancy:
        """With a tolerance that covers laws which differ from this one by rounding alone."""
        moves = stack(roundings)[:, None].logpdf(**self.seen.points) - self.log_q
        moves = np.where(np.isfinite(moves), abs(moves), 0.0).max(axis=0)
        own = 16 * EPSILON * abs(self.log_q) + SAFETY * moves
        return Constancy(self.seen.log_p - self.log_q, self.seen.tolerances + own)

    def stored_constancy(self, rng: Rng) -> Constancy:
        """Allowing only for the rounding of storing the law in float64."""
        return self.constancy([nudged_family(self.law, rng, EPSILON) for _ in range(RERUNS)])

    @cached_property
    def _slips(self) -> dict[str, Array]:
        """For each hyperparameter, how the smallest slips that must show change log q."""
        coordinates = Coordinates(self.law)
        tried = {
            name: np.unique(np.linspace(place.start, place.stop - 1, _ENTRIES_TRIED).round())
            for name, place in coordinates.places.items()
        }
        which = np.concatenate(list(tried.values())).astype(int)
        changes = VISIBLE_SLIP * coordinates.slopes(self.seen.points, self.log_q, which)
        ends = np.cumsum([len(entries) for entries in tried.values()])
        return dict(zip(tried, np.split(changes, ends[:-1]), strict=True))

    def hidden(self, constancy: Constancy) -> list[str]:
        """The hyperparameters in which the tolerance could hide a slip."""
        if len(self.log_q) < 2:
            return list(self.law.hyperparameters)
        try:
            return [n for n, change in self._slips.items() if not constancy.would_see(change).all()]
        except ValueError:
            # The law lies within a slip of being improper.
            return list(self.law.hyperparameters)


@dataclass(frozen=True)
class Judgement:
    test: DensityTest
    wrong: dict[str, Wrong] = field(default_factory=dict)


def density_test(
    problem: Problem, claim: UserFunction, answer: Answer, whose: str, rng: Rng
) -> Judgement:
    """Judge `answer`, which `claim` gave. `whose` begins a sentence about it."""
    law, comparison = answer.posterior, None
    again = ask_again(claim, problem, answer, RERUNS, rng)
    wrong = misplaced(problem, answer, with_true_support(law, problem)) if law else {}
    if law and not wrong:
        comparison = Comparison.of(problem, law, rng)
        constancy = _constancy(comparison, again)
        if constancy.holds and not comparison.supports_differ:
            found = _agreeing(comparison, constancy, again, whose, rng)
            if found.outcome is not Outcome.UNSTABLE:
                return Judgement(found)
    again += ask_again(claim, problem, answer, MORE_RERUNS, rng)
    again += coarsely_rounded(claim, problem, answer, rng)
    fitted = recover(problem, _starts(problem, law, rng), rng) if answer.values else None
    truth = fitted or (_ours_if_it_agrees(problem, rng) if answer.values else None)
    diagnosis = diagnose(problem, answer, again, truth) if truth else None
    named = (diagnosis.wrong if diagnosis else {}) | wrong
    # Our closed form may name a slip, but only the twin may find one.
    wrong = named if fitted else wrong
    if comparison is None:
        if not named and (diagnosis or any(other.posterior for other in again)):
            return Judgement(_unstable(whose, f"it {answer.fault}"))
        reason = f"{whose} {answer.fault or 'has the wrong support or constants'}."
        return Judgement(DensityTest(outcome=Outcome.REFUTES, reason=reason), named)
    constancy = _constancy(comparison, again)
    figures = constancy.figures()
    stable = all(other.posterior or not other.values for other in again)
    if not (wrong or comparison.supports_differ):
        if constancy.holds or not stable:
            return Judgement(_agreeing(comparison, constancy, again, whose, rng))
        if diagnosis and diagnosis.largest_slip <= NEGLIGIBLE_SLIP:
            found = _agreeing(comparison, constancy, again, whose, rng)
            return Judgement(_drifting(found, diagnosis.largest_slip, whose))
    reason = f"{whose} is not the posterior of the PyMC model."
    return Judgement(DensityTest(outcome=Outcome.REFUTES, reason=reason, **figures), named)


def _constancy(comparison: Comparison, again: list[Answer]) -> Constancy:
    laws = [other.posterior for other in again if other.posterior]
    return comparison.constancy([comparison.law, *laws])


def _agreeing(
    comparison: Comparison, constancy: Constancy, again: list[Answer], whose: str, rng: Rng
) -> DensityTest:
    """No slip showed. That is a pass only if one would have."""
    hidden, figures = comparison.hidden(constancy), constancy.figures()
    if any(other.values and not other.posterior for other in again):
        return replace(_unstable(whose, "rounding decides whether its result is valid"), **figures)
    if not hidden:
        reason = f"{whose} matches the PyMC model's density."
        return DensityTest(outcome=Outcome.PASSES, reason=reason, **figures)
    slip = f"could hide a slip of {VISIBLE_SLIP:g} in {' and '.join(hidden)}"
    # The claim is to blame only if it rounds far worse than storing its result must.
    unavoidable = comparison.stored_constancy(rng)
    if len(constancy.tolerances) and np.median(constancy.tolerances / unavoidable.tolerances) > 30:
        return replace(_unstable(whose, f"its rounding {slip}"), **figures)
    reason = f"The density test cannot tell: at this scale, float64 rounding {slip}."
    return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason, **figures)


def _drifting(found: DensityTest, slip: float, whose: str) -> DensityTest:
    """The densities differ, but by no more than a long sum can drift."""
    gap = f"Its hyperparameters are off by {slip:.0e} of their size, which rounding could explain"
    if found.residual <= VISIBLE_SLIP:
        return replace(found, reason=f"{found.reason} {gap}.")
    reason = f"{whose} differs from the model's density. {gap}: check a smaller case."
    return replace(found, outcome=Outcome.CANNOT_TELL, reason=reason)


def _unstable(whose: str, why: str) -> DensityTest:
    reason = (
        f"{whose} is numerically unstable on these data: {why}. "
        "A check on the family's class judges the algebra alone."
    )
    return DensityTest(outcome=Outcome.UNSTABLE, reason=reason)


def _starts(problem: Problem, claimed: Family | None, rng: Rng) -> list[Family]:
    """Laws from which to search for the truth. Our closed form is not among them."""
    prior = problem.prior
    constants = {name: getattr(prior, name) for name in prior.constants}
    kept = {prior.stored_as[name]: getattr(prior, prior.stored_as[name]) for name in constants}
    starts = [claimed.with_stored(**kept)] if claimed else []
    return [
        *starts,
        prior if prior.proper else generate_prior(type(prior), prior.sizes, rng, **constants),
    ]


def _ours_if_it_agrees(problem: Problem, rng: Rng) -> Recovered | None:
    """For laws too large or too extreme to fit: one comparison with the twin replaces the fit."""
    ours = Comparison.of(problem, problem.posterior(), rng)
    if ours.supports_differ or len(ours.log_q) < 2 or not ours.stored_constancy(rng).holds:
        return None
    return Recovered(ours.law, [problem.nudged(rng, EPSILON).posterior() for _ in range(RERUNS)])
