"""How many of the rows that can be broken the searches find, when they may only ask the model."""

import time
from types import SimpleNamespace

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

from benchmarks._common import run
from benchmarks._tables import splits
from skrobust.attacks import RandomSearch, StrongestAttack
from skrobust.certify import certify
from skrobust.threat import Cost, ThreatModel


def threats(n_columns):
    """Return threats for standardised columns."""
    costs = {column: Cost(0.1, 1 + column % 3) for column in range(n_columns)}
    cap = {"constraints": ["x0 + x1 + x2 <= 1", "x2 <= x3 + 1"]}
    return {
        "box": ThreatModel(0.1, scale="absolute"),
        "2 changes": ThreatModel(0.3, scale="absolute", max_changes=2),
        "budget": ThreatModel(0.5, scale="absolute", costs=costs, budget=0.7),
        "L2": ThreatModel(0.2, scale="absolute", norm=2),
        "3 changes, constraints": ThreatModel(0.2, scale="absolute", max_changes=3, **cap),
    }


def black_box(options):
    """Rows that certify breaks, and the share of them that each attack finds from scores alone."""
    n_rows = 5 if options.tiny else 60
    models = [LGBMClassifier(n_estimators=5 if options.tiny else 100, verbose=-1, n_jobs=1)]
    models += [] if options.tiny else [LogisticRegression(max_iter=1000)]
    for split in splits(options, ["magic", "taiwan-default"]):
        X = split.X_test[:n_rows]
        for model in models:
            y = model.fit(split.X_train, split.y_train).predict(X)
            names = ["predict", "predict_proba", "classes_"]
            hidden = SimpleNamespace(**{name: getattr(model, name) for name in names})
            for name, threat in threats(X.shape[1]).items():
                proof = certify(model, X, y, threat)
                row = {"data": split.name, "model": type(model).__name__, "threat": name}
                row |= {"broken": proof.broken.sum(), "undecided": proof.undecided.sum()}
                for attack in (RandomSearch(), StrongestAttack(time_limit=None)):
                    attack.set_params(estimator=hidden, threat=threat, random_state=0)
                    start = time.process_time()
                    flipped = model.predict(attack.fit_transform(X, y)) != y
                    assert not (flipped & proof.robust).any()
                    found = flipped[proof.broken]
                    row[type(attack).__name__] = found.mean() if len(found) else np.nan
                yield row | {"its CPU seconds": time.process_time() - start}


if __name__ == "__main__":
    run([black_box], __doc__)
