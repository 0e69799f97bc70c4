"""Compiling a log density and its gradient, once for all values of its other inputs."""

from __future__ import annotations

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from threading import Lock
from typing import Any

import numba
import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor import config
from pytensor.graph import graph_replace, rewrite_graph

from mcmc_models.algebra import without_small_products
from mcmc_models.results import Array, Probe, Tensor

# PyTensor and Numba compile one function at a time, and two threads must not compile the same.
_COMPILING = Lock()


@contextmanager
def compiling() -> Iterator[None]:
    """One thread at a time, and heeding a Ctrl-C that lands in a callback of LLVM and is lost."""
    with _COMPILING:
        previous, lost = sys.unraisablehook, []

        def notice(unraisable: Any) -> None:
            if unraisable.exc_type is KeyboardInterrupt:
                lost.append(True)
            else:
                previous(unraisable)

        # Left unset, PyTensor drops each function's source in the temporary folder for good.
        sources = config.generated_src_dir or str(config.base_compiledir / "generated_src")
        sys.unraisablehook = notice
        try:
            with config.change_flags(generated_src_dir=sources):
                yield
        finally:
            sys.unraisablehook = previous
            if lost:
                raise KeyboardInterrupt


class CompiledDensity:
    """A log density of the vector `z`. `inputs` may be inner variables of its graph."""

    def __init__(self, log_density: Tensor, z: Tensor, inputs: Sequence[Tensor]) -> None:
        arguments = {variable: variable.type() for variable in inputs}
        graph = without_small_products(graph_replace(log_density, arguments))
        graph = rewrite_graph(graph, ["canonicalize", "stabilize"])
        with compiling():
            function = pm.compile(
                [z, *arguments.values()],
                [graph, pt.grad(graph, z)],
                mode="NUMBA",
                on_unused_input="ignore",
            )
        # The Numba function inside. Unlike its wrapper it keeps no state and can release the GIL.
        self._kernel = function.vm.jit_fn
        self._size = z.type.shape[0]

    @cached_property
    def _parallel_kernel(self) -> Any:
        kernel = self._kernel
        return numba.njit(nogil=True)(lambda *arguments: kernel(*arguments))

    def probe(self, values: Sequence[Array], parallel: bool = False) -> Probe:
        """The density at these inputs. A `parallel` one releases the GIL."""
        # Numba compiles anew for each layout, and for arrays that are read-only.
        arrays = [np.array(value, order="C") for value in values]
        kernel = self._parallel_kernel if parallel else self._kernel

        def probe(z: Array) -> tuple[float, Array]:
            try:
                value, gradient = kernel(z, *arrays)
            except ArithmeticError:
                return np.nan, np.full(len(z), np.nan)
            return float(value), gradient

        # Numba compiles at the first call.
        with compiling():
            probe(np.zeros(self._size))
        return probe
