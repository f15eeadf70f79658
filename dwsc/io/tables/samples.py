"""Samples from a table: numeric features, with their labels, IDs and groups."""

import logging
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables.columns import read_columns
from dwsc.io.tables.delimited import unique_names
from dwsc.io.tables.names import column_for, find_columns, key_of
from dwsc.io.tables.settings import TableReading
from dwsc.io.tables.targets import TARGET_NAMES, as_labels, check_labels, is_unlabelled

log = logging.getLogger(__name__)
_ID_NAMES = (
    "id",
    "sample",
    "sample_id",
    "sample id",
    "sampleid",
    "record_id",
    "name",
    "",
    "unnamed: 0",
)
_LOOKS_LIKE_AN_ID = re.compile(r"[\W_](id|Id|ID)$|[a-z](Id|ID)$")
_LARGEST = 1e150  # its square is still a number


class Samples(NamedTuple):
    """`labels` and `ids` are named after their columns. Where the table has no IDs, they count its rows from 1."""

    features: pd.DataFrame
    ids: pd.Series
    labels: pd.Series | None = None
    groups: np.ndarray | None = None


def read_labelled(path: Path, settings: TableReading) -> Samples:
    """Every column that has no other role is a feature."""
    table, id_column = _read(path, settings)
    ids, source = _ids(table, id_column), settings.labels or path
    described = _matched(ids, settings.labels, settings, path) if settings.labels else table
    target = column_for("--target", settings.target, TARGET_NAMES, list(described), source)
    if target is None:
        raise InputError(
            f"{source} has no column named label. Name the labels with --target, or their file with --labels. "
            f"Its header has {listed(described)}."
        )
    labels = as_labels(_text(described[target]))
    check_labels(labels, ids.to_numpy(), source)
    grouping = column_for("--groups", settings.groups, (), list(described), source)
    groups = None if grouping is None else _groups(described[grouping], ids, source)
    roles = find_columns(
        table, [name for name in (id_column, target, grouping) if name is not None]
    )
    features = table.drop(columns=[name for name in roles if name is not None])
    features = features.drop(
        columns=[
            name for name in features if name.startswith("Unnamed: ") and _is_empty(features[name])
        ]
    )
    if not features.shape[1]:
        raise InputError(f"{path} has no column of features. Check its separator, and --exclude.")
    numbers = _numbers(features, ids, path, ", or leave the column out with --exclude")
    for name in filter(_LOOKS_LIKE_AN_ID.search, features):
        log.warning(
            "%s looks like an ID, but is used as a feature. See --id-column, --groups and --exclude.",
            name,
        )
    return Samples(numbers, ids, pd.Series(labels, name=target), groups)


def read_features(
    path: Path, wanted: Sequence[str], settings: TableReading, usual: dict[str, str]
) -> Samples:
    """Only the `wanted` features, and labels if every row has one. `usual` has the training table's id and target."""
    table, id_column = _read(path, settings, usual)
    found, ids = find_columns(table, wanted), _ids(table, id_column)
    if absent := [name for name, column in zip(wanted, found, strict=True) if column is None]:
        raise InputError(
            f"{path} lacks features that the model uses: {listed(absent)}. Add them, or check --features-in-rows."
        )
    features = _numbers(table[found], ids, path).set_axis(list(wanted), axis=1)
    target = column_for("--target", settings.target, [usual["target"]], list(table), path)
    if target is None or is_unlabelled(labels := as_labels(_text(table[target]))).any():
        return Samples(features, ids)
    return Samples(features, ids, pd.Series(labels, name=target))


def _read(
    path: Path, settings: TableReading, usual: dict[str, str] | None = None
) -> tuple[pd.DataFrame, str | None]:
    """A sample a row, without what is excluded, and the name of the column of IDs."""
    named_first = settings.features_in_rows or settings.labels is not None
    table = read_columns(path, [*_role_names(settings), *(usual or {}).values()], named_first)
    if settings.features_in_rows:
        return _transposed(table, settings.exclude, path), "id"
    table = table.drop(columns=_excluded(settings.exclude, list(table), path))
    taken = {key_of(name) for name in (settings.target, settings.groups) if name}
    likely = [*([usual["id"]] if usual else []), *_ID_NAMES, *table.columns[:named_first]]
    free = [name for name in likely if key_of(name) not in taken]
    return table, column_for("--id-column", settings.id_column, free, list(table), path)


def _transposed(table: pd.DataFrame, exclude: Sequence[str], source: Path) -> pd.DataFrame:
    """Names on either axis may be excluded. The header becomes the column id."""
    table = table.iloc[:, 1:].set_axis(_text(table.iloc[:, 0]).tolist())
    excluded = _excluded(exclude, [*table.columns, *table.index], source)
    table = table.drop(index=excluded, columns=excluded, errors="ignore")
    unique_names(["id", *table.index], source, "rows")
    return table.T.copy().reset_index(names="id")


def _excluded(exclude: Sequence[str], names: list[str], source: Path) -> list[str]:
    """Each entry is a name, or a list of names and patterns."""
    excluded = []
    for word in (
        word
        for typed in exclude
        for word in ([typed] if typed in names else typed.split(","))
        if word
    ):
        found = [
            name
            for name in names
            if key_of(name) == key_of(word) or fnmatchcase(key_of(name), key_of(word))
        ]
        if not found:
            raise InputError(
                f"{source} has nothing named {word!r} to exclude. Its names are {listed(names)}."
            )
        excluded += found
    return excluded


def _role_names(settings: TableReading) -> list[str]:
    return [
        *TARGET_NAMES,
        *_ID_NAMES,
        *filter(None, (settings.target, settings.id_column, settings.groups)),
    ]


def _text(column: pd.Series) -> np.ndarray:
    return np.strings.strip(column.to_numpy(object, na_value="").astype(str))


def _is_empty(column: pd.Series) -> bool:
    return bool((_text(column) == "").all())


def _ids(table: pd.DataFrame, column: str | None) -> pd.Series:
    if column is None:
        return pd.Series(np.arange(1, len(table) + 1), name="row")
    return pd.Series(_text(table[column]), name=column or "id")


def _matched(ids: pd.Series, path: Path, settings: TableReading, source: Path) -> pd.DataFrame:
    """The rows of the table of labels that have these IDs. Its column of IDs is the one that holds most of them."""
    table = read_columns(path, [*_role_names(settings), str(ids.name)], first_as_text=True)
    known = max(
        (pd.Index(_text(table[name])) for name in table), key=lambda index: ids.isin(index).sum()
    )
    if len(twice := known[known.duplicated() & known.isin(ids)]):
        raise InputError(
            f"{path} lists {listed(twice.unique())} more than once. Keep one row of each."
        )
    if len(absent := ids[~ids.isin(known)]):
        raise InputError(
            f"{path} has no row for these samples of {source}: {listed(absent)}. Add or remove them. "
            "If they are not samples, check --id-column, --exclude and --features-in-rows."
        )
    return table.set_axis(known)[known.isin(ids)].loc[ids]


def _groups(column: pd.Series, ids: pd.Series, source: Path) -> np.ndarray:
    groups = np.strings.lower(_text(column))
    if (missing := groups == "").any():
        raise InputError(
            f"{source}: {_row(ids, int(missing.argmax()))} has no {column.name}. Give every row a group."
        )
    return groups


def _row(ids: pd.Series, number: int) -> str:
    return f"row {number + 1}" if ids.name == "row" else f"sample {ids.iloc[number]}"


def _numbers(table: pd.DataFrame, ids: pd.Series, source: Path, or_else: str = "") -> pd.DataFrame:
    others = [name for name, kind in table.dtypes.items() if kind.kind not in "biuf"]
    try:
        values = table.to_numpy(object if others else float, na_value=np.nan).astype(
            float, order="C", copy=False
        )
    except (TypeError, ValueError):
        wrong = table[others].apply(
            lambda cells: pd.to_numeric(cells.astype(str), "coerce").isna() & cells.notna()
        )
        names = wrong.columns[wrong.any()]
        first = int(wrong[names[0]].argmax())
        raise InputError(
            f"{source} has text in {listed(names)}: {_row(ids, first)} has {str(table[names[0]].iloc[first])!r} in "
            f"{names[0]}. Features are plain numbers; recode it{or_else}."
        ) from None
    if (unusable := ~(np.abs(values) < _LARGEST)).any():
        row, column = np.unravel_index(unusable.argmax(), unusable.shape)
        raise InputError(
            f"{source} has {unusable.sum():,} missing or infinite value{'s' * int(unusable.sum() > 1)}, in "
            f"{listed(table.columns[unusable.any(axis=0)])}: the first is in {_row(ids, int(row))}, "
            f"{table.columns[column]}. Fill it in, remove the row{or_else}."
        )
    return pd.DataFrame(values, columns=table.columns, copy=False)


def describe_table(path: Path) -> dict[str, Any]:
    table = read_columns(path, TARGET_NAMES)
    target = column_for("--target", None, TARGET_NAMES, list(table), path)
    text = [name for name in table.select_dtypes(exclude=["number", "bool"]) if name != target]
    facts = {
        "kind": "table",
        "rows": len(table),
        "columns": listed(table),
        "text_columns": listed(text) or None,
    }
    if target is None:
        return facts
    return facts | {
        "classes": pd.Series(_text(table[target])).value_counts().sort_index().to_dict()
    }
