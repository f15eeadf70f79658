"""How the sizes of objects are distributed."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import LogFormatter, MaxNLocator

from dwsc.plot.drawing import class_colour, literal

_MOST_IN_LEGEND = 8
_LEAST_RANGE = 4  # the ratio of the ends of the axis


def draw_sizes(
    title: str, unit: str, by_scan: Mapping[str, tuple[np.ndarray, np.ndarray]], axes: Axes
) -> None:
    """For each scan, the counts of its objects between some edges of their diameter."""
    for number, (scan, (counts, edges)) in enumerate(by_scan.items()):
        used = np.flatnonzero(counts)
        first, last = used[0], used[-1] + 1
        axes.stairs(
            counts[first:last],
            edges[first : last + 1],
            fill=len(by_scan) == 1,
            color=class_colour(number),
            label=literal(scan),
        )
    axes.set(title=literal(title), xscale="log", xlabel=f"diameter ({unit})", ylabel="objects")
    low, high = axes.get_xlim()
    widening = max(_LEAST_RANGE * low / high, 1) ** 0.5  # or a lone object would fill the panel
    axes.set_xlim(low / widening, high * widening)
    axes.xaxis.set_major_formatter("{x:g}")
    axes.xaxis.set_minor_formatter(LogFormatter(minor_thresholds=(2, 0.5)))
    axes.yaxis.set_major_locator(MaxNLocator(integer=True))
    if 1 < len(by_scan) <= _MOST_IN_LEGEND:
        axes.legend(frameon=False, fontsize=8)
