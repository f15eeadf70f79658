"""The linear filters whose local histograms are the features. Each states all that defines it."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.voxels.features.scales import BLUR_REACH

MAX_LEVEL = 7
_MAX_WINDOW = 9
_MAX_REACH = 16


@dataclass(frozen=True, kw_only=True)
class Filter(ABC):
    """A filter on one `level` of one `channel`, whose bins are counted in a `window` of odd width.

    `orientation` numbers the filter for people and for coordinates. No result depends on it.
    """

    channel: int = 0
    level: int
    window: int = 1
    orientation: int = -1

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        is_valid = (
            self.channel >= 0
            and self.level in range(MAX_LEVEL + 1)
            and self.window in range(1, _MAX_WINDOW + 1, 2)
            and max(self.reach((1, 1, 1))) <= _MAX_REACH
        )
        if not is_valid:
            raise ValueError("a filter is outside the known range")

    @abstractmethod
    def reach(self, active: Shape) -> Shape:
        """How many samples to each side one response reads, on a level with these `active` axes."""

    @property
    @abstractmethod
    def family(self) -> str:
        """What this filter has in common with those of its `orientation`."""

    @property
    @abstractmethod
    def kind(self) -> str:
        """What it measures, in a few words."""

    @property
    def radius(self) -> int:
        """About how many voxels away its histogram looks."""
        return (BLUR_REACH + 1 + self.window // 2) << self.level

    @property
    def name(self) -> str:
        return f"level {self.level} window {self.window} {self.kind}"


@dataclass(frozen=True, kw_only=True)
class GreyValue(Filter):
    """The level's value `offset` (z, y, x) samples away, less the centre's if it is `relative`."""

    offset: Shape = (0, 0, 0)
    relative: bool = False

    def reach(self, active: Shape) -> Shape:
        z, y, x = self.offset
        return abs(z), abs(y), abs(x)

    @property
    def family(self) -> str:
        return "grey"

    @property
    def kind(self) -> str:
        place = " at {},{},{}".format(*self.offset) if any(self.offset) else ""
        return ("contrast" if self.relative else "grey") + place

    @property
    def radius(self) -> int:
        return (max(map(abs, self.offset)) + 1 + self.window // 2) << self.level


@dataclass(frozen=True, kw_only=True)
class SecondDerivative(Filter):
    """The second derivative of the level's blur along a unit vector, the `direction` (z, y, x)."""

    direction: tuple[float, ...]

    def __post_init__(self) -> None:
        super().__post_init__()
        if len(self.direction) != 3 or not abs(np.linalg.norm(self.direction) - 1) < 1e-6:
            raise ValueError("a filter's direction is not a unit vector")

    def reach(self, active: Shape) -> Shape:
        return tuple((BLUR_REACH + 1) * is_active for is_active in active)

    @property
    def family(self) -> str:
        return str(self.orientation)

    @property
    def kind(self) -> str:
        return f"orientation {self.orientation}"


@dataclass(frozen=True, kw_only=True)
class WaveletBand(Filter):
    """An undecimated band of a `wavelet`: the level convolved along each axis with its `taps`.

    `passes` says for z, y and x whether those are the low-pass or the high-pass taps, as "LHL".
    An axis without taps is left as it is.
    """

    wavelet: str
    passes: str
    taps: tuple[tuple[float, ...], ...]

    def reach(self, active: Shape) -> Shape:
        z, y, x = self.taps
        return len(z) // 2, len(y) // 2, len(x) // 2

    @property
    def family(self) -> str:
        return f"{self.wavelet} {self.passes}"

    @property
    def kind(self) -> str:
        return self.family
