"""Filling a long result a block at a time, on every core."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar, copy_context
from math import prod
from typing import Any

import numpy as np

from conjugate.values.arrays import Array, Shape

#: Numbers in a block: its temporaries stay in the processor's cache.
BLOCK_SIZE = 2**15

_in_a_thread = ContextVar("in_a_thread", default=False)


def in_threads[T](work: Callable[[Any], T], parts: Sequence[Any]) -> Iterator[T]:
    """Yield `work(part)` for each part, in order. Work that is shared out shares no further."""
    if len(parts) < 2 or _in_a_thread.get():
        yield from map(work, parts)
        return
    from concurrent.futures import ThreadPoolExecutor

    # The caller's context carries NumPy's error settings.
    context = copy_context()
    context.run(_in_a_thread.set, True)
    cores = getattr(os, "process_cpu_count", os.cpu_count)() or 1
    # A pool that outlived the call would hang in a forked child.
    with ThreadPoolExecutor(min(cores, len(parts))) as pool:
        yield from pool.map(lambda part: context.copy().run(work, part), parts)


def in_blocks(
    work: Callable[[tuple[slice, ...]], Array], shape: Shape, event: Shape = (), weight: int = 1
) -> Array:
    """An array of shape `(*shape, *event)`, each block of which is `work(its index in shape)`.

    An entry of `shape` counts as `weight` numbers. Blocks do not depend on the number of cores.
    """
    room = max(BLOCK_SIZE // weight, 1)
    axis = next(axis for axis in range(len(shape)) if prod(shape[axis + 1 :]) <= room)
    length, rest = room // prod(shape[axis + 1 :]), (slice(None),) * (len(shape) - axis - 1)
    indices = [
        (*(slice(i, i + 1) for i in outer), slice(start, start + length), *rest)
        for outer in np.ndindex(shape[:axis])
        for start in range(0, shape[axis], length)
    ]
    result = np.empty(shape + event)

    def fill(index: tuple[slice, ...]) -> None:
        result[index] = work(index)

    list(in_threads(fill, indices))
    return result


def block_of(value: Any, shape: Shape, index: tuple[slice, ...]) -> Any:
    """The part of an array or a batch, whose leading axes are `shape`, that meets a block."""
    if not shape:
        return value
    own = zip(shape, index[-len(shape) :], strict=True)
    return value[tuple(part if size > 1 else slice(None) for size, part in own)]
