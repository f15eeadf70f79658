"""Finding the lattice wavelets that separate classes best (thesis chapter 4 and section 5.3)."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from dwsc.base.checks import check_choice, check_positive, check_size
from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals
from dwsc.signals.inputs import labelled
from dwsc.signals.settings import CriterionSettings, NormSettings
from dwsc.signals.thesis.landscape import Landscape
from dwsc.signals.thesis.norms import SignalNorms
from dwsc.signals.thesis.refinement import Optimum, refine_grid
from dwsc.wavelets.lattice import angle_grid, equispaced

if TYPE_CHECKING:
    from xarray import DataArray

_MOST_SOLVED_EVERYWHERE = 100  # signals; with more, a kernel matrix at every point is too slow
_MOST_FSV_VALUES = 20_000_000


def criterion_landscape(
    X: ArrayLike | Signals,
    y: ArrayLike,
    criterion: str = "centre-distance",
    resolution: int = 128,
    **settings: Any,
) -> "DataArray":
    """How well each wavelet of a grid of lattice angles separates the classes.

    For l2 norms the values are interpolated, exactly, from far fewer transforms.

    Parameters
    ----------
    X : array_like or Signals
        Signals or images of one shape, one a record, or what `dwsc.open_signals` gives.
    y : array_like
        The label of each record.
    criterion : str, default "centre-distance"
        "centre-distance" and "fisher" take any number of signals. "alignment", "margin",
        "radius-margin" and "soft-radius-margin" use a Gaussian kernel, and take up to 2,000.
    resolution : int, default 128
        Points along each angle, which cover [0, pi). A grid has at most 2,097,152 points.
    **settings
        `n_angles`, `levels`, `form`, `norm`, `normalise`, `sigma` and `ndim`, as for
        `AdaptiveWaveletSVC`, and the `C` of the soft radius-margin bound, which defaults to 1.

    Returns
    -------
    xarray.DataArray
        The criterion over the dimensions angle_0, angle_1 and so on. Its attribute `goal` is "max"
        or "min".

    Examples
    --------
    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> criterion_landscape(X, [0, 0, 1, 1], resolution=8).sizes
    Frozen({'angle_0': 8, 'angle_1': 8})
    """
    from xarray import DataArray

    landscape = _landscape(X, y, criterion=criterion, resolution=resolution, **settings)
    axes = [
        (f"angle_{number}", axis, {"units": "rad"}) for number, axis in enumerate(landscape.axes)
    ]
    goal = "max" if landscape.sign > 0 else "min"
    return DataArray(landscape.on_grid(), axes, name=criterion, attrs={"goal": goal})


def adapt_wavelet(
    X: ArrayLike | Signals,
    y: ArrayLike | None,
    criterion: str = "centre-distance",
    *,
    search: str = "auto",
    polish: str | None = None,
    **settings: Any,
) -> Optimum:
    """The lattice wavelet whose band norms separate the classes best.

    Parameters
    ----------
    X : array_like or Signals
        Signals or images of one shape, one a record, or what `dwsc.open_signals` gives.
    y : array_like
        The label of each record.
    criterion : str, default "centre-distance"
        How the separation is judged, as for `criterion_landscape`.
    search : {"auto", "landscape", "adaptive"}, default "auto"
        "landscape" takes the best point of `criterion_landscape`, and "adaptive" is the thesis's
        grid search. "auto" takes the landscape for one angle, and for two where it can be
        interpolated and the criterion is cheap.
    polish : str, optional
        A method of `scipy.optimize.minimize`, such as "Nelder-Mead", that goes on from there.
    **settings
        `resolution` and the other settings of `criterion_landscape`.

    Returns
    -------
    angles : ndarray
        The best angles, which any function here takes as a wavelet.
    value : float
        The criterion there.
    points : ndarray
        (evaluations, angles): where the criterion was evaluated.

    Examples
    --------
    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> angles, value, points = adapt_wavelet(X, [0, 0, 1, 1], n_angles=1, resolution=64)
    >>> angles.shape, points.shape
    ((1,), (64, 1))
    """
    check_choice("`search`", search, ("auto", "landscape", "adaptive"))
    landscape = _landscape(X, y, criterion=criterion, **settings)
    n_angles = landscape.settings.n_angles
    sign = landscape.sign
    if search == "landscape" or (search == "auto" and _is_quick_on_grid(landscape)):
        points = angle_grid(landscape.axes)
        angles = points[(sign * landscape.on_grid()).argmax()]
    else:
        start = 16 if n_angles <= 3 else 8
        angles, _, points = refine_grid(lambda at: sign * landscape.at(at), n_angles, start=start)
    if polish:
        polished = partial(_polished, landscape, polish)
        [(angles, further)] = run_tasks("Polishing", polished, [angles])
        points = np.concatenate([points, further])
    return Optimum(angles, float(landscape.at(angles[None])[0]), points)


def select_wavelets(
    X: ArrayLike | Signals,
    y: ArrayLike,
    *,
    resolution: int = 8,
    n_angles: int = 2,
    sparsity: float | None = None,
    ndim: int | None = None,
    **settings: Any,
) -> np.ndarray:
    """The few wavelets of a grid whose band norms a linear classifier needs.

    It fits `dwsc.selection.FSV` with a group of features for each wavelet. An image has a norm for
    each orientation. All records together may have 20 million norms.

    Parameters
    ----------
    X : array_like or Signals
        Signals or images of one shape, one a record, or what `dwsc.open_signals` gives.
    y : array_like
        The label of each record.
    resolution : int, default 8
        Points of the grid along each angle.
    n_angles : int, default 2
        Free lattice angles. The filters have 2 n_angles + 2 taps.
    sparsity : float, optional
        FSV's weight of the number of wavelets, from 0 to below 1. By default it is chosen by
        held-out error.
    ndim : {1, 2}, optional
        Whether X of three axes holds signals with channels (1) or images (2).
    **settings
        `levels`, `form`, `norm` and `normalise`, as for `WaveletFeatures`.

    Returns
    -------
    ndarray
        (wavelets, n_angles): the angles of those that were kept.

    Examples
    --------
    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> select_wavelets(X, [0, 0, 1, 1], resolution=4, sparsity=0.1).shape
    (1, 2)
    """
    from dwsc.selection import FSV

    signals, _, classes = labelled(X, y, ndim)
    norms = SignalNorms.of(signals.shape, NormSettings(**settings), pooled=False)
    n_norms = signals.channels * len(norms.bands.feature_levels)  # of one record and wavelet
    size = len(signals) * n_norms * resolution**n_angles
    remedy = "Lower `resolution`, or take a sample"
    check_size("Wavelet selection", size, _MOST_FSV_VALUES, "band norms", remedy)

    angles = angle_grid([equispaced(resolution)] * n_angles)
    chunks = run_tasks("Taking band norms", partial(norms, signals, angles), signals.chunks())
    table = np.concatenate(chunks).reshape(len(signals), -1)
    # The floor keeps the rounding of a constant column from becoming a feature.
    deviations = table.std(axis=0) + 1e-9 * np.abs(table).max() + np.finfo(float).tiny
    table = (table - table.mean(axis=0)) / deviations
    groups = np.arange(len(angles)).repeat(n_norms)
    selector = FSV(sparsity=sparsity, groups=groups).fit(table, classes)
    return angles[selector.get_support().reshape(len(angles), -1).any(axis=1)]


def _landscape(
    X: ArrayLike | Signals,
    y: ArrayLike | None,
    ndim: int | None = None,
    C: float = 1.0,
    **options: Any,
) -> Landscape:
    check_positive("`C`", C)
    settings = CriterionSettings(**options)
    signals, _, classes = labelled(X, y, ndim)
    return Landscape(signals, classes, SignalNorms.of(signals.shape, settings), settings, C)


def _is_quick_on_grid(landscape: Landscape) -> bool:
    n_angles = landscape.settings.n_angles
    cheap = landscape.from_sums or len(landscape.signals) <= _MOST_SOLVED_EVERYWHERE
    return n_angles == 1 or (n_angles == 2 and landscape.interpolates and cheap)


def _polished(landscape: Landscape, method: str, start: np.ndarray) -> list[np.ndarray]:
    """Better angles, or `start`, and the points that were tried."""
    tried = []

    def loss(angles: np.ndarray) -> float:
        tried.append(angles % np.pi)
        return min(-landscape.sign * landscape.at(angles[None])[0], 1e300)  # a bound may be inf

    found = optimize.minimize(loss, start, method=method)
    best = found.x % np.pi if found.fun < loss(start) else start
    return [best, np.array(tried)]
