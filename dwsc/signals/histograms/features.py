"""The default features: a histogram, the energy and the shape of each band.

They are taken over the whole signal and over each third of it.
"""

import math
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.signals.histograms.bank import BandBank
from dwsc.signals.histograms.filtering import EDGES, PARTS, SUMS, part_sizes

#: The prior variance of each weight of a band. The rows are the whole signal and its thirds, which
#: are noisier. The columns are the share above each edge, and then energy, evenness, skew,
#: roughness, crossings and runs.
PRIOR = np.outer([1] + [1 / PARTS**2] * PARTS, [1] * EDGES + [1, 2, 1, 3, 2, 2])

_EDGE_SAMPLES = 2048  # responses whose quantiles become a band's edges
_FEWEST_POSITIONS = 64  # at which each signal gives such responses
_ENERGY_FLOOR = 1e-4  # of a band's usual energy, so that silence does not dominate a logarithm


@dataclass(frozen=True, eq=False)
class BandFeatures(BandBank):
    """Turns signals into features.

    Each band has `edges` and an energy floor.
    """

    edges: np.ndarray
    floors: np.ndarray

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.edges.shape != (len(self.bands), EDGES):
            raise ValueError("the bins of a signal model are not valid")

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        lengths: np.ndarray,
        lowpasses: list[np.ndarray],
        bands: np.ndarray,
        rng: np.random.Generator,
    ) -> Self:
        """Put the edges at the quantiles of each band of `values` (records, channels, *samples)."""
        scales = [_centre_and_spread(channel, rng) for channel in values.swapaxes(0, 1)]
        centres, spreads = np.array(scales).T
        no_edges = np.zeros((len(bands), EDGES))
        unbinned = cls(lowpasses, values.ndim - 2, centres, spreads, bands, no_edges, np.empty(0))
        responses = unbinned._sample_responses(values, lengths, rng)
        edges = quantile_edges(responses.T, EDGES + 1)
        usual_energies = np.sort(responses**2)[:, 3 * responses.shape[1] // 4]
        floors = _ENERGY_FLOOR * usual_energies + 1e-10
        return replace(unbinned, edges=edges, floors=floors.astype(np.float32))

    def __len__(self) -> int:
        return len(self.bands) * PRIOR.size

    def only(self, kept: np.ndarray) -> Self:
        """The features of some of the bands."""
        return replace(
            self, bands=self.bands[kept], edges=self.edges[kept], floors=self.floors[kept]
        )

    def __call__(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(features, records) in float32, band by band in the layout of PRIOR."""
        features = np.empty((len(self.bands), *PRIOR.shape, len(values)), np.float32)
        for records, scaled in self._by_length(values, lengths):
            sizes = part_sizes(math.prod(scaled.shape[2:]))
            for channel, bands, program in self._programs:
                sums = program.sums(scaled[:, channel], self.edges[bands])
                features[bands, ..., records] = _statistics(sums, sizes, self.floors[bands])
        return features.reshape(len(self), -1)

    def _sample_responses(
        self, values: np.ndarray, lengths: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Each band's values at the same random records and positions: (bands, samples)."""
        n_positions = max(_FEWEST_POSITIONS, _EDGE_SAMPLES // len(values))
        groups = []
        for _, scaled in self._by_length(values, lengths):
            positions = rng.integers(scaled[0, 0].size, size=n_positions)
            by_channel = [
                program.responses(scaled[:, channel], positions)
                for channel, _, program in self._programs
            ]
            groups.append(np.concatenate(by_channel).reshape(len(self.bands), -1))
        responses = np.concatenate(groups, axis=1)
        return responses[:, rng.permutation(responses.shape[1])[:_EDGE_SAMPLES]]


def _centre_and_spread(values: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The median and the usual distance from it, which a few wild samples do not move."""
    known = values[~np.isnan(values)]
    sample = rng.choice(known, 4 * _EDGE_SAMPLES).astype(np.float64)
    centre = float(np.median(sample))
    spread = np.quantile(np.abs(sample - centre), 0.75) or known.std(dtype=np.float64) or 1
    return centre, float(spread)


def _statistics(sums: np.ndarray, sizes: np.ndarray, floors: np.ndarray) -> np.ndarray:
    """The features (bands, *PRIOR.shape, records), from the sums over parts of these `sizes`."""
    means = np.empty((len(sums), PARTS + 1, SUMS, sums.shape[-1]), np.float32)
    per_sample = (1 / np.maximum(sizes, 1)).astype(np.float32)
    np.multiply(sums, per_sample[:, None, None], out=means[:, 1:])
    totals = sum(sums[:, part] for part in range(PARTS))
    np.multiply(totals, np.float32(1 / sizes.sum()), out=means[:, 0])

    # These views become features in place. All but the energy are free of the band's scale.
    squares, magnitudes, cubes, differences, _, runs = np.moveaxis(means[:, :, EDGES:], 2, 0)
    energy = squares + floors[:, None, None]
    amplitude = np.sqrt(energy)
    squares[:] = np.log(energy)
    magnitudes /= amplitude
    cubes[:] = np.arcsinh(cubes / (energy * amplitude))
    differences[:] = np.log(differences / energy + np.float32(1e-5))
    runs[:] = np.log(1 + runs)
    return means
