"""What all attacks share: validation, chunks, the threat and the user's container."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, OneToOneFeatureMixin, TransformerMixin, clone
from sklearn.utils import Tags, check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data
from tqdm.auto import tqdm

from skrobust._support import seed_from
from skrobust._table import Table, as_container, encode_labels
from skrobust.attacks._opening import (
    default_victim,
    is_fitted,
    open_victim,
    require_classifier,
    takes_only_float32,
)
from skrobust.attacks._target import Target, predicted_labels
from skrobust.threat import Budget, Region, TunableThreatMixin, as_threat, reference_need, resolve


class BaseAttack(TunableThreatMixin, OneToOneFeatureMixin, TransformerMixin, BaseEstimator):
    """A transformer that replaces rows by adversarial ones. Subclasses write `_propose`.

    Scorers aim one attack at many models, without its `estimator`::

        attack = clone(attack)
        attack._check_parameters()
        if reference is not None:
            attack._fit_reference(X_reference, y_reference)  # y if `_needs_labels`, else optional
        elif need := attack._reference_need():
            raise missing_reference(need)
        X_adv = attack._attack(model, X, y)  # for any fitted model; changes no state

    An attack on which ``fit`` was called is ready for `_attack` too (`_has_reference`).
    """

    _may_be_unbounded = False

    estimator: Any
    verbose: int

    def fit(self, X: Any, y: Any = None) -> Self:
        """Read ranges and categories from reference rows, and fit the victim if it is unfitted.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The reference rows, usually the victim's training data.
        y : array-like of shape (n_rows,), default=None
            Their true labels. Needed only to fit the victim.

        Returns
        -------
        self : object
        """
        self._check_parameters()
        table = Table.of(X)
        budget = self._resolve(table)
        model = default_victim(table.schema) if self.estimator is None else self.estimator
        require_classifier(model)
        if not is_fitted(model):
            encode_labels(y, table.values)
            model = clone(model).fit(table.source, y)
        target = self._target(model, table, y, budget)  # refuses now what transform would refuse
        self._fit_reference(table, target.labels if y is None else y)
        self.estimator_ = model
        return self

    def transform(self, X: Any, y: Any = None) -> Any:
        """Attack rows.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
            The clean rows. They are not modified.
        y : array-like of shape (n_rows,), default=None
            Their true labels. None means the victim's predictions.

        Returns
        -------
        X_adv : same container as `X`
            Rows within the threat, with the index, columns and dtypes of `X`. An integer or float32
            column becomes float64 only if rounding to its dtype would undo an attack.
        """
        check_is_fitted(self, "estimator_")
        X = as_container(X)
        validate_data(self, X, skip_check_array=True, reset=False)
        return self._attack(self.estimator_, X, y)

    def fit_transform(self, X: Any, y: Any = None) -> Any:
        """Fit to `X` and attack it, with `y` as the true labels in both steps.

        Parameters
        ----------
        X : array-like or DataFrame of shape (n_rows, n_columns)
        y : array-like of shape (n_rows,), default=None

        Returns
        -------
        X_adv : same container as `X`
        """
        return self.fit(X, y).transform(X, y)

    def _check_parameters(self) -> None:
        """Refuse bad parameters, as far as is possible without data. Subclasses add their own."""
        if not self._is_unbounded:
            as_threat(self.threat)
        check_random_state(getattr(self, "random_state", None))

    def _reference_need(self) -> str | None:
        """Say what the attack must read from reference data, or return None."""
        return None if self._is_unbounded else reference_need(as_threat(self.threat))

    @property
    def _needs_labels(self) -> bool:
        """Whether the reference data must come with labels."""
        return False

    @property
    def _has_reference(self) -> bool:
        return hasattr(self, "_budget")

    def _fit_reference(self, X: Any, y: Any = None) -> Self:
        """Learn all that comes from reference data. No model is involved, and no row is kept."""
        self._check_parameters()
        table = X if isinstance(X, Table) else Table.of(X)
        validate_data(self, table.source, skip_check_array=True)
        self._budget = self._resolve(table)
        self._learn(table, y)
        return self

    def _attack(self, model: Any, X: Any, y: Any = None) -> Any:
        """Return adversarial rows for any fitted `model`, in the container of `X`."""
        self._check_parameters()
        budget = self._budget if self._has_reference else self._resolve(None, X)
        table = Table.of(X, budget.schema)
        target = self._target(model, table, y, budget)
        if not budget.movable.any():
            return table.restore(table.values)
        points = self._search(target)
        if any(dtype != np.float64 for dtype in table.dtypes):
            for part in target.chunks(target.rows):
                points[part] = _keep_dtypes(target[part], points[part])
        return table.restore(points)

    def _learn(self, table: Table, y: Any) -> None:
        """Read from the reference what the attack needs besides the threat."""

    def _target(self, model: Any, table: Table, y: Any, budget: Budget) -> Target:
        """Aim at all of a table's rows, or refuse a model that this attack cannot work on."""
        victim = open_victim(model, table, y)
        labels = predicted_labels(victim) if y is None else victim.labels(y)
        known = victim.classes.tolist()
        if (labels < 0).any():
            known += np.unique(np.ravel(y)[labels < 0]).tolist()
        by_class = budget.attacked(victim.classes, np.array(known, dtype=object))
        # A row whose label the model has never seen is wrong wherever it goes.
        region = Region(budget, table.values, by_class[labels] & (labels >= 0))
        seed = seed_from(getattr(self, "random_state", 0))
        return Target(victim, np.arange(len(labels)), region, labels, seed)

    def _search(self, target: Target) -> np.ndarray:
        """Return a reachable point for each row, from `_propose` on chunks of the attacked ones."""
        points = np.array(target.region.values, order="C")
        parts = target.chunks(np.flatnonzero(target.region.attacked))
        for part in tqdm(parts, type(self).__name__, disable=not self.verbose):
            chunk = target[part]
            points[part] = chunk.region.project(self._propose(chunk))
        return points

    def _propose(self, target: Target) -> np.ndarray:
        """Return one encoded row for each of the target's. They may lie outside the threat."""
        raise NotImplementedError

    @property
    def _is_unbounded(self) -> bool:
        return self.threat is None and self._may_be_unbounded

    def _resolve(self, reference: Table | None, X: Any = None) -> Budget:
        if not self._is_unbounded:
            return resolve(self.threat, reference, X)
        budget = resolve(0, reference, X)
        moves = np.where(budget.schema.is_categorical, 0, np.inf)
        return replace(budget, down=moves, up=moves)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "estimator_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        tags.target_tags.required = self.estimator is None
        return tags


def _keep_dtypes(target: Target, points: np.ndarray) -> np.ndarray:
    """Round points to what their columns can store, except where that undoes the attack."""
    clean = target.region.values
    rounded = target.region.storable(points, target.victim.table.dtypes)
    if takes_only_float32(target.victim):
        return rounded
    changed = _differ(rounded, points)
    erased = changed & ~_differ(rounded, clean)
    doubtful = np.flatnonzero(changed & ~erased)
    doubtful = doubtful[~target.is_wrong(rounded[doubtful], doubtful)]
    erased[doubtful] = target.is_wrong(points[doubtful], doubtful)
    rounded[erased] = points[erased]
    return rounded


def _differ(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return ((first != second) & ~np.isnan(first)).any(axis=1)
