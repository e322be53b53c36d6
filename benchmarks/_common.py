"""The command line, the clock and the table that all benchmarks share."""

import argparse
import time

import pandas as pd
from sklearn.datasets import make_classification
from sklearn.preprocessing import minmax_scale


def run(parts, description):
    """Run the functions named on the command line, or all, and print the rows each yields."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", help=f"any of: {', '.join(by_name)} (default: all)")
    parser.add_argument("--tiny", action="store_true", help="small made-up data, as a smoke test")
    parser.add_argument("--data-dir", help="folder of Parquet files (default: $SKROBUST_DATA)")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(by_name):
        parser.error(f"unknown parts: {sorted(unknown)}")
    for name in options.parts or by_name:
        print(f"\n## {name}: {by_name[name].__doc__}", flush=True)
        table = pd.DataFrame(list(by_name[name](options)))
        print(table.to_string(index=False, float_format="{:.4g}".format), flush=True)


def seconds(function, repeats=3):
    """Return the shortest wall time of a few calls. Warm compiled code up before."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        function()
        times.append(time.perf_counter() - start)
    return min(times)


def made_up(n_rows=200, n_columns=6, n_classes=2):
    """Return seeded data in the unit box, which stand in for real sets under ``--tiny``."""
    X, y = make_classification(
        n_rows, n_columns, n_informative=4, n_redundant=0, n_classes=n_classes, random_state=0
    )
    return minmax_scale(X), y
