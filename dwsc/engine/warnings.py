"""Collecting what dwsc logs as warnings, so that a result can list those that concern it."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_logger = logging.getLogger("dwsc")
_collections: ContextVar[tuple[list[str], ...]] = ContextVar("warnings", default=())


@contextmanager
def collecting_warnings() -> Iterator[list[str]]:
    """Yield a list that gains each distinct warning logged in the block, or by its tasks.

    >>> with collecting_warnings() as warnings:
    ...     logging.getLogger("dwsc.example").warning("%d slices are missing.", 3)
    >>> warnings
    ['3 slices are missing.']
    """
    collected: list[str] = []
    token = _collections.set((*_collections.get(), collected))
    try:
        yield collected
    finally:
        _collections.reset(token)


def collect(messages: Iterable[str]) -> None:
    """Add warnings that another thread has logged to the collections of this one."""
    for message in messages:
        for collected in _collections.get():
            if message not in collected:
                collected.append(message)


class _Collector(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.WARNING:
            collect([record.getMessage()])
        # Python prints a record itself only if there is no handler, and this must not count as one.
        is_alone = _logger.handlers == [self] and not logging.root.handlers
        if is_alone and logging.lastResort:
            logging.lastResort.handle(record)


_logger.addHandler(_Collector(logging.WARNING))
