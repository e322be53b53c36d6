"""Draw the picture of the README and the front page: ``python doc/make_picture.py``."""

from pathlib import Path

import matplotlib.pyplot as plt
from matplotlib.colors import ListedColormap
from sklearn.datasets import make_moons
from sklearn.inspection import DecisionBoundaryDisplay
from sklearn.tree import DecisionTreeClassifier

from skrobust import ThreatModel
from skrobust.certify import certify
from skrobust.tree import CoEvoRDTClassifier

COLOURS = ListedColormap(["#1f6fb2", "#e08a1e"])

X, y = make_moons(600, noise=0.25, random_state=0)
X_test, y_test = make_moons(300, noise=0.25, random_state=1)
threat = ThreatModel(0.15, scale="absolute")
models = {
    "Unpruned CART": DecisionTreeClassifier(random_state=0),
    "CoEvoRDT": CoEvoRDTClassifier(threat, random_state=0),
}

figure, axes = plt.subplots(1, 2, figsize=(10, 3.9), layout="constrained")
for ax, (name, model) in zip(axes, models.items(), strict=True):
    proof = certify(model.fit(X, y), X_test, y_test, threat)
    DecisionBoundaryDisplay.from_estimator(
        model, X_test, response_method="predict", grid_resolution=500, eps=0.1, ax=ax,
        plot_method="pcolormesh", cmap=COLOURS, alpha=0.18,
    )  # fmt: skip
    for rows, marker, size in [(proof.robust, "o", 10), (proof.broken, "x", 30)]:
        ax.scatter(*X_test[rows].T, c=COLOURS(y_test[rows]), marker=marker, s=size)
    title = f"{name}: clean {model.score(X_test, y_test):.2f}, proven {proof.lower:.2f}"
    ax.set(title=title, xticks=[], yticks=[])
figure.supxlabel(
    f"Test rows may move by {threat.epsilon} on both axes. Dots are proven safe; "
    "crosses are wrong, or can be made wrong.",
    fontsize="medium",
)
figure.savefig(Path(__file__).parent / "_static" / "boundaries.png", dpi=110)
