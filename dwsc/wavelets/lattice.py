"""Orthogonal filters of any even length as products of plane rotations (thesis 2.4 and 2.5)."""

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.errors import InputError

_TOLERANCE = 1e-6


def lattice_filters(angles: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
    """The orthonormal low-pass and high-pass filters that lattice angles stand for.

    Every choice of angles gives a pair with one vanishing moment, and each angle has period pi.

    Parameters
    ----------
    angles : array_like
        (..., L) free angles, in radians. One more follows from the vanishing moment.

    Returns
    -------
    lowpass, highpass : ndarray
        (..., 2 L + 2) taps each. Those of the low-pass sum to sqrt(2).

    Examples
    --------
    >>> lattice_filters([11 * np.pi / 12])[0].round(4)  # Daubechies 2
    array([ 0.483 ,  0.8365,  0.2241, -0.1294])
    """
    free = np.atleast_1d(np.asarray(angles, np.float64))
    if not np.isfinite(free).all():
        raise InputError("Lattice angles must be finite numbers, in radians.")
    last = np.pi / 4 - free.sum(axis=-1, keepdims=True)
    low = np.concatenate([np.cos(last), np.sin(last)], axis=-1)
    gap = np.zeros_like(low)
    for angle in np.moveaxis(free, -1, 0)[::-1, ..., None]:
        early = np.concatenate([low, gap], axis=-1)
        late = np.concatenate([gap, highpass_of(low)], axis=-1)
        low = np.cos(angle) * early + np.sin(angle) * late
    return low, highpass_of(low)


def highpass_of(lowpass: np.ndarray) -> np.ndarray:
    """The alternating flip along the last axis."""
    return lowpass[..., ::-1] * np.resize([-1.0, 1.0], lowpass.shape[-1])


def lattice_angles(lowpass: ArrayLike) -> np.ndarray:
    """The lattice angles of an orthonormal filter: the inverse of `lattice_filters`.

    Parameters
    ----------
    lowpass : array_like
        2 L + 2 taps that sum to sqrt(2), and are orthonormal to six digits.

    Returns
    -------
    ndarray
        L angles in [0, pi). Where several sets give this filter, it is one of them.

    Examples
    --------
    >>> lattice_angles(lattice_filters([1, 2])[0]).round(9)
    array([1., 2.])
    """
    low = taps = np.asarray(lowpass, np.float64)
    if taps.ndim != 1 or len(taps) % 2 or not abs(taps.sum() - np.sqrt(2)) < _TOLERANCE:
        raise InputError(
            "A low-pass filter needs an even number of taps that sum to sqrt(2). Pad or rescale it."
        )
    angles = []
    while len(low) > 2:
        # Undo the rotation that clears the last two taps. The larger column fixes it best.
        high = highpass_of(low)
        column = np.hypot(low[:2], high[:2]).argmax()
        angle = np.arctan2(-high[column], low[column]) % np.pi
        low = (np.cos(angle) * low - np.sin(angle) * high)[:-2]
        angles.append(angle)
    error = np.abs(lattice_filters(angles)[0] - taps).max()
    if error > _TOLERANCE:
        raise InputError(
            "These taps are not orthonormal to enough digits: "
            f"their lattice filter is {error:.1g} away."
        )
    return np.array(angles)


def angle_grid(axes: list[np.ndarray]) -> np.ndarray:
    """The points (points, angles) of the grid with these `axes`. The last varies fastest."""
    return np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))


def equispaced(count: int) -> np.ndarray:
    """`count` angles that cover one period."""
    return np.pi * np.arange(count) / count
