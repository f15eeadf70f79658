"""The bins of every histogram, for volumes and signals alike."""

import numpy as np


def quantile_edges(responses: np.ndarray, bins: int) -> np.ndarray:
    """Edges (channels, bins - 1) that split each column of `responses` about evenly.

    An edge lies midway between two distinct values, never on a mass of equal ones, which rounding
    could split. Edges for which no such place is left are the largest float32.

    >>> quantile_edges(np.array([[0.0], [0], [0], [0], [2], [4]]), 3)
    array([[1., 3.]], dtype=float32)
    """
    edges = np.empty((responses.shape[1], bins - 1), np.float32)
    for channel, values in enumerate(np.sort(responses.T.astype(np.float64), axis=1)):
        # Places where the sorted values rise by more than rounding explains.
        rises = np.flatnonzero(np.diff(values) > 1e-6 * np.abs(values).mean()) + 1
        below = 0  # values under the last edge
        for edge in range(bins - 1):
            rises = rises[rises > below]
            if not len(rises):
                edges[channel, edge:] = np.finfo(np.float32).max
                break
            even_split = below + (len(values) - below) / (bins - edge)
            below = rises[np.abs(rises - even_split).argmin()]
            edges[channel, edge] = (values[below - 1] + values[below]) / 2
    return edges
