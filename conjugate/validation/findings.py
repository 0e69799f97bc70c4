"""What each test finds, and the verdict that follows from the findings."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum
from math import nan
from typing import Any, Literal

from conjugate.values import Array

type Method = Literal["both", "density", "mcmc"]

#: How often a whole check may refute a right claim by chance.
FALSE_REFUTATION_RATE = 1e-5
#: The density test passes only where it would have seen a slip of this relative size.
VISIBLE_SLIP = 1e-6


class Verdict(StrEnum):
    CONFIRMED = "confirmed"
    REFUTED = "refuted"
    INCONCLUSIVE = "inconclusive"


class Outcome(StrEnum):
    PASSES = "passes"
    REFUTES = "refutes"
    CANNOT_TELL = "cannot tell"
    #: The claim's own rounding hides the answer.
    UNSTABLE = "unstable"
    #: The chains failed ArviZ's diagnostics, or could not start.
    UNHEALTHY = "unhealthy"


@dataclass(frozen=True, kw_only=True)
class Finding:
    outcome: Outcome
    #: One or two sentences for the user.
    reason: str


@dataclass(frozen=True, kw_only=True)
class DensityTest(Finding):
    """Whether log p(θ, data) - log q(θ) is one constant. Figures are at the worst point."""

    residual: float = nan
    tolerance: float = nan
    points: int = 0
    constant: float = nan


@dataclass(frozen=True, kw_only=True)
class ValueTest(Finding):
    """A claimed log evidence or log predictive density, beside the one that PyMC implies."""

    claimed: float = nan
    actual: float = nan
    tolerance: float = nan


@dataclass(frozen=True)
class Estimate:
    exact: float
    sampled: float
    mcse: float


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """One entry of one unknown. `figures` has the keys "mean", "sd", "5%" and "95%"."""

    unknown: str
    index: tuple[int, ...]
    figures: dict[str, Estimate]
    rhat: float
    ess_bulk: float
    ess_tail: float


@dataclass(frozen=True, kw_only=True)
class SamplerTest(Finding):
    """Whether the last run's draws follow the claim. Diagnostics are the worst over all entries."""

    comparisons: tuple[Comparison, ...] = ()
    chains: int = 0
    draws: int = 0
    #: Runs of the sampler, with retries and confirmations.
    runs: int = 0
    rhat: float = nan
    ess_bulk: float = nan
    ess_tail: float = nan
    divergences: int = 0
    #: Corrected for the number of comparisons.
    p_value: float = nan
    #: The smallest shift of a mean, in posterior sds, that the test would have seen.
    smallest_shift: float = nan
    trace: Any = field(default=None, repr=False, compare=False)


@dataclass(frozen=True, kw_only=True, eq=False)
class Wrong:
    """A quantity that a claim got wrong."""

    name: str
    claimed: Array
    actual: Array
    #: The wrong entries of a vector or matrix; of a symmetric one, those of its upper triangle.
    entries: tuple[tuple[int, ...], ...] = ((),)
    #: The gap in simple terms, such as "too small by 1", or "".
    hint: str = ""


def verdict_of(density: Finding | None, sampler: SamplerTest | None) -> tuple[Verdict, str]:
    """The verdict and its reason. A test that was not asked for, or does not apply, is None."""
    if density is None:
        assert sampler is not None
        reason = sampler.reason
        if sampler.outcome is Outcome.PASSES:
            reason += (
                " Draws alone cannot show a shift below "
                f"{sampler.smallest_shift:.2g} posterior standard deviations."
            )
        return alone(sampler), reason
    if sampler is None or density.outcome in (Outcome.REFUTES, Outcome.UNSTABLE):
        return alone(density), density.reason
    both = f"{density.reason} {sampler.reason}"
    if density.outcome is not Outcome.PASSES:
        refuted = sampler.outcome is Outcome.REFUTES
        return (Verdict.REFUTED if refuted else Verdict.INCONCLUSIVE), both
    if sampler.outcome is Outcome.PASSES:
        return Verdict.CONFIRMED, both
    return Verdict.INCONCLUSIVE, f"{both} The sampler is the suspect."


def alone(finding: Finding) -> Verdict:
    """The verdict of one test that stands by itself."""
    verdicts = {Outcome.PASSES: Verdict.CONFIRMED, Outcome.REFUTES: Verdict.REFUTED}
    return verdicts.get(finding.outcome, Verdict.INCONCLUSIVE)


def worst(verdicts: Iterable[Verdict]) -> Verdict:
    """Refuted if any is, else inconclusive if any is."""
    return max(verdicts, key=[Verdict.CONFIRMED, Verdict.INCONCLUSIVE, Verdict.REFUTED].index)
