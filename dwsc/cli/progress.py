"""Progress bars and log lines, on standard error."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)


class _AboveTheBars(logging.Handler):
    def __init__(self, console: Console, reword: Callable[[str], str]) -> None:
        super().__init__()
        self.reword = reword
        self.console = console

    def emit(self, record: logging.LogRecord) -> None:
        level = "" if record.levelno <= logging.INFO else f"{record.levelname.capitalize()}: "
        self.console.out(level + self.reword(record.getMessage()), highlight=False)


@contextmanager
def showing_progress(reword: Callable[[str], str]) -> Iterator[Callable[[str, int, int], None]]:
    """Yield the engine's progress callback. Without a terminal, each tenth of a long step is a line."""
    console = Console(stderr=True)
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        TimeElapsedColumn(),
    )
    bars = Progress(
        *columns, console=console, disable=not console.is_terminal, refresh_per_second=4
    )
    steps: dict[str, TaskID] = {}

    def advance(step: str, done: int, total: int) -> None:
        if step not in steps:
            steps[step] = bars.add_task(step, total=total)
        elif not done:
            bars.reset(steps[step], total=total)
        bars.update(steps[step], completed=done)
        if (
            bars.disable
            and done
            and total > 1
            and (done == total or (total >= 50 and 10 * done % total < 10))
        ):
            console.out(f"{step}: {done}/{total}", highlight=False)

    logger, handler = logging.getLogger("dwsc"), _AboveTheBars(console, reword)
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    if not bars.disable:
        bars.start()
    try:
        yield advance
    finally:
        if not bars.disable:
            bars.stop()
        logger.removeHandler(handler)
