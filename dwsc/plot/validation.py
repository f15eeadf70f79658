"""What cross-validation found: how parameters did, which features were steady, and the curves."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from dwsc.base.errors import InputError
from dwsc.plot.drawing import class_colour, literal, new_axes, write_in_cell

if TYPE_CHECKING:
    from xarray import Dataset

_LONGEST_NAME = 40
_MOST_NAMED_CLASSES = 10


def validation_grid(result: "Dataset", axes: Axes | None = None) -> Axes:
    """The inner error over the one or two parameters that cross-validation chose.

    Each cell also has the mean number of selected features, and a ring if a fold chose it.

    Parameters
    ----------
    result : xarray.Dataset
        What `dwsc.validation.cross_validate` returns.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    if "inner_error" not in result:
        raise InputError("No parameter was chosen, so there is no grid to draw. Leave one as None.")
    axes = axes or new_axes()
    parameters = list(result["inner_error"].dims[1:])
    mean = result[["inner_error", "inner_n_selected"]].mean("fold").sortby(parameters)
    errors = 100 * np.atleast_2d(mean["inner_error"])
    feature_counts = np.atleast_2d(mean["inner_n_selected"])

    # A few hopeless points would otherwise take up all the shades.
    darkest = max(np.quantile(errors, 0.75), errors.min() + 1)
    image = axes.imshow(errors, cmap="Blues", origin="lower", aspect="auto", vmax=darkest)
    for (row, column), count in np.ndenumerate(feature_counts):
        on_dark = errors[row, column] > 0.4 * errors.min() + 0.6 * darkest
        write_in_cell(axes, row, column, f"{count:.0f}", on_dark)

    chosen = [np.searchsorted(mean[name], result[f"chosen_{name}"]) for name in parameters]
    columns = chosen[-1]
    rows = chosen[0] if len(parameters) > 1 else np.zeros(len(columns))
    axes.scatter(columns, rows, s=300, facecolors="none", edgecolors="tab:orange", linewidths=1.5)

    axes.set_yticks([])
    for axis, name in zip((axes.xaxis, axes.yaxis), reversed(parameters), strict=False):
        ticks = [f"{value:.2g}" if value < 10 else f"{value:.0f}" for value in mean[name].values]
        axis.set_ticks(range(len(ticks)), ticks, size=8)
        axis.set_label_text(str(name))
    axes.set_title("numbers: features; rings: chosen in a fold", size=9)
    measure = "balanced error" if result.attrs["balanced"] else "error"
    axes.figure.colorbar(image, ax=axes, extend="max", label=f"inner {measure} (%)")
    return axes


def selection_frequency(result: "Dataset", most: int = 30, axes: Axes | None = None) -> Axes:
    """The share of folds that selected each feature.

    Parameters
    ----------
    result : xarray.Dataset
        What `dwsc.validation.cross_validate` returns.
    most : int
        How many features to show, starting with those that were selected most often.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    axes = axes or new_axes()
    shares = result["selection_frequency"].to_series()
    shares = shares[shares > 0].nlargest(most)
    names = [literal(name[:_LONGEST_NAME]) for name in shares.index]
    axes.barh(range(len(shares)), shares, color=class_colour(0))
    axes.set_yticks(range(len(shares)), names, size=8)
    bottom = max(len(shares), 1) - 0.4
    axes.set(xlim=(0, 1), ylim=(bottom, -0.6), xlabel="share of folds")
    return axes


def roc_curves(result: "Dataset", axes: Axes | None = None) -> Axes:
    """The held-out ROC curve of each class against the rest, or of the second of two classes.

    Parameters
    ----------
    result : xarray.Dataset
        What `dwsc.validation.cross_validate` returns.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    axes = _unit_square(axes, "false positive rate", "true positive rate")
    curves = result["true_positive_rate"].to_pandas()
    shown = curves.iloc[1:] if len(curves) == 2 else curves
    lines = [
        axes.plot([0, *rates.index], [0, *rates], color=class_colour(number))[0]
        for number, (_, rates) in enumerate(shown.iterrows())
    ]
    if len(shown) <= _MOST_NAMED_CLASSES:
        names = [literal(str(name)[:_LONGEST_NAME]) for name in shown.index]
        axes.legend(lines, names, loc="lower right", fontsize=8)
    axes.set_title(f"AUC {result['auc'].item():.3f}", size=9)
    return axes


def reliability(result: "Dataset", axes: Axes | None = None) -> Axes:
    """How often held-out probabilities came true. Calibrated ones lie on the diagonal.

    They are those of the second of two classes, or else of the class that was predicted.

    Parameters
    ----------
    result : xarray.Dataset
        What `dwsc.validation.cross_validate` returns.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    axes = _unit_square(axes, "probability", "share that came true")
    axes.plot(result["mean_probability"], result["share_come_true"], "o-", color=class_colour(0))
    return axes


def _unit_square(axes: Axes | None, xlabel: str, ylabel: str) -> Axes:
    axes = axes or new_axes()
    axes.plot([0, 1], [0, 1], color="grey", linestyle=":")
    limits = (-0.02, 1.02)
    axes.set(xlim=limits, ylim=limits, xlabel=xlabel, ylabel=ylabel, aspect="equal")
    return axes
