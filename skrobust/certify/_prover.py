"""What `certify` asks of a method of proof. `_dispatch` says which method suits which model."""

from typing import Protocol

import numpy as np

OPEN, ROBUST, BROKEN, STUCK = range(4)
"""Verdicts. More effort may settle an OPEN row, but not a STUCK one."""


class Prover(Protocol):
    """A method of proof, made by ``factory(victim, region)`` for all rows of ``victim.table``.

    The factory raises `UnsupportedModelError` for a model that it cannot read exactly.

    Attributes
    ----------
    cells_per_row : int
        About how many numbers `attempt` holds in memory for each row. It sets the size of chunks.
    """

    cells_per_row: int

    def attempt(
        self, rows: np.ndarray, labels: np.ndarray, effort: int, stop: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Try to settle some rows, each of which the model gets right when it is clean.

        Calls come from several threads at once, with different rows. A verdict must depend on
        nothing but the row and the effort.

        Parameters
        ----------
        rows : ndarray of int
            Positions in the table and the region.
        labels : ndarray of int
            Their positions in ``victim.classes``.
        effort : int
            0 for the cheap first pass. Rows left OPEN come back with 1, 2 and so on, and each
            level should allow about four times the work of the last.
        stop : ndarray of bool of shape (1,)
            Another thread sets it when time is up, or on Ctrl-C. Look at it often, and return.

        Returns
        -------
        verdicts : ndarray of shape (len(rows),)
        points : ndarray of shape (len(rows), n_columns)
            Encoded raw rows in the region, read only where the verdict is BROKEN. `certify` rounds
            them to the table's dtypes if it can, and believes them only once the model's own
            ``predict`` agrees.
        """
