"""Running cells through joblib, on this machine or on a Dask cluster."""

import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import takewhile
from queue import Empty, SimpleQueue
from threading import Thread
from typing import Any

from joblib import Parallel, delayed, parallel_config

from skrobust._support import import_optional
from skrobust.studies._cell import Cell
from skrobust.studies._study import StudyError

CONNECT_SECONDS = 10


@contextmanager
def connected(scheduler: str | None) -> Iterator[Any]:
    """Send joblib's work to a Dask scheduler, if there is one, and give its client."""
    if scheduler is None:
        yield None
        return
    distributed = import_optional("distributed", "A Dask scheduler")
    try:
        client = distributed.Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise StudyError(f"The Dask scheduler {scheduler} cannot be reached: {error}") from error
    with client, parallel_config("dask", client=client):
        yield client


def run_cells(
    cells: Iterable[Cell], n_jobs: int | None, deadline: float, client: Any
) -> Iterator[dict[str, Any]]:
    """Yield each record as soon as it is ready. No cell is handed out after the deadline."""
    # As an argument, joblib would scatter the cell to one Dask worker, and it would die with it.
    calls = (delayed(cell.run)() for cell in cells)
    try:
        n_jobs = n_jobs if client is None else -1
        records = Parallel(n_jobs, batch_size=1, return_as="generator_unordered")(
            takewhile(lambda _: time.monotonic() < deadline, calls)
        )
        yield from records if client is None else _while_connected(records, client)
    except Exception as error:  # a cell raises nothing, so this is a lost worker or cluster
        cause = " ".join(str(error).split())
        raise StudyError(
            f"The workers stopped ({type(error).__name__}: {cause}). Run again to resume."
        ) from error


def _while_connected(records: Iterator[dict[str, Any]], client: Any) -> Iterator[dict[str, Any]]:
    """joblib waits for ever on a scheduler that has gone, so a thread does the waiting."""
    arrivals: SimpleQueue[Any] = SimpleQueue()

    def wait() -> None:
        try:
            for record in records:
                arrivals.put(record)
            arrivals.put(None)
        except BaseException as error:
            arrivals.put(RuntimeError(repr(error)))

    Thread(target=wait, daemon=True).start()
    while True:
        try:
            arrival = arrivals.get(timeout=0.2)
        except Empty:
            if client.status == "closed":
                raise ConnectionError("the Dask scheduler no longer answers") from None
            continue
        if arrival is None:
            return
        if isinstance(arrival, Exception):
            raise arrival
        yield arrival
