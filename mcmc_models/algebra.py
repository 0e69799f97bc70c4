"""Mechanical rewrites of a twin's log density. They know no distribution and no family."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache, reduce
from math import prod
from operator import add
from typing import Any

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pymc.logprob.utils import CheckParameterValue
from pytensor.graph import Constant
from pytensor.graph.traversal import toposort
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from mcmc_models.evaluation import rebuild
from mcmc_models.results import Tensor

SELECTIONS = (DimShuffle, Subtensor, AdvancedSubtensor)
SMALL_MATRIX = 16  # entries


def parts(x: Tensor) -> tuple[Any, list[Tensor]]:
    """The operation that made `x`, by its scalar form if it is elementwise, and its operands."""
    if x.owner is None:
        return None, []
    op = x.owner.op
    return (op.scalar_op if isinstance(op, Elemwise) else op), x.owner.inputs


def equals(x: Tensor, number: float) -> bool:
    op, operands = parts(x)
    if isinstance(op, DimShuffle):
        return equals(operands[0], number)
    return isinstance(x, Constant) and bool(np.all(x.data == number))


def log_of(x: Tensor) -> Tensor:
    """log x, taken inside x as far as it goes. The factors of a product must be positive."""
    op, operands = parts(x)
    match op:
        case ps.Exp():
            return operands[0]
        case ps.Sigmoid():
            return -pt.softplus(-operands[0])
        case ps.Mul():
            return reduce(add, map(log_of, operands))
        case ps.TrueDiv():
            return log_of(operands[0]) - log_of(operands[1])
        case ps.Reciprocal():
            return -log_of(operands[0])
        case ps.Sqrt():
            return log_of(operands[0]) / 2
        case ps.Sub() if equals(operands[0], 1):
            return log_of_complement(operands[1])
        case ps.Sub() if equals(operands[1], 0):
            return log_of(operands[0])
        case _ if isinstance(op, SELECTIONS):
            return op(log_of(operands[0]), *operands[1:])
    return pt.log(x.astype("float64"))


def log_of_complement(x: Tensor) -> Tensor:
    """log(1 - x)."""
    op, operands = parts(x)
    if isinstance(op, DimShuffle):
        return op(log_of_complement(operands[0]))
    return -pt.softplus(operands[0]) if isinstance(op, ps.Sigmoid) else pt.log1p(-x)


def stable_logs(graph: Tensor) -> Tensor:
    """The same function, but log(exp(u)) stays u even where exp(u) underflows."""

    def rule(op: Any, inputs: list[Tensor]) -> list[Tensor] | None:
        scalar = op.scalar_op if isinstance(op, Elemwise) else None
        if isinstance(scalar, ps.Log):
            return [log_of(inputs[0])]
        if isinstance(scalar, ps.Log1p):
            inner, operands = parts(inputs[0])
            if isinstance(inner, ps.Neg):
                return [log_of_complement(operands[0])]
        return None

    return rebuild([graph], rule)[0]


def without_small_products(graph: Tensor) -> Tensor:
    """Products with a small matrix as plain loops, which compile far sooner than calls to BLAS."""

    def rule(op: Any, inputs: list[Tensor]) -> list[Tensor] | None:
        if isinstance(getattr(op, "core_op", op), Dot) and all(x.ndim == 2 for x in inputs):
            left, right = inputs
            if None not in right.type.shape and prod(right.type.shape) <= SMALL_MATRIX:
                return [(left[:, :, None] * right).sum(axis=1)]
        return None

    return rebuild([graph], rule)[0]


def dependents(graphs: Sequence[Tensor], unknowns: Sequence[Tensor]) -> set[Tensor]:
    found = set(unknowns)
    for node in toposort(graphs):
        if not found.isdisjoint(node.inputs):
            found.update(node.outputs)
    return found


def kernel(log_density: Tensor, unknowns: Sequence[Tensor]) -> Tensor:
    """A log density inside its support, less every term that is free of the unknowns.

    It is cheaper to compile, to run and to round than the whole, and it stays finite at the
    limiting hyperparameters of an improper prior.
    """
    varying = dependents([log_density], unknowns)

    def total(terms: Sequence[Tensor | None]) -> Tensor | None:
        kept = [term for term in terms if term is not None]
        return reduce(add, kept) if kept else None

    @cache
    def strip(x: Tensor) -> Tensor | None:
        if x not in varying:
            return None
        op, operands = parts(x)
        moving = [operand for operand in operands if operand in varying]
        match op:
            case CheckParameterValue():
                return strip(operands[0])
            case ps.Second():
                return strip(operands[1])
            case ps.Add():
                return total([strip(operand) for operand in operands])
            case ps.Sub():
                left, right = map(strip, operands)
                return total([left, None if right is None else -right])
            case ps.Switch():
                condition, *branches = operands
                stripped = [strip(branch) for branch in branches]
                guard = condition in varying or any(equals(b, -np.inf) for b in branches)
                if guard and any(branch is None for branch in stripped):
                    return total(stripped)
                if condition in varying:
                    return x
                return pt.switch(condition, *(0.0 if b is None else b for b in stripped))
            case Sum():
                terms = strip(operands[0])
                if terms is not None and terms.broadcastable != operands[0].broadcastable:
                    terms = pt.broadcast_to(terms, operands[0].shape)
                return None if terms is None else op(terms)
        linear = isinstance(op, (ps.Mul, ps.Neg, ps.TrueDiv, *SELECTIONS))
        if linear and len(moving) == 1 and (isinstance(op, ps.Mul) or moving[0] is operands[0]):
            inner = strip(moving[0])
            if inner is None:
                return None
            return x.owner.op(*(inner if operand in varying else operand for operand in operands))
        return x

    return strip(log_density)


def fixed_operands(graph: Tensor, unknowns: Sequence[Tensor], given: Sequence[Tensor]) -> list[Any]:
    """The largest subgraphs that depend on `given` alone, such as `alpha - 1` or `log(x)`."""
    varying, known = dependents([graph], unknowns), dependents([graph], given)
    operands = (x for node in toposort([graph]) if node.outputs[0] in varying for x in node.inputs)
    return list(dict.fromkeys(x for x in operands if x in known and x not in varying))
