"""Channels, the linear filters whose local histograms are the features."""

import itertools
from typing import NamedTuple

from dwsc.voxels.features.separable import FILTERS
from dwsc.voxels.features.steerable import ORIENTATIONS

GREY = -1
FIRST_WAVELET = len(ORIENTATIONS)


class Channel(NamedTuple):
    """A filter on one pyramid level, and the odd width of the box over which its bins are counted.

    With an `orientation` (a row of ORIENTATIONS) it is that second derivative of the level's blur. With GREY
    it is the level's value (dz, dy, dx) samples away, less the value at the centre if it is `relative`.
    Orientations from FIRST_WAVELET on number the separable wavelet FILTERS, which act on the level itself.
    """

    level: int
    window: int
    orientation: int = GREY
    dz: int = 0
    dy: int = 0
    dx: int = 0
    relative: int = 0

    @property
    def radius(self) -> int:
        """About how many voxels away the channel looks."""
        filtered = max(map(abs, (self.dz, self.dy, self.dx))) + 1 if self.orientation == GREY else 3
        return (filtered + self.window // 2) << self.level

    @property
    def kind(self) -> str:
        if self.orientation != GREY:
            return orientation_name(self.orientation, "orientation ")
        place = f" at {self.dz},{self.dy},{self.dx}" if self.dz or self.dy or self.dx else ""
        return ("contrast" if self.relative else "grey") + place

    @property
    def name(self) -> str:
        return f"level {self.level} window {self.window} {self.kind}"


def orientation_name(orientation: int, prefix: str = "") -> str:
    if orientation >= FIRST_WAVELET:
        return " ".join(FILTERS[orientation - FIRST_WAVELET])
    return "grey" if orientation == GREY else f"{prefix}{orientation}"


def texture_channels(levels: int = 4, window: int = 3, bank: str = "steerable") -> list[Channel]:
    """The grey value, then every filter of the `bank` on each level: 65 channels by default, and 29 for a wavelet."""
    banks = ["steerable"] * len(ORIENTATIONS) + [wavelet for wavelet, _ in FILTERS]
    filters = [orientation for orientation, name in enumerate(banks) if name == bank]
    return [
        Channel(0, window),
        *(Channel(level, window, k) for level in range(levels) for k in filters),
    ]


#: Level, neighbours of a cube (its centre, 6 faces, 8 corners too, or all 26), distance, and whether relative.
_CONTEXT = [
    (0, 1, 0, 0),
    (0, 26, 1, 1),
    (0, 6, 3, 1),
    (1, 1, 0, 0),
    (1, 6, 1, 0),
    (1, 14, 2, 1),
    (2, 1, 0, 0),
    (2, 26, 2, 0),
    (2, 14, 4, 0),
    (3, 6, 4, 0),
]


def context_channels(levels: int = 4) -> list[Channel]:
    """Unwindowed grey values around a voxel: near ones place a boundary, and far ones place an organ."""
    moved_axes = {1: [0], 6: [1], 14: [1, 3], 26: [1, 2, 3]}
    return [
        Channel(level, 1, GREY, distance * z, distance * y, distance * x, relative)
        for level, neighbours, distance, relative in _CONTEXT
        for z, y, x in itertools.product((-1, 0, 1), repeat=3)
        if level < levels and abs(z) + abs(y) + abs(x) in moved_axes[neighbours]
    ]
