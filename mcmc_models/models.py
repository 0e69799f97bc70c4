"""The pieces from which a twin's graphs become a `pm.Model`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pymc as pm
import pytensor.tensor as pt
from pytensor.graph import graph_replace

from mcmc_models.results import Tensor

if TYPE_CHECKING:
    from mcmc_models.twin import Twin


def observed_name(twin: Twin) -> str:
    return next(name for name in ("y", "x", *twin.rows) if name in twin.rows)


def at_values(graphs: list[Tensor], twin: Twin, others: dict[Tensor, Any]) -> list[Tensor]:
    """The graphs with `others` replaced, and every input but the observations made constant."""
    inputs = twin.story.inputs
    values = {inputs[name]: twin.values[name] for name in inputs if name != observed_name(twin)}
    replacements = {symbol: pt.as_tensor(value) for symbol, value in (values | others).items()}
    return list(graph_replace(graphs, replacements, strict=False))


def tell(
    twin: Twin, parents: list[Tensor], prior: Tensor, rows: Tensor, unknowns: dict[str, Tensor]
) -> None:
    """Adds the log prior, the unknowns and the observations to the model that holds `parents`."""
    name = observed_name(twin)

    def log_likelihood(value: Tensor, *parameters: Tensor) -> Tensor:
        pairs = zip(parents, parameters, strict=True)
        # PyMC has given each parameter a leading axis, to broadcast against the rows.
        given = {old: new.reshape(old.type.shape) for old, new in pairs}
        return graph_replace(rows, given | {twin.story.rows[name]: value}, strict=False)

    pm.Potential("prior", prior)
    for unknown, graph in unknowns.items():
        pm.Deterministic(unknown, graph)
    inputs = ",".join("(z)" if parent.ndim else "()" for parent in parents)
    event = ",".join(map(str, twin.values[name].shape[1:]))
    pm.CustomDist(
        name,
        *parents,
        logp=log_likelihood,
        signature=f"{inputs}->({event})",
        observed=twin.values[name],
    )
