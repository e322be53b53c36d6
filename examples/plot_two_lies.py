"""
A lender on whom two lies are tried
===================================

An applicant who would be declined changes at most two answers. The lender computes the instalment
from the amount and the term, so it follows them. How many defaulters are still caught, and which
answer should the lender check first?
"""

# %%
# A model of made-up loans. It declines from a probability of default of 0.3.
import matplotlib.pyplot as plt
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from skrobust import ThreatModel
from skrobust.audit import RobustnessCurveDisplay, WorstCaseCurveDisplay, audit
from skrobust.datasets import make_loans
from skrobust.threat import Absolute, AnyOf, Relative

X_train, X_test, y_train, y_test = train_test_split(*make_loans(), random_state=0)
model = HistGradientBoostingClassifier(max_iter=50, max_leaf_nodes=8).fit(X_train, y_train)

threat = ThreatModel(
    0,
    attacked_classes=["default"],
    features={
        "amount": Relative(0.2),
        "months": AnyOf(),
        "income": Relative(0, 0.25),
        "years_employed": Absolute(0, 3, integer=True),
        "purpose": AnyOf(),
    },
    derived={"instalment": "amount / months"},
    max_changes=2,
)
print(threat)

# %%
# The audit proves how far recall falls. In its examples, the instalment changes with the amount or
# the term, and is not counted as a lie.
report = audit(model, X_test, y_test, threat, reference=X_train, threshold=0.3, verbose=0)
print(*report.findings, sep="\n")
report.to_frame("examples")

# %%
# Why the formula matters
# -----------------------
# A threat that leaves the instalment where it is makes the model look safer than it is. Weights of
# 1 for defaulters and 0 for the others turn the curve of accuracy into one of recall.
_, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
threats = {"instalment follows": threat, "instalment stays": clone(threat).set_params(derived=None)}
for name, lies in threats.items():
    RobustnessCurveDisplay.from_estimator(
        model,
        X_test,
        y_test,
        lies,
        reference=X_train,
        measure="changes",
        threshold=0.3,
        sample_weight=y_test == "default",
        name=name,
        ax=left,
    )
left.set(title="Each further lie gains less", ylabel="Recall of defaulters")
WorstCaseCurveDisplay.from_estimator(
    model, X_test, y_test, threat, reference=X_train, name="boosting", ax=right
)
right.set_title("Two lies, at every cut-off")
plt.show()
