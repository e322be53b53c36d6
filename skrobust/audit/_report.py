"""The result of an audit."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from skrobust._support import check_choice
from skrobust.audit._html import fragment, page
from skrobust.audit._plot import plot_tables
from skrobust.audit._text import text


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `audit` found. It prints as tables in a terminal, and shows as a page in Jupyter.

    Attributes
    ----------
    constant_baseline : float
        The accuracy of always answering with the most frequent class. No attack lowers it.
    upper_bound : float
        No classifier has a greater adversarial accuracy on these rows.
    notes : tuple of str
        Warnings, and the reason for each figure that is missing.
    threat : str
        The threat in words.
    n_rows : int
    confidence : float
        The level of the intervals.

    Examples
    --------
    >>> from sklearn.linear_model import LogisticRegression
    >>> from skrobust.audit import audit
    >>> X, y = [[0.0], [4.0], [6.0], [10.0]], [0, 0, 1, 1]
    >>> report = audit(LogisticRegression().fit(X, y), X, y, 0.2, reference=X, verbose=0)
    >>> report.to_frame("features")["share"].tolist()
    [1.0]
    """

    _tables: dict[str, pd.DataFrame]
    constant_baseline: float
    upper_bound: float
    notes: tuple[str, ...]
    threat: str
    n_rows: int
    confidence: float

    def to_frame(self, table: str = "accuracy") -> pd.DataFrame:
        """Return one of the report's tables.

        Parameters
        ----------
        table : str, default="accuracy"
            "accuracy"
                A row per model. ``clean``, ``attacked`` (found: an upper bound) and ``proven`` (a
                lower bound; NaN if the model cannot be certified), each with a confidence interval
                in ``<figure>_low`` and ``<figure>_high``; the share of ``undecided`` rows;
                ``constant_baseline`` and ``upper_bound``.
            "recall"
                The same three figures and intervals per model and class, and the class's ``rows``.
            "drift"
                ``accuracy`` and its interval per model and drift, and the ``change`` in words.
            "features"
                Per model and feature, the ``share`` of successful attacks that needed to change it.
            "examples"
                A line per changed cell of a few attacked rows: the row's index label, its
                ``label``, the new ``prediction``, and the cell ``before`` and ``after``.

        Returns
        -------
        DataFrame
        """
        check_choice("table", table, self._tables)
        return self._tables[table].copy()

    def plot(self) -> Any:
        """Draw accuracy, recall, drift and the attacker's features.

        Returns
        -------
        matplotlib.figure.Figure
        """
        return plot_tables(self)

    def to_html(self, path: str | os.PathLike[str] | None = None) -> str:
        """Return the report as one page that needs no other file, script or network.

        The page shows cells of a few rows; ``audit(..., n_examples=0)`` leaves them out.

        Parameters
        ----------
        path : path, default=None
            Where to save the page too.

        Returns
        -------
        str
        """
        html = page(self)
        if path is not None:
            Path(path).write_text(html, encoding="utf-8")
        return html

    def __repr__(self) -> str:
        return text(self)

    def _repr_html_(self) -> str:
        return fragment(self)
