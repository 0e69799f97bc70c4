"""From what a comparison of two densities showed to the outcome of the test, and its reason."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import numpy as np

from conjugate.validation.exact.comparison import UNDERESTIMATE, Agreement, Comparison
from conjugate.validation.exact.diagnosis import Error
from conjugate.validation.exact.wishart import fractional_df
from conjugate.validation.findings import TOLERANCE, VISIBLE_ERROR, DensityTest, Outcome
from conjugate.values import Array
from mcmc_models.density.inexact import FRACTIONAL_DF

HIDDEN = f"could hide an error of {VISIBLE_ERROR:g}"
_ROUNDING_HIDES = f"The density test cannot tell: at this scale, float64 rounding {HIDDEN}"
NOT_A_FUNCTION = (
    "gives other answers to the same input, as it would if it kept state or drew at random"
)


def agreeing(
    comparison: Comparison, found: Agreement, whose: str, more: float = 0.0
) -> DensityTest:
    """The outcome where the densities agree, which is a pass only if an error would have shown."""
    if fault := comparison.pymc_fault():
        return DensityTest(outcome=Outcome.CANNOT_TELL, reason=fault, pymc_at_fault=True)
    if np.mean(comparison.usable[comparison.typical]) < 0.5:
        reason = "The claim's own arithmetic underflows or overflows."
        return DensityTest(outcome=Outcome.UNSTABLE, reason=reason)
    constant, error = found.constancy.constant()
    test = DensityTest(
        outcome=Outcome.PASSES,
        reason=f"{whose} matches the PyMC model's density, in the bulk and the far tails.",
        residual=found.bound + more,
        tolerance=TOLERANCE,
        points=len(found.constancy.differences),
        constant=constant,
        constant_error=error,
    )
    if hidden := [name for name, bound in found.resolution.items() if bound + more > TOLERANCE]:
        reason = f"{_ROUNDING_HIDES} in {hidden[0]}. Centring and scaling the data may help."
        if comparison.density.costly and all(
            u.discrete for u in comparison.density.unknowns.values()
        ):
            reason = (
                "It has too many values to try, as each needs an integral: check a smaller range."
            )
        return replace(test, outcome=Outcome.CANNOT_TELL, reason=reason)
    return test


def unstable(whose: str, why: str, **figures: Any) -> DensityTest:
    reason = (
        f"{whose} is numerically unstable on these data: {why}. "
        "A check for all inputs judges the algebra alone."
    )
    return DensityTest(outcome=Outcome.UNSTABLE, reason=reason, **figures)


def by_density(
    comparison: Comparison, noise: Array, whose: str, small_errors_pass: bool
) -> DensityTest:
    """The verdict where no parameters are known. `noise` is the claim's own rounding."""
    if fraction := fractional_df(comparison):
        reason = f"The only difference is {fraction:.6g} degrees of freedom. {FRACTIONAL_DF}"
        return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason, pymc_at_fault=True)
    models = UNDERESTIMATE * comparison.errors + comparison.slack
    error = comparison.least_error(noise + models)
    figures: dict[str, Any] = {
        "residual": error,
        "tolerance": TOLERANCE,
        "points": int(comparison.usable.sum()),
    }
    if error > TOLERANCE:
        reason = f"{whose} is not proportional to the model's density, by more than rounding."
        return DensityTest(outcome=Outcome.REFUTES, reason=reason, **figures)
    drift = 1e-8 if small_errors_pass else 1e-10
    # Far out, the small error that is left may be rounding that no rerun showed.
    for more in (0.0, noise, noise + models, np.where(comparison.far, np.inf, noise + models)):
        if found := comparison.agreement(more, drift):
            test = agreeing(comparison, found, whose)
            if test.outcome is Outcome.CANNOT_TELL and more is noise and not test.pymc_at_fault:
                return unstable(
                    whose, f"its rounding {HIDDEN}", **figures | {"residual": found.bound}
                )
            return test
    if small_errors_pass and (plain := comparison.least_error()) < TOLERANCE / 2:
        constancy = comparison.constancy(allowance=plain * comparison.sensitivity)
        # Among many parameters, an error in one changes the density far less than `plain` says.
        if (small := Agreement(constancy, comparison.resolution(constancy))).bound <= TOLERANCE:
            return replace(agreeing(comparison, small, whose), constant_error=np.inf)
    reason = (
        f"{whose} differs from the model's, but so slightly that the test cannot tell whether "
        f"any parameter has an error of {VISIBLE_ERROR:g}."
    )
    return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason, **figures)


def by_parameters(errors: dict[str, Error], whose: str, noun: str, **figures: Any) -> DensityTest:
    """The verdict where the claim and the truth have one form."""
    wrong = {name: error for name, error in errors.items() if error.refutes}
    doubtful = [error for error in errors.values() if not error.passes]
    worst = max(wrong.values() or doubtful or errors.values(), key=lambda error: error.size)
    figures |= {"residual": worst.size, "tolerance": worst.tolerance}
    if wrong:
        reason = f"{whose} is not the {noun} of the PyMC model."
        named = {name: error.wrong for name, error in wrong.items()}
        return DensityTest(outcome=Outcome.REFUTES, reason=reason, wrong=named, **figures)
    if doubtful and worst.own > worst.models and worst.size > TOLERANCE:
        return unstable(
            whose, f"its rounding could explain its error in {worst.wrong.name}", **figures
        )
    if doubtful:
        reason = f"{_ROUNDING_HIDES} in {worst.wrong.name}."
        return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason, **figures)
    for name, error in errors.items():
        if error.size > 100 * (error.own + error.models) and error.wrong.hint.startswith("too "):
            reason = (
                f"{whose} agrees to within {VISIBLE_ERROR:g}, but its {name} is "
                f"{error.wrong.hint}, which is unlike rounding: check a smaller case."
            )
            return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason, **figures)
    figures["tolerance"] = TOLERANCE
    reason = (
        f"{whose} matches the PyMC model's, but for errors that are small enough to be rounding."
    )
    return DensityTest(outcome=Outcome.PASSES, reason=reason, **figures)
