"""The bins of every histogram, for volumes and signals alike."""

import math

import numpy as np


def quantile_edges(responses: np.ndarray, bins: int) -> np.ndarray:
    """Edges (channels, bins - 1) that split each column of `responses` about evenly.

    An edge lies midway between two distinct values, never on a mass of equal ones, which rounding
    could split. Edges for which no such place is left are the largest float32.

    >>> quantile_edges(np.array([[0.0], [0], [0], [0], [2], [4]]), 3)
    array([[1., 3.]], dtype=float32)
    """
    edges = np.empty((responses.shape[1], bins - 1), np.float32)
    ordered = np.sort(responses.T, axis=1).astype(np.float64)
    # Where the sorted values rise by more than rounding explains.
    is_rise = np.diff(ordered) > 1e-6 * np.abs(ordered).mean(axis=1, keepdims=True)
    for channel, values in enumerate(ordered):
        rises = np.flatnonzero(is_rise[channel]) + 1
        below = 0  # values under the last edge
        for edge in range(bins - 1):
            rises = rises[rises.searchsorted(below, "right") :]
            if not len(rises):
                edges[channel, edge:] = np.finfo(np.float32).max
                break
            even_split = below + (len(values) - below) / (bins - edge)
            after = min(int(rises.searchsorted(math.ceil(even_split))), len(rises) - 1)
            lower, upper = int(rises[max(after - 1, 0)]), int(rises[after])
            below = lower if even_split - lower <= upper - even_split else upper
            edges[channel, edge] = (values[below - 1] + values[below]) / 2
    return edges
