"""The thesis's adaptive grid search (algorithm 4.5.1), for a function of period pi in any number of angles."""

import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class Optimum(NamedTuple):
    angles: np.ndarray
    value: float
    points: np.ndarray  # (evaluations, angles): where the criterion was evaluated

    @property
    def evaluations(self) -> int:
        return len(self.points)


def grid_search(
    function: Callable[[np.ndarray], np.ndarray],
    n_angles: int,
    *,
    start: int = 16,
    tol_value: float = 4.0,
    tol_angle: float = 0.01,
    follow_best: bool = True,
) -> Optimum:
    """Maximise `function`, which takes (points, angles), from a grid of `start` (even) points an angle.

    A cell of 3^n points is halved where one of them exceeds the interpolant of the corners by more than `tol_value`
    times its distance from the best value, until the spacing is `tol_angle`. That never tests a corner, so it can stop
    beside the maximum; `follow_best` also halves the cells that hold the best point. It remains a heuristic.

    >>> grid_search(lambda t: np.cos(2 * t - 1).sum(axis=1), 2).angles.round(2)
    array([0.5, 0.5])
    """
    spacing = 2 ** max(
        int(np.ceil(np.log2(np.pi / start / tol_angle))), 0
    )  # in steps of the finest grid
    period, known = start * spacing, dict[tuple[int, ...], float]()
    points = _lattice(range(3), n_angles)
    corners = (points != 1).all(axis=1)
    interpolation = np.prod(1 - np.abs(points[:, None] - points[corners]) / 2, axis=2)
    cells = _lattice(range(0, period, 2 * spacing), n_angles)
    while len(cells):
        keys = list(
            map(
                tuple, ((cells[:, None] + spacing * points) % period).reshape(-1, n_angles).tolist()
            )
        )
        new = [key for key in dict.fromkeys(keys) if key not in known]
        known.update(zip(new, function(np.pi / period * np.array(new)).tolist(), strict=True))
        if spacing == 1:
            break
        values, top = (
            np.reshape([known[key] for key in keys], (len(cells), -1)),
            max(known.values()),
        )
        with np.errstate(invalid="ignore"):  # the function may be -inf in places
            surprising = values - values[:, corners] @ interpolation.T > tol_value * (top - values)
        refined = surprising[:, ~corners].any(axis=1)
        if follow_best and values.min() < top:  # a flat function has no best point
            refined |= (values == top).any(axis=1)
        cells = (cells[refined, None] + spacing * _lattice(range(2), n_angles)).reshape(
            -1, n_angles
        )
        spacing //= 2
    best = max(known, key=known.__getitem__)
    return Optimum(
        np.pi / period * np.array(best), known[best], np.pi / period * np.array(list(known))
    )


def _lattice(steps: range, ndim: int) -> np.ndarray:
    return np.array(list(itertools.product(steps, repeat=ndim)))
