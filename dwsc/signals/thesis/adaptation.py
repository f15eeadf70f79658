"""Finding the lattice wavelets that separate classes best (thesis chapter 4 and section 5.3)."""

from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import optimize

from dwsc.base.checks import check_choice, check_positive, check_size
from dwsc.engine.tasks import run_tasks
from dwsc.signals.inputs import labelled
from dwsc.signals.settings import CriterionSettings, NormSettings
from dwsc.signals.thesis.criteria import FROM_SUMS
from dwsc.signals.thesis.landscape import Landscape
from dwsc.signals.thesis.norms import SignalNorms
from dwsc.signals.thesis.refinement import Optimum, grid_search
from dwsc.wavelets.lattice import angle_grid, equispaced

if TYPE_CHECKING:
    from xarray import DataArray

_MOST_SOLVED_EVERYWHERE = (
    100  # signals; with more, a kernel matrix at every point of the grid is too slow
)
_MOST_FSV_VALUES = 20_000_000


def criterion_landscape(
    X: Any, y: ArrayLike, criterion: str = "centre-distance", resolution: int = 128, **settings: Any
) -> "DataArray":
    """The `criterion` on a grid over [0, pi) in each lattice angle, with the dimensions angle_0, angle_1 and so on.

    The `settings` are `n_angles` (2), `levels`, `form`, `norm`, `normalise`, `sigma`, `C` and `ndim`. The attribute
    `goal` is "max" or "min". For l2 norms the values are interpolated, exactly, from far fewer transforms.

    >>> X = np.cos(np.outer([0.5, 0.6, 2.0, 2.1], np.arange(32)))
    >>> criterion_landscape(X, [0, 0, 1, 1], resolution=8).sizes
    Frozen({'angle_0': 8, 'angle_1': 8})
    """
    from xarray import DataArray

    landscape = _landscape(X, y, criterion=criterion, resolution=resolution, **settings)
    axes = [
        (f"angle_{number}", axis, {"units": "rad"}) for number, axis in enumerate(landscape.axes)
    ]
    return DataArray(
        landscape.on_grid(),
        axes,
        name=criterion,
        attrs={"goal": "max" if landscape.sign > 0 else "min"},
    )


def adapt_wavelet(
    X: Any,
    y: ArrayLike | None,
    criterion: str = "centre-distance",
    *,
    search: str = "auto",
    polish: str | None = None,
    **settings: Any,
) -> Optimum:
    """The best `angles`, the criterion's `value` there, and the `points` at which it was evaluated.

    `search` is "landscape" (the best point of `criterion_landscape`, whose `settings` apply) or "adaptive" (the
    thesis's grid search). "auto" takes the landscape for one angle, and for two where it can be interpolated and the
    criterion is cheap. `polish` names a method of `scipy.optimize.minimize`, as "Nelder-Mead", that goes on from there.
    """
    check_choice("search", search, ("auto", "landscape", "adaptive"))
    landscape = _landscape(X, y, criterion=criterion, **settings)
    n_angles, sign = landscape.settings.n_angles, landscape.sign
    cheap = criterion in FROM_SUMS or len(landscape.signals) <= _MOST_SOLVED_EVERYWHERE
    if search == "landscape" or (
        search == "auto" and (n_angles == 1 or (n_angles == 2 and landscape.interpolates and cheap))
    ):
        points = angle_grid(landscape.axes)
        angles = points[(sign * landscape.on_grid()).argmax()]
    else:
        angles, _, points = grid_search(
            lambda points: sign * landscape.at(points), n_angles, start=16 if n_angles <= 3 else 8
        )
    if polish:
        [(angles, further)] = run_tasks(
            "Polishing", partial(_polished, landscape, polish), [angles]
        )
        points = np.concatenate([points, further])
    return Optimum(angles, float(landscape.at(angles[None])[0]), points)


def select_wavelets(
    X: Any,
    y: ArrayLike,
    *,
    resolution: int = 8,
    n_angles: int = 2,
    sparsity: float | None = None,
    ndim: int | None = None,
    **settings: Any,
) -> np.ndarray:
    """The few wavelets of a grid whose band norms a linear classifier needs: (wavelets, angles).

    It is FSV with a group for each wavelet. `sparsity` is FSV's, and None chooses it by held-out error. The `settings`
    are `levels`, `form`, `norm` and `normalise`. An image has a norm for each orientation.
    """
    from dwsc.selection import FSV

    signals, _, classes = labelled(X, y, ndim)
    norms = SignalNorms.of(signals.shape, NormSettings(**settings), pooled=False)
    size = len(signals) * signals.channels * len(norms.bands.feature_levels) * resolution**n_angles
    check_size(
        "Wavelet selection",
        size,
        _MOST_FSV_VALUES,
        "band norms",
        "Lower the resolution, or take a sample",
    )
    angles = angle_grid([equispaced(resolution)] * n_angles)
    features = np.concatenate(
        run_tasks("Taking band norms", partial(norms, signals, angles), signals.chunks())
    )
    table = features.reshape(len(signals), -1)
    table = (table - table.mean(axis=0)) / (
        table.std(axis=0) + 1e-9 * np.abs(table).max() + np.finfo(float).tiny
    )
    selector = FSV(sparsity=sparsity, groups=np.arange(len(angles)).repeat(features.shape[2])).fit(
        table, classes
    )
    return angles[selector.get_support().reshape(len(angles), -1).any(axis=1)]


def _landscape(
    X: Any, y: ArrayLike | None, ndim: int | None = None, C: float = 1.0, **options: Any
) -> Landscape:
    check_positive("C", C)
    settings = CriterionSettings(**options)
    signals, _, classes = labelled(X, y, ndim)
    return Landscape(signals, classes, SignalNorms.of(signals.shape, settings), settings, C)


def _polished(landscape: Landscape, method: str, start: np.ndarray) -> list:
    """Better angles, or `start`, and the points that were tried."""
    tried = []

    def loss(angles: np.ndarray) -> float:
        tried.append(angles % np.pi)
        return min(-landscape.sign * landscape.at(angles[None])[0], 1e300)

    found = optimize.minimize(loss, start, method=method)
    return [found.x % np.pi if found.fun < loss(start) else start, np.array(tried)]
