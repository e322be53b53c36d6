"""Fitting and prediction, for all networks."""

import math
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
import torch
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from skorch.history import History
from torch.utils.data import Subset

from skrobust._learning import Sample
from skrobust._support import generator_from
from skrobust._table import (
    Schema,
    Table,
    TableLike,
    encode_labels,
    read_rows,
    read_training_rows,
    row_weights,
)
from skrobust.neural_network._binning._columns import category_column, flagging_missing
from skrobust.neural_network._estimators._settings import Settings
from skrobust.neural_network._frozen import Column, FrozenNetwork
from skrobust.neural_network._training._adversary import (
    Adversary,
    IntervalBounds,
    ProjectedGradient,
)
from skrobust.neural_network._training._batches import Rows
from skrobust.neural_network._training._dynamic import BatchBinning
from skrobust.neural_network._training._module import Network
from skrobust.neural_network._training._trainer import Trainer
from skrobust.threat import Region, TunableThreatMixin, resolve


class BaseNetClassifier(Settings, TunableThreatMixin, ClassifierMixin, BaseEstimator):
    """A dense network behind one `Column` per input. Subclasses say how numbers are encoded."""

    classes_: np.ndarray
    net_: Trainer
    history_: History
    n_iter_: int
    _network: FrozenNetwork
    _published: ClassVar[dict[str, Any]] = {
        "hidden_layer_sizes": (100,) * 5,
        "max_epochs": 500,
        "batch_size": 100,
        "learning_rate": 1e-4,
        "schedule": "constant",
        "weight_decay": 0.0,
    }

    @classmethod
    def published(cls, **overrides: Any) -> Self:
        """Return an estimator with the setting of the D-Layers paper, except for `overrides`.

        That is five hidden layers of 100, plain Adam at 1e-4, 500 epochs, batches of 100, and five
        bins.

        Parameters
        ----------
        **overrides
            Any parameters of the class.

        Returns
        -------
        estimator

        Examples
        --------
        >>> from skrobust.neural_network import D2Classifier
        >>> D2Classifier.published(max_epochs=20).test_bins
        'batch'
        """
        return cls(**(cls._published | overrides))

    def fit(self, X: TableLike, y: Any, sample_weight: Any = None) -> Self:
        """Train the network. If that fails or is interrupted, the estimator is left unfitted.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)
            Unscaled numbers, categories, booleans and strings, with or without missing cells.
        y : array-like of shape (n_samples,)
        sample_weight : array-like of shape (n_samples,), default=None

        Returns
        -------
        self : object
        """
        self._forget()
        try:
            self._fit(X, y, sample_weight)
        except BaseException:
            self._forget()
            raise
        return self

    def predict_proba(self, X: TableLike) -> np.ndarray:
        """Return class probabilities.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples, n_classes)
        """
        return softmax(self._logits(X), axis=1)

    def predict(self, X: TableLike) -> np.ndarray:
        """Return the predicted label of each row of `X`.

        Parameters
        ----------
        X : array or DataFrame of shape (n_samples, n_features)

        Returns
        -------
        ndarray of shape (n_samples,)
        """
        best = self._logits(X).argmax(axis=1)
        return self.classes_[best]

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_network")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    @property
    def _schema(self) -> Schema:
        return self._freeze().schema

    def _freeze(self) -> FrozenNetwork:
        """Return the network with its stored cut-points."""
        check_is_fitted(self)
        return self._network

    def _pinned(self, X: TableLike) -> Self:
        """Return a model that never re-bins, with the cut-points that `X` would get."""
        return self

    def _network_for(self, values: np.ndarray) -> FrozenNetwork:
        return self._network

    def _numeric_columns(self, sample: Sample) -> list[Column]:
        """Return the encoding of each of ``sample.cells``."""
        raise NotImplementedError

    def _batch_binning(
        self, sample: Sample, columns: tuple[Column, ...]
    ) -> tuple[BatchBinning | None, np.ndarray | None]:
        """Return what bins each training batch anew, if anything does, and the cells it reads."""
        return None, None

    def _trained_columns(self, sample: Sample, columns: tuple[Column, ...]) -> tuple[Column, ...]:
        return columns

    def _logits(self, X: TableLike) -> np.ndarray:
        values = read_rows(self, X, self._schema)
        with np.errstate(over="ignore", invalid="ignore"):
            logits = self._network_for(values).logits(values)
        if not np.isfinite(logits).all():
            raise ValueError("X has values so far beyond the training data that they overflow.")
        return logits

    def _forget(self) -> None:
        for name in [name for name in vars(self) if name.endswith("_") or name == "_network"]:
            delattr(self, name)

    def _fit(self, X: TableLike, y: Any, sample_weight: Any) -> None:
        self._check_parameters()
        device = self._torch_device()
        rng = generator_from(self.random_state)
        table = read_training_rows(self, X)
        self.classes_, labels = encode_labels(y, table.values)
        weights = row_weights(sample_weight, None, self.classes_, labels)
        sample = Sample.of(table.schema, table.values, labels, weights)
        columns = self._columns(sample, self._numeric_columns(sample))
        binning, cells = self._batch_binning(sample, columns)
        rows, split = self._rows(sample, columns, cells, rng)
        network = Network([rows.width, *self._hidden_sizes(), len(self.classes_)], rng, binning)
        net = self._make_net(network, len(rows), len(self.classes_), split, device)
        net.train_on(
            rows, self._adversary(rows, device), self.schedule == "cosine", self.verbose > 0
        )
        net.device = "cpu"  # so that a pickle opens on a machine without the device
        network.cpu().eval()
        self.net_, self.history_, self.n_iter_ = net, net.history, len(net.history)
        columns = self._trained_columns(sample, columns)
        self._network = FrozenNetwork(sample.schema, columns, *network.arrays())

    def _columns(self, sample: Sample, numeric: list[Column]) -> tuple[Column, ...]:
        remaining, columns = iter(numeric), []
        for cells, known in zip(sample.values.T, sample.schema.categories, strict=True):
            if known is None:
                column = next(remaining)
            else:
                column = category_column(cells, sample.weights, max(len(known), 1))
            columns.append(flagging_missing(column) if np.isnan(cells).any() else column)
        return tuple(columns)

    def _rows(
        self,
        sample: Sample,
        columns: tuple[Column, ...],
        cells: np.ndarray | None,
        rng: np.random.Generator,
    ) -> tuple[Rows, Any]:
        """Return the shuffled training rows, and skorch's ``train_split`` for them."""
        copies = sample.copies()
        order = rng.permutation(np.arange(len(copies)).repeat(copies))
        values, labels = sample.values[order], sample.labels[order]
        weights = (sample.weights / copies)[order]
        weights = row_weights(weights, self.class_weight, self.classes_, labels)
        region, split = None, None
        if self.training != "standard":
            budget = resolve(self.threat, Table(sample.values, sample.schema, sample.values))
            region = Region(budget, values, budget.attacked(self.classes_[labels], self.classes_))
        if self.early_stopping:
            held_out = _held_out(sample.labels, self.validation_fraction, rng)
            split = partial(_split, held_out[order])
        cells = None if cells is None else cells[order]
        return Rows(columns, values, labels, weights / weights.mean(), region, cells, rng), split

    def _adversary(self, rows: Rows, device: torch.device) -> Adversary | None:
        if rows.region is None:
            return None
        if self.training == "certified":
            return IntervalBounds(rows.columns, rows.region.budget, device)
        return ProjectedGradient(rows.columns, rows.region.budget, device, self.pgd_steps, rows.rng)


def _held_out(labels: np.ndarray, fraction: float, rng: np.random.Generator) -> np.ndarray:
    """Mark a share of each class, but never a class's only row."""
    held_out = np.zeros(len(labels), dtype=bool)
    for label in np.unique(labels):
        rows = np.flatnonzero(labels == label)
        count = min(math.ceil(fraction * len(rows)), len(rows) - 1)
        held_out[rng.permutation(rows)[:count]] = True
    if not held_out.any():
        raise ValueError("early_stopping needs at least two different rows of some class.")
    return held_out


def _split(held_out: np.ndarray, rows: Rows, labels: np.ndarray) -> tuple[Subset, Subset]:
    training, validation = np.flatnonzero(~held_out), np.flatnonzero(held_out)
    return Subset(rows, training.tolist()), Subset(rows, validation.tolist())
