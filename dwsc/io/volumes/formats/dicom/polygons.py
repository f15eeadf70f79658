"""Between masks and closed contours, whose points are fractional (row, column) indices."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_ON_EDGE = 1e-6  # pixels
_CHANNEL_OFFSET = 0.125  # pixels


class _Crossings(NamedTuple):
    """Where edges meet the lines through the pixels' centres: a whole and a fractional index."""

    lines: np.ndarray
    along: np.ndarray
    is_at_end: np.ndarray  # of its edge, on the side of the higher lines


def interior(contours: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of contours, and on none.

    >>> square = np.array([[0, 0], [0, 3], [2, 3], [2, 0]])
    >>> interior([square], (3, 5)) + 2 * border([square], (3, 5))
    array([[2, 2, 2, 2, 0],
           [2, 1, 1, 2, 0],
           [2, 2, 2, 2, 0]])
    """
    height, width = shape
    rows, columns, is_at_end = _crossings(contours, 0, height)
    # A row through a corner meets two edges, and must count one unless the contour turns back.
    counted = ~is_at_end
    first_pixels = np.ceil(columns[counted].clip(0, width)).astype(int)
    flips = np.zeros((height, width + 1), bool)
    np.logical_xor.at(flips, (rows[counted], first_pixels), True)
    return np.logical_xor.accumulate(flips, axis=1)[:, :width] & ~border(contours, shape)


def border(contours: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """The pixels whose centres lie on a contour. DICOM counts them as inside."""
    on_contour = np.zeros(shape, bool)
    for axis, view in enumerate((on_contour, on_contour.T)):
        lines, along, _ = _crossings(contours, axis, len(view))
        nearest = np.rint(along)
        hits = (np.abs(along - nearest) < _ON_EDGE) & (nearest >= 0) & (nearest < view.shape[1])
        view[lines[hits], nearest[hits].astype(int)] = True
    return on_contour


def _crossings(contours: Sequence[np.ndarray], axis: int, size: int) -> _Crossings:
    """Where edges meet the `size` rows (axis 0) or columns (1). Those along one do not count."""
    starts = np.concatenate(contours)
    ends = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours])
    low = np.minimum(starts[:, axis], ends[:, axis])
    high = np.maximum(starts[:, axis], ends[:, axis])
    first = np.ceil(low.clip(0, size)).astype(int)
    stop = np.floor(high.clip(-1, size - 1)).astype(int) + 1
    counts = np.where(low < high, stop - first, 0)

    edges = np.repeat(np.arange(len(starts)), counts)
    earlier = (counts.cumsum() - counts)[edges]
    lines = first[edges] + np.arange(len(edges)) - earlier
    origins = starts[edges]
    vectors = ends[edges] - origins
    shares = (lines - origins[:, axis]) / vectors[:, axis]
    along = origins[:, 1 - axis] + shares * vectors[:, 1 - axis]
    return _Crossings(lines, along, lines == high[edges])


def outline(mask: np.ndarray) -> list[np.ndarray]:
    """One contour for each connected part of a mask, whose `interior` is exactly that part.

    Contours run midway between the centres inside and outside. Some programs fill a contour that
    lies in another, so each hole is joined to the outline above it by a channel of no width: the
    "keyhole" of DICOM PS3.3 C.8.8.6.3.
    """
    from contourpy import contour_generator

    framed = np.pad(mask, 1)
    lines = contour_generator(z=framed.astype(float)).lines(0.5)
    outers = []
    holes = {}  # each with its channel, by the point from which that leads down to it
    for line in lines:
        loop = np.asarray(line)[:-1, ::-1]
        loop = np.roll(loop, -loop[:, 0].argmin(), axis=0)
        # The top of a loop lies between two pixels of one column.
        above = framed[: int(loop[0, 0]) + 1, int(loop[0, 1])]
        if above[-1]:
            mouth = np.flatnonzero(~above)[-1] + 0.5, loop[0, 1]
            holes[mouth] = _keyhole(mouth, loop)
        else:
            outers.append(loop)
    return [_corners(_with_holes(loop, holes)) - 1 for loop in outers]


def _keyhole(mouth: tuple[float, float], hole: np.ndarray) -> np.ndarray:
    """The path from just after `mouth` down to a hole, around it, and back to `mouth`."""
    # The channel passes beside the pixels' centres, where no program can doubt what is inside.
    channel = np.array([mouth, hole[0]]) + np.array([[0.25, 0], [-0.25, 0]])
    channel[:, 1] += _CHANNEL_OFFSET
    return np.vstack([channel, hole, hole[0], channel[::-1], mouth])


def _with_holes(loop: np.ndarray, holes: dict[tuple[float, float], np.ndarray]) -> np.ndarray:
    """The loop with a detour at each point that leads to one of the `holes`, which it removes."""
    if not holes:
        return loop
    path = []
    waiting = loop[::-1].tolist()
    while waiting:
        path.append(waiting.pop())
        detour = holes.pop(tuple(path[-1]), None)
        if detour is not None:
            waiting += detour[::-1].tolist()
    return np.array(path)


def _corners(loop: np.ndarray) -> np.ndarray:
    """The loop without the points at which it goes straight on."""
    arriving = loop - np.roll(loop, 1, axis=0)
    leaving = np.roll(arriving, -1, axis=0)
    return loop[(arriving != leaving).any(axis=1)]
