"""The dual-tree complex transform, whose band norms hardly change when the signal shifts.

It follows chapter 3 of the thesis. Two real transforms, trees a and b, run along each axis.
"""

import itertools
from collections.abc import Iterator
from functools import partial

import numpy as np
from numpy.typing import ArrayLike
from scipy.fft import fftfreq

from dwsc.base.compiled import kernel
from dwsc.base.errors import InputError
from dwsc.wavelets.filters import Wavelet, stage_of
from dwsc.wavelets.kingsbury import KINGSBURY, kingsbury_trees
from dwsc.wavelets.stages import SpectralStage, Stage
from dwsc.wavelets.transforms import (
    Decomposition,
    Tree,
    analyse,
    as_level,
    bands_first,
    checked,
    synthesise,
)

_BLOCK = 512  # coefficients that stay in the fastest cache while every tree is added to them


def dualtree(
    x: ArrayLike, wavelet: Wavelet = "db3", levels: int | None = None, *, ndim: int = 1
) -> Decomposition:
    """The dual-tree complex transform of the last `ndim` axes, with 1, 6 or 28 bands a level.

    In 1-D a coefficient is tree a + i tree b. In more dimensions, each band of `dwt` becomes
    2^(ndim - 1) neighbouring bands, one for each pair of opposite orthants of frequencies.
    Boundaries and odd lengths are treated as by `dwt`.

    Parameters
    ----------
    x : array_like
        Real values. Axes before the last `ndim` are a batch.
    wavelet : str or sequence of float, default "db3"
        Any wavelet of `dwt` gets its second tree in the frequency domain, and the energy is then
        2^ndim times that of `x`. "kingsbury6" and "kingsbury14" are Kingsbury's time-domain trees,
        which do not conserve energy.
    levels : int, optional
        By default the shortest axis is halved until 1 or 3 samples are left.
    ndim : {1, 2, 3}, default 1
        How many axes are transformed.

    Returns
    -------
    Decomposition
        Its `details` are complex. Its `lowpass` is (2^ndim, ..., *samples), with one real band for
        each combination of trees.

    Examples
    --------
    >>> [level.shape for level in dualtree(np.zeros((16, 16)), levels=2, ndim=2).details]
    [(6, 8, 8), (6, 4, 4)]
    """
    values, levels = checked(x, levels, ndim)
    transforms = [analyse(values, trees, levels) for trees in _combinations(wavelet, ndim)]
    mixing = _mixing(ndim)
    n_real_bands = 2**ndim - 1
    details = []
    for level in zip(*transforms, strict=True):
        real = tuple(np.ascontiguousarray(bands[1:]).reshape(n_real_bands, -1) for bands in level)
        mixed = np.empty((n_real_bands, len(mixing), real[0].shape[1]), np.complex128)
        _combine(real, mixing, mixed)
        band_shape = level[0].shape[1:]
        details.append(as_level(mixed.reshape(n_real_bands * len(mixing), *band_shape), ndim))
    lowpass = np.array([bands[0] for bands in level])
    return Decomposition(lowpass, details, values.shape[-ndim:], wavelet, "dual-tree")


def idualtree(decomposition: Decomposition) -> np.ndarray:
    """The array that `dualtree` decomposed: the mean of what its real trees reconstruct.

    Parameters
    ----------
    decomposition : Decomposition
        What `dualtree` returned. Its coefficients may have been changed.

    Returns
    -------
    ndarray
        Real values in float64, in the shape of the original.

    Examples
    --------
    >>> idualtree(dualtree([1, 2, 3, 4, 5], "haar")).round(9)
    array([1., 2., 3., 4., 5.])
    """
    if decomposition.form != "dual-tree":
        raise InputError("This is a real decomposition. Invert it with idwt.")
    ndim = len(decomposition.shape)
    mixing = _mixing(ndim)
    levels = [bands_first(level, ndim) for level in decomposition.details]
    levels = [level.reshape(2**ndim - 1, len(mixing), *level.shape[1:]) for level in levels]

    total = np.zeros(())
    combinations = _combinations(decomposition.wavelet, ndim)
    unmixing = mixing.T.conj()
    for lowpass, weights, trees in zip(decomposition.lowpass, unmixing, combinations, strict=True):
        details = [np.tensordot(weights, level, (0, 1)).real for level in levels]
        total = total + synthesise(lowpass, details, trees, decomposition.shape)
    return total / 2**ndim


def trees_of(wavelet: Wavelet) -> tuple[Tree, Tree]:
    """Trees a and b.

    Tree b lags by one sample on the first level, and its low-pass by half a sample on the others.
    """
    if isinstance(wavelet, str) and wavelet.lower() in KINGSBURY:
        return kingsbury_trees(wavelet.lower())
    stage = stage_of(wavelet)
    half_delayed = SpectralStage(partial(_half_delayed, stage))
    return Tree(stage, stage), Tree(stage.delayed(), half_delayed)


def _combinations(wavelet: Wavelet, ndim: int) -> Iterator[tuple[Tree, ...]]:
    """Every choice of a tree for each axis."""
    return itertools.product(trees_of(wavelet), repeat=ndim)


def _half_delayed(stage: Stage, n: int) -> np.ndarray:
    """The responses of tree b after the first level.

    Each phase jumps only where its filter vanishes, so the filters stay real and orthogonal.
    """
    frequencies = fftfreq(n)
    delay = np.exp(-1j * np.pi * frequencies)
    below_nyquist = 2 * np.arange(n) != n
    phases = [delay * below_nyquist, -1j * np.sign(frequencies) * delay.conj()]
    return stage.response(n) * np.array(phases)


def _mixing(ndim: int) -> np.ndarray:
    """The weights (orthants, combinations of trees) that make complex bands of real ones."""
    in_tree_b = np.array(list(itertools.product((False, True), repeat=ndim)))
    orthants = np.array([(*signs, 1) for signs in itertools.product((1, -1), repeat=ndim - 1)])
    by_axis = np.where(in_tree_b, 1j * orthants[:, None], 1)
    return by_axis.prod(axis=2) * 2 ** ((1 - ndim) / 2)


@kernel
def _combine(trees: tuple[np.ndarray, ...], mixing: np.ndarray, mixed: np.ndarray) -> None:
    """mixed[band, orthant] = the sum over trees of mixing[orthant, tree] * trees[tree][band]."""
    for band in range(len(mixed)):
        for first in range(0, mixed.shape[2], _BLOCK):
            for orthant in range(len(mixing)):
                out = mixed[band, orthant, first : first + _BLOCK]
                out[:] = 0
                for tree in range(len(trees)):
                    weight = mixing[orthant, tree]
                    real = trees[tree][band, first:]
                    for i in range(len(out)):
                        out[i] += complex(weight.real * real[i], weight.imag * real[i])
