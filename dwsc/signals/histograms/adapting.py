"""Fitting a wavelet of the default model to the classes."""

import numpy as np

from dwsc.signals.thesis.criteria import ClassSums
from dwsc.wavelets.energies import BandNorms
from dwsc.wavelets.lattice import angle_grid, equispaced, lattice_filters
from dwsc.wavelets.transforms import cropped, most_levels

_ADAPTING_SHAPE = {1: (2048,), 2: (64, 64)}  # the most of a signal that a wavelet is adapted to
_ADAPTING_GRID = 16  # points along each angle
_LEAST_DEVIATION = 1e-4


def adapted_lowpass(
    values: np.ndarray, classes: np.ndarray, levels: int, n_angles: int
) -> np.ndarray:
    """The lattice filter whose standardised log energies have the greatest Fisher ratio."""
    values = cropped(values, _ADAPTING_SHAPE[values.ndim - 2])
    shape = values.shape[2:]
    angles = angle_grid([equispaced(_ADAPTING_GRID)] * n_angles)
    if min(shape) < 2:
        return lattice_filters(angles[0])[0]
    channels = values.reshape(-1, *shape)
    means = np.nanmean(channels, axis=tuple(range(1, channels.ndim)), keepdims=True)
    centred = np.nan_to_num(channels - means)
    norms = BandNorms(shape, min(levels, most_levels(shape)), "undecimated")
    energies = norms.powers(centred / (np.abs(centred).max() or 1), angles)

    logs = np.log(energies + 1e-12).reshape(len(angles), norms.levels, len(values), -1)
    logs = logs.transpose(1, 3, 0, 2)  # (levels, channels, filters, records)
    deviations = logs.std(axis=-1, keepdims=True) + _LEAST_DEVIATION
    standardised = (logs - logs.mean(axis=-1, keepdims=True)) / deviations
    features = standardised.reshape(-1, len(angles), len(values))
    ratios = ClassSums.of(features, classes, classes.max() + 1).fisher()
    return lattice_filters(angles[ratios.argmax()])[0]
