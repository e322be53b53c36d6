"""
A credit Pipeline under a threat in plain units
===============================================

Bad applicants may misstate the amount by 10% and the duration by six months, and name any purpose.
They cannot change their age, or what they own. How many of them does a model still turn down?
``certify`` answers exactly, on the raw table, through imputers, scalers and encoders.
"""

# %%
# A made-up table of loans, with categories and gaps.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.threat import Absolute, AnyOf, Relative
from skrobust.tree import RobustTreeClassifier

rng, n = np.random.default_rng(0), 3000
X = pd.DataFrame(
    {
        "amount": rng.lognormal(8, 0.7, n).astype(int),
        "months": rng.integers(12, 61, n),
        "age": np.where(rng.random(n) < 0.1, np.nan, rng.integers(19, 70, n)),
        "purpose": pd.Categorical(rng.choice(["car", "home", "study", "travel"], n)),
        "owns_home": rng.random(n) < 0.4,
    }
)
risk = (
    np.log(X["amount"] / 3000)
    + (X["months"] - 36) / 18
    - (X["age"].fillna(40) - 40) / 25
    + 1.0 * (X["purpose"] == "travel")
    - 1.5 * X["owns_home"]
)
y = np.where(risk + rng.normal(0, 0.5, n) > 0, "bad", "good")
X_train, X_test, y_train, y_test = train_test_split(X, y, random_state=0)

# %%
# The threat speaks of the raw columns. Those without a rule move by ``epsilon``, here 0.
threat = ThreatModel(
    0,
    attacked_classes=["bad"],
    features={
        "amount": Relative(0.1, integer=True),
        "months": Absolute(6, integer=True),
        "purpose": AnyOf(),
    },
)


def pipeline(classifier):
    numbers = make_pipeline(SimpleImputer(), StandardScaler())
    encode = make_column_transformer(
        (numbers, ["amount", "months", "age"]), remainder=OneHotEncoder()
    )
    return make_pipeline(encode, classifier)


models = {
    "Logistic regression": pipeline(LogisticRegression()),
    "Random forest": pipeline(RandomForestClassifier(random_state=0)),
    "Gradient boosting": pipeline(GradientBoostingClassifier(random_state=0)),
    "Robust tree": RobustTreeClassifier(threat, random_state=0),
}
certificates = {
    name: certify(model.fit(X_train, y_train), X_test, y_test, threat, reference=X_train)
    for name, model in models.items()
}
for name, certificate in certificates.items():
    print(f"{name:20} {certificate}")

# %%
# No row is undecided, so the figures are exact. The robust tree, trained against this threat,
# stops more cheats, and pays for it by turning down more good applicants.
is_bad = y_test == "bad"
shares = pd.DataFrame(
    {
        name: {
            "Good, accepted": certificates[name].robust[~is_bad].mean(),
            "Bad and honest, turned down": (model.predict(X_test)[is_bad] == "bad").mean(),
            "Bad and cheating, turned down (proven)": certificates[name].robust[is_bad].mean(),
        }
        for name, model in models.items()
    }
).T
ax = shares.plot.bar(rot=0, width=0.8, figsize=(8, 4.5), ylim=(0, 1), ylabel="Share of applicants")
for bars in ax.containers:
    ax.bar_label(bars, fmt="%.2f")
ax.legend(loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3, frameon=False, fontsize="small")
plt.tight_layout()
plt.show()

# %%
# Each broken row comes with a valid application that the Pipeline accepts. Here are the cells that
# some applicants would change to get past the forest.
certificate = certificates["Random forest"]
cheats = certificate.broken & (models["Random forest"].predict(X_test) == y_test)
X_test[cheats].compare(certificate.X_adv[cheats], result_names=("true", "stated")).head(8)
