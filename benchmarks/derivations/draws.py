"""How often do the tests that rest on draws refute a right transition, and miss a wrong one?

Run: python -m benchmarks.derivations.draws [runs of the paired test] [checks of each sweep]
"""

import secrets
import sys

import numpy as np
import pymc as pm

import conjugate as cj
from conjugate.validation.findings import FALSE_REFUTATION_RATE
from conjugate.validation.sampler.paired import changes_of, paired_test

SHIFT = 0.15


def independent(x, rng):
    return rng.random(x.shape)


def sticky(x, rng):
    return np.where(rng.random(x.shape) < 0.98, x, rng.random(x.shape))


def rotating(x, rng):
    """Not reversible: most steps are small and upwards, and a few are long and downwards."""
    return (x + 0.02) % 1


def false_refutations(runs, rng):
    """The test of draws and sweeps, on transitions that leave a uniform distribution as it is."""
    print("\n| Transition | Runs | Run again | Refuted |\n|---|--:|--:|--:|")
    for transition in (independent, sticky, rotating):

        def run(count, transition=transition):
            x = rng.random((count, 2))
            return changes_of({"x": x}, {"x": transition(x, rng)}, rng)

        tests = [paired_test(run, 2000, FALSE_REFUTATION_RATE) for _ in range(runs)]
        again, refuted = sum(t.runs > 1 for t in tests), sum(t.outcome != "passes" for t in tests)
        print(f"| {transition.__name__} | {runs:,} | {again} | {refuted} |", flush=True)


def power(checks, rng):
    """Whole checks of a sweep over normal means, the first of which is shifted or not."""
    print(f"\n| Means | Rows each | Checks | Right: refuted | Shifted by {SHIFT} sd: refuted |")
    print("|--:|--:|--:|--:|--:|")
    for size, rows in ((1, 5), (10, 50)):
        with pm.Model() as model:
            pm.Normal("y", pm.Normal("mu", 0, 10, shape=size), observed=np.zeros((rows, size)))

        def refuted(shift, model=model, size=size, precision=rows + 0.01):
            def sweep(rng, y):
                noise = rng.normal(size=size) + shift * (np.arange(size) == 0)
                return {"mu": y.sum(axis=0) / precision + noise / np.sqrt(precision)}

            seeds = rng.integers(2**62, size=checks).tolist()
            return sum(cj.check(model, sweep=sweep, seed=s).verdict == "refuted" for s in seeds)

        print(f"| {size} | {rows} | {checks} | {refuted(0)} | {refuted(SHIFT)} |", flush=True)


if __name__ == "__main__":
    runs, checks = map(int, sys.argv[1:] or (300_000, 100))
    print(f"Seed {(seed := secrets.randbits(32))}")
    generator = np.random.default_rng(seed)
    false_refutations(runs, generator)
    power(checks, generator)
