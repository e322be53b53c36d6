"""Networks: accuracy, D2 under drift, certified training, the cost of an epoch, and memory."""

import tracemalloc
import warnings
from functools import partial
from itertools import pairwise

import numpy as np
import pandas as pd
import torch
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.exceptions import ConvergenceWarning
from sklearn.impute import SimpleImputer
from sklearn.model_selection import StratifiedKFold, train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, minmax_scale

from benchmarks._common import made_up, run, seconds
from benchmarks._tables import THREAT, auc_and_proof, splits, with_mean
from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.datasets import load_dataset, load_dlayers_task, load_tree_task
from skrobust.drift import AffineDrift, PolynomialDrift
from skrobust.neural_network import D1Classifier, D2Classifier, NetClassifier, ThermometerClassifier

ACCURACY_SETS = [
    "breast-w",
    "ionosphere",
    "diabetes",
    "banknote",
    "german",
    "spambase",
    "wall-following",
    "satellite",
    "magic",
]
DRIFT_SETS = [
    "german",
    "cmc",
    "sick",
    "spambase",
    "waveform-5000",
    "wall-following",
    "page-blocks",
    "satellite",
    "occupancy",
    "sign",
    "magic",
    "adult",
]


def network(options, kind, **params):
    return kind(random_state=0, **params, **({"max_epochs": 2} if options.tiny else {}))


def halves(X, y, most=4000):
    size = min(len(y) // 2, most)
    return train_test_split(X, y, train_size=size, test_size=size, stratify=y, random_state=0)


def scaled_mlp(options):
    columns = make_column_transformer(
        (
            make_pipeline(SimpleImputer(), StandardScaler()),
            make_column_selector(dtype_include="number"),
        ),
        remainder=OneHotEncoder(handle_unknown="ignore", sparse_output=False),
    )
    warnings.simplefilter("ignore", ConvergenceWarning)
    mlp = MLPClassifier(max_iter=5 if options.tiny else 200, random_state=0)
    return make_pipeline(columns, mlp)


def accuracy(options):
    """Clean accuracy at the defaults, two folds. Target: Net's mean within 0.01 of MLP's."""
    models = {
        "MLP": scaled_mlp(options),
        "Net": network(options, NetClassifier),
        "D1": network(options, D1Classifier),
        "D2": network(options, D2Classifier),
    }

    def scores(name):
        if options.tiny:
            X, y = made_up()
        else:
            table = load_dataset(name, data_dir=options.data_dir)
            X, y = table.data, table.target
        X, X_other, y, y_other = halves(pd.DataFrame(X), y, 3000)
        row = {"task": name}
        for label, model in models.items():
            first = clone(model).fit(X, y).score(X_other, y_other)
            row[label] = (first + clone(model).fit(X_other, y_other).score(X, y)) / 2
        return row

    return with_mean(map(scores, ["made-up"] if options.tiny else ACCURACY_SETS))


def drift(options):
    """Accuracy that default D2 loses against its stored cut-points on clean rows. Target: 0.02.

    'one class' is the worst class's loss; 'half' keeps the rows with a high first column; 'affine'
    is the loss against test_bins="batch" under 1.5 * x + 0.1. The last two columns show what the
    other settings lose."""

    def losses(name):
        if options.tiny:
            X, y = made_up()
        else:
            task = load_dlayers_task(name, data_dir=options.data_dir)
            X, y = minmax_scale(task.data), task.target
        X, X_test, y, y_test = halves(X, y)
        model = network(options, D2Classifier).fit(X, y)

        def score(test_bins, X, rows=slice(None)):
            return model.set_params(test_bins=test_bins).score(X[rows], y_test[rows])

        def worst_class(test_bins):
            classes = (y_test == label for label in model.classes_)
            return max(score("train", X_test, c) - score(test_bins, X_test, c) for c in classes)

        clean, first = score("train", X_test), slice(20 if options.tiny else 200)
        singly = np.mean([score("auto", X_test, [row]) for row in range(first.stop)])
        half = X_test[:, 0] >= np.median(X_test[:, 0])
        polynomial = PolynomialDrift().fit_transform(X_test)
        affine = AffineDrift(1.5, 0.1).fit_transform(X_test)
        return {
            "task": name,
            "clean": clean,
            "no drift": clean - score("auto", X_test),
            "polynomial": clean - score("auto", polynomial),
            "one row": score("train", X_test, first) - singly,
            "one class": worst_class("auto"),
            "half": score("train", X_test, half) - score("auto", X_test, half),
            "affine": score("batch", affine) - score("auto", affine),
            "'train', polynomial": clean - score("train", polynomial),
            "'batch', one class": worst_class("batch"),
        }

    return with_mean(map(losses, ["made-up"] if options.tiny else DRIFT_SETS))


def certified(options):
    """Proven accuracy after training="certified", two folds, otherwise at the defaults."""
    tasks = [("breast-w", 0.1, 0.93), ("ionosphere", 0.1, 0.74), ("banknote", 0.05, 0.88)]
    for name, epsilon, target in [("made-up", 0.05, np.nan)] if options.tiny else tasks:
        if options.tiny:
            X, y = made_up()
        else:
            task = load_tree_task(name, data_dir=options.data_dir)
            X, y = task.data, task.target
        threat = ThreatModel(epsilon, scale="absolute")
        for kind in [NetClassifier, D1Classifier, D2Classifier, ThermometerClassifier]:
            model, folds = network(options, kind, training="certified", threat=threat), []
            for train, test in StratifiedKFold(2, shuffle=True, random_state=0).split(X, y):
                model.fit(X[train], y[train])
                limit = 0.2 if options.tiny else 10
                proof = certify(model, X[test], y[test], threat, time_limit=limit)
                folds.append([model.score(X[test], y[test]), proof.lower, proof.upper])
            figures = zip(["clean", "proven", "unbroken"], np.mean(folds, axis=0), strict=True)
            yield {"task": name, "model": kind.__name__, **dict(figures), "target": target}


def tables(options):
    """Certified D1 at its defaults. Targets: AUC 0.895, proven 0.825, at most 4 plain D1 fits."""
    D1Classifier(max_epochs=1).fit(*made_up())

    def measured(split):
        def fit_seconds(model):
            return seconds(partial(model.fit, split.X_train, split.y_train), 1)

        model = network(options, D1Classifier, training="certified", threat=THREAT)
        ratio = fit_seconds(model) / fit_seconds(network(options, D1Classifier))
        return {"task": split.name, **auc_and_proof(model, split), "of a plain fit": ratio}

    return with_mean(map(measured, splits(options)))


def bare_loop(X, y, hidden, batch_size, max_epochs):
    X, y = torch.from_numpy(X).float(), torch.from_numpy(y)
    layers = []
    for n_in, n_out in pairwise([X.shape[1], *hidden, 2]):
        layers += [torch.nn.Linear(n_in, n_out), torch.nn.ReLU()]
    module = torch.nn.Sequential(*layers[:-1])
    optimizer = torch.optim.Adam(module.parameters(), 1e-4, fused=True)
    for _ in range(max_epochs):
        for rows in torch.randperm(len(X)).split(batch_size):
            optimizer.zero_grad()
            torch.nn.functional.cross_entropy(module(X[rows]), y[rows]).backward()
            optimizer.step()


def epoch(options):
    """A whole fit's time per epoch. Targets: Net 1.25 of a bare loop; D1 and D2 1.3 of Net."""
    (X, y), epochs = made_up(200 if options.tiny else 10_000, 20), 1 if options.tiny else 10
    for hidden, batch_size in [((100,) * 5, 100), ((64, 64), 256)]:

        def fit(kind, hidden=hidden, batch_size=batch_size, **params):
            model = kind(hidden, batch_size=batch_size, max_epochs=epochs, **params)
            return partial(model.set_params(learning_rate=1e-4).fit, X, y)

        fits = {
            "bare loop": partial(bare_loop, X, y, hidden, batch_size, epochs),
            "Net": fit(NetClassifier),
            "D1": fit(D1Classifier),
            "D2": fit(D2Classifier),
            "D1, dynamic": fit(D1Classifier, dynamic=True),
            "D2, dynamic": fit(D2Classifier, dynamic=True),
        }
        rounds = [[seconds(call, 1) for call in fits.values()] for _ in range(5)]
        times = dict(zip(fits, np.min(rounds, axis=0), strict=True))
        for label, time in times.items():
            yield {
                "layers": hidden,
                "batch": batch_size,
                "model": label,
                "ms per epoch": 1000 * time / epochs,
                "of bare loop": time / times["bare loop"],
                "of Net": time / times["Net"],
            }


def memory(options):
    """Peak extra memory of predict on a million rows, as a multiple of the input."""
    X, y = made_up(1000, 10)
    rows = np.random.default_rng(0).random((5000 if options.tiny else 1_000_000, 10))
    for kind in [NetClassifier, D1Classifier, D2Classifier, ThermometerClassifier]:
        model = kind(max_epochs=1, random_state=0).fit(X, y)
        tracemalloc.start()
        model.predict(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"model": kind.__name__, "rows": len(rows), "extra memory": peak / rows.nbytes}


if __name__ == "__main__":
    run([accuracy, drift, certified, tables, epoch, memory], __doc__)
