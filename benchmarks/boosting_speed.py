"""Time and memory of robust boosting, with compiled code warm and one thread unless stated."""

import resource
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

import numpy as np
from lightgbm import LGBMClassifier

from benchmarks._common import made_up, run, seconds
from benchmarks._tables import THREAT, splits, with_mean
from skrobust.ensemble import RobustBoostingClassifier

# LightGBM's own limits, so that our trees fill their 31 leaves as often as they can.
AS_LIGHTGBM = {"min_samples_leaf": 20, "min_split_gain": 0}


def against_lightgbm(options):
    """100 trees of up to 31 leaves on the eight tables; predictions are of the training rows."""

    def compare(split):
        ours = RobustBoostingClassifier(THREAT, **AS_LIGHTGBM)
        theirs, X, y = LGBMClassifier(n_jobs=1, verbose=-1), split.X_train, split.y_train
        fits = [seconds(partial(model.fit, X, y), 2) for model in (ours, theirs)]
        predictions = [
            seconds(partial(f, X)) for f in (ours.predict_proba, theirs.booster_.predict)
        ]
        return {
            "task": split.name,
            "mean_leaves": np.mean([tree.n_leaves for tree in ours._model.trees]),
            "fit_s": fits[0],
            "fit_ratio": fits[0] / fits[1],
            "predict_ratio": predictions[0] / predictions[1],
        }

    yield from with_mean(map(compare, splits(options)))


def _fit_alone(library, n_rows, n_jobs):
    """Return the seconds of a fit on made-up rows, and the peak memory of the process in GB."""
    rng = np.random.default_rng(0)
    X = rng.standard_normal((n_rows, 30))
    y = X @ rng.normal(size=30) + 3 * X[:, 0] * X[:, 1] + rng.logistic(size=n_rows) > 0
    model = {
        "ours": RobustBoostingClassifier(THREAT, n_jobs=n_jobs, **AS_LIGHTGBM),
        "lightgbm": LGBMClassifier(n_jobs=n_jobs, verbose=-1),
    }[library]
    model.fit(X[:200], y[:200])
    elapsed = seconds(partial(model.fit, X, y), 1)
    return elapsed, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20


def large(options):
    """Made-up rows by 30 columns, each fit in a process of its own."""
    fits = [("ours", 200, 1)]
    if not options.tiny:
        fits = [
            (library, n_rows, n_jobs)
            for library in ("ours", "lightgbm")
            for n_rows, n_jobs in [(100_000, 1), (100_000, 2), (1_000_000, 1), (1_000_000, 2)]
        ]
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        results = dict(zip(fits, pool.map(_fit_alone, *zip(*fits, strict=True)), strict=True))
    times = {fit: result[0] for fit, result in results.items()}
    for (library, n_rows, n_jobs), (elapsed, peak) in results.items():
        yield {
            "library": library,
            "rows": n_rows,
            "threads": n_jobs,
            "seconds": elapsed,
            "over_lightgbm": elapsed / times.get(("lightgbm", n_rows, n_jobs), np.nan),
            "over_a_tenth": elapsed / times.get((library, n_rows // 10, n_jobs), np.nan),
            "gain_from_threads": times[library, n_rows, 1] / elapsed,
            "peak_GB": peak,
        }


if __name__ == "__main__":
    RobustBoostingClassifier(n_estimators=2).fit(*made_up()).predict(made_up()[0])
    run([against_lightgbm, large], __doc__)
