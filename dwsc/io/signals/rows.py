"""Tables with a record a row: with named columns, or as in the UCR archive, without a header."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError, reading
from dwsc.io.signals.collection import Records, TableOrigin
from dwsc.io.signals.fields import ROLES, Contents, names_of_roles
from dwsc.io.signals.records import is_mostly_padding, packed
from dwsc.io.signals.sample_columns import numbered_columns, sample_columns
from dwsc.io.signals.settings import SignalReading
from dwsc.io.tables.cells import (
    MISSING,
    check_no_totals,
    is_number,
    non_numeric,
    numbers_of,
    text_of,
)
from dwsc.io.tables.columns import read_parquet
from dwsc.io.tables.delimited import Lines
from dwsc.io.tables.names import key_of
from dwsc.io.tables.screening import is_serial

log = logging.getLogger(__name__)
_ROLE_NAMES = {name for _, usual in ROLES.values() for name in usual}


def read_rows(
    path: Path,
    settings: SignalReading,
    length: int | None = None,
    columns: Sequence[str] | None = None,
) -> Contents:
    """To predict, `length` and `columns` are the number and the names of a model's samples."""
    if path.suffix.lower() == ".parquet":
        return _contents(read_parquet(path), settings, path, columns)
    given = {
        key_of(name) for name in (settings.target, settings.id_column, settings.groups) if name
    }
    header, body = _split_at_header(Lines.read(path), given)
    roles = list(names_of_roles(header, settings, path).values()) if header else []
    head, header, tails = _without_long_tails(body, header)
    table = head.frame(header, roles)
    # A separator may end each line.
    table = table.iloc[:, : np.flatnonzero(table.notna().any()).max(initial=0) + 1]
    if not header and not settings.target:
        table = _with_roles_named(table, length)
    contents = _contents(table, settings, path, columns, named=bool(header), tails=tails)
    return replace(contents, table=replace(contents.table, empty_rows=body.empty_rows))


def has_header(path: Path) -> bool:
    """Whether delimited text names its columns."""
    return bool(_split_at_header(Lines.read(path), set())[0])


def _split_at_header(lines: Lines, given: set[str]) -> tuple[list[str], Lines]:
    """The names of the columns, if any, and the records. `given` has names from the options."""
    rows = lines.filled
    known = _ROLE_NAMES | {name for name in given if not name.isdigit()}
    titles = 0
    while titles < len(rows) - 1 and _is_title(lines.names(rows[titles]), known):
        log.info("%s: %r is taken as a title, not as a record.", lines.path, rows[titles][:60])
        titles += 1
    first = lines.names(rows[titles])
    if _is_header(first, known):
        return first, lines.below(titles + 1)
    return [], lines.below(titles).without_leading_gap() if titles else lines


def _is_title(cells: list[str], known: set[str]) -> bool:
    filled = [cell for cell in cells if cell]
    return len(filled) <= 2 and not is_number(filled[0]) and key_of(filled[0]) not in known


def _is_header(cells: list[str], known: set[str]) -> bool:
    """Whether a row has names, or times beside a `known` name, or the numbers of the columns."""
    numbers = np.array([float(cell.replace(",", ".")) for cell in cells if is_number(cell)])
    words = [cell for cell in cells if cell not in MISSING and not is_number(cell)]
    if len(words) > len(numbers):
        return True
    if len(numbers) < 3 or len(np.unique(numbers)) < len(numbers):
        return False
    # A record can have the label y, as in yes.
    has_known_name = any(key_of(word) in known - {"y"} for word in words)
    return has_known_name or np.array_equal(np.sort(numbers), np.arange(len(numbers)))


def _without_long_tails(
    body: Lines, header: list[str]
) -> tuple[Lines, list[str], dict[int, np.ndarray]]:
    """Cut the few rows that would make every other one as long, as columns of a table.

    Returns the cut rows, the header for them, and the samples that were cut off by record.
    """
    rows = [row.rstrip(body.separator) for row in body.filled]
    widths = [row.count(body.separator) + 1 for row in rows]
    limit = 2 * sum(widths) // len(widths) + 8
    beyond = header[limit:]
    ends_in_samples = not beyond or numbered_columns(header)[-len(beyond) :] == beyond
    fits_header = not header or max(widths) <= len(header)
    if not (is_mostly_padding(widths, max(widths)) and ends_in_samples and fits_header):
        return body, header, {}
    tails = {}
    for record, row in enumerate(rows):
        if widths[record] > limit and len(cells := body.cells(row)) > limit:
            rows[record] = body.separator.join(cells[:limit])
            column = Lines(body.path, [cell or "NaN" for cell in cells[limit:]], ";").frame()
            tails[record] = _numbers(column, body.path, record).ravel()
    return replace(body, rows=rows), header[:limit], tails


def _with_roles_named(table: pd.DataFrame, length: int | None) -> pd.DataFrame:
    """Find the labels of a table without a header: text or whole numbers, first or else last.

    Rows of just `length` numbers have none, unless the first column alone looks like them. A
    column that counts the rows may come before all others.
    """
    first = table.iloc[:, 0]
    if (
        first.dtype.kind == "i"
        and table.shape[1] > 2
        and first.is_unique
        and is_serial(first.values)
    ):
        labelled = _with_roles_named(table.iloc[:, 1:], length)
        if "label" in labelled:
            return labelled.assign(id=first)
    could_be_labels = [_is_discrete(table[name]) for name in table.columns[:4]]
    first_alone = could_be_labels[0] and len(table) > 3 and not any(could_be_labels[1:])
    if table.shape[1] == length and not first_alone:
        return table
    if could_be_labels[0]:
        return table.rename(columns={table.columns[0]: "label"})
    if _is_discrete(table.iloc[:, -1]):
        return table.rename(columns={table.columns[-1]: "label"})
    return table


def _is_discrete(column: pd.Series) -> bool:
    return column.dtype.kind != "f" or bool((column % 1 == 0).all())


def _contents(
    table: pd.DataFrame,
    settings: SignalReading,
    path: Path,
    trained_on: Sequence[str] | None,
    named: bool = True,
    tails: dict[int, np.ndarray] | None = None,
) -> Contents:
    """Split a table into its samples and its other columns. `named` says that it has a header."""
    roles = names_of_roles(list(table), settings, path)
    labels = text_of(table[roles["labels"]]) if "labels" in roles else None
    offered = table.drop(columns=list(roles.values()))
    lists = [name for name in non_numeric(offered) if _holds_lists(offered[name])]
    values: Records
    if lists:
        names, left_out = _channel_columns(lists, offered, trained_on)
        with reading(path, "lists of samples"):
            values = packed([np.array(list(row), float) for row in offered[names].to_numpy()], path)
    else:
        names, left_out = list(offered), {}
        if named:
            names, left_out = sample_columns(offered, labels, trained_on, path)
        values = _records(_numbers(offered[names], path), tails or {}, path)
    others = {name: text_of(table[name]) for name in (*roles.values(), *left_out)}
    return Contents(values, others, table=TableOrigin(names if named else None, left_out))


def _holds_lists(column: pd.Series) -> bool:
    return len(column) > 0 and isinstance(column.iloc[0], np.ndarray)


def _channel_columns(
    lists: list[str], table: pd.DataFrame, trained_on: Sequence[str] | None
) -> tuple[list[str], dict[str, str]]:
    """Parquet columns of lists are a channel each. They are put in the order that a model knows."""
    names = list(trained_on) if trained_on and set(trained_on) <= set(lists) else lists
    return names, {name: "is not a channel" for name in table if name not in names}


def _numbers(table: pd.DataFrame, path: Path, record: int | None = None) -> np.ndarray:
    """The cells as floats. They are a record a row, or else all of that one `record`."""
    values, is_text = numbers_of(table)
    if is_text.any():
        row, column = np.argwhere(is_text)[0]
        where = f" in column {table.columns[column]}" if record is None else ""
        raise InputError(
            f"{path}: row {(row if record is None else record) + 1} has "
            f"{table.iloc[row, column]!r}{where}, which is not a sample. Correct it, or name the "
            "column with `target`, `id_column` or `groups`."
        )
    return values


def _records(values: np.ndarray, tails: dict[int, np.ndarray], path: Path) -> Records:
    """The rows of `values` as signals of one channel, with the `tails` that were cut off."""
    if not tails:
        if values.size:
            check_no_totals(values, path)
        return values[:, None]
    records = list(values)
    for record, tail in tails.items():
        records[record] = np.concatenate([values[record], tail])
    return packed([record[None] for record in records], path)
