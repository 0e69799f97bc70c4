"""Are published derivations confirmed and their errors found?

Run: python -m benchmarks.derivations.gallery [seeds]
"""

import runpy
import secrets
import sys
from pathlib import Path
from time import process_time

import numpy as np

import conjugate as cj

FOLDER = Path(__file__).resolve().parents[2] / "examples" / "derivations"


def gallery(seeds, rng):
    print("| Derivation | Right: confirmed | Wrong: refuted | Slowest check, CPU s |")
    print("|---|--:|--:|--:|")
    sys.path.insert(0, str(FOLDER))
    for file in sorted(FOLDER.glob("*.py")):
        if derivation := runpy.run_path(str(file)).get("derivation"):
            counts, times = {"confirmed": 0, "refuted": 0}, []
            for seed in rng.integers(2**62, size=seeds).tolist():
                for verdict, claims in zip(
                    counts, (derivation.right, derivation.wrong), strict=True
                ):
                    start, result = process_time(), cj.check(derivation.model, **claims, seed=seed)
                    times.append(process_time() - start)
                    counts[verdict] += result.verdict == verdict
                    if result.verdict != verdict:
                        print(file.name, result, file=sys.stderr)
            cells = " | ".join(f"{count} of {seeds}" for count in counts.values())
            print(f"| {file.stem} | {cells} | {max(times):.1f} |", flush=True)


if __name__ == "__main__":
    print(f"Seed {(seed := secrets.randbits(32))}\n")
    gallery(int(sys.argv[1]) if sys.argv[1:] else 3, np.random.default_rng(seed))
