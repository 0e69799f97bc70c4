"""Timing a job beside its peers, and printing the table."""

import json
import os
import subprocess
import sys
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from tempfile import gettempdir

OURS = "import conjugate as cj\n"
THEIRS = "from conjugate import distributions as D, models as M\n"


def peer_python():
    """conjugate-models also imports as `conjugate`, so it needs an environment of its own."""
    if "PEER_PYTHON" not in os.environ:
        sys.exit("Set PEER_PYTHON to a Python with conjugate-models, bayesianbandits and pandas.")
    return os.environ["PEER_PYTHON"]


@dataclass
class Job:
    """Each side is (setup, statement). `data` runs before both, untimed."""

    label: str
    data: str
    ours: tuple[str, str]
    peers: dict[str, tuple[str, str]] = field(default_factory=dict)
    #: A statement that reads the data once, as the hardware's limit.
    read: str = ""


@cache
def _worker(python):
    command = [python, str(Path(__file__).with_name("worker.py"))]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    # The peer must not find this checkout's `conjugate`.
    path = {"PYTHONPATH": str(Path(__file__).parents[2]) if python == sys.executable else ""}
    return subprocess.Popen(command, text=True, cwd=gettempdir(), env=os.environ | path, **pipes)


def measured(python, data, setup, statement, measure="seconds"):
    """None where the setup raises NotImplementedError, to say that there is no such job."""
    worker = _worker(python)
    imports = OURS if python == sys.executable else THEIRS
    print(json.dumps([measure, imports + data, setup, statement]), file=worker.stdin, flush=True)
    return json.loads(worker.stdout.readline())


def shown(duration):
    for unit, size in (("s", 1), ("ms", 1e-3), ("µs", 1e-6)):
        if duration >= size or unit == "µs":
            return f"{float(f'{duration / size:.3g}'):g} {unit}"
    return ""


def ratio(peer, ours):
    return f"{float(f'{peer / ours:.2g}'):g}×"


def print_table(jobs):
    print("| Job | Ours | Peer | Its time | Ratio | One read |\n|---|--:|---|--:|--:|--:|")
    for job in jobs:
        ours = measured(sys.executable, job.data, *job.ours)
        read = shown(measured(sys.executable, job.data, "", job.read)) if job.read else ""
        for name, (setup, statement) in (job.peers or {"none": (None, None)}).items():
            peer = statement and measured(peer_python(), job.data, setup, statement)
            beside = f"{shown(peer)} | {ratio(peer, ours)}" if peer else " | "
            print(f"| {job.label} | {shown(ours)} | {name} | {beside} | {read} |", flush=True)
