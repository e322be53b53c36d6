"""Accuracy during training, for the paper's Figures 8 and 10."""

from functools import partial
from typing import Any

import numpy as np
from skorch.callbacks import Callback

PREFIX = "epoch "
_MAX_POINTS = 25


class TrainingAccuracy(Callback):
    """Record each epoch's accuracy on its own batches, which costs no further pass."""

    def on_epoch_begin(self, net: Any, **_: Any) -> None:
        self.right_ = self.seen_ = 0

    def on_batch_end(self, net: Any, batch: Any, y_pred: Any, **_: Any) -> None:
        self.right_ += int((y_pred.argmax(1) == batch[1]).sum())
        self.seen_ += len(y_pred)

    def on_epoch_end(self, net: Any, **_: Any) -> None:
        net.history.record("train_accuracy", self.right_ / self.seen_)


def timeline_scorers(n_epochs: int) -> dict[str, Any]:
    epochs = np.linspace(1, n_epochs, min(n_epochs, _MAX_POINTS)).round().astype(int)
    return {f"{PREFIX}{epoch}": partial(_recorded, epoch=int(epoch)) for epoch in epochs}


def _recorded(model: Any, *_rows: Any, epoch: int) -> float:
    return model.history_[epoch - 1, "train_accuracy"]
