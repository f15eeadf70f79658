"""A table made fit to validate on: without columns that leak, and with related rows grouped."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_X_y

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.estimators.base import FLOATS, number_classes
from dwsc.io.tables.grouping import Groups, subjects_in
from dwsc.io.tables.screening import screen_columns
from dwsc.io.tables.targets import check_not_continuous
from dwsc.validation.copies import exact_copies, near_copies, sketch

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class ScreenedTable:
    """`X` has the `used` ones of the offered `columns`, and `left_out` says why not the others.

    `y` indexes the sorted labels in `classes`, and `target` is the name of their column.
    """

    X: np.ndarray
    y: np.ndarray
    classes: np.ndarray
    target: str
    columns: np.ndarray
    used: np.ndarray
    left_out: dict[str, str]
    groups: Groups

    @property
    def features(self) -> np.ndarray:
        return self.columns[self.used]


def screen(
    X: ArrayLike,
    y: ArrayLike,
    groups: ArrayLike | None = None,
    keep: Sequence[str] = (),
    annotations: pd.DataFrame | None = None,
    id_column: str | None = None,
) -> ScreenedTable:
    """Leave out counters, IDs and second labels, and find the rows that belong together.

    Columns named in `keep` are taken as measurements. Without `groups`, subjects are looked for in
    `X`, and in the `annotations` that came with it or else a DataFrame's index.
    """
    values, labels = check_X_y(X, y, dtype=FLOATS, order="C")
    target = str(getattr(y, "name", None) or "label")
    check_not_continuous(labels, f"The target {target}", "Pass other labels")
    classes, numbers = number_classes(labels)
    columns = _column_names(X, values.shape[1])
    findings = screen_columns(values, numbers, columns, _kept(keep, columns))
    left_out = {columns[place]: reason for place, reason in findings.reasons.items()}
    used = ~np.isin(np.arange(len(columns)), list(findings.reasons))
    _tell_of(left_out, used)

    features = values if used.all() else np.ascontiguousarray(values[:, used])
    copies = exact_copies(features)
    if groups is not None:
        related = _given_groups(groups, len(labels)).joined(copies, "identical rows")
    else:
        others = _index_of(X, len(labels)) if annotations is None else annotations
        ids = [place for place in findings.subjects if not used[place]]
        traits = [place for place in findings.subjects if used[place]]
        related = (
            Groups.of_single_rows(len(labels))
            .with_subjects(subjects_in(others, numbers, id_column) | _coded(values, columns, ids))
            .joined(copies, "identical rows")
            .with_subjects(_coded(values, columns, traits))
            .with_subjects({"nearly identical rows": _near_copies(features)})
        )
    return ScreenedTable(
        features, numbers, classes, target, np.array(columns), used, left_out, related
    )


def _column_names(X: ArrayLike, count: int) -> list[str]:
    if hasattr(X, "columns"):
        return [str(name) for name in X.columns]
    return [f"x{place}" for place in range(count)]


def _kept(keep: Sequence[str], columns: list[str]) -> set[str]:
    """Each entry of `keep` is a name, or a list of names with commas."""
    entries = [keep] if isinstance(keep, str) else keep
    kept = {
        name for entry in entries for name in ([entry] if entry in columns else entry.split(","))
    }
    if unknown := sorted(kept - set(columns)):
        raise InputError(
            f"`keep` names {listed(unknown)}, but the columns of numbers are {listed(columns)}."
        )
    return kept


def _tell_of(left_out: dict[str, str], used: np.ndarray) -> None:
    reasons = listed(f"{name!r} {reason}" for name, reason in left_out.items())
    if not used.any():
        raise InputError(
            f"No column is left to learn from: {reasons}. Name any measurement in `keep`."
        )
    if left_out:
        log.warning("Not used as features: %s. Name any measurement in `keep`.", reasons)


def _given_groups(groups: ArrayLike, n_rows: int) -> Groups:
    if np.shape(groups) != (n_rows,):
        raise InputError(f"`groups` has the shape {np.shape(groups)}, but there are {n_rows} rows.")
    return Groups.given(np.asarray(groups, str), str(getattr(groups, "name", None) or "group"))


def _index_of(X: ArrayLike, n_rows: int) -> pd.DataFrame:
    if not isinstance(X, pd.DataFrame) or isinstance(X.index, pd.RangeIndex):
        return pd.DataFrame(index=range(n_rows))
    return X.index.to_frame(index=False).rename(columns={0: "index"})


def _coded(values: np.ndarray, columns: list[str], places: list[int]) -> dict[str, np.ndarray]:
    """The columns at `places` by name, with their distinct values numbered from 0."""
    return {columns[place]: np.unique(values[:, place], return_inverse=True)[1] for place in places}


def _near_copies(features: np.ndarray) -> np.ndarray:
    spreads = features.std(axis=0)
    standardised = (features - features.mean(axis=0)) / np.where(spreads > 0, spreads, 1)
    return near_copies(sketch(standardised))
