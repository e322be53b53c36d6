"""
Ranking against proof
=====================

A lender wants two things of a model: that it ranks honest applicants well, and that a defaulter
cannot talk their way past it. LightGBM does the first. This example shows how much of that each
robust learner gives up for the second. The recall is proven: no allowed lie gets those defaulters
accepted. Recall alone can be bought by refusing everyone, so the legend also gives the share of
good applicants that each model accepts.
"""

# %%
import matplotlib.pyplot as plt
from lightgbm import LGBMClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.datasets import make_loans
from skrobust.ensemble import (
    CoEvoForestClassifier,
    RobustBoostingClassifier,
    RobustForestClassifier,
)
from skrobust.neural_network import D1Classifier, NetClassifier
from skrobust.threat import Absolute, Relative
from skrobust.tree import CoEvoRDTClassifier, MetaSilvaeClassifier, RobustTreeClassifier

X, y = make_loans(4000, random_state=0)
X, y = X.select_dtypes("number"), y == "default"
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
lies = {"income": Relative(0.4), "instalment": Relative(0.2), "years_employed": Absolute(3)}
threat = ThreatModel(0, features=lies, attacked_classes=[True])
shared = {"class_weight": "balanced", "random_state": 0}


def measure(model):
    """Return the AUC, the proven recall, and the share of good applicants that are accepted."""
    model.fit(X_train, y_train)
    proof = certify(model, X_test[y_test], y_test[y_test], threat, reference=X_train, time_limit=3)
    auc = roc_auc_score(y_test, model.predict_proba(X_test)[:, 1])
    return auc, proof.lower, model.score(X_test[~y_test], y_test[~y_test])


# %%
# The models are smaller than their defaults, to keep the example quick. The risk in this made-up
# table is smooth, which suits networks; the manual's benchmarks compare the learners on real ones.
network = {"training": "certified", "threat": threat, "max_epochs": 5, "hidden_layer_sizes": (32,)}
boosting = {"n_estimators": 40, "max_leaf_nodes": 8, **shared}
models = {
    "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1, n_estimators=40, num_leaves=8, **shared),
    "FPRDT": RobustTreeClassifier(threat, max_depth=5, **shared),
    "Meta Silvae": MetaSilvaeClassifier(threat, max_generations=20, **shared),
    "CoEvoRDT": CoEvoRDTClassifier(threat, max_generations=10, local_search=0.1, **shared),
    "bagged forest": RobustForestClassifier(threat, 11, max_depth=5, **shared),
    "coevolved forest": CoEvoForestClassifier(threat, n_estimators=3, max_generations=5, **shared),
    "certified network": NetClassifier(**network, **shared),
    "certified D1 network": D1Classifier(**network, **shared),
    "robust boosting": RobustBoostingClassifier(threat, **boosting),
}
figure, ax = plt.subplots(figsize=(9, 4.5), layout="constrained")
for (name, model), marker in zip(models.items(), "Xsv^DP<>o", strict=True):
    auc, recall, accepted = measure(model)
    points = ax.scatter(recall, auc, marker=marker, s=80, label=f"{name} ({accepted:.0%})")

# ``clean_weight`` moves robust boosting along a curve.
weights = [0, 0.3, 0.6, 0.9]
curve = [measure(RobustBoostingClassifier(threat, clean_weight=w, **boosting)) for w in weights]
aucs, recalls, _ = zip(*curve, strict=True)
ax.plot(recalls, aucs, ".-", color=points.get_facecolor()[0], label="clean_weight from 0 to 0.9")
ax.set(xlabel="proven recall of defaulters", ylabel="AUC on honest applicants")
figure.legend(loc="outside right upper", title="model (good applicants accepted)")
plt.show()
