"""The features of a table as columns of floats and columns of text, in which gaps are NaN."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.tables.cells import numbers_of

_LARGEST = 1e150  # its square is still a number


def typed(
    table: pd.DataFrame, text: Collection[str], ids: pd.Series, source: object, or_else: str = ""
) -> pd.DataFrame:
    """The table with floats in every column but those of `text`.

    `ids` name the rows in a message. `or_else` is a further remedy for a cell that is no number.
    """
    numeric = table.drop(columns=list(text)) if text else table
    values, is_text = numbers_of(numeric)
    if is_text.any():
        row, column = np.argwhere(is_text)[0]
        raise InputError(
            f"{source} has text among the numbers in {listed(numeric.columns[is_text.any(axis=0)])}"
            f": {row_name(ids, row)} has {str(numeric.iloc[row, column])!r} in "
            f"{numeric.columns[column]}. Write a plain number or leave the cell empty{or_else}."
        )
    is_infinite = (values >= _LARGEST) | (values <= -_LARGEST)
    if count := int(is_infinite.sum()):
        row, column = np.argwhere(is_infinite)[0]
        raise InputError(
            f"{source} has {count:,} infinite value{'s' * (count > 1)}, in "
            f"{listed(numeric.columns[is_infinite.any(axis=0)])}: the first is in "
            f"{row_name(ids, row)}, {numeric.columns[column]}. "
            f"Write a number or leave the cell empty{or_else}."
        )
    numbers = pd.DataFrame(values, table.index, numeric.columns, copy=False)
    return pd.concat([numbers, table[list(text)]], axis=1)[table.columns] if text else numbers


def row_name(ids: pd.Series, place: int | np.integer) -> str:
    """How a message names a row."""
    if ids.iloc[place] == "":
        return f"row {place + 1}"
    return f"{'row' if ids.name == 'row' else 'sample'} {ids.iloc[place]}"
