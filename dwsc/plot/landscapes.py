"""Pictures of criterion landscapes."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from dwsc.plot.drawing import new_axes

if TYPE_CHECKING:
    from xarray import DataArray

    from dwsc.signals.thesis.refinement import Optimum


def landscape(
    values: "DataArray", axes: Axes | None = None, *, search: "Optimum | None" = None
) -> Axes:
    """A criterion over the angles of a wavelet, with a mark on the best one.

    Parameters
    ----------
    values : xarray.DataArray
        What `dwsc.signals.criterion_landscape` returns. One angle gives a curve and two give an
        image. With more, a point shows the best value over the others.
    axes : matplotlib Axes, optional
        Where to draw.
    search : optional
        What `dwsc.signals.adapt_wavelet` returns. The points that it tried are drawn too.

    Returns
    -------
    matplotlib Axes
    """
    axes = axes or new_axes()
    finite = values.where(np.isfinite(values))
    hidden_angles = values.dims[2:]
    is_maximised = values.attrs["goal"] == "max"
    if is_maximised:
        shown = finite.max(hidden_angles, keep_attrs=True)
        best = values[values.argmax(...)]
    else:
        shown = finite.min(hidden_angles, keep_attrs=True)
        best = values[values.argmin(...)]

    first_angle = shown.dims[0]
    if shown.ndim == 1:
        shown.plot.line(ax=axes)
        best_height = best
    else:
        # A criterion that is minimised has a few huge values, which would take up all the shades.
        colours = "viridis" if is_maximised else "viridis_r"
        shown.plot.imshow(x=first_angle, ax=axes, cmap=colours, robust=not is_maximised)
        best_height = best[shown.dims[1]]
    if search is not None:
        _draw_points(axes, search.points, shown)
    axes.plot(best[first_angle], best_height, "r+", markersize=12, clip_on=False)
    axes.set_title(f"Best {values.name}: {best.item():.4g}")
    return axes


def _draw_points(axes: Axes, points: np.ndarray, shown: "DataArray") -> None:
    """Dots on the curve, or on the image."""
    is_curve = shown.ndim == 1
    heights = np.interp(points[:, 0], shown[shown.dims[0]], shown) if is_curve else points[:, 1]
    axes.scatter(points[:, 0], heights, s=2, color="black" if is_curve else "white", linewidths=0)
