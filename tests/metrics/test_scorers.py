import itertools
import pickle
from functools import partial

import numpy as np
import pytest
from sklearn import config_context
from sklearn.compose import make_column_transformer
from sklearn.datasets import make_classification
from sklearn.exceptions import ConvergenceWarning, UnsetMetadataPassedError
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score, get_scorer, recall_score
from sklearn.model_selection import GridSearchCV, KFold, cross_validate
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skrobust.attacks import BaseAttack, RandomSearch
from skrobust.drift import AffineDrift, NoiseDrift
from skrobust.metrics import (
    adversarial_accuracy,
    delta_robustness,
    make_attack_scorer,
    make_certified_scorer,
    make_drift_scorer,
    make_regret_scorer,
    robust_accuracy,
)
from skrobust.threat import Absolute, AnyOf, ThreatModel

X, y = make_classification(150, 4, n_redundant=0, weights=[0.7], flip_y=0.1, random_state=0)
MODEL = LogisticRegression().fit(X, y)
WEIGHTS = np.random.default_rng(0).integers(0, 4, len(y))

MAKERS = {
    "proven": make_certified_scorer,
    "found": lambda threat, **kw: make_attack_scorer(
        RandomSearch(None, threat, random_state=0), **kw
    ),
    "drift": lambda size, **kw: make_drift_scorer(
        AffineDrift(severity=9 * size, scale="range"), **kw
    ),
    "regret": partial(make_regret_scorer, n_perturbations=5),
}
ROW_BY_ROW = ["proven", "found", "drift"]


def robust_rows(epsilon):
    """A linear model is at its worst on a corner of the box."""
    corners = itertools.product([-epsilon, epsilon], repeat=X.shape[1])
    return np.all([MODEL.predict(X + np.ptp(X, 0) * corner) == y for corner in corners], axis=0)


def test_proven_figures_equal_brute_force():
    robust = robust_rows(0.05)
    assert adversarial_accuracy(MODEL, X, y, 0.05, reference=X) == robust.mean() < MODEL.score(X, y)
    scorer = make_certified_scorer(0.05, reference=X, metric=recall_score)
    assert scorer(MODEL, X, y) == robust[y == 1].mean()
    lost = delta_robustness(MODEL, X, y, 0.05, reference=X)
    assert lost == pytest.approx(MODEL.score(X, y) - robust.mean())


def test_undecided_rows_count_as_wrong_under_any_metric():
    scorer = make_certified_scorer(0.05, reference=X, metric=balanced_accuracy_score, time_limit=0)
    with pytest.warns(ConvergenceWarning, match="undecided"):
        assert scorer(MODEL, X, y) < 0.02


class Mirror(BaseAttack):
    """Changes nearly every prediction, and so corrects the wrong ones."""

    def propose(self, target):
        return -target.region.values


def test_a_row_that_the_attack_corrects_does_not_count():
    expected = ((MODEL.predict(X) == y) & (MODEL.predict(-X) == y)).mean()
    attack = Mirror(threat=ThreatModel(100, scale="absolute"))
    assert robust_accuracy(MODEL, X, y, attack) == expected < MODEL.score(-X, y)


def test_drift_scorer_scores_the_drifted_rows():
    drifted = MODEL.score(3 * X + 2, y)
    assert make_drift_scorer(AffineDrift(3, 2))(MODEL, X, y) == drifted
    assert delta_robustness(MODEL, X, y, AffineDrift(3, 2), baseline=1) == 1 - drifted
    assert delta_robustness(MODEL, X, y, AffineDrift(3, 2), baseline=0) == 0


@pytest.mark.parametrize("kind", ROW_BY_ROW)
def test_zero_budget_is_plain_accuracy(kind):
    assert MAKERS[kind](0, reference=X)(MODEL, X, y) == MODEL.score(X, y)


@pytest.mark.parametrize("kind", ROW_BY_ROW)
def test_scales_never_come_from_the_scored_rows(kind):
    scorer = MAKERS[kind](0.1, reference=X)
    parts = [scorer(MODEL, X[rows], y[rows]) for rows in np.split(np.arange(150), 15)]
    assert np.mean(parts) == pytest.approx(scorer(MODEL, X, y))


@pytest.mark.parametrize("kind", ROW_BY_ROW)
def test_weights_act_as_repeated_rows(kind):
    scorer, rows = MAKERS[kind](0.1, reference=X), np.repeat(np.arange(150), WEIGHTS)
    assert scorer(MODEL, X, y, WEIGHTS) == pytest.approx(scorer(MODEL, X[rows], y[rows]))


@pytest.mark.parametrize("kind", MAKERS)
@pytest.mark.parametrize("labels", [["no", "yes"], [False, True], np.int32([3, 7])], ids=str)
def test_label_types_do_not_matter(kind, labels):
    scorer, named = MAKERS[kind](0.05, reference=X), np.array(labels)[y]
    assert scorer(LogisticRegression().fit(X, named), X, named) == scorer(MODEL, X, y)


@pytest.mark.parametrize("kind", MAKERS)
def test_pickles_hold_no_rows(kind):
    scorer = MAKERS[kind](0.05, reference=np.tile(X, (100, 1)))
    assert len(pickle.dumps(scorer)) < 10_000
    assert pickle.loads(pickle.dumps(scorer))(MODEL, X, y) == scorer(MODEL, X, y)


@pytest.mark.parametrize("kind", ["proven", "found", "regret"])
def test_scorers_own_their_threat(kind):
    threat = ThreatModel(0.3, scale="absolute")
    scorer = MAKERS[kind](threat)
    before = scorer(MODEL, X, y)
    threat.set_params(epsilon=0)
    assert scorer(MODEL, X, y) == before != MAKERS[kind](threat)(MODEL, X, y)


def test_fitted_attacks_and_drifts_bring_their_reference():
    attack = RandomSearch(LogisticRegression(), 0.05, random_state=0).fit(X, 1 - y)
    assert robust_accuracy(MODEL, X, y, attack) == robust_rows(0.05).mean()
    assert attack.estimator_.score(X, y) < 0.5
    noise = NoiseDrift(1).fit(X)
    assert make_drift_scorer(noise)(MODEL, X, y) == MODEL.score(noise.transform(X), y)


def test_all_scorers_in_one_call_on_a_real_table(loans):
    X, y = loans
    threat = ThreatModel(0.02, attacked_classes=["bad"], features={"purpose": AnyOf()})
    scoring = {
        kind: MAKERS[kind](threat, reference=(X, y)) for kind in ["proven", "found", "regret"]
    }
    scoring |= {"drift": make_drift_scorer(NoiseDrift(), reference=X), "clean": "accuracy"}
    columns = make_column_transformer(
        (StandardScaler(), ["amount", "months"]), (OneHotEncoder(), ["purpose", "owner"])
    )
    model = make_pipeline(columns, LogisticRegression())
    scores = cross_validate(model, X, y, cv=2, scoring=scoring, error_score="raise")
    assert (scores["test_proven"] <= scores["test_found"]).all()
    assert (scores["test_found"] < scores["test_clean"]).all()
    assert (scores["test_regret"] < 0).all() and (scores["test_drift"] > 0.7).all()


@pytest.mark.parametrize("kind", MAKERS)
def test_weights_reach_the_scorer_with_and_without_routing(kind):
    scorer, folds = MAKERS[kind](0.05, reference=X), list(KFold(2).split(X))[:1]
    train, test = folds[0]
    model = LogisticRegression().fit(X[train], y[train], WEIGHTS[train])
    expected = scorer(model, X[test], y[test], WEIGHTS[test])
    assert expected != scorer(model, X[test], y[test])
    search = GridSearchCV(model, {"C": [1.0]}, cv=folds, scoring={"s": scorer}, refit="s")
    assert search.fit(X, y, sample_weight=WEIGHTS).best_score_ == expected
    with config_context(enable_metadata_routing=True):
        model.set_fit_request(sample_weight=True)
        with pytest.raises(UnsetMetadataPassedError):
            search.fit(X, y, sample_weight=WEIGHTS)
        scorer.set_score_request(sample_weight=True)
        assert search.fit(X, y, sample_weight=WEIGHTS).best_score_ == expected


@pytest.mark.parametrize("kind", MAKERS)
def test_a_missing_reference_is_refused_at_once(kind):
    with pytest.raises(ValueError, match="reference="):
        MAKERS[kind](0.1)


@pytest.mark.parametrize("kind", ["proven", "found", "regret"])
@pytest.mark.parametrize(
    ("threat", "message"),
    [
        (-1, "epsilon"),
        (ThreatModel(features={"age": Absolute(1)}), "Unknown column 'age'"),
        (ThreatModel(attacked_classes=["bad"]), "unknown labels"),
    ],
)
def test_a_bad_threat_is_refused_at_once(kind, threat, message):
    with pytest.raises(ValueError, match=message):
        MAKERS[kind](threat, reference=(X, y))


def test_other_bad_arguments_are_refused_at_once():
    for metric in ["recall", get_scorer("recall")]:
        with pytest.raises(TypeError, match="y_true, y_pred"):
            make_certified_scorer(0, metric=metric)
    with pytest.raises(ValueError, match="pos_label"):
        make_certified_scorer(0, metric=recall_score, reference=(X, np.array(["a", "b"])[y]))
    with pytest.raises(TypeError, match="attack must be"):
        make_attack_scorer(0.1)
    with pytest.raises(TypeError, match="drift must be"):
        make_drift_scorer(AffineDrift)
