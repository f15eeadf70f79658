"""Which features a segmenter selected, and how features separate classes."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dwsc.plot.drawing import class_colour, literal, new_axes
from dwsc.voxels.features.channels import orientation_name

_MOST_POINTS = 2000


def selected_features(model: Any, axes: Axes | None = None) -> Axes:
    """How many of a Segmenter's selected features lie on each level and orientation."""
    axes, network = axes or new_axes(), model.model.network
    levels, (orientations, columns) = (
        network.channels[:, 0],
        np.unique(network.channels[:, 2], return_inverse=True),
    )
    counts = np.zeros((model.levels, len(orientations)), int)
    np.add.at(counts, (levels, columns), network.selected.sum(axis=1))
    shades = np.log1p(counts)
    axes.imshow(shades, cmap="Blues", vmin=0, aspect="auto")
    for level, column in np.argwhere(counts):
        dark = shades[level, column] > 0.6 * shades.max()
        axes.text(
            column,
            level,
            counts[level, column],
            ha="center",
            va="center",
            size=8,
            color="w" if dark else "k",
        )
    axes.set_xticks(range(len(orientations)), list(map(orientation_name, orientations)))
    axes.set(yticks=range(model.levels), xlabel="orientation", ylabel="level")
    return axes


def kernel_pca(X: Any, y: Any, sigma: float | None = None, axes: Axes | None = None) -> Axes:
    """At most 2000 standardised rows of X on their first two Gaussian kernel components. `sigma` is sqrt(d) / 2."""
    from sklearn.decomposition import KernelPCA
    from sklearn.preprocessing import StandardScaler

    axes, rows = axes or new_axes(), np.random.default_rng(0).permutation(len(y))[:_MOST_POINTS]
    X, y = StandardScaler().fit_transform(np.asarray(X)[rows]), np.asarray(y)[rows]
    gamma = 2 / X.shape[1] if sigma is None else 1 / (2 * sigma**2)
    points, classes = (
        KernelPCA(2, kernel="rbf", gamma=gamma, random_state=0).fit_transform(X),
        np.unique(y),
    )
    dots = [
        axes.scatter(
            points[y == name, 0], points[y == name, 1], s=12, color=class_colour(k), alpha=0.7
        )
        for k, name in enumerate(classes)
    ]
    axes.legend(dots, list(map(literal, classes)), frameon=False)
    axes.set(xlabel="first component", ylabel="second component")
    return axes
