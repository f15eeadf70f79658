"""What the default classifier knows: a linear function of band features."""

from dataclasses import dataclass

import numpy as np

from dwsc.signals.histograms.bands import Band
from dwsc.signals.histograms.features import PRIOR, BandFeatures
from dwsc.signals.histograms.octaves import spread_over_octaves


@dataclass(frozen=True, eq=False)
class BandModel:
    """scores = ((the `used` features - means) * scales)' weights + intercepts

    `shares` is the part of the training scores' variance that each used feature carries. `contrasts` is how much the
    classes differ in each channel and octave.
    """

    features: BandFeatures
    used: np.ndarray
    means: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    intercepts: np.ndarray
    shares: np.ndarray
    contrasts: np.ndarray
    penalty: float
    sharpness: float

    def inputs(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(used features, records)."""
        features = self.features(values, lengths)
        features = features if len(self.used) == len(features) else features[self.used]
        features -= self.means[:, None]
        features *= self.scales[:, None]
        return features

    def scores(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        # Summed in float64, a score does not depend on which records come with it.
        return self.inputs(values, lengths).T @ self.weights.astype(np.float64) + self.intercepts

    def octave_shares(self) -> np.ndarray:
        """The `shares` as fractions, by (channel, octave)."""
        totals, by_band = (
            np.zeros(self.contrasts.shape),
            np.bincount(self.used // PRIOR.size, self.shares),
        )
        for band, share in zip(map(Band._make, self.features.bands.tolist()), by_band, strict=True):
            chain = band.chain(self.features.lowpasses, 1)
            totals[band.channel] += share * spread_over_octaves(chain, self.contrasts[band.channel])
        return totals / (totals.sum() or 1)
