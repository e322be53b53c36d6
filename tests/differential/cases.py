"""Draw a table, a model fitted to it and a threat, and ask the model about every reachable row."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from sklearn.calibration import CalibratedClassifierCV
from sklearn.compose import make_column_transformer
from sklearn.ensemble import VotingClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.model_selection import FixedThresholdClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

from skrobust.ensemble import RobustBoostingClassifier
from skrobust.preprocessing import DerivedColumns
from tests.differential.tables import Storage, draw_rows
from tests.differential.threats import Threat
from tests.victim.models import MILD, TREE_MODELS, catboost, hist, lightgbm, xgboost
from tests.victim.steps import CATEGORY_STEPS, LISTED_STEPS, NUMERIC_STEPS, one_hot

N_TRAINING_ROWS, N_TEST_ROWS = 160, 16
SMOOTH_MODELS = {
    "logistic": LogisticRegression,
    "ridge": RidgeClassifier,
    "network": lambda: MLPClassifier((6, 4), solver="lbfgs", max_iter=40, random_state=0),
}
CATEGORY_MODELS = {
    "hist": hist,
    "lightgbm": lightgbm,
    "xgboost": lambda: xgboost(enable_categorical=True),
    "catboost": lambda: catboost(cat_features=[2], one_hot_max_size=2),
    "our tree": TREE_MODELS["our tree"],
    "our boosting": lambda: RobustBoostingClassifier(MILD, n_estimators=6, random_state=0),
}
CRASHES_CATBOOST = ("catboost", "polars", "category", True)
CALIBRATORS = ["sigmoid", "isotonic", "folds"]
WRAPPERS = ["none"] * 7 + ["threshold", "fixed threshold", "vote", *CALIBRATORS]


@dataclass(frozen=True)
class Case:
    """`reached` has all that the `rows` can become, and `owners` the row behind each of those."""

    recipe: dict
    model: Any
    threshold: float | None
    storage: Storage
    threat: Threat
    attacked_classes: list | None
    reference: Any
    rows: list
    y: np.ndarray
    reached: list
    owners: np.ndarray
    answers: np.ndarray

    @property
    def X(self):
        return self.storage.write(self.rows)

    @property
    def threat_model(self):
        return self.threat.model(self.storage, self.attacked_classes)

    @property
    def attacked(self):
        return np.isin(self.y, self.attacked_classes or self.y)

    @property
    def subject(self):
        """What the package is given. A Booster must answer as its classifier does."""
        if self.recipe["wrapper"] != "booster":
            return self.model
        return (
            self.model.booster_ if self.recipe["model"] == "lightgbm" else self.model.get_booster()
        )

    def predict(self, X):
        return predict(self.model, X, self.threshold)


def predict(model, X, threshold):
    if threshold is None:
        return np.ravel(model.predict(X))
    return model.classes_[(model.predict_proba(X)[:, 1] >= threshold).astype(int)]


def draw_case(seed):
    """Draw until the libraries accept the mix. Many refuse gaps, or polars, or three classes."""
    for attempt in itertools.count():
        try:
            return _draw(np.random.default_rng([seed, attempt]))
        except Exception:  # each library has its own kinds
            if attempt == 50:
                raise


def _draw(rng):
    def pick(items):
        return items[rng.integers(len(items))]

    storage, n_classes = Storage.draw(pick), pick([2, 2, 2, 3])
    threat, gaps = Threat.draw(pick, pick([True, False]), storage), pick([(), (), ("b", "c")])
    rows, classes = draw_rows(rng, N_TRAINING_ROWS + N_TEST_ROWS, n_classes, gaps)
    y = np.array(pick([[0, 1, 2], [0, 1, 2], ["no", "yes", "maybe"]]))[classes]
    training, rows = rows[:N_TRAINING_ROWS], rows[N_TRAINING_ROWS:]
    model, recipe = _draw_model(pick, storage, threat, has_gaps=bool(gaps or threat.erasable))
    has_booster = (
        type(model).__name__ in ("LGBMClassifier", "XGBClassifier") and y.dtype.kind == "i"
    )
    recipe["wrapper"] = pick(WRAPPERS + ["booster"] * 6 * has_booster)
    if (
        n_classes > 2
        and recipe["wrapper"] in CALIBRATORS
        and not hasattr(model, "decision_function")
    ):
        recipe["wrapper"] = "none"  # calibrated probabilities of three classes are refused
    model = _fit(model, recipe["wrapper"], lambda: storage.write(training), y[:N_TRAINING_ROWS])
    threshold = 0.35 if recipe["wrapper"] == "threshold" and n_classes == 2 else None

    reached = [threat.reachable(row) for row in rows]
    owners = np.repeat(range(len(rows)), [len(part) for part in reached])
    reached = list(itertools.chain(*reached))
    answers = predict(model, storage.write(reached), threshold)
    predict(model, storage.write(rows), threshold)  # its dtypes can be narrower
    return Case(
        *(recipe, model, threshold, storage, threat, pick([None, None, [y.tolist()[0]]])),
        *(storage.write(training), rows, y[N_TRAINING_ROWS:]),
        *(reached, owners, answers),
    )


def _draw_model(pick, storage, threat, has_gaps):
    if storage.category in ("category", "codes") and pick([False, False, True]):
        name = pick(list(CATEGORY_MODELS))
        if (name, storage.container, storage.category) == ("lightgbm", "polars", "category"):
            raise ValueError("LightGBM would abort the process")
        if (name, storage.container, storage.category, has_gaps) == CRASHES_CATBOOST:
            raise ValueError("CatBoost could crash the process")
        return CATEGORY_MODELS[name](), {"model": name}
    numeric = NUMERIC_STEPS | (LISTED_STEPS if threat.is_discrete else {})
    recipe = {
        "model": pick(pick([list(TREE_MODELS), list(TREE_MODELS), list(SMOOTH_MODELS)])),
        "a": pick(list(numeric)),
        "b": pick(list(numeric)),
        "second b": pick([None, None, pick(list(numeric))]),
        "c": pick(list(CATEGORY_STEPS)),
        "imputed": has_gaps and pick([True, True, False]),
        "sparse": pick([False, False, True]),
        "scaled": pick([False, True]),
        "derives": storage.container == "pandas" and pick([False] * 5 + [True]),
    }
    branches = [(CATEGORY_STEPS[recipe["c"]](), ["c"])]
    for role in ["a", "b", "second b"]:
        if recipe[role]:
            imputer = [SimpleImputer(add_indicator=pick([False, True]))] * recipe["imputed"]
            branches.append((make_pipeline(*imputer, numeric[recipe[role]]()), [role[-1]]))
    branches.append((pick(["passthrough", "drop", one_hot()]), ["d"]))
    is_fixed = "e" not in threat.moves and not threat.derived
    rest = pick(["passthrough", StandardScaler(), *[PolynomialFeatures()] * is_fixed])
    branches.append((rest, ["e", "ratio"]))
    branches += [("passthrough", ["product"])] * recipe["derives"]
    derive = DerivedColumns({"product": "a * e"}) if recipe["derives"] else "passthrough"
    encode = make_column_transformer(
        *((step, [storage.key(name) for name in names]) for step, names in branches),
        sparse_threshold=float(recipe["sparse"]),
    )
    scaler = StandardScaler(with_mean=not recipe["sparse"]) if recipe["scaled"] else "passthrough"
    final = (TREE_MODELS | SMOOTH_MODELS)[recipe["model"]]()
    return make_pipeline(derive, encode, scaler, final), recipe


def _fit(model, wrapper, table, y):
    """`table` makes a new copy each time, since a step may write to it."""
    if wrapper in ("sigmoid", "isotonic"):
        model = CalibratedClassifierCV(FrozenEstimator(model.fit(table(), y)), method=wrapper, cv=2)
    elif wrapper == "folds":
        model = CalibratedClassifierCV(model, cv=2)
    elif wrapper == "fixed threshold":
        model = FixedThresholdClassifier(model, threshold=0.6)
    elif wrapper == "vote" and hasattr(model, "steps"):
        voters = [("drawn", model[-1]), ("tree", TREE_MODELS["forest"]())]
        model.steps[-1] = ("vote", VotingClassifier(voters, voting="soft", weights=[2, 1]))
    return model.fit(table(), y)
