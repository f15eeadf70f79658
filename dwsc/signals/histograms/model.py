"""What the default classifier knows: a linear function of band features."""

from dataclasses import dataclass

import numpy as np

from dwsc.signals.histograms.bands import Band
from dwsc.signals.histograms.features import PRIOR, BandFeatures
from dwsc.signals.histograms.octaves import spread_over_octaves


@dataclass(frozen=True, eq=False)
class BandModel:
    """scores = ((the `used` features - means) * scales)' weights + intercepts

    `shares` is the part of the training scores' variance that each used feature carries.
    `contrasts` is how much the classes differ in each channel and octave. `penalty` is the ridge's,
    and `sharpness` turns scores into log odds.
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
        """The standardised features, as (used features, records)."""
        features = self.features(values, lengths)
        if len(self.used) < len(features):
            features = features[self.used]
        features -= self.means[:, None]
        features *= self.scales[:, None]
        return features

    def scores(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(records, classes). Summed in float64, they do not depend on the other records."""
        return self.inputs(values, lengths).T @ self.weights.astype(np.float64) + self.intercepts

    def octave_shares(self) -> np.ndarray:
        """The `shares` as fractions, by (channel, octave)."""
        totals = np.zeros(self.contrasts.shape)
        by_band = np.bincount(self.used // PRIOR.size, self.shares)
        for band, share in zip(map(Band._make, self.features.bands.tolist()), by_band, strict=True):
            chain = band.chain(self.features.lowpasses, 1)
            totals[band.channel] += share * spread_over_octaves(chain, self.contrasts[band.channel])
        return totals / (totals.sum() or 1)
