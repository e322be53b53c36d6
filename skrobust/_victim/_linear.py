"""Read scikit-learn's linear models."""

from typing import Any

import numpy as np
from scipy import sparse

from skrobust._victim._unwrap import defined_by


def is_linear(estimator: Any) -> bool:
    """Tell whether the prediction is the greatest of some linear scores."""
    match defined_by(estimator):
        case "sklearn.LinearClassifierMixin" | "sklearn._RidgeClassifierMixin":
            return defined_by(estimator, "decision_function").startswith("sklearn.")
        case "sklearn.BaseSVC":  # with more classes it holds a vote between pairs
            return estimator.kernel == "linear" and len(estimator.classes_) == 2
    return False


def linear_scores(estimator: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return a linear model's weights, of shape (n_scores, n_features), and offsets."""
    coef = estimator.coef_
    weights = np.atleast_2d(coef.toarray() if sparse.issparse(coef) else coef)
    return weights, np.broadcast_to(estimator.intercept_, len(weights))
