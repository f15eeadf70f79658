"""Between masks and closed contours, in fractional (row, column) indices. A contour inside another is a hole."""

from collections.abc import Sequence

import numpy as np


def rasterise(contours: Sequence[np.ndarray], shape: Sequence[int]) -> np.ndarray:
    """The pixels whose centres lie inside an odd number of contours.

    >>> rasterise([np.array([[0.5, 0.5], [0.5, 2.5], [1.5, 2.5], [1.5, 0.5]])], (2, 4)).astype(int)
    array([[0, 0, 0, 0],
           [0, 1, 1, 0]])
    """
    height, width = shape
    starts = np.concatenate(contours)
    ends = np.concatenate([np.roll(contour, -1, axis=0) for contour in contours])
    first, stop = np.ceil(np.sort([starts[:, 0], ends[:, 0]], axis=0).clip(0, height)).astype(int)
    counts = stop - first
    edges = np.repeat(np.arange(len(starts)), counts)
    rows = first[edges] + np.arange(len(edges)) - (counts.cumsum() - counts)[edges]
    (y, x), (rise, run) = starts[edges].T, (ends - starts)[edges].T
    columns = np.ceil((x + (rows - y) * run / rise).clip(0, width)).astype(int)
    crossings = np.zeros((height, width + 1), bool)
    np.logical_xor.at(crossings, (rows, columns), True)
    return np.logical_xor.accumulate(crossings, axis=1)[:, :width]


def outline(mask: np.ndarray) -> list[np.ndarray]:
    """Contours midway between the centres inside and outside, so that `rasterise` gives the mask back."""
    from contourpy import contour_generator

    contours = []
    for line in contour_generator(z=np.pad(mask, 1).astype(float)).lines(0.5):
        points = np.asarray(line)[:-1, ::-1] - 1
        steps = points - np.roll(points, 1, axis=0)
        contours.append(points[(steps != np.roll(steps, -1, axis=0)).any(axis=1)])
    return contours
