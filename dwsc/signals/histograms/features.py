"""The default features: a histogram, the energy and the shape of each band, over the whole signal and its thirds."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.signals.histograms.bands import DIRECTIONS, MAX_LEVELS, Band, Kind
from dwsc.signals.histograms.filtering import EDGES, PARTS, SUMS, Program, part_sizes

#: The prior variance of each weight of a band, (whole and thirds, statistics). A third's features are noisier.
#: The statistics are the share above each edge, energy, evenness, skew, roughness, crossings and runs.
PRIOR = np.outer([1] + [1 / PARTS**2] * PARTS, [1] * EDGES + [1, 2, 1, 3, 2, 2])
_PROBES, _EDGE_SAMPLES = 64, 2048
_ENERGY_FLOOR = 1e-4  # of a band's usual energy, so that silence does not dominate a logarithm
_LARGEST = 1e9  # times the spread: its cube still sums in float32
_CACHED_FEATURES = 2**19


@dataclass(frozen=True, eq=False)
class BandFeatures:
    """`bands` has the fields of a Band in each row, with `edges` and an energy floor for each.

    All signals share each channel's `centres` and `spreads`, so amplitude remains information.
    """

    lowpasses: list[np.ndarray]
    ndim: int
    centres: np.ndarray
    spreads: np.ndarray
    bands: np.ndarray
    edges: np.ndarray
    floors: np.ndarray

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        limits = len(self.centres), len(Kind), len(self.lowpasses), MAX_LEVELS, len(DIRECTIONS)
        if not ((self.bands >= 0) & (self.bands < limits)).all() or self.edges.shape != (
            len(self.bands),
            EDGES,
        ):
            raise ValueError("the bands of a signal model are not valid")

    @classmethod
    def fit(
        cls,
        values: np.ndarray,
        lengths: np.ndarray,
        lowpasses: list[np.ndarray],
        bands: np.ndarray,
        rng: np.random.Generator,
    ) -> "BandFeatures":
        """Put the edges at the quantiles of each band in these signals, (records, channels, *samples)."""
        centres, spreads = np.array(
            [_centre_and_spread(channel, rng) for channel in values.swapaxes(0, 1)]
        ).T
        unbinned = cls(
            lowpasses,
            values.ndim - 2,
            centres,
            spreads,
            bands,
            np.zeros((len(bands), EDGES)),
            np.empty(0),
        )
        probes = []
        for _, scaled in unbinned._by_length(values, lengths):
            positions = rng.integers(
                scaled[0, 0].size, size=max(_PROBES, _EDGE_SAMPLES // len(values))
            )
            responses = [
                program.responses(scaled[:, channel], positions)
                for channel, _, program in unbinned._programs
            ]
            probes.append(np.concatenate(responses).reshape(len(bands), -1))
        probed = np.concatenate(probes, axis=1)
        probed = probed[:, rng.permutation(probed.shape[1])[:_EDGE_SAMPLES]]
        floors = _ENERGY_FLOOR * np.quantile(probed**2, 0.75, axis=1) + 1e-10
        return replace(
            unbinned, edges=quantile_edges(probed.T, EDGES + 1), floors=floors.astype(np.float32)
        )

    def __len__(self) -> int:
        return len(self.bands) * PRIOR.size

    def only(self, kept: np.ndarray) -> "BandFeatures":
        return replace(
            self, bands=self.bands[kept], edges=self.edges[kept], floors=self.floors[kept]
        )

    def __call__(self, values: np.ndarray, lengths: np.ndarray) -> np.ndarray:
        """(features, records) in float32, band by band in the layout of PRIOR."""
        features = np.empty((len(self.bands), *PRIOR.shape, len(values)), np.float32)
        for records, scaled in self._by_length(values, lengths):
            sizes = part_sizes(math.prod(scaled.shape[2:]))
            for channel, own, program in self._programs:
                sums = program.sums(scaled[:, channel], self.edges[own])
                features[own, ..., records] = _statistics(sums, sizes, self.floors[own])
        return features.reshape(len(self), -1)

    @cached_property
    def _programs(self) -> list[tuple[int, slice, Program]]:
        """For each channel in use, its rows of `bands` and what computes them."""
        channels, starts, counts = np.unique(
            self.bands[:, 0], return_index=True, return_counts=True
        )
        lowpasses = tuple(tuple(taps.tolist()) for taps in self.lowpasses)
        return [
            (
                channel,
                own,
                _program_of(tuple(map(Band._make, self.bands[own].tolist())), lowpasses, self.ndim),
            )
            for channel, own in zip(channels, map(slice, starts, starts + counts), strict=True)
        ]

    def _by_length(
        self, values: np.ndarray, lengths: np.ndarray
    ) -> list[tuple[slice | np.ndarray, np.ndarray]]:
        """Small groups of records of one length, with their scaled values."""
        shape, step = (-1, *[1] * self.ndim), max(_CACHED_FEATURES // len(self) // 16, 1) * 16
        scaled = np.clip(
            (values - self.centres.reshape(shape)) / self.spreads.reshape(shape),
            -_LARGEST,
            _LARGEST,
        )
        groups: list[tuple[slice | np.ndarray, np.ndarray]] = []
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for rows in np.split(alike, range(step, len(alike), step)):
                records = slice(rows[0], rows[-1] + 1) if len(alike) == len(values) else rows
                groups.append((records, scaled[records, ..., :length]))
        return groups


@lru_cache(maxsize=64)
def _program_of(
    bands: tuple[Band, ...], lowpasses: tuple[tuple[float, ...], ...], ndim: int
) -> Program:
    """For short signals, building a program takes longer than running it."""
    return Program.of([band.chain(lowpasses, ndim) for band in bands])


def _centre_and_spread(values: np.ndarray, rng: np.random.Generator) -> tuple[float, float]:
    """The median and the usual distance from it, which a few wild samples do not move."""
    known = values[~np.isnan(values)]
    some = rng.choice(known, 4 * _EDGE_SAMPLES).astype(np.float64)
    centre = float(np.median(some))
    return centre, float(
        np.quantile(np.abs(some - centre), 0.75) or known.std(dtype=np.float64) or 1
    )


def _statistics(sums: np.ndarray, sizes: np.ndarray, floors: np.ndarray) -> np.ndarray:
    means = np.empty((len(sums), PARTS + 1, SUMS, sums.shape[-1]), np.float32)
    np.multiply(
        sums, (1 / np.maximum(sizes, 1)).astype(np.float32)[:, None, None], out=means[:, 1:]
    )
    np.multiply(
        sum(sums[:, part] for part in range(PARTS)), np.float32(1 / sizes.sum()), out=means[:, 0]
    )
    squares, magnitudes, cubes, steps, _, ages = np.moveaxis(means[:, :, EDGES:], 2, 0)
    energy = squares + floors[:, None, None]
    root = np.sqrt(energy)
    squares[:] = np.log(energy)
    magnitudes /= root
    cubes[:] = np.arcsinh(cubes / (energy * root))
    steps[:] = np.log(steps / energy + np.float32(1e-5))
    ages[:] = np.log(1 + ages)
    return means
