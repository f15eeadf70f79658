"""Finding the labels, IDs and groups among the named columns or arrays that come with signals."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dwsc.base.errors import InputError, reading
from dwsc.base.text import listed
from dwsc.io.signals.collection import Records, TableOrigin
from dwsc.io.signals.settings import SignalReading
from dwsc.io.signals.windows import Windows
from dwsc.io.tables.names import first_column
from dwsc.io.tables.targets import TARGET_NAMES

_ID_NAMES = ("id", "ids", "record", "record_id", "name", "file", "filename", "", "unnamed: 0")
#: For each field of a collection, the option that names it and the names that it otherwise has.
ROLES = {
    "labels": ("target", TARGET_NAMES),
    "ids": ("id_column", _ID_NAMES),
    "groups": ("groups", ("group", "groups")),
}


@dataclass(frozen=True)
class Contents:
    """What a reader has found in a file.

    `named` has everything with one entry for each record, by its name there. `implied` has the
    labels or IDs that the format itself gives, by their role.
    """

    values: Records
    named: Mapping[str, np.ndarray] = field(default_factory=dict)
    implied: Mapping[str, np.ndarray] = field(default_factory=dict)
    rate: float | None = None
    table: TableOrigin = TableOrigin()
    windows: Windows | None = None


def names_of_roles(
    available: Collection[str], settings: SignalReading, source: Path
) -> dict[str, str]:
    """Which of the `available` names holds each field, in any letter case.

    An option may name a file instead, and its field is then not among them.
    """
    given = {role: getattr(settings, option) for role, (option, _) in ROLES.items()}
    found = {}
    for role, (option, usual) in ROLES.items():
        free = [name for name in usual if name != given["labels"]]
        name = first_column(available, free if given[role] is None else [given[role]])
        if name is not None:
            found[role] = name
        elif given[role] is not None and not Path(given[role]).is_file():
            known = f" Its names are {listed(available)}." if available else ""
            raise InputError(
                f"{source} has nothing named {given[role]!r}, nor is that a file.{known} "
                f"Check `{option}`."
            )
    return found


def fields_of(contents: Contents, settings: SignalReading, source: Path) -> dict[str, np.ndarray]:
    """The labels, IDs and groups that there are, by role."""
    names = names_of_roles(list(contents.named), settings, source)
    fields = dict(contents.implied)
    for role, (option, _) in ROLES.items():
        if role in names:
            fields[role] = contents.named[names[role]]
        elif given := getattr(settings, option):
            fields[role] = _read_list(Path(given))
    return fields


def _read_list(path: Path) -> np.ndarray:
    with reading(path, "a list with one entry a line"):
        if path.suffix.lower() == ".npy":
            return np.load(path)
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    return np.array([line.strip() for line in lines if line.strip()])
