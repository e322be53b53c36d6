"""A small table of applicants whose every possible lie can be listed, and models of it."""

import itertools

import numpy as np
import pandas as pd
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

from skrobust.threat import Absolute, AnyOf, ThreatModel

_rng = np.random.default_rng(0)
X = pd.DataFrame(
    {
        "income": _rng.integers(10, 40, 160),
        "debt": _rng.integers(0, 20, 160),
        "home": _rng.choice([0, 1], 160),
        "jobs": _rng.integers(1, 6, 160),
        "region": _rng.choice([1, 2, 3], 160),
    },
    index=np.arange(160) + 1000,
)
_risk = X["debt"] - 0.7 * X["income"] + 3 * X["home"] + X["jobs"]
Y = np.where(_risk + _rng.normal(0, 3, 160) > -1, "bad", "good")
WEIGHTS = _rng.integers(1, 5, 160).astype(float)
REACH = {"income": 3, "debt": 2, "jobs": 1}
MOVABLE = ["income", "debt", "jobs", "home"]


def threat(**options):
    rules = {column: Absolute(size, integer=True) for column, size in REACH.items()}
    return ThreatModel(0, features={**rules, "home": AnyOf([0, 1])}, **options)


MODELS = {
    "tree": DecisionTreeClassifier(min_samples_leaf=8, random_state=0).fit(X, Y),
    "boosting": GradientBoostingClassifier(n_estimators=15, random_state=0).fit(X, Y),
    "linear": LogisticRegression(max_iter=500).fit(X, Y),
}

# One line per way to lie: the move of each number, and 1 to name the other kind of home.
MOVES = pd.DataFrame(
    itertools.product(*(range(-size, size + 1) for size in REACH.values()), [0, 1]), columns=MOVABLE
)
N_CHANGES = (MOVES != 0).sum(axis=1).to_numpy()
IS_CLEAN = N_CHANGES == 0


def probabilities(model):
    """Return the probabilities after each lie, as (n_moves, n_rows, n_classes)."""
    rows = pd.concat([X] * len(MOVES), ignore_index=True)
    moves = MOVES.loc[MOVES.index.repeat(len(X))].reset_index(drop=True)
    rows[list(REACH)] += moves[list(REACH)]
    rows["home"] ^= moves["home"]
    return model.predict_proba(rows).reshape(len(MOVES), len(X), -1)


def worst_scores(risks, allowed=..., attacked=True):
    """Return each row's worst probability of "bad", from those after each lie."""
    worst = np.where(Y == "bad", risks[allowed].min(axis=0), risks[allowed].max(axis=0))
    return np.where(attacked, worst, risks[IS_CLEAN][0])


def robust(proba, threshold, allowed=..., attacked=True):
    """Tell which rows stay right when "good" is answered from a probability of `threshold`."""
    right = (proba[:, :, 1] >= threshold) == (Y == "good")
    return np.where(attacked, right[allowed].all(axis=0), right[IS_CLEAN][0])
