"""The thesis's features of a collection: the band norms of each channel."""

from dataclasses import dataclass

import numpy as np

from dwsc.io.signals.collection import Signals
from dwsc.signals.settings import NormSettings
from dwsc.wavelets.energies import BandNorms
from dwsc.wavelets.filters import Wavelets
from dwsc.wavelets.transforms import checked_levels


@dataclass(frozen=True)
class SignalNorms:
    """Takes the norms that `bands` describes. With `normalise`, signals are standardised first."""

    bands: BandNorms
    normalise: bool

    @classmethod
    def of(
        cls, shape: tuple[int, ...], settings: NormSettings, pooled: bool = True
    ) -> "SignalNorms":
        levels = checked_levels(shape, settings.levels)
        bands = BandNorms(shape, levels, settings.form, settings.norm, pooled)
        return cls(bands, settings.normalise)

    def __call__(self, signals: Signals, wavelets: Wavelets, rows: np.ndarray) -> np.ndarray:
        """The features of some records, as (rows, wavelets, features)."""
        norms = self.bands.of(self.prepared(signals, rows), wavelets)
        return self.by_record(norms.swapaxes(0, 1), len(rows)).T

    def prepared(self, signals: Signals, rows: np.ndarray) -> np.ndarray:
        """Some records, one channel after another: (channels * rows, *samples).

        A normalised record has zero mean in each channel, and unit norm unless it is constant.
        """
        why_whole = "band norms need equal lengths. Resample, or use the histogram method."
        values, _ = signals.read(rows, why_whole)
        flat = values.astype(np.float64).reshape(len(rows), signals.channels, -1)
        if self.normalise:
            flat -= flat[..., :1].copy()  # so that a constant leaves no rounding to magnify
            flat -= flat.mean(axis=2, keepdims=True)
            lengths = np.linalg.norm(flat, axis=(1, 2), keepdims=True)
            flat /= np.maximum(lengths, np.finfo(float).tiny)
        return flat.swapaxes(0, 1).reshape(-1, *signals.shape)

    @staticmethod
    def by_record(norms: np.ndarray, count: int) -> np.ndarray:
        """(norms, wavelets, channels * count) as (channels * norms, wavelets, count)."""
        n_norms, n_wavelets, _ = norms.shape
        by_channel = norms.reshape(n_norms, n_wavelets, -1, count)
        return np.moveaxis(by_channel, 2, 0).reshape(-1, n_wavelets, count)
