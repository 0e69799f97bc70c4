"""The distribution that a Metropolis-Hastings proposal states, for one unknown or for a block."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import numpy as np

from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.exact.equal import shaped
from conjugate.validation.findings import Declined
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.pymc_distributions import PyMCDistribution, is_foreign
from conjugate.validation.stated import StatedDistribution
from conjugate.validation.steps.forms import by_unknown
from conjugate.validation.steps.recording import NotRecorded, recorded
from conjugate.validation.steps.vector import Vector, is_one_distribution
from conjugate.validation.user_function import ClaimError, UserFunction
from conjugate.values import Array, Rng
from mcmc_models.density.unknowns import Unknown
from mcmc_models.results import Points


class Proposal:
    """One distribution for each unknown, or one for the vector of all their entries in order."""

    def __init__(self, returned: Any, unknowns: Mapping[str, Unknown], role: str) -> None:
        joint = is_one_distribution(returned) and len(unknowns) > 1
        self.vector = Vector(unknowns, role) if joint else None
        targets = {self.vector.name: self.vector.unknown} if self.vector else unknowns
        given = by_unknown(role, returned, list(targets))
        given = {name: PyMCDistribution(x) if is_foreign(x) else x for name, x in given.items()}
        self.parts = [StatedDistribution(given[name], u, role) for name, u in targets.items()]

    @classmethod
    def of(
        cls, function: UserFunction, given: ModelProblem, unknowns: Mapping[str, Unknown]
    ) -> Proposal:
        """Call a function that returns a distribution or, if it takes `rng`, a draw."""
        role, names = function.role, list(unknowns)

        def draw(rng: Rng) -> Array:
            returned = given.given(given.state, **given.extras, rng=rng).call(function)
            values = by_unknown(role, returned, names)
            return np.hstack(
                [shaped(role, values[n], u.shape, False).ravel() for n, u in unknowns.items()]
            )

        if not function.names("rng"):
            return cls(given.call(function), unknowns, role)
        # Only an error on real draws is the user's. Recording replaces them by extreme values.
        draw(np.random.default_rng(0))
        try:
            drawn = Vector(unknowns, role).unknown if len(names) > 1 else unknowns[names[0]]
            return cls(recorded(draw, drawn), unknowns, role)
        except (NotRecorded, ImpossibleParameters, ClaimError):
            raise Declined(
                f"the density of what {role} draws cannot be read from its calls to rng, so "
                "return the proposal's distribution instead"
            ) from None

    def sample(self, count: int, rng: Rng) -> Points:
        draws = {name: x for part in self.parts for name, x in part.sample(count, rng).items()}
        return self.vector.split(*draws.values()) if self.vector else draws

    def logpdf(self, points: Points) -> Array:
        points = self.vector.joined(points) if self.vector else points
        return np.sum([part.at(points).values for part in self.parts], axis=0)
