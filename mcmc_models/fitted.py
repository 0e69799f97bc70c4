"""A twin in the frame that suits its data, ready for the sampler."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from mcmc_models.fitting import finite, fit_frame
from mcmc_models.frames import Frame
from mcmc_models.models import at_values
from mcmc_models.results import Array, Points, Probe, SamplingError, Tensor
from mcmc_models.sampling import Run
from mcmc_models.target import target_of

if TYPE_CHECKING:
    from mcmc_models.twin import Twin

# With fewer numbers than this, a gradient is too quick for chains to gain by sharing the GIL.
PARALLEL_FROM = 10_000


class Fitted:
    def __init__(self, twin: Twin) -> None:
        self.twin, self.target = twin, target_of(twin.story)
        operands = self.target.operand_values(twin.values)

        def probe_in(frame: Frame, parallel: bool = False) -> Probe:
            return self.target.compiled.probe([*operands, *frame.arrays().values()], parallel)

        self.frame = fit_frame(lambda frame: finite(probe_in(frame)), twin.story.chart)
        self.parallel = sum(operand.size for operand in operands) >= PARALLEL_FROM
        self.probe = probe_in(self.frame, self.parallel)

    def nuts(self, run: Run, probe: Probe) -> tuple[Array, Array]:
        """Draws of `z` from this probe or a mixture of its like, and whether each diverged."""
        size = self.target.size

        def start(seed: int) -> Array:
            """Wider than the nearly standard normal target, so R-hat can see a failure to mix."""
            return np.random.default_rng(seed).uniform(-2.0, 2.0, size)

        return run.nuts(run.model(probe, size, start), cores=None if self.parallel else 1)

    def natural(self, z: Array) -> Points:
        return self.target.natural(self.twin.values, self.frame, z)

    def dropped_constant(self) -> float:
        """What the probe leaves out of the log density, and differs from one prior to another."""
        z = np.zeros(self.target.size)
        values = [self.twin.values[name] for name in self.twin.story.inputs]
        [[whole]] = self.target.whole.values(z[None], *values, *self.frame.arrays().values())
        constant = float(whole) + self.frame.log_volume() - self.probe(z)[0]
        if not np.isfinite(constant):
            raise SamplingError(
                "a component's log density overflows at the middle of its posterior"
            )
        return constant

    def graphs(self, z: Tensor) -> tuple[Tensor, Tensor, dict[str, Tensor]]:
        """The log prior of `z`, the log likelihood of each row, and the unknowns."""
        target, natural = self.target, self.target.placement.natural
        prior = target.log_prior(whole=self.twin.normalised)
        frame = {target.frame[name]: value for name, value in self.frame.arrays().items()}
        prior, rows, *unknowns = at_values(
            [prior, target.terms[1], *natural.values()], self.twin, frame | {target.z: z}
        )
        return prior + self.frame.log_volume(), rows, dict(zip(natural, unknowns, strict=True))
