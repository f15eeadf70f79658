"""A choice of bands of each channel, which both kinds of feature are computed from."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np

from dwsc.base.lanes import LANES
from dwsc.signals.histograms.bands import DIRECTIONS, MAX_LEVELS, Band, Kind
from dwsc.signals.histograms.filtering import Program

_LARGEST = 1e9  # times the spread: its cube still sums in float32
_FEATURES_AT_ONCE = 2**19  # as many as stay in the CPU's cache


@dataclass(frozen=True, eq=False)
class BandBank(ABC):
    """`bands` has the fields of a Band in each row, sorted by channel.

    All signals share each channel's `centres` and `spreads`, so that amplitude remains information.
    """

    lowpasses: list[np.ndarray]
    ndim: int
    centres: np.ndarray
    spreads: np.ndarray
    bands: np.ndarray

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        limits = len(self.centres), len(Kind), len(self.lowpasses), MAX_LEVELS, len(DIRECTIONS)
        if not ((self.bands >= 0) & (self.bands < limits)).all():
            raise ValueError("the bands of a signal model are not valid")

    @abstractmethod
    def __len__(self) -> int:
        """The number of features."""

    @cached_property
    def _programs(self) -> list[tuple[int, slice, Program]]:
        """For each channel in use, its rows of `bands` and what computes them."""
        lowpasses = tuple(tuple(taps.tolist()) for taps in self.lowpasses)
        channels = np.unique(self.bands[:, 0], return_index=True, return_counts=True)
        programs = []
        for channel, start, count in zip(*channels, strict=True):
            rows = slice(start, start + count)
            bands = tuple(map(Band._make, self.bands[rows].tolist()))
            programs.append((channel, rows, _program_of(bands, lowpasses, self.ndim)))
        return programs

    def _by_length(
        self, values: np.ndarray, lengths: np.ndarray
    ) -> list[tuple[slice | np.ndarray, np.ndarray]]:
        """Small groups of records of one length, with their scaled values."""
        by_channel = (-1, *[1] * self.ndim)
        scaled = (values - self.centres.reshape(by_channel)) / self.spreads.reshape(by_channel)
        np.clip(scaled, -_LARGEST, _LARGEST, out=scaled)
        group_size = max(_FEATURES_AT_ONCE // len(self) // LANES, 1) * LANES
        groups: list[tuple[slice | np.ndarray, np.ndarray]] = []
        for length in np.unique(lengths):
            alike = np.flatnonzero(lengths == length)
            for rows in np.split(alike, range(group_size, len(alike), group_size)):
                # A slice spares a copy.
                records = slice(rows[0], rows[-1] + 1) if len(alike) == len(values) else rows
                groups.append((records, scaled[records, ..., :length]))
        return groups


@lru_cache(maxsize=64)
def _program_of(
    bands: tuple[Band, ...], lowpasses: tuple[tuple[float, ...], ...], ndim: int
) -> Program:
    """It is cached because, for short signals, building a program takes longer than running it."""
    return Program.of([band.chain(lowpasses, ndim) for band in bands])
