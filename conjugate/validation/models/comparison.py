"""The density test on a user's model: is log p - log q one constant at these points?"""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt

from conjugate.validation.constancy import Constancy
from conjugate.validation.findings import VISIBLE_SLIP, DensityTest, Outcome
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.inexact import FRACTIONAL_DF
from conjugate.validation.models.probes import spread_of
from conjugate.validation.models.unknowns import Space, condition_numbers, in_words, taken
from conjugate.validation.problem import EPSILON
from conjugate.values import Array, Rng
from mcmc_models.results import Points

#: A claim's numbers come from data that cannot be nudged here, and may have drifted so far.
HIDDEN_ROUNDING = 1e-9
#: Rounding errors are taken to be at most this many times their estimates.
SAFETY = 8.0
# Rounding inside a matrix inverse can exceed its estimate by this much.
_UNDERESTIMATE = 16.0
# Where the density has fallen by this much in logs, a probability of 1 - p has no digits left.
_FAR = 30.0
# A nudge must be this many ulps to make a logarithm round anew.
_NUDGE, _NUDGES = 256.0, 12
# The nudge back is shorter, so that two coarse roundings cannot cancel.
_BACK = 0.618
# Beyond this condition number, inverting a matrix may leave it indefinite.
_NEARLY_SINGULAR = 1e7


@dataclass(frozen=True)
class Claimed:
    """A claim's log density at each point, and what is known of its reliability there."""

    values: Array
    #: Rounding that no rerun would show.
    errors: Array
    #: Whether a value of -inf may be a tiny density that rounded to 0.
    may_round_to_zero: Array
    #: Whether the claim's arithmetic underflowed or overflowed.
    out_of_range: Array


type Claim = Callable[[Points], Claimed]


@dataclass(frozen=True, kw_only=True)
class ModelTest(DensityTest):
    #: Whether a known fault of PyMC's explains the outcome, so that its sampler is no judge either.
    pymc_at_fault: bool = False


class Comparison:
    """One claim about the unknowns `names`, at `points`, of which the first `bulk` are typical."""

    def __init__(
        self,
        density: ModelDensity,
        names: Collection[str],
        claim: Claim,
        points: Points,
        bulk: int,
        allowance: float = HIDDEN_ROUNDING,
    ) -> None:
        self.density, self.names, self.claim, self.points = density, names, claim, points
        self.allowance = allowance
        self.log_p, self.errors = density.terms(names)(points)
        self.claimed = claim(points)
        self.typical = np.arange(len(self.log_p)) < bulk
        self.known = np.isfinite(self.log_p) & np.isfinite(self.errors)
        self.usable = self.known & np.isfinite(self.claimed.values)
        peak = np.max(self.log_p, where=self.known & self.typical, initial=-np.inf)
        self.far = peak - self.log_p > _FAR
        # The probes set out from the first point.
        self.fall = abs(self.log_p - (self.log_p[0] if self.known[0] else peak))

    @property
    def excused(self) -> Array:
        """Where the claim need not be finite: outside the support, or past a float's range."""
        # Far out, a normalising constant may round to 0 as well.
        to_zero = self.claimed.may_round_to_zero | (self.claimed.values == np.inf)
        return ~self.known | self.claimed.out_of_range | (to_zero & self.far)

    def test(self, rng: Rng) -> ModelTest:
        return self._supports() or self._values(rng)

    def _where(self, flags: Array) -> str:
        return in_words({name: self.points[name][flags.argmax()] for name in self.names})

    def _supports(self) -> ModelTest | None:
        log_q = self.claimed.values
        # Below this, the model's -inf may be an overflow.
        surplus = (self.log_p == -np.inf) & (self.errors == 0) & (log_q > -1e200)
        surplus &= condition_numbers(self.density.unknowns, self.points) < _NEARLY_SINGULAR
        missing = ~np.isfinite(log_q) & ~self.excused & (self.log_p > -1e200)
        if missing.any():
            value = log_q[missing.argmax()]
            fault = (
                "support is too small: its"
                if value == -np.inf
                else "parameters are impossible: its"
            )
            reason = (
                f"The claim's {fault} log density is {value} at {self._where(missing)}, "
                "where the model's is finite."
            )
            return ModelTest(outcome=Outcome.REFUTES, reason=reason)
        if surplus.any():
            reason = (
                f"The claim's support is too large: it gives a density to {self._where(surplus)}, "
                "which the model rules out. A log density must be -inf there."
            )
            return ModelTest(outcome=Outcome.REFUTES, reason=reason)
        return None

    def _constancy(self, noise: Array = 0.0) -> Constancy:
        log_q = self.claimed.values
        rounding = self.errors + self.claimed.errors + EPSILON * abs(log_q) + noise
        tolerances = SAFETY * rounding + self.allowance * (1 + self.fall)
        tolerances = np.minimum(np.nan_to_num(tolerances, nan=np.inf), 1e300)
        return Constancy((self.log_p - log_q)[self.usable], tolerances[self.usable])

    def _values(self, rng: Rng) -> ModelTest:
        plain = constancy = self._constancy()
        # Each allowance is made only if needed: agreement without it is the stronger finding.
        if not constancy.holds:
            noise = self._claims_rounding(rng)
            constancy = self._constancy(noise)
        claims_fault = constancy is not plain and constancy.holds
        if not constancy.holds:
            constancy = self._constancy(noise + _UNDERESTIMATE * self.errors)

        def found(outcome: Outcome, reason: str, pymc: bool = False) -> ModelTest:
            return ModelTest(
                outcome=outcome, reason=reason, pymc_at_fault=pymc, **constancy.figures()
            )

        if not constancy.holds:
            if fraction := self._fractional_df(constancy):
                reason = f"The only gap is {fraction:.6g} degrees of freedom. {FRACTIONAL_DF}"
                return found(Outcome.CANNOT_TELL, reason, pymc=True)
            return found(
                Outcome.REFUTES,
                "The claimed density is not proportional to the model's, by more than rounding "
                "could explain.",
            )
        doubts = np.where(self.known, 0.0, np.inf)[self.typical]
        if fault := self.density.fault(taken(self.points, self.typical), doubts):
            return found(Outcome.CANNOT_TELL, fault, pymc=True)
        if np.mean(self.usable[self.typical]) < 0.5:
            return found(Outcome.UNSTABLE, "The claim's own arithmetic underflows or overflows.")
        if self._is_sharp(constancy):
            return found(
                Outcome.PASSES,
                "The claimed density is proportional to the model's, in the bulk and the far "
                "tails, and their supports agree.",
            )
        hidden = f"could hide a slip of {VISIBLE_SLIP:g}. Centring and scaling the data may help."
        if claims_fault and self._is_sharp(plain):
            return found(
                Outcome.UNSTABLE, f"The claim is numerically unstable: its rounding {hidden}"
            )
        return found(Outcome.CANNOT_TELL, f"Rounding in PyMC's log density {hidden}")

    def _claims_rounding(self, rng: Rng) -> Array:
        """From reruns on nudged inputs: the effect of one ulp, and what is not smooth."""
        log_q = self.claimed.values
        slope, jitter = np.zeros((2, len(log_q)))
        subnormal = self.claimed.out_of_range | ((log_q < -700) & (log_q > -746))
        for _ in range(_NUDGES):
            shares = {name: self._nudge(name, rng) for name in self.points}
            up, down = (
                self.claim({n: _nudged(x, way * shares[n]) for n, x in self.points.items()}).values
                - log_q
                for way in (1, -_BACK)
            )
            slope = np.maximum(slope, abs(up - down) / _NUDGE)
            jitter = np.maximum(jitter, abs(_BACK * up + down))
            # Rounding is coarse, so at any one point the reruns may all agree by luck.
            shared = np.max(jitter, where=self.typical & np.isfinite(jitter), initial=0.0)
            noise = np.where(subnormal & self.far, np.inf, slope + np.maximum(jitter, shared) / 2)
            if self._constancy(noise).holds:
                break
        return noise

    def _nudge(self, name: str, rng: Rng) -> Array:
        unknown = self.density.unknowns[name]
        share = _NUDGE * EPSILON * rng.uniform(0.5, 1, unknown.shape)
        share *= rng.choice([-1, 1], unknown.shape)
        return (share + share.mT) / 2 if unknown.space is Space.POSITIVE_DEFINITE else share

    def _is_sharp(self, constancy: Constancy) -> bool:
        """Whether a slip in the location or the scale of any entry would have been seen."""
        typical = self.typical[self.usable]
        reach = np.maximum(np.sqrt(2 * self.fall[self.usable]), 2.0)
        for name in self.names:
            unknown = self.density.unknowns[name]
            x = self.points[name][self.usable].reshape(len(typical), -1).astype(float)
            varies = np.ptp(x[typical] if unknown.discrete else x, axis=0) > 0
            if unknown.entrywise and not unknown.discrete and not varies.all():
                return False
            x = x[:, varies]
            centre = np.median(x[typical], axis=0)
            spread = np.maximum(spread_of(x[typical]), 0.5 if unknown.labels else 1e-300)
            if unknown.discrete:
                spread = np.maximum(spread, np.ptp(x[typical], axis=0) / 6)
            z = np.clip((x - centre) / spread, -reach[:, None], reach[:, None]).T
            # The slip of a positive number is relative to its size, which may be many sds.
            room = np.where(x.max(axis=0) < 1, np.minimum(centre, 1 - centre), centre)
            sds = np.where(x.min(axis=0) >= 0, np.maximum(room / spread, 1.0), 1.0)
            seen = constancy.would_see(VISIBLE_SLIP * np.minimum(sds, 1e8)[:, None] * z)
            if not unknown.discrete:
                seen &= constancy.would_see(VISIBLE_SLIP * z**2 / 2)
            if not seen.all():
                return False
        return True

    def _fractional_df(self, constancy: Constancy) -> float:
        """The fraction of a degree of freedom that explains the whole gap, or 0."""
        slopes = {}
        for rv in self.density.wisharts:
            _, scale_factor = rv.owner.op.dist_params(rv.owner)
            factors = pt.linalg.cholesky(rv), scale_factor
            own, scale = (pt.log(pt.diagonal(f, axis1=-2, axis2=-1)).sum(axis=-1) for f in factors)
            slopes[rv.name] = own - scale
        if not slopes:
            return 0.0
        found = self.density.function(slopes)(taken(self.points, self.usable))
        gaps, tolerances = constancy.differences, constancy.tolerances
        columns = np.hstack([x.reshape(len(gaps), -1) for x in found.values()])
        columns -= columns[0]
        columns = columns[:, np.ptp(columns, axis=0) > 0]
        design = np.column_stack([np.ones(len(gaps)), -columns])
        if not np.isfinite(design).all():
            return 0.0
        fit = np.linalg.lstsq(design / tolerances[:, None], gaps / tolerances)[0]
        fractions = fit[1:]
        plausible = ((fractions > -VISIBLE_SLIP) & (fractions < 1 - VISIBLE_SLIP)).all()
        plausible &= (fractions > VISIBLE_SLIP).any()
        if plausible and Constancy(gaps - design @ fit, 2 * tolerances).holds:
            return float(fractions.max())
        return 0.0


def _nudged(x: Array, share: Array) -> Array:
    return x + share * x if x.dtype.kind == "f" else x
