"""The thesis's adaptive grid search (algorithm 4.5.1), for a function of angles of period pi."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Optimum(NamedTuple):
    """The best `angles` that a search found, and the criterion's `value` there."""

    angles: np.ndarray
    value: float
    points: np.ndarray  # (evaluations, angles): where the criterion was evaluated

    @property
    def evaluations(self) -> int:
        return len(self.points)


def refine_grid(
    function: Callable[[np.ndarray], np.ndarray],
    n_angles: int,
    *,
    start: int = 16,
    tol_value: float = 4.0,
    tol_angle: float = 0.01,
    follow_best: bool = True,
) -> Optimum:
    """Maximise `function`, which takes (points, angles), by refining a grid where it is promising.

    The first grid has an even number of points, `start`, along each angle. A cell of 3^n points is
    halved where one of them exceeds the interpolant of the corners by more than `tol_value` times
    its distance from the best value, until the spacing is `tol_angle`. That never tests a corner,
    so it can stop beside the maximum: `follow_best` also halves the cells that hold the best point.
    It remains a heuristic.

    >>> refine_grid(lambda t: np.cos(2 * t - 1).sum(axis=1), 2).angles.round(2)
    array([0.5, 0.5])
    """
    # Positions are whole steps of the finest grid, so that a point is recognised when it recurs.
    halvings = max(int(np.ceil(np.log2(np.pi / start / tol_angle))), 0)
    spacing = 2**halvings
    period = start * spacing
    radians = np.pi / period
    offsets = _grid(range(3), n_angles)  # of a cell's points
    is_corner = (offsets != 1).all(axis=1)
    from_corners = np.prod(1 - np.abs(offsets[:, None] - offsets[is_corner]) / 2, axis=2)

    known: dict[tuple[int, ...], float] = {}
    cells = _grid(range(0, period, 2 * spacing), n_angles)
    while len(cells):
        positions = (cells[:, None] + spacing * offsets) % period
        points = list(map(tuple, positions.reshape(-1, n_angles).tolist()))
        new = [point for point in dict.fromkeys(points) if point not in known]
        known.update(zip(new, function(radians * np.array(new)).tolist(), strict=True))
        if spacing == 1:
            break
        values = np.reshape([known[point] for point in points], (len(cells), -1))
        top = max(known.values())
        with np.errstate(invalid="ignore"):  # the function may be -inf in places
            excess = values - values[:, is_corner] @ from_corners.T
            promising = excess > tol_value * (top - values)
        refined = promising[:, ~is_corner].any(axis=1)
        if follow_best and values.min() < top:  # a flat function has no best point
            refined |= (values == top).any(axis=1)
        halves = cells[refined, None] + spacing * _grid(range(2), n_angles)
        cells = halves.reshape(-1, n_angles)
        spacing //= 2
    best = max(known, key=known.__getitem__)
    return Optimum(radians * np.array(best), known[best], radians * np.array(list(known)))


def _grid(steps: range, ndim: int) -> np.ndarray:
    return np.array(list(itertools.product(steps, repeat=ndim)))
