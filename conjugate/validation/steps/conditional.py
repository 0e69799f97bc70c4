"""The true conditional of what a step updates, in the terms in which the step states it."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace

import numpy as np

from conjugate.validation.findings import Declined
from conjugate.validation.pushforward import Pushforward, Slot, placeholders
from conjugate.validation.steps.integration import integrated_out
from conjugate.validation.steps.updated import Updated
from conjugate.validation.steps.vector import Vector
from conjugate.values import Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, count_of, taken
from mcmc_models.density.sums import Rounded, unreduced
from mcmc_models.results import Points


@dataclass(frozen=True)
class Conditional:
    """The true conditional of an unknown, a block, one entry or a Deterministic, at one state."""

    density: Density
    #: The current value of every unknown of the model.
    state: Points
    #: Maps points of the model's unknowns to points of `density`.
    stated: Callable[[Points], Points]
    #: Maps points of `density` back to values of the model's unknowns that the step changes.
    changes: Callable[[Points], Points]

    @classmethod
    def of(cls, density: Density, state: Points) -> Conditional:
        """The conditional of the unknowns of `density`, as the model has them."""
        return cls(density, state, lambda points: {n: points[n] for n in density.names}, dict)

    @property
    def current(self) -> Points:
        """The current state, as a point of `density`."""
        return taken(self.stated(as_points(self.state)), 0)

    def entry(self, i: int) -> Conditional:
        """The conditional of entry `i` along the first axis of each unknown, given the rest."""
        base, current = self.density, self.current
        block = len(base.names) > 1
        # A block's log density takes its entries by name, so there they keep the unknowns' names.
        labels = {name: name if block else f"{name}[i]" for name in base.names}

        def whole(points: Points) -> Points:
            values = {n: np.repeat([x], count_of(points), axis=0) for n, x in current.items()}
            for name, label in labels.items():
                values[name][:, i] = points[label]
            return values

        def substitute(points: Points) -> Rounded:
            values, errors = base(whole(points))
            return values[:, None], errors[:, None]

        slots = (
            Slot(labels[n], u.shape[1:], u.space, u.labels, u.domain, u.precision and block)
            for n, u in base.unknowns.items()
        )
        return Conditional(
            replace(placeholders(*slots), substitute=substitute, costly=base.costly),
            self.state,
            lambda points: {labels[n]: x[:, i] for n, x in self.stated(points).items()},
            lambda points: self.changes(whole(points)),
        )

    def as_vector(self, order: Sequence[str], role: str) -> Conditional:
        """The conditional of the vector of all the entries of a block's unknowns, in `order`."""
        base = self.density
        vector = Vector({name: base.unknowns[name] for name in order}, role)

        def substitute(points: Points) -> Rounded:
            return base(vector.split(points[vector.name]), unreduced)

        return Conditional(
            replace(vector.density, substitute=substitute, costly=base.costly),
            self.state,
            lambda points: vector.joined(self.stated(points)),
            lambda points: self.changes(vector.split(points[vector.name])),
        )


class Conditionals:
    """The true conditionals of one step at one state, with the unknowns `integrated` left out.

    Index it by an entry, for a step such as `"z[i]"`, and otherwise by None.
    """

    def __init__(
        self, whole: Density, updated: Updated, state: Points, integrated: Collection[str], rng: Rng
    ) -> None:
        self.whole, self.updated, self.state = whole, updated, state
        self.base = whole.given(state, but=[*updated.names, *integrated])
        if integrated:
            self.base = integrated_out(self.base, integrated, state, rng)

    def __getitem__(self, entry: int | None) -> Conditional:
        if self.updated.deterministic:
            whole = self._of_deterministic(self.updated.deterministic)
        else:
            whole = Conditional.of(self.base, self.state)
        own = whole if entry is None else whole.entry(entry)
        role = f"the step for {self.updated.label}"
        return own.as_vector(self.updated.names, role) if self.updated.as_vector else own

    def _of_deterministic(self, name: str) -> Conditional:
        (parent,) = self.updated.names
        pushed = Pushforward(self.base, self.state, self.whole, name)
        if pushed.parent.discrete:
            raise Declined(
                f"{name} is a function of the discrete unknown {parent}, and only a continuous one "
                f"can be restated in that way, so state the step for {parent} itself"
            )
        if (density := pushed.density()) is None:
            raise Declined(
                f"{name} is neither the inverse of {parent} nor a monotone function of each of "
                f"its entries, so state the step for {parent} itself"
            )
        return Conditional(
            density,
            self.state,
            lambda points: {name: pushed.forward(points[parent])},
            lambda points: {parent: pushed.backward(points[name])},
        )
