"""A table of numbers and categories as an array, with a column of 0 or 1 for each category."""

import logging
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from sklearn.preprocessing import OneHotEncoder

from dwsc.base.text import listed
from dwsc.io.tables.targets import class_numbers
from dwsc.io.tables.text_columns import spelled

log = logging.getLogger(__name__)
#: The categories of each feature that has any.
Categories = Mapping[str, np.ndarray]


def owners_of(features: Sequence[str] | np.ndarray, categories: Categories) -> np.ndarray:
    """For each column of the array, the place of its feature.

    >>> owners_of(["age", "sex", "dose"], {"sex": np.array(["f", "m"])}).tolist()
    [0, 1, 1, 2]
    """
    widths = [len(categories[name]) if name in categories else 1 for name in features]
    return np.repeat(np.arange(len(features)), np.array(widths, int))


def any_by_feature(is_used: np.ndarray, owners: np.ndarray) -> np.ndarray:
    """Which features have a column in use. The last axis of `is_used` runs along the columns."""
    return np.maximum.reduceat(is_used, np.unique(owners, return_index=True)[1], axis=-1)


def encode(table: pd.DataFrame, categories: Categories) -> np.ndarray:
    """The array of a table whose other columns hold floats. An unknown category is a gap."""
    text = [name for name in table if name in categories]
    if not text:
        return np.ascontiguousarray(table.to_numpy())
    owners = owners_of(list(table), categories)
    is_text = table.columns.isin(text)
    X = np.empty((len(table), len(owners)))
    X[:, ~is_text[owners]] = table.loc[:, ~is_text].to_numpy(float)
    X[:, is_text[owners]] = np.hstack([_indicators(table[name], categories[name]) for name in text])
    return X


def _indicators(column: pd.Series, categories: np.ndarray) -> np.ndarray:
    cells = spelled(column)
    places = class_numbers(cells, categories)
    known = [np.arange(len(categories))]
    encoder = OneHotEncoder(categories=known, handle_unknown="ignore", sparse_output=False)
    indicators = encoder.fit_transform(places[:, None])
    indicators[places < 0] = np.nan
    if unseen := np.unique(cells[(places < 0) & (cells != "")]).tolist():
        log.warning(
            "%s has categories that the model has not seen, which count as missing: %s.",
            column.name,
            listed(unseen),
        )
    return indicators
