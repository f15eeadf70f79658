"""What the default classifier knows: a function of the histograms and waveforms of bands."""

from dataclasses import dataclass

import numpy as np

from dwsc.signals.histograms.features import PRIOR, BandFeatures
from dwsc.signals.histograms.gaussian import GaussianTerm
from dwsc.signals.histograms.octaves import octave_totals
from dwsc.signals.histograms.waveforms import WaveformFeatures

#: How many records are turned into features at once.
RECORDS_AT_ONCE = 256


@dataclass(frozen=True, eq=False)
class BandModel:
    """scores = inputs' weights + intercepts + the `gaussian` term of the inputs

    The inputs are (the `used` features - means) * scales, where the features of any `waveforms`
    are numbered after the others. `shares` is the part of the training scores' variance that each
    input carries. `contrasts` is how much the classes differ in each channel and octave. `penalty`
    is the ridge's, and `sharpness` turns scores into log odds.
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
    waveforms: WaveformFeatures | None = None
    gaussian: GaussianTerm | None = None

    def inputs(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """The standardised features, as (used features, records)."""
        features = self.features(values, lengths)
        if self.waveforms:
            features = np.concatenate([features, self.waveforms(values, lengths)])
        if len(self.used) < len(features):
            features = features[self.used]
        features -= self.means[:, None]
        features *= self.scales[:, None]
        return features

    def scores(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(records, classes). Summed in float64, they do not depend on the other records."""
        scores = []
        for start in range(0, len(values), RECORDS_AT_ONCE):
            rows = slice(start, start + RECORDS_AT_ONCE)
            inputs = self.inputs(values[rows], lengths[rows]).astype(np.float64)
            scores.append(inputs.T @ self.weights + self.intercepts)
            if self.gaussian:
                scores[-1] += self.gaussian.features(inputs) @ self.gaussian.weights
        return np.concatenate(scores)

    def octave_shares(self) -> np.ndarray:
        """The `shares` as fractions, by (channel, octave)."""
        shares = np.zeros(len(self.features) + len(self.waveforms or ()))
        shares[self.used] = self.shares
        of_histograms, of_waveforms = np.split(shares, [len(self.features)])
        by_band = of_histograms.reshape(-1, PRIOR.size).sum(axis=1)
        totals = octave_totals(self.features, by_band, self.contrasts)
        if self.waveforms:
            by_band = of_waveforms.reshape(len(self.waveforms.bands), -1).sum(axis=1)
            totals += octave_totals(self.waveforms, by_band, self.waveforms.contrasts)
        totals = np.maximum(totals, 0)  # an octave that only corrects others has a negative one
        return totals / (totals.sum() or 1)

    @property
    def waveform_share(self) -> float:
        """The fraction of the scores' variance that comes from the waveforms."""
        of_waveforms = self.shares[self.used >= len(self.features)].sum()
        return float(np.clip(of_waveforms / (self.shares.sum() or 1), 0, 1))
