"""The test of a step that can only be drawn from: many draws at one state."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from conjugate.validation.code import in_words
from conjugate.validation.findings import Outcome, SamplerTest
from conjugate.validation.recognition.conditional import true_distribution
from conjugate.validation.sampler.paired import Change, changes_of, paired_test
from conjugate.validation.solving.solver import try_solve
from conjugate.validation.stated import StatedDistribution
from conjugate.validation.steps.conditional import Conditional
from conjugate.validation.steps.moves import moved
from conjugate.validation.user_function import ClaimError
from conjugate.values import Array, Rng
from mcmc_models.density.points import as_points, joined, taken
from mcmc_models.results import Points

#: The number of draws at one state, unless many entries must share the work.
DRAWS = 2000
_PILOT = 200
# If `DRAWS` draws could miss a shift of this many standard deviations, the test cannot tell.
_LARGEST_HIDDEN = 0.6


class _Impossible(Exception):
    """A draw lies where the conditional has no density."""


@dataclass
class Repeated:
    """Repeated calls of `draw`, which should follow the true conditional.

    Each draw is paired with an exact draw if the conditional has a known form. Otherwise it is
    paired with the point to which some Metropolis moves on the conditional take it.
    """

    conditional: Conditional
    draw: Callable[[], Points]
    count: int
    rng: Rng
    #: The changes that the first run showed.
    first: list[Change] = field(default_factory=list)
    _right: Points = field(default_factory=dict)
    _correlation: float = 0.0

    def test(self, level: float) -> SamplerTest:
        if self.conditional.density.costly and self._exact is None:
            reason = (
                "Its draws cannot be judged, because the collapsed conditional has no known form."
            )
            return SamplerTest(outcome=Outcome.CANNOT_TELL, reason=reason)
        test = _tested(self.run, self.count, level)
        shift = test.smallest_shift / np.sqrt(max(1 - self._correlation, 1e-6))
        if test.outcome is Outcome.PASSES and shift * np.sqrt(self.count / DRAWS) > _LARGEST_HIDDEN:
            reason = (
                "Its draws cannot be judged, because the true conditional is too hard to explore."
            )
            return replace(test, outcome=Outcome.CANNOT_TELL, reason=reason)
        return replace(test, smallest_shift=float(shift))

    @cached_property
    def typical(self) -> float:
        """The log density of a typical right draw, or NaN if there has been no run."""
        density = self.conditional.density
        return float(np.median(density(self._right, rounding=False)[0])) if self._right else np.nan

    @property
    def largest_change(self) -> float:
        """The greatest mean change of the first run, in standard errors."""
        return max((abs(_in_errors(c.differences)).item() for c in self.first), default=0.0)

    def run(self, count: int) -> list[Change]:
        density, theirs = self.conditional.density, self._draws(count)
        if self._exact:
            ours = self._exact(count)
        else:
            ours = moved(density, theirs, self._draws(min(_PILOT, count // 4)), self.rng)
            # A constant has no correlation to show that the moves were all rejected.
            if all(np.array_equal(x, ours[name]) for name, x in theirs.items()):
                self._correlation = 1.0
        for name, x in theirs.items():
            pairs = zip(x.reshape(count, -1).T, ours[name].reshape(count, -1).T, strict=True)
            correlations = (np.nan_to_num(np.corrcoef(a, b)[0, 1]) for a, b in pairs)
            self._correlation = max(self._correlation, *correlations)
        changes = changes_of(ours, theirs, self.rng)
        self.first, self._right = self.first or changes, taken(ours, slice(9))
        return changes

    def _draws(self, count: int) -> Points:
        points = joined(*(as_points(self.draw()) for _ in range(count)))
        values, errors = self.conditional.density(points, rounding=False)
        impossible = (values == -np.inf) & (errors == 0)
        impossible |= np.any(
            [np.isnan(x).reshape(count, -1).any(1) for x in points.values()], axis=0
        )
        # A few impossible draws are allowed, as rounding can put one on a bound or just beyond.
        # It takes many draws to tell whether they are few.
        if impossible.any() and count < DRAWS:
            return taken(self._draws(DRAWS), slice(count))
        if impossible.mean() > 0.005:
            raise _Impossible(in_words(taken(points, impossible.argmax())))
        return taken(points, np.where(impossible, impossible.argmin(), np.arange(count)))

    @cached_property
    def _exact(self) -> Callable[[int], Points] | None:
        """A function that draws exactly from the conditional, or None if its form is not known."""
        density, rng = self.conditional.density, self.rng
        if len(density.names) > 1:
            solution = None if density.costly else try_solve(density)
            return (lambda count: solution.joint.sample(count, rng)) if solution else None
        ((name, unknown),) = density.unknowns.items()
        if (truth := true_distribution(density, name, self.conditional.current, rng)) is None:
            return None
        stated = StatedDistribution(truth, unknown, name)
        return lambda count: stated.sample(count, rng)


def _tested(run: Callable[[int], list[Change]], count: int, level: float) -> SamplerTest:
    try:
        return paired_test(run, count, level)
    except _Impossible as draw_in_words:
        reason = f"It drew {draw_in_words}, which the model rules out."
        return SamplerTest(outcome=Outcome.REFUTES, reason=reason)
    except ClaimError as error:
        return SamplerTest.of_no_value(f"The claim raised {error}.")


def pooled_test(entries: Sequence[Repeated], level: float) -> SamplerTest:
    """Test together entries that have each passed, to find a smaller error that many share."""
    count = entries[0].count

    def run(total: int) -> list[Change]:
        each, alike = total // len(entries), defaultdict(list)
        for entry in entries:
            for change in entry.first if each == count else entry.run(each):
                alike[change.low, change.high].append(change.differences)
        pooled = [Change(np.concatenate(rows), *words) for words, rows in alike.items()]
        for (low, _), rows in alike.items():
            # An error's sign may differ by entry. Half of the draws weight the other half by it.
            first, second = np.array_split(np.array(rows), 2, axis=1)
            words = f"At many entries, {low[0].lower()}{low[1:]} or the reverse"
            pooled.append(Change(np.ravel(_in_errors(first) * second), words, words))
        return pooled

    return _tested(run, count * len(entries), level)


def _in_errors(d: Array) -> Array:
    """The means along the last axis, in standard errors."""
    return d.sum(axis=-1, keepdims=True) / (np.linalg.norm(d, axis=-1, keepdims=True) + 1e-300)
