"""Choosing whole channels by DCA. Dropping single bins would save no time, as a channel costs one look-up."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from dwsc.selection.grid import fit_row
from dwsc.voxels.networks.descent import FULL

_ROWS = 5000
_LOSS_WEIGHT = 0.01  # c = C / n
_PENALTIES = 28 * 0.5 ** np.arange(6)  # D / c
_SOLVER: dict = {"loss": "logistic", "start": "zeros", "max_steps": 3, "tol": 1e-2}


class Budget(NamedTuple):
    """A `share` of the offered channels, with or without the windowed ones of level 0, which cost the most by far."""

    share: float = 1.0
    finest_windows: bool = True


def select_channels(
    channels: np.ndarray,
    inputs: np.ndarray,
    classes: np.ndarray,
    method: str,
    budgets: Sequence[Budget],
) -> list[np.ndarray]:
    """For each budget, the channels that are the first to enter a sparse logistic model as its penalty falls."""
    count, rows = inputs.shape[1], slice(None, None, len(inputs) // _ROWS + 1)
    order, (present, y) = np.arange(count), np.unique(classes[rows], return_inverse=True)
    if any(budget.share < 1 for budget in budgets) and len(present) > 1:
        X = inputs[rows].reshape(len(y), -1).astype(np.float32)
        X = (X - X.mean(axis=0)) / (X.std(axis=0) + np.float32(0.05 * FULL))
        penalty = method.removeprefix("l2-")
        fits = fit_row(
            X, y, _LOSS_WEIGHT * len(y), _LOSS_WEIGHT * _PENALTIES, penalty=penalty, **_SOLVER
        )
        sizes = np.array(
            [np.abs(fit.coef).max(axis=0).reshape(count, -1).sum(axis=1) for fit in fits]
        )
        order = np.lexsort([-sizes[-1], -(sizes > 0).sum(axis=0)])
    cheap = order[(channels[order, 0] > 0) | (channels[order, 1] == 1)]
    return [
        np.sort((order if costly else cheap)[: round(share * count)]) for share, costly in budgets
    ]
