"""The forms in which a step may be written, each with its test at one state."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from conjugate.families import Family
from conjugate.validation.claims.joint import LogDensity, bare_density_test
from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.exact.equal import shaped
from conjugate.validation.exact.proportional import ProportionalTest
from conjugate.validation.findings import DensityTest, Finding, Outcome, SamplerTest
from conjugate.validation.joint_family import joint_reader, joint_reference
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.pymc_distributions import log_density_of
from conjugate.validation.recognition.conditional import reader_for, reference_for
from conjugate.validation.steps.conditional import Conditional
from conjugate.validation.steps.recording import NotRecorded, recorded
from conjugate.validation.steps.repeated import DRAWS, Repeated, pooled_test
from conjugate.validation.user_function import ClaimError, UserFunction, is_function
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, count_of, joined, taken
from mcmc_models.density.walk import walk
from mcmc_models.results import Points

_BUDGET, _FEWEST_TYPICAL = 60, 8
# The draws that the entries of a step share at one state, and the fewest that each gets.
_SHARED_DRAWS, _FEWEST_DRAWS = 8000, 100
# Draws times rows on generated data, as a step may solve a system of that many equations.
_GENERATED_ROWS = 100_000
# Rounding may explain wrong draws if it changes a draw's log density by this share of its error.
_RERUNS, _UNSTABLE = 30, 0.01
# More than the tests of one step, any of which may have to be by draws.
_MOST_UNRECORDED = 1000

#: The arguments of a step at one state and entry, with the true conditional there.
type Case = tuple[ModelProblem, Conditional]


@dataclass(frozen=True)
class Form(ABC):
    """A step's function, with the test that suits what it returns."""

    function: UserFunction

    @abstractmethod
    def judge(
        self, given: ModelProblem, conditional: Conditional, rng: Rng, first: bool
    ) -> Finding:
        """Test the step at one state. `first` says that it has been tested at no other."""

    def judge_each(
        self, cases: Sequence[Case], rng: Rng, first: bool
    ) -> Iterator[tuple[ModelProblem, Finding]]:
        """Test the step at some entries of one state. Yield each finding with its arguments."""
        for place, (given, conditional) in enumerate(cases):
            yield given, self.judge(given, conditional, rng, first and not place)

    @abstractmethod
    def fingerprint(self, given: ModelProblem, conditional: Conditional) -> Array:
        """Return numbers that depend only on the step's answer, to tell whether it has changed."""


@dataclass(frozen=True)
class DistributionForm(Form):
    """A step that returns a distribution, or a family if it updates several unknowns."""

    #: What messages call the distribution.
    noun: str = "conditional"
    #: For a step that draws one entry, the test of any entry whose draw cannot be recorded.
    otherwise: DrawForm | None = None

    def test(
        self, given: ModelProblem, density: Density, rng: Rng, budget: int = _BUDGET
    ) -> ProportionalTest:
        """Set up the density test of the returned distribution against `density`."""
        role = f"{self.function.role}(...)"
        if len(density.names) > 1:
            read, reference = joint_reader(density, role), joint_reference(density, rng, budget)
        else:
            own, reference = reader_for(density, role, rng), reference_for(density, rng, budget)

            def read(returned: Any) -> Any:
                alone = isinstance(returned, Family) and len(returned.unknowns) == 1
                return own(returned.marginal() if alone else returned)

        return ProportionalTest(given, self.function, read, reference, rng, self.noun)

    def judge(
        self, given: ModelProblem, conditional: Conditional, rng: Rng, first: bool
    ) -> Finding:
        test = self.test(given, conditional.density, rng)
        try:
            found = test.run(repeat=first)
        except NotRecorded:
            if self.otherwise:
                return self.otherwise.judge(given, conditional, rng, first)
            reason = "There its draw is not a simple map of its calls to the generator."
            return DensityTest(outcome=Outcome.CANNOT_TELL, reason=reason)
        # Libraries refuse a nearly singular matrix, whichever formula gave it.
        if not first and isinstance(test.answer.error, np.linalg.LinAlgError):
            return replace(found, outcome=Outcome.UNSTABLE)
        return found

    def fingerprint(self, given: ModelProblem, conditional: Conditional) -> Array:
        rng = np.random.default_rng(0)
        stated = self.test(given, conditional.density, rng).answer.stated
        return stated.at(stated.sample(3, rng)).values if stated else np.array(np.nan)


@dataclass(frozen=True)
class LogDensityForm(Form):
    """A step that returns a log density, which need only be right up to a constant."""

    #: Typical points of the model. A log density cannot be sampled, so it is tested at these.
    typical: Points

    def _log_density(self, given: ModelProblem, names: tuple[str, ...]) -> LogDensity:
        returned, role = given.call(self.function), f"{self.function.role}(...)"
        inner = UserFunction(log_density_of(returned) or returned, role)

        def call(point: Points) -> Any:
            values = {name: np.array(point[name])[()] for name in names}
            by_name = len(values) > 1 or inner.takes(next(iter(values)))
            if by_name and not all(map(inner.takes, values)):
                raise TypeError(f"{role} is a log density, and must take {list(values)} by name")
            return inner(**values) if by_name else inner(*values.values())

        return LogDensity(call, role)

    def judge(
        self, given: ModelProblem, conditional: Conditional, rng: Rng, first: bool
    ) -> Finding:
        try:
            claim = self._log_density(given, conditional.density.names)
        except ClaimError as error:
            return DensityTest.of_no_value(f"The claim raised {error}.")
        density = conditional.density
        bulk = joined(as_points(conditional.current), conditional.stated(self.typical))
        bulk = taken(bulk, slice(_FEWEST_TYPICAL + 4 if density.costly else None))
        bulk = taken(bulk, np.isfinite(density(bulk, rounding=False)[0]))
        if count_of(bulk) < _FEWEST_TYPICAL and not density.costly:
            bulk = walk(density, rng)
        return bare_density_test(given, density, claim, bulk, [], not first, rng)[0]

    def fingerprint(self, given: ModelProblem, conditional: Conditional) -> Array:
        claim = self._log_density(given, conditional.density.names)
        return claim(conditional.stated(taken(self.typical, slice(3)))).values


@dataclass(frozen=True)
class DrawForm(Form):
    """A step that returns a draw, and whose distribution can be seen only by calling it often."""

    #: How often the test at one state may refute a right step by chance.
    level: float
    #: For a block, the unknowns in the order of its key. Otherwise it is empty.
    order: list[str]
    #: The number of draws of each entry.
    count: int

    def _draw(self, given: ModelProblem, density: Density, rng: Rng) -> Callable[[], Points]:
        function, unknowns = self.function, density.unknowns
        keywords = given.given(given.state, **given.extras, rng=rng).arguments(function)

        def draw() -> Points:
            own = {n: x.copy() if isinstance(x, np.ndarray) else x for n, x in keywords.items()}
            values = by_unknown(function.role, function(**own), self.order or list(unknowns))
            return {
                n: shaped(function.role, values[n], u.shape, False) for n, u in unknowns.items()
            }

        return draw

    def judge(
        self, given: ModelProblem, conditional: Conditional, rng: Rng, first: bool
    ) -> Finding:
        return next(self.judge_each([(given, conditional)], rng, first))[1]

    def judge_each(
        self, cases: Sequence[Case], rng: Rng, first: bool
    ) -> Iterator[tuple[ModelProblem, Finding]]:
        # Each entry's test has an equal share of half the level, and the pooled test has the rest.
        level, passed = self.level / min(len(cases), 2), []
        for given, conditional in cases:
            draws = Repeated(
                conditional, self._draw(given, conditional.density, rng), self.count, rng
            )
            found = self._unless_rounding(draws.test(level / len(cases)), given, draws)
            yield given, found
            if found.outcome is Outcome.PASSES:
                passed.append((given, draws))
        if len(passed) > 1:
            found = pooled_test([draws for _, draws in passed], level)
            if found.outcome is Outcome.REFUTES:
                given, draws = max(passed, key=lambda pair: pair[1].largest_change)
                yield given, self._unless_rounding(found, given, draws)

    def _unless_rounding(self, found: SamplerTest, given: ModelProblem, draws: Repeated) -> Finding:
        """Withdraw a refutation if the step's own rounding could explain it.

        That shows when the same random numbers give other draws on inputs that barely differ.
        """
        if found.outcome is not Outcome.REFUTES:
            return found
        density, rng = draws.conditional.density, draws.rng

        def height(problem: ModelProblem, seed: int) -> float:
            with suppress(ClaimError):
                point = self._draw(problem, density, np.random.default_rng(seed))()
                return float(np.fmax(density(as_points(point), rounding=False)[0][0], -np.inf))
            return -np.inf

        # A test such as `y == limit` also turns on the last bit, but not at inputs nearby.
        (near,) = given.along_a_line(rng, np.array([1e-11]))
        for seed in rng.integers(2**63, size=_RERUNS):
            own, other = height(near, seed), height(near.perturbed(rng), seed)
            error = 1 + np.fmax(draws.typical - max(own, other), 0)
            if abs(own - other) > _UNSTABLE * error:
                # A step that draws from a generator of its own differs with no rounding at all.
                if height(near, seed) != own:
                    break
                reason = (
                    f"{found.reason} But it is numerically unstable there, which could explain "
                    "that: its draws change with the last bit of its inputs."
                )
                return SamplerTest(outcome=Outcome.UNSTABLE, reason=reason)
        return found

    def fingerprint(self, given: ModelProblem, conditional: Conditional) -> Array:
        draw = self._draw(given, conditional.density, np.random.default_rng(0))
        return np.concatenate([np.ravel(x) for _ in range(30) for x in draw().values()])


def by_unknown(role: str, returned: Any, names: list[str]) -> Mapping[str, Any]:
    """Name the returned values. Several come as a dict, or as a tuple in the order of `names`."""
    if isinstance(returned, Mapping) and set(returned) == set(names):
        return returned
    if len(names) == 1:
        return {names[0]: returned}
    if not (isinstance(returned, tuple | list) and len(returned) == len(names)):
        raise TypeError(f"{role} must return a tuple or a dict with a value for each of {names}")
    return dict(zip(names, returned, strict=True))


def form_of(
    function: UserFunction,
    given: ModelProblem,
    density: Density,
    order: list[str],
    typical: Points,
    level: float,
    entries: int,
) -> Form:
    """Find a step's form by calling it at one state.

    `order` lists the unknowns of a block. `entries` is how many draws would test at each state.
    """
    if function.names("rng"):
        count = min(max(_SHARED_DRAWS // max(entries, 1), _FEWEST_DRAWS), DRAWS)
        if given.generated:
            count = min(count, max(_GENERATED_ROWS // max(given.n, 1), _FEWEST_DRAWS))
        drawn = DrawForm(function, level, order, count)
        if len(density.names) == 1:
            with suppress(NotRecorded, ClaimError, ValueError):
                recording = _recording(function, density)
                given.call(recording)
                otherwise = replace(drawn, level=level / _MOST_UNRECORDED) if entries else None
                return DistributionForm(recording, otherwise=otherwise)
        return drawn
    with suppress(ClaimError):
        returned = given.call(function)
        if is_function(returned) or log_density_of(returned):
            return LogDensityForm(function, typical)
        if isinstance(returned, float | int | np.number | np.ndarray):
            raise TypeError(
                f"{function.role} returned numbers, but must return a distribution or a log "
                "density. A step that returns a draw takes its generator as a parameter named rng"
            )
    return DistributionForm(function)


def _recording(function: UserFunction, density: Density) -> UserFunction:
    """Turn a step that returns a draw into one that returns the distribution of that draw."""
    (unknown,) = density.unknowns.values()

    def distribution(**keywords: Any) -> Any:
        def draw(rng: Rng) -> Any:
            own = {n: x.copy() if isinstance(x, np.ndarray) else x for n, x in keywords.items()}
            return function(**own, rng=rng)

        try:
            return recorded(draw, unknown)
        except ImpossibleParameters:
            raise ClaimError("a draw that is not a number") from None

    return function.replaced_by(distribution, without="rng")
