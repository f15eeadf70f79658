"""What `cross_validate` found: how the parameters did, and how steadily features were selected."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dwsc.base.errors import InputError
from dwsc.plot.drawing import class_colour, literal, new_axes


def validation_grid(result: Any, axes: Axes | None = None) -> Axes:
    """The inner error over one or two chosen parameters, with the mean number of features, and the folds' choices."""
    if "inner_error" not in result:
        raise InputError("No parameter was chosen, so there is no grid to draw. Leave one as None.")
    names = result["inner_error"].dims[1:]
    mean = result[["inner_error", "inner_n_selected"]].mean("fold").sortby(list(names))
    errors, counts = (
        100 * np.atleast_2d(mean["inner_error"]),
        np.atleast_2d(mean["inner_n_selected"]),
    )
    axes = axes or new_axes()
    # A few hopeless points would otherwise take up all the shades.
    top = max(np.quantile(errors, 0.75), errors.min() + 1)
    image = axes.imshow(errors, cmap="Blues", origin="lower", aspect="auto", vmax=top)
    for (row, column), count in np.ndenumerate(counts):
        dark = errors[row, column] > errors.min() + 0.6 * (top - errors.min())
        axes.text(
            column,
            row,
            f"{count:.0f}",
            ha="center",
            va="center",
            size=7,
            color="w" if dark else "k",
        )
    places = [np.searchsorted(mean[name], result[f"chosen_{name}"]) for name in names]
    rows = places[0] if len(names) > 1 else np.zeros(len(places[0]))
    axes.scatter(
        places[-1], rows, s=300, facecolors="none", edgecolors="tab:orange", linewidths=1.5
    )
    axes.set_yticks([])
    for axis, name in zip((axes.xaxis, axes.yaxis), names[::-1], strict=False):
        axis.set_ticks(
            range(mean.sizes[name]),
            [f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in mean[name].values],
            size=8,
        )
        axis.set_label_text(name)
    axes.set_title("numbers: features; rings: chosen in a fold", size=9)
    axes.figure.colorbar(
        image,
        ax=axes,
        extend="max",
        label=f"inner {'balanced ' * result.attrs['balanced']}error (%)",
    )
    return axes


def selection_frequency(result: Any, most: int = 30, axes: Axes | None = None) -> Axes:
    """The share of folds that selected each feature, for the `most` that were selected most often."""
    axes, shares = axes or new_axes(), result["selection_frequency"].to_series()
    shares = shares[shares > 0].nlargest(most)
    axes.barh(range(len(shares)), shares, color=class_colour(0))
    axes.set_yticks(range(len(shares)), [literal(name[:40]) for name in shares.index], size=8)
    axes.set(xlim=(0, 1), ylim=(max(len(shares), 1) - 0.4, -0.6), xlabel="share of folds")
    return axes
