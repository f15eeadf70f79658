"""Real wavelet transforms in one to three dimensions, and their inverses."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.checks import check_choice
from dwsc.base.errors import InputError
from dwsc.wavelets.filters import Wavelet, stage_of
from dwsc.wavelets.stages import Stage

FORMS = ("decimated", "undecimated", "standard")


class Tree(NamedTuple):
    """The filter banks of a transform along one axis: that of the first level, and of the rest."""

    first: Stage
    later: Stage

    @classmethod
    def of(cls, wavelet: Wavelet) -> "Tree":
        stage = stage_of(wavelet)
        return cls(stage, stage)

    def at(self, level: int) -> Stage:
        """Levels count from 0 here."""
        return self.later if level else self.first


@dataclass(frozen=True)
class Decomposition:
    """The coefficients of `dwt` or `dualtree`, with what their inverses need.

    Parameters
    ----------
    lowpass : ndarray
        What remains after the coarsest level.
    details : list of ndarray
        The levels, from fine to coarse. In 1-D a level is (..., samples). In more dimensions it is
        (..., bands, *samples), where band b of `dwt` is high-pass along the axes whose bit is set
        in b + 1, and the last axis has the lowest bit.
    shape : tuple of int
        The original lengths of the transformed axes.
    wavelet : str or sequence of float
        The wavelet, as it was given.
    form : {"decimated", "undecimated", "standard", "dual-tree"}
        The transform.
    """

    lowpass: np.ndarray
    details: list[np.ndarray]
    shape: tuple[int, ...]
    wavelet: Wavelet
    form: str


def dwt(
    x: ArrayLike,
    wavelet: Wavelet = "db3",
    levels: int | None = None,
    *,
    ndim: int = 1,
    form: str = "decimated",
) -> Decomposition:
    """The periodic wavelet transform of the last `ndim` axes of `x`, in float64.

    A level of odd length first repeats its last sample. The inverse is still exact, but energy is
    conserved only if 2^levels divides the length.

    Parameters
    ----------
    x : array_like
        Real values. Axes before the last `ndim` are a batch.
    wavelet : str or sequence of float, default "db3"
        Lattice angles in radians, an orthogonal wavelet of PyWavelets ("haar", "db3", "sym4",
        "coif2"), or an infinite filter: "butterworthM" with M vanishing moments,
        "battle-lemarieM" of spline degree M (both up to 20), or "ideal".
    levels : int, optional
        By default the shortest axis is halved until 1 or 3 samples are left.
    ndim : {1, 2, 3}, default 1
        How many axes are transformed.
    form : {"decimated", "undecimated", "standard"}, default "decimated"
        "decimated" splits only the low-pass band again (the non-standard form), and "undecimated"
        does so without dropping samples. "standard" transforms each axis fully in turn. Its
        `details` are single bands, in the C order of their levels along the axes, where the
        low-pass follows the coarsest level.

    Returns
    -------
    Decomposition
        The coefficients, which `idwt` inverts.

    Examples
    --------
    >>> dwt([1, 3, 3, 1], "haar", 1).details[0].round(3)
    array([0., 0.])
    """
    values, levels = checked(x, levels, ndim)
    check_choice("`form`", form, FORMS)
    tree = Tree.of(wavelet)
    shape = values.shape[-ndim:]
    if form == "standard":
        bands = [values]
        for axis in range(-ndim, 0):
            bands = [part for band in bands for part in _analyse_axis(band, axis, tree, levels)]
        return Decomposition(bands[-1], bands[:-1], shape, wavelet, form)
    by_level = list(analyse(values, [tree] * ndim, levels, form == "decimated"))
    details = [as_level(bands[1:], ndim) for bands in by_level]
    return Decomposition(by_level[-1][0], details, shape, wavelet, form)


def idwt(decomposition: Decomposition) -> np.ndarray:
    """The array that `dwt` decomposed.

    Parameters
    ----------
    decomposition : Decomposition
        What `dwt` returned. Its coefficients may have been changed.

    Returns
    -------
    ndarray
        Values in float64, in the shape of the original.

    Examples
    --------
    Without the finest details, each pair of Haar's samples becomes its mean:

    >>> coefficients = dwt([1, 1, 5, 5, 5, 5, 1, 3], "haar", 1)
    >>> coefficients.details[0][:] = 0
    >>> idwt(coefficients).round(9)
    array([2., 3., 3., 5., 5., 3., 3., 2.])
    """
    form = decomposition.form
    if form not in FORMS:
        raise InputError("This is a dual-tree decomposition. Invert it with idualtree.")
    tree = Tree.of(decomposition.wavelet)
    shape = decomposition.shape
    ndim = len(shape)
    if form != "standard":
        details = [bands_first(level, ndim) for level in decomposition.details]
        return synthesise(decomposition.lowpass, details, [tree] * ndim, shape, form == "decimated")
    bands = [*decomposition.details, decomposition.lowpass]
    per_axis = round(len(bands) ** (1 / ndim))
    for axis in range(-1, -ndim - 1, -1):
        groups = [bands[first : first + per_axis] for first in range(0, len(bands), per_axis)]
        bands = [_synthesise_axis(group, axis, tree, shape[axis]) for group in groups]
    return bands[0]


def full_levels(shape: Sequence[int]) -> int:
    """Halvings of the shortest axis until 1 or 3 samples are left.

    >>> [full_levels([n]) for n in (512, 384, 151)]
    [9, 7, 6]
    """
    length = (min(shape) + 1) // 2
    levels = 1
    while length not in (1, 3):
        length = (length + 1) // 2
        levels += 1
    return levels


def checked(x: ArrayLike, levels: int | None, ndim: int) -> tuple[np.ndarray, int]:
    """`x` as float64, and the number of levels to compute."""
    if np.iscomplexobj(x):
        raise InputError(
            "The transforms take real values. Transform the real and imaginary parts separately."
        )
    values = np.asarray(x, np.float64)
    most = min(values.ndim, 3)
    if not 1 <= ndim <= most:
        raise InputError(
            f"`ndim` is {ndim}; for an array of shape {values.shape} it can be 1 to {most}."
        )
    return values, checked_levels(values.shape[-ndim:], levels)


def checked_levels(shape: Sequence[int], levels: int | None) -> int:
    """`levels`, or the default number, if signals of this `shape` allow it."""
    if min(shape) < 2:
        raise InputError(
            f"A signal of shape {tuple(shape)} is too short: "
            "a wavelet needs 2 samples along each axis."
        )
    most = most_levels(shape)
    if levels is not None and not 1 <= levels <= most:
        raise InputError(
            f"`levels` is {levels}, but signals of shape {tuple(shape)} allow 1 to {most}."
        )
    return levels or full_levels(shape)


def most_levels(shape: Sequence[int]) -> int:
    """Halvings of the shortest axis until 1 sample is left."""
    return (min(shape) - 1).bit_length()


def halved(shape: Sequence[int], times: int) -> tuple[int, ...]:
    """`shape` after some levels, each of which rounds up."""
    return tuple(-(-size >> times) for size in shape)


def cropped(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """`x` with its last axes cut to at most `shape`."""
    return x[(slice(None),) * (x.ndim - len(shape)) + tuple(map(slice, shape))]


def analyse(
    x: np.ndarray, trees: Sequence[Tree], levels: int, decimated: bool = True
) -> Iterator[np.ndarray]:
    """Each level's bands (2^ndim, ...), low-pass first, with a tree for each transformed axis."""
    ndim = len(trees)
    for level in range(levels):
        bands = _with_even_axes(x, ndim) if decimated else x
        for axis in range(-1, -ndim - 1, -1):
            bands = trees[axis].at(level).split(bands, axis, 0 if decimated else 1 << level)
        bands = bands.reshape(2**ndim, *bands.shape[ndim:])
        yield bands
        x = bands[0]


def synthesise(
    x: np.ndarray,
    details: Sequence[np.ndarray],
    trees: Sequence[Tree],
    shape: Sequence[int],
    decimated: bool = True,
) -> np.ndarray:
    """Undo `analyse`, from the last low-pass `x` and each level's other bands."""
    ndim = len(trees)
    for level in reversed(range(len(details))):
        bands = np.concatenate([x[None], details[level]], dtype=np.float64)
        x = bands.reshape(*[2] * ndim, *x.shape)
        for axis in range(-ndim, 0):
            x = trees[axis].at(level).merge(x, axis, 0 if decimated else 1 << level)
        x = cropped(x, halved(shape, level if decimated else 0))
    return x


def as_level(bands: np.ndarray, ndim: int) -> np.ndarray:
    """Bands on the first axis, laid out as a level of a Decomposition."""
    return bands[0] if ndim == 1 else np.moveaxis(bands, 0, -ndim - 1)


def bands_first(level: np.ndarray, ndim: int) -> np.ndarray:
    """Undo `as_level`."""
    return level[None] if ndim == 1 else np.moveaxis(level, -ndim - 1, 0)


def _with_even_axes(x: np.ndarray, ndim: int) -> np.ndarray:
    """Repeat the last sample of each transformed axis whose length is odd."""
    padding = [(0, size % 2) for size in x.shape[-ndim:]]
    if not np.any(padding):
        return x
    return np.pad(x, [(0, 0)] * (x.ndim - ndim) + padding, "edge")


def _analyse_axis(x: np.ndarray, axis: int, tree: Tree, levels: int) -> list[np.ndarray]:
    """The details of a 1-D transform along `axis`, and then its low-pass band."""
    lowpasses, details = zip(*analyse(x.swapaxes(axis, -1), [tree], levels), strict=True)
    return [band.swapaxes(axis, -1) for band in [*details, lowpasses[-1]]]


def _synthesise_axis(bands: Sequence[np.ndarray], axis: int, tree: Tree, length: int) -> np.ndarray:
    """Undo `_analyse_axis`."""
    *details, lowpass = (band.swapaxes(axis, -1) for band in bands)
    x = synthesise(lowpass, [band[None] for band in details], [tree], [length])
    return x.swapaxes(axis, -1)
