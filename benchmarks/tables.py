"""`cj.fit` with its summary, beside a groupby followed by conjugate-models' intervals.

    PEER_PYTHON=/path/to/python python -m benchmarks.tables [--rows N] [--keys N]

The peer's environment needs conjugate-models and pandas. How fast pandas groups text depends on
whether pyarrow is installed, so its groupby is timed in both environments.
"""

import argparse
import sys

from benchmarks.speed.harness import measured, peer_python, ratio, shown

DATA = """
import numpy as np
rng = np.random.default_rng(0)
names = np.array([f"user-{{code}}" for code in range({keys})], dtype=object)
data = {{"key": names[rng.integers({keys}, size={rows})], "won": rng.binomial(1, 0.3, {rows})}}
"""
PANDAS = "import pandas as pd\nframe = pd.DataFrame(data)\n"
CATEGORICAL = PANDAS + "frame['key'] = frame['key'].astype('category')\n"
POLARS = "import polars as pl\nframe = pl.DataFrame(data | {'key': data['key'].tolist()})\n"
PANDAS_GROUPBY = "totals = frame.groupby('key')['won'].agg(['sum', 'size'])"
POLARS_GROUPBY = "frame.group_by('key').agg(pl.col('won').sum(), pl.len()).sort('key')"
INTERVALS = (
    "M.binomial_beta(n=totals['size'].to_numpy(), x=totals['sum'].to_numpy(), "
    "prior=D.Beta(1, 1)).dist.interval(0.95)"
)
FIT = "cj.fit(cj.BetaBernoulli(alpha=1, beta=1), frame, x='won', by='key').summary()"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=10**7)
    parser.add_argument("--keys", type=int, default=10**5)
    sizes = parser.parse_args()
    data, here, peer = DATA.format(**vars(sizes)), sys.executable, peer_python()
    intervals = measured(peer, data, PANDAS + PANDAS_GROUPBY, INTERVALS)
    print(
        f"{sizes.rows:,} rows, {sizes.keys:,} text keys. The peer's intervals: {shown(intervals)}\n"
    )
    print("| Frame | `fit` and summary | Groupby alone | Groupby and intervals | Ratio |")
    print("|---|--:|--:|--:|--:|")
    for label, frame, python, groupby in [
        ("pandas, grouped in the peer's environment", PANDAS, peer, PANDAS_GROUPBY),
        ("pandas, Arrow text", PANDAS, here, PANDAS_GROUPBY),
        ("pandas, categorical", CATEGORICAL, here, PANDAS_GROUPBY),
        ("Polars", POLARS, here, POLARS_GROUPBY),
    ]:
        ours, grouped = measured(here, data, frame, FIT), measured(python, data, frame, groupby)
        times = " | ".join(map(shown, (ours, grouped, grouped + intervals)))
        print(f"| {label} | {times} | {ratio(grouped + intervals, ours)} |", flush=True)


if __name__ == "__main__":
    main()
