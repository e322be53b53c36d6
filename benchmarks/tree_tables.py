"""Trees and forests on real tables. Accuracies are proven, on the held-out rows.

The protocol is that of ``benchmarks/_tables.py``, unless a part says otherwise.
"""

import numpy as np
import pandas as pd
from sklearn.metrics import balanced_accuracy_score, f1_score

from benchmarks._common import made_up, run, seconds
from benchmarks._tables import THREAT, splits, with_mean
from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.datasets import make_loans
from skrobust.ensemble import RobustForestClassifier
from skrobust.threat import Absolute, Relative
from skrobust.tree import CoEvoRDTClassifier

COUNTED_TABLES = ("url-phishing", "spambase", "magic", "electricity", "cod-rna")
MAX_ROWS = 4000  # for training, where a part says so


def tree(threat, options, **settings):
    quick = {"local_search": 0.01, "max_generations": 2} if options.tiny else {}
    return CoEvoRDTClassifier(threat, random_state=0, **settings | quick)


def robust_rows(model, split, threat):
    return certify(model, split.X_test, split.y_test, threat, reference=split.X_train).robust


def first_rows(split):
    return split._replace(X_train=split.X_train[:MAX_ROWS], y_train=split.y_train[:MAX_ROWS])


def with_rare_positives(split, share=0.04):
    """Keep the first positives of each part, as many as make them a `share` of it."""
    parts = []
    for X, y in [(split.X_train, split.y_train), (split.X_test, split.y_test)]:
        kept = (y == 0) | (y.cumsum() <= np.ceil((y == 0).sum() * share / (1 - share)))
        parts.append((X[kept], y[kept]))
    (X_train, y_train), (X_test, y_test) = parts
    return split._replace(X_train=X_train, X_test=X_test, y_train=y_train, y_test=y_test)


def forest(options):
    """The bagged forest against one evolved tree."""

    def row(split):
        models = {
            "tree": tree(THREAT, options),
            "forest": RobustForestClassifier(THREAT, 3 if options.tiny else 101, random_state=0),
        }
        for model in models.values():
            model.set_params(n_jobs=-1).fit(split.X_train, split.y_train)
        proven = {name: robust_rows(model, split, THREAT).mean() for name, model in models.items()}
        clean = models["forest"].score(split.X_test, split.y_test)
        return {"task": split.name, **proven, "forest clean": clean}

    return with_mean(map(row, splits(options)))


def two_changes(options):
    """Under two changes of 1 or 3 standard deviations: trees trained for that, and for the box.

    Rows of class 1 are attacked, and at most 4,000 rows train.
    """

    def row(split, move):
        box = {"epsilon": move, "scale": "absolute", "attacked_classes": [1]}
        threat = ThreatModel(**box, max_changes=2)
        models = {"for the box": ThreatModel(**box), "for two changes": threat}
        models = {name: tree(own, options) for name, own in models.items()}
        return {"task": split.name, "move": move} | {
            name: robust_rows(model.fit(split.X_train, split.y_train), split, threat).mean()
            for name, model in models.items()
        }

    for move in (1, 3):
        yield from with_mean(
            row(first_rows(split), move) for split in splits(options, COUNTED_TABLES)
        )


def relations(options):
    """What the coevolution adds under relations, on made-up loans with two lies allowed."""
    threat = ThreatModel(
        0,
        features={
            "amount": Relative(0.3),
            "months": Absolute(12, integer=True),
            "income": Relative(0.3),
        },
        derived={"burden": "amount / months / income"},
        constraints=["months >= 6", "amount <= income"],
        max_changes=2,
    )

    def row(seed):
        X, y = make_loans(200 if options.tiny else 4000, random_state=seed)
        X = X.drop(columns="instalment").assign(burden=X["amount"] / X["months"] / X["income"])
        y, half = np.asarray(y), len(X) // 2
        scores = {"task": f"seed {seed}"}
        for name, n_generations in [("local search", 1), ("with coevolution", "auto")]:
            model = tree(threat, options, class_weight="balanced", max_generations=n_generations)
            model.fit(X[:half], y[:half])
            for part, rows in [("train", slice(half)), ("test", slice(half, None))]:
                robust = certify(model, X[rows], y[rows], threat, reference=X[:half]).robust
                scores[f"{name}, {part}"] = pd.Series(robust).groupby(y[rows]).mean().mean()
        return scores

    return with_mean(map(row, range(1 if options.tiny else 3)))


def rare_class(options):
    """Magic cut to 4% positives: proven balanced accuracy and F1, by how the tree is trained."""
    split = with_rare_positives(next(splits(options, ["magic"])))
    trainings = {
        "default": {},
        "class_weight='balanced'": {"class_weight": "balanced"},
        "objective=balanced_accuracy_score": {"objective": balanced_accuracy_score},
        "objective=f1_score": {"objective": f1_score},
    }
    for name, settings in trainings.items():
        model = tree(THREAT, options, **settings).fit(split.X_train, split.y_train)
        worst = np.where(robust_rows(model, split, THREAT), split.y_test, 1 - split.y_test)
        yield {
            "trained with": name,
            "leaves": model.get_n_leaves(),
            "balanced accuracy": balanced_accuracy_score(split.y_test, worst),
            "f1": f1_score(split.y_test, worst),
        }


def time_limit(options):
    """Seconds that ``max_time=3`` takes on 500,000 made-up rows of 20 columns."""
    X, y = made_up(300 if options.tiny else 500_000, 20)
    model = tree(0.02, options, max_time=3).fit(X[:100], y[:100])
    yield {"seconds": seconds(lambda: model.fit(X, y), 1), "accuracy": model.score(X, y)}


if __name__ == "__main__":
    run([forest, two_changes, relations, rare_class, time_limit], __doc__)
