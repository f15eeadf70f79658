"""A table with a sample a row, however it lies in its file, with its IDs and excluded columns."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables import measured
from dwsc.io.tables.cells import text_of
from dwsc.io.tables.columns import read_columns
from dwsc.io.tables.names import column_for, find_columns, key_of, unique_names
from dwsc.io.tables.settings import TableReading

log = logging.getLogger(__name__)
ID_NAMES = ("id", "sample", "sample_id", "sample id", "sampleid", "record_id", "name")
_INDEX_NAMES = ("", "unnamed: 0")


class Rows(NamedTuple):
    """The filled rows of a table, and the places of the `empty_rows`.

    `ids` is named after its column. Without an `id_column`, it is named "row" and counts from 1.
    """

    table: pd.DataFrame
    ids: pd.Series
    id_column: str | None
    excluded: list[str]
    empty_rows: tuple[int, ...] = ()


def read_rows(
    path: Path,
    settings: TableReading,
    target_names: Sequence[str],
    id_names: Sequence[str],
    text: Sequence[str] = (),
) -> Rows:
    """Read a table. Its IDs, labels and groups stay as they are written, and so does `text`."""
    if settings.features_in_rows:
        return _read_transposed(path, settings)

    taken = {key_of(name) for name in (settings.target, settings.groups) if name}
    id_names = [name for name in (*id_names, *_INDEX_NAMES) if key_of(name) not in taken]
    id_role = [settings.id_column] if settings.id_column else id_names
    roles = [id_role, *label_roles(settings, target_names), *([name] for name in text)]
    table, empty_rows = read_columns(path, roles, first_as_text=settings.labels is not None)
    excluded = _excluded(settings.exclude, list(table), path)
    if measured.keys_of(table) and not settings.id_column:
        return Rows(table, measured.row_ids(table), "scan", excluded, empty_rows)

    names = list(table.columns.difference(excluded, sort=False))
    if settings.labels:  # rows must then be matched by some ID
        id_names += [name for name in names[:1] if key_of(name) not in taken]
    id_column = column_for("id_column", settings.id_column, id_names, names, path)
    return Rows(table, _ids(table, id_column, empty_rows), id_column, excluded, empty_rows)


def label_roles(settings: TableReading, target_names: Sequence[str]) -> list[Sequence[str]]:
    """The names that the columns of labels and of groups may have."""
    target = [settings.target] if settings.target else target_names
    return [target, [settings.groups] if settings.groups else []]


def _read_transposed(path: Path, settings: TableReading) -> Rows:
    """A table that has a feature a row. Its header becomes "id", and can be excluded from too."""
    if settings.id_column:
        raise InputError(
            "`id_column` does not apply with `features_in_rows`, where the header names the "
            "samples. Leave it out."
        )
    table = read_columns(path, [], first_as_text=True).table
    features = unique_names(["id", *text_of(table.iloc[:, 0]).tolist()], path, "rows")[1:]
    table = table.iloc[:, 1:].set_axis(features)
    excluded = _excluded(settings.exclude, [*table.columns, *features], path)
    if samples := [name for name in excluded if name in table.columns]:
        log.info("%s: these columns are excluded: %s.", path, listed(samples))
    transposed = table.drop(columns=samples).T.copy().reset_index(names="id")
    excluded_features = [name for name in excluded if name in table.index]
    return Rows(transposed, _ids(transposed, "id", ()), "id", excluded_features)


def _excluded(exclude: Sequence[str], names: list[str], source: Path) -> list[str]:
    """The `names` that `exclude` covers. Each entry is a name, or a list of names and patterns."""
    excluded = []
    for entry in exclude:
        for word in [entry] if entry in names else filter(None, entry.split(",")):
            [exact] = find_columns(names, [word])
            if exact is not None:
                found = [exact]
            else:
                found = [name for name in names if fnmatchcase(key_of(name), key_of(word))]
            if not found:
                raise InputError(
                    f"{source} has nothing named {word!r} to exclude. "
                    f"Its names are {listed(names)}."
                )
            excluded += found
    return list(dict.fromkeys(excluded))


def _ids(table: pd.DataFrame, column: str | None, empty_rows: tuple[int, ...]) -> pd.Series:
    if column is not None:
        return pd.Series(text_of(table[column]), name=column or "id")
    rows = np.arange(1, len(table) + len(empty_rows) + 1)
    return pd.Series(np.delete(rows, list(empty_rows)), name="row")
