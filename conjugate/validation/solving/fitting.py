"""Fitting a form to each unknown, and joining those that interact. Nothing is verified yet."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from conjugate.distributions.base import Distribution
from conjugate.distributions.multivariate_normal import MultivariateNormal
from conjugate.distributions.normal import Normal
from conjugate.validation.findings import VISIBLE_ERROR
from conjugate.validation.recognition.conditional import fitted_distribution
from conjugate.validation.recognition.elements import Fit, fit_elements, is_quadratic
from conjugate.validation.recognition.gaussian import Gaussian, fit_dense, fit_sparse
from conjugate.validation.recognition.interaction import (
    entries_interact,
    many_entries_interact,
    moves_interact,
)
from conjugate.validation.recognition.limits import TooLargeError
from conjugate.validation.recognition.quadratic import Layout, NotNormalError, Quadratic
from conjugate.validation.recognition.roots import DenseRoot, SparseRoot
from conjugate.validation.solving.blocks import (
    SCALE_DISTRIBUTIONS,
    Block,
    Scale,
    block_of,
    integrated,
)
from conjugate.validation.solving.coupling import Groups, coupled_groups, scale_of_entries
from conjugate.validation.solving.errors import NoFormError, UndecidedError
from conjugate.validation.solving.joint import Joint
from conjugate.validation.stated import StatedDistribution
from conjugate.values import Array, Rng
from mcmc_models.density.density import Density
from mcmc_models.density.points import as_points, taken
from mcmc_models.density.slices import Slice
from mcmc_models.density.unknowns import Space
from mcmc_models.results import Points

# Elements × numbers that one evaluation reads, where each element must be fitted by itself.
_MOST_ONE_BY_ONE = 10_000_000


def fitted_joint(density: Density, state: Points, rng: Rng) -> Joint:
    """The nearest known form, found from a possible `state`. Raises `NoFormError` if none is."""
    return _Fitting(density, dict(state), rng).joint()


class _Fitting:
    """The work in progress. `state` moves into the posterior's bulk as the forms become known."""

    def __init__(self, density: Density, state: Points, rng: Rng) -> None:
        self.density, self.state, self.rng = density, state, rng
        #: The form of an unknown's elements given all else. Those in blocks have none here.
        self.fits: dict[str, Fit] = {}
        #: The normal unknowns whose entries may depend on each other or on other unknowns.
        self.normal: list[str] = []

    def joint(self) -> Joint:
        unknowns = self.density.unknowns
        if any(unknown.space is Space.POSITIVE_DEFINITE for unknown in unknowns.values()):
            self._approach_the_data()
        for name in unknowns:
            self._classify(name)
        self._require_independence()
        try:
            blocks = self._blocks() if self.normal else []
        except NotNormalError:
            raise NoFormError.of_joint(self._with_neighbours(self.normal)) from None
        distributions = {n: self._marginal(n, blocks) for n in unknowns if n in self.fits}
        shapes = {name: unknown.shape for name, unknown in unknowns.items()}
        return Joint(shapes, distributions, Layout({n: shapes[n] for n in self.normal}), blocks)

    def _with_neighbours(self, names: Sequence[str]) -> list[str]:
        """These unknowns, and those that share a term of the density with one of them."""
        terms = (self.density.graph.involved[term] for term in self.density.terms)
        found = set(names).union(*(each for each in terms if not each.isdisjoint(names)))
        return [name for name in self.density.names if name in found]

    def _move(self, changes: Points) -> None:
        values, _ = self.density.given(self.state, but=changes)(as_points(changes), rounding=False)
        if np.isfinite(values[0]):
            self.state.update(changes)

    def _approach_the_data(self) -> None:
        """Far from the data, the scatter about a mean is singular but for rounding."""
        for name, unknown in self.density.unknowns.items():
            if unknown.space is Space.REAL:
                found = fitted_distribution(Slice(self.density, name, self.state), self.rng)
                if isinstance(found, Normal | MultivariateNormal):
                    self._move({name: found.mean().reshape(unknown.shape)})

    def _classify(self, name: str) -> None:
        line = Slice(self.density, name, self.state)
        # Elements that share terms are fitted one by one, which is wasted on normal ones.
        slow = not line.few or (len(line.base) > 4 and line.owners is None)
        if slow and is_quadratic(line.density, self.state, self.rng):
            self.normal.append(name)
        elif many_entries_interact(line, self.rng):
            raise NoFormError(f"The entries of {name} depend on each other, but are not normal.")
        elif isinstance(self._fit(line).distribution, Normal) and (
            len(line.base) > 1 or len(self._with_neighbours([name])) > 1
        ):
            self.normal.append(name)

    def _fit(self, line: Slice) -> Fit:
        """Fits an unknown's elements, and moves it into their bulk unless they are normal."""
        name, count = line.unknown.name, len(line.base)
        if line.one_by_one and count > (limit := _MOST_ONE_BY_ONE // line.density.size):
            raise TooLargeError(
                f"the terms of the {count:,} elements of {name} are summed, so each must be fitted "
                f"by itself, and solve's limit for that is {limit:,} in this model: give "
                "pm.Potential the terms without their sum"
            )
        if (fit := fit_elements(line, self.rng, self.fits.get(name))) is None:
            raise NoFormError(f"The density of {name} has no known form, or is improper.")
        self.fits[name] = fit
        # Normal entries that depend on each other must move together.
        if not isinstance(fit.distribution, Normal):
            self._move({name: fit.centre})
        return fit

    def _draws(self, name: str, count: int) -> Array:
        stated = StatedDistribution(self.fits[name].distribution, self.density.unknowns[name], name)
        return stated.sample(count, self.rng)[name]

    def _elsewhere(self, name: str) -> Array:
        """A value of every element that is far enough from its centre to show an interaction."""
        if not self.density.unknowns[name].discrete:
            return np.asarray(self._draws(name, 1)[0])
        fit = self.fits[name]
        lower, upper = fit.distribution.components().support()
        return np.where(fit.centre < upper, fit.centre + 1, np.maximum(fit.centre - 1, lower))

    def _interact(self, name: str, others: Points) -> bool:
        if not others:
            return False
        return moves_interact(self.density, self.state, {name: self._elsewhere(name)}, others)

    def _require_independence(self) -> None:
        """Of the elements that are not normal, among themselves."""
        names = [name for name in self.fits if name not in self.normal]
        for name in names:
            line = Slice(self.density, name, self.state)
            checked = not line.few or len(line.base) == 1
            if not checked and entries_interact(line, self._draws(name, 8), self.rng):
                raise NoFormError.of_joint([name])
            near = [n for n in self._with_neighbours([name]) if n in names]
            if self._interact(name, {n: self._elsewhere(n) for n in near if n != name}):
                raise NoFormError.of_joint(near)

    def _blocks(self) -> list[Block]:
        if len(self.normal) > 1:
            together = self.density.given(self.state, but=self.normal)
            if not is_quadratic(together, self.state, self.rng):
                raise NotNormalError
        quadratic = Quadratic.of(self.density, self.normal, self.state)
        scales = self._scales(quadratic)
        groups = self._without_independent(coupled_groups(quadratic, scales), quadratic.layout)
        blocks = self._fit_blocks(quadratic, groups)
        # The first fit finds the means, and so the scales, at which the second is sharp.
        self._refit_neighbours()
        if scales:
            blocks = self._fit_blocks(quadratic.about(self.state), groups)
            self._refit_neighbours()
        return blocks

    def _refit_neighbours(self) -> None:
        for name in self._with_neighbours([n for n in self.normal if n not in self.fits]):
            if name in self.fits:
                self._fit(Slice(self.density, name, self.state))

    def _scales(self, quadratic: Quadratic) -> dict[str, Scale]:
        """The unknowns that scale normal entries. Any other must not interact with them."""
        scales, others = {}, [n for n in self._with_neighbours(self.normal) if n not in self.normal]
        for name in others:
            if isinstance(given := self.fits[name].distribution, SCALE_DISTRIBUTIONS):
                scale = scale_of_entries(quadratic, self.state, name, given)
                if scale.elements.max() >= 0:
                    scales[name] = scale
        for name in (name for name in others if name not in scales):
            steps = 1e3 * quadratic.sds * self.rng.uniform(1, 2, (1, quadratic.layout.size))
            if self._interact(name, taken(quadratic.layout.points(quadratic.centre + steps), 0)):
                raise NotNormalError
        return scales

    def _without_independent(self, groups: list[Groups], layout: Layout) -> list[Groups]:
        """A normal unknown whose entries depend on nothing is fitted as any other unknown is."""
        tied, kept = np.zeros(layout.size, dtype=bool), np.ones(layout.size, dtype=bool)
        for each in groups:
            tied[each.entries] = each.entries.shape[1] > 1 or each.scale is not None
        for name, at in layout.slices.items():
            line = Slice(self.density, name, self.state)
            if tied[at].any() or line.one_by_one:
                self.fits.pop(name, None)
                continue
            kept[at] = False
            if name not in self.fits:
                self._fit(line)
        groups = [each._replace(entries=each.entries[kept[each.entries[:, 0]]]) for each in groups]
        return [each for each in groups if each.entries.size]

    def _fit_blocks(self, quadratic: Quadratic, groups: list[Groups]) -> list[Block]:
        """Fits the blocks, and moves their entries to their means."""
        dense, sparse = ([each for each in groups if each.sparse == kind] for kind in (False, True))
        found: list[Gaussian[DenseRoot] | Gaussian[SparseRoot]] = [
            *fit_dense(quadratic, [each.entries for each in dense]),
            *fit_sparse(quadratic, [each.entries[0] for each in sparse]),
        ]
        layout, centre = quadratic.layout, quadratic.centre.copy()
        pairs = zip(found, dense + sparse, strict=True)
        blocks = [block_of(fit, each.scale, layout, self.state) for fit, each in pairs]
        for block in blocks:
            centre[block.entries] = block.mean
        self.state.update(taken(layout.points(centre[None]), 0))
        return blocks

    def _marginal(self, name: str, blocks: list[Block]) -> Distribution:
        fit = self.fits[name]
        if not fit.sharp:
            raise UndecidedError(
                f"Rounding in PyMC's log density hides the parameters of {name} beyond "
                f"{VISIBLE_ERROR:g}, or its posterior is improper."
            )
        rows = np.zeros(fit.distribution.batch_shape)
        for block in blocks:
            if block.scale and block.scale.name == name:
                rows.flat[block.scale.elements] = block.entries.shape[1]
        if not (rows.any() and isinstance(fit.distribution, SCALE_DISTRIBUTIONS)):
            return fit.distribution
        if (marginal := integrated(fit.distribution, rows)) is None:
            raise NoFormError(f"The posterior of {name} is improper.")
        return marginal
