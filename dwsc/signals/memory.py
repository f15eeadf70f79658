"""Keeping the tasks on signals within `memory_limit`.

A result must not depend on the limit, so the tasks keep their size and fewer of them run at once.
"""

from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

from dwsc.base.errors import InputError
from dwsc.engine.tasks import current_engine, run_tasks

Item = TypeVar("Item")
Result = TypeVar("Result")

#: The bytes that a task takes to read a chunk of signals, and to filter or write it.
READING_MEMORY = 120_000_000

#: Whether this is inside a task whose need has been allowed for, with that of its own tasks.
_allowed_for: ContextVar[bool] = ContextVar("allowed_for", default=False)


def run_within_limit(
    step: str, function: Callable[[Item], Result], items: Sequence[Item], need: int = READING_MEMORY
) -> Iterator[Result]:
    """Like `run_tasks`, for tasks that each `need` this many bytes."""
    at_once = _tasks_at_once(step, need) or len(items)
    for start in range(0, len(items), at_once):
        yield from run_tasks(step, partial(_run, function), items[start : start + at_once])


def is_limited() -> bool:
    """Whether the user has set a limit."""
    with current_engine() as engine:
        return engine.memory_limit is not None


def _tasks_at_once(step: str, need: int) -> int | None:
    """How many tasks the limit has room for, if there is one."""
    with current_engine() as engine:
        if engine.memory_limit is None or _allowed_for.get():
            return None
        allowed = engine.task_memory * engine.threads
        if need > allowed:
            raise InputError(
                f"{step} needs {need / 1e6:.0f} MB for these signals, but beside the libraries "
                f"there are {allowed / 1e6:.0f} MB. Raise `memory_limit`."
            )
        return allowed // need


def _run(function: Callable[[Item], Result], item: Item) -> Result:
    token = _allowed_for.set(True)
    try:
        return function(item)
    finally:
        _allowed_for.reset(token)
