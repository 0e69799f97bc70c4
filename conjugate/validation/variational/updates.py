"""A user's variational updates, and the form of each factor that they work with."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import islice, product
from typing import Any

import numpy as np

from conjugate import distributions as ours
from conjugate.families import Family
from conjugate.validation.distributions import ImpossibleParameters
from conjugate.validation.findings import Declined, Finding
from conjugate.validation.model_problem import ModelProblem
from conjugate.validation.problem import Problem
from conjugate.validation.request import Request
from conjugate.validation.steps.updated import Updated, by_key
from conjugate.validation.user_function import ClaimError, UserFunction, is_function
from conjugate.validation.variational.factors import Factor, Factors, Names
from conjugate.validation.variational.forms import forms_of
from conjugate.values import Rng
from mcmc_models.density.points import taken
from mcmc_models.density.unknowns import Unknown
from mcmc_models.results import Points

# The most combinations of the other factors' forms with which a function is called.
_MOST_WAYS = 500
# The ELBO stands among the updates, as one of no factor.
_ELBO: Names = ()


class Updates:
    """The functions of a request, with one set of factors that have the forms they expect."""

    def __init__(self, problem: ModelProblem, request: Request, typical: Points, rng: Rng) -> None:
        self.problem, self.rng, given = problem, rng, _parsed(problem, request)
        self.functions = {updated.names: function for updated, function in given.items()}
        #: The entries of each factor that is updated one entry at a time.
        self.entries = {updated.names: updated.entries for updated in given}
        self._callers = dict(self.functions)
        if is_function(elbo := request.claims.get("elbo")):
            self._callers[_ELBO] = UserFunction(elbo, "elbo")
        named = self._named(request.factors, typical)
        covered = {name for names in [*self.functions, *named] for name in names}
        others = [(name,) for name in problem.density.names if name not in covered]
        #: The forms that each factor may still have. A point estimate is the last.
        self._forms = {
            names: self._guesses(names, typical)
            for names in [*self.functions, *others]
            if names not in named
        }
        self.factors: Factors = {names: forms[0] for names, forms in self._forms.items()} | named
        self._settle()
        self._require_points([name for (name,) in others if len(self._forms[name,]) == 1])

    def unknowns(self, names: Names) -> dict[str, Unknown]:
        return {name: self.problem.density.unknowns[name] for name in names}

    def given(
        self, factors: Factors, but: Names = (), entry: int | None = None, on: Problem | None = None
    ) -> ModelProblem:
        """The problem that passes these factors. An entry's update also gets its own factor."""
        problem = on or self.problem
        hidden, extras = (but, {}) if entry is None else ((), {"i": entry})
        assert isinstance(problem, ModelProblem)
        passed = {n: x for key, f in factors.items() if key != hidden for n, x in f.passed.items()}
        return problem.given({}, (), **passed, **extras)

    def run(self, names: Names, factors: Factors, entry: int | None = None) -> Factor | None:
        """Run one update on these factors, and return its factor, or None if it fails.

        If it is run for only one entry, that entry's distribution is used for all.
        """
        function, entries = self.functions[names], self.entries[names] if entry is None else ()
        with suppress(ClaimError, TypeError, ValueError):
            each = [self.given(factors, names, i).call(function) for i in entries or [entry]]
            each = [x.marginal() if entries and isinstance(x, Family) else x for x in each]
            found = self._factor(names, each if len(each) > 1 else each[0], function.role)
            return found if all(np.isfinite(x).all() for x in found.point.values()) else None
        return None

    def with_forms[T: Finding](self, names: Names, test: T) -> T:
        """A function's refutation, with the guessed forms of the factors that it was given."""
        return replace(test, reason=f"{test.reason} {self._assumed(names)}".strip())

    def _assumed(self, names: Names) -> str:
        """A sentence on the factors of guessed form that a function reads, or ""."""
        advice = "To choose the form of a factor, give its update or an example in factors=."
        return f"{self._passed(keys)} {advice}" if (keys := self._unsettled(names)) else ""

    def _passed(self, keys: list[Names]) -> str:
        forms = (f"{', '.join(key)} as {self.factors[key].form}" for key in keys)
        return f"It was given {' and '.join(forms)}."

    def require_call(self, names: Names, factors: Factors) -> None:
        """Decline a function that fails on a factor's type, which is no error of algebra."""
        function = self._callers[names]
        if not self.entries.get(names) and (own := [n for n in names if function.requires(n)]):
            raise TypeError(
                f"{function.role} takes its own factor. To update one entry given the others, use "
                f"the key '{own[0]}[i]'"
            )
        try:
            returned = self.given(factors, names, self._first(names)).call(function)
        except ClaimError as error:
            read = [key for key in factors if any(map(function.takes, key))]
            misread = read and isinstance(error.__cause__, AttributeError | TypeError)
            if (assumed := self._assumed(names)) or misread:
                see = "See cj.distributions for what a factor offers"
                said = assumed.rstrip(".") or f"{self._passed(read)} {see}"
                raise Declined(f"{function.role} raised {error}. {said}") from None
            return
        if names and is_function(returned):
            raise Declined(
                f"{function.role} returned a function, but a factor must be a distribution or a "
                "point estimate, as the other updates take expectations under it"
            )
        if len(names) > 1:
            # This raises if it is of a type or a shape that their factor cannot have.
            with suppress(ImpossibleParameters):
                self._factor(names, returned, function.role)

    def _first(self, names: Names) -> int | None:
        return next(iter(self.entries.get(names, ())), None)

    def _factor(self, names: Names, value: Any, role: str) -> Factor:
        return Factor.of(value, self.unknowns(names), role, self.rng)

    def _named(self, examples: Mapping[Any, Any], typical: Points) -> Factors:
        """The factors whose form `factors=` gives, near the posterior if that form is usual."""
        named: Factors = {}
        given = by_key("factors", examples, self.problem)[1] if examples else {}
        for updated, value in given.items():
            role = f"factors[{updated.label!r}]"
            if updated.entries or updated.deterministic or is_function(value):
                raise TypeError(f"{role} must be a distribution or a value of a whole unknown")
            if any(set(updated.names) & set(names) for names in [*self.functions, *named]):
                raise ValueError(f"{role} names an unknown that has an update, or another factor")
            example = self._factor(updated.names, value, role)
            guesses = self._guesses(updated.names, typical)
            named[updated.names] = next((f for f in guesses if f.form == example.form), example)
        return named

    def _guesses(self, names: Names, typical: Points) -> list[Factor]:
        guesses = []
        for form in forms_of(self.problem.density, names, typical, self.rng):
            with suppress(ValueError):
                guesses.append(self._factor(names, form, ""))
        state = taken(typical, -1)
        return [*guesses, Factor({name: state[name] for name in names}, self.unknowns(names))]

    def _unsettled(self, names: Names) -> list[Names]:
        """The factors of unsettled form that a function may read."""
        function, own = self._callers[names], () if self.entries.get(names) else names
        return [key for key in self._forms if key != own and any(map(function.takes, key))]

    def _settle(self) -> None:
        """Give each factor the form that its update returns, or one that its readers accept."""
        waiting = list(self._callers)
        # There are two rounds, because an update may work only once another's form is known.
        for names in waiting * 2:
            for way in self._ways(names) if names in waiting else ():
                found = self.run(names, way) if names else None
                if found or (not names and self._works(names, self.given(way))):
                    self.factors = way | ({names: found} if found else {})
                    self._forms.pop(names, None)
                    waiting.remove(names)
                    break

    def _ways(self, names: Names) -> Iterator[Factors]:
        """Yield the factors with each unsettled one in each of its forms.

        An array has a `mean` too, so point estimates are tried last, and as few as will do.
        """
        keys = self._unsettled(names)
        forms = [list(dict.fromkeys([self.factors[key], *self._forms[key]])) for key in keys]
        ways = list(islice(product(*forms), _MOST_WAYS))
        ways.sort(key=lambda way: sum(factor.stated is None for factor in way))
        for way in [*ways, [self._forms[key][-1] for key in keys]]:
            yield self.factors | dict(zip(keys, way, strict=True))

    def _works(self, names: Names, given: ModelProblem) -> bool:
        try:
            given.call(self._callers[names])
        except (ClaimError, TypeError, ValueError):
            return False
        return True

    def _require_points(self, formless: list[str]) -> None:
        """Decline unless each function takes for a number any factor whose form is not known.

        An array has a `mean` and a `var` too, so it could pass for a distribution unnoticed.
        """
        for name, names in product(formless, self._callers):
            extras = dict(self.given(self.factors, names, self._first(names)).extras)
            point = extras.pop(name)
            changes = [{}, {name: point}, {name: ours.Normal(mean=point, sd=1)}]
            unread, as_point, as_distribution = (
                self._works(names, self.problem.given({}, (), **extras, **own)) for own in changes
            )
            if (
                self._callers[names].takes(name)
                and not unread
                and (as_distribution or not as_point)
            ):
                raise Declined(
                    f"the form of the factor of {name} is not known: give its update too, or an "
                    "example in factors="
                )


def _parsed(problem: ModelProblem, request: Request) -> dict[Updated, UserFunction]:
    given: Mapping[Any, Any] | None = request.claims.get("variational")
    updates: dict[Updated, UserFunction] = {}
    functions = {} if given is None else by_key("variational", given, problem)[1]
    for updated, function in functions.items():
        role = f"variational[{updated.label!r}]"
        if not is_function(function):
            raise TypeError(f"{role} is a {type(function).__name__}, but must be a function")
        if updated.deterministic:
            raise Declined(f"{role} must be for an unknown: declare that variable in its place")
        if any(set(updated.names) & set(other.names) for other in updates):
            raise ValueError(f"{role} names an unknown that another factor holds")
        updates[updated] = UserFunction(function, role)
        if updated.entries:
            problem.reserve("i", updates[updated])
    return updates
