"""How to read a table of samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dwsc.base.options import option

SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass
class TableLayout:
    """Which way a table lies."""

    features_in_rows: bool = option(
        False, "The table has a feature a row, named in its first column, and a sample a column."
    )


@dataclass
class TableReading(TableLayout):
    """Which columns of a table are not features."""

    target: str | None = option(
        None, "The column of labels.  [default: label, class, target or y]", metavar="COLUMN"
    )
    id_column: str | None = option(
        None, "The column that names each row.  [default: id or sample]", metavar="COLUMN"
    )
    groups: str | None = option(
        None,
        "The column of groups, such as patients, that are held out together.",
        metavar="COLUMN",
    )
    exclude: Sequence[str] = option(
        (), "Columns that are not features, as age,site or 'meta_*'.", metavar="LIST"
    )
    labels: Path | None = option(
        None,
        "A second table with the IDs, the target and any groups, in any order of rows.",
        metavar="TABLE",
    )
