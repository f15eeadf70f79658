"""Which rows belong together, and so must be held out together."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from dwsc.io.tables.cells import MISSING, text_of
from dwsc.io.tables.screening import Column


@dataclass(frozen=True)
class Groups:
    """Each row's group, numbered from 0, and what joined rows into groups, such as a column."""

    numbers: np.ndarray
    by: tuple[str, ...] = ()

    @classmethod
    def of_single_rows(cls, count: int) -> Self:
        return cls(np.arange(count))

    @classmethod
    def given(cls, values: np.ndarray, name: str) -> Self:
        """The groups that a user has named."""
        return cls(np.unique(values, return_inverse=True)[1], (name,))

    def joined(self, numbers: np.ndarray, by: str) -> Self:
        """Also put together the rows that share one of `numbers`, which count from 0."""
        from scipy.sparse import coo_array
        from scipy.sparse.csgraph import connected_components

        count = self.numbers.max() + 1
        size = count + numbers.max() + 1
        links = coo_array((np.ones(len(numbers)), (self.numbers, count + numbers)), (size, size))
        components = connected_components(links, directed=False)[1][self.numbers]
        merged = np.unique(components, return_inverse=True)[1]
        return self if merged.max() + 1 == count else type(self)(merged, (*self.by, by))

    def with_subjects(self, subjects: Mapping[str, np.ndarray]) -> Self:
        """Join rows by each column of subject numbers, the finest first.

        A further column that would chain a quarter of all rows together cuts across the subjects,
        as the number of a visit does, and is passed over.
        """
        groups = self
        for name in sorted(subjects, key=lambda name: -subjects[name].max()):
            joined = groups.joined(subjects[name], name)
            if not groups.by or np.bincount(joined.numbers).max() <= len(joined.numbers) / 4:
                groups = joined
        return groups


def subjects_in(
    annotations: pd.DataFrame, y: np.ndarray, id_column: str | None = None
) -> dict[str, np.ndarray]:
    """Of columns that are not features, those that name subjects, with each row's subject number.

    `y` numbers the classes from 0. IDs that repeat always name subjects.
    """
    subjects = {}
    for name, cells in annotations.items():
        numbers = _numbered(cells)
        coded = Column(numbers, y)
        if not coded.has_repeats or len(coded.distinct) < 2 or coded.repeats_label():
            continue
        if name == id_column or _names_subjects(str(name), cells, coded):
            subjects[str(name) or "row name"] = numbers
    return subjects


def _numbered(cells: pd.Series) -> np.ndarray:
    """Equal numbers for equal cells, in any letter case. An empty cell equals no other."""
    text = text_of(cells)
    numbers = np.unique(np.strings.lower(text), return_inverse=True)[1]
    missing = np.isin(text, MISSING)
    numbers[missing] = len(numbers) + np.arange(missing.sum())
    return np.unique(numbers, return_inverse=True)[1]


def _names_subjects(name: str, cells: pd.Series, coded: Column) -> bool:
    """Subjects are many and small, unlike sites or sexes, and not measured, unlike ages."""
    n_rows = len(cells)
    if coded.counts.max() > n_rows / 4:
        return False
    if coded.is_named_id(name) or (coded.is_pure and len(coded.distinct) <= n_rows / 1.5):
        return True
    numbers = pd.to_numeric(cells, errors="coerce").to_numpy(float, na_value=np.nan)
    if np.isnan(numbers).all():
        return len(coded.distinct) >= np.sqrt(n_rows)
    if np.isnan(numbers).any() or len(coded.distinct) < 10:
        return False
    column = Column(numbers, coded.y)
    return column.numbers_subjects() or column.leak() is not None
