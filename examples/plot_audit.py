"""
Audit credit models under a threat in plain units
=================================================

Applicants who would be refused can shade the amount by 10%, the term by six months, and name any
purpose. They cannot change their age. How many of them does each model still catch?
"""

# %%
# A made-up table of loans, with categories and gaps
# --------------------------------------------------
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skrobust import ThreatModel
from skrobust.audit import RobustnessCurveDisplay, audit
from skrobust.drift import AffineDrift
from skrobust.threat import Absolute, AnyOf, Fixed, Relative

rng = np.random.default_rng(0)
n = 1200
X = pd.DataFrame(
    {
        "amount": rng.lognormal(8, 0.6, n).round(),
        "months": rng.integers(6, 60, n),
        "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(19, 70, n)),
        "purpose": rng.choice(["car", "home", "study", "travel"], n),
    }
)
risk = np.log(X["amount"] / 3000) + (X["months"] - 40) / 15 + 0.8 * (X["purpose"] == "travel")
y = np.where(risk - (X["age"].fillna(45) - 45) / 20 + rng.normal(0, 0.4, n) > 0, "bad", "good")
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)


def fitted(classifier):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    columns = make_column_transformer((OneHotEncoder(), ["purpose"]), remainder=numbers)
    return make_pipeline(columns, classifier).fit(X_train, y_train)


models = {
    "logistic": fitted(LogisticRegression()),
    "forest": fitted(RandomForestClassifier(30, max_depth=6, random_state=0)),
    "naive Bayes": fitted(GaussianNB()),
}

# %%
# The audit
# ---------
# The threat speaks of the raw columns. Naive Bayes cannot be certified, so it has attacked figures
# only. ``report.to_html("audit.html")`` saves this page.
threat = ThreatModel(
    0,
    attacked_classes=["bad"],
    features={
        "amount": Relative(0.1),
        "months": Absolute(6, integer=True),
        "purpose": AnyOf(),
        "age": Fixed(),
    },
)
report = audit(models, X_test, y_test, threat, reference=X_train, verbose=0)
report  # noqa: B018

# %%
# Accuracy hides how much of the loss falls on one class. Recall shows it.
report.plot()

# %%
# Stronger attackers and drifts
# -----------------------------
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
inflation = AffineDrift(1.5, 0, columns=["amount"])
for name in ["logistic", "forest"]:
    for change, ax in [(threat, left), (inflation, right)]:
        RobustnessCurveDisplay.from_estimator(
            models[name], X_test, y_test, change, reference=X_train, name=name, ax=ax
        )
left.set_title("Applicants cheat")
right.set_title("Amounts rise by 50% per unit of severity")
plt.show()
