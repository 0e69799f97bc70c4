"""A PyMC model's log density as PyTensor graphs: in natural coordinates, with no Jacobian."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.logprob import transformed_conditional_logp
from pytensor.graph import Constant, ancestors, graph_replace
from pytensor.graph.traversal import toposort
from pytensor.tensor.linalg import SolveTriangular
from pytensor.tensor.random.type import RandomType

from mcmc_models.evaluation import Evaluator, flatten, rebuild
from mcmc_models.results import Tensor

_LOST_DIGITS = 1e-11


def at_values(model: Any, graphs: Sequence[Tensor], values: dict[Tensor, Tensor]) -> list[Tensor]:
    """`graphs` with the data in place of observed variables, and `values` in place of free ones."""
    known = model.rvs_to_values | values
    return graph_replace([pt.as_tensor(g) for g in graphs], known, strict=False) if graphs else []


def log_terms(model: Any, values: dict[Tensor, Tensor]) -> dict[str, Tensor]:
    """The elementwise log density of each variable, and each potential, by name."""
    variables = model.free_RVs + model.observed_RVs
    densities = transformed_conditional_logp(
        variables,
        rvs_to_values=model.rvs_to_values | values,
        rvs_to_transforms=dict.fromkeys(variables),
        jacobian=False,
    )
    densities = [*densities, *at_values(model, model.potentials, values)]
    names = [variable.name for variable in variables + model.potentials]
    terms = dict(zip(names, densities, strict=True))
    for rv in model.free_RVs:
        # A transform such as `ordered` confines PyMC's samplers, though no density says so.
        transform = model.rvs_to_transforms[rv]
        if getattr(transform, "name", "") in ("ordered", "chain", "interval", "log", "logodds"):
            (free,) = at_values(model, [transform.forward(rv, *rv.owner.inputs)], values)
            terms[f"the transform of {rv.name}"] = pt.switch(pt.isnan(free), -np.inf, 0.0)
    return {name: term.astype("float64") for name, term in terms.items()}


def require_no_randomness(terms: dict[str, Tensor]) -> None:
    """Refuse a log density that is itself random, as any one value of it would mislead."""
    for name, term in terms.items():
        if any(isinstance(variable.type, RandomType) for variable in ancestors([term])):
            raise ValueError(
                f"the log density of {name} is random, as with pm.Minibatch or pm.Simulator, "
                "but must be a function of the unknowns: give the model all of its data"
            )


def with_constants_folded(outputs: Sequence[Tensor], inputs: Sequence[Tensor]) -> list[Tensor]:
    """All that does not depend on `inputs`, worked out once.

    Its rounding is the same at every point, so it is left out of later estimates. What has lost
    digits, such as log(1 - p) for a tiny p, acts as a wrong parameter, and stays in the graph.
    """
    outputs = rebuild(rebuild(outputs, flatten), _solve_rows_together)
    varying = set(inputs)
    used = list(outputs)
    for node in toposort(outputs):
        if varying.intersection(node.inputs):
            varying.update(node.outputs)
            used += node.inputs
    fixed = [
        variable
        for variable in dict.fromkeys(used)
        if isinstance(variable, pt.TensorVariable)
        and not (variable in varying or isinstance(variable, Constant))
    ]
    numbers, errors = Evaluator([], fixed).values_and_errors() if fixed else ([], [])
    copies = {
        variable: pt.TensorConstant(variable.type, value.copy())
        for variable, value, error in zip(fixed, numbers, errors, strict=True)
        if not _LOST_DIGITS * np.max(abs(1.0 * value), initial=0) < error.max(initial=0) < np.inf
    }
    for node in toposort(outputs):
        if varying.intersection(node.inputs):
            clone = node.clone_with_new_inputs([copies.get(v, v) for v in node.inputs])
            copies.update(zip(node.outputs, clone.outputs, strict=True))
    return [copies.get(variable, variable) for variable in outputs]


def _solve_rows_together(op: Any, inputs: list[Tensor]) -> list[Tensor] | None:
    """One triangular solve for all rows of the data, where PyTensor would loop over them."""
    core: Any = getattr(op, "core_op", None)
    if not isinstance(core, SolveTriangular) or core.b_ndim != 1:
        return None
    matrix, rows = inputs
    if rows.ndim != 2 or not matrix.type.broadcastable[0]:
        return None
    options = {"lower": core.lower, "unit_diagonal": core.unit_diagonal}
    return [pt.linalg.solve_triangular(matrix[0], rows.T, b_ndim=2, **options).T]
