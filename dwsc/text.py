"""Plain-text tables for logs and terminals."""

from collections.abc import Iterable, Sequence
from typing import Any


def format_value(value: Any) -> str:
    if value is None:
        return "-"
    if isinstance(value, float):
        return (
            f"{value:,.1f}"
            if abs(value) >= 10
            else f"{value:.3f}"
            if abs(value) >= 0.01 or not value
            else f"{value:.3g}"
        )
    if isinstance(value, int) and not isinstance(value, bool):
        return f"{value:,}"
    # A name from a file must not steer the terminal.
    return "".join(letter if letter.isprintable() else "?" for letter in str(value))


def format_table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> str:
    """The first column is aligned left and the others right.

    >>> print(format_table(["class", "Dice"], [["liver", 0.96], ["spleen", None]]))
    class    Dice
    liver   0.960
    spleen      -
    """
    cells = [[format_value(value) for value in row] for row in (headers, *rows)]
    first, *widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join([row[0].ljust(first), *map(str.rjust, row[1:], widths)]).rstrip() for row in cells)
