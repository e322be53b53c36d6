"""Threats on raw columns, through Pipelines, against brute force."""

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_selection import VarianceThreshold
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression, RidgeClassifier
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.attacks import RandomSearch
from skrobust.certify import certify
from skrobust.datasets import load_dataset
from skrobust.threat import Absolute, AnyOf, Relative
from tests.certify.oracle import assert_exact, assert_valid, brute_force
from tests.victim.models import TREE_MODELS, grid_data, lightgbm, xgboost

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # unknown categories, narrow bins

CREDIT_MODELS = [
    RandomForestClassifier(15, max_depth=8, random_state=0),
    GradientBoostingClassifier(n_estimators=30, random_state=0),
    LogisticRegression(),
]


def credit_pipeline(final, X, y):
    numbers = list(X.select_dtypes("number"))
    encode = make_column_transformer(
        (make_pipeline(SimpleImputer(), pre.StandardScaler()), numbers),
        remainder=pre.OneHotEncoder(handle_unknown="ignore"),
    )
    return make_pipeline(encode, final).fit(X, y)


def credit_threat(amount, months):
    rules = {amount: Relative(0.1, integer=True), months: Absolute(6, integer=True)}
    return ThreatModel(0, attacked_classes=["bad"], features=rules | {"purpose": AnyOf()})


@pytest.mark.parametrize("final", CREDIT_MODELS)
def test_german_credit(final, data_dir):
    german = load_dataset("german", data_dir=data_dir)
    X, y = german.data, np.asarray(german.target)
    X = X.assign(credit_amount=X["credit_amount"] // 100)  # in hundreds, to keep brute force small
    model, threat = (
        credit_pipeline(final, X[:700], y[:700]),
        credit_threat("credit_amount", "duration"),
    )
    certificate = certify(model, X[880:], y[880:], threat, reference=X[:700])
    assert_exact(certificate, model, X[880:], y[880:], threat, X[:700])
    assert certificate.X_adv.dtypes.equals(X.dtypes)


@pytest.mark.parametrize("final", CREDIT_MODELS)
def test_made_up_credit(final, loans):
    X, y = loans
    X = X.assign(amount=(X["amount"] / 200).astype(int))
    model, threat = credit_pipeline(final, X[:250], y[:250]), credit_threat("amount", "months")
    certificate = certify(model, X[250:], y[250:], threat, reference=X[:250])
    assert_exact(certificate, model, X[250:], y[250:], threat, X[:250])
    assert certificate.X_adv.dtypes.equals(X.dtypes)


def bins(encode, n_bins=4):
    return pre.KBinsDiscretizer(n_bins, encode=encode, strategy="uniform")


def one_hot(**params):
    return pre.OneHotEncoder(handle_unknown="ignore", sparse_output=False, **params)


NUMERIC_STEPS = [
    lambda: pre.FunctionTransformer(),
    pre.StandardScaler,
    pre.RobustScaler,
    pre.MaxAbsScaler,
    lambda: pre.MinMaxScaler(clip=True),
    lambda: pre.QuantileTransformer(n_quantiles=9),
    pre.PowerTransformer,
    lambda: pre.FunctionTransformer(np.arcsinh),
    lambda: pre.Binarizer(threshold=1),
    lambda: bins("ordinal"),
    lambda: bins("onehot-dense", 5),
    lambda: make_pipeline(bins("ordinal"), pre.OneHotEncoder(sparse_output=False)),
    lambda: make_pipeline(pre.StandardScaler(), VarianceThreshold(), bins("onehot-dense")),
    lambda: SimpleImputer(missing_values=2, add_indicator=True),
    one_hot,
    lambda: pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=-1),
]
CATEGORY_STEPS = [
    one_hot,
    lambda: one_hot(drop="first"),
    lambda: one_hot(max_categories=3),
    lambda: pre.OneHotEncoder(drop="if_binary"),
    lambda: make_pipeline(pre.OrdinalEncoder(encoded_missing_value=-1), pre.StandardScaler()),
    lambda: make_pipeline(SimpleImputer(strategy="most_frequent"), one_hot()),
    pre.TargetEncoder,
]
FINAL_MODELS = [*TREE_MODELS.values(), *[LogisticRegression, RidgeClassifier] * 4]


def random_case(seed):
    """Draw a table, a Pipeline fitted to it, and a threat."""
    rng = np.random.default_rng(seed)

    def pick(items):
        return items[rng.integers(len(items))]

    X, y = grid_data(pick([2, 2, 3]), gaps=pick([False, True]), seed=seed, n_rows=200)
    X["c"] = pd.cut(X["c"], [-7, -3, 0, 2, 7], labels=list("qpsr")).astype(
        pick([object, "category"])
    )
    X["d"] = X["d"] > 0
    branches = [(pick(CATEGORY_STEPS)(), ["c"]), (pick(["passthrough", "drop", one_hot()]), ["d"])]
    for columns in [["a"], ["b"], pick([["b", "a"], []])]:
        imputer = SimpleImputer(add_indicator=pick([False, True]))
        branches.append((make_pipeline(imputer, pick(NUMERIC_STEPS)()), columns))
    encode = make_column_transformer(*branches, sparse_threshold=0)
    model = make_pipeline(encode, pick(["passthrough", pre.StandardScaler()]), pick(FINAL_MODELS)())
    is_discrete = seed % 2 == 0
    moves = [Absolute(1, integer=True), Absolute(0, 3, integer=True), Relative(0.5, integer=True)]
    if not is_discrete:
        moves += [Absolute(0.75), Absolute(2, 0.1), Relative(0.3)] * 2
    rules = {name: pick([*moves, AnyOf([-2, 3])]) for name in "ab"}
    rules |= pick([{}, {"c": AnyOf()}, {"c": AnyOf(["p"]), "d": AnyOf()}])
    threat = ThreatModel(0, features=rules, attacked_classes=pick([None, None, [1]]))
    return model.fit(X, y), X, y, threat, is_discrete


@pytest.mark.parametrize("seed", range(30))
def test_random_pipelines_have_no_false_proof(seed):
    model, reference, y, threat, is_discrete = random_case(seed)
    X, y = reference[:50], y[:50]
    certificate = certify(model, X, y, threat, reference=reference)
    survives = brute_force(model, X, y, threat, reference)
    assert_valid(certificate, model, X, y, threat, reference)
    assert not (certificate.robust & ~survives).any()
    if is_discrete:
        assert not (certificate.broken & survives).any()
    if not hasattr(model[-1], "coef_"):
        assert not certificate.undecided.any()
    if seed < 10:
        attack = RandomSearch(model, threat, n_queries=20, random_state=0).fit(reference)
        clean = model.predict(X) == y
        attacked = clean & (model.predict(attack.transform(X, y)) == y)
        assert (certificate.robust <= attacked).all()


@pytest.mark.parametrize("make", [xgboost, lightgbm, TREE_MODELS["forest"], LogisticRegression])
def test_sparse_features(make, loans):
    X, y = loans[0], (loans[1] == "bad").to_numpy(int)
    X = X.assign(months=X["months"] // 6 - 5)  # XGBoost takes the zeros for missing cells
    encode = make_column_transformer(
        (pre.OneHotEncoder(), ["purpose", "owner"]), ("passthrough", ["months"]), sparse_threshold=1
    )
    model = make_pipeline(encode, make()).fit(X, y)
    threat = ThreatModel(
        0, features={"months": Absolute(1, integer=True), "purpose": AnyOf(["car"])}
    )
    assert_exact(certify(model, X, y, threat, reference=X), model, X, y, threat)


@pytest.mark.parametrize("final", [DecisionTreeClassifier(random_state=0), LogisticRegression()])
def test_one_hot_columns_are_not_a_box(final):
    X = pd.DataFrame({"kind": list("pqr") * 20})
    y = np.tile([1, 1, 0], 20)
    model = make_pipeline(pre.OneHotEncoder(sparse_output=False), final).fit(X, y)
    if hasattr(final, "coef_"):
        final.coef_[:], final.intercept_[:] = [2, 2, 0], -1
    else:
        final.fit(np.vstack([np.eye(3), np.zeros(3)]), [1, 1, 0, 0])
    assert final.predict([[0, 0, 0]]) == 0  # inside the box around p and q, but no category
    threat = ThreatModel(0, features={"kind": AnyOf(["p", "q"])})
    np.testing.assert_array_equal(certify(model, X, y, threat).robust, y == 1)


@pytest.mark.parametrize(
    ("branch", "weights", "offset", "low", "high"),
    [
        (pre.Binarizer(threshold=2), [1, -10], -1.5, 0, 4),  # wrong from 1.5 to 2 alone
        (pre.FunctionTransformer(np.exp), [3, -1], 0, 0, 4),
        (
            make_pipeline(pre.FunctionTransformer(np.exp), SimpleImputer(missing_values=-1)),
            [3, -1],
            0,
            0,
            4,
        ),
    ],
)
def test_a_margin_that_peaks_inside_the_region(branch, weights, offset, low, high):
    X, y = pd.DataFrame({"x": [0.0, 4.0]}), np.array([0, 1])
    model = make_pipeline(make_union("passthrough", branch), LogisticRegression()).fit(X, y)
    model[-1].coef_[:], model[-1].intercept_[:] = weights, offset
    threat = ThreatModel(0, features={"x": Absolute(0, 4)})
    assert not model.predict(X).any() and not brute_force(model, X[:1], y[:1], threat)[0]
    assert not certify(model, X[:1], y[:1], threat).robust[0]


def test_an_encoder_that_gives_nan_for_unseen_numbers():
    X, y = pd.DataFrame({"x": [0.0] * 9 + [5.0] * 3}), np.repeat([0, 1], [9, 3])
    encoder = pre.OrdinalEncoder(handle_unknown="use_encoded_value", unknown_value=np.nan)
    model = make_pipeline(encoder, DecisionTreeClassifier()).fit(X, y)
    assert certify(model, X[:1] + 2, y[:1], ThreatModel(1, scale="absolute")).robust[0]


@pytest.mark.parametrize("dtype", ["float32", "int8"])
@pytest.mark.parametrize("final", [TREE_MODELS["forest"], LogisticRegression])
def test_steps_that_compute_in_a_narrow_dtype(dtype, final):
    X, y = grid_data()
    X = (X + 9).astype(dtype)
    model = make_pipeline(pre.FunctionTransformer(np.log), final()).fit(X, y)
    threat = ThreatModel(0, features=dict.fromkeys("ab", Absolute(1, integer=True)))
    certificate = certify(model, X, y, threat)
    assert_exact(certificate, model, X, y, threat)
    assert certificate.X_adv.dtypes.equals(X.dtypes)


def test_pandas_output_and_polars_input(loans):
    polars = pytest.importorskip("polars")
    X, y = loans[0].drop(columns=["region", "age"]), loans[1].to_numpy(str)
    encode = make_column_transformer((one_hot(), ["purpose"]), remainder="passthrough")
    select = make_column_transformer(("drop", [0]), remainder=pre.StandardScaler())
    model = make_pipeline(encode, select, TREE_MODELS["forest"]()).set_output(transform="pandas")
    threat = ThreatModel(0, features={"months": Absolute(3, integer=True), "purpose": AnyOf()})
    expected = certify(model.fit(X, y), X, y, threat, reference=X)
    assert_exact(expected, model, X, y, threat)
    frame = polars.from_pandas(X)
    model.set_output(transform="default").fit(frame, y)
    certificate = certify(model, frame, y, threat, reference=frame)
    np.testing.assert_array_equal(certificate.robust, expected.robust)
    assert certificate.X_adv.schema == frame.schema


def test_an_unseen_category_is_treated_as_the_pipeline_treats_it(loans):
    X, y = loans[0].astype({"purpose": str}), loans[1]
    seen = X["purpose"] != "study"
    model = credit_pipeline(TREE_MODELS["forest"](), X[seen], y[seen])
    threat = ThreatModel(0, features={"purpose": AnyOf()})
    assert_exact(certify(model, X, y, threat, reference=X[seen]), model, X, y, threat, X[seen])


def test_moves_that_a_step_cannot_take_are_refused_by_column():
    X, y = grid_data()
    model = make_pipeline(pre.FunctionTransformer(np.log), DecisionTreeClassifier()).fit(X + 7, y)
    with pytest.raises(ValueError, match=r"column 'a'.*undefined"):
        certify(model, X + 7, y, ThreatModel(2, scale="absolute"))
    assert certify(model, X + 7, y, ThreatModel(2, scale="absolute", bounds=(1, None))).lower > 0
    model = make_pipeline(pre.OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
    with pytest.raises(ValueError, match=r"column 'a'.*AnyOf"):
        certify(model, X, y, ThreatModel(2, scale="absolute"))
    with pytest.raises(ValueError, match="column 'a'"):
        certify(model, X, y, ThreatModel(0, features={"a": Absolute(1, integer=True)}))


@pytest.mark.parametrize("final", [DecisionTreeClassifier(), LogisticRegression(C=100)])
@pytest.mark.parametrize("seed", [0, 3, 5])
def test_bins_that_round_their_input_to_float32(seed, final):
    X = pd.DataFrame({"x": np.random.default_rng(seed).random(400)})
    step = bins("onehot-dense", 8).set_params(dtype=np.float32)
    y = step.fit_transform(X).argmax(axis=1) % 3 == 0
    model = make_pipeline(step, final).fit(X, y)
    for budget in (0.03, 0.14):
        threat = ThreatModel(0, features={"x": Absolute(budget)})
        certificate, truth = (
            certify(model, X, y, threat),
            brute_force(model, X, y, threat, step=0.02),
        )
        np.testing.assert_array_equal(certificate.robust, truth)
        np.testing.assert_array_equal(certificate.broken, ~truth)


@pytest.mark.parametrize("step", [pre.StandardScaler(), "passthrough"])
def test_a_column_that_the_pipeline_lacks_is_named(loans, step):
    X, y = loans[0][["amount", "months", "owner"]], loans[1]
    columns = make_column_transformer((step, ["amount", "owner"]))
    model = make_pipeline(columns, LogisticRegression()).fit(X, y)
    fewer = X.drop(columns="amount")
    with pytest.raises(ValueError, match=r"missing.*amount"):
        certify(model, fewer, y, 0.1, reference=fewer)


@pytest.mark.filterwarnings("ignore:pandas.DataFrame with sparse columns")
def test_sparse_columns_give_the_verdicts_of_dense_ones(loans):
    X, y = loans[0][["amount", "months", "owner"]], loans[1]
    thin = X.astype({"months": "Sparse[int64]", "owner": "Sparse[bool]"})
    model = LogisticRegression(max_iter=1000).fit(X, y)
    threat = ThreatModel(0, features={"months": Absolute(6, integer=True), "owner": AnyOf()})
    found, expected = (certify(model, rows, y, threat, reference=rows) for rows in [thin, X])
    assert found.X_adv.dtypes.equals(thin.dtypes)
    assert not expected.X_adv.equals(X)
    np.testing.assert_array_equal(found.robust, expected.robust)
    np.testing.assert_array_equal(found.X_adv.to_numpy(float), expected.X_adv.to_numpy(float))
