"""Minimising a smooth function over a box, by projected gradient steps of spectral length (Birgin et al. 2000).

Where the function curves downwards the steps grow tenfold. L-BFGS-B crawls there, and the alignment
objective, whose minimum is near a corner, does so nearly everywhere.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

MAX_STEPS = 500
MEMORY = 5  # a step may climb, as long as it ends below the highest of this many values
MAX_RETREATS = 15
SETTLED_WITHIN = 1e-4

Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


class Minimum(NamedTuple):
    point: np.ndarray
    n_iter: int
    converged: bool


def descend(objective: Objective, point: np.ndarray, upper: np.ndarray) -> Minimum:
    """A local minimum within 0 <= point <= `upper` <= 1. `objective` gives the value and the gradient."""
    value, slopes = objective(point)
    values, unit = [value], 1 / max(np.abs(slopes).max(), 1e-100)
    length = unit / 4
    for n_steps in range(MAX_STEPS):
        if (
            np.abs(np.clip(point - max(length, unit) * slopes, 0, upper) - point).max()
            <= SETTLED_WITHIN
        ):
            return Minimum(point, n_steps + 1, True)
        for _ in range(MAX_RETREATS):
            trial = np.clip(point - length * slopes, 0, upper)
            step, (value, new_slopes) = trial - point, objective(trial)
            if value <= max(values[-MEMORY:]) + 1e-4 * slopes @ step:
                break
            length /= 4
        else:
            return Minimum(point, n_steps + 1, True)  # only rounding is left
        bend = step @ (new_slopes - slopes)
        length = min(step @ step / bend if bend > 0 else np.inf, 10 * length)
        point, slopes = trial, new_slopes
        values.append(value)
    return Minimum(point, MAX_STEPS, False)
