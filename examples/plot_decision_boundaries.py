"""
Decision boundaries of CART and CoEvoRDT
========================================

CART draws thin slivers around single rows, and an attacker needs only a small step to reach one.
A robust tree keeps its boundaries away from the rows. All accuracies here are proven.
"""

# %%
import matplotlib.pyplot as plt
from matplotlib.patches import Rectangle
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.model_selection import train_test_split
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.ensemble import CoEvoForestClassifier
from skrobust.tree import CoEvoRDTClassifier, plot_tree

X, y = make_moons(700, noise=0.25, random_state=0)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=250, random_state=0)
threat = ThreatModel(0.12, scale="absolute")
models = {
    "CART": DecisionTreeClassifier(random_state=0),
    "CoEvoRDT": CoEvoRDTClassifier(threat, random_state=0),
    "Island forest": CoEvoForestClassifier(threat, random_state=0),
}

# %%
# A box marks each test row that is right when clean, but that the attacker can take across.
figure, axes = plt.subplots(1, 3, figsize=(12, 3.6), sharey=True, layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    model.fit(X_train, y_train)
    certificate = certify(model, X_test, y_test, threat)
    DecisionBoundaryDisplay.from_estimator(
        model, X, response_method="predict", grid_resolution=300, eps=0.2, cmap="coolwarm",
        alpha=0.25, ax=ax,
    )  # fmt: skip
    ax.scatter(*X_test.T, c=y_test, cmap="coolwarm", s=10)
    for row in X_test[certificate.broken & (model.predict(X_test) == y_test)]:
        side = 2 * threat.epsilon
        ax.add_patch(Rectangle(row - threat.epsilon, side, side, fill=False, linewidth=0.6))
    ax.set_title(f"{name}: {model.score(X_test, y_test):.2f} clean, {certificate.lower:.2f} proven")

# %%
# The robust tree is also small enough to read.
plot_tree(models["CoEvoRDT"], precision=2)
plt.show()
