"""A potential's terms before their sum, which would hide what each of them depends on."""

from __future__ import annotations

from functools import reduce
from operator import mul

import pytensor.scalar as ps
import pytensor.tensor as pt
from pytensor.tensor.math import Sum

from mcmc_models.graphs.rebuilding import parts
from mcmc_models.results import Tensor


def unsummed(x: Tensor) -> Tensor:
    """An array whose entries add up to those of `x`."""
    first, *others = _summands(x) or [x]
    return pt.concatenate([each.ravel() for each in (first, *others)]) if others else first


def _summands(x: Tensor) -> list[Tensor]:
    """Arrays whose entries add up to those of `x`, or none if it holds no sum to undo."""
    op, operands = parts(x)
    if isinstance(op, Sum):
        return _summands(operands[0]) or [operands[0].astype("float64")]
    if x.ndim or not isinstance(op, ps.Add | ps.Sub | ps.Neg | ps.Mul | ps.TrueDiv):
        return []
    found = [_summands(operand) for operand in operands]
    if not any(found[:1] if isinstance(op, ps.TrueDiv) else found):
        return []
    each = [own or [operand] for own, operand in zip(found, operands, strict=True)]
    match op:
        case ps.Add():
            return [term for own in each for term in own]
        case ps.Sub():
            return [*each[0], *(-1.0 * term for term in each[1])]
        case ps.Neg():
            return [-term for term in each[0]]
        case ps.TrueDiv():
            return [term / operands[1] for term in each[0]]
    place = next(i for i, own in enumerate(found) if own)
    return [reduce(mul, [*operands[:place], *operands[place + 1 :]], term) for term in each[place]]
