"""What every fitted forest can do."""

from typing import Any, Self

import numpy as np
from sklearn.utils.validation import check_is_fitted

from skrobust._learning import TableClassifier, TrainingSet
from skrobust.tree import FixedTreeClassifier
from skrobust.tree._structure import Tree


class BaseForestClassifier(TableClassifier):
    """A weighted vote of trees. Votes are hard, so that a majority of robust trees is robust."""

    estimators_: list[FixedTreeClassifier]
    weights_: np.ndarray
    _model_attribute = "estimators_"

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's share of the votes.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        values = self._encode(X)
        votes, rows = np.zeros((len(values), len(self.classes_))), np.arange(len(values))
        for estimator, weight in zip(self.estimators_, self.weights_, strict=True):
            tree = estimator.tree_
            votes[rows, tree.labels[tree.apply(values)]] += weight
        return np.minimum(votes, 1, out=votes)

    def predict(self, X: Any) -> np.ndarray:
        """Return the label with the most votes; at a tie, the first in `classes_`.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        winners = self.predict_proba(X).argmax(axis=1)
        return self.classes_[winners]

    @property
    def feature_importances_(self) -> np.ndarray:
        """The weighted mean of the trees' importances."""
        check_is_fitted(self)
        totals = self.weights_ @ [tree.feature_importances_ for tree in self.estimators_]
        return totals / totals.sum() if totals.any() else totals

    def _store(self, trees: list[Tree], weights: np.ndarray, training: TrainingSet) -> Self:
        self._schema, self.classes_, self.weights_ = training.schema, training.classes, weights
        self.estimators_ = [
            FixedTreeClassifier._of(tree, self._schema, self.classes_) for tree in trees
        ]
        return self


def resampled(weights: np.ndarray, unit: float, rng: np.random.Generator) -> np.ndarray:
    """Return the integer weights of a bootstrap sample, where a row weighs `unit`."""
    total = int(weights.sum())
    n_draws = max(round(total / unit), 1)
    return np.rint(rng.multinomial(n_draws, weights / total) * (total / n_draws))


def subsampled(
    weights: np.ndarray, unit: float, share: float, rng: np.random.Generator
) -> np.ndarray:
    """Return the integer weights of a sample that has each row with probability `share`."""
    copies = np.maximum(np.rint(weights / unit), 1).astype(int)
    kept = np.rint(weights * (rng.binomial(copies, share) / copies))
    return kept if kept.any() else weights
