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
    """The stages of a transform along one axis."""

    first: Stage
    later: Stage

    def at(self, level: int) -> Stage:
        """Levels count from 0 here."""
        return self.later if level else self.first


@dataclass(frozen=True)
class Decomposition:
    """`details` go from fine to coarse. `shape` is that of the transformed axes.

    In 1-D a level is (..., samples). In more dimensions it is (..., bands, *samples), where band b is high-pass
    along the axes whose bit is set in b + 1, and the last axis has the lowest bit.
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
    """The periodic transform of the last `ndim` axes of `x`, in float64.

    `decimated` splits only the low-pass band again (the non-standard form), and `undecimated` does so without
    dropping samples. `standard` transforms each axis fully in turn; its `details` are single bands, in the C order
    of their levels along the axes, where the low-pass follows the coarsest level.

    A level of odd length first repeats its last sample. The inverse is still exact, but energy is conserved only
    if 2^levels divides the length. By default the shortest axis is halved until 1 or 3 samples are left.

    >>> dwt([1, 3, 3, 1], "haar", 1).details[0].round(3)
    array([0., 0.])
    """
    values, levels = checked(x, levels, ndim)
    check_choice("form", form, FORMS)
    tree, shape = Tree(*[stage_of(wavelet)] * 2), values.shape[-ndim:]
    if form == "standard":
        bands = [values]
        for axis in range(-ndim, 0):
            bands = [part for band in bands for part in _along(band, axis, tree, levels)]
        return Decomposition(bands[-1], bands[:-1], shape, wavelet, form)
    split = list(analyse(values, [tree] * ndim, levels, form == "decimated"))
    return Decomposition(
        split[-1][0], [outward(bands[1:], ndim) for bands in split], shape, wavelet, form
    )


def idwt(decomposition: Decomposition) -> np.ndarray:
    """The array that `dwt` decomposed."""
    lowpass, details, shape, wavelet, form = vars(decomposition).values()
    tree, ndim = Tree(*[stage_of(wavelet)] * 2), len(shape)
    if form not in FORMS:
        raise InputError("This is a dual-tree decomposition. Invert it with idualtree.")
    if form != "standard":
        return synthesise(
            lowpass,
            [inward(level, ndim) for level in details],
            [tree] * ndim,
            shape,
            form == "decimated",
        )
    bands = [*details, lowpass]
    count = round(len(bands) ** (1 / ndim))
    for axis in range(-1, -ndim - 1, -1):
        groups = [bands[first : first + count] for first in range(0, len(bands), count)]
        bands = [_back_along(group, axis, tree, shape[axis]) for group in groups]
    return bands[0]


def full_levels(shape: Sequence[int]) -> int:
    """Halvings of the shortest axis until 1 or 3 samples are left.

    >>> [full_levels([n]) for n in (512, 384, 151)]
    [9, 7, 6]
    """
    length, levels = (min(shape) + 1) // 2, 1
    while length not in (1, 3):
        length, levels = (length + 1) // 2, levels + 1
    return levels


def checked(x: ArrayLike, levels: int | None, ndim: int) -> tuple[np.ndarray, int]:
    """`x` as float64, and the number of levels to compute."""
    if np.iscomplexobj(x):
        raise InputError(
            "The transforms take real values. Transform the real and imaginary parts separately."
        )
    values = np.asarray(x, np.float64)
    if not 1 <= ndim <= min(values.ndim, 3):
        raise InputError(
            f"ndim is {ndim}; for an array of shape {values.shape} it can be 1 to {min(values.ndim, 3)}."
        )
    return values, checked_levels(values.shape[-ndim:], levels)


def checked_levels(shape: Sequence[int], levels: int | None) -> int:
    if min(shape) < 2:
        raise InputError(
            f"A signal of shape {tuple(shape)} is too short: a wavelet needs 2 samples along each axis."
        )
    most = (min(shape) - 1).bit_length()
    if levels is not None and not 1 <= levels <= most:
        raise InputError(
            f"levels is {levels}, but signals of shape {tuple(shape)} allow 1 to {most}."
        )
    return levels or full_levels(shape)


def halved(shape: Sequence[int], times: int) -> tuple[int, ...]:
    return tuple(-(-size >> times) for size in shape)


def cropped(x: np.ndarray, shape: Sequence[int]) -> np.ndarray:
    """At most `shape` of the last axes."""
    return x[(slice(None),) * (x.ndim - len(shape)) + tuple(map(slice, shape))]


def analyse(
    x: np.ndarray, trees: Sequence[Tree], levels: int, decimated: bool = True
) -> Iterator[np.ndarray]:
    """Each level's bands (2^ndim, ...), with a tree for each transformed axis. The first is the low-pass."""
    ndim = len(trees)
    for level in range(levels):
        odd = [(0, size % 2) for size in x.shape[-ndim:]]
        bands = (
            np.pad(x, [(0, 0)] * (x.ndim - ndim) + odd, "edge") if decimated and np.any(odd) else x
        )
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
        x = np.concatenate([x[None], details[level]], dtype=np.float64).reshape(
            *[2] * ndim, *x.shape
        )
        for axis in range(-ndim, 0):
            x = trees[axis].at(level).merge(x, axis, 0 if decimated else 1 << level)
        x = cropped(x, halved(shape, level if decimated else 0))
    return x


def outward(bands: np.ndarray, ndim: int) -> np.ndarray:
    """Bands on the first axis, laid out as a level of a Decomposition."""
    return bands[0] if ndim == 1 else np.moveaxis(bands, 0, -ndim - 1)


def inward(level: np.ndarray, ndim: int) -> np.ndarray:
    return level[None] if ndim == 1 else np.moveaxis(level, -ndim - 1, 0)


def _along(x: np.ndarray, axis: int, tree: Tree, levels: int) -> list[np.ndarray]:
    split = list(analyse(x.swapaxes(axis, -1), [tree], levels))
    return [band.swapaxes(axis, -1) for band in [*(bands[1] for bands in split), split[-1][0]]]


def _back_along(bands: Sequence[np.ndarray], axis: int, tree: Tree, length: int) -> np.ndarray:
    *details, lowpass = (band.swapaxes(axis, -1) for band in bands)
    return synthesise(lowpass, [band[None] for band in details], [tree], [length]).swapaxes(
        axis, -1
    )
