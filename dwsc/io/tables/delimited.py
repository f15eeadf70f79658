"""The lines of a table as people save it: with any separator, comments, empty rows and decimal commas."""

import csv
import gzip
import io
import re
import warnings
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError, import_extra, reading

MISSING = ["", "?", "NA", "N/A", "n/a", "NaN", "nan", "NAN", "null", "NULL", "#N/A"]
MAX_BYTES = 2**30
_GLANCED_AT, _LAST_LINES = 1000, 10


@dataclass(frozen=True)
class Lines:
    """Lines that hold something, whose cells `mark` separates."""

    path: Path
    lines: list[str]
    mark: str

    @classmethod
    def read(cls, path: Path) -> Self:
        opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
        with reading(path, "a table in UTF-8"), opener(path, "rt", encoding="utf-8-sig") as file:
            _check_size(path, path.stat().st_size)
            text = file.read(MAX_BYTES + 1)
        _check_size(path, len(text))
        return cls.of_text(path, text)

    @classmethod
    def of_text(cls, path: Path, text: str) -> Self:
        lines = [line.strip(" ") for line in text.split("\n") if line.strip(' \t,;|"')]
        if not (plain := [line for line in lines if not line.startswith("#")] or lines):
            raise InputError(f"{path} is empty. Give one record a row.")
        mark = max("\t;|", key=lambda mark: sum(mark in line for line in plain))
        if 2 * sum(mark in line for line in plain) < len(plain):
            spaced = 2 * sum(" " in line for line in plain) > len(plain)
            mark = " " if spaced and not any("," in line for line in plain) else ","
        return cls(path, lines, mark)._without_comments()

    def cells(self, line: str) -> list[str]:
        """Up to the last that is filled."""
        with reading(self.path, "a table"):
            cells = [
                cell.strip()
                for cell in next(csv.reader([line], delimiter=self.mark, skipinitialspace=True))
            ]
        while cells and not cells[-1]:
            cells.pop()
        return cells

    @property
    def width(self) -> int:
        """The usual number of cells."""
        widths = Counter(len(self.cells(line)) for line in self.lines[-_LAST_LINES:])
        return max(widths, key=lambda width: (widths[width], width))

    def after(self, count: int) -> Self:
        if count >= len(self.lines):
            raise InputError(f"{self.path} has a header and no records. Give one record a row.")
        return replace(self, lines=self.lines[count:])

    def frame(self, names: Sequence[str] = (), text: Collection[str] = ()) -> pd.DataFrame:
        """The columns in `text` stay as they are written. Without `names`, columns are numbered."""
        most = max(line.count(self.mark) for line in self.lines) + 1
        names = unique_names(names or [str(place) for place in range(most)], self.path)
        decimal = self._decimal()
        spare = [f"Unnamed: {place}" for place in range(len(names), most)]
        with (
            reading(self.path, "a table"),
            warnings.catch_warnings(action="error", category=pd.errors.ParserWarning),
        ):
            table = pd.read_csv(
                io.BytesIO("\n".join(self.lines).encode()),
                sep=self.mark,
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
                f"{self.path}: row {overlong.argmax() + 1} has more cells than the header has names. "
                f"Name every column, and quote cells that hold {self.mark!r}."
            )
        for name in table.select_dtypes(exclude=["number", "bool"]) if decimal == "," else ():
            cells = table[name].dropna().astype(str)
            if name not in text and len(pointed := cells[cells.str.fullmatch(r"[-+]?\d*\.[\d,]+")]):
                raise InputError(
                    f"{self.path} has decimal commas, but also {pointed.iloc[0]} in column {name}. "
                    "Use one decimal mark, and none for thousands."
                )
        return table[names] if spare else table

    def _without_comments(self) -> Self:
        """A line after # is a comment, unless it fills a row: as an ID such as #7 does, or NumPy's header."""
        marks = max(self.width - 1, 1) if self.mark != " " else np.inf
        lines = [
            line
            for line in self.lines
            if not line.startswith("#")
            or (line.count(self.mark) >= marks and len(self.cells(line)) > 1)
        ]
        return replace(self, lines=[line.removeprefix("# ") for line in lines] or self.lines)

    def _decimal(self) -> str:
        cells = (
            cell
            for line in self.lines
            if self.mark != "," and "," in line
            for cell in self.cells(line)
        )
        numbers = list(
            islice((cell for cell in cells if "," in cell and is_number(cell)), _GLANCED_AT)
        )
        if (
            self.mark == "\t"
            and numbers
            and all(re.fullmatch(r"[1-9]\d{0,2},\d{3}", number) for number in numbers)
        ):
            raise InputError(
                f"{self.path} has {numbers[0]}, whose comma may mark thousands or decimals. Use a point."
            )
        return "," if numbers else "."


def read_parquet(path: Path) -> pd.DataFrame:
    """A stored index becomes the first column."""
    import_extra("pyarrow", "parquet", path)
    with reading(path, "Parquet"):
        table = pd.read_parquet(path).rename(columns=str)
        return (
            table
            if isinstance(table.index, pd.RangeIndex)
            else table.reset_index(names=table.index.name or "")
        )


def unique_names(written: Sequence[str], source: Path, kind: str = "columns") -> list[str]:
    names = [name or (f"Unnamed: {place}" if place else "") for place, name in enumerate(written)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has several {kind} named {twice[0]!r}. Rename or remove one.")
    return names


def is_number(cell: str) -> bool:
    try:
        float(cell.replace(",", "."))
    except ValueError:
        return False
    return True


def csv_bytes(table: pd.DataFrame) -> bytes:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> csv_bytes(pd.DataFrame({"id": ["=1+1", "-1"]}))
    b"id\\n'=1+1\\n-1\\n"
    """

    def as_text(cell: Any) -> Any:
        runs = (
            isinstance(cell, str)
            and cell.lstrip().startswith(tuple("=+-@"))
            and not is_number(cell)
        )
        return f"'{cell}" if runs else cell

    guarded = table.apply(
        lambda column: column if column.dtype.kind in "biuf" else column.map(as_text)
    )
    return (
        guarded.rename(columns=as_text)
        .to_csv(index=False, lineterminator="\n", float_format="%.6g")
        .encode()
    )


def _check_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{path} holds over {MAX_BYTES >> 30} GiB of text, the limit for a table. Save it as Parquet."
        )
