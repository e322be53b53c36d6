"""Accuracy against the attacker's budget or a drift's severity."""

from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import clone
from sklearn.utils import check_array

from skrobust._support import Clock, check_choice, check_number, import_optional
from skrobust._victim import unwrap
from skrobust.audit._verdicts import Case, Verdicts
from skrobust.audit._wording import printable
from skrobust.drift import BaseDrift
from skrobust.metrics import make_drift_scorer, own_drift
from skrobust.threat import Absolute, Fixed, Relative, ThreatModel, as_threat

_DEFAULT_SEVERITIES = np.linspace(0, 2, 9)
_X_LABELS = {
    "epsilon": "Budget (epsilon)",
    "threat": "Budget (multiple of the threat)",
    "drift": "Severity of the drift",
}


class RobustnessCurveDisplay:
    """Accuracy as the attacker's budget, or a drift's severity, grows.

    Make one with `from_estimator`. Under a threat, the solid line is proven and the dashed one is
    what the attack left; the truth lies in the band between them.

    Parameters
    ----------
    levels : array of shape (n_levels,)
        The budgets or severities.
    accuracy : array of shape (n_levels,)
        The accuracy measured under the attack or the drift.
    proven : array of shape (n_levels,), default=None
        The proven accuracy, if there is one.
    name : str, default=None
        The curve's name in the legend.
    kind : {"epsilon", "threat", "drift"}, default="epsilon"
        What `levels` are: values of epsilon, factors on a whole threat, or a drift's severities.

    Attributes
    ----------
    ax_ : matplotlib Axes
    figure_ : matplotlib Figure
    line_ : matplotlib Line2D
        The line of `accuracy`.
    proven_line_ : matplotlib Line2D or None

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skrobust.audit import RobustnessCurveDisplay
    >>> X, y = [[0.0], [4.0], [6.0], [10.0]], [0, 0, 1, 1]
    >>> model = LogisticRegression().fit(X, y)
    >>> display = RobustnessCurveDisplay.from_estimator(
    ...     model, X, y, reference=X, epsilons=[0, 0.2, 0.6])
    >>> display.proven
    array([1. , 0.5, 0. ])
    """

    def __init__(
        self,
        *,
        levels: Any,
        accuracy: Any,
        proven: Any = None,
        name: str | None = None,
        kind: str = "epsilon",
    ) -> None:
        self.levels = levels
        self.accuracy = accuracy
        self.proven = proven
        self.name = name
        self.kind = kind

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        threat: Any = 0.1,
        *,
        reference: Any = None,
        epsilons: Any = None,
        severities: Any = None,
        time_limit: float | None = 45.0,
        n_jobs: int | None = None,
        random_state: Any = 0,
        name: str | None = None,
        ax: Any = None,
        **kwargs: Any,
    ) -> Self:
        """Measure a fitted classifier at each level, and plot the curve.

        Parameters
        ----------
        estimator : fitted classifier
        X : array or DataFrame of shape (n_samples, n_features)
        y : array of shape (n_samples,)
        threat : ThreatModel, float or drift, default=0.1
            What grows along the curve.
        reference : X or (X, y), default=None
            The data that ranges, categories and scales come from.
        epsilons : array, default=None
            Values for the threat's ``epsilon``. Its rules for single columns stay as they are.
        severities : array, default=None
            Values for a drift's ``severity``, or factors on every budget of a threat, where 0 also
            fixes the `AnyOf` columns. With neither array, nine levels run from 0 to twice the
            threat, or to a severity of 2.
        time_limit : float or None, default=45.0
            Seconds of proofs and attacks for the whole curve.
        n_jobs : int, default=None
            The number of threads that prove.
        random_state : int, RandomState or None, default=0
            Seeds the attacks.
        name : str, default=None
            The curve's name. None means the classifier's class.
        ax : matplotlib Axes, default=None
            Where to plot. None means a new figure.
        **kwargs
            Passed to matplotlib's ``plot``.

        Returns
        -------
        RobustnessCurveDisplay
        """
        import_optional("matplotlib.pyplot", "Plotting")
        check_number("time_limit", time_limit, optional=True)
        clock = Clock(time_limit)
        name = type(unwrap(estimator)[1]).__name__ if name is None else name
        if epsilons is not None and (severities is not None or isinstance(threat, BaseDrift)):
            raise ValueError("epsilons goes with a threat, and not together with severities.")
        factors = _levels(_DEFAULT_SEVERITIES if severities is None else severities, "severities")
        if isinstance(threat, BaseDrift):
            drift = own_drift(threat, reference)
            scorers = (make_drift_scorer(drift.set_params(severity=level)) for level in factors)
            scores = np.array([scorer(estimator, X, y) for scorer in scorers])
            return cls(levels=factors, accuracy=scores, name=name, kind="drift").plot(ax, **kwargs)

        threat = as_threat(threat)
        if epsilons is None and severities is None and not threat.features:
            epsilons = threat.epsilon * factors
        if epsilons is None:
            levels, kind = factors, "threat"
            threats = [_scaled(threat, level) for level in levels]
        else:
            levels, kind = _levels(epsilons, "epsilons"), "epsilon"
            threats = [clone(threat).set_params(epsilon=level) for level in levels]
        widest = Case.of(X, y, threats[-1], reference, random_state, n_jobs)
        accuracy, proven = _sweep(estimator, widest, threats, clock)
        display = cls(levels=levels, accuracy=accuracy, proven=proven, name=name, kind=kind)
        return display.plot(ax, **kwargs)

    def plot(self, ax: Any = None, *, name: str | None = None, **kwargs: Any) -> Self:
        """Draw the curve.

        Parameters
        ----------
        ax : matplotlib Axes, default=None
            Where to plot. None means a new figure.
        name : str, default=None
            The curve's name. None means the display's own.
        **kwargs
            Passed to matplotlib's ``plot``.

        Returns
        -------
        self : RobustnessCurveDisplay
        """
        plt = import_optional("matplotlib.pyplot", "Plotting")
        check_choice("kind", self.kind, _X_LABELS)
        ax = plt.subplots()[1] if ax is None else ax
        given = import_optional("matplotlib.cbook", "Plotting").normalize_kwargs(kwargs, plt.Line2D)
        name = printable(given.pop("label", name or self.name or "Classifier"))
        is_attacked = self.kind != "drift"
        style = {"marker": ".", "linestyle": "--" if is_attacked else "-", **given}
        label = f"{name}, attacked" if is_attacked else name
        (self.line_,) = ax.plot(self.levels, self.accuracy, label=label, **style)
        self.proven_line_ = None
        if self.proven is not None:
            colour = self.line_.get_color()
            style |= {"color": colour, "linestyle": "-", "label": f"{name}, proven"}
            (self.proven_line_,) = ax.plot(self.levels, self.proven, **style)
            ax.fill_between(self.levels, self.proven, self.accuracy, color=colour, alpha=0.15, lw=0)
            if np.array_equal(self.proven, self.accuracy):
                self.line_.set_label("_nolegend_")  # it lies under the proven line
        ax.set(xlabel=_X_LABELS[self.kind], ylabel="Accuracy", ylim=(-0.02, 1.02))
        # matplotlib would leave out a name that starts with an underscore.
        named = [line for line in ax.lines if not line.get_label().startswith(("_child", "_noleg"))]
        for text in ax.legend(named, [line.get_label() for line in named]).get_texts():
            text.set_parse_math(False)
        self.ax_, self.figure_ = ax, ax.figure
        return self


def _levels(levels: Any, name: str) -> np.ndarray:
    levels = check_array(levels, ensure_2d=False, dtype=np.float64, input_name=name)
    if levels.ndim != 1 or levels.min() < 0:
        raise ValueError(f"{name} must be a list of numbers that are not negative.")
    return np.unique(levels)


def _scaled(threat: ThreatModel, factor: float) -> ThreatModel:
    rules = dict(threat.features or {})
    for column, rule in rules.items():
        if factor == 0:
            rules[column] = Fixed()
        elif isinstance(rule, Absolute | Relative):
            up = None if rule.up is None else factor * rule.up
            rules[column] = replace(rule, down=factor * rule.down, up=up)
    return clone(threat).set_params(epsilon=factor * threat.epsilon, features=rules)


def _sweep(
    model: Any, widest: Case, threats: list[ThreatModel], clock: Clock
) -> tuple[np.ndarray, np.ndarray | None]:
    """Return the attacked and the proven accuracy under each of ever wider `threats`."""
    attacked, proven = [], []
    for done, threat in enumerate(threats):
        share = clock.share(1 / (len(threats) - done))
        verdicts = Verdicts(model, widest.under(threat)).settle(share)
        attacked.append(verdicts.attacked)
        proven.append(verdicts.proven)
    # A counterexample holds under every wider threat, and a proof under every narrower one.
    unbroken = np.logical_and.accumulate(attacked)
    safe = np.logical_or.accumulate(proven[::-1])[::-1] & unbroken
    return unbroken.mean(axis=1), safe.mean(axis=1) if verdicts.refusal is None else None
