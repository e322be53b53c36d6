"""Threats on raw columns, through Pipelines, against brute force."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
from sklearn import preprocessing as pre
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline, make_union
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.datasets import load_dataset
from skrobust.threat import Absolute, AnyOf, Relative
from tests.certify.oracle import assert_exact, assert_valid, brute_force
from tests.victim.models import TREE_MODELS, grid_data, lightgbm, xgboost
from tests.victim.steps import bins, encoders, engine, one_hot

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


WHOLE_STEPS = ThreatModel(0, features=dict.fromkeys("ab", Absolute(1, integer=True)))


@pytest.mark.parametrize("container", [lambda X: X.to_numpy(copy=True), pd.DataFrame.copy])
@pytest.mark.parametrize("step", [pre.StandardScaler(copy=False), pre.Binarizer(copy=False)])
def test_a_step_that_works_in_place_changes_no_rows(step, container):
    X, y = grid_data()
    model = make_pipeline(step, LogisticRegression()).fit(container(X), y)
    given = container(X)
    threat = ThreatModel(0, features=dict.fromkeys([0, 1], Absolute(1, integer=True)))
    certificate = certify(model, given, y, threat, reference=given)
    np.testing.assert_array_equal(given, X)
    model[0].set_params(copy=True)
    np.testing.assert_array_equal(certificate.robust, brute_force(model, X, y, WHOLE_STEPS))
    model[0].set_params(copy=False)


@pytest.mark.parametrize("final", [DecisionTreeClassifier(random_state=0), LogisticRegression()])
@pytest.mark.parametrize(
    ("fitted", "later"),
    [
        ([Decimal("0.1"), Decimal("0.2"), Decimal("0.7")],) * 2,
        ([2**53, 2**53 + 1, 2**53 + 3],) * 2,
        ([True, False, False], [1, 0, 0]),
    ],
)
def test_codes_that_are_not_plain_floats(fitted, later, final):
    X, y = grid_data()
    which = np.digitize(X["c"], [-2, 3])
    encode = make_column_transformer((one_hot(), ["code"]), ("passthrough", ["a"]))
    model = make_pipeline(encode, final).fit(X.assign(code=np.array(fitted)[which]), y)
    X = X.assign(code=np.array(later)[which])
    threat = ThreatModel(0, features={"code": AnyOf()})
    assert_exact(certify(model, X, y, threat, reference=X), model, X, y, threat)


def test_a_sparse_count_that_can_reach_zero_before_xgboost(loans):
    X, y = loans[0], (loans[1] == "bad").to_numpy(int)
    X = X.assign(months=X["months"] // 6 - 1)
    encode = make_column_transformer(
        (pre.OneHotEncoder(), ["purpose"]), ("passthrough", ["months"]), sparse_threshold=1
    )
    model = make_pipeline(encode, pre.StandardScaler(with_mean=False), xgboost()).fit(X, y)
    threat = ThreatModel(0, features={"months": Absolute(2, integer=True)})
    assert_exact(certify(model, X, y, threat, reference=X), model, X, y, threat)


@pytest.mark.parametrize("final", [TREE_MODELS["forest"], LogisticRegression])
@pytest.mark.parametrize("unknown", ["error", "ignore"])
@pytest.mark.parametrize("move", [Absolute(1, integer=True), Absolute(0.7)])
def test_an_encoder_of_float32_arithmetic(final, unknown, move):
    X, y = grid_data()
    X = X.astype("float32")
    codes = make_column_transformer(
        (pre.OneHotEncoder(handle_unknown=unknown), [1]), remainder="passthrough"
    )
    model = make_pipeline(pre.StandardScaler(), codes, final()).fit(X, y)
    threat = ThreatModel(0, features={"a": move, "b": AnyOf([-6, 5])})
    certificate = certify(model, X, y, threat, reference=X)
    assert certificate.X_adv.dtypes.equals(X.dtypes) and not certificate.undecided.any()
    assert_valid(certificate, model, X, y, threat)
    in_single = make_pipeline(pre.FunctionTransformer(lambda X: X.astype("float32")), model)
    assert 0 < certificate.robust.sum() == brute_force(in_single, X, y, threat).sum()


@pytest.mark.parametrize("final", [lightgbm, LogisticRegression])
def test_a_credit_pipeline_of_other_libraries(loans, final):
    X, y = loans[0].astype({"purpose": object}).fillna({"region": "?"}), loans[1]
    X["note"] = np.resize(["late fee", "paid on time", "late again"], len(X))
    rest = make_column_transformer(
        (TfidfVectorizer(), "note"),
        (make_pipeline(SimpleImputer(), pre.PolynomialFeatures(), pre.RobustScaler()), ["age"]),
        (pre.StandardScaler(), ["amount", "months", "purpose", "region"]),
    )
    model = make_pipeline(
        engine("outliers.Winsorizer", tail="both", fold=1, variables=["amount", "months"]),
        engine("encoding.RareLabelEncoder", tol=0.25, n_categories=2, variables=["purpose"]),
        encoders("WOEEncoder", cols=["purpose", "region"]),
        rest,
        final(),
    ).fit(X, y)
    threat = ThreatModel(0, features={"months": Absolute(4, integer=True), "purpose": AnyOf()})
    assert_exact(certify(model, X, y, threat, reference=X), model, X, y, threat)


@pytest.mark.parametrize("special", [0, "empirical"])
def test_a_scorecard(loans, special):
    optbinning = pytest.importorskip("optbinning")
    X, y = loans[0].astype({"purpose": object}), (loans[1] == "bad").to_numpy(int)
    names = ["purpose", "months", "age", "amount"]
    process = optbinning.BinningProcess(names, max_n_prebins=6, special_codes=[12, 40, 41, 55])
    card = optbinning.Scorecard(process, LogisticRegression())
    card.fit(X, y, metric_special=special, metric_missing=special)
    threat = ThreatModel(
        0, features={"months": Absolute(3, integer=True), "purpose": AnyOf(["car"])}
    )
    assert_exact(certify(card, X, y, threat, reference=X), card, X, y, threat)


@pytest.mark.parametrize("gap", [None, np.nan])
def test_a_blank_is_spelled_as_the_gaps_of_the_reference(gap):
    X = pd.DataFrame({"home": pd.Series(["own", "rent", gap] * 5, dtype=object)})
    y = X["home"].isna().to_numpy()
    model = make_pipeline(pre.OneHotEncoder(), DecisionTreeClassifier()).fit(X, y)
    found = certify(model, X[~y], y[~y], ThreatModel(0, erasable=["home"]), reference=X)
    assert found.broken.all() and model.predict(found.X_adv).all()
