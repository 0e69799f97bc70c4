"""What the user asked to have checked, and how."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from conjugate.validation.findings import FALSE_REFUTATION_RATE, Method
from conjugate.validation.user_function import UserFunction, is_function
from conjugate.values import Rng


@dataclass(frozen=True)
class Request:
    """The claims and the options of one call of `check`."""

    #: The claims, by their keyword in `check`. If there are none, the family's closed form or the
    #: posterior that `solve` finds is checked.
    claims: Mapping[str, Any]
    method: Method = "both"
    seed: int = 0
    #: How often this check may refute a right claim by chance.
    level: float = FALSE_REFUTATION_RATE
    #: Whether this is one of many cases. If so, it is tested at fewer points, and is sampled only
    #: where nothing exact is known.
    brief: bool = False
    #: The unknowns that are integrated out of the whole sampler, so that no step draws them.
    collapsed: tuple[str, ...] = ()
    #: Examples that give the form of variational factors which have no update.
    factors: Mapping[Any, Any] = field(default_factory=dict)

    def rng(self) -> Rng:
        return np.random.default_rng(self.seed)

    @property
    def functions(self) -> list[UserFunction]:
        """Every function among the claims, including those inside dicts."""

        def within(value: Any) -> list[Any]:
            if isinstance(value, Mapping):
                return [function for item in value.values() for function in within(item)]
            return [value] if is_function(value) else []

        return [UserFunction(f, role) for role, claim in self.claims.items() for f in within(claim)]
