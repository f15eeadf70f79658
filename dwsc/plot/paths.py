"""The path of basis pursuit."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from dwsc.plot.drawing import class_colour, literal, new_axes

if TYPE_CHECKING:
    from dwsc.selection.pursuit.path import Path

_NAMED_TERMS = 8


def pursuit_path(path: "Path", axes: Axes | None = None) -> Axes:
    """Each term's weight along a path of basis pursuit.

    Parameters
    ----------
    path : named tuple
        What `dwsc.selection.basis_pursuit_path` returns. The legend names the largest terms at the
        knot with the highest evidence.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    axes = axes or new_axes()
    sizes = np.abs(path.coef[path.best])
    named = np.argsort(-sizes)[: min(_NAMED_TERMS, np.count_nonzero(sizes))]
    axes.plot(path.lambdas, np.delete(path.coef, named, axis=1), color="0.8", linewidth=0.7)
    lines = [
        axes.plot(path.lambdas, path.coef[:, term], color=class_colour(rank))[0]
        for rank, term in enumerate(named)
    ]
    lines.append(axes.axvline(path.lambdas[path.best], color="k", linestyle=":"))
    names = [*map(literal, path.names[named]), "highest evidence"]
    axes.legend(lines, names, loc="center left", bbox_to_anchor=(1, 0.5), frameon=False)
    axes.set(xscale="log", xlabel="lambda", ylabel="weight")
    axes.invert_xaxis()
    return axes
