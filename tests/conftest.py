import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

os.environ.setdefault("MPLBACKEND", "Agg")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A script's background job starts with Ctrl-C ignored, and a test of it would never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def data_dir():
    """The folder of real data sets. Tests that ask for it are skipped where there is none."""
    folder = Path(os.environ.get("SKROBUST_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not folder.is_dir():
        pytest.skip("no data folder: set SKROBUST_DATA")
    return folder


@pytest.fixture
def loans():
    """A made-up table with every kind of column, gaps, an odd index and string labels."""
    rng = np.random.default_rng(0)
    n = 400
    X = pd.DataFrame(
        {
            "amount": rng.lognormal(8, 0.7, n).round(2),
            "months": rng.integers(6, 60, n),
            "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(19, 70, n)),
            "purpose": pd.Categorical(rng.choice(["car", "home", "study", "travel"], n)),
            "region": np.where(rng.random(n) < 0.1, None, rng.choice(["north", "south"], n)),
            "owner": rng.random(n) < 0.4,
        },
        index=rng.permutation(n) + 1000,
    )
    risk = (
        np.log(X["amount"] / 3000)
        + (X["months"] - 33) / 15
        + 1.5 * (X["purpose"] == "travel")
        - 1.5 * X["owner"]
        + rng.normal(0, 0.4, n)
    )
    return X, pd.Series(np.where(risk > 0, "bad", "good"), index=X.index)
