import numpy as np
import pandas as pd
import pytest

from skrobust.studies import run_study


def made_up(seed, n_rows=160, labels=("a", "b")):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.random((n_rows, 3)), columns=["u", "v", "w"])
    is_second = X["u"] + 0.3 * X["v"] + rng.normal(0, 0.1, n_rows) > 0.6
    return X.assign(**{"class": np.where(is_second, labels[1], labels[0])})


@pytest.fixture(scope="session")
def tables(tmp_path_factory):
    """Made-up tables under the names of real sets, so that the studies run anywhere."""
    folder = tmp_path_factory.mktemp("data")
    for seed, name in enumerate(["diabetes", "banknote-partial", "cmc", "electricity"]):
        made_up(seed).to_parquet(folder / f"{name}.parquet")
    batches = np.repeat([1, 2, 4], [60, 60, 40])
    made_up(9).assign(batch=batches).to_parquet(folder / "gassensor-partial.parquet")
    return folder


@pytest.fixture
def small_run(tables, tmp_path):
    """Run the nine cells of the main tree tables on one set."""

    def run(**options):
        defaults = {"profile": "tiny", "data_dir": tables, "out": tmp_path / "out", "verbose": 0}
        return run_study("trees", ["diabetes"], **(defaults | {"experiments": ["main"]} | options))

    return run


def scores_of(results):
    """Return what must not depend on how or where the cells ran."""
    kept = results[results["metric"] != "fit_seconds"]
    return kept[["cell", "method", "metric", "value", "status"]].reset_index(drop=True)
