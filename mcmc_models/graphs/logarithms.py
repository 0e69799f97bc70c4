"""Logarithms taken inside their arguments, so that log(exp(u)) is u where exp(u) underflows."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from operator import add, mul

import numpy as np
import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.graph import Constant, Op
from pytensor.tensor.elemwise import DimShuffle
from pytensor.tensor.subtensor import AdvancedSubtensor, Subtensor

from mcmc_models.graphs.rebuilding import core_of, equals, parts
from mcmc_models.results import Tensor

SELECTIONS = (DimShuffle, Subtensor, AdvancedSubtensor)


def is_positive(x: Tensor) -> bool:
    """Whether the form of `x` shows that it is never negative."""
    op, operands = parts(x)
    if isinstance(op, (*SELECTIONS, ps.Reciprocal)):
        return is_positive(operands[0])
    if isinstance(op, ps.Mul | ps.TrueDiv):
        return all(map(is_positive, operands))
    if isinstance(x, Constant):
        return bool(np.all(x.data > 0))
    return isinstance(op, ps.Exp | ps.Sigmoid | ps.Softplus | ps.Sqrt)


class StableLogarithms:
    """A rule for `rebuild`. It splits a product only at factors that are `positive`."""

    def __init__(self, positive: Callable[[Tensor], bool] = is_positive) -> None:
        self.positive = positive

    def __call__(self, op: Op, inputs: list[Tensor]) -> list[Tensor] | None:
        core = core_of(op)
        if not isinstance(core, ps.Log | ps.Log1p | ps.Sqrt | ps.TrueDiv):
            return None
        inner, operands = parts(inputs[-1])
        match core, inner:
            case ps.Log(), _:
                return [self.log(inputs[0])]
            case ps.Log1p(), ps.Neg():
                return [self.log_complement(operands[0])]
            # These two keep x / sqrt(variance / kappa) and its gradient finite at kappa = 0.
            case ps.Sqrt(), ps.TrueDiv() if self.positive(operands[0]):
                return [pt.sqrt(operands[0]) / pt.sqrt(operands[1])]
            case ps.TrueDiv(), ps.TrueDiv() if self.positive(inputs[1]):
                return [inputs[0] * operands[1] / operands[0]]
        return None

    def log(self, x: Tensor) -> Tensor:
        op, operands = parts(x)
        match op:
            case ps.Exp():
                return operands[0]
            case ps.Sigmoid():
                return -pt.softplus(-operands[0])
            case ps.Erfc():
                return _log_erfc(operands[0])
            case ps.Mul() if known := [f for f in operands if self.positive(f)]:
                others = [f for f in operands if not self.positive(f)]
                return reduce(
                    add, map(self.log, [*known, reduce(mul, others)] if others else known)
                )
            case ps.TrueDiv() if any(map(self.positive, operands)):
                return self.log(operands[0]) - self.log(operands[1])
            case ps.Reciprocal():
                return -self.log(operands[0])
            case ps.Sqrt():
                return self.log(operands[0]) / 2
            case ps.Sub() if equals(operands[0], 1) and _same_pattern(operands[1], x):
                return self.log_complement(operands[1])
            case ps.Sub() if equals(operands[1], 0) and _same_pattern(operands[0], x):
                return self.log(operands[0])
            case _ if isinstance(op, SELECTIONS):
                return op(self.log(operands[0]), *operands[1:])
        return pt.log(x.astype("float64"))

    def log_complement(self, x: Tensor) -> Tensor:
        """log(1 - x)."""
        op, operands = parts(x)
        if isinstance(op, SELECTIONS):
            return op(self.log_complement(operands[0]), *operands[1:])
        if isinstance(op, ps.Sigmoid):
            return -pt.softplus(operands[0])
        if isinstance(op, ps.Mul) and len(operands) == 2 and equals(operands[0], 0.5):
            # This is how PyMC writes the normal distribution function.
            inner, arguments = parts(operands[1])
            if isinstance(inner, ps.Erfc) and _same_pattern(operands[1], x):
                return _log_erfc(-arguments[0]) - np.log(2)
        return pt.log1p(-x.astype("float64"))


def _log_erfc(x: Tensor) -> Tensor:
    # Each branch is kept in its own range, or its gradient would be NaN in the other's.
    large, small = pt.where(x > 1, x, 1.0), pt.where(x > 1, 1.0, x)
    return pt.where(x > 1, pt.log(pt.erfcx(large)) - large**2, pt.log(pt.erfc(small)))


def _same_pattern(part: Tensor, whole: Tensor) -> bool:
    return bool(part.broadcastable == whole.broadcastable)
