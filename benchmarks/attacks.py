"""Attacks: speed and strength beside ART's, flip rates, memory, and distance from exact figures."""

import itertools
import tracemalloc
import warnings

import numpy as np
import torch
from art.attacks import evasion
from art.estimators.classification import PyTorchClassifier, SklearnClassifier
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.preprocessing import minmax_scale
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier
from skorch import NeuralNetClassifier

from benchmarks._common import made_up, run, seconds
from skrobust import ThreatModel
from skrobust.attacks import (
    FGSM,
    PGD,
    BaseAttack,
    DeepFool,
    LowProFool,
    RandomSearch,
    StrongestAttack,
)
from skrobust.certify import certify
from skrobust.datasets import DLAYERS_TASKS, load_dlayers_task, load_tree_task
from skrobust.neural_network import D1Classifier, D2Classifier, NetClassifier

EPSILON = 0.05
BOX = ThreatModel(EPSILON, scale="absolute")


class SearchesAlone(BaseAttack):
    propose = StrongestAttack.propose


def splits(options, names, n_test):
    """Yield each set's name, training rows and test rows, scaled to the unit box."""
    for name in ["made-up"] if options.tiny else names:
        if options.tiny:
            (X, y), n_test = made_up(), 4
        else:
            load = load_dlayers_task if name in DLAYERS_TASKS else load_tree_task
            task = load(name, data_dir=options.data_dir)
            X, y = minmax_scale(task.data), task.target
        X, X_test, y, y_test = train_test_split(X, y, test_size=0.5, stratify=y, random_state=0)
        yield name, (X[:3000], y[:3000]), (X_test[:n_test], y_test[:n_test])


def network(options, kind=NetClassifier, **params):
    return kind(random_state=0, **params, **({"max_epochs": 2} if options.tiny else {}))


def in_torch(model):
    """Return a NetClassifier fitted on numbers as a torch module with the same logits."""
    frozen = model._network
    zero, unit = np.zeros((1, model.n_features_in_)), np.eye(model.n_features_in_)
    origin = frozen.inputs(zero)
    weights = [(frozen.inputs(unit) - origin) @ frozen.weights[0], *frozen.weights[1:]]
    biases = [frozen.biases[0] + origin[0] @ frozen.weights[0], *frozen.biases[1:]]
    layers = []
    for weight, bias in zip(weights, biases, strict=True):
        layer = torch.nn.Linear(*weight.shape)
        layer.load_state_dict({"weight": torch.tensor(weight.T), "bias": torch.tensor(bias)})
        layers += [layer, torch.nn.ReLU()]
    return torch.nn.Sequential(*layers[:-1])


def in_art(model):
    loss, shape = torch.nn.CrossEntropyLoss(reduction="sum"), (model.n_features_in_,)
    return PyTorchClassifier(in_torch(model), loss, shape, nb_classes=2, device_type="cpu")


def in_skorch(model):
    loss = torch.nn.CrossEntropyLoss
    return NeuralNetClassifier(in_torch(model), criterion=loss, classes=[0, 1]).initialize()


def art_pgd(peer, batch_size, n_steps=40):
    return evasion.ProjectedGradientDescent(
        peer,
        eps=EPSILON,
        eps_step=EPSILON / 4,
        max_iter=n_steps,
        batch_size=batch_size,
        verbose=False,
    )


def art_attacks(peer, train, X, labels):
    """Yield our attacks, each with ART's at the same settings and at several batch sizes."""
    sizes = [size for size in (256, 1024) if size < len(X)] + [len(X)]
    yield (
        PGD(threat=BOX, n_steps=40, n_restarts=0),
        [lambda size=size: art_pgd(peer, size).generate(X, labels) for size in sizes],
    )
    yield (
        DeepFool(),
        [
            lambda size=size: evasion.DeepFool(peer, 50, 0.02, 10, size, verbose=False).generate(X)
            for size in sizes
        ],
    )
    # It has no batch size. Its default trade-off flips more rows than the paper's 10.
    low = evasion.LowProFool(peer, n_steps=50).fit_importances(*train)
    yield LowProFool(), [lambda: low.generate(X, np.eye(2)[1 - labels])]


def against_art(options):
    """Speed-up over ART's best batch size (targets: PGD 1.5, the others 5) and share flipped."""
    for name, train, (X, _) in splits(options, ["magic", "spambase"], 2000):
        model = network(options, hidden_layer_sizes=(100,) * 5).fit(*train)
        X = X.astype(np.float32)
        labels = model.predict(X)
        for attack, peers in art_attacks(in_art(model), train, X, labels):
            art_seconds = min(seconds(peer, 2) for peer in peers)
            art_flipped = (model.predict(peers[-1]()) != labels).mean()
            for victim in [model, in_skorch(model)]:
                attack.set_params(estimator=victim).fit(*train)
                ours = seconds(lambda attack=attack, X=X, y=labels: attack.transform(X, y))
                yield {
                    "data": name,
                    "attack": type(attack).__name__,
                    "victim": type(victim).__name__,
                    "seconds": ours,
                    "speed-up": art_seconds / ours,
                    "flipped": (model.predict(attack.transform(X, labels)) != labels).mean(),
                    "ART flipped": art_flipped,
                }


def flip_rates(options):
    """Share of an undefended network's rows flipped (targets: DeepFool 0.95, LowProFool 0.90)."""
    names = ["banknote", "diabetes", "wine-quality", "spambase", "satellite", "page-blocks"]
    for name, train, (X, _) in splits(options, names, 1000):
        model, row = network(options).fit(*train), {"data": name}
        for attack in [DeepFool(model), LowProFool(model)]:
            X_adv = attack.fit(*train).transform(X)
            row[type(attack).__name__] = (model.predict(X_adv) != model.predict(X)).mean()
        yield row


def memory(options):
    """Peak extra memory for a million rows of 20 columns, the result included, over the input."""
    X, y = made_up(40 if options.tiny else 1000, 20)
    model = network(options, hidden_layer_sizes=(32,)).fit(X, y)
    rows = np.tile(X, (1 if options.tiny else 1000, 1))
    short = [PGD(n_steps=3), LowProFool(n_steps=5), RandomSearch(n_queries=2)]
    attacks = [FGSM(), DeepFool(n_steps=3), *short, StrongestAttack(time_limit=10)]
    calls = {type(a).__name__: a.set_params(estimator=model).fit(X, y).transform for a in attacks}
    for name, call in {"predict": model.predict, **calls}.items():
        call(X)  # compiling and importing take memory too
        tracemalloc.start()
        call(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        yield {"call": name, "multiple": peak / rows.nbytes}


def art_rivals(model):
    """Return those of ART's attacks that apply to a model and finish in reasonable time."""
    if isinstance(model, NetClassifier):
        peer = in_art(model)
        auto = evasion.AutoProjectedGradientDescent(
            peer, eps=EPSILON, eps_step=EPSILON, nb_random_init=2, batch_size=512, verbose=False
        )
        return [art_pgd(peer, 512, 100), auto]
    if isinstance(model, DecisionTreeClassifier):
        return [evasion.DecisionTreeAttack(SklearnClassifier(model), verbose=False)]
    if isinstance(model, LogisticRegression | SVC):
        return [art_pgd(SklearnClassifier(model), 512, 8)]
    return []


def strongest(options):
    """Accuracy under attack at 0.05 (targets: within 0.01 of an exact figure, never above ART)."""
    models = [
        LogisticRegression(C=100, max_iter=1000),
        DecisionTreeClassifier(max_depth=6, random_state=0),
        RandomForestClassifier(30, max_depth=6, random_state=0),
        SVC(probability=False),  # ART takes the default, "deprecated", for True
        *(network(options, kind) for kind in [NetClassifier, D1Classifier, D2Classifier]),
    ]
    if options.tiny:
        models = [models[0], *models[-3:-1]]
    limit = 5
    sets = splits(options, ["banknote", "diabetes", "wine-quality"], 100)
    for (name, train, (X, y)), model in itertools.product(sets, models):
        model = clone(model).fit(*train)
        held = model._pinned(X) if hasattr(model, "_pinned") else model

        def accuracy(X_adv, held=held, X=X, y=y):
            X_adv = np.clip(X_adv, X - EPSILON, X + EPSILON)
            return ((held.predict(X) == y) & (held.predict(X_adv) == y)).mean()

        row = {"data": name, "model": type(model).__name__, "clean": accuracy(X)}
        if not isinstance(model, SVC):
            certify(model, X[:10], y[:10], BOX, time_limit=limit)  # compiles the kernels
            certificate = certify(model, X, y, BOX, time_limit=limit)
            row |= {"proven": certificate.lower, "undecided": certificate.undecided.mean()}
        for attack in [
            StrongestAttack(model, BOX, time_limit=4 * limit),
            SearchesAlone(model, BOX),
        ]:
            attack.set_params(random_state=0).fit(*train)
            row[type(attack).__name__] = accuracy(attack.transform(X, y))
        found = [
            accuracy(peer.generate(X.astype(np.float32), None if "Tree" in row["model"] else y))
            for peer in art_rivals(model)
        ]
        yield row | {"ART": min(found, default=np.nan)}


if __name__ == "__main__":
    warnings.filterwarnings("ignore", module="art")
    warnings.filterwarnings("ignore", "StrongestAttack reached time_limit=10 ")  # in memory()
    warnings.filterwarnings("ignore", "The `probability` parameter")  # ART refits the SVC with it
    run([against_art, flip_rates, memory, strongest], __doc__)
