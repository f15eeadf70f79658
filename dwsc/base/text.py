"""Values, lists and tables as plain text, for logs, messages and terminals."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

_NAMED = 5


def format_value(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        if abs(value) >= 10:
            return f"{value:,.1f}"
        return f"{value:.3g}" if 0 < abs(value) < 0.01 else f"{value:.3f}"
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    # A name from a file must not steer the terminal.
    return "".join(letter if letter.isprintable() else "?" for letter in str(value))


def format_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """Numbers are aligned right, and text left.

    >>> print(format_table(["class", "Dice"], [["liver", 0.96], ["spleen", None]]))
    class    Dice
    liver   0.960
    spleen      -
    """
    cells = [[format_value(value) for value in row] for row in (headers, *rows)]
    columns = []
    for column in zip(*cells, strict=True):
        is_number = all(re.fullmatch(r"[-\d.,e+]*", cell) for cell in column[1:])
        width = max(map(len, column))
        columns.append([cell.rjust(width) if is_number else cell.ljust(width) for cell in column])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def listed(names: Iterable[object]) -> str:
    """A few names for a message.

    >>> listed("ab"), listed(range(9))
    ('a, b', '0, 1, 2, ..., 7, 8 (9 in all)')
    """
    words = list(map(str, names))
    if len(words) <= _NAMED:
        return ", ".join(words)
    return f"{', '.join([*words[:3], '...', *words[-2:]])} ({len(words):,} in all)"
