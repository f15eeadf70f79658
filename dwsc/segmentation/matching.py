"""Finding the gain and shift that lay one histogram over another.

A scan's percentiles move with how much of each material it holds, but the places of its peaks do
not. So this finds the same grey scale in two rocks of different porosity, or in two brains of which
one has many lesions.
"""

from typing import NamedTuple

import numpy as np

_BINS = 96
#: The histograms span the reference's range and so much of it again on each side.
_SPARE_RANGE = 0.5
#: The search looks so far to each side, at first: in octaves of gain, and in ranges of shift.
_REACH = np.array([1.5, 0.4])
_STEPS = 8  # to each side
_ROUNDS = 3
#: Shares are raised to this power, so that a small peak counts nearly as much as a large one.
_POWER = 1 / 3
_BLUR = np.array([1, 4, 6, 4, 1]) / 16


class Match(NamedTuple):
    """value * gain + shift, and how alike that makes two histograms, from 0 to 1."""

    likeness: float
    gain: float
    shift: float


def best_match(quantiles: np.ndarray, reference: np.ndarray) -> Match:
    """How values with these `quantiles` come closest to the distribution of the `reference`.

    Both are evenly spaced quantiles, on scales on which most values lie between 0 and 1.

    >>> noise = np.random.default_rng(0).normal(0.3, 0.03, 1000)
    >>> few, many = (np.sort(noise + 0.4 * (np.arange(1000) < bright)) for bright in (100, 800))
    >>> _, gain, shift = best_match(0.8 * many + 0.1, few)
    >>> np.round(gain * (0.8 * np.array([0.3, 0.7]) + 0.1) + shift, 1).tolist()
    [0.3, 0.7]
    """
    edges = np.linspace(-_SPARE_RANGE, 1 + _SPARE_RANGE, _BINS + 1)
    target = _profile(reference, edges)
    pivot = np.median(quantiles)
    steps = np.linspace(-1, 1, 2 * _STEPS + 1)
    offsets = np.stack(np.meshgrid(steps, steps), axis=-1).reshape(-1, 2)
    offsets = offsets[np.argsort(np.abs(offsets).sum(axis=1), kind="stable")]  # ties stay put
    best = np.zeros(2)
    for reach in _REACH / 4 ** np.arange(_ROUNDS)[:, None]:
        candidates = best + reach * offsets
        octaves, moves = candidates.T[:, :, None]
        likeness = _profile(quantiles, (edges - pivot - moves) / 2**octaves + pivot) @ target
        best = candidates[np.argmax(likeness.round(9))]
    gain = 2 ** best[0]
    return Match(float(likeness.max()), float(gain), float(pivot + best[1] - gain * pivot))


def _profile(quantiles: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """A unit vector of the smoothed and flattened shares between each two `edges`."""
    below = np.interp(edges, quantiles, np.linspace(0, 1, len(quantiles)))
    windows = np.lib.stride_tricks.sliding_window_view(np.diff(below), len(_BLUR), axis=-1)
    profile = np.maximum(windows @ _BLUR, 0) ** _POWER
    return profile / (np.linalg.norm(profile, axis=-1, keepdims=True) + 1e-12)
