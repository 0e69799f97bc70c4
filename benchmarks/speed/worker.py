"""Measures statements sent as lines of JSON. It runs in our environment, and in the peer's."""

import json
import sys
import tracemalloc
import warnings
from functools import lru_cache
from statistics import median
from time import process_time, sleep
from timeit import Timer

import numpy as np

SLOW = 0.15


@lru_cache(maxsize=1)
def made(data):
    names = {"np": np, "rng": np.random.default_rng(20)}
    exec(data, names)
    return names


def settle():
    """Wait for BLAS threads, which spin for a moment after their last product."""
    for _ in range(100):
        before = process_time()
        # Other threads' time is only counted at the kernel's ticks.
        sleep(0.012)
        if process_time() - before < 0.002:
            return


def seconds(timer):
    """The first run warms up, unless it is so long that warming up is lost in it."""
    once = timer.timeit(1)
    if once < 20 * SLOW:
        once = timer.timeit(1)
    if once > SLOW:
        return once
    number = max(1, int(0.004 / once))
    return median(timer.repeat(7 if once < SLOW / 5 else 3, number)) / number


def peak_bytes(timer):
    tracemalloc.start()
    timer.timeit(1)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


for line in sys.stdin:
    measure, data, setup, statement = json.loads(line)
    with warnings.catch_warnings(action="ignore"):
        scope = dict(made(data))
        try:
            exec(setup, scope)
        except NotImplementedError:
            found = None
        else:
            settle()
            found = globals()[measure](Timer(statement, globals=scope))
    del scope
    settle()
    print(json.dumps(found), flush=True)
