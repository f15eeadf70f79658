"""What the cells of a table hold: numbers, text or nothing."""

import re
from pathlib import Path

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError

MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "#N/A"]
#: One number with any signs, separators or unit, as in <2, (1.5), $1,200 or 5 mg.
_DECORATED_NUMBER = r"\W*\d[\d\s.,']*\D*"
_LEAST_SUMMANDS = 5


def is_number(cell: str) -> bool:
    """Whether `cell` is a number, with a decimal point or comma."""
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def is_meant_as_number(cell: str) -> bool:
    """Whether `cell` is a number, perhaps with signs, separators or a unit around it."""
    return is_number(cell) or re.fullmatch(_DECORATED_NUMBER, cell) is not None


def text_of(column: pd.Series) -> np.ndarray:
    """The cells as text without spaces around it. Missing ones are empty."""
    return np.strings.strip(column.to_numpy(object, na_value="").astype(str))


def non_numeric(table: pd.DataFrame) -> list[str]:
    """The columns whose type is not a number's."""
    return [name for name, dtype in table.dtypes.items() if dtype.kind not in "biuf"]


def holds_words(column: pd.Series) -> bool:
    """Whether a column is filled with names, notes or dates, and no cell is meant as a number."""
    has_words = False
    for cell in column.dropna():
        text = str(cell).strip()
        if isinstance(cell, bool) or re.fullmatch(_DECORATED_NUMBER, text):
            return False
        if text not in MISSING:
            if is_number(text):
                return False
            has_words = True
    return has_words


def numbers_of(table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    """The cells as floats, and a mask of those that hold text. These and missing ones are NaN."""
    others = non_numeric(table)
    is_text = np.zeros(table.shape, bool)
    try:
        cells = table.to_numpy(object if others else float, na_value=np.nan)
        return cells.astype(float, order="C", copy=False), is_text
    except (TypeError, ValueError):
        converted = table.copy()
    for name in others:
        # Word processors and East Asian keyboards have their own minus signs and digits.
        text = pd.Series(text_of(table[name])).str.normalize("NFKC").str.replace("\u2212", "-")
        numbers = pd.to_numeric(text, errors="coerce")
        is_text[:, table.columns.get_loc(name)] = numbers.isna() & ~text.isin(MISSING)
        converted[name] = numbers.to_numpy(float)
    return np.ascontiguousarray(converted.to_numpy(float, na_value=np.nan)), is_text


def check_no_totals(values: np.ndarray, source: Path) -> None:
    """Refuse a last row that is the sum of the others, as spreadsheets often end."""
    summands = values[:-1]
    # The first column settles it for nearly every table.
    for columns in (slice(1), slice(None)):
        if not np.allclose(np.nansum(summands[:, columns], axis=0), values[-1, columns], 1e-5, 0):
            return
    if np.count_nonzero(summands.any(axis=1)) >= _LEAST_SUMMANDS and values[-1].any():
        raise InputError(f"{source} ends in a row of totals, which is not a record. Remove it.")
