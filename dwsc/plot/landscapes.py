"""Pictures of criterion landscapes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dwsc.plot.drawing import new_axes


def landscape(values: Any, axes: Axes | None = None, *, search: Any = None) -> Axes:
    """Draw what `criterion_landscape` gives, with a mark on the best wavelet, and the points of a `search` that
    `adapt_wavelet` made.

    With more than two angles, a point shows the best value over the others.
    """
    axes, goal = axes or new_axes(), values.attrs["goal"]
    shown = getattr(values.where(np.isfinite(values)), goal)(values.dims[2:], keep_attrs=True)
    if shown.ndim == 1:
        shown.plot(ax=axes)
    else:
        shown.plot.imshow(
            x=shown.dims[0],
            ax=axes,
            cmap="viridis" if goal == "max" else "viridis_r",
            robust=goal == "min",
        )
    if search is not None:
        heights = (
            search.points[:, 1]
            if shown.ndim > 1
            else np.interp(search.points[:, 0], shown[shown.dims[0]], shown)
        )
        axes.scatter(
            search.points[:, 0], heights, s=2, color="w" if shown.ndim > 1 else "k", linewidths=0
        )
    best = values[getattr(values, f"arg{goal}")(...)]
    axes.plot(
        best[shown.dims[0]],
        best if shown.ndim == 1 else best[shown.dims[1]],
        "r+",
        markersize=12,
        clip_on=False,
    )
    axes.set_title(f"Best {values.name}: {best.item():.4g}")
    return axes
