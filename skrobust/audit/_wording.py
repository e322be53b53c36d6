"""Threats and drifts in words, for readers who have not seen the code."""

from typing import Any

from skrobust.drift import AffineDrift, NoiseDrift, NonMonotonicDrift
from skrobust.threat import Absolute, AnyOf, Fixed, Relative, ThreatModel

MAX_LISTED = 12


def threat_in_words(threat: ThreatModel) -> str:
    rules = [f"{column} {_in_words(rule)}" for column, rule in (threat.features or {}).items()]
    parts = _listed(rules)
    if threat.epsilon > 0:
        size = f"{threat.epsilon:g}"
        if threat.scale == "range":
            size = f"{100 * threat.epsilon:g}% of its range"
        parts.append(f"each {'other ' if rules else ''}numeric column moves by up to {size}")
    else:
        parts.append("nothing else moves" if rules else "nothing moves")
    if threat.bounds is not None:
        parts.append("moves stay within the given bounds")
    if threat.attacked_classes is not None:
        labels = ", ".join(_listed(threat.attacked_classes)) or "no class"
        parts.append(f"only rows labelled {labels} are attacked")
    return "; ".join(parts) + "."


def _in_words(rule: Absolute | Relative | AnyOf | Fixed) -> str:
    if isinstance(rule, Fixed):
        return "is fixed"
    if isinstance(rule, AnyOf):
        if rule.categories is None:
            return "takes any known value"
        return f"takes any of {', '.join(_listed(rule.categories))}"
    down, up = (
        f"{100 * size:g}%" if isinstance(rule, Relative) else f"{size:g}"
        for size in (rule.down, rule.down if rule.up is None else rule.up)
    )
    return f"moves by up to {down}" if down == up else f"moves from -{down} to +{up}"


def drift_in_words(drift: Any) -> str:
    if isinstance(drift, NoiseDrift):
        parts = [f"noise of {drift.std:g} standard deviations"]
    elif isinstance(drift, NonMonotonicDrift):
        parts = ["folded at the median"]
    elif isinstance(drift, AffineDrift):
        parts = [f"{drift.slope:g} x + {drift.shift:g}"]
    else:
        parts = [f"{drift.alpha:g} x^5 + {drift.beta:g} x + {drift.gamma:g}"]
    if getattr(drift, "scale", None) == "range":
        parts.append("x scaled to [0, 1]")
    if drift.severity != 1:
        parts.append(f"severity {drift.severity:g}")
    if drift.columns is not None:
        parts.append(f"only {', '.join(_listed(drift.columns))}")
    return "; ".join(parts)


def _listed(values: Any) -> list[str]:
    items = list(map(str, values))
    return items if len(items) <= MAX_LISTED else [*items[:MAX_LISTED], "and more"]


def printable(value: Any) -> str:
    """Spell out control characters, which a terminal would obey and a font cannot draw."""
    return "".join(c if c.isprintable() else repr(c)[1:-1] for c in str(value))
