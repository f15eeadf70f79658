"""What every plot shares."""

import io
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

_UNDATED = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}


def new_panels(columns: int, rows: int = 1) -> list[Axes]:
    """Axes on a new pyplot figure, row by row."""
    from matplotlib import pyplot

    size = (2.5 + 3.6 * columns, 4 * rows)
    _, axes = pyplot.subplots(rows, columns, figsize=size, layout="constrained", squeeze=False)
    return list(axes.flat)


def new_axes() -> Axes:
    """The only axes of a new pyplot figure."""
    return new_panels(1)[0]


def class_colour(number: int) -> tuple[float, float, float]:
    """Ten strong colours, then their pale twins."""
    is_pale, hue = divmod(number % 20, 10)
    return colormaps["tab20"](2 * hue + is_pale)[:3]


def literal(text: object) -> str:
    """A user's text, which matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def write_in_cell(axes: Axes, row: int, column: int, text: str, on_dark: bool) -> None:
    """Put `text` on a cell of a heat map."""
    colour = "white" if on_dark else "black"
    axes.text(column, row, text, ha="center", va="center", size=8, color=colour)


def rendered(
    draw: Callable[[Any], object],
    size: tuple[float, float],
    columns: int = 1,
    kind: str = "png",
    rows: int = 1,
) -> bytes:
    """The file of what `draw` puts on one axes, or on a list of several. `size` is in inches.

    Equal pictures make equal files. It needs no pyplot, so tasks can draw side by side.
    """
    figure = Figure(size, layout="constrained")
    panels = list(figure.subplots(rows, columns, squeeze=False).flat)
    draw(panels if len(panels) > 1 else panels[0])
    content = io.BytesIO()
    with rc_context({"svg.hashsalt": "dwsc"}) if kind == "svg" else nullcontext():
        figure.savefig(content, format=kind, dpi=100, metadata=_UNDATED.get(kind))
    return content.getvalue()
