"""The statement of a threat, and how it is passed as a parameter."""

from collections.abc import Hashable, Mapping
from numbers import Real
from typing import Any, Self, TypeAlias

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, clone

from skrobust._support import check_choice, check_number
from skrobust.threat._rules import AnyOf, Rule


class ThreatModel(BaseEstimator):
    """What an attacker may do to a row.

    A threat is about the inputs of the object that it is used with: for a Pipeline, the raw
    columns. All columns move at once and independently. A missing cell stays missing.

    Parameters
    ----------
    epsilon : float, default=0.1
        How far a numeric column without a rule moves, either way. Other columns without a rule
        are fixed.
    scale : {"range", "absolute"}, default="range"
        The unit of `epsilon`: a share of the column's range in the reference data, or the
        column's own unit.
    features : dict, default=None
        An `Absolute`, `Relative`, `AnyOf` or `Fixed` rule per column name or position.
    attacked_classes : list, default=None
        The labels whose rows are attacked. None means all.
    bounds : (low, high) or dict, default=None
        Limits that no move crosses: two numbers, two sequences with a number per column, or a
        dict from column to a pair. None stands for no limit. A clean cell that is out of bounds is
        left where it is.

    Examples
    --------
    >>> from skrobust.threat import Absolute, AnyOf, Relative, ThreatModel
    >>> ThreatModel(0.05)
    ThreatModel(epsilon=0.05)
    >>> credit = ThreatModel(0, attacked_classes=["bad"], features={
    ...     "amount": Relative(0.1), "months": Absolute(6, integer=True), "purpose": AnyOf()})
    """

    def __init__(
        self,
        epsilon: float = 0.1,
        *,
        scale: str = "range",
        features: Mapping[Hashable, Rule] | None = None,
        attacked_classes: Any = None,
        bounds: Any = None,
    ) -> None:
        self.epsilon = epsilon
        self.scale = scale
        self.features = features
        self.attacked_classes = attacked_classes
        self.bounds = bounds


ThreatLike: TypeAlias = ThreatModel | float


def as_threat(threat: Any) -> ThreatModel:
    """Return a private copy of a `threat` parameter, checked as far as is possible without data."""
    if isinstance(threat, Real):
        threat = ThreatModel(threat)  # type: ignore[arg-type]
    if not isinstance(threat, ThreatModel):
        raise TypeError(f"threat must be a ThreatModel or a number, got {threat!r}.")
    check_number("The threat's budget epsilon", threat.epsilon)
    check_choice("The threat's scale", threat.scale, ["range", "absolute"])
    if not isinstance(threat.features, Mapping | None):
        raise TypeError(f"features must be a dict of rules, got {threat.features!r}.")
    for column, rule in (threat.features or {}).items():
        if not isinstance(rule, Rule):
            raise TypeError(
                f"The rule for column {column!r} must be Absolute(...), Relative(...), AnyOf(...) "
                f"or Fixed(), got {rule!r}."
            )
    attacked = threat.attacked_classes
    if attacked is not None and not pd.api.types.is_list_like(attacked):
        raise TypeError(f"attacked_classes must be a list of labels, got {attacked!r}.")
    by_column = threat.bounds if isinstance(threat.bounds, Mapping) else {None: threat.bounds}
    for pair in by_column.values():
        read_bounds(pair)
    return clone(threat)


def read_bounds(pair: Any) -> tuple[np.ndarray, np.ndarray]:
    """Turn a ``(low, high)`` pair into float arrays, in which None has become infinite."""
    try:
        sides: Any = (None, None) if pair is None else pair
        low, high = (
            np.where(np.equal(side, np.array(None)), default, side).astype(np.float64)
            for side, default in zip(sides, (-np.inf, np.inf), strict=True)
        )
        if (low <= high).all():
            return low, high
    except (TypeError, ValueError):
        pass
    raise ValueError(f"bounds must be (low, high) with low <= high, got {pair!r}.")


def reference_need(threat: ThreatModel) -> str | None:
    """Say what the threat may have to read from reference data, or return None."""
    for column, rule in (threat.features or {}).items():
        if isinstance(rule, AnyOf) and rule.categories is None:
            return f"AnyOf() takes the categories of column {column!r} from reference data"
    if threat.scale == "range" and threat.epsilon > 0:
        return f"epsilon={threat.epsilon} is a share of each column's range in reference data"
    return None


def missing_reference(need: str) -> ValueError:
    return ValueError(
        f"{need}. Pass reference= (the training rows), or state the threat in full, as in "
        "ThreatModel(..., scale='absolute')."
    )


class TunableThreatMixin:
    """Lets ``set_params(threat__epsilon=...)`` work when `threat` is a plain number or None."""

    threat: Any

    def set_params(self, **params: Any) -> Self:
        """Set parameters, as in scikit-learn, and return the estimator."""
        if any(name.startswith("threat__") for name in params):
            threat = params.get("threat", self.threat)
            if not isinstance(threat, ThreatModel):
                threat = ThreatModel() if threat is None else ThreatModel(threat)
            params["threat"] = clone(threat)  # other objects may share the one that we were given
        return super().set_params(**params)  # type: ignore[misc]
