"""Arrays that tasks leave for later tasks, so that they need not pass through the driver."""

import io
import os
from collections import ChainMap
from collections.abc import Callable, Iterable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, Self, TypeVar
from zipfile import BadZipFile

import numpy as np

from dwsc.base.errors import InputError, WorkError
from dwsc.engine.tasks import current_engine
from dwsc.io.stores import write_whole

Item = TypeVar("Item")
Entry = Mapping[str, np.ndarray]


def _new_token() -> str:
    return os.urandom(8).hex()


@dataclass(frozen=True, eq=False)
class Shelf:
    """Entries by name, each of some named arrays.

    They are files in a `folder` that all workers share. Work that writes no output has no such
    place, so its entries are `held` in memory and travel with the tasks. The `token` is new for
    each shelf, so that a task is never taken for one that filled another.

    >>> shelf = Shelf()
    >>> _ = shelf.map("Counting", lambda mine, n: mine.put(f"to-{n}", values=np.arange(n)), [2, 3])
    >>> shelf.get("to-3", "values")
    [array([0, 1, 2])]
    """

    folder: Path | None = None
    token: str = field(default_factory=_new_token)
    prefix: str = ""
    held: MutableMapping[str, Entry] = field(default_factory=dict)

    @classmethod
    def at(cls, folder: Path) -> Self:
        """The shelf in `folder`, with all that an earlier run left there."""
        folder = folder.absolute()
        if not (folder / "token").exists():
            write_whole(folder / "token", _new_token().encode())
        return cls(folder, (folder / "token").read_text(errors="replace"))

    @property
    def identity(self) -> tuple[str, str]:
        return self.token, self.prefix

    def part(self, name: str) -> Self:
        """A part of this shelf whose names clash with no others."""
        return replace(self, prefix=f"{self.prefix}{name}/")

    def put(self, name: str, **arrays: Any) -> None:
        """A task puts entries only on the shelf that `map` hands it."""
        if self.folder is None:
            self.held[self.prefix + name] = arrays
            return
        if not (self.folder / "token").exists():
            raise InputError(
                f"A worker cannot see {self.folder}. "
                "Put the output on storage that all workers share."
            )
        content = io.BytesIO()
        np.savez(content, **arrays)
        write_whole(self.folder / f"{self.prefix}{name}.npz", content.getvalue())

    def get(self, name: str, *members: str) -> list[np.ndarray]:
        """Some arrays of an entry. The others are not read."""
        if self.folder is None:
            return _taken(self.held[self.prefix + name], members)
        path = self.folder / f"{self.prefix}{name}.npz"
        try:
            with path.open("rb") as file, np.load(file) as entry:
                return _taken(entry, members)
        except (FileNotFoundError, BadZipFile, EOFError, KeyError, ValueError):
            (self.folder / "token").unlink(missing_ok=True)  # so that no task counts as done
            raise WorkError(f"The working file {path} is damaged. Run this again.") from None

    def map(
        self,
        step: str,
        function: Callable[["Shelf", Item], Any],
        items: Sequence[Item],
        keep_going: bool = False,
    ) -> list:
        """As `Engine.map`, for a `function(shelf, item)` that may put entries on its shelf."""
        with current_engine() as engine:
            outcomes = engine.map(step, partial(_with_entries, self, function), items, keep_going)
        results = []
        for outcome in outcomes:
            result, entries = (outcome, {}) if isinstance(outcome, WorkError) else outcome
            self.held.update(entries)
            results.append(result)
        return results


def _taken(entry: Entry, members: Iterable[str]) -> list[np.ndarray]:
    return [entry[member] for member in members]


def _with_entries(shelf: Shelf, function: Callable, item: Any) -> tuple[Any, dict[str, Entry]]:
    """A task's result, and the entries that it has put in memory."""
    entries: dict[str, Entry] = {}
    return function(replace(shelf, held=ChainMap(entries, shelf.held)), item), entries
