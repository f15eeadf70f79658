"""A table made fit to validate on: without columns that leak, and with related rows grouped."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_array, check_consistent_length, column_or_1d

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.estimators.base import FLOATS, number_classes
from dwsc.io.tables import measured
from dwsc.io.tables.grouping import Groups, subjects_in
from dwsc.io.tables.names import names_in
from dwsc.io.tables.screening import DATES, IDENTIFIER, screen_columns
from dwsc.io.tables.targets import UNLABELLED, check_not_continuous, has_no_label
from dwsc.io.tables.text_columns import categories_of, text_columns, why_no_category
from dwsc.io.tables.values import typed
from dwsc.validation.copies import exact_copies, near_copies, sketch
from dwsc.validation.encoding import encode, owners_of
from dwsc.validation.scaling import Scaling

log = logging.getLogger(__name__)
_MOST_KEPT_CATEGORIES = 1000


@dataclass(frozen=True)
class ScreenedTable:
    """`X` has the `used` ones of the offered `columns`, and `left_out` says why not the others.

    It has NaN for gaps, and a column for each of the `categories` of a feature. `rows` has the
    places of its rows among those that were offered. `y` indexes the sorted labels in `classes`,
    and `target` is the name of their column.
    """

    X: np.ndarray
    y: np.ndarray
    classes: np.ndarray
    target: str
    columns: np.ndarray
    used: np.ndarray
    left_out: dict[str, str]
    groups: Groups
    categories: dict[str, np.ndarray]
    rows: np.ndarray

    @property
    def features(self) -> np.ndarray:
        return self.columns[self.used]

    @property
    def owners(self) -> np.ndarray:
        """For each column of `X`, the place of its feature."""
        return owners_of(self.features, self.categories)


def screen(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    keep: Sequence[str] = (),
    annotations: pd.DataFrame | None = None,
    id_column: str | None = None,
) -> ScreenedTable:
    """Leave out counters, IDs, dates, notes and second labels, and find rows that belong together.

    Columns named in `keep` are taken as features. Without `groups`, subjects are looked for in
    `X`, and in the `annotations` that came with it or else a DataFrame's index.
    """
    table = as_table(X)
    target = str(getattr(y, "name", None) or "label")
    rows, classes, numbers = _labelled(table, y, target)
    given = _given_groups(measured.scans_of(table) if groups is None else groups, len(table), rows)
    others = (_index_of(table) if annotations is None else annotations).iloc[rows]
    table = table if len(rows) == len(table) else table.iloc[rows]

    columns = table.columns.to_numpy(str)
    kept = _kept(keep, columns.tolist())
    reasons = {name: why for name, why in measured.non_features(table).items() if name not in kept}
    table = table.drop(columns=list(reasons)) if reasons else table
    text = text_columns(table)
    table = typed_table(table, text)
    judged = {name: why_no_category(name, table[name], numbers) for name in text}
    reasons |= {name: why for name, why in judged.items() if why and name not in kept}
    numeric = table.drop(columns=text) if text else table
    findings = screen_columns(numeric.to_numpy(), numbers, list(numeric), kept)
    reasons |= {numeric.columns[place]: why for place, why in findings.reasons.items()}
    left_out = {name: reasons[name] for name in columns.tolist() if name in reasons}
    used = ~np.isin(columns, list(left_out))
    _tell_of(left_out, used)

    categories = {name: _categories(table[name]) for name in text if name not in left_out}
    features = encode(table[columns[used]] if left_out else table, categories)
    copies = exact_copies(np.nan_to_num(features, nan=0.0))
    if given is not None:
        related = given.joined(copies, "identical rows")
    else:
        named = table[[name for name in text if left_out.get(name) in (IDENTIFIER, DATES)]]
        subjects = subjects_in(others, numbers, id_column) | subjects_in(named, numbers)
        telling = numeric.columns[findings.subjects]
        ids = _coded(numeric, [name for name in telling if name in left_out])
        traits = _coded(numeric, [name for name in telling if name not in left_out])
        # Rows that share their categories are near each other without being copies.
        is_number = ~np.isin(columns[used], text)[owners_of(columns[used], categories)]
        related = (
            Groups.of_single_rows(len(rows))
            .with_subjects(subjects | ids)
            .joined(copies, "identical rows")
            .with_subjects(traits)
            .with_subjects({"nearly identical rows": _near_copies(features[:, is_number])})
        )
    return ScreenedTable(
        features, numbers, classes, target, columns, used, left_out, related, categories, rows
    )


def as_table(X: ArrayLike) -> pd.DataFrame:
    """`X` as a DataFrame whose columns are named by text. Those of an array are x0, x1, ..."""
    if isinstance(X, pd.DataFrame):
        table = X.rename(columns=str)
        if len(twice := table.columns[table.columns.duplicated()]):
            raise InputError(f"`X` has several columns named {twice[0]!r}. Rename or remove one.")
        return table
    holds_text = isinstance(X, np.ndarray) and X.dtype.kind in "OU"
    values = check_array(X, dtype=object if holds_text else FLOATS, ensure_all_finite=False)
    names = getattr(X, "columns", [f"x{place}" for place in range(values.shape[1])])
    return pd.DataFrame(values, columns=[str(name) for name in names], copy=False)


def typed_table(table: pd.DataFrame, text: Sequence[str]) -> pd.DataFrame:
    """The table with floats in every column but those of `text`."""
    if set(table.dtypes) == {np.dtype(np.float32)} and not text:
        check_array(table, ensure_all_finite="allow-nan")
        return table  # whose precision is also that of its rounding
    return typed(table, text, pd.Series(np.arange(len(table)) + 1, name="row"), "`X`")


def _labelled(
    table: pd.DataFrame, y: ArrayLike, target: str
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The places of the rows that have a label, the sorted classes, and those rows' classes."""
    column = y if isinstance(y, pd.Series) else pd.Series(column_or_1d(y, warn=True))
    check_consistent_length(table, column)
    is_missing = has_no_label(column)
    if is_missing.all():
        raise InputError(f"No row has a label in {target}. Pass other labels.")
    if is_missing.any():
        log.warning("A row is left out if %s: %s.", UNLABELLED, listed(table.index[is_missing]))
    labels = np.array(column[~is_missing].tolist())
    check_not_continuous(labels, f"The target {target}", "Pass other labels")
    return np.flatnonzero(~is_missing), *number_classes(labels)


def _kept(keep: Sequence[str], columns: list[str]) -> set[str]:
    kept = names_in(keep, columns)
    if unknown := sorted(kept - set(columns)):
        raise InputError(f"`keep` names {listed(unknown)}, but the columns are {listed(columns)}.")
    return kept


def _categories(column: pd.Series) -> np.ndarray:
    categories, _ = categories_of(column)
    if len(categories) > _MOST_KEPT_CATEGORIES:
        raise InputError(
            f"{column.name} has {len(categories):,} categories, and the limit is "
            f"{_MOST_KEPT_CATEGORIES:,}. Merge some, or leave it out of `keep`."
        )
    return categories


def _tell_of(left_out: dict[str, str], used: np.ndarray) -> None:
    reasons = listed(f"{name!r} {reason}" for name, reason in left_out.items())
    if not used.any():
        raise InputError(f"No column is left to learn from: {reasons}. Name any feature in `keep`.")
    if left_out:
        log.warning("Not used as features: %s. Name any feature in `keep`.", reasons)


def _given_groups(groups: ArrayLike | None, n_rows: int, rows: np.ndarray) -> Groups | None:
    if groups is None:
        return None
    if np.shape(groups) != (n_rows,):
        raise InputError(f"`groups` has the shape {np.shape(groups)}, but there are {n_rows} rows.")
    name = str(getattr(groups, "name", None) or "group")
    return Groups.given(np.asarray(groups, str)[rows], name)


def _index_of(table: pd.DataFrame) -> pd.DataFrame:
    if isinstance(table.index, pd.RangeIndex):
        return pd.DataFrame(index=range(len(table)))
    return table.index.to_frame(index=False).rename(columns={0: "index"})


def _coded(table: pd.DataFrame, names: list[str]) -> dict[str, np.ndarray]:
    """Some columns, with their distinct values numbered from 0. A gap equals no other."""
    return {
        name: np.unique(table[name].to_numpy(), return_inverse=True, equal_nan=False)[1]
        for name in names
    }


def _near_copies(features: np.ndarray) -> np.ndarray:
    if not features.shape[1]:
        return np.arange(len(features))
    return near_copies(sketch(Scaling.standardising(features)(features)))
