"""The dual-tree complex transform, whose band norms hardly change when the signal shifts (thesis chapter 3)."""

import itertools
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
    checked,
    inward,
    outward,
    synthesise,
)


def dualtree(
    x: ArrayLike, wavelet: Wavelet = "db3", levels: int | None = None, *, ndim: int = 1
) -> Decomposition:
    """The complex transform of the last `ndim` axes, with 1, 6 or 28 bands a level. Lengths are treated as by `dwt`.

    Any orthogonal `wavelet` gets its second tree in the frequency domain, and the energy is 2^ndim times that of x.
    `kingsbury6` and `kingsbury14` are the time-domain trees, which do not conserve energy.

    In 1-D a coefficient is tree a + i tree b. In more dimensions, each band of `dwt` becomes 2^(ndim - 1)
    neighbouring bands, one for each pair of opposite orthants of frequencies. `lowpass` is (2^ndim, ..., *samples).

    >>> [level.shape for level in dualtree(np.zeros((16, 16)), levels=2, ndim=2).details]
    [(6, 8, 8), (6, 4, 4)]
    """
    values, levels = checked(x, levels, ndim)
    trees = [
        analyse(values, choice, levels)
        for choice in itertools.product(trees_of(wavelet), repeat=ndim)
    ]
    mixing, details = _mixing(ndim), []
    for real in zip(*trees, strict=True):
        bands = np.empty((2**ndim - 1, len(mixing), real[0][0].size), np.complex128)
        _combine(
            tuple(np.ascontiguousarray(tree[1:]).reshape(len(bands), -1) for tree in real),
            mixing,
            bands,
        )
        details.append(outward(bands.reshape(len(bands) * len(mixing), *real[0].shape[1:]), ndim))
    return Decomposition(
        np.array([tree[0] for tree in real]), details, values.shape[-ndim:], wavelet, "dual-tree"
    )


def idualtree(decomposition: Decomposition) -> np.ndarray:
    """The array that `dualtree` decomposed: the mean of what its real trees reconstruct."""
    lowpasses, details, shape, wavelet, form = vars(decomposition).values()
    if form != "dual-tree":
        raise InputError("This is a real decomposition. Invert it with idwt.")
    ndim, mixing = len(shape), _mixing(len(shape))
    levels = [inward(level, ndim) for level in details]
    levels = [level.reshape(2**ndim - 1, len(mixing), *level.shape[1:]) for level in levels]
    choices = itertools.product(trees_of(wavelet), repeat=ndim)
    arrays = (
        synthesise(
            lowpass, [np.tensordot(weights, level, (0, 1)).real for level in levels], choice, shape
        )
        for lowpass, weights, choice in zip(lowpasses, mixing.T.conj(), choices, strict=True)
    )
    return np.asarray(sum(arrays)) / 2**ndim


def trees_of(wavelet: Wavelet) -> tuple[Tree, Tree]:
    """Tree b lags tree a by one sample on the first level, and its low-pass by half a sample on the others."""
    if isinstance(wavelet, str) and wavelet.lower() in KINGSBURY:
        return kingsbury_trees(wavelet.lower())
    stage = stage_of(wavelet)
    return Tree(stage, stage), Tree(stage.delayed(), SpectralStage(partial(_half_delayed, stage)))


def _half_delayed(stage: Stage, n: int) -> np.ndarray:
    """Each phase jumps only where its filter vanishes, so the filters stay real and orthogonal."""
    w = fftfreq(n)
    low = np.exp(-1j * np.pi * w)
    return stage.response(n) * np.array(
        [low * (np.arange(n) * 2 != n), -1j * np.sign(w) * low.conj()]
    )


def _mixing(ndim: int) -> np.ndarray:
    """The weight (complex bands, real trees) of each tree in each band."""
    in_tree_b = np.array(list(itertools.product((False, True), repeat=ndim)))
    signs = np.array([(*others, 1) for others in itertools.product((1, -1), repeat=ndim - 1)])
    return np.where(in_tree_b, 1j * signs[:, None], 1).prod(axis=2) * 2 ** ((1 - ndim) / 2)


@kernel
def _combine(trees: tuple[np.ndarray, ...], mixing: np.ndarray, bands: np.ndarray) -> None:
    for band in range(len(bands)):
        for first in range(0, bands.shape[2], 512):
            for signs in range(len(mixing)):
                out = bands[band, signs, first : first + 512]
                out[:] = 0
                for tree in range(len(trees)):
                    weight, real = mixing[signs, tree], trees[tree][band, first:]
                    for i in range(len(out)):
                        out[i] += complex(weight.real * real[i], weight.imag * real[i])
