"""
Coevolution and the equilibrium over time
=========================================

In the published algorithm, trees and perturbations take turns. The best tree's fitness rises on
the trees' turn, and can fall on the perturbations'. It counts the rows that are right under every
perturbation found so far, so it is never below the tree's proven accuracy. With best responses,
fitness is exact, and widening the last tree's margins can only add to it.
"""

# %%
import matplotlib.pyplot as plt
from sklearn.datasets import load_wine

from skrobust.metrics import adversarial_accuracy
from skrobust.tree import CoEvoRDTClassifier

X, y = load_wine(return_X_y=True)
settings = {
    "threat": 0.08,
    "n_trees": 60,
    "n_perturbations": 60,
    "switch_every": 10,
    "max_generations": 100,
    "patience": None,
    "random_state": 0,
}
# Both start from random trees, so that the coevolution does all of the work.
models = {
    "Published": CoEvoRDTClassifier.published(**settings),
    "With best responses": CoEvoRDTClassifier(
        **settings, init_trees=None, local_search=0, size_penalty=0
    ),
}

# %%
figure, axes = plt.subplots(2, 2, figsize=(10, 6), sharex=True, sharey="row", layout="constrained")
for (top, bottom), (name, model) in zip(axes.T, models.items(), strict=True):
    history = model.fit(X, y).history_.set_index("generation")
    top.plot(history["best_fitness"], label="best tree's fitness")
    top.plot(history["game_value"], label="value of the game")
    proven = adversarial_accuracy(model, X, y, model.threat, reference=X)
    top.axhline(proven, color="black", linestyle=":", label="final tree, proven (training rows)")
    top.set_title(name)
    bottom.plot(history["tree_support"], label="trees", color="C2")
    bottom.plot(history["perturbation_support"], label="perturbations", color="C3")
    bottom.set_xlabel("generation (grey: the perturbations' turn)")
    for ax in (top, bottom):
        turn = history["population"] == "perturbations"
        ax.fill_between(history.index, 0, 1, turn, color="0.92", transform=ax.get_xaxis_transform())
for ax, label in zip(axes[:, 0], ["accuracy", "members of the equilibrium"], strict=True):
    ax.set_ylabel(label)
    ax.legend()
plt.show()

# %%
# The last equilibrium is a mixture of trees that can each be used on its own.
equilibrium = models["Published"].equilibrium_
for tree, weight in zip(equilibrium.trees, equilibrium.tree_weights, strict=True):
    print(f"weight {weight:.2f}: {tree.get_n_leaves()} leaves, clean {tree.score(X, y):.2f}")
