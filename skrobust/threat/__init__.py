"""What an attacker may do. Models, attacks, certificates and scorers all read this statement."""

from skrobust.threat._model import ThreatModel
from skrobust.threat._rules import Absolute, AnyOf, Fixed, Relative

__all__ = ["Absolute", "AnyOf", "Fixed", "Relative", "ThreatModel"]
