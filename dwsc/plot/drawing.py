"""What every plot shares."""

import io
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure


def new_axes(columns: int = 1) -> Any:
    """One axes, or a list of several, on a new pyplot figure."""
    from matplotlib import pyplot

    _, axes = pyplot.subplots(1, columns, figsize=(2.5 + 3.6 * columns, 4), layout="constrained")
    return list(axes) if columns > 1 else axes


def class_colour(number: int) -> tuple[float, ...]:
    """Ten strong colours, then their pale twins."""
    return tuple(colormaps["tab20"](2 * (number % 10) + number // 10 % 2)[:3])


def literal(text: Any) -> str:
    """A user's name for something, which matplotlib would otherwise read as mathematics between dollar signs."""
    return str(text).replace("$", r"\$")


def rendered(
    draw: Callable[[Any], Any], size: tuple[float, float], columns: int = 1, kind: str = "png"
) -> bytes:
    """The file of what `draw` puts on one axes, or on a list of several. Equal pictures make equal files.

    It needs no pyplot, so tasks can draw side by side.
    """
    figure, content = Figure(size, layout="constrained"), io.BytesIO()
    axes = list(figure.subplots(1, columns, squeeze=False)[0])
    draw(axes if columns > 1 else axes[0])
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}
    with rc_context({"svg.hashsalt": "dwsc"}) if kind == "svg" else nullcontext():
        figure.savefig(content, format=kind, dpi=100, metadata=undated.get(kind))
    return content.getvalue()
