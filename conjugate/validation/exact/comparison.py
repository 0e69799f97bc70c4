"""A claim's log density and the model's at the same points, with the rounding of each."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from conjugate.validation.code import in_words
from conjugate.validation.exact.cancellation import Cancellation
from conjugate.validation.exact.constancy import Constancy
from conjugate.validation.exact.parameters import Kind, Moves
from conjugate.validation.exact.probes import BULK, probes, spread_of
from conjugate.validation.findings import TOLERANCE
from conjugate.validation.stated import LARGEST_DRAW, Claimed, Stated, StatedDistribution
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, taken
from mcmc_models.density.unknowns import Space, condition_numbers
from mcmc_models.results import EPSILON, Points

#: Rounding errors are taken to be at most this many times their estimates.
SAFETY = 8.0
#: Rounding inside a matrix inverse can exceed its estimate by this much.
UNDERESTIMATE = 16.0
# Where the log density has fallen by this much, a probability found as 1 - p has no digits left.
_FAR = 30.0
# Beyond this condition number, inverting a matrix may leave it indefinite.
_NEARLY_SINGULAR = 1e7
# Relative errors in a claim's numbers that are allowed as rounding, the smallest first.
_DRIFTS = (0.0, 1e-14, 1e-12, 1e-10, 1e-8)
# The most entries of one parameter in which an error is tried.
_ENTRIES_TRIED = 12
# The most points at which quantisation is looked for.
_MOST_ODD = 40
# A point must be perturbed by this many ulps to make a logarithm round differently. The step in
# the opposite direction is shorter, so that two coarse roundings cannot cancel.
_ULPS, _PERTURBATIONS, _BACK = 256.0, 12, 0.618


@dataclass(frozen=True)
class Agreement:
    """The densities agree. An error below `resolution` in a parameter could have gone unseen."""

    constancy: Constancy
    resolution: dict[str, float]
    #: The relative drift of the claim's numbers that had to be allowed.
    drift: float = 0.0

    @property
    def bound(self) -> float:
        return max(self.resolution.values())


class Comparison:
    """A claim about the unknowns of `density`, at `points`. The first `bulk` are typical."""

    def __init__(
        self,
        density: Density,
        claim: Callable[[Points], Claimed],
        points: Points,
        bulk: int,
        rng: Rng,
        stated: Stated | None = None,
    ) -> None:
        self.density, self.claim, self.points, self.rng = density, claim, points, rng
        self.stated = stated
        self.log_p, self.errors = density(points)
        self.claimed = claim(points)
        self.typical = np.arange(len(self.log_p)) < bulk
        # Where PyMC has lost most of its digits, the estimate of its error is unreliable too.
        self.errors[~self.typical & (self.errors > 1e-3 + 1e-8 * abs(self.log_p))] = np.inf
        #: How far the model's float32 numbers may have moved its log density.
        self.slack = np.zeros(len(self.log_p))
        for other in filter(None, (density.rerounded(rng) for _ in range(4))):
            moved = other(points, rounding=False)[0]
            self.errors[np.isfinite(moved) != np.isfinite(self.log_p)] = np.inf
            self.slack = np.fmax(self.slack, abs(moved - self.log_p))
        self.known = np.isfinite(self.log_p) & np.isfinite(self.errors)
        self.usable = self.known & np.isfinite(self.claimed.values)
        peak = np.max(self.log_p, where=self.known & self.typical, initial=-np.inf)
        self.far = peak - self.log_p > _FAR
        #: How far the log density is from that of the first point, at which the probes begin.
        self.fall = abs(self.log_p - (self.log_p[0] if self.known[0] else peak))

    @classmethod
    def of(cls, density: Density, stated: Stated, budget: int, rng: Rng) -> Comparison:
        """The comparison at draws from the claimed distribution, and at probes around them."""
        sides = {name: stated.sides(name) for name in density.names}
        draws, others = stated.sample(BULK, rng), []
        if any((abs(x) >= LARGEST_DRAW).mean() > 0.5 for x in draws.values()):
            # With tails this heavy, none of the draws is an ordinary point.
            start = density.coordinates.vectors(as_points(density.start))
            vectors = start + rng.normal(size=(BULK, start.size)) * np.linspace(1, 9, BULK)[:, None]
            others.append(density.coordinates.points(vectors)[0])
        points, bulk = probes(density, draws, sides, budget, rng, *others)
        if len(sides) > 1 and getattr(stated.value, "accuracy", False):
            # Each point needs a quadrature of its own, which refuses one that is too far out.
            vectors = density.coordinates.vectors(points)
            reach = 3 * np.ptp(vectors[:bulk], axis=0)
            points = taken(points, (abs(vectors - vectors[0]) <= reach).all(axis=1))
        return cls(density, stated.at, points, bulk, rng, stated)

    @property
    def excused(self) -> Array:
        """Where the claim need not be finite: outside the support, or past a float's range."""
        # Far out, a normalising constant may round to 0 as well.
        to_zero = self.claimed.may_round_to_zero | (self.claimed.values == np.inf)
        return ~self.known | self.claimed.out_of_range | (to_zero & self.far)

    @cached_property
    def surplus(self) -> Array:
        """Where the claim has a density and the model has none."""
        # Below -1e200, the model's -inf may be an overflow.
        found = (self.log_p == -np.inf) & (self.errors == 0) & (self.claimed.values > -1e200)
        return found & (condition_numbers(self.density.unknowns, self.points) < _NEARLY_SINGULAR)

    def support_fault(self, ignored: Array | bool = False) -> str:
        """How the supports differ, or "". The claim may have a density where `ignored`."""
        log_q = self.claimed.values
        missing = ~np.isfinite(log_q) & ~self.excused & (self.log_p > -1e200)
        if missing.any():
            value = log_q[missing.argmax()]
            fault = "support is too small" if value == -np.inf else "parameters are impossible"
            return (
                f"The claim's {fault}: its log density is {value} at {self._where(missing)}, "
                "where the model's is finite."
            )
        if (surplus := self.surplus & np.logical_not(ignored)).any():
            return (
                f"The claim's support is too large: it gives a density to {self._where(surplus)}, "
                "which the model rules out. A log density must be -inf there."
            )
        return ""

    def _where(self, flags: Array) -> str:
        return in_words(taken(self.points, flags.argmax()))

    def pymc_fault(self) -> str:
        """Why PyMC's log density cannot be trusted at the typical points, or "" if it can."""
        doubts = np.where(self.known, 0.0, np.inf)[self.typical]
        return self.density.fault(taken(self.points, self.typical), doubts)

    @cached_property
    def moves(self) -> Moves | None:
        """Moves of the claim's parameters, if those are known.

        A label needs none, because its parameters are the probabilities that are compared.
        """
        if self.stated is None or any(u.labels for u in self.density.unknowns.values()):
            return None
        moves = Moves(self.stated.value)
        return moves if moves.kinds else None

    def storing(self, epsilon: float = EPSILON) -> Array | float:
        """How far the rounding of the claim's parameters to `epsilon` moves its log density."""
        log_q = self.claimed.values
        if self.stated and self.moves:
            others = (
                self.stated.with_value(self.moves.rerounded(self.rng, epsilon)) for _ in range(3)
            )
            changes = [other.at(self.points).values - log_q for other in others]
        elif self.stated:
            moved = {n: _perturbed(x, epsilon) for n, x in self.points.items()}
            changes = [self.claim(moved).values - log_q, epsilon * log_q]
        else:
            return 0.0
        return np.max(np.nan_to_num(np.abs(changes), nan=0, posinf=0), axis=0) / 2

    @cached_property
    def _rounding(self) -> Array:
        return (
            self.errors + self.claimed.errors + EPSILON * abs(self.claimed.values) + self.storing()
        )

    def constancy(self, noise: Array | float = 0.0, allowance: Array | float = 0.0) -> Constancy:
        """The differences and their tolerances.

        `noise` counts as more rounding, and `allowance` is added with no factor of safety.
        """
        tolerances = SAFETY * (self._rounding + noise) + allowance
        tolerances = np.minimum(np.nan_to_num(tolerances, nan=np.inf), 1e300)
        return Constancy((self.log_p - self.claimed.values)[self.usable], tolerances[self.usable])

    def agreement(
        self, noise: Array | float = 0.0, most_drift: float = _DRIFTS[-1]
    ) -> Agreement | None:
        """How well the densities agree, with the least drift needed, or None if they differ."""
        for drift in (drift for drift in _DRIFTS if drift <= most_drift):
            if (constancy := self.constancy(noise, drift * (1 + self.fall))).holds:
                return Agreement(constancy, self.resolution(constancy), drift)
        return None

    def resolution(self, constancy: Constancy) -> dict[str, float]:
        """For each parameter, the least error that would have broken a constancy that holds."""
        return {name: constancy.resolution(slopes) for name, slopes in self.slopes.items()}

    @cached_property
    def slopes(self) -> dict[str, Array]:
        """For each parameter, how errors in it change the claim's log density: (errors, points)."""
        if not (self.stated and self.moves):
            return dict(self._normal_slopes())
        points, moves, found = taken(self.points, self.usable), self.moves, {}
        if not self.usable.any():
            return dict.fromkeys(moves.labels.values(), np.zeros((1, 0)))
        before = self.stated.elements(points)
        matters = np.ones(before.shape[1], dtype=bool)
        if isinstance(self.stated, StatedDistribution) and "trials" in moves.value.stored:
            # With no trials, every value of the other parameters gives the same distribution.
            matters = self.stated.broadcast().trials.ravel() > 0
        for name, label in moves.labels.items():
            try:
                moved = list(moves.singly(name, _ENTRIES_TRIED))
            except ValueError:
                # The distribution lies within an error of being improper.
                moved = [(moves.value, 1.0)]
            changes = [
                (self.stated.with_value(v).elements(points) - before).T[matters] / h
                for v, h in moved
            ]
            found[label] = np.vstack(changes)
        positive = [moves.labels[n] for n, kind in moves.kinds.items() if kind is Kind.POSITIVE]
        if len(positive) > 1 and len({found[label].shape for label in positive}) == 1:
            # Errors in a shape and a rate can nearly cancel.
            found[" and ".join(positive)] = np.sum([found[label] for label in positive], axis=0)
        return found

    def _normal_slopes(self) -> Iterator[tuple[str, Array]]:
        """The slopes of an error in each entry's location or scale, if no parameters are known."""
        typical = self.typical[self.usable]
        reach = np.maximum(np.sqrt(2 * self.fall[self.usable]), 2.0)[:, None]
        for name, unknown in self.density.unknowns.items():
            x = self.points[name][self.usable].reshape(len(typical), unknown.size).astype(float)
            varies = (
                np.ptp(x[typical] if unknown.discrete else x, axis=0) > 0 if typical.any() else None
            )
            if varies is None or (unknown.entrywise and not unknown.discrete and not varies.all()):
                yield name, np.zeros((1, len(x)))
                continue
            x = x[:, varies]
            centre = np.median(x[typical], axis=0)
            spread = np.maximum(spread_of(x[typical]), 0.5 if unknown.labels else 1e-300)
            if unknown.discrete:
                spread = np.maximum(spread, np.ptp(x[typical], axis=0) / 6)
            z = np.clip((x - centre) / spread, -reach, reach).T
            # The error of a positive number is relative to its size, which may be many sds.
            room = np.where(x.max(axis=0) < 1, np.minimum(centre, 1 - centre), centre)
            sds = np.where(x.min(axis=0) >= 0, np.clip(room / spread, 1.0, 1e8), 1.0)
            yield name, np.vstack([sds[:, None] * z, *[z**2 / 2] * (not unknown.discrete)])

    @cached_property
    def sensitivity(self) -> Array:
        """About how much an error of size 1 could change the log density at each point."""
        size = sum(unknown.size for unknown in self.density.unknowns.values())
        return np.maximum(np.maximum(np.sqrt(2 * self.fall), 2 * self.fall), np.sqrt(size) / 2)

    def least_error(self, noise: Array | float = 0.0) -> float:
        """A lower bound on the error that would explain the differences, by bisection."""
        low, high = 1e-16, 1e6
        for _ in range(12):
            middle = np.sqrt(low * high)
            holds = self.constancy(noise, middle * self.sensitivity).holds
            low, high = (low, middle) if holds else (middle, high)
        return float(high)

    def could_be_small(self) -> bool:
        """Whether errors below the tolerance in every parameter could explain the differences."""
        allowance = self.sensitivity.copy()
        allowance[self.usable] += sum(abs(slopes).sum(axis=0) for slopes in self.slopes.values())
        return self.constancy(allowance=2 * TOLERANCE * allowance).holds

    def own_rounding(self) -> Array:
        """The claim's rounding error at each point, from calls at points a few ulps away.

        It is the effect of one ulp, plus any part of the change that is not smooth.
        """
        log_q = self.claimed.values
        slope, jitter = np.zeros((2, len(log_q)))
        subnormal = self.claimed.out_of_range | ((log_q < -700) & (log_q > -746))
        for _ in range(_PERTURBATIONS):
            shares = {name: self._shares(name) for name in self.points}
            up, down = (
                self.claim(
                    {n: _perturbed(x, way * shares[n]) for n, x in self.points.items()}
                ).values
                - log_q
                for way in (1, -_BACK)
            )
            slope = np.maximum(slope, abs(up - down) / _ULPS)
            jitter = np.maximum(jitter, abs(_BACK * up + down))
            # Rounding is coarse, so at any one point the reruns may all agree by luck.
            shared = np.max(jitter, where=self.typical & np.isfinite(jitter), initial=0.0)
            noise = np.where(subnormal & self.far, np.inf, slope + np.maximum(jitter, shared) / 2)
            if self.constancy(noise).holds:
                break
        return noise

    @cached_property
    def cancellation(self) -> Cancellation:
        return Cancellation(
            self.density,
            taken(self.points, self.typical),
            lambda point: self.claim(point).values[0],
            lambda point: self.density(point, rounding=False)[0][0],
            self.rng,
        )

    def with_quantisation(self, noise: Array) -> Array:
        """`noise`, raised wherever cancellation, on either side, explains a disagreement."""
        ours, places, noise = self.cancellation, np.flatnonzero(self.usable), noise.copy()
        sides = [ours, replace(ours, claim=ours.truth, truth=ours.claim)][: 2 - self.density.costly]
        for _ in range(_MOST_ODD):
            whole = self.constancy(noise, _DRIFTS[-2] * (1 + self.fall))
            if whole.holds:
                return noise
            lows, highs = whole.differences - whole.tolerances, whole.differences + whole.tolerances
            # Of the two points that disagree most, one must be wrong by at least half as much.
            pair, error = places[[lows.argmax(), highs.argmin()]], (lows.max() - highs.min()) / 2
            jumps = (
                (i, side.jump_at(taken(self.points, [i]), error))
                for side in sides
                for i in pair[np.argsort(self.log_p[pair])]
            )
            place, jump = next((found for found in jumps if found[1]), (0, 0.0))
            if not jump:
                return noise
            noise[place] += jump
        # Rounding is everywhere, and the differences that are left are smaller than this one.
        return np.maximum(noise, jump)

    def _shares(self, name: str) -> Array:
        unknown = self.density.unknowns[name]
        share = _ULPS * EPSILON * self.rng.uniform(0.5, 1, unknown.shape)
        share *= self.rng.choice([-1, 1], unknown.shape)
        return (share + share.mT) / 2 if unknown.space is Space.POSITIVE_DEFINITE else share


def _perturbed(x: Array, share: Array | float) -> Array:
    return x + share * x if x.dtype.kind == "f" else x
