"""What every plot shares."""

from typing import Any

from matplotlib import colormaps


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
