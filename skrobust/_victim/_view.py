"""A fitted model, together with the table that it is asked about."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from skrobust._table import Table, positions_in, read_labels
from skrobust._victim._pinned import pinned
from skrobust._victim._steps import Preprocessing
from skrobust._victim._unwrap import unwrap


@dataclass(frozen=True, eq=False)
class Victim:
    """Any fitted classifier, seen through rows that are encoded as those of `table` are.

    Methods take `values`, and the `rows` of the table that they stand for, as `Table.restore` does.
    Only `preprocessing` can refuse a model: all else needs no more than ``predict``.

    Attributes
    ----------
    model : object
        What answers: the user's own object. If that is a D2 network, which may re-bin each call, it
        is a copy that keeps the cut-points of the clean table.
    table : Table
    steps : list
        The fitted transformers before the final estimator; empty if there is no Pipeline.
    estimator : object
        The final estimator, out of any Pipeline, search and FrozenEstimator.
    classes : ndarray
    as_stored : bool
        Passed on to `preprocessing`.
    """

    model: Any
    table: Table
    steps: list[Any]
    estimator: Any
    classes: np.ndarray
    as_stored: bool = False

    @classmethod
    def of(cls, model: Any, table: Table) -> Self:
        """Look at `model`, or say why it is no fitted classifier."""
        estimator = unwrap(model)[1]
        name = type(estimator).__name__
        classes = getattr(estimator, "classes_", None)
        if classes is None and isinstance(estimator, BaseEstimator):
            check_is_fitted(estimator)
        if classes is None or not hasattr(model, "predict"):
            raise TypeError(f"Expected a fitted classifier with predict and classes_, got {name}.")
        if isinstance(classes, list) and np.ndim(classes[0]):
            raise TypeError(f"This {name} has several outputs; only one label a row is supported.")
        model = pinned(model, table.source)
        return cls(model, table, *unwrap(model), np.asarray(classes))

    @cached_property
    def preprocessing(self) -> Preprocessing:
        """The steps as a map per raw column. Raises `UnsupportedModelError` for an opaque step."""
        return Preprocessing(self.steps, self.estimator, self.table, as_stored=self.as_stored)

    @cached_property
    def predicted(self) -> np.ndarray:
        """`predict` of the clean rows, asked once. Do not write to it."""
        return self.predict()

    def stored(self) -> Self:
        """Return the view whose steps compute in the table's own dtypes, such as float32."""
        return replace(self, as_stored=True)

    def labels(self, y: Any) -> np.ndarray:
        """Return the position in `classes` of each of the table's labels; -1 for an unknown one."""
        y = read_labels(y, self.table.values)
        labels = self.positions(y)
        if labels.max() < 0:
            raise ValueError(
                f"The model's classes are {self.classes.tolist()[:20]}, "
                f"but y has only other labels, such as {y[:1].tolist()[0]!r}."
            )
        return labels

    def predict(self, values: np.ndarray | None = None, rows: Any = None) -> np.ndarray:
        """Return positions in `classes`, by the model's own ``predict``. Default: clean rows."""
        return self.predict_container(self._container(values, rows))

    def predict_container(self, X: Any) -> np.ndarray:
        """Do the same for rows that are already in the user's container."""
        return self.positions(np.ravel(self.model.predict(X)))

    def scores(self, values: np.ndarray | None = None, rows: Any = None) -> np.ndarray:
        """Return a score per class: probabilities, or else decision values, or else 0 and 1."""
        X = self._container(values, rows)
        if hasattr(self.model, "predict_proba"):
            return np.asarray(self.model.predict_proba(X), dtype=np.float64)
        if hasattr(self.model, "decision_function"):
            scores = np.asarray(self.model.decision_function(X), dtype=np.float64)
            if scores.ndim == 1:
                return np.column_stack([-scores, scores])
            if scores.shape[1] == len(self.classes):
                return scores
        return (self.predict_container(X)[:, None] == np.arange(len(self.classes))).astype(float)

    def _container(self, values: np.ndarray | None, rows: Any) -> Any:
        return self.table.source if values is None else self.table.restore(values, rows)

    def positions(self, labels: np.ndarray) -> np.ndarray:
        """Return the position of each label in `classes`; -1 for an unknown one."""
        classes = self.classes.tolist()
        if labels.dtype.kind in "iub" and classes == list(range(len(classes))):
            positions = labels.astype(np.intp)
            positions[(positions < 0) | (positions >= len(classes))] = -1
            return positions
        return positions_in(classes, labels, absent=-1)
