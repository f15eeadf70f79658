"""Running a graph on a Dask cluster, whose workers may come and go."""

import logging
import pkgutil
import time
import warnings
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Client, Future, KilledWorker

from dwsc import __version__
from dwsc.base.errors import InputError, WorkError

log = logging.getLogger(__name__)
_CONNECT_SECONDS = 5
_FETCH_SECONDS = 30
_REMINDER_SECONDS = 30
_GONE = "The Dask scheduler has gone, or has cancelled the work. Run this again to continue."


def connect(address: str) -> Client:
    """A client of the scheduler at `address`, which must run this version of dwsc."""
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        cause = error.__cause__ or error
        raise InputError(
            f"No Dask scheduler answers at {address} ({cause}). "
            "Check `scheduler` and, for tls://, the certificates."
        ) from error
    try:
        version = client.run_on_scheduler(partial(pkgutil.resolve_name, "dwsc:__version__"))
    except (ImportError, AttributeError):
        version = "not installed"
    if version != __version__:
        client.close()
        raise InputError(
            f"dwsc is {version} on the scheduler at {address}, but {__version__} here. "
            "Install the same."
        )
    return client


def await_workers(client: Client, patience: float) -> dict[str, dict]:
    """The workers by address, after waiting up to `patience` seconds for there to be one."""
    start = time.monotonic()
    reminders = 0
    while not (workers := client.scheduler_info(n_workers=-1).get("workers")):
        waited = time.monotonic() - start
        if client.status != "running":
            raise WorkError(_GONE)
        if waited >= patience:
            raise WorkError(
                f"No Dask worker joined in {patience:g} s. Start one, or raise `wait_for_workers`."
            )
        if waited >= reminders * _REMINDER_SECONDS:
            log.info("Waiting for a Dask worker to join (%.0f of %g s).", waited, patience)
            reminders += 1
        time.sleep(0.2)
    return workers


def run_graph(
    client: Client,
    graph: dict[str, Any],
    keys: list[str],
    patience: float,
    finish: Callable[[str, Any], None],
) -> None:
    """Call `finish(key, result)` as tasks end.

    A task that the cluster gave up on has a WorkError as its result.
    """
    with warnings.catch_warnings():
        # Data in the graph is sent again when its worker dies, which scattered data cannot be.
        warnings.filterwarnings("ignore", "Sending large graph")
        waiting = dict(zip(keys, client.get(graph, keys, sync=False), strict=True))
    ended: SimpleQueue[Future] = SimpleQueue()
    for future in waiting.values():
        future.add_done_callback(ended.put)
    try:
        while waiting:
            try:
                future = ended.get(timeout=1)
                result = _result(future)
            except Empty:
                await_workers(client, patience)
            except TimeoutError:  # its worker has died since, so it is being computed again
                future.add_done_callback(ended.put)
            else:
                finish(str(future.key), result)
                waiting.pop(str(future.key)).release()
    finally:
        for future in waiting.values():
            future.release()


def _result(future: Future) -> Any:
    if future.status == "error":
        error = future.exception()
        if isinstance(error, KilledWorker):
            return WorkError(
                f"Workers died each time that they ran {error.task}. "
                "Check their logs and their memory."
            )
        return future.result()
    try:
        return future.result(timeout=_FETCH_SECONDS)
    except (OSError, RuntimeError, CancelledError) as error:
        was_run_again = isinstance(error, TimeoutError) or future.status == "error"
        if was_run_again:
            raise
        raise WorkError(_GONE) from error
