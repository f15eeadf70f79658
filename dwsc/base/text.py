"""Values, units, lists and tables as plain text, for logs, messages and terminals."""

import re
from collections.abc import Iterable, Sequence
from statistics import median
from typing import NamedTuple

_MOST_LISTED = 5


class Unit(NamedTuple):
    """A unit to show values in. `size` and the `least` value that suits it are in the base unit."""

    symbol: str
    size: float
    least: float = 0.0


#: From large to small. Results hold lengths in mm, areas in square mm and volumes in ml.
LENGTHS = (Unit("m", 1e3, 1e4), Unit("mm", 1, 0.1), Unit("um", 1e-3, 1e-4), Unit("nm", 1e-6))
AREAS = (Unit("mm^2", 1, 0.01), Unit("um^2", 1e-6, 1e-8), Unit("nm^2", 1e-12))
VOLUMES = (
    Unit("ml", 1, 0.01),
    Unit("mm^3", 1e-3, 1e-5),
    Unit("um^3", 1e-12, 1e-14),
    Unit("nm^3", 1e-21),
)


def suitable_unit(values: Iterable[float], units: Sequence[Unit]) -> Unit:
    """The one of `units` in which typical `values` are easy to read.

    >>> suitable_unit([3, 0.7], LENGTHS).symbol, suitable_unit([0, 4e-7], VOLUMES).symbol
    ('mm', 'um^3')
    """
    typical = median([abs(value) for value in values if value] or [1])
    return next(unit for unit in units if typical >= unit.least)


def format_value(value: object) -> str:
    """A number to about three digits, "-" for None, and anything else as printable text."""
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


def format_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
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
    if len(words) <= _MOST_LISTED:
        return ", ".join(words)
    return f"{', '.join([*words[:3], '...', *words[-2:]])} ({len(words):,} in all)"
