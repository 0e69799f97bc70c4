"""What twins return and raise."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

type Array = Any  # a NumPy array
type Tensor = Any  # a PyTensor variable
type Points = dict[str, Array]
type Probe = Callable[[Array], tuple[float, Array]]  # a log density and its gradient
type Progress = Callable[[int, int], object]


class SamplingError(RuntimeError):
    """The sampler could not start, or could not finish."""


@dataclass(frozen=True)
class LogDensity:
    """Log densities at m points, and estimates of their absolute rounding errors. Each is (m,)."""

    prior: Array
    likelihood: Array
    prior_error: Array
    likelihood_error: Array
