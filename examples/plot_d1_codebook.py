"""
What a D1 codebook learns
=========================

A D1 network replaces each number by the index of its nearest code. The codes settle where the data
are, so the cut-points between them differ from column to column, and from search to search.
"""

# %%
# We fit one network per search, on three unscaled columns.
import matplotlib.pyplot as plt
from sklearn.datasets import load_breast_cancer
from sklearn.model_selection import train_test_split

from skrobust.certify import certify
from skrobust.neural_network import D1Classifier

X, y = load_breast_cancer(return_X_y=True, as_frame=True)
X = X[["worst area", "worst concave points", "mean texture"]]
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)

figure = plt.figure(figsize=(9, 5), layout="constrained")
for panel, search in zip(figure.subfigures(2), ["tses", "dcs"], strict=True):
    model = D1Classifier(n_bins=5, search=search, random_state=0).fit(X_train, y_train)
    model.plot_cut_points(X_train, ax=panel.subplots(1, 3))
    panel.suptitle(f'search="{search}": test accuracy {model.score(X_test, y_test):.2f}')
plt.show()

# %%
# "dcs" compares the cells themselves with the codes. "tses" compares partial sums of their power
# series, which stretches the upper end of a column, and so draws the cut-points that way.
#
# Bins alone are a weak defence, since a row near a cut-point crosses it with a small move. Training
# against the threat does more. The second figure of each line is proven.
for training in ["standard", "certified"]:
    model = D1Classifier(training=training, threat=0.1, random_state=0).fit(X_train, y_train)
    proof = certify(model, X_test, y_test, 0.1, reference=X_train)
    print(f"{training:>9}: clean {model.score(X_test, y_test):.2f}, robust {proof.lower:.2f}")
