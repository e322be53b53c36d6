"""Real tables under one protocol, on which the learners' ranking and proofs are compared.

Rows with gaps are dropped, then duplicates, and at most 25,000 are kept. The numeric columns that
vary are standardised, a stratified fifth of the rows is held out, and every column moves by 0.1.
"""

import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import scale

from benchmarks._common import made_up
from skrobust import ThreatModel
from skrobust.certify import certify

THREAT = ThreatModel(0.1, scale="absolute")
MAX_ROWS = 25_000

# Published figures come from these. No default may be chosen on them.
TARGET_TABLES = (
    "url-phishing",
    "twitter-spam-accounts",
    "spambase",
    "magic",
    "electricity",
    "cod-rna",
    "higgs-partial",
    "taiwan-default",
)

# Defaults are chosen on these. Each names the labels that count as positive.
TUNING_TABLES = {
    "adult": [">50K"],
    "lending-club": ["Charged Off"],
    "collision-detection": ["1"],
    "wine-quality": ["3", "4", "5"],
    "gesture-phase": ["D", "H"],
    "covtype-partial": ["1", "3", "5"],
    "sign": ["all"],
    "waveform-5000": ["0"],
    "wall-following": ["Move-Forward"],
    "satellite": ["4"],
}
SMALL_TUNING_TABLES = {
    "ionosphere": ["b"],
    "breast-w": ["malignant"],
    "diabetes": ["tested_positive"],
    "german": ["bad"],
}
RARE_TUNING_TABLES = {  # 1 to 5% positives
    "page-blocks": ["4"],
    "letter-recog": ["H"],
    "wine-quality/poor": ["3", "4"],
}
_POSITIVES = TUNING_TABLES | SMALL_TUNING_TABLES | RARE_TUNING_TABLES


class Split(NamedTuple):
    """Training and test rows. The labels are 0 and 1."""

    name: str
    X_train: np.ndarray
    X_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray


def read_frame(name, data_dir=None):
    """Return a table as it is stored, with its labels in the column ``class``."""
    folder = data_dir or os.environ.get("SKROBUST_DATA")
    if not folder:
        raise SystemExit("Name the folder of Parquet files with --data-dir or SKROBUST_DATA.")
    return pd.read_parquet(Path(folder).expanduser() / f"{name}.parquet")


def load_split(name, data_dir=None):
    """Apply the protocol to one of the tables listed above."""
    frame = read_frame(name.partition("/")[0], data_dir).dropna().drop_duplicates()
    if len(frame) > MAX_ROWS:
        frame = frame.iloc[np.random.default_rng(0).permutation(len(frame))[:MAX_ROWS]]
    labels = frame.pop("class").astype(str)
    y = labels.isin(_POSITIVES.get(name, [labels.max()])).to_numpy(np.int64)
    X = frame.select_dtypes("number").to_numpy(np.float64)
    return _split(name, X[:, np.ptp(X, axis=0) > 0], y)


def splits(options, names=TARGET_TABLES):
    """Yield the `Split` of each named table or, under ``--tiny``, of one made-up table."""
    if options.tiny:
        yield _split("made-up", *made_up())
    else:
        yield from (load_split(name, options.data_dir) for name in names)


def auc_and_proof(model, split, threat=THREAT, **certify_arguments):
    """Return a fitted model's clean test AUC, its proven test accuracy, and the rows undecided."""
    proof = certify(
        model, split.X_test, split.y_test, threat, reference=split.X_train, **certify_arguments
    )
    return {
        "auc": roc_auc_score(split.y_test, model.predict_proba(split.X_test)[:, 1]),
        "proven": proof.lower,
        "undecided": int(proof.undecided.sum()),
    }


def with_mean(rows):
    """Yield `rows`, each a dict with the key ``task``, and then the mean of their numbers."""
    seen = []
    for row in rows:
        seen.append(row)
        yield row
    yield {"task": "mean", **pd.DataFrame(seen).mean(numeric_only=True)}


def _split(name, X, y):
    return Split(name, *train_test_split(scale(X), y, test_size=0.2, random_state=0, stratify=y))
