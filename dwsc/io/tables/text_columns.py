"""Columns of text: telling categories from dates, notes and names, and from spoilt numbers."""

import re
from unicodedata import normalize

import numpy as np
import pandas as pd

from dwsc.io.tables.cells import MISSING, is_meant_as_number, non_numeric, numbers_of, text_of
from dwsc.io.tables.screening import DATES, IDENTIFIER, SECOND_LABEL, Column

MOST_CATEGORIES = 100
FREE_TEXT = "holds free text"
ONE_VALUE = "has only one value"

_MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_DATE = re.compile(
    r"\d{4}([-/.])\d\d?\1\d\d?(?!\d)|\d\d?([-/.])\d\d?\2(\d\d|\d{4})\b|(19|20)\d\d-[01]\d$"
    rf"|\d\d?:\d\d|\d\d?\.?[- ]?{_MONTH}[-, ]*\d\d|{_MONTH}[- ]\d\d?,? ?\d\d",
    re.IGNORECASE,
)
_FEW_VALUES = 10
_ROWS_FOR_EACH_VALUE = 5
_LEAST_SUBJECTS = 6
_ROWS_OF_A_CATEGORY = 10
_WORDS_OF_A_NOTE = 4


def text_columns(table: pd.DataFrame) -> list[str]:
    """The columns that are meant as text. In the others, a cell of text is a mistake."""
    return [name for name in non_numeric(table) if _is_text(table[name])]


def _is_text(column: pd.Series) -> bool:
    if isinstance(column.dtype, pd.CategoricalDtype) or column.dtype.kind in "mM":
        return True
    values = pd.Series(column.dropna().unique())
    if _are_dates(text_of(values)):
        return True
    is_text = numbers_of(values.to_frame("cell"))[1][:, 0]
    if not is_text.any():
        return False
    if len(values) <= min(_FEW_VALUES, len(column) / _ROWS_FOR_EACH_VALUE):
        return True  # grades such as 0, 1, 2 and 3+
    n_words = sum(not is_meant_as_number(cell) for cell in text_of(values[is_text]))
    n_filled = np.isin(text_of(values), MISSING, invert=True).sum()
    return bool(n_words == n_filled or n_words > max(_FEW_VALUES, n_filled / 10))


def categories_of(column: pd.Series) -> tuple[np.ndarray, np.ndarray]:
    """The sorted categories, and the place of each cell's among them. A gap is the category "".

    Letter case tells only short codes apart, such as the genotypes Aa and aa.

    >>> categories, places = categories_of(pd.Series(["male", None, "Male ", "Aa", "aa"]))
    >>> categories[places].tolist()
    ['Male', '', 'Male', 'Aa', 'aa']
    """
    spellings, places = np.unique(spelled(column), return_inverse=True)
    first: dict[str, str] = {}
    merged = [first.setdefault(s.casefold() if len(s) > 2 else s, s) for s in spellings.tolist()]
    categories, merged_places = np.unique(merged, return_inverse=True)
    return categories, merged_places[places]


def spelled(column: pd.Series) -> np.ndarray:
    """The cells as text, with one way to write an accent, and "" for every kind of gap."""
    spellings, places = np.unique(text_of(column), return_inverse=True)
    plain = ["" if cell in MISSING else normalize("NFC", cell) for cell in spellings]
    return np.array(plain, str)[places]


def why_no_category(name: str, column: pd.Series, y: np.ndarray) -> str | None:
    """Why a column of text cannot be learned from, if so. `y` numbers the classes from 0."""
    categories, places = categories_of(column)
    coded = Column(places, y)
    is_filled = categories != ""
    values = categories[is_filled]
    if column.dtype.kind in "mM" or _are_dates(values):
        return DATES
    if len(categories) == 1:
        return ONE_VALUE
    if _repeats_label(places, is_filled[places], y):
        return SECOND_LABEL
    is_wordy = np.median(np.strings.count(values, " ")) + 1 >= _WORDS_OF_A_NOTE
    if is_wordy and np.mean(coded.counts[is_filled] == 1) > 1 / 4:
        return FREE_TEXT
    if len(values) > MOST_CATEGORIES or _names_rows(name, coded, values, coded.counts[is_filled]):
        return IDENTIFIER
    return None


def _are_dates(values: np.ndarray) -> bool:
    some = [value for value in values[:MOST_CATEGORIES].tolist() if value not in MISSING]
    return 2 * sum(_DATE.match(value) is not None for value in some) > len(some)


def _repeats_label(places: np.ndarray, is_filled: np.ndarray, y: np.ndarray) -> bool:
    """Whether the cells that are filled give the class away, or else the gaps do."""
    filled = Column(places[is_filled], y[is_filled])
    return filled.repeats_label() or Column(is_filled, y).repeats_label()


def _names_rows(name: str, coded: Column, values: np.ndarray, counts: np.ndarray) -> bool:
    """Whether the `values`, which fill `counts` rows each, are many and small, as subjects are."""
    n_rows = counts.sum()
    if len(counts) < _LEAST_SUBJECTS:
        return False
    if coded.is_named_id(name) or len(counts) > n_rows / 2:
        return True
    if counts.max() > n_rows / 4:
        return False
    are_many = len(counts) >= max(_FEW_VALUES, np.sqrt(n_rows))
    # Countries are many too, but they are words, and mostly have more rows than a subject.
    are_numbered = all(re.search(r"\d", value) for value in values)
    return coded.is_pure or (are_many and (are_numbered or counts.mean() < _ROWS_OF_A_CATEGORY))
