"""What the sampler sees of a story: a log density on unconstrained coordinates."""

from __future__ import annotations

from functools import cached_property, lru_cache
from types import SimpleNamespace

import numpy as np
import pytensor.tensor as pt

from mcmc_models.algebra import fixed_operands, kernel
from mcmc_models.compiling import CompiledDensity
from mcmc_models.evaluation import Evaluator
from mcmc_models.frames import Frame, coordinates
from mcmc_models.results import Array, Points, Tensor
from mcmc_models.story import Story


class Target:
    def __init__(self, story: Story) -> None:
        self.story, chart = story, story.chart
        self.size = chart.shaped + len(chart.owners)
        self.z = pt.tensor("z", dtype="float64", shape=(self.size,))
        self.frame = {
            name: pt.tensor(name, dtype="float64", shape=array.shape)
            for name, array in Frame.identity(chart).arrays().items()
        }
        shaped, locations, log_jacobian = coordinates(chart, self.z, self.frame)
        self.placement = chart.place(shaped, locations, SimpleNamespace(**story.given))
        self._log_jacobian = log_jacobian + self.placement.log_jacobian

    @cached_property
    def terms(self) -> tuple[Tensor, Tensor]:
        """The log prior of the unknowns, and the log likelihood of each row."""
        return self.story.terms(self.placement.story or self.placement.natural)

    def log_prior(self, whole: bool) -> Tensor:
        """Of `z`. If whole, with each constant that differs by prior but the frame's volume."""
        return (self.terms[0] if whole else kernel(self.terms[0], [self.z])) + self._log_jacobian

    @cached_property
    def log_density(self) -> Tensor:
        """Up to a constant."""
        return kernel(self.terms[0] + self.terms[1].sum(), [self.z]) + self._log_jacobian

    @cached_property
    def whole(self) -> Evaluator:
        graph = self.log_prior(whole=True) + self.terms[1].sum()
        return Evaluator([self.z], [graph], [*(self.story.inputs | self.frame).values()])

    @cached_property
    def operands(self) -> list[Tensor]:
        """What the log density reads of the inputs. They are computed once, and not compiled."""
        return fixed_operands(self.log_density, [self.z], [*self.story.inputs.values()])

    @cached_property
    def _operands(self) -> Evaluator:
        return Evaluator([], self.operands, [*self.story.inputs.values()])

    def operand_values(self, values: dict[str, Array]) -> list[Array]:
        return self._operands.values(*(values[name] for name in self.story.inputs))

    @cached_property
    def compiled(self) -> CompiledDensity:
        """The log density, given the operands and a frame."""
        return CompiledDensity(self.log_density, self.z, [*self.operands, *self.frame.values()])

    @cached_property
    def _natural(self) -> Evaluator:
        fixed = self.story.given | self.frame
        return Evaluator([self.z], [*self.placement.natural.values()], [*fixed.values()])

    def natural(self, values: dict[str, Array], frame: Frame, z: Array) -> Points:
        """The unknowns at each row of `z`."""
        fixed = [*(values[name] for name in self.story.given), *frame.arrays().values()]
        step = max(1, 2**22 // (1 + self.size**2))
        starts = range(0, max(len(z), 1), step)
        pieces = [self._natural.values(z[i : i + step], *fixed) for i in starts]
        columns = map(np.concatenate, zip(*pieces, strict=True))
        return dict(zip(self.placement.natural, columns, strict=True))

    def scattered_points(
        self, values: dict[str, Array], count: int, rng: np.random.Generator
    ) -> Points:
        chart = self.story.chart
        # A product of d triangular factors soon leaves a covariance that is singular in float64.
        reach = 12.0 / max(1, chart.shaped if chart.owners else 1) ** 1.5
        z = rng.uniform(-reach, reach, (count, self.size)) * rng.uniform(0.1, 1.0, (count, 1))
        return self.natural(values, Frame.identity(chart), z)


@lru_cache(maxsize=256)
def target_of(story: Story) -> Target:
    return Target(story)
