"""SciPy's distributions, as the sampler test needs them."""

from __future__ import annotations

from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from conjugate.distributions.dirichlet import Dirichlet
from conjugate.distributions.inverse_wishart import InverseWishart
from conjugate.distributions.matrix_normal import MatrixNormal, MatrixStudentT
from conjugate.distributions.multinomial import Multinomial
from conjugate.distributions.multivariate_normal import MultivariateNormal
from conjugate.distributions.multivariate_t import MultivariateStudentT
from conjugate.distributions.von_mises import VonMises
from conjugate.distributions.wishart import Wishart
from conjugate.validation.claimed_law import ClaimedLaw, frozen_parts
from conjugate.values import Array, Shape


class ScipyScalar:
    """A batch of SciPy's laws of one number, under the names that ours use."""

    event_shape: Shape = ()

    def __init__(self, claimed: ClaimedLaw) -> None:
        law = claimed.law
        self.discrete, self.logpdf = claimed.discrete, claimed.logpdf
        self.cdf, self.support, self.mean = law.cdf, law.support, law.mean
        self.sd = law.std if claimed.frozen else law.standard_deviation
        self._quantile = law.ppf if claimed.frozen else law.icdf
        self.batch_shape: Shape = np.shape(self._quantile(0.5))

    def components(self) -> ScipyScalar:
        return self

    def interval(self, prob: float) -> tuple[Array, Array]:
        return self._quantile(0.5 - prob / 2), self._quantile(0.5 + prob / 2)


def testable(law: Any, name: str) -> Any:
    """`law` as one of ours, or as something that answers like one."""
    claimed = ClaimedLaw(law, f"the claim for {name}")
    if claimed.ours:
        return law
    kind, given = frozen_parts(law)
    if kind == "vonmises":
        # SciPy's cdf is not confined to [0, 1]: it gains 1 with each turn.
        return VonMises(direction=given["loc"], concentration=given["kappa"])
    if hasattr(law, "support"):
        return ScipyScalar(claimed)
    if type(law) not in _conversions():
        raise TypeError(
            f"the claim for {name} is a {type(law).__name__}, for which the sampler test has no "
            'probability transform: use method="density"'
        )
    return _conversions()[type(law)](law)


@cache
def _conversions() -> dict[type, Callable[[Any], Any]]:
    from scipy import stats

    # The classes of frozen laws are private, so each is found from an instance.
    return {
        type(stats.dirichlet([1, 1])): lambda law: Dirichlet(alpha=law.alpha),
        type(stats.multinomial(1, [0.5, 0.5])): lambda law: Multinomial(trials=law.n, p=law.p),
        type(stats.wishart(1, 1)): lambda law: Wishart(df=law.df, scale=law.scale),
        type(stats.invwishart(1, 1)): lambda law: InverseWishart(df=law.df, scatter=law.scale),
        type(stats.multivariate_normal()): lambda law: MultivariateNormal(
            mean=law.mean, cov=law.cov
        ),
        type(stats.multivariate_t()): lambda law: MultivariateStudentT(
            df=law.df, loc=law.loc, scale=law.shape
        ),
        type(stats.matrix_normal()): lambda law: MatrixNormal(
            mean=law.mean, row_cov=law.rowcov, column_cov=law.colcov
        ),
        type(stats.matrix_t(df=1)): lambda law: MatrixStudentT(
            df=law.df + law.mean.shape[1] - 1,
            loc=law.mean,
            row_scale=law.row_spread,
            column_scatter=law.col_spread,
        ),
    }
