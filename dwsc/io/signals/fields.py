"""Finding the labels, IDs and groups among the named columns or arrays that come with signals."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError, reading
from dwsc.base.options import flag_of
from dwsc.base.text import listed
from dwsc.io.signals.settings import SignalReading
from dwsc.io.tables.names import find_columns
from dwsc.io.tables.targets import TARGET_NAMES

#: For each field of a collection, the option that names it and the names that it otherwise goes by.
ROLES = {
    "labels": ("target", TARGET_NAMES),
    "ids": (
        "id_column",
        ("id", "ids", "record", "record_id", "name", "file", "filename", "", "unnamed: 0"),
    ),
    "groups": ("groups", ("group", "groups")),
}


def names_of_roles(
    available: Collection[str], settings: SignalReading, source: Path
) -> dict[str, str]:
    """Which of the `available` names holds each field, in any letter case. One may be a file instead."""
    found = {}
    for role, (option, usual) in ROLES.items():
        given = getattr(settings, option)
        if present := [
            name
            for name in find_columns(available, usual if given is None else [given])
            if name is not None
        ]:
            found[role] = present[0]
        elif given is not None and not Path(given).is_file():
            known = f" Its names are {listed(available)}." if available else ""
            raise InputError(
                f"{source} has nothing named {given!r}, nor is that a file.{known} Check {flag_of(option)}."
            )
    return found


def fields_of(
    named: Mapping[str, Any], settings: SignalReading, source: Path
) -> dict[str, np.ndarray]:
    names, fields = names_of_roles(list(named), settings, source), {}
    for role, (option, _) in ROLES.items():
        if role in names:
            fields[role] = np.asarray(named[names[role]][:])
        elif given := getattr(settings, option):
            fields[role] = _read_list(Path(given))
    return fields


def _read_list(path: Path) -> np.ndarray:
    with reading(path, "a list with one entry a line"):
        if path.suffix.lower() == ".npy":
            return np.load(path)
        return np.array(
            [
                line.strip()
                for line in path.read_text(encoding="utf-8-sig").splitlines()
                if line.strip()
            ]
        )
