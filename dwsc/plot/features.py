"""Which features a segmenter selected, and how features separate classes."""

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from numpy.typing import ArrayLike

from dwsc.plot.drawing import class_colour, literal, new_axes, write_in_cell

if TYPE_CHECKING:
    from dwsc.segmentation.segmenter import Segmenter

_MOST_POINTS = 2000


def selected_features(model: "Segmenter", axes: Axes | None = None) -> Axes:
    """How many of a segmenter's selected features lie on each level and orientation.

    Parameters
    ----------
    model : Segmenter
        A fitted model.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    axes = axes or new_axes()
    counts, orientations = _selected_counts(model)
    shades = np.log1p(counts)
    axes.imshow(shades, cmap="Blues", vmin=0, aspect="auto")
    for level, column in np.argwhere(counts):
        on_dark = shades[level, column] > 0.6 * shades.max()
        write_in_cell(axes, level, column, str(counts[level, column]), on_dark)
    axes.set_xticks(range(len(orientations)), orientations)
    axes.set(yticks=range(len(counts)), xlabel="orientation", ylabel="level")
    return axes


def _selected_counts(model: "Segmenter") -> tuple[np.ndarray, list[str]]:
    """The number of selected features by (level, orientation), and the orientations' names."""
    scorer = model.model.scorer
    filters = scorer.features.bank.filters
    families = list(model.describe()["selected_by_orientation"])
    counts = np.zeros((len(scorer.margins), len(families)), int)
    for each, count in zip(filters, scorer.selected.sum(axis=1), strict=True):
        counts[each.level, families.index(each.family)] += count
    return counts, families


def kernel_pca(
    X: ArrayLike, y: ArrayLike, sigma: float | None = None, axes: Axes | None = None
) -> Axes:
    """Samples on their first two principal components under a Gaussian kernel.

    Parameters
    ----------
    X : array of shape (n_samples, n_features)
        The features, which are standardised. Of more than 2,000 rows, a random 2,000 are drawn.
    y : array of shape (n_samples,)
        The classes, each of which gets a colour.
    sigma : float, optional
        The kernel's width. The default is sqrt(n_features) / 2.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    from sklearn.decomposition import KernelPCA
    from sklearn.preprocessing import StandardScaler

    axes = axes or new_axes()
    rows = np.random.default_rng(0).permutation(len(np.asarray(y)))[:_MOST_POINTS]
    samples = StandardScaler().fit_transform(np.asarray(X)[rows])
    labels = np.asarray(y)[rows]
    if sigma is None:
        sigma = np.sqrt(samples.shape[1]) / 2
    analysis = KernelPCA(2, kernel="rbf", gamma=1 / (2 * sigma**2), random_state=0)
    first, second = analysis.fit_transform(samples).T
    classes = np.unique(labels)
    dots = []
    for number, name in enumerate(classes):
        members = labels == name
        colour = class_colour(number)
        dots.append(axes.scatter(first[members], second[members], s=12, color=colour, alpha=0.7))
    axes.legend(dots, list(map(literal, classes)), frameon=False)
    axes.set(xlabel="first component", ylabel="second component")
    return axes
