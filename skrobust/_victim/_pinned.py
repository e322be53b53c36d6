"""A model whose answer for a row does not depend on the rows that come with it."""

from typing import Any

from sklearn.pipeline import make_pipeline

from skrobust._victim._unwrap import unwrap


def pinned(model: Any, X: Any) -> Any:
    """Hold a D2 network, wrapped or not, at the cut-points that it uses for the clean rows `X`.

    The attacker owns one row, not the batch. Any other model is returned as it is.
    """
    steps, estimator = unwrap(model)
    if not hasattr(estimator, "_pinned"):
        return model
    for step in steps:
        X = step.transform(X)
    held = estimator._pinned(X)
    if held is estimator:
        return model
    return make_pipeline(*steps, held) if steps else held
