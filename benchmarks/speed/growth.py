"""How time and memory grow when the input grows tenfold."""

import sys
from dataclasses import replace
from statistics import median

from benchmarks.speed.operations import chosen, measure

GROWN = (
    "Updates array 1e7|`groups=` 1e7|`cj.fit` 1e7|log_evidence` 1e7|loo` 1e6"
    "|Predictions `logpdf` 1e7|Posteriors `sample` 1e6"
)


def print_table(family_pattern="", operation_pattern=GROWN):
    families, operations = chosen(family_pattern, operation_pattern)
    factors, peaks = {o: {} for o in operations}, {o: {} for o in operations}
    for family in families:
        times = {}
        for size in (10**6, 10**7):
            for operation in operations:
                sized = replace(operation, size=size)
                times[operation, size], _ = measure(family, sized, with_peer=False)
                if size == 10**7 and times[operation, size]:
                    factors[operation][family] = times[operation, size] / times[operation, 10**6]
                    peak, _ = measure(family, sized, "peak_bytes", with_peer=False)
                    peaks[operation][family] = peak / 1e6
                    print(family, operation.name, factors[operation][family], file=sys.stderr)
    print("| Operation | Time grows by: median | most | Peak MB: median | most |")
    print("|---|--:|---|--:|---|")
    for operation in operations:
        cells = [cell for found in (factors, peaks) for cell in _spread(found[operation])]
        print(f"| {operation.table}: {operation.name} | {' | '.join(cells)} |")


def _spread(by_family):
    worst = max(by_family, key=by_family.get)
    return f"{median(by_family.values()):.3g}", f"{by_family[worst]:,.0f}, {worst}"
