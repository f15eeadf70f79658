"""Tables for people to open in a spreadsheet."""

import pandas as pd

from dwsc.io.tables.cells import is_number


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Comma-separated text. What a spreadsheet would run as a formula gets a leading apostrophe.

    >>> csv_bytes(pd.DataFrame({"id": ["=1+1", "-1"]}))
    b"id\\n'=1+1\\n-1\\n"
    """
    guarded = table.apply(_guarded_column).rename(columns=_guarded_cell)
    return guarded.to_csv(index=False, lineterminator="\n", float_format="%.6g").encode()


def _guarded_column(column: pd.Series) -> pd.Series:
    if column.dtype.kind in "biuf":
        return column
    return pd.Series([_guarded_cell(cell) for cell in column], column.index, object)


def _guarded_cell(cell: object) -> object:
    if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) and not is_number(cell):
        return f"'{cell}"
    return cell
