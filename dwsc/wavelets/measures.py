"""How far a transform is from being shift invariant (thesis 3.8)."""

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.errors import InputError
from dwsc.wavelets.dualtrees import trees_of
from dwsc.wavelets.energies import band_energies
from dwsc.wavelets.filters import Wavelet, stage_of
from dwsc.wavelets.stages import Stage
from dwsc.wavelets.transforms import Tree


def aliasing(
    wavelet: Wavelet, levels: int = 5, *, dual: bool = True, frequencies: int = 256
) -> np.ndarray:
    """The aliased energy over the wanted one, in dB, when one band alone is reconstructed: (2, levels).

    The rows are the low-pass and the high-pass band of the dual tree, or of the real transform if not `dual`.

    >>> aliasing("haar", 1, dual=False).round(2).tolist()
    [[-4.77], [-4.77]]
    """
    if levels < 1 or frequencies % 2**levels:
        raise InputError(
            f"levels is {levels}; it must be positive, and 2^levels must divide frequencies."
        )
    trees = trees_of(wavelet) if dual else [Tree(*[stage_of(wavelet)] * 2)]
    ratios = []
    for level in range(1, levels + 1):
        paths = [[tree.at(step) for step in range(level)] for tree in trees]
        analysis = np.array([_product(path, frequencies) for path in paths])
        synthesis = np.array(
            [_product([stage.synthesis for stage in path], frequencies) for path in paths]
        ).conj()
        shifts = range(0, frequencies, frequencies >> level)
        terms = np.array(
            [(np.roll(analysis, shift, axis=-1) * synthesis).sum(axis=0) for shift in shifts]
        )
        energies = (np.abs(terms) ** 2).sum(axis=-1)
        ratios.append(energies[1:].sum(axis=0) / energies[0])
    with np.errstate(divide="ignore"):
        return 10 * np.log10(ratios).T


def _product(stages: list[Stage], n: int) -> np.ndarray:
    """The responses (2, n) from the signal to the two bands of the last stage."""
    *earlier, last = (
        stage.response(n)[:, (np.arange(n) << level) % n] for level, stage in enumerate(stages)
    )
    return last * np.prod([pair[0] for pair in earlier], axis=0)


def shift_scatter(
    signal: ArrayLike, wavelet: Wavelet, levels: int | None = None, *, form: str = "dual-tree"
) -> np.ndarray:
    """The variance of each level's l2 norm over all cyclic shifts of a 1-D `signal`."""
    values = np.asarray(signal)
    if values.ndim != 1:
        raise InputError(f"shift_scatter takes one signal, not an array of shape {values.shape}.")
    batches = np.array_split(np.arange(len(values)), len(values) // 256 + 1)
    shifted = (np.array([np.roll(values, shift) for shift in shifts]) for shifts in batches)
    return np.concatenate(
        [band_energies(x, wavelet, levels, form=form, norm="l2") for x in shifted]
    ).var(axis=0)
