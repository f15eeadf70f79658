"""The undecimated bands whose statistics are the default features, each as a chain of filters."""

from collections.abc import Iterable, Sequence
from enum import IntEnum
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from dwsc.wavelets.lattice import highpass_of

MAX_LEVELS = 12
#: (dy, dx). A 1-D signal has only the first.
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))

_MOST_BANDS = 320  # of all channels together
_FEWEST_A_CHANNEL = 6
_WAVELETS_WITH_ENVELOPES = 3


class Kind(IntEnum):
    """What a band holds. Model files store these numbers."""

    SIGNAL = 0
    SMOOTH = 1  # the level's low-pass band, which keeps the amplitude
    DETAIL = 2
    PACKET = 3  # half of a detail band, for finer frequencies
    ENVELOPE = 4  # how the size of a detail band varies
    SLOPE = 5  # the level's high-pass filter on the signal's differences, without smoothing


class Step(NamedTuple):
    """A convolution whose taps lie `dilation` samples apart along one of the DIRECTIONS.

    With `modulus`, the absolute value follows it.
    """

    taps: tuple[float, ...]
    dilation: int = 1
    direction: int = 0
    modulus: bool = False


#: Steps that are applied one after another.
Chain = tuple[Step, ...]


class Band(NamedTuple):
    """A band of one channel. Level 0 is the finest, and `wavelet` indexes the model's list."""

    channel: int
    kind: int
    wavelet: int = 0
    level: int = 0
    direction: int = 0

    def chain(self, lowpasses: Sequence[Iterable[float]], ndim: int) -> Chain:
        """The filters that make this band from its channel."""
        low, high = _filter_pair(tuple(lowpasses[self.wavelet]))
        dilation = 1 << self.level
        smoothing = [
            Step(low, 1 << level, axis) for level in range(self.level + 1) for axis in range(ndim)
        ]
        detail = (*smoothing[:-ndim], Step(high, dilation, self.direction))
        # The variants of a kind are much alike, so wavelets and levels take turns with them.
        turn = self.wavelet + self.level
        match self.kind:
            case Kind.SMOOTH:
                return tuple(smoothing)
            case Kind.DETAIL:
                return detail
            case Kind.PACKET:
                half = high if turn % 2 else low
                return (*detail, Step(half, 2 * dilation, self.direction))
            case Kind.ENVELOPE:
                variation = (0.5, -0.5) if turn % 3 else (0.5, 0.5)
                return (
                    *detail,
                    Step((1.0,), modulus=True),
                    Step((0.5, 0.5), dilation, self.direction),
                    Step(variation, 2 * dilation, self.direction),
                )
            case Kind.SLOPE:
                return Step((1.0, -1.0), 1, self.direction), detail[-1]
        return (Step((1.0,)),)


@lru_cache(maxsize=64)
def _filter_pair(lowpass: tuple[float, ...]) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """A wavelet's low-pass and high-pass taps, scaled so that neither has a gain above 1."""
    low = np.array(lowpass) / np.sqrt(2)
    return tuple(low.tolist()), tuple(highpass_of(low).tolist())


def levels_for(length: int) -> int:
    """The default number of levels for signals of this length."""
    return int(np.clip(length.bit_length() - 2, 1, MAX_LEVELS))


def offered_bands(
    channels: int, wavelets: int, levels: int, ndim: int, rng: np.random.Generator
) -> np.ndarray:
    """The bands that a model starts from, with the fields of a Band in each row.

    Where there would be too many, each channel keeps a random share, and always the signal itself.
    """
    candidates = _filtered_bands(wavelets, levels, ndim)
    per_channel = max(_MOST_BANDS // channels, _FEWEST_A_CHANNEL)
    rows = []
    for channel in range(channels):
        kept = np.sort(rng.permutation(len(candidates))[: per_channel - 1])
        rows.append(Band(channel, Kind.SIGNAL))
        rows += [candidates[index]._replace(channel=channel) for index in kept]
    return np.array(rows)


def _filtered_bands(wavelets: int, levels: int, ndim: int) -> list[Band]:
    """All bands of the first channel, apart from the signal itself."""
    bands = []
    for wavelet in range(wavelets):
        for level in range(levels):
            kinds = [Kind.DETAIL]
            if wavelet > 0:
                kinds.append(Kind.SLOPE)
            if level < levels - 1:  # these two use the next level's dilation
                kinds.append(Kind.PACKET)
                if wavelet < _WAVELETS_WITH_ENVELOPES:
                    kinds.append(Kind.ENVELOPE)
            for direction in range(1 if ndim == 1 else len(DIRECTIONS)):
                bands += [Band(0, kind, wavelet, level, direction) for kind in kinds]
            if wavelet == 0:
                bands.append(Band(0, Kind.SMOOTH, wavelet, level))
    return bands
