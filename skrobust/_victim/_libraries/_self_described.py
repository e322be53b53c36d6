"""Models that describe themselves: ours, and those of users."""

from functools import cached_property
from typing import Any

import numpy as np

from skrobust._table import Schema
from skrobust._victim._adapter import HOOK, Adapter
from skrobust._victim._vetting import owner_of, package_of, vet_overrides
from skrobust.describe import DenseNetwork, Description, LinearMap, Link, Nodes, TreeSum


class SelfDescribed(Adapter):
    reads = (HOOK,)

    def __init__(self, estimator: Any) -> None:
        super().__init__(estimator)
        self._author = owner_of(estimator, HOOK) or owner_of(estimator, "predict")
        self.is_trusted = package_of(self._author) == "skrobust"

    @property
    def has_gradient(self) -> bool:  # type: ignore[override]
        return isinstance(self._description.scores, LinearMap | DenseNetwork)

    def vet(self) -> None:
        """The description is of the class that gives it, and a subclass may do something else."""
        bases = type(self.estimator).__mro__
        known = [b for b in bases if issubclass(self._author, b) or package_of(b) == "skrobust"]
        vet_overrides(self.estimator, tuple(known))

    def schema(self, X: Any) -> Schema | None:
        return self.estimator._schema if self.is_trusted else super().schema(X)

    def categories(self, X: Any) -> dict[int, Any]:
        return dict(self._description.categories)

    def describe(self, X: Any) -> Description:
        return self._description

    @cached_property
    def _description(self) -> Description:
        description = getattr(self.estimator, HOOK)()
        if not isinstance(description, Description):
            raise TypeError(f"{HOOK} must return a Description, got {type(description).__name__}.")
        return description


class _UntilTheyHaveTheHook(SelfDescribed):
    reads = (
        "skrobust.BaseTreeClassifier",
        "skrobust.BaseForestClassifier",
        "skrobust.BaseNetClassifier",
    )

    @cached_property
    def _description(self) -> Description:
        model = self.estimator
        if hasattr(model, "_freeze"):
            net = model._freeze()
            return Description(DenseNetwork(net.columns, net.weights, net.biases), Link.softmax())
        sizes = model._schema.n_columns, len(model.classes_)
        if hasattr(model, "tree_"):
            trees = [Nodes.of(model.tree_, model.tree_.value[:, 0])]
            return Description(TreeSum.of_votes(trees, *sizes), Link.votes())
        weights = model.weights_
        if weights[weights > 0].min() == weights.max():
            weights = (weights > 0) * 1.0  # equal sums of equal terms: ties are exact
        trees = [
            Nodes.of(member.tree_, weight * np.eye(sizes[1])[member.tree_.labels])
            for member, weight in zip(model.estimators_, weights, strict=True)
        ]
        return Description(TreeSum.of_votes(trees, *sizes), Link.votes(weights.sum()))
