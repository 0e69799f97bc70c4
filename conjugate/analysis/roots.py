"""The root of a rising function, where no bracket is known."""

from __future__ import annotations

from collections.abc import Callable
from math import inf

import numpy as np
from scipy.optimize import brentq

from conjugate.values import Array


def rising_root(rising: Callable[[Array], Array], start: float, reach: float = inf) -> Array:
    """Where `rising` is 0, or NaN if that is not within `reach` of `start`."""
    near, step = np.float64(start), -1.0 if rising(np.float64(start)) > 0 else 1.0
    while not rising(near + step) * step >= 0:
        near, step = near + step, step * 1.5
        if not abs(near - start) < reach:
            return np.float64(np.nan)
    ends = sorted((near, near + step))
    return np.float64(brentq(lambda at: rising(np.float64(at)), *ends, xtol=1e-14))
