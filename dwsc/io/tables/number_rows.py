"""Rows of numbers as comma-separated text. pandas would take 20 seconds over a million objects."""

import csv
import io
from collections.abc import Sequence

import numpy as np

from dwsc.base.compiled import kernel

_DIGITS = 9
_LONGEST_CELL = 20  # bytes
_POWERS = 10.0 ** np.arange(-300, 301)  # ten to the k is at k + 300
_COMMA, _MINUS, _POINT, _ZERO, _EXPONENT, _NEW_LINE = b",-.0e\n"


def text_of_cells(cells: Sequence[str]) -> bytes:
    """Cells of text. One that a spreadsheet would run as a formula gets a leading apostrophe.

    >>> print(text_of_cells(["=1+1", "kidney, left"]).decode())
    '=1+1,"kidney, left"
    """
    line = io.StringIO()
    guarded = [f"'{cell}" if cell.lstrip().startswith(tuple("=+-@")) else cell for cell in cells]
    csv.writer(line).writerow(guarded)
    return line.getvalue().removesuffix("\r\n").encode(errors="replace")


def text_of_rows(starts: Sequence[bytes], kinds: np.ndarray, numbers: np.ndarray) -> bytes:
    """A line for each row of `numbers`, after the one of `starts` that its entry in `kinds` names.

    Whole numbers are exact, others have nine significant digits, and NaN leaves its cell empty.

    >>> numbers = np.array([[12, -2 / 3, np.nan], [1e-7 / 3, 0.5, 2.5e20]])
    >>> print(text_of_rows([b"a", b"b"], np.array([1, 0]), numbers).decode(), end="")
    b,12,-0.666666667,
    a,3.33333333e-8,0.5,2.5e20
    """
    bounds = np.cumsum([0, *map(len, starts)])
    longest_line = max(map(len, starts), default=0) + _LONGEST_CELL * numbers.shape[1] + 1
    text = np.empty(len(numbers) * longest_line, np.uint8)
    letters = np.frombuffer(b"".join(starts), np.uint8)
    return text[: _write_rows(letters, bounds, kinds, numbers, text)].tobytes()


@kernel
def _write_rows(
    letters: np.ndarray,
    bounds: np.ndarray,
    kinds: np.ndarray,
    numbers: np.ndarray,
    text: np.ndarray,
) -> int:
    at = 0
    for row in range(len(numbers)):
        for letter in range(bounds[kinds[row]], bounds[kinds[row] + 1]):
            text[at] = letters[letter]
            at += 1
        for column in range(numbers.shape[1]):
            text[at] = _COMMA
            at = _write_number(numbers[row, column], text, at + 1)
        text[at] = _NEW_LINE
        at += 1
    return at


@kernel
def _write_number(number: float, text: np.ndarray, at: int) -> int:
    """Write at a place in `text`, and give the next free one."""
    size = abs(number)
    if not size < 1e290:
        return at
    if size < 1e-290:
        return _write_decimal(0, 0, text, at)
    if number < 0:
        text[at] = _MINUS
        at += 1
    if size < 1e15 and size == np.floor(size):
        return _write_decimal(int(size), 0, text, at)
    exponent = 0
    while size >= _POWERS[exponent + 301]:
        exponent += 1
    while size < _POWERS[exponent + 300]:
        exponent -= 1
    decimals = _DIGITS - 1 - exponent
    digits = int(size * _POWERS[decimals + 300] + 0.5)
    if -5 < exponent < _DIGITS:
        return _write_decimal(digits, decimals, text, at)
    at = _write_decimal(digits, _DIGITS - 1, text, at)
    text[at] = _EXPONENT
    text[at + 1] = _MINUS  # which the digits replace, if the exponent is positive
    return _write_decimal(abs(exponent), 0, text, at + 1 + (exponent < 0))


@kernel
def _write_decimal(digits: int, decimals: int, text: np.ndarray, at: int) -> int:
    """Write digits / 10^decimals without trailing zeros."""
    ten = np.uint64(10)
    rest = np.uint64(digits)
    while decimals and rest % ten == 0:
        rest //= ten
        decimals -= 1
    count = decimals + 1
    while rest >= _POWERS[count + 300]:
        count += 1
    end = at + count + (decimals > 0)
    place = np.uintp(end)
    for written in range(count):
        place -= np.uintp(1)
        text[place] = _ZERO + rest % ten
        rest //= ten
        if written + 1 == decimals:
            place -= np.uintp(1)
            text[place] = _POINT
    return end
