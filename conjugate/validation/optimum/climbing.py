"""Climbing a model's log density, with no Jacobian, to a peak that is found to many digits.

It works in unconstrained coordinates, where a peak on a bound lies at infinity.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pytensor.tensor as pt
from scipy.special import logsumexp

from conjugate.validation.findings import VISIBLE_ERROR
from conjugate.values import Array
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, taken
from mcmc_models.density.unknowns import Space
from mcmc_models.graphs.evaluation import Evaluator
from mcmc_models.results import EPSILON, Points

#: A coordinate that is a logarithm or a logit counts as on its bound once it is this large.
LIMIT = 200.0
#: A point must be higher by this much, beyond rounding, to be another peak and not the same one.
HIGHER = 1e-9
_MAX_STEPS = 150
_LENGTHS = 2.0 ** np.arange(-24, 6)
# A peak is reached when the gain in log density that another step promises is below the first,
# or is below the second and has stopped falling.
_SETTLED, _STALLED = 1e-22, 1e-16
_CHUNK = 2**20


@dataclass(frozen=True)
class Peak:
    """The point at which a climb ended, in unconstrained coordinates, with its log density."""

    vector: Array
    value: float
    #: Minus the Hessian.
    curvature: Array
    #: The estimated distance that is left to the true peak, in the metric of `curvature`.
    distance: float


@dataclass(frozen=True)
class Average:
    """One variable's terms of a log density, to be averaged over the points in `table`."""

    name: str
    table: Points
    #: Of shape (points, terms).
    weights: Array


class Surface:
    """The log density of some continuous unknowns, and its gradient."""

    def __init__(self, density: Density, averages: Sequence[Average] = ()) -> None:
        """If the density is an expectation, it is the sum of the `averages`."""
        self.density, transformation = density, density.transformation()

        def evaluator(terms: tuple[str, ...], table: Points) -> Evaluator:
            def build() -> Evaluator:
                vector = pt.tensor(dtype="float64", shape=(transformation.size,))
                weights = [pt.vector(dtype="float64")] if averages else []
                value = transformation.place_vector(vector).log_density(terms, *weights)
                gradient = pt.grad(value, vector, disconnected_inputs="ignore")
                symbols = [density.graph.unknowns[name].symbol for name in table]
                return Evaluator([vector, *symbols, *weights], [value, gradient])

            key = ("gradient", transformation, terms, bool(averages), *table)
            return density.graph.cached(key, build).given(density.fixed)

        #: Evaluators whose results add up, each with the tables that it takes row by row.
        self.parts = [
            (evaluator((a.name,), a.table), [*a.table.values(), a.weights])
            for a in averages
            if a.name in density.graph.plain_terms
        ] or [(evaluator(density.terms, density.summed), [*density.summed.values()])]
        self.slices = transformation.slices
        #: Which coordinates are logarithms or logits.
        self.logarithmic = np.zeros(transformation.size, dtype=bool)
        for name, unknown in density.unknowns.items():
            own, transform = self.logarithmic[self.slices[name]], transformation.transforms[name]
            own[:] = transform is not None and unknown.space is not Space.OTHER
            if unknown.space is Space.POSITIVE_DEFINITE:
                own &= np.resize(np.arange(transformation.shapes[name][-1]) < transform.d, len(own))

    def _coordinates(self, state: Points) -> Array:
        return self.density.coordinates.vectors(as_points(state))[0]

    def vector(self, state: Points) -> Array:
        """The unconstrained coordinates of a state, which are finite even on a bound."""
        vector = np.nan_to_num(self._coordinates(state), nan=0.0, posinf=LIMIT, neginf=-LIMIT)
        return self.clipped(vector)

    def state(self, vector: Array) -> Points:
        return taken(self.density.coordinates.points(vector[None])[0], 0)

    def __call__(self, vectors: Array) -> tuple[Array, Array]:
        """The log density and its gradient at each row of `vectors`."""
        value, gradient = np.zeros(len(vectors)), np.zeros(vectors.shape)
        for evaluator, tables in self.parts:
            pairs = np.indices((len(vectors), len(tables[0]) if tables else 1)).reshape(2, -1)
            pieces = np.array_split(pairs, 1 + pairs.size * self.density.size // _CHUNK, axis=1)
            found = [
                evaluator.values(vectors[i], *(table[j] for table in tables))
                for i, j in pieces
                if len(i)
            ]
            values, slopes = (np.concatenate(each) for each in zip(*found, strict=True))
            values = np.where(np.isnan(values), -np.inf, values).reshape(len(vectors), -1)
            slopes = slopes.reshape(*values.shape, -1)
            if self.density.summed:
                total = logsumexp(values, axis=1)
                shares = np.exp(values - total[:, None])[..., None]
                slopes = np.where(shares != 0, shares * slopes, 0.0)
            else:
                # A negative weight turns an impossible point's -inf into +inf.
                total = np.where(np.isinf(values) & bool(tables), -np.inf, values).sum(axis=1)
            value, gradient = value + total, gradient + slopes.sum(axis=1)
        return np.where(np.isnan(value), -np.inf, value), gradient

    def clipped(self, vectors: Array, limit: float = LIMIT) -> Array:
        return np.where(self.logarithmic, np.clip(vectors, -limit, limit), vectors)

    def peak_beside(self, state: Points) -> Peak | None:
        """Climb from a state to the nearest peak. Return None if it starts outside the support."""
        for name, place in self.slices.items():
            # Rounding may have put a value just beyond a bound.
            x, step = state[name], VISIBLE_ERROR / 2 * abs(state[name])
            trials = (state | {name: x + way * step} for way in (0, 1, -1))
            state = next(
                (t for t in trials if not np.isnan(self._coordinates(t)[place]).any()), state
            )
        vector = self.vector(state)
        for name, x in self.state(vector).items():
            gap = x - state[name]
            gap = np.angle(np.exp(1j * gap)) if self.density.unknowns[name].circular else gap
            if np.any(abs(gap) > 1e-2 * abs(x).max() + 1e-80):
                return None
        if not np.isfinite(self(vector[None])[0][0]):
            return None
        peak, inside = self.climb(vector), self.clipped(vector, 12.0)
        # On a bound the gradient vanishes whichever way it points, so a start inside is tried too.
        other = peak if np.array_equal(inside, vector) else self.climb(inside)
        return other if other.value > peak.value + HIGHER else peak

    def is_pole(self, peak: Peak) -> bool:
        """Whether the density is infinite on a bound, so that nothing can be higher."""
        rising = self(peak.vector[None])[1][0] * peak.vector > 1e-6
        return bool((self.logarithmic & (abs(peak.vector) >= LIMIT) & rising).any())

    def climb(self, start: Array) -> Peak:
        """Run Newton's method, taking curvatures by their size so that every step goes uphill."""
        vector, widths = start, np.where(self.logarithmic, 1.0, np.maximum(abs(start), 1.0))
        best = np.inf
        for _ in range(_MAX_STEPS):
            moves = np.diag(np.maximum(1e-4 * widths, 1e-12 * abs(vector)))
            values, gradients = self(np.vstack([vector, vector + moves, vector - moves]))
            value, gradient = float(values[0]), gradients[0]
            ups, downs = np.split(gradients[1:], 2)
            curvature = (downs - ups) / (2 * moves.diagonal()[:, None])
            curvature = (curvature + curvature.T) / 2
            if not np.isfinite(value + curvature.sum() + gradient.sum()):
                return Peak(vector, value, curvature, np.inf)
            free = ~(self.logarithmic & (abs(vector) >= LIMIT) & (gradient * vector >= 0))
            bracketed = (ups.diagonal() < 0) & (downs.diagonal() > 0)
            step = self._step(gradient, curvature, free & ~self._corners(vector, bracketed))
            gain, diagonal = float(gradient @ step), abs(curvature.diagonal())
            narrower = np.where(diagonal > 0, diagonal**-0.5, widths)
            narrower = np.where(self.logarithmic, np.minimum(narrower, 1.0), narrower)
            sharp, widths = np.all(narrower > widths / 100), narrower
            if sharp and (gain < _SETTLED or best / 2 < gain < _STALLED):
                break
            best = min(best, gain)
            tried = self.clipped(vector + _LENGTHS[:, None] * step)
            heights, _ = self(tried)
            # Near a peak the gain is lost in rounding, and Newton's whole step is trusted.
            heights[_LENGTHS == 1] += 64 * EPSILON * (1 + abs(value)) * (1 if gain > 1e-9 else 1e4)
            if sharp and not heights.max() > value:
                break
            vector = tried[heights.argmax()] if heights.max() > value else vector
        return Peak(vector, value, curvature * np.outer(free, free), np.sqrt(abs(gain)))

    def _corners(self, vector: Array, among: Array) -> Array:
        """Which coordinates are on a peak's corner, as a lasso's coefficient of 0 is.

        A corner that involves several coordinates is left out, as it may be a ridge that rises.
        """
        corners, moves = among.copy(), np.diag(np.maximum(1e-14 * abs(vector), 1e-100))[among]
        if among.any():
            ups, downs = np.split(self(np.vstack([vector + moves, vector - moves]))[1], 2)
            up, down = (x[:, among].diagonal() for x in (ups, downs))
            alone = abs(downs - ups).sum(axis=1) < (1 + 1e-9) * (down - up)
            corners[among] = (up <= 0) & (down >= 0) & alone
        return corners

    def _step(self, gradient: Array, curvature: Array, free: Array) -> Array:
        """Newton's step in the `free` coordinates, which are those not held on a bound."""
        step = np.zeros(len(gradient))
        if free.any():
            slope, own = gradient[free], curvature[np.ix_(free, free)]
            # Towards a pole the log density has no curvature, so the step's length needs a limit.
            least = np.where(self.logarithmic[free], abs(slope) / 4, 0.0) + 1e-300
            diagonal = np.maximum(abs(own.diagonal()), least)
            own = own / np.sqrt(diagonal) / np.sqrt(diagonal)[:, None]
            np.fill_diagonal(own, np.where(own.diagonal() < 0, -1.0, 1.0))
            sizes, axes = np.linalg.eigh(own)
            scaled = axes.T @ (slope / np.sqrt(diagonal)) / np.maximum(abs(sizes), 1e-13)
            step[free] = axes @ scaled / np.sqrt(diagonal)
        return step
