"""One claimed Metropolis-Hastings step (Hastings 1970).

Its log ratio must be log p(x') - log p(x) + log q(x | x') - log q(x' | x).
"""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import batched, cycle, islice
from typing import Any

import numpy as np

from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.exact.cancellation import Cancellation
from conjugate.validation.exact.comparison import SAFETY
from conjugate.validation.findings import Declined, Finding, Outcome, ValueTest
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.result import CheckResult
from conjugate.validation.steps.conditional import Conditional, Conditionals
from conjugate.validation.steps.extreme_states import paths
from conjugate.validation.steps.integration import NoIntegral
from conjugate.validation.steps.proposal import Proposal
from conjugate.validation.steps.ratio_comparison import Move, RatioTest
from conjugate.validation.steps.updated import Updated, coverage_notes, ends_first
from conjugate.validation.user_function import ClaimError, UserFunction, is_function
from conjugate.values import Rng
from mcmc_models.density.points import as_points, count_of, joined, taken
from mcmc_models.density.unknowns import Unknown
from mcmc_models.density.walk import scattered
from mcmc_models.results import EPSILON, Points

_STATES, _POOL, _DECADES = 6, 500, (1, 2, 5)
# Far from the bulk, a claim's rounding error may be this many times PyMC's.
_FAR_MARGIN = 100.0
# The states at which a set of unknowns is first tried as integrated out, since that is slow.
_FIRST_STATES = 2
# The most tests of single entries, the most if each is slow, and how many are compared at once.
_MOST_TESTS, _COSTLY_TESTS, _BATCH = 600, 40, 24


class MetropolisStep:
    """A proposal and its log acceptance ratio, and what the moves so far have shown."""

    def __init__(
        self,
        problem: ModelProblem,
        updated: Updated,
        pair: Any,
        typical: Points,
        brief: bool,
        rng: Rng,
    ) -> None:
        self.label, role = updated.label, f"metropolis[{updated.label!r}]"
        if not (isinstance(pair, tuple | list) and len(pair) == 2 and all(map(is_function, pair))):
            raise TypeError(f"{role} must be two functions: (proposal, log_ratio)")
        self.problem, self.updated, self.typical, self.rng = problem, updated, typical, rng
        self.proposal, self.ratio = (UserFunction(f, f"{role}[{i}]") for i, f in enumerate(pair))
        problem.reserve("proposed", self.ratio)
        problem.reserve("rng", self.proposal)
        if updated.entries:
            problem.reserve("i", self.ratio)
        if not self.ratio.names("proposed"):
            raise TypeError(f"{self.ratio.role} is the log ratio, and must take proposed")
        chosen = taken(typical, slice(-(1 if brief else _STATES), None))
        wide = taken(scattered(problem.density, typical, 3.0, rng), slice(count_of(chosen)))
        self.states = joined(chosen, wide)
        self.test = RatioTest(problem, self.ratio, updated.names, self._cancellation, rng)
        self.restart(())
        self.reads = self._reads()

    def restart(self, integrated: tuple[str, ...]) -> None:
        """Forget what was found, and from now on take these unknowns as integrated out."""
        self.integrated = integrated
        self.refutation: Finding | None = None
        self._found: Finding | None = None
        self._entry_tests = 0

    def _reads(self) -> list[str]:
        """List the unknowns that the step reads, which include its own.

        A function that takes `**others` reads an unknown only if its answer changes without it.
        """
        functions, names = (self.proposal, self.ratio), self.problem.density.names
        reads = {name for f in functions for name in self.problem.reads(f, names)}
        if any(function.takes_any for function in functions):
            with suppress(ClaimError, ImpossibleParameters):
                moves = self.moves_from(taken(self.states, [0, -1]))
                whole = self._answers(moves, "")
                reads = {
                    n for n in reads if not np.array_equal(self._answers(moves, n), whole, True)
                }
        return [name for name in names if name in reads or name in self.updated.names]

    def _answers(self, moves: list[Move], without: str) -> list[float]:
        """The claimed log ratio and the proposal's log density at each move, less one unknown."""
        answers = []
        for move in moves:
            own, state = self._conditional(move.state, move.extras), dict(move.state)
            state.pop(without, None)
            with suppress(ClaimError, TypeError, ValueError):
                answers.append(float(self.test.claimed(replace(move, state=state), self.problem)))
                answers.extend(self._stated(own, state, move.extras).logpdf(own.stated(move.ends)))
        return answers

    def _conditional(self, state: Points, extras: dict[str, Any]) -> Conditional:
        every = Conditionals(self.problem.density, self.updated, state, self.integrated, self.rng)
        return every[extras.get("i")]

    def _unknowns(self, own: Conditional) -> dict[str, Unknown]:
        """What is proposed. A block's entries come in the order of its key."""
        unknowns = own.density.unknowns
        return (
            {name: unknowns[name] for name in self.updated.names} if len(unknowns) > 1 else unknowns
        )

    def _stated(self, own: Conditional, state: Points, extras: dict[str, Any]) -> Proposal:
        """The proposal's distribution at a state."""
        entry = {name: x for name, x in extras.items() if name == "i"}
        return Proposal.of(self.proposal, self.problem.given(state, **entry), self._unknowns(own))

    def judge(self) -> None:
        """Test the step at typical and at scattered states. This may raise `NoIntegral`."""
        few = [taken(self.states, slice(_FIRST_STATES))] if self.integrated else []
        for states in (*few, self.states):
            try:
                self._found = self.test.run(self.moves_from(states))
            except ClaimError as error:
                self._found = ValueTest.of_no_value(f"The proposal raised {error}.")
            except ImpossibleParameters:
                self._found = ValueTest.of_no_value("The proposal has impossible parameters.")
            except Declined as error:
                reason = f"It is declined: {error}."
                self._found = ValueTest(outcome=Outcome.CANNOT_TELL, reason=reason)
            if self._found.outcome is Outcome.REFUTES:
                self.refutation = self._found
                return

    def judge_entries(self, brief: bool) -> None:
        """Test each entry by a few moves, at as many of the states as time allows."""
        entries, states = self.updated.entries, count_of(self.states)
        most = _COSTLY_TESTS if self.integrated or brief else _MOST_TESTS
        turns, count = cycle(ends_first(entries, self.rng)), min(len(entries), -(-most // states))
        pairs = [(place, i) for place in range(states) for i in islice(turns, count)]
        # A refutation reruns all its moves to measure their rounding, so they come in batches.
        for batch in batched(pairs, _BATCH):
            if self.finding().outcome is not Outcome.PASSES:
                return
            moves: list[Move] = []
            for place, entry in batch:
                with suppress(NoIntegral, ValueError):
                    try:
                        moves += self._moves(self.states, place, entry)
                    except ClaimError as error:
                        self.refutation = ValueTest.of_no_value(f"The proposal raised {error}.")
                        return
                    self._entry_tests += 1
            if (test := self.test.run(moves)).outcome is Outcome.REFUTES:
                self.refutation = test

    def finding(self) -> Finding:
        found = self.refutation or self._found
        assert found is not None
        return found

    def result(self) -> CheckResult:
        out = " and ".join(self.integrated)
        notes = [f"The ratio for {self.label} was judged with {out} integrated out."] if out else []
        if self.finding().outcome is Outcome.PASSES and not self.problem.generated:
            notes += coverage_notes(
                f"The ratio for {self.label}", self.updated.entries, self._entry_tests
            )
        subject = f"Metropolis step for {self.label}"
        return CheckResult.of(subject, "ratio", self.finding()).with_notes(notes)

    def moves_from(self, states: Points) -> list[Move]:
        return [move for i in range(count_of(states)) for move in self._moves(states, i)]

    def judge_far(self) -> None:
        """Test near the bounds and far from the bulk, where only a wrong number refutes."""
        if self.integrated or self.finding().outcome is not Outcome.PASSES:
            return
        density, base, moves = self.problem.density, taken(self.typical, -1), list[Move]()
        ways = paths(density, base, self.reads)
        far = [s for path in ways for decades in _DECADES if path.possible(s := path.at(decades))]
        states = joined(*map(as_points, [base, *far]))
        for i in range(count_of(states)):
            with suppress(ClaimError, ValueError):
                moves += self._moves(states, i)
        moves = [replace(m, error=_FAR_MARGIN * m.error) for m in moves if self.test.has_number(m)]
        if (test := self.test.run(moves)).outcome is Outcome.REFUTES:
            self.refutation = test

    def _moves(self, states: Points, place: int, entry: int | None = None) -> Iterator[Move]:
        """Yield moves from one state: to draws from the proposal, and further, to other states.

        For a given `entry` there are only two draws.
        """
        state, entries, rng = taken(states, place), self.updated.entries, self.rng
        extras: dict[str, Any] = {}
        if entries:
            extras["i"] = entries[-place] if place < 2 else int(rng.choice(entries))
            extras["i"] = extras["i"] if entry is None else entry
        own = self._conditional(state, extras)
        forward = self._stated(own, state, extras)
        if entry is not None:
            yield from self._moves_to(forward.sample(2, rng), own, forward, extras)
            return
        others = own.stated(taken(states, rng.permutation(count_of(states))[:2]))
        drawn = forward.sample(_POOL, rng)
        # The longest moves in each direction are included, as they may not be reversible.
        sizes = np.hstack([x.reshape(_POOL, -1) for x in drawn.values()]).sum(axis=1)
        chosen = [0, 1, int(sizes.argmin()), int(sizes.argmax())]
        yield from self._moves_to(joined(taken(drawn, chosen), others), own, forward, extras)

    def _moves_to(
        self, targets: Points, own: Conditional, forward: Proposal, extras: dict[str, Any]
    ) -> Iterator[Move]:
        """Yield the moves to those of the targets that can be proposed."""
        state, here = own.state, as_points(own.current)
        points = joined(here, targets)
        (log_p, errors), log_q = own.density(points), forward.logpdf(points)
        coordinates = own.density.coordinates
        volumes = coordinates.points(np.nan_to_num(coordinates.vectors(points)))[1]
        for i in range(1, count_of(points)):
            if not np.isfinite(log_q[i] + errors[i]):
                continue
            proposal, moved = 0.0, state
            if log_p[i] > -np.inf:
                moved = state | taken(own.changes(taken(points, slice(i, i + 1))), 0)
                proposal = self._stated(own, moved, extras).logpdf(here)[0] - log_q[i]
            error = SAFETY * (errors[0] + errors[i] + 4 * EPSILON * abs(log_q[i]))
            target, jacobian = log_p[i] - log_p[0], volumes[i] - volumes[0]
            arguments = extras | {"proposed": self._proposed(own, taken(points, i))}
            yield Move(state, moved, arguments, target, proposal, jacobian, error)

    def _proposed(self, own: Conditional, point: Points) -> Any:
        values = {name: np.asarray(point[name])[()] for name in self._unknowns(own)}
        return values if len(values) > 1 else next(iter(values.values()))

    def _cancellation(self, move: Move, cap: float) -> Cancellation:
        """The search for cancellation near a move, as a function of the states at its two ends."""
        own = self._conditional(move.state, move.extras)

        def claim(ends: Points) -> float:
            proposed = self._proposed(own, taken(own.stated(ends), 1))
            other = replace(move, state=taken(ends, 0), extras=move.extras | {"proposed": proposed})
            with suppress(ClaimError):
                return float(self.test.claimed(other, self.problem))
            return np.nan

        def truth(ends: Points) -> float:
            with suppress(ClaimError, ValueError, NoIntegral):
                near = self._conditional(state := taken(ends, 0), move.extras)
                forward, target = (
                    self._stated(near, state, move.extras),
                    taken(near.stated(ends), [1]),
                )
                for other in self._moves_to(target, near, forward, move.extras):
                    return min(other.target + other.proposal, cap)
            return np.nan

        return Cancellation(self.problem.density, self.typical, claim, truth, self.rng)
