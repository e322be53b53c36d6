"""
Audit credit models under a threat in plain units
=================================================

Applicants who would be refused can shade the amount by 10% and their income by 20%, and name any
purpose. They cannot change anything else. How many of them does each model still catch?
"""

# %%
# A made-up table of loans, with categories and gaps
# --------------------------------------------------
import matplotlib.pyplot as plt
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skrobust import ThreatModel
from skrobust.audit import RobustnessCurveDisplay, audit
from skrobust.datasets import make_loans
from skrobust.drift import InflationDrift
from skrobust.threat import AnyOf, Relative

X_train, X_test, y_train, y_test = train_test_split(*make_loans(1000), random_state=0)


def fitted(classifier):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["housing", "purpose"]), remainder=numbers)
    return make_pipeline(columns, classifier).fit(X_train, y_train)


models = {
    "logistic": fitted(LogisticRegression(class_weight="balanced")),
    "forest": fitted(
        RandomForestClassifier(20, max_depth=5, class_weight="balanced", random_state=0)
    ),
}

# %%
# The audit
# ---------
# The threat speaks of the raw columns, and the proofs see through each Pipeline.
# ``report.to_html("audit.html")`` saves this page.
threat = ThreatModel(
    0,
    attacked_classes=["default"],
    features={"amount": Relative(0.1), "income": Relative(0.2), "purpose": AnyOf()},
    derived={"instalment": "amount / months"},
)
report = audit(models, X_test, y_test, threat, reference=X_train, verbose=0)
report  # noqa: B018

# %%
# Accuracy hides how much of the loss falls on one class. Recall shows it.
report.plot()

# %%
# Stronger attackers and drifts
# -----------------------------
# Weights of 1 for defaulters and 0 for the others turn a curve of accuracy into one of recall.
shared = {"reference": X_train, "levels": [0, 0.5, 1, 2], "sample_weight": y_test == "default"}
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
inflation = InflationDrift(0.2, columns=["income"])
for name, model in models.items():
    for change, ax in [(threat, left), (inflation, right)]:
        RobustnessCurveDisplay.from_estimator(
            model, X_test, y_test, change, name=name, ax=ax, **shared
        )
left.set(title="Applicants cheat", ylabel="Recall of defaulters")
right.set(title="Incomes rise by 20% per unit of severity", ylabel="Recall of defaulters")
plt.show()
