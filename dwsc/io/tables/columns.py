"""A table with a header, from delimited text, a spreadsheet or Parquet."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from dwsc.base.errors import InputError, import_extra, reading
from dwsc.base.locations import is_remote
from dwsc.base.text import listed
from dwsc.io.tables.cells import is_number
from dwsc.io.tables.delimited import Lines
from dwsc.io.tables.measured import keys_of
from dwsc.io.tables.names import first_column
from dwsc.io.tables.settings import SPREADSHEETS


class Columns(NamedTuple):
    """The rows that hold something, and the places among them (from 0) of those that do not."""

    table: pd.DataFrame
    empty_rows: tuple[int, ...] = ()


def read_columns(
    path: Path, roles: Iterable[Sequence[str]], first_as_text: bool = False
) -> Columns:
    """Read a table. A column with a role stays as it is written, so that the ID 007 is not 7.

    Each of `roles` lists the names that such a column may have, the likeliest first.
    """
    if is_remote(path) or not path.is_file():
        raise InputError(f"{path} is not a file on this computer. Check the path.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return Columns(read_parquet(path))
    names, body = _split_at_header(read_lines(path))
    text = {first_column(names, candidates) for candidates in roles}
    if first_as_text:
        text.add(names[0])
    text.update(keys_of(names))
    return Columns(body.frame(names, [name for name in names if name in text]), body.empty_rows)


def read_parquet(path: Path) -> pd.DataFrame:
    """A stored index becomes the first columns."""
    import_extra("pyarrow", "parquet", path)
    with reading(path, "Parquet"):
        table = pd.read_parquet(path).rename(columns=str)
        if isinstance(table.index, pd.RangeIndex) and table.index.name is None:
            return table.reset_index(drop=True)
        if table.index.name in table.columns:
            return table.reset_index(drop=True)
        return table.reset_index(names="" if table.index.names == [None] else None)


def read_lines(path: Path) -> Lines:
    """The rows of delimited text, or of the one sheet of a spreadsheet that has a table."""
    if path.suffix.lower() not in SPREADSHEETS:
        return Lines.read(path)
    import_extra("python_calamine", "excel", path)
    with reading(path, "a spreadsheet"):
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    tables = {name: sheet for name, sheet in sheets.items() if min(sheet.shape) > 1}
    if len(tables) != 1:
        raise InputError(
            f"{path} has {len(tables)} sheets with a table: {listed(tables)}. "
            "Save one as its own file."
        )
    [sheet] = tables.values()
    filled = sheet.loc[:, (sheet != "").any()].replace("\n", " ", regex=True)
    text = filled.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    return Lines.of_text(path, text)


def _split_at_header(lines: Lines) -> tuple[list[str], Lines]:
    """The names of the columns, and the rows below them.

    The header is the first row that is as wide as the others. What is above it is a title.
    """
    width = lines.width
    above = ""
    for number, row in enumerate(lines.filled):
        cells = lines.names(row)
        if len(cells) < width:
            above = row
            continue
        # R leaves its column of row names out of the header, which is then one name short.
        names = lines.names(above)
        if len(names) == width - 1 > 1 and 2 * sum(map(is_number, cells)) > width:
            return names if above.endswith(lines.separator) else ["", *names], lines.below(number)
        if _are_samples(cells):
            break
        return cells, lines.below(number + 1)
    raise InputError(
        f"{lines.path} has no header. Name the columns in its first line or, if its rows are "
        "signals, use dwsc signals train."
    )


def _are_samples(cells: list[str]) -> bool:
    """Whether a row is all numbers. Numbers can name columns too, but then they rise."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if is_number(cell)]
    return len(numbers) == len(cells) and numbers != sorted(set(numbers))
