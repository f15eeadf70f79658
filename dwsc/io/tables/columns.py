"""A table with a header, from delimited text, a spreadsheet or Parquet."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd

from dwsc.base.errors import InputError, import_extra, reading
from dwsc.base.locations import is_remote
from dwsc.base.text import listed
from dwsc.io.tables.delimited import Lines, is_number, read_parquet
from dwsc.io.tables.names import key_of
from dwsc.io.tables.settings import SPREADSHEETS


def read_columns(path: Path, text: Collection[str], first_as_text: bool = False) -> pd.DataFrame:
    """Columns whose name is in `text`, in any letter case, stay as they are written."""
    if is_remote(path) or not path.is_file():
        raise InputError(f"{path} is not a file on this computer. Check the path.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return read_parquet(path)
    lines = _sheet(path) if path.suffix.lower() in SPREADSHEETS else Lines.read(path)
    names, rows = _split_at_header(lines)
    keys = set(map(key_of, text))
    return rows.frame(
        names, [name for name in names if key_of(name) in keys] + names[:first_as_text]
    )


def _sheet(path: Path) -> Lines:
    import_extra("python_calamine", "excel", path)
    with reading(path, "a spreadsheet"):
        sheets = pd.read_excel(
            path, None, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    tables = {name: sheet for name, sheet in sheets.items() if min(sheet.shape) > 1}
    if len(tables) != 1:
        raise InputError(
            f"{path} has {len(tables)} sheets with a table: {listed(tables)}. Save one as its own file."
        )
    [sheet] = tables.values()
    filled = sheet.loc[:, (sheet != "").any()].replace("\n", " ", regex=True)
    return Lines.of_text(
        path, filled.to_csv(sep="\t", header=False, index=False, lineterminator="\n")
    )


def _split_at_header(text: Lines) -> tuple[list[str], Lines]:
    """The header is the first line that is as wide as the rows. R leaves out the name of its column of row names."""
    width = text.width
    for number, line in enumerate(text.lines):
        if len(cells := text.cells(line)) < width:
            continue
        above = text.lines[number - 1] if number else ""
        if (
            len(names := text.cells(above)) == width - 1 > 1
            and 2 * sum(map(is_number, cells)) > width
        ):
            return names if above.endswith(text.mark) else ["", *names], text.after(number)
        if _are_samples(cells):
            break
        return cells, text.after(number + 1)
    raise InputError(
        f"{text.path} has no header. Name the columns in its first line or, if its rows are signals, use dwsc "
        "signals train."
    )


def _are_samples(cells: list[str]) -> bool:
    """Numbers can name columns too, but then they rise."""
    numbers = [float(cell.replace(",", ".")) for cell in cells if is_number(cell)]
    return len(numbers) == len(cells) and numbers != sorted(set(numbers))
