"""Samples from a table: features, with their labels, IDs and groups."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables import measured
from dwsc.io.tables.cells import check_no_totals, non_numeric, text_of
from dwsc.io.tables.columns import read_columns
from dwsc.io.tables.layout import ID_NAMES, Rows, label_roles, read_rows
from dwsc.io.tables.matching import matched, matched_measurements
from dwsc.io.tables.names import column_for, find_columns, first_column, key_of, names_in
from dwsc.io.tables.screening import EMPTY
from dwsc.io.tables.settings import TableReading
from dwsc.io.tables.targets import TARGET_NAMES, UNLABELLED, as_labels, check_labels, has_no_label
from dwsc.io.tables.text_columns import text_columns
from dwsc.io.tables.values import row_name, typed

log = logging.getLogger(__name__)


class Samples(NamedTuple):
    """The filled rows of a table. `features` has columns of floats and of text, with gaps.

    `ids`, `labels` and `groups` are named after their columns. Without an `id_column`, `ids` is
    named "row" and counts from 1. `annotations` has the other columns that are not features, and
    `left_out` says why each is not. `empty_rows` has the places of rows with nothing in them, and
    `left_out_rows` the ID and the reason of each other row that is not here.
    """

    features: pd.DataFrame
    ids: pd.Series
    id_column: str | None
    labels: pd.Series | None
    groups: pd.Series | None
    annotations: pd.DataFrame
    left_out: dict[str, str]
    empty_rows: tuple[int, ...]
    left_out_rows: Sequence[tuple[Any, str]] = ()


def read_labelled(path: Path, settings: TableReading, keep: Sequence[str] = ()) -> Samples:
    """Read the rows that have a label. Every column that has no other role is a feature.

    Of a table from `dwsc measure`, only the measurements are, and the columns in `keep`.
    """
    rows = read_rows(path, settings, TARGET_NAMES, ID_NAMES)
    source = settings.labels or path
    described = _described(rows, settings, path)
    target = _target(described, settings, source)
    reasons = _reasons_for_rows(rows, described[target], path)
    left_out_rows = list(zip(rows.ids[reasons != ""].tolist(), filter(None, reasons), strict=True))
    table, ids = rows.table, rows.ids
    if left_out_rows:
        parts = (table, ids, described)
        table, ids, described = (part[reasons == ""].reset_index(drop=True) for part in parts)

    labels = pd.Series(as_labels(text_of(described[target])), name=target)
    check_labels(labels.to_numpy().astype(str), ids.to_numpy(), f"{source}, column {target}")
    groups = _groups(described, table, ids, settings, source)
    left_out = _left_out(rows, table, groups, keep)
    own_target = first_column(table, [target])
    left_out.pop(own_target or "", None)
    offered = table.drop(columns=[name for name in table if name in left_out or name == own_target])
    if not offered.shape[1]:
        raise InputError(f"{path} has no column of features. Check its separator, and `exclude`.")

    annotations = table[list(left_out)]
    if settings.labels:
        annotations = annotations.join(described.drop(columns=list(table), errors="ignore"))
    text = text_columns(offered)
    features = typed(offered, text, ids, path, ", or leave the column out with `exclude`")
    _check_no_totals(features, text, path)
    return Samples(
        features,
        ids,
        rows.id_column,
        labels,
        groups,
        annotations,
        left_out,
        rows.empty_rows,
        left_out_rows,
    )


def read_features(
    path: Path,
    wanted: Sequence[str],
    settings: TableReading,
    roles: dict[str, Any],
    known: Sequence[str] = (),
) -> Samples:
    """Read the `wanted` features of a table to predict, and any labels, which may have gaps.

    `roles` names the "id" and "target" columns of the training table and any with "categories",
    and `known` its others.
    """
    id_names = [roles["id"], *(name for name in ID_NAMES if name not in wanted)]
    text = [name for name in roles.get("categories", ()) if name in wanted]
    rows = read_rows(path, settings, [roles["target"]], id_names, text)
    table = rows.table
    found = find_columns(table, wanted, known)
    if absent := [name for name, column in zip(wanted, found, strict=True) if column is None]:
        raise InputError(
            f"{path} lacks features that the model uses: {listed(absent)}. "
            "Add them, or check `features_in_rows`."
        )
    features = typed(table[found].set_axis(list(wanted), axis=1), text, rows.ids, path)
    _check_no_totals(features, text, path)
    others = list(table.columns.difference(found, sort=False))
    target = column_for("target", settings.target, [roles["target"]], others, path)
    labels = None
    if target is not None:
        cells = np.where(has_no_label(table[target]), "", text_of(table[target]))
        labels = pd.Series(as_labels(cells), name=target)
    return Samples(features, rows.ids, rows.id_column, labels, None, table[[]], {}, rows.empty_rows)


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


def _described(rows: Rows, settings: TableReading, source: Path) -> pd.DataFrame:
    """The table that has the labels and the groups, with a row for each of `rows`."""
    if settings.labels is None:
        return rows.table.drop(columns=rows.excluded)
    keys = measured.keys_of(rows.table)
    roles = [[str(rows.ids.name)], ID_NAMES, *label_roles(settings, TARGET_NAMES)]
    roles += [[key] for key in keys]
    table = read_columns(settings.labels, roles, first_as_text=True).table
    if keys and not settings.id_column:
        return matched_measurements(table, rows.table, settings.target, settings.labels, source)
    return matched(table, rows.ids, settings.labels, source)


def _target(described: pd.DataFrame, settings: TableReading, source: Path) -> str:
    """The column of labels. A table of labels that has no other need not name it."""
    others = [name for name in described if key_of(name) != key_of(settings.groups or "")]
    usual = others if settings.labels and len(others) == 1 else TARGET_NAMES
    target = column_for("target", settings.target, usual, list(described), source)
    if target is None:
        raise InputError(
            f"{source} has no column named label. Name the labels with `target`, or their file "
            f"with `labels`. Its header has {listed(described)}."
        )
    return target


def _reasons_for_rows(rows: Rows, labels: pd.Series, source: Path) -> np.ndarray:
    """Why each row cannot be learned from. It is empty for the rows that can."""
    reasons = np.where(has_no_label(labels), UNLABELLED, "").astype(object)
    if measured.keys_of(rows.table):
        reasons[rows.table["voxels"].to_numpy() == 0] = measured.ABSENT
    if (reasons != "").all():
        raise InputError(f"No row of {source} has a label in {labels.name}. Check `target`.")
    for reason in filter(None, np.unique(reasons)):
        names = listed(rows.ids[reasons == reason])
        log.warning("%s: a row is left out if %s: %s.", source, reason, names)
    return reasons


def _groups(
    described: pd.DataFrame,
    table: pd.DataFrame,
    ids: pd.Series,
    settings: TableReading,
    source: Path,
) -> pd.Series | None:
    if settings.groups is None:
        return measured.scans_of(table)
    holder = described if first_column(table, [settings.groups]) is None else table
    column = column_for("groups", settings.groups, (), list(holder), source)
    groups = np.strings.lower(text_of(holder[column]))
    if (missing := groups == "").any():
        raise InputError(
            f"{source}: {row_name(ids, missing.argmax())} has no {column}. Give every row a group."
        )
    return pd.Series(groups, name=column)


def _left_out(
    rows: Rows, table: pd.DataFrame, groups: pd.Series | None, keep: Sequence[str]
) -> dict[str, str]:
    """The columns that have another role than a feature's, or hold nothing, with the reasons."""
    kept = names_in(keep, list(table))
    reasons = {name: why for name, why in measured.non_features(table).items() if name not in kept}
    reasons |= dict.fromkeys(table.columns[table.isna().all()], EMPTY)
    reasons |= dict.fromkeys(rows.excluded, "excluded")
    if rows.id_column is not None:
        reasons[rows.id_column] = "names the rows"
    if groups is not None and groups.name in table:
        reasons[groups.name] = "names the groups"
    return reasons


def _check_no_totals(features: pd.DataFrame, text: list[str], source: Path) -> None:
    check_no_totals((features.drop(columns=text) if text else features).to_numpy(), source)
