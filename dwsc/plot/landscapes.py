"""Pictures of criterion landscapes."""

from typing import Any

import numpy as np


def landscape(values: Any, ax: Any = None) -> Any:
    """Draw what `criterion_landscape` gives, with a mark on the best wavelet.

    With more than two angles, a point shows the best value over the others.
    """
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    goal = values.attrs["goal"]
    shown = getattr(values.where(np.isfinite(values)), goal)(values.dims[2:], keep_attrs=True)
    if shown.ndim == 1:
        shown.plot(ax=ax)
    else:
        shown.plot.imshow(
            x=shown.dims[0], ax=ax, cmap="viridis" if goal == "max" else "viridis_r", robust=goal == "min"
        )
    best = values[getattr(values, f"arg{goal}")(...)]
    ax.plot(best[shown.dims[0]], best if shown.ndim == 1 else best[shown.dims[1]], "r+", markersize=12, clip_on=False)
    ax.set_title(f"Best {values.name}: {best.item():.4g}")
    return ax
