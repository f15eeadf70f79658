"""Which octaves a model rests on.

Short wavelets pass much from outside their own octave, so a band's nominal frequencies would
mislead. Its share goes instead to the octaves whose power it passes and in which the classes
differ. Images count by their rows.
"""

from itertools import takewhile

import numpy as np
from scipy import fft

from dwsc.signals.histograms.bands import Band, Chain
from dwsc.signals.histograms.bank import BandBank

_POINTS = 32  # at which a band's gain is averaged over an octave


def octave_edges(levels: int) -> np.ndarray:
    """In cycles a sample, falling. The last octave reaches down to 0.

    >>> octave_edges(2).tolist()
    [0.5, 0.25, 0.125, 0.0]
    """
    return np.append(0.5 ** np.arange(1, levels + 2), 0)


def class_contrasts(values: np.ndarray, classes: np.ndarray, levels: int) -> np.ndarray:
    """How much the classes' mean power varies in each octave: (channels, levels + 1)."""
    powers = _octave_powers(_centred_rows(values), levels)
    return np.std([powers[classes == label].mean(axis=0) for label in np.unique(classes)], axis=0)


def waveform_contrasts(values: np.ndarray, classes: np.ndarray, levels: int) -> np.ndarray:
    """The power in each octave of how the classes' mean signals differ: (channels, levels + 1)."""
    rows = _centred_rows(values)
    means = np.array([rows[classes == label].mean(axis=0) for label in np.unique(classes)])
    return _octave_powers(means - means.mean(axis=0), levels).mean(axis=0)


def _centred_rows(values: np.ndarray) -> np.ndarray:
    """(records, channels, rows, samples) within -1 and 1, with 0 after the end of a signal."""
    rows = values.reshape(*values.shape[:2], -1, values.shape[-1])
    rows = np.nan_to_num(rows - np.nanmean(rows, axis=(0, 2, 3), keepdims=True))
    return rows / (np.abs(rows).max() or 1)


def _octave_powers(rows: np.ndarray, levels: int) -> np.ndarray:
    """(records, channels, levels + 1)."""
    taper = np.hanning(rows.shape[-1] + 2)[1:-1].astype(rows.dtype)
    power = (np.abs(fft.rfft(rows * taper)) ** 2).mean(axis=2)
    octaves = np.searchsorted(-octave_edges(levels)[1:-1], -fft.rfftfreq(rows.shape[-1]))
    return power @ (octaves[:, None] == np.arange(levels + 1)).astype(power.dtype)


def octave_totals(bank: BandBank, shares: np.ndarray, contrasts: np.ndarray) -> np.ndarray:
    """The `shares` of a bank's bands, summed by (channel, octave) as its `contrasts` suggest."""
    totals = np.zeros(contrasts.shape)
    for band, share in zip(map(Band._make, bank.bands.tolist()), shares, strict=True):
        chain = band.chain(bank.lowpasses, 1)
        totals[band.channel] += share * _spread_over_octaves(chain, contrasts[band.channel])
    return totals


def _spread_over_octaves(chain: Chain, contrasts: np.ndarray) -> np.ndarray:
    """The fraction of a band's share that goes to each octave.

    `chain` is the band's in 1-D, and `contrasts` are its channel's. An envelope has the fractions
    of the detail band that it follows.
    """
    edges = octave_edges(len(contrasts) - 1)
    midpoints = (np.arange(_POINTS) + 0.5) / _POINTS
    frequencies = edges[1:, None] - np.outer(np.diff(edges), midpoints)
    gain = np.ones_like(frequencies)
    for step in takewhile(lambda step: not step.modulus, chain):
        response = np.polyval(step.taps, np.exp(2j * np.pi * step.dilation * frequencies))
        gain *= np.abs(response) ** 2
    passed = gain.mean(axis=1) * (contrasts + 1e-30)
    return passed / passed.sum()
