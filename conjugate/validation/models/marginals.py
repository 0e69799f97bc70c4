"""Checking claimed marginal distributions."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from xarray import DataArray

from conjugate.distributions.wishart import Wishart
from conjugate.validation.claimed_law import frozen_parts
from conjugate.validation.findings import Method, Outcome, SamplerTest, Verdict, verdict_of
from conjugate.validation.models.comparison import ModelTest
from conjugate.validation.models.conditional import BULK, entries_interact, judge_law
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.diagnosis import Diagnosis, diagnose
from conjugate.validation.models.fitting.slices import Slice
from conjugate.validation.models.inexact import FRACTIONAL_DF
from conjugate.validation.models.laws import ImpossibleLawError, StatedLaw
from conjugate.validation.models.sampling import ModelSampler
from conjugate.validation.models.unknowns import Space, Unknown, as_points
from conjugate.validation.models.walk import NoSupportError, feasible_start, walk
from conjugate.validation.result import CheckResult
from conjugate.validation.sampler import Target, judge_draws, sampler_test
from conjugate.validation.sampler.reading import as_trace, read_draws
from conjugate.values import Rng, position

_BUDGET = 600


def check_marginals(
    density: ModelDensity, claim: Mapping[str, Any], draws: Any, method: Method, seed: int
) -> CheckResult:
    subject = f"Posterior of {', '.join(claim)}"
    laws = {}
    for name, law in claim.items():
        if isinstance(law, Wishart) and len(law.batch_shape) == 1:
            # The sampler test takes Wisharts one at a time.
            law = list(law)
        try:
            laws[name] = StatedLaw(law, _variable(density, name), f"claim[{name!r}]")
        except ImpossibleLawError:
            reason = f"The parameters of the distribution claimed for {name} are impossible."
            return CheckResult(subject=subject, verdict=Verdict.REFUTED, reason=reason, seed=seed)
    rng = np.random.default_rng(seed)
    test: ModelTest | None = None
    diagnosis, notes = Diagnosis(), []
    if draws is None and method != "mcmc":
        if obstacle := _obstacle(density, laws, rng):
            if method == "density":
                raise ValueError(
                    f"method is 'density', but {obstacle}. Claim a joint log density or "
                    "conditionals=, or let the sampler test run"
                )
            notes.append(f"The density test does not apply: {obstacle}.")
        else:
            (law,) = laws.values()
            test = judge_law(density, law, density.start, rng, budget=_BUDGET)
            if test.outcome is Outcome.REFUTES:
                diagnosis = diagnose(density, law, feasible_start(density, rng), rng)
                test = replace(test, reason=test.reason + diagnosis.sentence)
    sampled = method != "density" and not (test and test.pymc_at_fault)
    sampler = _sampler_test(density, laws, draws, seed) if sampled else None
    verdict, reason = verdict_of(test, sampler)
    refuted = test is None and verdict is Verdict.REFUTED
    if refuted and (fault := _fault_of_pymc(density, claim, rng)):
        verdict, reason = Verdict.INCONCLUSIVE, f"{reason} {fault} That may be the cause."
    return CheckResult(
        subject=subject,
        verdict=verdict,
        reason=reason,
        seed=seed,
        density=test,
        sampler=sampler,
        wrong=diagnosis.wrong,
        notes=tuple(notes),
        marginals=dict(claim),
    )


def _variable(density: ModelDensity, name: str) -> Unknown:
    """An unknown, or a Deterministic in the guise of one."""
    if name in density.unknowns:
        return density.unknowns[name]
    graph = density.deterministics[name]
    value = density.function({name: graph})(as_points(density.start))[name][0]
    space = Space.REAL if value.dtype.kind == "f" else Space.INTEGER
    return Unknown(graph, None, np.asarray(value), graph, space, 0)


def _obstacle(density: ModelDensity, laws: dict[str, StatedLaw], rng: Rng) -> str:
    """Why these marginals do not state the joint posterior, or ""."""
    if derived := [name for name in laws if name not in density.unknowns]:
        return f"{derived[0]} is a Deterministic, and PyMC's density is of the unknowns"
    if len(density.unknowns) > 1:
        return (
            f"the model has the unknowns {', '.join(density.unknowns)}, and marginals do not "
            "settle a joint density"
        )
    ((name, law),) = laws.items()
    if law.elements(law.sample(1, rng)).size > 1:
        tied = law.scalar and not law.unknown.entrywise
        if tied or entries_interact(
            Slice.of_model(density, name, density.start), law.sample(BULK, rng), rng
        ):
            return (
                f"the entries of {name} depend on each other, and their marginals do not settle a "
                "joint density"
            )
    return ""


def _sampler_test(
    density: ModelDensity, laws: dict[str, StatedLaw], draws: Any, seed: int
) -> SamplerTest:
    pieces = {
        position(name, index): (name, index, law, shape)
        for name, stated in laws.items()
        for index, law, shape in stated.pieces()
    }
    target = Target.of_marginals({label: piece[2] for label, piece in pieces.items()})

    def in_pieces(given: Any) -> Any:
        """The draws, with a variable of its own for each piece that a law was claimed for."""
        shapes = {name: law.unknown.shape for name, law in laws.items()}
        if {label: piece[3] for label, piece in pieces.items()} == shapes:
            return given
        arrays = read_draws(given, shapes)
        trace = as_trace(given, arrays).copy()
        for label, (name, index, _, shape) in pieces.items():
            values = arrays[name][:, :, *index]
            dims = ("chain", "draw", *(f"{label}_axis_{i}" for i in range(len(shape))))
            trace["posterior"][label] = DataArray(
                values.reshape(*values.shape[:2], *shape), dims=dims
            )
        return trace

    if draws is not None:
        return judge_draws(target, in_pieces(draws), seed=seed)
    sampler = ModelSampler(density, laws, seed)
    return sampler_test(target, lambda **settings: in_pieces(sampler(**settings)), seed=seed)


def _fault_of_pymc(density: ModelDensity, claim: Mapping[str, Any], rng: Rng) -> str:
    """Why PyMC's draws might differ from a right claim, or ""."""
    dfs: list[Any] = [
        getattr(law, "df", frozen_parts(law)[1].get("df", 0)) for law in claim.values()
    ]
    if density.wisharts and any(np.any(np.mod(df, 1)) for df in dfs):
        return FRACTIONAL_DF
    try:
        states = walk(density, rng)
    except NoSupportError:
        return ""
    return density.fault(states, density.terms(density.unknowns)(states)[1])
