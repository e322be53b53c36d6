"""The result of an audit."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd

from skrobust._support import check_choice
from skrobust.audit._html import fragment, page
from skrobust.audit._plot import plot_tables
from skrobust.audit._tables import LAYOUT, frame_of
from skrobust.audit._text import text


@dataclass(frozen=True, eq=False, repr=False)
class Report:
    """What `audit` found. It prints as tables in a terminal, and shows as a page in Jupyter.

    Attributes
    ----------
    findings : tuple of str
        What was found, in a few plain sentences, the worst first.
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
    attacked_classes : tuple
        The labels of the rows that were attacked.
    provenance : dict of str
        The ``date``, library ``versions``, a fingerprint of the ``data``, of the reference and of
        each later period, the ``threat`` as code, the ``settings``, and the total of any
        ``weights``.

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
    findings: tuple[str, ...] = ()
    attacked_classes: tuple[Any, ...] = ()
    provenance: dict[str, str] = field(default_factory=dict)

    def to_frame(self, table: str = "accuracy") -> pd.DataFrame:
        """Return one of the report's tables.

        Parameters
        ----------
        table : str, default="accuracy"
            "accuracy"
                A row per model. ``clean``, ``attacked`` (found: an upper bound) and ``proven`` (a
                lower bound; NaN if the model cannot be certified), each with a confidence interval
                in ``<figure>_low`` and ``<figure>_high``; the share of ``undecided`` rows;
                ``constant_baseline`` and ``upper_bound``; ``<figure>_recall``.
            "recall"
                The same three figures and intervals per model and class, and the class's ``rows``.
            "performance"
                With two classes, the same per model and measure: "auc" (which has no interval),
                "recall" and "false_positive_rate". The proven rate is an upper bound.
            "roc"
                The points of each model's clean, attacked and proven ROC curve, to within 0.002.
            "effort"
                Per model, ``measure`` ("changes", "cost" or "scale") and ``level``: of the attacked
                ``rows`` that the model gets right, how many were ``flipped`` and how many can be
                (``flipped_at_most``), and the recall left.
            "verification"
                Per model and movable ``feature``, the best first: ``proven_accuracy``,
                ``proven_recall`` and ``attacked_recall`` if it could not be faked, and the ``gain``
                in recall. ``shortlist`` marks up to three that gain most together, for which
                ``shortlist_accuracy`` and ``shortlist_recall`` are the proven figures.
            "segments"
                Per model and segment: its ``rows`` and their three accuracies, and its
                ``attacked_rows`` and their three recalls.
            "drift"
                Per model and drift or period: ``accuracy`` and its interval, ``recall``, ``auc``,
                the share of rows ``flagged`` as positive, and the ``change`` in words. Compare
                each with ``audited_<figure>``, that of the audited rows. In a line that
                ``is_real``, a later period, neither is weighted.
            "column_drift"
                Per later period and feature, how far it has moved from the reference (or, without
                one, from the audited rows). `skrobust.drift.column_drift` explains the columns.
            "features"
                Per model and feature, the ``share`` of successful attacks that needed to change it.
            "examples"
                A line per changed cell of a few attacked rows: the row's index label, its
                ``label``, the new ``prediction``, and the cell ``before`` and ``after``.
            "undecided"
                Each ``row`` that is neither proven nor broken, and the ``reason``.
            "models"
                Each model's ``threshold``, its ``decision`` rule in words, its ``positive_class``,
                and the share of clean rows ``flagged`` as that.
            "parameters"
                The ``class`` and ``parameters`` of each model, and of each estimator inside it.

            Outside "recall" and "performance", recall is over all rows of the attacked classes.

        Returns
        -------
        DataFrame
        """
        check_choice("table", table, LAYOUT)
        # A report from an earlier release lacks some tables.
        return self._tables[table].copy() if table in self._tables else frame_of(table)

    def plot(self) -> Any:
        """Draw accuracy, recall, drift, the attacker's features, ROC curves and what to verify.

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
