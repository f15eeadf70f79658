"""Reading windows from their recordings as they are needed, at one rate and in one set of units."""

import logging
import math
from dataclasses import dataclass
from fractions import Fraction
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from dwsc.io.signals.recordings.channels import gain_to, numbers_of
from dwsc.io.signals.recordings.recording import Recording
from dwsc.io.signals.windows import Cutting

log = logging.getLogger(__name__)
_VALUES_AT_ONCE = 2**20
_FILTER_REACH = 10  # of SciPy's resampling filter, in samples at the lower of the two rates
_LARGEST_DENOMINATOR = 20_000  # of the ratio of two rates


@dataclass(frozen=True)
class Source:
    """The `channels` of a recording, by number, times their `gains` and at `rate`."""

    recording: Recording
    channels: list[int]
    gains: list[float]
    rate: float

    @classmethod
    def of(cls, recording: Recording, names: list[str], cutting: Cutting) -> Self:
        """The channels of these `names` stand for those of the `cutting`."""
        numbers = numbers_of(recording, names)
        pairs = zip(cutting.units, numbers, strict=True)
        gains = [gain_to(unit, recording, number) for unit, number in pairs]
        return cls(recording, numbers, gains, cutting.rate)

    @property
    def rates(self) -> np.ndarray:
        """Each channel's own rate."""
        return np.array([self.recording.channels[number].rate for number in self.channels])

    @property
    def length(self) -> int:
        channels = [self.recording.channels[number] for number in self.channels]
        return min(math.floor(channel.samples * self._ratio(channel.rate)) for channel in channels)

    def read(self, start: int, stop: int) -> np.ndarray:
        """(channels, samples). They are the same whichever stretch they are read in."""
        rows: dict[int, np.ndarray] = {}
        for rate in np.unique(self.rates):
            places = np.flatnonzero(self.rates == rate)
            values = self._resampled([self.channels[place] for place in places], start, stop)
            rows.update(zip(places, values, strict=True))
        return np.array([rows[place] * gain for place, gain in enumerate(self.gains)])

    def _ratio(self, own_rate: float) -> Fraction:
        ratio = Fraction(self.rate / own_rate)
        return ratio.limit_denominator(max(_LARGEST_DENOMINATOR, math.ceil(1 / ratio)))

    def _resampled(self, numbers: list[int], start: int, stop: int) -> np.ndarray:
        """Channels of one rate, read with the margin that the anti-aliasing filter reaches."""
        channel = self.recording.channels[numbers[0]]
        up, down = self._ratio(channel.rate).as_integer_ratio()
        if up == down:
            return self.recording.read(numbers, start, stop)
        from scipy.signal import resample_poly

        margin = _FILTER_REACH * max(up, down) // up + 2
        periods = max(start * down // up - margin, 0) // down  # at which the two grids coincide
        own_stop = min(stop * down // up + margin, channel.samples)
        values = self.recording.read(numbers, periods * down, own_stop)
        resampled = resample_poly(values, up, down, axis=1, padtype="edge")
        return resampled[:, start - periods * up : stop - periods * up]


@dataclass(frozen=True, eq=False)
class WindowReader:
    """Records that start at `starts` in the `sources` with these `numbers`, in order."""

    sources: list[Source]
    numbers: np.ndarray
    starts: np.ndarray
    shape: tuple[int, ...]
    identity: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        windows = []
        for same_source in _runs(rows, self.numbers[rows]):
            source = self.sources[self.numbers[same_source[0]]]
            values_a_sample = np.maximum(source.rates / source.rate, 1).sum()
            starts = self.starts[same_source]
            for near in _runs(starts, starts * values_a_sample // _VALUES_AT_ONCE):
                windows.append(self._windows(source, near))
        return np.concatenate(windows)

    def _windows(self, source: Source, starts: np.ndarray) -> np.ndarray:
        samples = self.shape[-1]
        stretch = source.read(int(starts[0]), int(starts[-1]) + samples)
        windows = sliding_window_view(stretch, samples, axis=1).swapaxes(0, 1)[starts - starts[0]]
        with_gaps = np.argwhere(np.isnan(windows).any(axis=2))
        for window, channel in with_gaps:
            _fill_gaps(windows[window, channel])
        if len(with_gaps):
            log.warning(
                "%s has missing samples, which are interpolated within each window.",
                source.recording.path,
            )
        return windows


def _runs(values: np.ndarray, keys: np.ndarray) -> list[np.ndarray]:
    """The `values`, split wherever their key changes."""
    return np.split(values, np.flatnonzero(np.diff(keys)) + 1)


def _fill_gaps(samples: np.ndarray) -> None:
    """Interpolate in place. Where all are missing, they become 0."""
    missing = np.isnan(samples)
    known = np.flatnonzero(~missing)
    samples[missing] = (
        np.interp(np.flatnonzero(missing), known, samples[known]) if len(known) else 0
    )
