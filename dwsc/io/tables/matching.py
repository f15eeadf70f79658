"""Matching a second table, of labels and groups, to the rows of a table of features."""

import logging
from pathlib import Path

import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables.measured import joined_keys, keys_of
from dwsc.io.tables.names import find_columns, key_of

log = logging.getLogger(__name__)


def matched(described: pd.DataFrame, ids: pd.Series, path: Path, source: Path) -> pd.DataFrame:
    """The row of `described` for each of `ids`, without its own column of IDs.

    That column is the one that holds most of them.
    """
    candidates = {name: joined_keys(described, [name]) for name in described}
    column = max(candidates, key=lambda name: ids.isin(candidates[name]).sum())
    known = pd.Index(candidates[column])
    if len(absent := ids[~ids.isin(known)].unique()):
        raise InputError(
            f"{path} has no row for these samples of {source}: {listed(absent)}. Add or remove "
            "them. If they are not samples, check `id_column`, `exclude` and `features_in_rows`."
        )
    return _rows_for(described.drop(columns=column), known, ids, path, source)


def matched_measurements(
    described: pd.DataFrame, table: pd.DataFrame, target: str | None, path: Path, source: Path
) -> pd.DataFrame:
    """The row of `described` for each row that `dwsc measure` wrote.

    It has a row for each scan, or for some classes or objects; the others then get empty rows.
    """
    keys = keys_of(table)
    found = dict(zip(keys, find_columns(described, keys), strict=True))
    columns = {key: name for key, name in found.items() if name is not None}
    if "class" in columns and not _is_key(described, columns["class"], table, target):
        del columns["class"]
    if not columns.keys() - {"scan"}:
        return matched(described, joined_keys(table, ["scan"]), path, source)
    if "scan" not in columns and "object" in columns and table["scan"].nunique() > 1:
        raise InputError(f"{path} numbers objects, but {source} has several scans. Add their scan.")
    known = pd.Index(joined_keys(described, list(columns.values())))
    others = described.drop(columns=list(columns.values()))
    return _rows_for(others, known, joined_keys(table, list(columns)), path, source)


def _is_key(described: pd.DataFrame, column: str, table: pd.DataFrame, target: str | None) -> bool:
    """Whether a column named class has the classes that were measured, and not the labels."""
    if key_of(target or "") == key_of(column):
        return False
    are_measured = joined_keys(described, [column]).isin(joined_keys(table, ["class"]))
    has_other_columns = any(key_of(name) not in keys_of(table) for name in described)
    return bool(are_measured.any()) and has_other_columns


def _rows_for(
    described: pd.DataFrame, known: pd.Index, ids: pd.Series, path: Path, source: Path
) -> pd.DataFrame:
    used = known.isin(ids)
    if len(twice := known[known.duplicated() & used]):
        raise InputError(
            f"{path} lists {listed(twice.unique())} more than once. Keep one row of each."
        )
    if not used.all():
        log.warning("%s has rows that %s lacks: %s.", path, source, listed(known[~used]))
    return described.astype(object).set_axis(known)[used].reindex(ids).reset_index(drop=True)
