"""Work that runs off the interface's thread, and hands its results back to that thread."""

import logging
import threading
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from dwsc.base.errors import InputError, WorkError

log = logging.getLogger(__name__)


class Stopped(Exception):
    """The user has asked for the work to stop."""


class Worker:
    """Does one piece of work at a time. `on_error` gets a message for the user.

    Attributes
    ----------
    progress
        The step that is running, and how many of how many tasks are done. None before the first.
    """

    def __init__(self, on_error: Callable[[str], None]) -> None:
        self.progress: tuple[str, int, int] | None = None
        self._on_error = on_error
        self._thread = ThreadPoolExecutor(1, "dwsc")
        self._running: tuple[Future, Callable[[Any], None]] | None = None
        self._stopping = threading.Event()

    @property
    def is_busy(self) -> bool:
        return self._running is not None

    def start(self, work: Callable[[], Any], then: Callable[[Any], None]) -> None:
        """Begin `work`. A later `poll` calls `then` with its result."""
        if self.is_busy:
            raise InputError("Other work is still running. Wait for it, or stop it.")
        self._stopping.clear()
        self._running = self._thread.submit(work), then

    def advance(self, step: str, done: int, total: int) -> None:
        """The engine's progress callback. It ends the work between two tasks after `stop`."""
        if self._stopping.is_set():
            raise Stopped
        self.progress = step, done, total

    def stop(self) -> None:
        self._stopping.set()

    def poll(self) -> None:
        """Hand on the result of work that has ended, in the caller's thread."""
        if not self._running or not self._running[0].done():
            return
        future, then = self._running
        self._running = self.progress = None
        try:
            then(future.result())
        except Exception as error:
            self._on_error(message_of(error))

    def close(self) -> None:
        self.stop()
        self._thread.shutdown(wait=False, cancel_futures=True)


def message_of(error: Exception) -> str:
    if isinstance(error, Stopped):
        return "Stopped."
    if isinstance(error, InputError | WorkError | OSError):
        return str(error).replace(", or pass `overwrite=True`", "")  # the panel has no such option
    log.error("dwsc failed.", exc_info=error)
    return f"dwsc failed ({type(error).__name__}: {error}). Please report this."
