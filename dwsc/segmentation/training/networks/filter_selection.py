"""Choosing whole filters by DCA. A filter is one look-up, so dropping a bin saves no time."""

from collections.abc import Sequence

import numpy as np

from dwsc.segmentation.training.recipe import Candidate, Selection
from dwsc.selection.grid import fit_row
from dwsc.voxels.networks.training import FULL, TrainingSet

_LEAST_DEVIATION = 0.05 * FULL  # so that a nearly constant input is not blown up
_TOLERANCE = 1e-2


def select_filters(
    data: TrainingSet, method: str, selection: Selection, candidates: Sequence[Candidate]
) -> list[np.ndarray]:
    """For each candidate, the places of the filters that it keeps.

    They are the first to enter a sparse logistic model as its penalty falls. A share below 1 keeps
    none of a channel that has hardly any weight in that model.
    """
    filters = data.features.bank.filters
    order = np.arange(len(filters))
    is_useful = np.ones(len(filters), bool)
    if any(candidate.share < 1 for candidate in candidates):
        weights = _weights_along_path(data, method, selection)
        order = np.lexsort([-weights[-1], -(weights > 0).sum(axis=0)])
        channels = [each.channel for each in filters]
        # Under the lighter penalties, noise gets weight too.
        heavier = weights[: -(-len(weights) // 2)]
        by_channel = np.bincount(channels, heavier.sum(axis=0))
        is_useful = (by_channel >= selection.min_channel_weight * by_channel.mean())[channels]
    is_cheap = np.array([each.level > 0 or each.window == 1 for each in filters])
    radii = np.array([each.radius for each in filters])
    subsets = []
    for candidate in candidates:
        allowed = (is_useful | (candidate.share == 1)) & (is_cheap | candidate.finest_windows)
        allowed &= radii <= (candidate.max_radius or np.inf)
        count = max(round(candidate.share * allowed.sum()), 1)
        subsets.append(np.sort(order[allowed[order]][:count]))
    return subsets


def _weights_along_path(data: TrainingSet, method: str, selection: Selection) -> np.ndarray:
    """How much weight each filter has under each penalty: (penalties, filters)."""
    count, n_filters, _ = data.inputs.shape
    rows = slice(None, None, count // selection.rows + 1)
    present, y = np.unique(data.classes[rows], return_inverse=True)
    if len(present) < 2:
        return np.zeros((1, n_filters))
    X = data.inputs[rows].reshape(len(y), -1).astype(np.float32)
    X = (X - X.mean(axis=0)) / (X.std(axis=0) + np.float32(_LEAST_DEVIATION))
    fits = fit_row(
        X,
        y,
        selection.loss_weight * len(y),
        selection.loss_weight * np.array(selection.penalties),
        penalty=method.removeprefix("l2-"),
        loss="logistic",
        start="zeros",
        max_steps=selection.dca_steps,
        tol=_TOLERANCE,
    )
    by_input = np.array([np.abs(fit.coef).max(axis=0) for fit in fits])
    return by_input.reshape(len(fits), n_filters, -1).sum(axis=2)
