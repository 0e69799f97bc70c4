"""What a step updates: unknowns or a Deterministic of one, whole or one entry at a time."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from conjugate.validation.claims.keyed import require_names
from conjugate.validation.findings import Declined
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.problem import Problem
from conjugate.values import Rng
from mcmc_models.density.unknowns import Unknown

# A wrong neighbour of a binary label goes unseen at half of the states.
_ENOUGH_STATES = 8
_ENTRY = re.compile(r"(.+)\[(i|\d+)\]")


@dataclass(frozen=True)
class Updated:
    """The meaning of one key in a dict of steps, such as `"mu"`, `("s2", "mu")` or `"z[i]"`."""

    #: The key as messages show it.
    label: str
    #: The unknowns that change.
    names: tuple[str, ...]
    #: The Deterministic in whose terms the step is stated, or "".
    deterministic: str = ""
    #: The places along the first axis that change, one at a time. Empty for the whole unknown.
    entries: tuple[int, ...] = ()
    #: Whether a block is stated as one vector of its unknowns' entries.
    as_vector: bool = False

    @classmethod
    def of(cls, key: Any, role: str, problem: ModelProblem) -> Updated:
        density, keys = problem.density, key if isinstance(key, tuple) else (key,)
        named = {*density.names, *density.graph.deterministics}
        matches = [None if k in named else _ENTRY.fullmatch(str(k)) for k in keys]
        names = tuple(match[1] if match else k for k, match in zip(keys, matches, strict=True))
        said, deterministic = f"{role} names {key!r}", ""
        if len(names) == 1 and names[0] in density.graph.deterministics:
            deterministic, names = names[0], tuple(density.graph.parents(names[0]))
            if len(names) != 1:
                raise ValueError(f"{said}, which is not an unknown or made of one")
        if other := [k for k in names if k not in named and re.fullmatch(r".+\[.+\]", str(k))]:
            raise ValueError(f"{role} names {other[0]!r}, but an index must be i or a number")
        require_names(role, dict.fromkeys(names), "function", density.names, problem)
        index, *others = {match and match[2] for match in matches}
        if others:
            raise ValueError(f"{said}, but a block holds whole unknowns, or the same entry of each")
        entries = _entries(index, [density.unknowns[name] for name in names], said) if index else ()
        return cls(", ".join(keys), names, deterministic, entries)

    @property
    def hidden(self) -> tuple[str, ...]:
        """The unknowns that the step cannot read: its own, unless it updates only one entry."""
        return () if self.entries else self.names


def _entries(index: str, unknowns: list[Unknown], said: str) -> tuple[int, ...]:
    """The places that an index such as "i" or "3" stands for."""
    for unknown in unknowns:
        if len(unknown.shape) <= unknown.event_ndim:
            raise ValueError(f"{said}, but no entry of {unknown.name} can change alone")
        length = unknown.shape[0]
        if length != unknowns[0].shape[0] if index == "i" else int(index) >= length:
            raise ValueError(f"{said}, but {unknown.name} has shape {unknown.shape}")
    return tuple(range(length)) if index == "i" else (int(index),)


def ends_first(entries: tuple[int, ...], rng: Rng) -> list[int | None]:
    """The order in which to test entries, or `[None]` for a whole unknown.

    The last and the first come before the shuffled rest, because indexing errors show at the ends.
    """
    rest = rng.permutation(entries[1:-1]).tolist()
    return [*entries[-1:], *entries[:-1][:1], *rest] or [None]


def coverage_notes(subject: str, entries: tuple[int, ...], tests: int) -> list[str]:
    """A note if so many `tests` in turn leave some entries untested, or at few states each."""
    if tests < len(entries):
        return [f"{subject} was tested at only {tests} of its {len(entries):,} entries."]
    if entries and (each := tests // len(entries)) < _ENOUGH_STATES:
        states = "1 state" if each == 1 else f"{each} states"
        return [
            f"{subject} was tested at as few as {states} for each entry. Fewer entries get more."
        ]
    return []


def by_key(
    role: str, given: Any, problem: Problem, blocks_of_entries: bool = False
) -> tuple[ModelProblem, dict[Updated, Any]]:
    """Parse the keys of a dict of steps. Also return the problem, which must be a PyMC model's."""
    if not isinstance(problem, ModelProblem):
        raise TypeError(f"{role}= is for the steps of a PyMC model: pass the model")
    if not (isinstance(given, Mapping) and given):
        require_names(role, given, "function", problem.density.names, problem)
    parsed = {Updated.of(key, role, problem): value for key, value in given.items()}
    for updated in parsed:
        if updated.entries and len(updated.names) > 1 and not blocks_of_entries:
            raise Declined(
                f"{role}= has no way to state a joint distribution for one entry of several "
                f"unknowns, as ({updated.label}) asks"
            )
    return problem, parsed
