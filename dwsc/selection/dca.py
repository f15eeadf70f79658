"""The difference-of-convex algorithm (DCA) for penalties that count features.

The count is smoothed to P(v) = sum_j (1 - exp(-5 v_j)). P is concave, so its tangent, a weighted l1 norm,
lies above it: minimising with the tangent in its place never raises the true objective.
"""

from collections.abc import Callable

import numpy as np

STEEPNESS = 5.0
SETTLED_WITHIN = 1e-5


def smooth_count(magnitudes: np.ndarray) -> float:
    """P(v), which tends to the number of non-zero v_j as they grow."""
    return float(-np.expm1(-STEEPNESS * magnitudes).sum())


def count_slopes(magnitudes: np.ndarray) -> np.ndarray:
    """The gradient of P."""
    return STEEPNESS * np.exp(-STEEPNESS * magnitudes)


def iterate(
    step: Callable[[np.ndarray], np.ndarray],
    start: np.ndarray,
    max_steps: int,
    within: float = SETTLED_WITHIN,
) -> tuple[int, bool]:
    """Repeat v <- step(v) until no v_j moves by more than `within` max(1, v_j).

    `step` solves the convex problem that is tangent at v. Returns the steps taken and whether v settled.
    """
    current = start
    for n_steps in range(1, max_steps + 1):
        previous, current = current, step(current)
        if np.all(np.abs(current - previous) <= within * np.maximum(1, previous)):
            return n_steps, True
    return max_steps, False
