"""Mutation testing: does a test fail for every change to a formula in families/ and statistics/?

The tests run once, to find which of them reach each line. Then each arithmetic operator, number,
minus sign and transposition is changed in turn, in a forked process, which runs just those tests.

Run: python -m benchmarks.mutation [files]
"""

import ast
import gc
import os
import signal
import sys
import warnings
from collections import defaultdict
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from types import CodeType, FunctionType

import numba
import pytest

from conjugate.statistics import kernels

SWAPS = {
    ast.Add: ast.Sub,
    ast.Sub: ast.Add,
    ast.Mult: ast.Div,
    ast.Div: ast.Mult,
    ast.Pow: ast.Mult,
}
# Example data, the lengths of chunks, indices and messages are not formulas.
SKIPPED_FILES = ("generation.py", "summary.py", "chunks.py")
# This runs on import, before any mutant is in place.
SKIPPED_FUNCTIONS = ("example", "__init_subclass__")
TESTS = ["tests/families", "tests/statistics", "tests/validation/test_every_family.py"]
WITHOUT_SAMPLING = "not both_tests and not pymc_confirms"
#: A mutant that makes a test this much slower, after a grace for compiling, has hung.
SLOWER, GRACE_SECONDS = 10, 30


def formulas(node):
    """The nodes inside function bodies, but for those that compute nothing."""
    if isinstance(node, ast.Raise) or getattr(node, "name", "") in SKIPPED_FUNCTIONS:
        return
    yield node
    for child in node.body if isinstance(node, ast.FunctionDef) else ast.iter_child_nodes(node):
        if not (isinstance(node, ast.Subscript) and child is node.slice):
            yield from formulas(child)


def changes(function):
    """A node, an attribute of it, and the value that makes it wrong."""
    for node in formulas(function):
        if isinstance(node, ast.BinOp | ast.AugAssign) and type(node.op) in SWAPS:
            yield node, "op", SWAPS[type(node.op)]()
        elif isinstance(node, ast.UnaryOp) and isinstance(node.op, ast.USub):
            yield node, "op", ast.UAdd()
        elif isinstance(node, ast.Constant) and type(node.value) in (int, float):
            yield node, "value", node.value + 1
        elif isinstance(node, ast.Attribute) and node.attr == "mT":
            yield node, "attr", "real"


def outermost_functions(node):
    for child in node.body:
        if isinstance(child, ast.FunctionDef):
            yield child
        elif isinstance(child, ast.ClassDef):
            yield from outermost_functions(child)


def code_objects(code):
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from code_objects(constant)


def place(code):
    return code.co_filename, code.co_qualname, code.co_firstlineno


class Mutator:
    """A pytest plugin that takes over the loop over tests."""

    def __init__(self, files):
        self.files = {str(file.resolve()): file for file in files}
        self.reached_by, self.seconds, self.failed = defaultdict(list), {}, False

    def pytest_runtest_logreport(self, report):
        self.failed = self.failed or report.failed

    def run(self, item):
        item.ihook.pytest_runtest_protocol(item=item, nextitem=None)

    def trace(self, items):
        monitoring, tool = sys.monitoring, sys.monitoring.COVERAGE_ID
        monitoring.use_tool_id(tool, "mutation")
        monitoring.set_events(tool, monitoring.events.LINE)
        for item in items:

            def reached(code, line, item=item):
                if code.co_filename in self.files:
                    self.reached_by[code.co_filename, line].append(item)
                return monitoring.DISABLE

            monitoring.register_callback(tool, monitoring.events.LINE, reached)
            monitoring.restart_events()
            start = process_time()
            self.run(item)
            self.seconds[item] = process_time() - start
        monitoring.set_events(tool, 0)
        assert not self.failed, "the tests must pass before anything is changed"

    def tests_of(self, path, lines):
        # Compiled lines cannot be traced, so a kernel faces every test that runs any kernel.
        if path == kernels.__file__:
            lines = range(len(Path(path).read_text("utf-8").splitlines()) + 1)
        reaching = {item for line in lines for item in self.reached_by[path, line]}
        return sorted(reaching, key=self.seconds.get)

    def survives(self, path, tree, functions, tests):
        with TemporaryDirectory() as cache:
            if pid := os.fork():
                return os.waitpid(pid, 0)[1] == 0
            try:
                for stream in (1, 2):
                    os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
                mutated = {place(code): code for code in code_objects(compile(tree, path, "exec"))}
                for function in functions:
                    function.__code__ = mutated[place(function.__code__)]
                if path == kernels.__file__:
                    numba.config.CACHE_DIR = os.environ["NUMBA_CACHE_DIR"] = cache
                    kernels._compile.cache_clear()
                    kernels._teach_numba.cache_clear()
                for item in tests:
                    limit = GRACE_SECONDS + SLOWER * self.seconds[item]
                    signal.setitimer(signal.ITIMER_PROF, limit)
                    self.run(item)
                    if self.failed:
                        break
                else:
                    os._exit(0)
            finally:
                os._exit(1)

    def pytest_runtestloop(self, session):
        self.trace(session.items)
        warnings.filterwarnings("ignore", ".*use of fork", DeprecationWarning)
        live = [thing for thing in gc.get_objects() if type(thing) is FunctionType]
        gc.freeze()
        total = survivors = 0
        for path, file in self.files.items():
            tree = ast.parse(file.read_text("utf-8"))
            own = [f for f in live if f.__code__.co_filename == path and "<" not in f.__qualname__]
            for function in outermost_functions(tree):
                for node, attribute, wrong in list(changes(function)):
                    before, right = ast.unparse(node), getattr(node, attribute)
                    setattr(node, attribute, wrong)
                    tests = self.tests_of(path, range(node.lineno, node.end_lineno + 1))
                    total += 1
                    if self.survives(path, tree, own, tests):
                        survivors += 1
                        where = f"{file}:{node.lineno}:{node.col_offset}"
                        print(f"{where}: {before} → {ast.unparse(node)}", flush=True)
                    setattr(node, attribute, right)
        print(f"{survivors} of {total} mutants survive")
        return True


if __name__ == "__main__":
    everything = [
        *Path("conjugate/families").rglob("*.py"),
        *Path("conjugate/statistics").glob("*.py"),
    ]
    files = [Path(name) for name in sys.argv[1:] or sorted(everything)]
    mutator = Mutator([file for file in files if file.name not in SKIPPED_FILES])
    options = ["-qs", "--tb=no", "--assert=plain", "-k", WITHOUT_SAMPLING]
    sys.exit(pytest.main([*TESTS, *options], plugins=[mutator]))
