"""The heart of the density test: is log p - log q one constant, within rounding?"""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from conjugate.values import Array


@dataclass(frozen=True)
class Constancy:
    """Differences log p - log q at some points, and how far rounding could have moved each."""

    differences: Array
    tolerances: Array

    @property
    def holds(self) -> bool:
        """Whether some constant lies within every point's tolerance."""
        lowest = np.max(self.differences - self.tolerances, initial=-np.inf)
        return bool(lowest <= np.min(self.differences + self.tolerances, initial=np.inf))

    def would_see(self, change: Array) -> Array:
        """Whether adding `change` (..., points) to log q must break a constancy that holds."""
        # Rounding could offset the change by one tolerance, and the test allows another.
        lowest = np.max(change - 2 * self.tolerances, axis=-1, initial=-np.inf)
        return lowest > np.min(change + 2 * self.tolerances, axis=-1, initial=np.inf)

    def figures(self) -> dict[str, Any]:
        """The numbers of a `DensityTest`. Residuals are taken from the best known point."""
        if not len(self.differences):
            return {}
        best = self.tolerances.argmin()
        residuals = abs(self.differences - self.differences[best])
        allowed = self.tolerances + self.tolerances[best]
        worst = (residuals / allowed).argmax()
        return {
            "residual": float(residuals[worst]),
            "tolerance": float(allowed[worst]),
            "points": len(residuals),
            "constant": float(self.differences[best]),
        }
