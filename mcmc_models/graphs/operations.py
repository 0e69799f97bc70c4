"""NumPy functions for the operations that PyTensor's Python code does slowly or inexactly."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import numpy as np
import pytensor.scalar as ps
from pytensor.graph import Apply, Op
from pytensor.tensor import subtensor
from pytensor.tensor.elemwise import Elemwise
from pytensor.tensor.linalg import Cholesky, MatrixInverse, SolveTriangular
from pytensor.tensor.math import Dot, Sum
from pytensor.tensor.shape import Reshape

from mcmc_models.graphs import matrices
from mcmc_models.graphs.rebuilding import core_of, equals
from mcmc_models.results import Array

#: An array with more entries than this is large: the time goes to its entries, and not to Python.
LARGE = 2**12
_FEW_TERMS = 16


def switch(condition: Array, chosen: Array, other: Array) -> Array:
    """`np.where`, without a copy where all of a large array takes one branch, as it mostly does."""
    whole = np.broadcast(condition, chosen, other)
    if whole.size > LARGE and (taken := np.count_nonzero(condition)) in (0, np.size(condition)):
        branch = chosen if taken else other
        if np.shape(branch) == whole.shape:
            return branch
    return np.where(condition, chosen, other)


# PyTensor evaluates these one element, or one matrix, at a time.
_FORMS: dict[type, Callable[..., Array]] = {
    ps.Softplus: partial(np.logaddexp, 0.0),
    ps.Clip: np.clip,
    ps.Second: lambda like, value: np.broadcast_arrays(like, value)[1],
    ps.Switch: switch,
    MatrixInverse: matrices.inverse,
    matrices.SemidefiniteCholesky: partial(matrices.cholesky, failed=np.inf),
}


def pairwise_sum(axes: tuple[int, ...] | None, terms: Array) -> Array:
    """NumPy sums pairwise along a contiguous last axis only; elsewhere errors grow with length."""
    for axis in sorted(range(terms.ndim) if axes is None else axes, reverse=True):
        terms = np.moveaxis(terms, axis, -1)
        if terms.size > LARGE and 0 < terms.shape[-1] <= _FEW_TERMS:
            # NumPy is slow along a short axis, where the order of the sum hardly matters.
            terms = terms @ np.ones(terms.shape[-1])
        else:
            terms = np.ascontiguousarray(terms).sum(axis=-1)
    return terms


def indexed(rank: int, x: Array, *indices: Array) -> Array:
    """`x[indices]` at each place of a batch of `rank` axes. PyTensor would loop over them."""
    return x[_in_batch(rank, x, indices)]


def incremented(rank: int, x: Array, y: Array, *indices: Array) -> Array:
    """`x` with `y` added at `indices` throughout a batch, which is the gradient of `indexed`."""
    result = _throughout_batch(rank, x, y, *indices).copy()
    where = _in_batch(rank, result, indices)
    np.add.at(result, where, _padded(rank, y, where[0].ndim + x.ndim - len(where)))
    return result


def slice_incremented(
    op: subtensor.IncSubtensor, rank: int, x: Array, y: Array, *ends: Array
) -> Array:
    """`x` with `y` added to a slice whose `ends` are the same throughout a batch."""
    result = _throughout_batch(rank, x, y).copy()
    where = subtensor.unflatten_index_variables([end.item() for end in ends], op.idx_list)
    part = result[*[slice(None)] * rank, *where]
    part += _padded(rank, y, part.ndim)
    return result


def reshaped(rank: int, x: Array, shapes: Array) -> Array:
    """Each array of a batch in a new shape, which is the same for all."""
    x = _throughout_batch(rank, x, shapes)
    return x.reshape((*x.shape[:rank], *shapes[(0,) * rank]))


def _throughout_batch(rank: int, x: Array, *others: Array) -> Array:
    batch = np.broadcast_shapes(*(each.shape[:rank] for each in (x, *others)))
    return np.broadcast_to(x, batch + x.shape[rank:])


def _in_batch(rank: int, x: Array, indices: tuple[Array, ...]) -> tuple[Array, ...]:
    depth = max(index.ndim for index in indices)
    places: tuple[Array, ...] = np.indices(x.shape[:rank], sparse=True)
    return tuple(_padded(rank, index, depth) for index in (*places, *indices))


def _padded(rank: int, x: Array, ndim: int) -> Array:
    """`x` with axes of length 1 after those of the batch, so that it has `ndim` axes."""
    return np.expand_dims(x, tuple(range(rank, rank + ndim - x.ndim)))


def product(left: Array, right: Array) -> Array:
    """`left @ right`. A large matrix that meets a batch of vectors is read once for them all."""
    rows, columns = left.shape[-2:]
    if left.size == rows * columns > LARGE and right.shape[-1] == 1:
        vectors = right.reshape(-1, columns) @ left.reshape(rows, columns).T
        return vectors.reshape(*right.shape[:-2], rows, 1)
    return np.asarray(left @ right)


def numpy_form(node: Apply[Op]) -> Callable[..., Array] | None:
    """A function that does a node's work faster or more exactly than PyTensor's own, if any."""
    core, dtypes = core_of(node.op), [getattr(x.type, "dtype", "") for x in node.inputs]
    match core:
        case Sum() if node.outputs[0].type.dtype == "float64":
            return partial(pairwise_sum, core.axis)
        case Cholesky(lower=True):
            return matrices.cholesky
        case subtensor.AdvancedSubtensor() | subtensor.Subtensor() if core is not node.op:
            if _by_leading_integers(core, dtypes[1:]):
                return partial(indexed, node.op.batch_ndim(node))
        case subtensor.AdvancedIncSubtensor(set_instead_of_inc=False, ignore_duplicates=False):
            if core is not node.op and _by_leading_integers(core, dtypes[2:]):
                return partial(incremented, node.op.batch_ndim(node))
        case subtensor.IncSubtensor(set_instead_of_inc=False) if core is not node.op:
            if all(all(end.type.broadcastable) for end in node.inputs[2:]):
                return partial(slice_incremented, core, node.op.batch_ndim(node))
        case Reshape() if core is not node.op:
            return partial(reshaped, node.op.batch_ndim(node))
        case subtensor.AdvancedSubtensor(idx_list=(first, 0)) if first == slice(None):
            # Indexing would lay the result out by columns, which slows every later operation.
            return partial(np.take, axis=1) if dtypes[1].startswith("int") else None
        case SolveTriangular():
            return partial(matrices.solve_triangular, core)
        case Dot() if core is not node.op:
            return product
        case ps.Pow() if dtypes[0] == "float64" and _is_square(node):
            return lambda base, _: np.square(base)
    name, arity, _ = getattr(core, "nfunc_spec", None) or ("", 0, 0)
    plain = isinstance(node.op, Elemwise) and arity == len(node.inputs)
    if plain and set(dtypes) <= {"float64", "bool"} and hasattr(np, name) and name != "where":
        function: Callable[..., Array] = getattr(np, name)
        return function
    return _FORMS.get(type(core))


def _by_leading_integers(op: subtensor.BaseSubtensor, dtypes: list[str]) -> bool:
    """Whether indices of these types are integers for the first axes, with no slice or mask."""
    whole = all(dtype.startswith(("int", "uint")) for dtype in dtypes)
    return whole and op.idx_list == tuple(range(len(dtypes)))


def _is_square(node: Apply[Op]) -> bool:
    exponent = node.inputs[1]
    return all(exponent.type.broadcastable) and equals(exponent, 2)
