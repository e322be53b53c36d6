"""The reading of a threat and its rows."""

from typing import Any

from skrobust._table import Table
from skrobust.threat import Budget, resolve


def read_threat(threat: Any, reference: Any, X: Any) -> tuple[Budget, Table]:
    """Resolve `threat`, unless a scorer has done so already, and encode `X` to match."""
    budget = threat if isinstance(threat, Budget) else resolve(threat, reference, X)
    return budget, Table.of(X, budget.schema)
