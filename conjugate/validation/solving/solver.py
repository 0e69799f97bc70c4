"""`solve`: fit a form to each unknown, join those that interact, and verify the whole."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from conjugate.distributions.multivariate_normal import MultivariateNormal
from conjugate.distributions.normal import Normal
from conjugate.validation.findings import VISIBLE_SLIP, Outcome
from conjugate.validation.models.comparison import SAFETY, Claimed, Comparison
from conjugate.validation.models.conditional import BULK, FITTED_ROUNDING, fitted_law, true_law
from conjugate.validation.models.density import ModelDensity, without_warnings
from conjugate.validation.models.fitting.atoms import Fit, fit_atoms
from conjugate.validation.models.fitting.gaussian import rounding_of
from conjugate.validation.models.fitting.slices import Slice
from conjugate.validation.models.laws import StatedLaw
from conjugate.validation.models.probes import Edges, probes
from conjugate.validation.models.unknowns import Space, as_points, count_of, repeated, taken
from conjugate.validation.models.walk import feasible_start, walk
from conjugate.validation.problem import EPSILON
from conjugate.validation.solving.blocks import SCALE_LAWS, Block, fit_block, integrated, placed
from conjugate.validation.solving.coupling import Atom, coupled_groups
from conjugate.validation.solving.solution import Joint, Solution
from conjugate.validation.turns import in_turn
from conjugate.values import Array, Rng
from mcmc_models.results import Points

_BUDGET = 200
# A log evidence is withheld if rounding could have moved it by this much.
_EVIDENCE_ERROR = 1e-3


class NotConjugateError(ValueError):
    """The posterior has no closed form that `solve` knows.

    `conditionals` names the form of each unknown that has one given all the others.
    """

    def __init__(self, message: str, conditionals: dict[str, str]) -> None:
        super().__init__(message)
        self.conditionals = conditionals

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (str(self), self.conditionals)


class _Declined(Exception):
    """The message says what stood in the way."""


class _Undecided(_Declined):
    """Floating point stood in the way, so the model may yet be conjugate."""


@in_turn()
@without_warnings()
def solve(model: Any) -> Solution:
    """The exact posterior and the evidence of a conjugate PyMC model, however it is written.

    Raises:
        NotConjugateError: If the posterior is of no known form, however nearly it is.
    """
    return solve_density(ModelDensity(model))


def solve_density(density: ModelDensity) -> Solution:
    rng = np.random.default_rng(0)
    state = dict(feasible_start(density, rng))
    try:
        joint = _fitted(density, state, rng)
        bulk = _verified(density, joint, rng)
    except _Declined as obstacle:
        _decline(density, obstacle, rng)
    value, error = _log_evidence(density, joint, bulk)
    return Solution(
        joint,
        value,
        error,
        _why_no_evidence(density, value, error),
        tuple(density.deterministics),
        tuple(density.notes()),
    )


def _conditionals(density: ModelDensity, state: Points, rng: Rng) -> dict[str, Fit]:
    """Each unknown's form given the others. Moves all but normal unknowns into their bulk."""
    fits = {}
    for name in density.unknowns:
        fit = fit_atoms(Slice.of_model(density, name, state), rng)
        if fit is None:
            raise _Declined(f"The density of {name} has no known form, or is improper.")
        fits[name] = fit
        # Normal entries that depend on each other must move together.
        if not isinstance(fit.law, Normal):
            _move(density, state, {name: fit.centre})
    return fits


def _move(density: ModelDensity, state: Points, changes: Points) -> None:
    point = repeated(state, as_points(changes))
    if np.isfinite(density.terms(changes)(point, rounding=False)[0][0]):
        state.update(changes)


def _approach_the_data(density: ModelDensity, state: Points, rng: Rng) -> None:
    """Far from the data, the scatter about a mean is singular but for rounding."""
    for name, unknown in density.unknowns.items():
        if unknown.space is Space.REAL:
            law = fitted_law(Slice.of_model(density, name, state), rng)
            if isinstance(law, Normal | MultivariateNormal):
                _move(density, state, {name: law.mean().reshape(unknown.shape)})


def _fitted(density: ModelDensity, state: Points, rng: Rng) -> Joint:
    if any(unknown.space is Space.POSITIVE_DEFINITE for unknown in density.unknowns.values()):
        _approach_the_data(density, state, rng)
    fits = _conditionals(density, state, rng)
    groups = coupled_groups(
        density, state, {n: _elsewhere(density, n, f, rng) for n, f in fits.items()}
    )
    grouped = {atom for group in groups for atom in group}
    normal = {atom.name for atom in grouped if isinstance(fits[atom.name].law, Normal)}
    groups += [
        [Atom(name, at)]
        for name in density.unknowns
        if name in normal
        for at in np.ndindex(density.unknowns[name].shape)
        if Atom(name, at) not in grouped
    ]
    blocks: list[Block] = []
    # The first pass finds the means, and so the scales, at which the second is sharp.
    for _ in range(2 if any(atom.name not in normal for atom in grouped) else bool(groups)):
        blocks = [_block(density, state, group, fits) for group in groups]
        for block in blocks:
            state.update(taken(placed(state, block.atoms, block.mean.reshape(1, -1)), 0))
        if normal != density.unknowns.keys():
            fits = _conditionals(density, state, rng)
    laws = {}
    for name, fit in fits.items():
        if name in normal:
            continue
        if not fit.sharp:
            raise _Undecided(
                f"Rounding in PyMC's log density hides the parameters of {name} beyond "
                f"{VISIBLE_SLIP:g}, or its posterior is improper."
            )
        rows = np.zeros(fit.law.batch_shape)
        for block in blocks:
            if block.scale and block.scale.name == name:
                rows[block.scale.at] = len(block.mean)
        laws[name] = integrated(fit.law, rows) if rows.any() else fit.law
        if laws[name] is None:
            raise _Declined(f"The posterior of {name} is improper.")
    return Joint({name: u.shape for name, u in density.unknowns.items()}, laws, blocks)


def _elsewhere(density: ModelDensity, name: str, fit: Fit, rng: Rng) -> Array:
    """A value of every atom that is far enough from its present one to show any interaction."""
    if isinstance(fit.law, Normal):
        shape = fit.law.batch_shape
        return fit.law.mean() + 1e3 * fit.law.sd() * rng.uniform(1, 2, shape)
    unknown = density.unknowns[name]
    if unknown.discrete:
        lower, upper = fit.law.support()
        return np.where(fit.centre < upper, fit.centre + 1, np.maximum(fit.centre - 1, lower))
    return StatedLaw(fit.law, unknown, name).sample(1, rng)[0]


def _block(density: ModelDensity, state: Points, group: list[Atom], fits: dict[str, Fit]) -> Block:
    normal = [atom for atom in group if isinstance(fits[atom.name].law, Normal)]
    scales = [atom for atom in group if atom not in normal]
    block = None
    sds = np.array([fits[name].law.scale[at] for name, at in normal])
    if not scales:
        block = fit_block(density, state, normal, sds)
    elif normal and len(scales) == 1 and isinstance(law := fits[scales[0].name].law, SCALE_LAWS):
        block = fit_block(density, state, normal, sds, scales[0], law)
    if block is None:
        names = ", ".join(dict.fromkeys(atom.name for atom in group))
        raise _Declined(f"The joint density of {names} has no known form, or is improper.")
    return block


def _verified(density: ModelDensity, joint: Joint, rng: Rng) -> Points:
    """Runs the density test at fresh points, and returns those in the bulk."""
    stated = {
        name: StatedLaw(law, density.unknowns[name], name) for name, law in joint.laws.items()
    }
    bulk = joint.completed({name: law.sample(BULK, rng) for name, law in stated.items()}, BULK, rng)
    edges: dict[str, Edges] = dict.fromkeys(density.unknowns, (-np.inf, np.inf))
    edges |= {name: law.edges for name, law in stated.items()}

    def claim(points: Points) -> Claimed:
        parts = [law.at(points[name]) for name, law in stated.items()]
        values = sum([part.values for part in parts] + [b.logpdf(points) for b in joint.blocks])
        errors = sum([part.errors for part in parts], np.zeros(count_of(points)))
        inside = np.all([np.ones(len(errors), bool), *(p.may_round_to_zero for p in parts)], axis=0)
        return Claimed(np.fmax(values, -np.inf), errors, inside, np.zeros_like(inside))

    points = probes(density, bulk, edges, _BUDGET, rng)
    factors = [block.row_factor for block in joint.blocks]
    factors += [law.factor for law in joint.laws.values() if hasattr(law, "factor")]
    allowance = FITTED_ROUNDING + max(map(rounding_of, factors), default=0.0)
    test = Comparison(density, list(edges), claim, points, BULK, allowance).test(rng)
    if test.outcome is Outcome.REFUTES:
        raise _Declined("The nearest known form differs from its density by more than rounding.")
    if test.pymc_at_fault:
        raise _Undecided(test.reason)
    return bulk


def _log_evidence(density: ModelDensity, joint: Joint, bulk: Points) -> tuple[float, float]:
    """By Bayes' rule it is log p - log q at any point, so the best known ones are taken."""
    log_p, errors = density.log_joint(bulk)
    best = np.argsort(errors)[: BULK // 2]
    gaps = (log_p - joint.logpdf(bulk))[best]
    value = float(np.median(gaps))
    error = SAFETY / 2 * errors[best].mean() + np.median(abs(gaps - value)) + EPSILON * abs(value)
    return value, float(error)


def _why_no_evidence(density: ModelDensity, value: float, error: float) -> str:
    for name, unknown in density.unknowns.items():
        if unknown.improper:
            return f"the prior of {name} is improper, which leaves it an arbitrary constant"
    if not error < max(_EVIDENCE_ERROR, 1e-10 * abs(value)):
        return f"rounding in PyMC's log density leaves it uncertain by {error:.1g}"
    return ""


def _decline(density: ModelDensity, obstacle: _Declined, rng: Rng) -> NoReturn:
    forms = {}
    states = walk(density, rng)
    if fault := density.fault(states, density.terms(density.unknowns)(states)[1]):
        obstacle = _Undecided(fault)
    if isinstance(obstacle, _Undecided):
        raise NotConjugateError(
            f"The model cannot be shown to be conjugate. {obstacle}", {}
        ) from None
    for name in density.unknowns:
        first = true_law(density, name, taken(states, -1), rng)
        if first is not None and type(true_law(density, name, taken(states, -2), rng)) is type(
            first
        ):
            forms[name] = type(first).__name__
    listed = ", ".join(f"{name} ({form})" for name, form in forms.items())
    given = (
        f"Conditionally conjugate, given the other unknowns: {listed}."
        if forms
        else "No unknown is conditionally conjugate."
    )
    raise NotConjugateError(f"The model is not conjugate. {obstacle} {given}", forms) from None
