"""Tables with a record a row: UCR's, which have the label first and no header, and those with named columns."""

import logging
import re
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError, reading
from dwsc.io.signals.collection import padded
from dwsc.io.signals.fields import ROLES, fields_of, names_of_roles
from dwsc.io.signals.settings import SignalReading
from dwsc.io.tables.delimited import MISSING, Lines, is_number, read_parquet

log = logging.getLogger(__name__)
_ROLE_NAMES = {name for _, usual in ROLES.values() for name in usual}


def read_rows(path: Path, settings: SignalReading, length: int | None = None) -> dict[str, Any]:
    """Without a header, rows have a label unless they have just `length` numbers."""
    table = (
        read_parquet(path)
        if path.suffix.lower() == ".parquet"
        else _read_text(path, settings, length)
    )
    roles = names_of_roles(list(table), settings, path)
    fields = fields_of(
        {name: table[name].to_numpy(object, na_value="") for name in roles.values()}, settings, path
    )
    return {"values": _samples(table.drop(columns=list(roles.values())), path), **fields}


def has_header(path: Path) -> bool:
    text = _below_titles(path)
    return _is_header(text.cells(text.lines[0]))


def _below_titles(path: Path) -> Lines:
    text = Lines.read(path)
    while len(text.lines) > 1 and _is_title(text.cells(text.lines[0])):
        text = text.after(1)
    return text


def _read_text(path: Path, settings: SignalReading, length: int | None) -> pd.DataFrame:
    text = _below_titles(path)
    named = _is_header(first := text.cells(text.lines[0]))
    table = (
        text.after(1).frame(first, names_of_roles(first, settings, path).values())
        if named
        else text.frame()
    )
    table = table.iloc[
        :, : np.flatnonzero(table.notna().any()).max(initial=0) + 1
    ]  # a separator may end each line
    return table if named or settings.target else _with_label_named(table, length)


def _is_title(cells: list[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) <= 2 and not is_number(filled[0]) and filled[0].casefold() not in _ROLE_NAMES


def _is_header(cells: list[str]) -> bool:
    """Names, or rising times beside a known name, or the numbers of the columns."""
    numbers = np.array([float(cell.replace(",", ".")) for cell in cells if is_number(cell)])
    words = [cell for cell in cells if cell not in MISSING and not is_number(cell)]
    if len(words) > len(numbers):
        return True
    steps = np.diff(numbers)
    if len(steps) < 2 or not (steps > 0).all():
        return False
    counts = numbers[0] == 0 and (steps == 1).all()
    return bool(counts or any(word.casefold() in _ROLE_NAMES - {"y"} for word in words))


def _with_label_named(table: pd.DataFrame, length: int | None) -> pd.DataFrame:
    """Labels are text or whole numbers, in the first column or else the last.

    Rows of just `length` numbers have none, unless the first column alone looks like them.
    """
    first, *next_few, last = (
        column.dtype.kind != "f" or (column % 1 == 0).all()
        for _, column in table[[*table.columns[:4], table.columns[-1]]].items()
    )
    if table.shape[1] == length and not (first and len(table) > 3 and not any(next_few)):
        return table
    return (
        table.rename(columns={table.columns[0 if first else -1]: "label"})
        if first or last
        else table
    )


def _samples(table: pd.DataFrame, path: Path) -> np.ndarray:
    """Where nearly all names are one stem and a number, those columns are the samples, in that order."""
    if len(table) and (
        nested := [name for name, cell in table.iloc[0].items() if isinstance(cell, np.ndarray)]
    ):
        with reading(path, "lists of samples"):
            return padded([np.array(list(row), float) for row in table[nested].to_numpy()], path)
    parts = {name: re.fullmatch(r"(\D*)(\d+)", name) for name in table}
    stems = Counter(match[1] for match in parts.values() if match)
    if stems and (usual := stems.most_common(1)[0])[1] > 0.8 * len(parts):
        numbers = {
            name: int(match[2]) for name, match in parts.items() if match and match[1] == usual[0]
        }
        if others := [name for name in parts if name not in numbers]:
            log.info(
                "%s: these columns are not samples, and are left out: %s.", path, ", ".join(others)
            )
        table = table[sorted(numbers, key=numbers.__getitem__)]
    if (name := next(iter(table.select_dtypes(exclude=["number", "bool"])), None)) is not None:
        wrong = table[name].notna() & ~table[name].astype(str).map(
            is_number, na_action="ignore"
        ).astype(bool)
        raise InputError(
            f"{path}: row {wrong.argmax() + 1} has {table[name].iloc[wrong.argmax()]!r} in column {name}, "
            "which is not a sample. Correct it, or name the column with --target, --id-column or --groups."
        )
    return np.ascontiguousarray(table.to_numpy(float, na_value=np.nan))[:, None]
