"""Proofs about networks: how many rows stay undecided, and how soon the rest are settled."""

import itertools
import time
import warnings

from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks._common import made_up, run
from skrobust import neural_network as nn
from skrobust.certify import certify
from skrobust.datasets import load_tree_task

EPSILON = 0.05


def certified(options, names, models, n_rows=None, **limits):
    """Train on half of each set, and certify `n_rows` of the other half."""
    X, y = made_up(40)
    certify(MLPClassifier(4, max_iter=20).fit(X, y), X, y, EPSILON, reference=X, time_limit=None)
    for name, (label, model) in itertools.product(["made-up"] if options.tiny else names, models):
        if not options.tiny:
            task = load_tree_task(name, data_dir=options.data_dir)
            X, y = task.data, task.target
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, test_size=0.5, stratify=y, random_state=0
        )
        model.fit(X_train, y_train)
        X_test, y_test, start = X_test[:n_rows], y_test[:n_rows], time.perf_counter()
        certificate = certify(model, X_test, y_test, EPSILON, reference=X_train, **limits)
        yield {
            "data": name,
            "model": label,
            "rows": len(y_test),
            "seconds": time.perf_counter() - start,
            "clean": model.score(X_test, y_test),
            "proven": certificate.lower,
            "undecided": certificate.undecided.mean(),
        }


def networks(options, kinds):
    params = {"max_epochs": 2} if options.tiny else {}
    return [(kind.__name__, kind(random_state=0, **params)) for kind in kinds]


def d_layers(options):
    """Default D1 and D2 at 0.05 and the default time limit (target: at most 0.02 undecided)."""
    models = networks(options, [nn.D1Classifier, nn.D2Classifier])
    yield from certified(options, ["banknote", "diabetes", "wine-quality"], models)


def others(options):
    """Other networks at 0.05 on 4, 8, 11 and 34 columns: at most 200 rows in 5 seconds."""
    models = networks(options, [nn.NetClassifier, nn.ThermometerClassifier, nn.D2A3NClassifier])
    for activation in ["relu", "tanh"]:
        mlp = MLPClassifier(activation=activation, max_iter=100, random_state=0)
        models.append((f"MLPClassifier, {activation}", make_pipeline(StandardScaler(), mlp)))
    names = ["banknote", "diabetes", "wine-quality", "ionosphere"]
    yield from certified(options, names, models, 200, time_limit=0.5 if options.tiny else 5)


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    run([d_layers, others], __doc__)
