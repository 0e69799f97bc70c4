"""Does the checker refute every planted slip, name it, and confirm every right formula?

Run: python -m benchmarks.derivations [number of right checks]
"""

import secrets
import sys
from collections import Counter
from itertools import cycle, islice

import numpy as np

import conjugate as cj
from benchmarks.derivations.formulas import FORMULAS, right_claims, safeguards, slips, truly_wrong
from conjugate.families.generation import generate_case
from conjugate.validation.problem import Problem

STUDIED = [family for family in cj.FAMILIES if family.__name__ in FORMULAS]


def fresh_case(family, n, rng, sizes=None):
    sizes = sizes or family.example().prior.sizes
    return Problem.of(generate_case(family, n, sizes, rng)).case()


def check(case, **options):
    return cj.check(case.prior, *case.data, **case.covariates, **options)


def planted(rng):
    counts = Counter()
    for family in STUDIED:
        for description, claim in slips(family):
            # A slip that happens to change nothing on these data is not planted in them.
            expected = set()
            while not expected:
                case = fresh_case(family, 20, rng)
                expected = truly_wrong(family, claim, case)
            result = check(case, claim=claim, seed=int(rng.integers(2**62)))
            kind = "relative errors of 1e-6" if "1e-6" in description else "slips in the algebra"
            counts[kind, "planted"] += 1
            counts[kind, "refuted"] += result.verdict == "refuted"
            counts[kind, "named exactly"] += set(result.wrong) == expected
            counts[kind, "sampler alone"] += (
                bool(result.sampler) and result.sampler.outcome == "refutes"
            )
            if set(result.wrong) != expected:
                print(f"MISSED {description}\n{case}\n{result}", file=sys.stderr)
    columns = ["planted", "refuted", "named exactly", "sampler alone"]
    print(f"| | {' | '.join(columns)} |\n|---|{'--:|' * len(columns)}")
    for kind in dict.fromkeys(kind for kind, _ in counts):
        print(f"| {kind} | {' | '.join(str(counts[kind, column]) for column in columns)} |")


def right(total, method, rng):
    claims = [(family, claim) for family in STUDIED for claim in right_claims(family)]
    verdicts = Counter()
    for family, claim in islice(cycle(claims), total):
        # Sampled cases keep one dimension, so that each twin compiles once.
        sizes = (
            None if method == "both" else dict(zip("dpk", rng.integers([1, 1, 2], 6), strict=True))
        )
        case = fresh_case(family, rng.choice([0, 1, 2, 5, 20, 200]), rng, sizes)
        result = check(case, claim=claim, method=method, seed=int(rng.integers(2**62)))
        verdicts[result.verdict] += 1
        if not result:
            print(f"{case}\n{result}", file=sys.stderr)
    print_row(method, verdicts)


def for_all_inputs(rng):
    """Check each family's class, on right formulas and on those with a floor, cap or jitter."""
    print("| on the class | checks | confirmed | inconclusive | refuted |\n|---|--:|--:|--:|--:|")
    kinds = {
        "right formulas": lambda family: enumerate(right_claims(family)),
        "floors, caps and jitters": safeguards,
    }
    for (kind, claims), expected in zip(kinds.items(), ("confirmed", "refuted"), strict=True):
        verdicts = Counter()
        for family in STUDIED:
            for description, claim in claims(family):
                seed = int(rng.integers(2**62))
                verdict = cj.check(family, claim=claim, method="density", seed=seed).verdict
                verdicts[verdict] += 1
                if verdict != expected:
                    print(verdict, family.__name__, description, seed, file=sys.stderr)
        print_row(kind, verdicts)


def print_row(label, verdicts):
    counts = [verdicts.total(), *(verdicts[v] for v in ("confirmed", "inconclusive", "refuted"))]
    print(f"| {label} | {' | '.join(map(str, counts))} |", flush=True)


if __name__ == "__main__":
    seed = secrets.randbits(32)
    print(f"Seed {seed}\n")
    generator = np.random.default_rng(seed)
    planted(generator)
    print("\n| method | checks | confirmed | inconclusive | refuted |\n|---|--:|--:|--:|--:|")
    for chosen in ("density", "both"):
        right(int(sys.argv[1]) if sys.argv[1:] else 2000, chosen, generator)
    print()
    for_all_inputs(generator)
