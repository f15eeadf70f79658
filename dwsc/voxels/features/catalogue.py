"""The filters that training is offered: the thesis's for texture, and grey values for context."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.voxels.features.filters import Filter, GreyValue, SecondDerivative, WaveletBand
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.features.steering import N_DIRECTIONS, N_ICOSAHEDRON_AXES, directions_along

_WAVELETS = ("haar", "db2", "db3", "sym4")
_DETAIL_PASSES = ("LLH", "LHL", "LHH", "HLL", "HLH", "HHL", "HHH")


def texture_filters(
    scales: Scales, levels: int = 4, window: int = 3, bank: str = "steerable"
) -> list[Filter]:
    """The grey value, and then every filter of the `bank` on each level.

    >>> len(texture_filters(Scales())), len(texture_filters(Scales(), bank="haar"))
    (65, 29)
    """
    filters: list[Filter] = [GreyValue(level=0, window=window)]
    for level in range(levels):
        active = scales.active(level)
        if bank == "steerable":
            filters += _second_derivatives(level, window, active)
        else:
            filters += _wavelet_bands(level, window, active, bank)
    return filters


def _second_derivatives(level: int, window: int, active: Shape) -> Iterator[Filter]:
    for number, direction in enumerate(directions_along(active).tolist()):
        yield SecondDerivative(
            level=level, window=window, orientation=number, direction=tuple(direction)
        )


def _wavelet_bands(level: int, window: int, active: Shape, wavelet: str) -> Iterator[Filter]:
    from dwsc.wavelets.filters import finite_taps  # PyWavelets is slow to import

    low, high = (finite_taps(wavelet) / np.sqrt(2)).astype(np.float32).tolist()
    taps_of = {"L": tuple(low), "H": tuple(high)}
    first_number = N_DIRECTIONS + _WAVELETS.index(wavelet) * len(_DETAIL_PASSES)
    for number, passes in enumerate(_DETAIL_PASSES, start=first_number):
        axes = list(zip(passes, active, strict=True))
        if all(is_active or letter == "L" for letter, is_active in axes):
            taps = tuple(taps_of[letter] if is_active else () for letter, is_active in axes)
            yield WaveletBand(
                level=level,
                window=window,
                orientation=number,
                wavelet=wavelet,
                passes=passes,
                taps=taps,
            )


class _Shell(NamedTuple):
    """Grey values on the surface of a cube around a voxel, `distance` samples of `level` away.

    `moved_axes` picks among the 27 places of the cube: 0 is its centre, 1 its faces, 2 its edges
    and 3 its corners.
    """

    level: int
    distance: int
    moved_axes: tuple[int, ...]
    relative: bool = False


_CONTEXT = (
    _Shell(level=0, distance=0, moved_axes=(0,)),
    _Shell(level=0, distance=1, moved_axes=(1, 2, 3), relative=True),
    _Shell(level=0, distance=3, moved_axes=(1,), relative=True),
    _Shell(level=1, distance=0, moved_axes=(0,)),
    _Shell(level=1, distance=1, moved_axes=(1,)),
    _Shell(level=1, distance=2, moved_axes=(1, 3), relative=True),
    _Shell(level=2, distance=0, moved_axes=(0,)),
    _Shell(level=2, distance=2, moved_axes=(1, 2, 3)),
    _Shell(level=2, distance=4, moved_axes=(1, 3)),
    _Shell(level=3, distance=4, moved_axes=(1,)),
)


def context_filters(scales: Scales, levels: int = 4) -> list[Filter]:
    """Unwindowed grey values around a voxel. Near ones place a border, and far ones an organ."""
    filters: list[Filter] = []
    for shell in _CONTEXT:
        if shell.level >= levels:
            continue
        distances = [
            _samples_away(shell.distance, first_level - shell.level)
            for first_level in scales.first_levels
        ]
        for step in itertools.product((-1, 0, 1), repeat=3):
            offset = tuple(np.multiply(step, distances).tolist())
            has_collapsed = any(step) and not any(offset)
            if np.count_nonzero(step) in shell.moved_axes and not has_collapsed:
                filters.append(GreyValue(level=shell.level, offset=offset, relative=shell.relative))
    return list(dict.fromkeys(filters))


def _samples_away(distance: int, levels_until_active: int) -> int:
    """`distance` in the samples of an axis, which lie further apart while it is not yet active."""
    if levels_until_active <= 0:
        return distance
    return round(distance / (1.75 * 2**levels_until_active))


def network_filters(
    scales: Scales, levels: int, window: int, bank: str, few: bool = False
) -> list[Filter]:
    """Texture and context together, or a `few` of them where many channels each need their own."""
    filters = texture_filters(scales, levels, window, bank) + context_filters(scales, levels)
    return [each for each in dict.fromkeys(filters) if _is_needed(each, scales, few)]


def _is_needed(each: Filter, scales: Scales, few: bool) -> bool:
    if isinstance(each, GreyValue):
        return not few or sum(map(bool, each.offset)) <= 1
    if not isinstance(each, SecondDerivative):
        return True
    if sum(scales.active(each.level)) == 3:
        return not few or each.orientation < N_ICOSAHEDRON_AXES
    # Half the directions of a plane lie closer together than all those of space.
    return each.orientation % (4 if few else 2) == 0
