"""Checks, and whole processes: what a user waits for."""

import os
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory, gettempdir
from time import perf_counter

import numpy as np

from benchmarks.speed.harness import peer_python, ratio, shown

NIW = (
    "import numpy as np, conjugate as cj; x = np.random.default_rng().normal(size=(50, 3)); "
    "prior = cj.NormalInverseWishart(mean=np.ones(3), kappa=2, df=6, scatter=np.eye(3)); "
)
BY_HAND = [sys.executable, str(Path(__file__).with_name("by_hand.py"))]


def timed(work, repeats):
    durations = []
    for _ in range(repeats):
        start = perf_counter()
        work()
        durations.append(perf_counter() - start)
    return median(durations)


def process(command, repeats=3, cold=False):
    """Warm runs follow an untimed one. A cold run starts from empty compilation caches."""
    with TemporaryDirectory() as empty:
        caches = {"PYTENSOR_FLAGS": f"base_compiledir={empty}", "NUMBA_CACHE_DIR": empty}
        # The peer must not find this checkout's `conjugate`.
        path = {} if command[0] == sys.executable else {"PYTHONPATH": ""}
        options = {"env": os.environ | path | (caches if cold else {}), "cwd": gettempdir()}

        def run():
            subprocess.run(command, check=True, capture_output=True, **options)

        if not cold:
            run()
        return timed(run, 1 if cold else repeats)


def python(code):
    return [sys.executable, "-c", code]


def row(label, ours, peer_name="none", peer=None):
    beside = f"{shown(peer)} | {ratio(peer, ours)}" if peer else " | "
    print(f"| {label} | {shown(ours)} | {peer_name} | {beside} |", flush=True)


def print_table():
    from benchmarks.speed import by_hand

    print("| Job | Ours | Peer | Its time | Ratio |\n|---|--:|---|--:|--:|")
    names, rng = {}, np.random.default_rng()
    exec(NIW + "assert cj.check(prior, x)", names)
    by_hand.check(names["x"])
    ours = timed(lambda: names["cj"].check(names["prior"], rng.normal(size=(50, 3))), 9)
    theirs = timed(lambda: by_hand.check(rng.normal(size=(50, 3))), 3)
    row("A second NIW check, 50 × 3, on new data", ours, "by hand", theirs)
    first, warm = python(NIW + "assert cj.check(prior, x)"), process(BY_HAND)
    cold = process(BY_HAND, cold=True)
    row("A process with one NIW check, cold cache", process(first, cold=True), "by hand", cold)
    row("The same, warm cache", process(first), "by hand", warm)
    claim = "assert cj.check(prior, x, claim=lambda p, x: p.update(x).params, method='density')"
    row(
        'A process with one claim, `method="density"`',
        process(python(NIW + claim)),
        "by hand",
        warm,
    )
    imported = process([peer_python(), "-c", "import conjugate.models"], 7)
    row("`import conjugate`", process(python("import conjugate"), 7), "conjugate-models", imported)
    row("A process with one small update", process(python(NIW + "prior.update(x)"), 7))
    large = python(NIW + "prior.update(np.random.default_rng().random((10**6, 3)))")
    row("A process with one update of 1,000,000 × 3, cold cache", process(large, cold=True))
    row("The same, warm cache", process(large))
    row("`conjugate --help`", process([sys.executable, "-m", "conjugate", "--help"], 7))
    command = [sys.executable, "-m", "conjugate", "check"]
    row("`conjugate check`, cold cache", process(command, cold=True))
    row("The same, warm cache", process(command, 1))
