"""Jointly normal numbers, perhaps with an unknown variance, precision or covariance.

One form covers all: a p × d matrix normal whose columns have the covariance Σ. Σ is 1 if known, a
number in the normal-inverse-gamma and normal-gamma, and a matrix in their Wishart kin.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugate.distributions.gamma import Gamma, InverseGamma
from conjugate.distributions.inverse_wishart import InverseWishart, factor_or_nan
from conjugate.distributions.matrix_normal import MatrixNormal
from conjugate.distributions.wishart import Wishart
from conjugate.validation.models.density import ModelDensity
from conjugate.validation.models.fitting.gaussian import fit_gaussian
from conjugate.validation.models.unknowns import repeated
from conjugate.validation.solving.coupling import Atom
from conjugate.values import Array, Rng
from conjugate.values import triangular as tri
from mcmc_models.results import Points

SCALE_LAWS = (Gamma, InverseGamma, Wishart, InverseWishart)


@dataclass(frozen=True)
class Block:
    #: The entries of the matrix, row by row.
    atoms: list[Atom]
    mean: Array
    #: The factor of the rows' covariance.
    row_factor: Array
    scale: Atom | None = None
    #: Whether the scale is Σ⁻¹.
    inverted: bool = False

    def given(self, points: Points) -> MatrixNormal:
        """The law given the scale in `points`, which may have leading axes."""
        factor = np.ones((1, 1))
        if self.scale:
            d = self.mean.shape[1]
            factor = _column_factor(points[self.scale.name], self.scale, d, self.inverted)
        return MatrixNormal.from_stored(
            loc=self.mean, row_factor=self.row_factor, column_factor=factor
        )

    def logpdf(self, points: Points) -> Array:
        x = np.stack([points[name][:, *at] for name, at in self.atoms], axis=-1)
        return self.given(points).logpdf(np.nan_to_num(x).reshape(-1, *self.mean.shape))

    def draw_into(self, points: Points, rng: Rng) -> None:
        count = len(points[self.atoms[0].name])
        draws = (
            self.given(points).broadcast_to(count).sample(rng=rng).reshape(count, self.mean.size)
        )
        for (name, at), column in zip(self.atoms, draws.T, strict=True):
            points[name][:, *at] = column


def _column_factor(values: Array, scale: Atom, d: int, inverted: bool) -> Array:
    """The factor of Σ at each point. Where the scale is impossible, any stand-in will do."""
    factor = factor_or_nan(values[:, *scale.at].reshape(-1, d, d))
    valid = np.isfinite(factor).all(axis=(1, 2), keepdims=True)
    factor = np.where(valid, factor, np.eye(d))
    return tri.inverse_factor(factor) if inverted else factor


def fit_block(
    density: ModelDensity,
    state: Points,
    atoms: list[Atom],
    sds: Array,
    scale: Atom | None = None,
    scale_law: Any = None,
) -> Block | None:
    """The block that these atoms form, if any. `sds` are rough sizes for its entries."""
    terms = density.terms({atom.name for atom in atoms})

    def log_density(x: Array) -> Array:
        return terms(repeated(state, placed(state, atoms, x)), rounding=False)[0]

    centre = np.array([state[name][at] for name, at in atoms])
    law = fit_gaussian(log_density, centre, sds)
    if law is None:
        return None
    if scale is None:
        return Block(atoms, law.loc[:, None], law.factor)
    inverted = isinstance(scale_law, Gamma | Wishart)
    d = (*scale_law.event_shape, 1)[0]
    if len(atoms) % d:
        return None
    (columns,) = _column_factor(np.asarray(state[scale.name])[None], scale, d, inverted)
    names = list(state)
    # A matrix of coefficients may have its outputs along either axis.
    transposed = sorted(
        range(len(atoms)), key=lambda i: (names.index(atoms[i].name), atoms[i].at[::-1])
    )
    for order in (list(range(len(atoms))), transposed):
        factor = tri.factor_of_rows(law.factor[:, order])
        rows = factor[::d, ::d] / columns[0, 0]
        if (abs(np.kron(rows, columns) - factor) <= 1e-6 * np.linalg.norm(factor, axis=0)).all():
            mean = law.loc[order].reshape(-1, d)
            return Block([atoms[i] for i in order], mean, rows, scale, inverted)
    return None


def placed(state: Points, atoms: list[Atom], x: Array) -> Points:
    """The unknowns that hold `atoms`, at as many points as `x` has rows."""
    points: Points = {
        name: np.repeat([state[name]], len(x), axis=0) for name in {a.name for a in atoms}
    }
    for (name, at), column in zip(atoms, x.T, strict=True):
        points[name][:, *at] = column
    return points


def integrated(law: Any, rows: Array) -> Any:
    """A scale's marginal, from its law given that each block, of so many rows, is at its mean."""
    name, lost = ("df", rows) if law.event_shape else ("shape", rows / 2)
    left = law.params[name] - lost
    # What is left of an improper posterior's shape is rounding error.
    least = (*law.event_shape, 1)[0] - 1 + 1e-8 * lost
    return law.with_stored(**{name: left}) if (left > least).all() else None


def as_covariance(law: Any) -> tuple[Array, Array]:
    """The df and the scatter's factor of Σ, as an inverse Wishart."""
    if isinstance(law, Wishart):
        law = law.inverse()
    if isinstance(law, InverseWishart):
        return law.df, law.factor
    shape, size = law.params.values()
    return 2 * shape, np.sqrt(2 * size).reshape(1, 1)
