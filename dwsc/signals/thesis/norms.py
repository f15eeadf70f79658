"""The thesis's features of a collection: the band norms of each channel."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwsc.io.signals.collection import Signals
from dwsc.signals.settings import NormSettings
from dwsc.wavelets.energies import BandNorms
from dwsc.wavelets.filters import Wavelet
from dwsc.wavelets.transforms import checked_levels


@dataclass(frozen=True)
class SignalNorms:
    bands: BandNorms
    normalise: bool

    @classmethod
    def of(
        cls, shape: tuple[int, ...], settings: NormSettings, pooled: bool = True
    ) -> "SignalNorms":
        levels = checked_levels(shape, settings.levels)
        return cls(
            BandNorms(shape, levels, settings.form, settings.norm, pooled), settings.normalise
        )

    def __call__(
        self, signals: Signals, wavelets: Sequence[Wavelet] | np.ndarray, rows: np.ndarray
    ) -> np.ndarray:
        """(rows, wavelets, features)."""
        return self.by_record(
            self.bands.of(self.prepared(signals, rows), wavelets).swapaxes(0, 1), len(rows)
        ).T

    def prepared(self, signals: Signals, rows: np.ndarray) -> np.ndarray:
        """One channel after another: (channels * rows, *samples). Normalised, a constant signal is all zeros."""
        values, _ = signals.read(
            rows, "band norms need equal lengths. Resample, or use the histogram method."
        )
        flat = values.astype(np.float64).reshape(len(rows), signals.channels, -1)
        if self.normalise:
            flat -= flat[..., :1].copy()  # so that a constant leaves no rounding to magnify
            flat -= flat.mean(axis=2, keepdims=True)
            flat /= np.maximum(
                np.linalg.norm(flat, axis=(1, 2), keepdims=True), np.finfo(float).tiny
            )
        return flat.swapaxes(0, 1).reshape(-1, *signals.shape)

    @staticmethod
    def by_record(norms: np.ndarray, count: int) -> np.ndarray:
        """(norms, wavelets, channels * count) as (channels * norms, wavelets, count)."""
        return np.moveaxis(norms.reshape(*norms.shape[:2], -1, count), 2, 0).reshape(
            -1, norms.shape[1], count
        )
