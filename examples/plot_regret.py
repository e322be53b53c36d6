"""
Regret against accuracy
=======================

Adversarial accuracy asks how a tree does in its worst case. Regret asks how much better a tree
fitted to that case would have done. The two often agree, but not always. The accuracy here is
proven; the regret is the greatest that a search found.
"""

# %%
import matplotlib.pyplot as plt
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from skrobust.metrics import make_certified_scorer, make_regret_scorer
from skrobust.tree import CoEvoRDTClassifier, MetaSilvaeClassifier, RobustTreeClassifier

X, y = make_classification(800, 6, n_informative=4, n_classes=3, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.5, random_state=0)
threat = 0.05
# Short searches keep the example quick.
quick = {"max_generations": 10, "local_search": 0.3, "random_state": 0}
models = {
    "CART, depth 4": DecisionTreeClassifier(max_depth=4, random_state=0),
    "RIGDT-h, depth 4": RobustTreeClassifier(threat, "rigdt", 4),
    "GROOT, depth 4": RobustTreeClassifier(threat, "groot", 4),
    "FPRDT": RobustTreeClassifier(threat),
    "Meta Silvae": MetaSilvaeClassifier(threat, max_generations=20, random_state=0),
    "CoEvoRDT for accuracy": CoEvoRDTClassifier(threat, **quick),
    "CoEvoRDT for regret": CoEvoRDTClassifier(threat, "max_regret", **quick),
}
proven = make_certified_scorer(threat, reference=X_train)
negated_regret = make_regret_scorer(threat, reference=X_train, n_perturbations=10)

# %%
figure, ax = plt.subplots(figsize=(7, 4.5), layout="constrained")
for (name, model), marker in zip(models.items(), "sv^DPo*", strict=True):
    model.fit(X_train, y_train)
    point = proven(model, X_test, y_test), -negated_regret(model, X_test, y_test)
    ax.scatter(*point, label=name, marker=marker, s=80, alpha=0.8)
ax.set(xlabel="proven adversarial accuracy (higher is better)", ylabel="max regret found")
ax.legend()
plt.show()
