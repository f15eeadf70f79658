"""How far a transform is from being shift invariant (thesis 3.8)."""

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.errors import InputError
from dwsc.wavelets.dualtrees import trees_of
from dwsc.wavelets.energies import band_energies
from dwsc.wavelets.filters import Wavelet
from dwsc.wavelets.stages import Stage
from dwsc.wavelets.transforms import Tree

_SHIFTS_AT_ONCE = 256


def aliasing(
    wavelet: Wavelet, levels: int = 5, *, dual: bool = True, frequencies: int = 256
) -> np.ndarray:
    """The aliased energy over the wanted one, in dB, when one band alone is reconstructed.

    The lower it is, the less that band changes when the signal shifts.

    Parameters
    ----------
    wavelet : str or sequence of float
        A name or lattice angles, as for `dualtree`.
    levels : int, default 5
        Levels to measure.
    dual : bool, default True
        Whether to measure the dual tree, or else the real decimated transform.
    frequencies : int, default 256
        Points at which the responses are taken. It must be a multiple of 2^levels.

    Returns
    -------
    ndarray
        (2, levels), for the low-pass and the high-pass band of each level.

    Examples
    --------
    >>> aliasing("haar", 1, dual=False).round(2).tolist()
    [[-4.77], [-4.77]]
    """
    if levels < 1 or frequencies % 2**levels:
        raise InputError(
            f"`levels` is {levels}; it must be positive, and 2^levels must divide `frequencies`."
        )
    trees = trees_of(wavelet) if dual else [Tree.of(wavelet)]
    ratios = []
    for level in range(1, levels + 1):
        paths = [[tree.at(step) for step in range(level)] for tree in trees]
        paths_back = [[stage.synthesis for stage in path] for path in paths]
        analysis = np.array([_path_response(path, frequencies) for path in paths])
        synthesis = np.array([_path_response(path, frequencies) for path in paths_back]).conj()
        # Decimation adds shifted copies of the spectrum. The first term is the wanted one.
        shifts = range(0, frequencies, frequencies >> level)
        terms = [(np.roll(analysis, shift, axis=-1) * synthesis).sum(axis=0) for shift in shifts]
        energies = (np.abs(terms) ** 2).sum(axis=-1)
        ratios.append(energies[1:].sum(axis=0) / energies[0])
    with np.errstate(divide="ignore"):
        return 10 * np.log10(ratios).T


def _path_response(stages: list[Stage], n: int) -> np.ndarray:
    """The responses (2, n) from the signal to the two bands of the last stage."""
    *earlier, last = (
        stage.response(n)[:, (np.arange(n) << level) % n] for level, stage in enumerate(stages)
    )
    return last * np.prod([pair[0] for pair in earlier], axis=0)


def shift_scatter(
    signal: ArrayLike, wavelet: Wavelet, levels: int | None = None, *, form: str = "dual-tree"
) -> np.ndarray:
    """The variance of each level's l2 norm over all cyclic shifts of a signal.

    Parameters
    ----------
    signal : array_like
        One real 1-D signal.
    wavelet : str or sequence of float
        A name or lattice angles, as for `band_energies`.
    levels : int, optional
        By default the signal is halved until 1 or 3 samples are left.
    form : {"dual-tree", "decimated", "undecimated"}, default "dual-tree"
        The transform.

    Returns
    -------
    ndarray
        One variance for each level, from fine to coarse. It is 0 for a shift-invariant transform.

    Examples
    --------
    >>> shift_scatter([1, 1, 0, 0], "haar", 1, form="decimated").round(6)
    array([0.25])
    """
    values = np.asarray(signal)
    if values.ndim != 1:
        raise InputError(f"shift_scatter takes one signal, not an array of shape {values.shape}.")
    norms = []
    for shifts in np.array_split(np.arange(len(values)), len(values) // _SHIFTS_AT_ONCE + 1):
        shifted = np.array([np.roll(values, shift) for shift in shifts])
        norms.append(band_energies(shifted, wavelet, levels, form=form, norm="l2"))
    return np.concatenate(norms).var(axis=0)
