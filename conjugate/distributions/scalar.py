"""What distributions of one number share: checked arguments, the support's edges, intervals."""

from __future__ import annotations

from abc import abstractmethod
from collections.abc import Callable
from math import inf
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from conjugate.distributions.base import Distribution, same_draw
from conjugate.distributions.special.elementwise import choose, every, quiet
from conjugate.values import REAL, UNIT, Array, Domain, as_numbers, check_arguments

_NUMBER = Domain("be a number", has_lower=True, has_upper=True)
_SHARE = Domain("be above 0 and at most 1", 0.0, 1.0, has_upper=True)
# Inside this tail probability, p alone holds 1 - p to 13 digits.
_CENTRAL = 1e-3


class ScalarDistribution(Distribution):
    """A batch of distributions of one number. Arguments broadcast against the batch.

    A subclass gives its formulas for the inside of the support only, and they run with
    floating-point warnings off.
    """

    discrete: ClassVar[bool] = False
    #: The constructor's keywords, in the order of `stored_ndim`.
    domains: ClassVar[dict[str, Domain]]

    def __init_subclass__(cls) -> None:
        if "domains" in vars(cls) and "stored_ndim" not in vars(cls):
            cls.stored_ndim = dict.fromkeys(cls.domains, 0)

    def _check_and_store(self, **arguments: ArrayLike) -> None:
        checked = check_arguments(self.domains, **arguments)
        self._store(dict(zip(self.stored_ndim, map(checked.get, self.domains), strict=True)))

    @property
    def params(self) -> dict[str, Any]:
        return dict(zip(self.domains, self.stored.values(), strict=True))

    def components(self) -> Self:
        return self

    def support(self) -> tuple[Array, Array]:
        """The least and the greatest possible value, or the limits that values approach."""
        lower, upper = self._support()
        return self._batched(lower), self._batched(upper)

    @abstractmethod
    def mode(self) -> Array:
        """Where the density is highest, which may be an end of the support. NaN if not unique."""

    @abstractmethod
    def entropy(self) -> Array:
        """The entropy in nats."""

    @quiet
    def logpdf(self, x: ArrayLike) -> Array:
        x = self._argument("x", x, _NUMBER)
        return self._where(self._contains(x), type(self)._logpdf, -inf, x)

    @quiet
    def pdf(self, x: ArrayLike) -> Array:
        return super().pdf(x)

    def cdf(self, x: ArrayLike) -> Array:
        """P(X <= x)."""
        return np.exp(self._log_tail_anywhere(self._argument("x", x, _NUMBER), False))

    def sf(self, x: ArrayLike) -> Array:
        """P(X > x), accurate where it is tiny."""
        return np.exp(self.logsf(x))

    def logsf(self, x: ArrayLike) -> Array:
        """ln P(X > x), finite even where the probability underflows."""
        return self._log_tail_anywhere(self._argument("x", x, _NUMBER), True)

    def ppf(self, q: ArrayLike) -> Array:
        """The least x in the support with cdf(x) >= q."""
        below = self._argument("q", q, UNIT)
        return self._quantile_anywhere(below, 1 - below)

    def isf(self, q: ArrayLike) -> Array:
        """The least x in the support with sf(x) <= q, accurate where q is tiny."""
        above = self._argument("q", q, UNIT)
        return self._quantile_anywhere(1 - above, above)

    def interval(self, prob: ArrayLike = 0.95) -> tuple[Array, Array]:
        """The equal-tailed interval that holds `prob`, or at least that if discrete."""
        tail = 0.5 - 0.5 * self._argument("prob", prob, UNIT)
        return self._quantile_anywhere(tail, 1 - tail), self._quantile_anywhere(1 - tail, tail)

    @quiet
    def hdi(self, prob: ArrayLike = 0.95) -> tuple[Array, Array]:
        """The interval of highest density that holds `prob`, or at least that if discrete."""
        share = self._argument("prob", prob, _SHARE)
        whole = share == 1
        lower, upper = self._hdi(choose(whole, 0.5, share))
        least, greatest = self._support()
        return choose(whole, least, lower), choose(whole, greatest, upper)

    @same_draw
    def shifted(self, by: ArrayLike) -> ScalarDistribution:
        """The distribution of X + by."""
        from conjugate.distributions.shifted import shift  # It subclasses this class.

        return shift(self, self._argument("by", by, REAL).copy())

    def to_scipy(self) -> Any:
        """The same distribution, frozen in `scipy.stats`."""
        from scipy import stats

        return self._to_scipy(stats)

    def _to_scipy(self, stats: Any) -> Any:
        raise NotImplementedError(f"scipy.stats has no counterpart of {type(self).__name__}")

    def _support(self) -> tuple[Array, Array]:
        return 0.0, inf

    @abstractmethod
    def _logpdf(self, x: Array) -> Array:
        """The log density at finite x in the support, its ends included."""

    @abstractmethod
    def _log_tail(self, x: Array, upper: bool) -> Array:
        """ln sf if `upper`, else ln cdf, where neither is 0."""

    @abstractmethod
    def _quantile(self, p: Array, q: Array) -> Array:
        """The point with p > 0 below it and q > 0 above it. The smaller of the two is exact."""

    def _quick_quantile(self, p: float) -> float | None:
        """A shortcut for one central quantile of one distribution, where there is one."""
        return None

    @abstractmethod
    def _hdi(self, prob: Array) -> tuple[Array, Array]:
        """The interval of highest density, for 0 < prob < 1."""

    def _contains(self, x: Array) -> Array:
        lower, upper = self._support()
        return (x >= lower) & (x <= upper) & (abs(x) < inf)

    @quiet
    def _log_tail_anywhere(self, x: Array, upper: bool) -> Array:
        least, greatest = self._support()
        past = x >= greatest
        inside = (x >= least if self.discrete else x > least) & ~past
        outside = choose(past == upper, -inf, 0.0)
        return self._where(inside, lambda law, x: law._log_tail(x, upper), outside, x)

    def _quantile_anywhere(self, p: Array, q: Array) -> Array:
        if type(p) is not np.ndarray and not self.batch_shape and p > _CENTRAL < q:
            quick = self._quick_quantile(float(p))
            if quick is not None:
                return np.float64(quick)
        with np.errstate(all="ignore"):
            ends = choose(p == 0, *self._support())
            return self._where((p > 0) & (q > 0), type(self)._quantile, ends, p, q)

    def _argument(self, name: str, value: ArrayLike, domain: Domain) -> Array:
        if type(value) is float and domain.contains(value):
            return np.float64(value)
        array = as_numbers(name, value)
        domain.check_entries(name, array)
        if self.batch_shape:
            try:
                np.broadcast_shapes(array.shape, self.batch_shape)
            except ValueError:
                raise ValueError(
                    f"{name} has shape {array.shape}, "
                    f"but {name} must broadcast against the batch shape {self.batch_shape}"
                ) from None
        return array.astype(np.float64, copy=False)[()]

    def _batched(self, values: Array) -> Array:
        return np.full(self.batch_shape, values, dtype=np.float64)[()]

    def _where(
        self, condition: Array, formula: Callable[..., Array], otherwise: Array, *arguments: Array
    ) -> Array:
        """`formula(law, *arguments)` on just the entries where `condition` holds."""
        if every(condition):
            return formula(self, *arguments)
        shape = np.broadcast_shapes(np.shape(condition), self.batch_shape)
        result = np.full(shape, otherwise, dtype=np.float64)
        if np.any(condition):
            own = np.broadcast_to(condition, shape)
            law = self.broadcast_to(shape)[own] if self.batch_shape else self
            result[own] = formula(law, *(np.broadcast_to(x, shape)[own] for x in arguments))
        return result[()]

    def _refuse_u_shape(self, u_shaped: Array) -> None:
        if np.any(u_shaped):
            raise ValueError(
                f"{self[tuple(np.argwhere(u_shaped)[0])]} is U-shaped, so its region of highest "
                "density is not an interval: use interval()"
            )
