"""optbinning's Scorecard: a BinningProcess, and then the estimator that it was given."""

import copy
from typing import Any

from skrobust._victim._adapter import Adapter


class Scorecard(Adapter):
    reads = ("optbinning.Scorecard",)

    def parts(self) -> tuple[list[Any], Any] | None:
        card = self.estimator
        if card.estimator_ is None:  # not fitted
            return None
        # The card passes these to transform. In a copy of the process they become its defaults.
        passed = {"metric_special": card._metric_special, "metric_missing": card._metric_missing}
        process = copy.copy(card.binning_process_)
        own = process.binning_transform_params or {}
        process.binning_transform_params = {
            name: passed | own.get(name, {}) for name in process.variable_names
        }
        return [process], card.estimator_
