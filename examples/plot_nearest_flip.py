"""
How little would it take?
=========================

For each declined applicant, ``nearest_flip`` finds the least change that gets the loan approved,
and proves that no smaller one does. A decision that a 1% higher income would reverse deserves a
second look. One that nothing within the threat reverses does not.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import train_test_split

from skrobust import ThreatModel
from skrobust.certify import nearest_flip
from skrobust.datasets import make_loans
from skrobust.threat import Absolute, AnyOf, Cost, Relative

X_train, X_test, y_train, _ = train_test_split(*make_loans(2000), random_state=0)
model = HistGradientBoostingClassifier(max_iter=50, max_leaf_nodes=8).fit(X_train, y_train)
declined = X_test[model.predict(X_test) == "default"]

# %%
# The smallest exaggeration
# -------------------------
# The measure "scale" is a factor on the threat's moves. Here a factor of 0.1 means an income and a
# length of employment that are each overstated by 5%.
moves = {"income": Relative(0, 0.5), "years_employed": Relative(0, 0.5)}
by_scale = nearest_flip(model, declined, ThreatModel(0, features=moves))
by_scale.to_frame().head(8)

# %%
# The cheapest lie
# ----------------
# Lies differ in how hard they are to back up. Give each a price, and ask for the least total.
priced = ThreatModel(
    0,
    features={
        "income": Relative(0, 0.5),
        "years_employed": Absolute(0, 5, integer=True),
        "housing": AnyOf(),
    },
    costs={
        "income": Cost(fixed=20, per_unit=0.05),
        "years_employed": Cost(per_unit=10),
        "housing": Cost(fixed=80),
    },
)
by_cost = nearest_flip(model, declined, priced, measure="cost", reference=X_train)
by_cost.to_frame().head(8)

# %%
# The model's own confidence is a poor guide: applicants with the same probability of default need
# very different changes. Those whom no change helps are drawn as crosses at the top.
risk = model.predict_proba(declined)[:, 1]
_, axes = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
panels = {"Least exaggeration (%)": 50 * by_scale.upper, "Least cost": by_cost.upper}
for ax, (label, needed) in zip(axes, panels.items(), strict=True):
    flips = np.isfinite(needed)
    ax.scatter(risk[flips], needed[flips], s=14)
    ax.scatter(risk[~flips], np.full(np.sum(~flips), 1.1 * needed[flips].max()), marker="x")
    ax.set(xlabel="Probability of default", ylabel=label)
plt.show()
