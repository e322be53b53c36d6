"""Proofs about networks: how many rows stay undecided, and how soon the rest are settled."""

import itertools
import time
import warnings
from importlib.util import find_spec

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks._common import made_up, run
from skrobust import ThreatModel
from skrobust import neural_network as nn
from skrobust.certify import certify
from skrobust.datasets import load_tree_task

EPSILON = 0.05


def halves(options, name):
    X, y = made_up(40)
    if not options.tiny:
        task = load_tree_task(name, data_dir=options.data_dir)
        X, y = task.data, task.target
    return train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)


def certified(options, names, models, n_rows=None, **limits):
    """Train on half of each set, and certify `n_rows` of the other half."""
    X, y = made_up(40)
    certify(MLPClassifier(4, max_iter=20).fit(X, y), X, y, EPSILON, reference=X, time_limit=None)
    for name, (label, model) in itertools.product(["made-up"] if options.tiny else names, models):
        X_train, X_test, y_train, y_test = halves(options, name)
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


def adversarial(options):
    """NetClassifier(training="pgd") at 0.05, with and without its bound: 200 rows in 5 seconds."""
    params = {"training": "pgd", "threat": EPSILON, "random_state": 0}
    params |= {"max_epochs": 2} if options.tiny else {}
    models = [(f"bound_weight={w}", nn.NetClassifier(bound_weight=w, **params)) for w in (0, None)]
    names = ["banknote", "spambase", "fashion-mnist-2v5"]  # none had a part in choosing the default
    yield from certified(options, names, models, 200, time_limit=0.5 if options.tiny else 5)


def marabou(options):
    """Marabou beside us on MLPClassifier((32, 32)): 20 rows, and one second for each."""
    if not find_spec("maraboupy"):
        yield {"skipped": "maraboupy is not installed"}
        return
    for name in ["made-up"] if options.tiny else ["diabetes", "wine-quality", "ionosphere"]:
        X_train, X_test, y_train, _ = halves(options, name)
        sizes, n_rows = ((4,), 3) if options.tiny else ((32, 32), 20)
        model = MLPClassifier(sizes, max_iter=300, random_state=0).fit(X_train, y_train)
        X, threat = X_test[:n_rows], ThreatModel(EPSILON, scale="absolute")
        y = model.predict(X)
        certify(model, X, y, threat, time_limit=0.01)  # loads the kernels
        start = time.perf_counter()
        ours = certify(model, X, y, threat, time_limit=n_rows)
        middle = time.perf_counter()
        theirs = np.array([ask_marabou(model, *case) for case in zip(X, y, strict=True)])
        yield {
            "data": name,
            "we decide": (~ours.undecided).sum(),
            "Marabou decides": np.isin(theirs, ["sat", "unsat"]).sum(),
            "conflicts": (
                ours.robust & (theirs == "sat") | ours.broken & (theirs == "unsat")
            ).sum(),
            "our seconds": middle - start,
            "times faster": (time.perf_counter() - middle) / (middle - start),
        }


def ask_marabou(model, row, label):
    """Return "sat" if the row can be broken, "unsat" if not, or why Marabou cannot tell."""
    with warnings.catch_warnings(action="ignore"):  # that TensorFlow is missing
        from maraboupy import Marabou, MarabouCore
        from maraboupy.parsers.InputQueryBuilder import InputQueryBuilder

    query = InputQueryBuilder()
    signal = [query.getNewVariable() for _ in row]
    query.inputVars = [np.array(signal)]
    for variable, value in zip(signal, row, strict=True):
        query.setLowerBound(variable, value - EPSILON)
        query.setUpperBound(variable, value + EPSILON)
    for depth, (weights, biases) in enumerate(zip(model.coefs_, model.intercepts_, strict=True)):
        if depth:
            sums, signal = signal, [query.getNewVariable() for _ in signal]
            for pair in zip(sums, signal, strict=True):
                query.addRelu(*pair)
        inputs, signal = signal, [query.getNewVariable() for _ in biases]
        for variable, column, bias in zip(signal, weights.T, biases, strict=True):
            query.addEquality([*inputs, variable], [*column, -1], -bias)
    query.outputVars = [np.array(signal)]
    query.addInequality(signal, [1 if label else -1], 0)
    settings = Marabou.createOptions(timeoutInSeconds=1, verbosity=0)
    return MarabouCore.solve(query.getInputQuery(), settings, "")[0]


if __name__ == "__main__":
    warnings.simplefilter("ignore", ConvergenceWarning)
    run([d_layers, others, adversarial, marabou], __doc__)
