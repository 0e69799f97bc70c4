"""The comparison of a claimed log acceptance ratio with the true one, at given moves."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conjugate.validation.code import in_words
from conjugate.validation.exact.cancellation import Cancellation
from conjugate.validation.exact.equal import EqualTest, Known, off_by, shaped
from conjugate.validation.findings import TOLERANCE, Outcome, ValueTest
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.problem import Problem
from conjugate.validation.user_function import OUT_OF_RANGE, ClaimError, UserFunction
from conjugate.values import Array, Rng
from mcmc_models.density.points import as_points, joined
from mcmc_models.results import Points

# The error of a log ratio that is larger than this is measured relative to its size.
_LARGE = 30.0
# The search for cancellation ends once it has failed at this many moves.
_MOST_UNEXPLAINED = 3
_WHOSE = "The claimed log ratio"
_BARKER = (
    "it is Barker's rule, r / (1 + r), which is valid too, but only the Metropolis-Hastings ratio "
    "is judged, so return log r"
)


@dataclass(frozen=True)
class Move:
    """One proposed move, with the terms of its true log ratio."""

    state: Points
    #: The state if the move is accepted.
    moved: Points
    #: The arguments of the ratio besides the state: `proposed`, and `i` for one entry.
    extras: dict[str, Any]
    #: log p(x') - log p(x).
    target: float
    #: log q(x | x') - log q(x' | x).
    proposal: float
    #: The change in the log Jacobian of PyMC's transform. It is used only to explain an error.
    jacobian: float
    #: A bound on the rounding error of the true log ratio.
    error: float

    @property
    def ends(self) -> Points:
        return joined(as_points(self.state), as_points(self.moved))


@dataclass(frozen=True)
class RatioTest:
    """Is `ratio` the log acceptance ratio of moves of the unknowns `names`?"""

    problem: ModelProblem
    ratio: UserFunction
    names: tuple[str, ...]
    #: Gives the search for cancellation near a move, for a ratio that has this cap.
    cancellation: Callable[[Move, float], Cancellation]
    rng: Rng

    def claimed(self, move: Move, on: ModelProblem) -> Array:
        """The claimed log ratio. For a move out of the support, NaN or an error counts as -inf."""
        impossible = move.target == -np.inf
        try:
            returned = on.given(move.state, **move.extras).call(self.ratio)
        except ClaimError:
            if not impossible:
                raise
            return np.array(-np.inf)
        value = shaped(self.ratio.role, returned, ())
        return np.array(-np.inf) if impossible and np.isnan(value) else value

    def has_number(self, move: Move) -> bool:
        """Whether the claimed log ratio is finite, and was computed without under- or overflow."""
        with suppress(ClaimError):
            given = self.problem.given(move.state, **move.extras)
            lost = given.float_faults(self.ratio) & OUT_OF_RANGE
            return bool(np.isfinite(self.claimed(move, self.problem))) and not lost
        return False

    def _without_cancellation(self, moves: list[Move]) -> list[Move]:
        """Leave out the moves at which cancellation explains why the claimed log ratio differs."""
        claimed = np.full(len(moves), np.nan)
        for i, move in enumerate(moves):
            with suppress(ClaimError):
                claimed[i] = self.claimed(move, self.problem)
        cap = _cap_of(claimed)
        truth = np.array([move.target + move.proposal for move in moves])
        gaps = np.nan_to_num(abs(claimed - truth.clip(max=cap)), nan=np.inf, posinf=np.inf)
        allowed = np.maximum(TOLERANCE * _scale_of(truth), [move.error for move in moves])
        odd = np.flatnonzero((gaps > allowed) & np.isfinite(truth))
        good = next((m for m, gap in zip(moves, gaps, strict=True) if gap < TOLERANCE), None)
        explained: list[int] = []
        for tried, i in enumerate(odd[np.argsort(-gaps[odd])]):
            if tried - len(explained) >= _MOST_UNEXPLAINED:
                break
            search, ends = self.cancellation(moves[i], cap), moves[i].ends
            if (good and search.explains_failure(good.ends, ends)) or (
                np.isfinite(gaps[i]) and search.jump_at(ends, gaps[i])
            ):
                explained.append(i)
        return [move for i, move in enumerate(moves) if i not in explained]

    def run(self, moves: list[Move]) -> ValueTest:
        """Compare the claimed log ratio with the true one, wherever it keeps its digits."""
        kept = self._without_cancellation(moves) if moves else []
        found = self._compared(kept)
        if found.outcome is not Outcome.REFUTES and 2 * len(kept) < len(moves):
            reason = f"{_WHOSE} loses its digits to cancellation in most moves: work in logs."
            return ValueTest(outcome=Outcome.UNSTABLE, reason=reason)
        return found

    def _compared(self, moves: list[Move]) -> ValueTest:
        """Compare the claimed log ratio with the true one, and name a common error that fits."""
        if not moves:
            reason = "PyMC's log density is not known at any of its proposals."
            return ValueTest(outcome=Outcome.CANNOT_TELL, reason=reason)
        target, proposal, jacobian, error = np.transpose(
            [(m.target, m.proposal, m.jacobian, m.error) for m in moves]
        )
        truth = target + proposal

        def evaluate(on: Problem) -> Array:
            assert isinstance(on, ModelProblem)
            return np.array([self.claimed(move, on) for move in moves])

        claimed = np.full(len(moves), np.nan)
        with suppress(ClaimError):
            claimed = evaluate(self.problem)
        cap, scale = _cap_of(claimed), _scale_of(truth)
        common_errors = {
            "it leaves out the proposal's term, log q(x | x') - log q(x' | x)": target,
            "the proposal's term has the wrong sign": target - proposal,
            "it has a Jacobian that the proposal does not call for": truth + jacobian,
            "it lacks a Jacobian": truth - jacobian,
            "the ratio is upside down": -truth,
            _BARKER: -np.logaddexp(0, -truth),
        }

        def describe(gaps: Array, tolerances: Array, worst: int) -> str:
            own = np.isfinite(truth)
            fits = (
                t
                for t, x in common_errors.items()
                if np.allclose(claimed[own], x[own].clip(max=cap), 1e-7, 1e-7)
            )
            move = moves[worst]
            shown = {name: move.state[name] for name in self.names} | move.extras
            if len(self.names) > 1:
                shown |= {f"proposed[{n!r}]": x for n, x in move.extras["proposed"].items()}
                del shown["proposed"]
            where = in_words(shown)
            hint = next(fits, "")
            if truth[worst] == -np.inf:
                why = "the model rules out" if move.target == -np.inf else "cannot be reversed"
                return f"not -inf at {where}, a move that {why}"
            if own.any() and np.ptp(gaps[own]) < 1e-7:
                hint = "the same at every move, but a ratio has no free constant"
            said = f"{off_by(gaps[worst])} at {where}"
            return f"{said}: {hint}" if hint else said

        known = Known(truth.clip(max=cap), error / scale)
        test = EqualTest(
            self.problem, evaluate, known, _WHOSE, describe, False, lambda g: abs(g) / scale
        )
        found = test.run(self.rng)
        if found.outcome is Outcome.PASSES:
            return replace(found, reason=f"{_WHOSE} matches the model's in {len(moves)} moves.")
        return found


def _cap_of(claimed: Array) -> float:
    """A claim whose largest value is exactly 0 is taken to be min(0, log r)."""
    return 0.0 if np.fmax.reduce(claimed.astype(float)) == 0 else np.inf


def _scale_of(truth: Array) -> Array:
    """What the error of each log ratio is measured relative to."""
    return np.maximum(np.nan_to_num(abs(truth), posinf=0) / _LARGE, 1)
