"""The base class of twins."""

from __future__ import annotations

from collections.abc import Hashable
from typing import Any, ClassVar, cast

import numpy as np
import pymc as pm

from mcmc_models.charts import Chart
from mcmc_models.fitted import Fitted
from mcmc_models.models import tell
from mcmc_models.results import Array, LogDensity, Points, Progress, Tensor
from mcmc_models.sampling import Run
from mcmc_models.story import story_of
from mcmc_models.target import target_of


class Twin:
    """A prior and a likelihood, with hyperparameters and observations, all passed as keywords.

    `weights` raise each row's likelihood to a power. A subclass declares its keywords and tells
    its story in `log_prior` and `log_likelihood`, whose argument `v` holds every keyword and
    every unknown as a PyTensor variable.
    """

    # Keywords with the letters of their axes: {"mean": "d", "scatter": "dd"}.
    given: ClassVar[dict[str, str]]
    # Keywords with one entry for each observation, with the letters of their other axes.
    rows: ClassVar[dict[str, str]] = {"x": ""}
    defaults: ClassVar[dict[str, Any]] = {}
    # Scalar attributes of the twin that its graphs also read.
    derived: ClassVar[tuple[str, ...]] = ()

    @staticmethod
    def chart(**sizes: int) -> Chart:
        """The unknowns and their unconstrained coordinates, given the length of each axis."""
        raise NotImplementedError

    @staticmethod
    def log_prior(v: Any) -> Tensor:
        raise NotImplementedError

    @staticmethod
    def log_likelihood(v: Any) -> Tensor:
        """One log density for each row."""
        raise NotImplementedError

    @property
    def normalised(self) -> bool:
        """Whether the log prior includes its normalising constant."""
        return True

    def __init__(self, *, weights: Any = None, **keywords: Any) -> None:
        keywords = self.defaults | keywords
        expected = [*self.given, *self.rows]
        if set(keywords) != set(expected):
            raise TypeError(f"{type(self).__name__} takes {expected}, but got {list(keywords)}")
        keywords["weights"] = 1.0 if weights is None else weights
        values = {name: np.array(value, dtype=np.float64) for name, value in keywords.items()}
        rows = {name: "n" + axes for name, axes in (self.rows | {"weights": ""}).items()}
        sizes: dict[str, int] = {}
        for name, axes in (self.given | rows).items():
            if axes == "n" and "n" in sizes and not values[name].ndim:
                values[name] = np.full(sizes["n"], values[name])
            shape = values[name].shape
            found = tuple(map(sizes.setdefault, axes, shape))
            if len(shape) != len(axes) or found != shape:
                wanted = ", ".join(str(sizes.get(axis, axis)) for axis in axes)
                raise ValueError(f"{name} has shape {shape}, but must have shape ({wanted})")
        valid = np.isfinite(values["weights"]) & (values["weights"] >= 0)
        if not valid.all():
            first = int(np.argmin(valid))
            raise ValueError(
                f"weights[{first}] is {values['weights'][first]}, "
                "but weights must be finite and not negative"
            )
        if not values["weights"].all():
            values |= {name: values[name][values["weights"] > 0] for name in rows}
        del sizes["n"]
        self.values = values
        self.story = story_of(cast(Hashable, type(self)), **sizes)
        # A derived value may come from the log density, which then must not read it.
        values |= dict.fromkeys(self.derived, np.array(np.nan))
        values |= {name: np.array(getattr(self, name), np.float64) for name in self.derived}

    def log_density(self, points: Points) -> LogDensity:
        """The log prior and log likelihood at `{unknown: (m, *event)}`, with no Jacobians."""
        return self.story.log_density(self.values, points, self.normalised)

    def support(self) -> dict[str, tuple[Array, Array]]:
        """The entrywise lower and upper bounds that the prior and the observations imply."""
        return self.story.chart.support()

    def scattered_points(self, count: int, rng: np.random.Generator) -> Points:
        """Valid points spread widely over the support, whatever the posterior is."""
        return target_of(self.story).scattered_points(self.values, count, rng)

    def model(self) -> Any:
        """A new `pm.Model`: the coordinates `z` that `sample` uses, the unknowns and the data."""
        fit = Fitted(self)
        with pm.Model(model=None) as model:
            z = pm.Flat("z", shape=fit.target.size)
            tell(self, [z], *fit.graphs(z))
        return model

    def sample(
        self,
        *,
        seed: int,
        draws: int = 1000,
        tune: int | None = None,
        chains: int = 4,
        strictness: int = 0,
        progress: Progress | None = None,
    ) -> Any:
        """Posterior draws, as an ArviZ DataTree.

        `strictness` 1 and 2 take smaller steps and, unless `tune` is given, tune for longer.
        `progress(done, total)` is called now and then from this thread.
        """
        return self._sample(Run(seed, draws, tune, chains, strictness, progress))

    def _sample(self, run: Run) -> Any:
        fit = Fitted(self)
        z, diverging = fit.nuts(run, fit.probe)
        return run.trace(fit.natural(z), diverging)
