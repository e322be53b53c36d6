"""What an attacker may do. Models, attacks, certificates and scorers all read this statement."""

from skrobust._support import store_public_classes
from skrobust.threat._budget import Budget as Budget
from skrobust.threat._formulas import names_in as names_in
from skrobust.threat._limits import Limit as Limit
from skrobust.threat._model import ThreatLike as ThreatLike
from skrobust.threat._model import ThreatModel
from skrobust.threat._model import TunableThreatMixin as TunableThreatMixin
from skrobust.threat._model import as_threat as as_threat
from skrobust.threat._model import missing_reference as missing_reference
from skrobust.threat._model import reference_need as reference_need
from skrobust.threat._region import Region as Region
from skrobust.threat._relations import append_derived as append_derived
from skrobust.threat._resolve import read_reference as read_reference
from skrobust.threat._resolve import resolve as resolve
from skrobust.threat._resolve import split_reference as split_reference
from skrobust.threat._resolve import warn_if_unlike_reference as warn_if_unlike_reference
from skrobust.threat._rules import Absolute, AnyOf, Cost, Fixed, Relative

__all__ = ["Absolute", "AnyOf", "Cost", "Fixed", "Relative", "ThreatModel"]

store_public_classes(__name__)
