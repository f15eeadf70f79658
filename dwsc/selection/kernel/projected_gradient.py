"""Minimising a smooth function over a box, by spectral projected gradients (Birgin et al. 2000).

Where the function curves downwards the steps grow tenfold. L-BFGS-B crawls there, and the distance
of the class centres, whose optimum is near a corner, curves that way nearly everywhere.
"""

from collections.abc import Callable

import numpy as np

from dwsc.selection.common.dca import Minimum

MAX_STEPS = 500
MEMORY = 5  # a step may climb, as long as it ends below the highest of this many values
MAX_BACKTRACKS = 15
SUFFICIENT_DECREASE = 1e-4
SETTLED_WITHIN = 1e-4

#: Gives the value and the gradient at a point.
Objective = Callable[[np.ndarray], tuple[float, np.ndarray]]


def projected_gradient(
    objective: Objective, start: np.ndarray, upper: np.ndarray, max_steps: int = MAX_STEPS
) -> Minimum:
    """A local minimum within 0 <= point <= `upper` <= 1."""
    point = start
    value, gradient = objective(point)
    values = [value]
    unit_length = 1 / max(np.abs(gradient).max(), 1e-100)  # moves the steepest coordinate by 1
    length = unit_length / 4
    for n_steps in range(1, max_steps + 1):
        probe = np.clip(point - max(length, unit_length) * gradient, 0, upper)
        if np.abs(probe - point).max() <= SETTLED_WITHIN:
            return Minimum(point, n_steps, converged=True)
        for _ in range(MAX_BACKTRACKS):
            trial = np.clip(point - length * gradient, 0, upper)
            step = trial - point
            value, new_gradient = objective(trial)
            if value <= max(values[-MEMORY:]) + SUFFICIENT_DECREASE * gradient @ step:
                break
            length /= 4
        else:
            return Minimum(point, n_steps, converged=True)  # only rounding is left

        curvature = step @ (new_gradient - gradient)
        spectral_length = step @ step / curvature if curvature > 0 else np.inf
        length = min(spectral_length, 10 * length)
        point = trial
        gradient = new_gradient
        values.append(value)
    return Minimum(point, max_steps, converged=False)
