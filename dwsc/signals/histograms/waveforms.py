"""Features of shape: the values of a signal and of its Haar bands at fixed places in time.

Histograms do not say when something happens. These do, which helps where signals are aligned, as
beats, spectra and outlines are.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dwsc.signals.histograms.bands import Band, Kind
from dwsc.signals.histograms.bank import BandBank
from dwsc.signals.histograms.octaves import waveform_contrasts
from dwsc.wavelets.filters import finite_taps

MOST_WAVEFORM_FEATURES = 2048
_MOST_PLACES = 256  # in one band
_LEAST_DEVIATION = 1e-4  # of the channel's spread


@dataclass(frozen=True, eq=False)
class WaveformFeatures(BandBank):
    """tanh((a band's value - `means`) / `deviations`), at `places` even steps along each axis.

    The steps stretch with a signal's length, and tanh keeps a spike from dominating. `contrasts` is
    how much the classes' mean signals differ in each channel and octave.
    """

    places: int
    means: np.ndarray
    deviations: np.ndarray
    contrasts: np.ndarray

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        lengths: np.ndarray,
        classes: np.ndarray,
        levels: int,
        like: BandBank,
    ) -> Self:
        """The features of `values` (records, channels, *samples), scaled as in the bank `like`."""
        bands = _haar_bands(values.shape[1], levels, like.ndim)
        in_a_band = np.clip(MOST_WAVEFORM_FEATURES // len(bands), 1, _MOST_PLACES)
        unscaled = cls(
            lowpasses=[finite_taps("haar")[0]],
            ndim=like.ndim,
            centres=like.centres,
            spreads=like.spreads,
            bands=bands,
            places=min(int(in_a_band ** (1 / like.ndim)), max(values.shape[2:])),
            means=np.empty(0),
            deviations=np.empty(0),
            contrasts=waveform_contrasts(values, classes, levels),
        )
        responses = unscaled._responses(values, lengths)
        deviations = responses.std(axis=1) + _LEAST_DEVIATION
        return replace(unscaled, means=responses.mean(axis=1), deviations=deviations)

    def __len__(self) -> int:
        return len(self.bands) * self.places**self.ndim

    def __call__(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(features, records) in float32, band by band."""
        features = self._responses(values, lengths)
        features -= self.means[:, None]
        features /= self.deviations[:, None]
        return np.tanh(features, out=features)

    def _responses(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        responses = np.empty((len(self.bands), self.places**self.ndim, len(values)), np.float32)
        fractions = (np.arange(self.places) + 0.5) / self.places
        for records, scaled in self._by_length(values, lengths):
            shape = scaled.shape[2:]
            grid = np.ix_(*[(fractions * side).astype(int) for side in shape])
            positions = np.ravel_multi_index(grid, shape).ravel()
            for channel, bands, program in self._programs:
                responses[bands, :, records] = program.responses(scaled[:, channel], positions)
        return responses.reshape(len(self), -1)


def _haar_bands(channels: int, levels: int, ndim: int) -> np.ndarray:
    """Each channel itself, and its details at every level and along every axis."""
    bands = []
    for channel in range(channels):
        bands.append(Band(channel, Kind.SIGNAL))
        bands += [
            Band(channel, Kind.DETAIL, level=level, direction=axis)
            for level in range(levels)
            for axis in range(ndim)
        ]
    return np.array(bands)
