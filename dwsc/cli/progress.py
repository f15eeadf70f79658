"""Progress bars and log lines, on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)

_LONG_STEP = 50  # tasks


@contextmanager
def showing_progress(reword: Callable[[str], str]) -> Iterator[Callable[[str, int, int], None]]:
    """Show dwsc's log in the words of `reword`, and yield the engine's progress callback."""
    console = Console(stderr=True)
    logger = logging.getLogger("dwsc")
    handler = _AboveTheBars(console, reword)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with _bars(console) if console.is_terminal else nullcontext(_lines(console)) as advance:
            yield advance
    finally:
        logger.removeHandler(handler)


@contextmanager
def _bars(console: Console) -> Iterator[Callable[[str, int, int], None]]:
    """A bar for each step."""
    description = TextColumn("{task.description}", markup=False)
    columns = description, BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()
    steps: dict[str, TaskID] = {}
    with Progress(*columns, console=console, refresh_per_second=4) as bars:

        def advance(step: str, done: int, total: int) -> None:
            if step not in steps:
                steps[step] = bars.add_task(step, total=total)
            elif not done:
                bars.reset(steps[step], total=total)
            bars.update(steps[step], completed=done)

        yield advance


def _lines(console: Console) -> Callable[[str, int, int], None]:
    """For a log file: a line at each tenth of a long step, and at the first end of a short one."""
    ended: set[str] = set()

    def advance(step: str, done: int, total: int) -> None:
        passes_a_tenth = total >= _LONG_STEP and 10 * done % total < 10
        ends_first = done == total and step not in ended
        if done and total > 1 and (ends_first or passes_a_tenth):
            ended.add(step)
            console.out(f"{step}: {done}/{total}", highlight=False)

    return advance


class _AboveTheBars(logging.Handler):
    """Prints log lines without tearing the bars, and each warning only once."""

    def __init__(self, console: Console, reword: Callable[[str], str]) -> None:
        super().__init__()
        self._console = console
        self._reword = reword
        self._warnings: set[str] = set()

    def emit(self, record: logging.LogRecord) -> None:
        message = record.getMessage()
        if record.levelno == logging.WARNING:
            if message in self._warnings:
                return
            self._warnings.add(message)
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.capitalize()}: "
        self._console.out(level + self._reword(message), highlight=False)
