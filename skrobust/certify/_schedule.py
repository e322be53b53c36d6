"""Share the time between rows: a cheap pass over all, then ever deeper ones over those left."""

import itertools
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import suppress
from threading import TIMEOUT_MAX
from typing import Any

import numpy as np
from sklearn import config_context, get_config

from skrobust._support import Clock, count_threads
from skrobust.certify._prover import BROKEN, OPEN, Prover

_CELLS_PER_CHUNK = 2**20
_CHUNKS_PER_THREAD = 8  # in the deeper passes, where rows differ much in cost


def warm_up(prover: Prover, rows: np.ndarray, labels: np.ndarray) -> None:
    """Have the prover's kernels compiled or loaded now: `settle` waits in real time."""
    if len(rows):
        prover.attempt(rows[:1], labels[rows[:1]], 0, np.ones(1, dtype=bool))


def settle(
    prover: Prover,
    rows: np.ndarray,
    labels: np.ndarray,
    points: np.ndarray,
    *,
    clock: Clock,
    n_jobs: int | None,
    n_passes: int | None = None,
    progress: Any = None,
) -> np.ndarray:
    """Return a verdict for each of `rows`, and write their counterexamples into `points`.

    `labels` and `points` cover the whole table.
    """
    verdicts = np.full(len(rows), OPEN, dtype=np.int8)
    stop = np.zeros(1, dtype=bool)
    n_threads = count_threads(n_jobs)
    config = get_config()

    def work(chunk: np.ndarray, effort: int) -> int:
        chosen = rows[chunk]
        with config_context(**config):
            found, examples = prover.attempt(chosen, labels[chosen], effort, stop)
        broken = np.flatnonzero(found == BROKEN)
        points[chosen[broken]] = examples.take(broken, axis=0)
        verdicts[chunk] = found
        return int((found != OPEN).sum())

    # Even one job gets a thread of its own, so that this one is free to hear the clock and Ctrl-C.
    pool = ThreadPoolExecutor(n_threads)
    try:
        with suppress(TimeoutError):
            for effort in itertools.islice(itertools.count(), n_passes):
                left = np.flatnonzero(verdicts == OPEN)
                timeout = min(clock.left, TIMEOUT_MAX)
                if not len(left) or timeout <= 0:
                    break
                n_chunks = max(
                    -(-len(left) * prover.cells_per_row // _CELLS_PER_CHUNK),
                    n_threads * (_CHUNKS_PER_THREAD if effort else 1),
                )
                chunks = np.array_split(left, min(n_chunks, len(left)))
                jobs = [pool.submit(work, chunk, effort) for chunk in chunks]
                for job in as_completed(jobs, timeout):
                    n_settled = job.result()
                    if progress is not None:
                        progress.update(n_settled)
    finally:
        stop[0] = True
        pool.shutdown(cancel_futures=True)
    return verdicts
