"""What every fitted single tree can do."""

from typing import Any

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from skrobust._table import Schema, read_rows
from skrobust.threat._model import TunableThreatMixin
from skrobust.tree._structure import Tree


class BaseTreeClassifier(TunableThreatMixin, ClassifierMixin, BaseEstimator):
    """Prediction and inspection, from `tree_`, `classes_` and the `_schema` that encodes rows."""

    tree_: Tree
    classes_: np.ndarray
    _schema: Schema

    def apply(self, X: Any) -> np.ndarray:
        """Return the index of the leaf that each row of `X` ends in."""
        check_is_fitted(self, "tree_")
        return self.tree_.apply(read_rows(self, X, self._schema))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return class probabilities, of shape (n_samples, n_classes)."""
        leaves = self.apply(X)
        return self.tree_.value[leaves, 0]

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted label of each row of `X`."""
        leaves = self.apply(X)
        return self.classes_[self.tree_.value[:, 0].argmax(axis=1)][leaves]

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
