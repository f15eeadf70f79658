"""The undecimated bands whose statistics are the default features, each as a chain of filters."""

from collections.abc import Sequence
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dwsc.wavelets.lattice import highpass_of

MAX_LEVELS = 12
#: (dy, dx). A 1-D signal has only the first.
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))
_MOST_BANDS, _FEWEST_A_CHANNEL = 320, 6


class Kind(IntEnum):
    SIGNAL = 0
    SMOOTH = 1  # the level's low-pass band, which keeps the amplitude
    DETAIL = 2
    PACKET = 3  # half of a detail band, for finer frequencies
    ENVELOPE = 4  # how the size of a detail band varies
    SLOPE = (
        5  # the level's high-pass filter on the signal's differences, with no smoothing before it
    )


class Step(NamedTuple):
    """A convolution whose taps lie `dilation` samples apart along a direction, then perhaps the absolute value."""

    taps: tuple[float, ...]
    dilation: int = 1
    direction: int = 0
    modulus: bool = False


class Band(NamedTuple):
    """Level 0 is the finest. `wavelet` is a place in the model's list."""

    channel: int
    kind: int
    wavelet: int = 0
    level: int = 0
    direction: int = 0

    def chain(self, lowpasses: Sequence[ArrayLike], ndim: int) -> tuple[Step, ...]:
        lowpass, spacing, along = (
            np.asarray(lowpasses[self.wavelet]),
            1 << self.level,
            self.direction,
        )
        low, high = (
            tuple((taps / np.sqrt(2)).tolist()) for taps in (lowpass, highpass_of(lowpass))
        )
        smoothing = [
            Step(low, 1 << level, axis) for level in range(self.level + 1) for axis in range(ndim)
        ]
        detail = (*smoothing[:-ndim], Step(high, spacing, along))
        # Wavelets take turns with the variants of a kind, which are much alike.
        turn = self.wavelet + self.level
        match self.kind:
            case Kind.SMOOTH:
                return tuple(smoothing)
            case Kind.DETAIL:
                return detail
            case Kind.PACKET:
                return (*detail, Step(high if turn % 2 else low, 2 * spacing, along))
            case Kind.ENVELOPE:
                size = Step((1.0,), modulus=True), Step((0.5, 0.5), spacing, along)
                return (*detail, *size, Step((0.5, -0.5 if turn % 3 else 0.5), 2 * spacing, along))
            case Kind.SLOPE:
                return Step((1.0, -1.0), 1, along), detail[-1]
        return (Step((1.0,)),)


def levels_for(length: int) -> int:
    return int(np.clip(length.bit_length() - 2, 1, MAX_LEVELS))


def offered_bands(
    channels: int, wavelets: int, levels: int, ndim: int, rng: np.random.Generator
) -> np.ndarray:
    """Rows of Band. Where there would be too many, each channel keeps a random share, and always the signal itself."""
    bands = []
    for wavelet in range(wavelets):
        for level in range(levels):
            kinds = [Kind.DETAIL] + [Kind.SLOPE] * (wavelet > 0)
            if level < levels - 1:
                kinds += [Kind.PACKET] + [Kind.ENVELOPE] * (wavelet < 3)
            bands += [
                Band(0, kind, wavelet, level, along) for along in range(ndim**2) for kind in kinds
            ]
            bands += [Band(0, Kind.SMOOTH, wavelet, level)] * (wavelet == 0)
    share = max(_MOST_BANDS // channels, _FEWEST_A_CHANNEL) - 1
    rows: list[Band] = []
    for channel in range(channels):
        kept = np.sort(rng.permutation(len(bands))[:share])
        rows += [
            Band(channel, Kind.SIGNAL),
            *(bands[place]._replace(channel=channel) for place in kept),
        ]
    return np.array(rows)
