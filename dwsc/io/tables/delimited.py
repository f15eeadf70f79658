"""Delimited text as people save it: with any separator, comments, empty rows and decimal commas."""

import csv
import gzip
import io
import logging
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import dropwhile, islice
from pathlib import Path
from statistics import median_low
from typing import Self

import pandas as pd

from dwsc.base.errors import InputError, reading
from dwsc.base.text import listed
from dwsc.io.tables.cells import MISSING, is_number, non_numeric
from dwsc.io.tables.names import unique_names

log = logging.getLogger(__name__)
MAX_BYTES = 2**30
_COMMA_NUMBERS_SAMPLED = 1000
_LAST_LINES = 10
_PIECE = 2**20


@dataclass(frozen=True)
class Lines:
    """The rows of a table as text, without comments and blank lines.

    `rows` includes those of bare separators, which stand for records whose every value is missing.
    """

    path: Path
    rows: list[str]
    separator: str

    @classmethod
    def read(cls, path: Path) -> Self:
        opener = gzip.open if path.suffix.lower() == ".gz" else open
        with reading(path, "a table in UTF-8"), opener(path, "rt", encoding="utf-8-sig") as file:
            _check_size(path, path.stat().st_size)
            pieces = iter(partial(file.read, _PIECE), "")  # gzip does not say how much it holds
            text = "".join(islice(pieces, MAX_BYTES // _PIECE + 1))
        _check_size(path, len(text))
        return cls.of_text(path, text)

    @classmethod
    def of_text(cls, path: Path, text: str) -> Self:
        lines = [line.strip(" ") for line in text.rstrip("\n").split("\n")]
        filled = list(filter(_is_filled, lines))
        if not filled:
            raise InputError(f"{path} is empty. Give one record a row.")
        separator = _separator_of([line for line in filled if not line.startswith("#")] or filled)
        # In a table of one column, a blank line is a missing value.
        if any(separator in line for line in filled):
            lines = list(filter(None, lines))
        return cls(path, lines, separator)._with_quotes_closed()._without_comments()

    @property
    def filled(self) -> list[str]:
        """The rows that hold something."""
        return list(filter(_is_filled, self.rows))

    @property
    def empty_rows(self) -> tuple[int, ...]:
        """The places of the other rows, from 0."""
        return tuple(place for place, row in enumerate(self.rows) if not _is_filled(row))

    @property
    def width(self) -> int:
        """The usual number of cells in a row."""
        last = islice(filter(_is_filled, reversed(self.rows)), _LAST_LINES)
        widths = Counter(len(self.cells(row)) for row in last)
        return max(widths, key=lambda width: (widths[width], width))

    def cells(self, row: str) -> list[str]:
        """The cells of a row, up to the last that is filled."""
        with reading(self.path, "a table"):
            [cells] = csv.reader([row], delimiter=self.separator, skipinitialspace=True)
        cells = [cell.strip() for cell in cells]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    def names(self, row: str) -> list[str]:
        """The cells of a header, which NumPy writes as a comment."""
        return self.cells(row.removeprefix("# "))

    def without_leading_gap(self) -> Self:
        """From the first filled row on, as an empty row below a title is no record."""
        return replace(self, rows=list(dropwhile(lambda row: not _is_filled(row), self.rows)))

    def below(self, count: int) -> Self:
        """Without the first `count` filled rows, and the empty ones among them."""
        places = [place for place, row in enumerate(self.rows) if _is_filled(row)]
        if count >= len(places):
            raise InputError(f"{self.path} has a header and no records. Give one record a row.")
        return replace(self, rows=self.rows[places[count - 1] + 1 :]) if count else self

    def frame(self, names: Sequence[str] = (), text: Collection[str] = ()) -> pd.DataFrame:
        """The filled rows. Columns are numbered unless there are `names`.

        The columns in `text` stay as they are written.
        """
        rows = self.filled
        widest = max(row.count(self.separator) for row in rows) + 1
        names = unique_names(names or [str(place) for place in range(widest)], self.path)
        spare = [f"Unnamed: {place}" for place in range(len(names), widest)]
        decimal = self._decimal_mark()
        strictly = warnings.catch_warnings(action="error", category=pd.errors.ParserWarning)
        with reading(self.path, "a table"), strictly:
            table = pd.read_csv(
                io.BytesIO("\n".join(rows).encode()),
                sep=self.separator,
                names=[*names, *spare],
                index_col=False,
                decimal=decimal,
                skipinitialspace=True,
                converters=dict.fromkeys(text, str),
                keep_default_na=False,
                na_values=MISSING,
                low_memory=False,
            )
        if (overlong := table[spare].notna().any(axis=1)).any():
            raise InputError(
                f"{self.path}: row {overlong.argmax() + 1} has more cells than the header has "
                f"names. Name every column, and quote cells that hold {self.separator!r}."
            )
        if decimal == ",":
            self._check_no_points(table.drop(columns=list(text)))
        self._warn_of_gaps()
        return table[names] if spare else table

    def _with_quotes_closed(self) -> Self:
        """Join the lines of each row that has a line break inside quotes."""
        if not any(line.count('"') % 2 for line in self.rows if not line.startswith("#")):
            return self
        usual = max(median_low(line.count(self.separator) for line in self.rows), 1)
        reader = csv.reader(self.rows, delimiter=self.separator, skipinitialspace=True)
        rows = []
        start = 0
        with reading(self.path, "a table"):
            for _ in reader:
                lines = self.rows[start : reader.line_num]
                if sum(line.count(self.separator) >= usual for line in lines) > 1:
                    raise InputError(
                        f"{self.path} has a quotation mark that is not closed, in the row "
                        f"{lines[0][:60]!r}. Close or remove it."
                    )
                rows.append(" ".join(lines))
                start = reader.line_num
        return replace(self, rows=rows)

    def _without_comments(self) -> Self:
        width = self.width
        rows = [row for row in self.rows if not self._is_comment(row, width)]
        return replace(self, rows=rows) if any(map(_is_filled, rows)) else self

    def _is_comment(self, row: str, width: int) -> bool:
        """A row can start with # too: an ID such as #7 does, and so does NumPy's header."""
        if not row.startswith("#"):
            return False
        _, *others = self.cells(row)
        if not others:
            return row not in MISSING
        if not row.startswith(("# ", "##")) and 2 * sum(map(is_number, others)) >= len(others):
            return False
        return self.separator == " " or row.count(self.separator) < width - 1

    def _decimal_mark(self) -> str:
        if self.separator == ",":
            return "."
        cells = (cell for row in self.rows if "," in row for cell in self.cells(row))
        with_commas = (cell for cell in cells if "," in cell and is_number(cell))
        numbers = list(islice(with_commas, _COMMA_NUMBERS_SAMPLED))
        if not numbers:
            return "."
        could_be_thousands = (re.fullmatch(r"-?[1-9]\d{0,2},\d{3}", number) for number in numbers)
        if self.separator == "\t" and all(could_be_thousands):
            raise InputError(
                f"{self.path} has {numbers[0]}, whose comma may mark thousands or decimals. "
                "Use a point."
            )
        return ","

    def _check_no_points(self, table: pd.DataFrame) -> None:
        """Beside decimal commas, a point may mark thousands or decimals."""
        for name in non_numeric(table):
            cells = table[name].dropna().astype(str)
            pointed = cells[cells.str.fullmatch(r"[-+]?\d*\.[\d,]+")]
            if len(pointed):
                raise InputError(
                    f"{self.path} has decimal commas, but also {pointed.iloc[0]} in column {name}. "
                    "Use one decimal mark, and none for thousands."
                )

    def _warn_of_gaps(self) -> None:
        """Spreadsheets leave empty rows below a table. Those inside it may be lost records."""
        empty = self.empty_rows
        n_filled = len(self.rows) - len(empty)
        if inside := [place + 1 for above, place in enumerate(empty) if place - above < n_filled]:
            log.warning("%s has empty rows, which are left out: %s.", self.path, listed(inside))


def _is_filled(line: str) -> bool:
    return bool(line.lstrip(' \t,;|"'))


def _separator_of(lines: list[str]) -> str:
    """A tab, semicolon or bar that half of the lines have. Otherwise a comma, or else a space."""
    counts = {mark: sum(mark in line for line in lines) for mark in "\t;|, "}
    commonest = max("\t;|", key=counts.__getitem__)
    if 2 * counts[commonest] >= len(lines):
        return commonest
    return " " if 2 * counts[" "] > len(lines) and not counts[","] else ","


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds over {MAX_BYTES >> 30} GiB of text, the limit for a table. "
            "Save it as Parquet."
        )
