"""
Following a drift with D2
=========================

A D2 network reads bin numbers, and can take its cut-points anew from the rows that it is asked
about. That undoes a drift that keeps the order of values. It also does harm when the rows have not
drifted, but are few or of one class. The default, ``test_bins="auto"``, tells these cases apart.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from skrobust.drift import AffineDrift, NonMonotonicDrift
from skrobust.neural_network import D2Classifier

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, test_size=0.4, stratify=y, random_state=0)
model = D2Classifier(random_state=0).fit(X_train, y_train)

drifted = AffineDrift(1.5, 0).fit(X_train).transform(X_test)
folded = NonMonotonicDrift().fit(X_train).transform(X_test)
calls = {
    "Clean rows": [X_test],
    "Clean, one row\nper call": [X_test.iloc[[row]] for row in range(len(X_test))],
    "Clean, one class\nper call": [rows for _, rows in X_test.groupby(y_test)],
    "All columns\ntimes 1.5": [drifted],
    "A drift that\nbreaks order": [folded],
}


def accuracy(test_bins, batches):
    model.set_params(test_bins=test_bins)
    right = [model.predict(rows) == y_test[rows.index] for rows in batches]
    return np.concatenate(right).mean()


scores = pd.DataFrame(
    {
        test_bins: {case: accuracy(test_bins, batches) for case, batches in calls.items()}
        for test_bins in ["train", "batch", "auto"]
    }
)
_, ax = plt.subplots(figsize=(9, 4), layout="constrained")
scores.plot.bar(ax=ax, rot=0, width=0.75, ylabel="Accuracy", ylim=(0, 1))
ax.legend(title="test_bins", loc="upper left", bbox_to_anchor=(1, 1))
plt.show()

# %%
# No setting undoes the last drift, and fresh cut-points make it worse.
#
# The model can say which columns it re-binned:
partly = X_test.assign(**{"worst area": 2 * X_test["worst area"]})
print(list(X.columns[model.rebinned_columns(partly)]))

# %%
# One row shows no drift. To serve drifted rows singly, take the cut-points once from a sample.
adapted = model.adapt(drifted[:100])
singly = [adapted.predict(drifted.iloc[[row]])[0] for row in range(100, len(drifted))]
print(f"Accuracy on single drifted rows: {np.mean(singly == y_test[100:]):.2f}")
