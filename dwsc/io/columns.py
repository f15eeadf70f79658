"""A table with a header, from delimited text, a spreadsheet or Parquet, and finding its columns by name."""

from collections.abc import Collection, Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path

import pandas as pd

from dwsc.errors import InputError, import_extra, reading
from dwsc.io.delimited import Lines, is_number, read_parquet
from dwsc.locations import is_remote

_SPREADSHEETS = (".xlsx", ".xlsm", ".xls", ".ods")
_NAMED = 5


def read_columns(path: Path, text: Collection[str], first_as_text: bool = False) -> pd.DataFrame:
    """Columns whose name is in `text`, in any letter case, stay as they are written."""
    if is_remote(path) or not path.is_file():
        raise InputError(f"{path} is not a file on this computer. Check the path.")
    if path.suffix.lower() in (".parquet", ".pq"):
        return read_parquet(path)
    lines = _sheet(path) if path.suffix.lower() in _SPREADSHEETS else Lines.read(path)
    names, rows = _split_at_header(lines)
    keys = set(map(key_of, text))
    return rows.frame(names, [name for name in names if key_of(name) in keys] + names[:first_as_text])


def _sheet(path: Path) -> Lines:
    import_extra("python_calamine", "excel", path)
    with reading(path, "a spreadsheet"):
        sheets = pd.read_excel(path, None, header=None, dtype=object, na_filter=False, engine="calamine")
    tables = {name: sheet for name, sheet in sheets.items() if min(sheet.shape) > 1}
    if len(tables) != 1:
        raise InputError(f"{path} has {len(tables)} sheets with a table: {listed(tables)}. Save one as its own file.")
    [sheet] = tables.values()
    filled = sheet.loc[:, (sheet != "").any()].replace("\n", " ", regex=True)
    return Lines.of_text(path, filled.to_csv(sep="\t", header=False, index=False, lineterminator="\n"))


def _split_at_header(text: Lines) -> tuple[list[str], Lines]:
    """The header is the first line that is as wide as the rows. R leaves out the name of its column of row names."""
    width = text.width
    for number, line in enumerate(text.lines):
        if len(cells := text.cells(line)) < width:
            continue
        above = text.lines[number - 1] if number else ""
        if len(names := text.cells(above)) == width - 1 > 1 and 2 * sum(map(is_number, cells)) > width:
            return names if above.endswith(text.mark) else ["", *names], text.after(number)
        return cells, text.after(number + 1)
    raise InputError(f"{text.path} has no header. Name the columns in its first line.")


def key_of(name: str) -> str:
    return name.strip().casefold()


def find_columns(names: Iterable[str], wanted: Iterable[str]) -> list[str | None]:
    """The name that is each wanted one, or else that differs from it only in letter case."""
    exact = list(names)
    by_key = {key_of(name): name for name in exact} | {name: name for name in exact}
    return [by_key.get(name, by_key.get(key_of(name))) for name in wanted]


def column_for(flag: str, given: str | None, usual: Sequence[str], names: Sequence[str], source: Path) -> str | None:
    """The column that is `given` for an option, or else the first of the `usual` ones that is there."""
    found = [name for name in find_columns(names, usual if given is None else [given]) if name is not None]
    if given is not None and not found:
        nearest = get_close_matches(given, names, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Its columns are {listed(names)}."
        raise InputError(f"{source} has no column {given!r} for {flag}. {hint}")
    return found[0] if found else None


def listed(names: Iterable[object]) -> str:
    """A few names for a message.

    >>> listed("ab"), listed(range(9))
    ('a, b', '0, 1, 2, ..., 7, 8 (9 in all)')
    """
    words = list(map(str, names))
    if len(words) <= _NAMED:
        return ", ".join(words)
    return f"{', '.join([*words[:3], '...', *words[-2:]])} ({len(words):,} in all)"
