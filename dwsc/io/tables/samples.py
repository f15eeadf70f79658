"""Samples from a table: numeric features, with their labels, IDs and groups."""

import logging
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables.cells import check_no_totals, holds_words, non_numeric, numbers_of, text_of
from dwsc.io.tables.columns import Columns, read_columns
from dwsc.io.tables.names import column_for, find_columns, key_of, unique_names
from dwsc.io.tables.settings import TableReading
from dwsc.io.tables.targets import TARGET_NAMES, as_labels, check_labels

log = logging.getLogger(__name__)
_ID_NAMES = ("id", "sample", "sample_id", "sample id", "sampleid", "record_id", "name")
_INDEX_NAMES = ("", "unnamed: 0")
_LARGEST = 1e150  # its square is still a number


class Samples(NamedTuple):
    """The filled rows of a table.

    `ids`, `labels` and `groups` are named after their columns. Without an `id_column`, `ids` is
    named "row" and counts from 1. `annotations` has the other columns that are not features, and
    `left_out` says why each is not. `empty_rows` has the places of rows with nothing in them.
    """

    features: pd.DataFrame
    ids: pd.Series
    id_column: str | None
    labels: pd.Series | None
    groups: pd.Series | None
    annotations: pd.DataFrame
    left_out: dict[str, str]
    empty_rows: tuple[int, ...]


def read_labelled(path: Path, settings: TableReading) -> Samples:
    """Read a table to learn from. Every column of numbers that has no other role is a feature."""
    (table, empty_rows), id_column, excluded = _read(path, settings, TARGET_NAMES, _ID_NAMES)
    ids = _ids(table, id_column, empty_rows)
    source = settings.labels or path
    if settings.labels:
        described = _matched(ids, settings.labels, settings, path)
    else:
        described = table.drop(columns=excluded)
    labels = _labels(described, ids, settings, source)
    groups = _groups(described, ids, settings, source)

    left_out = dict.fromkeys(excluded, "excluded")
    if id_column is not None:
        left_out[id_column] = "names the rows"
    if groups is not None and groups.name in table:
        left_out[groups.name] = "names the groups"
    [target] = find_columns(table, [labels.name])
    offered = table.drop(columns=[name for name in table if name in left_out or name == target])
    left_out |= _without_numbers(offered, path)
    features = offered.drop(columns=list(left_out), errors="ignore")
    if not features.shape[1]:
        raise InputError(f"{path} has no column of features. Check its separator, and `exclude`.")

    annotations = table[list(left_out)]
    if settings.labels:
        annotations = annotations.join(described.drop(columns=list(table), errors="ignore"))
    numbers = _numbers(features, ids, path, ", or leave the column out with `exclude`")
    return Samples(numbers, ids, id_column, labels, groups, annotations, left_out, empty_rows)


def read_features(
    path: Path,
    wanted: Sequence[str],
    settings: TableReading,
    roles: dict[str, str],
    known: Sequence[str] = (),
) -> Samples:
    """Read the `wanted` features of a table to predict, and any labels, which may have gaps.

    `roles` names the "id" and "target" columns of the training table, and `known` its others.
    """
    id_names = [roles["id"], *(name for name in _ID_NAMES if name not in wanted)]
    (table, empty_rows), id_column, _ = _read(path, settings, [roles["target"]], id_names)
    ids = _ids(table, id_column, empty_rows)
    found = find_columns(table, wanted, known)
    if absent := [name for name, column in zip(wanted, found, strict=True) if column is None]:
        raise InputError(
            f"{path} lacks features that the model uses: {listed(absent)}. "
            "Add them, or check `features_in_rows`."
        )
    features = _numbers(table[found], ids, path).set_axis(list(wanted), axis=1)
    others = list(table.columns.difference(found, sort=False))
    target = column_for("target", settings.target, [roles["target"]], others, path)
    labels = None if target is None else pd.Series(as_labels(text_of(table[target])), name=target)
    return Samples(features, ids, id_column, labels, None, table[[]], {}, empty_rows)


def describe_table(path: Path) -> dict[str, Any]:
    """What `dwsc info` says about a table."""
    table = read_columns(path, [TARGET_NAMES]).table
    target = column_for("target", None, TARGET_NAMES, list(table), path)
    text = [name for name in non_numeric(table) if name != target]
    facts = {
        "kind": "table",
        "rows": len(table),
        "columns": listed(table),
        "text_columns": listed(text) or None,
    }
    if target is not None:
        facts["classes"] = pd.Series(text_of(table[target])).value_counts().sort_index().to_dict()
    return facts


def _read(
    path: Path, settings: TableReading, target_names: Sequence[str], id_names: Sequence[str]
) -> tuple[Columns, str | None, list[str]]:
    """The table with a sample a row, its column of IDs, and its excluded columns."""
    if settings.features_in_rows:
        if settings.id_column:
            raise InputError(
                "`id_column` does not apply with `features_in_rows`, where the header names the "
                "samples. Leave it out."
            )
        table = read_columns(path, [], first_as_text=True).table
        transposed, excluded = _transposed(table, settings.exclude, path)
        return Columns(transposed), "id", excluded

    taken = {key_of(name) for name in (settings.target, settings.groups) if name}
    id_names = [name for name in (*id_names, *_INDEX_NAMES) if key_of(name) not in taken]
    id_role = [settings.id_column] if settings.id_column else id_names
    roles = [id_role, *_label_roles(settings, target_names)]
    columns = read_columns(path, roles, first_as_text=settings.labels is not None)
    excluded = _excluded(settings.exclude, list(columns.table), path)
    names = list(columns.table.columns.difference(excluded, sort=False))
    if settings.labels:  # rows must then be matched by some ID
        id_names += [name for name in names[:1] if key_of(name) not in taken]
    return columns, column_for("id_column", settings.id_column, id_names, names, path), excluded


def _label_roles(settings: TableReading, target_names: Sequence[str]) -> list[Sequence[str]]:
    """The names that the columns of labels and of groups may have."""
    target = [settings.target] if settings.target else target_names
    return [target, [settings.groups] if settings.groups else []]


def _transposed(
    table: pd.DataFrame, exclude: Sequence[str], source: Path
) -> tuple[pd.DataFrame, list[str]]:
    """A table that had a feature a row, and its excluded features. The header becomes "id".

    Samples can be excluded by name too.
    """
    features = unique_names(["id", *text_of(table.iloc[:, 0]).tolist()], source, "rows")[1:]
    table = table.iloc[:, 1:].set_axis(features)
    excluded = _excluded(exclude, [*table.columns, *features], source)
    if samples := [name for name in excluded if name in table.columns]:
        log.info("%s: these columns are excluded: %s.", source, listed(samples))
    transposed = table.drop(columns=samples).T.copy().reset_index(names="id")
    return transposed, [name for name in excluded if name in table.index]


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


def _matched(ids: pd.Series, path: Path, settings: TableReading, source: Path) -> pd.DataFrame:
    """The row of the table of labels for each of `ids`.

    That table's column of IDs is the one that holds most of them.
    """
    roles = [[str(ids.name)], _ID_NAMES, *_label_roles(settings, TARGET_NAMES)]
    table = read_columns(path, roles, first_as_text=True).table
    candidates = (pd.Index(text_of(table[name])) for name in table)
    known = max(candidates, key=lambda candidate: ids.isin(candidate).sum())
    used = known.isin(ids)
    if len(twice := known[known.duplicated() & used]):
        raise InputError(
            f"{path} lists {listed(twice.unique())} more than once. Keep one row of each."
        )
    if len(absent := ids[~ids.isin(known)]):
        raise InputError(
            f"{path} has no row for these samples of {source}: {listed(absent)}. Add or remove "
            "them. If they are not samples, check `id_column`, `exclude` and `features_in_rows`."
        )
    if not used.all():
        log.warning("%s has rows that %s lacks: %s.", path, source, listed(known[~used]))
    return table.set_axis(known)[used].loc[ids].reset_index(drop=True)


def _labels(table: pd.DataFrame, ids: pd.Series, settings: TableReading, source: Path) -> pd.Series:
    target = column_for("target", settings.target, TARGET_NAMES, list(table), source)
    if target is None:
        raise InputError(
            f"{source} has no column named label. Name the labels with `target`, or their file "
            f"with `labels`. Its header has {listed(table)}."
        )
    labels = as_labels(text_of(table[target]))
    check_labels(labels, ids.to_numpy(), f"{source}, column {target}")
    return pd.Series(labels, name=target)


def _groups(
    table: pd.DataFrame, ids: pd.Series, settings: TableReading, source: Path
) -> pd.Series | None:
    column = column_for("groups", settings.groups, (), list(table), source)
    if column is None:
        return None
    groups = np.strings.lower(text_of(table[column]))
    if (missing := groups == "").any():
        raise InputError(
            f"{source}: {_row(ids, missing.argmax())} has no {column}. Give every row a group."
        )
    return pd.Series(groups, name=column)


def _without_numbers(table: pd.DataFrame, source: Path) -> dict[str, str]:
    """The columns that hold only words or nothing, with that as the reason to leave them out."""
    words = [name for name in non_numeric(table) if holds_words(table[name])]
    if words:
        log.warning(
            "%s has columns of text, which are not used as features: %s. Recode any that should "
            "be as numbers.",
            source,
            listed(words),
        )
    empty = table.columns[table.isna().all()]
    return dict.fromkeys(words, "holds text") | dict.fromkeys(empty, "is empty")


def _numbers(table: pd.DataFrame, ids: pd.Series, source: Path, or_else: str = "") -> pd.DataFrame:
    """The table as finite floats. `or_else` is a further remedy for a cell that is not one."""
    values, is_text = numbers_of(table)
    if is_text.any():
        row, column = np.argwhere(is_text)[0]
        raise InputError(
            f"{source} has text in {listed(table.columns[is_text.any(axis=0)])}: {_row(ids, row)} "
            f"has {str(table.iloc[row, column])!r} in {table.columns[column]}. "
            f"Features are plain numbers; recode it{or_else}."
        )
    unusable = ~(np.abs(values) < _LARGEST)
    if count := int(unusable.sum()):
        row, column = np.argwhere(unusable)[0]
        raise InputError(
            f"{source} has {count:,} missing or infinite value{'s' * (count > 1)}, in "
            f"{listed(table.columns[unusable.any(axis=0)])}: the first is in {_row(ids, row)}, "
            f"{table.columns[column]}. Fill it in, remove the row{or_else}."
        )
    check_no_totals(values, source)
    return pd.DataFrame(values, columns=table.columns, copy=False)


def _row(ids: pd.Series, place: int | np.integer) -> str:
    """How a message names a row."""
    if ids.iloc[place] == "":
        return f"row {place + 1}"
    return f"{'row' if ids.name == 'row' else 'sample'} {ids.iloc[place]}"
