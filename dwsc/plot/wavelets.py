"""Wavelets, and the bands that a classifier uses."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dwsc.plot.drawing import new_axes
from dwsc.wavelets.filters import Wavelet, stage_of

_SAMPLES, _LEVELS = 2**13, 7
_SHOWN_ENERGY = 0.9999
_SHOWN_BANDS = 12


def wavelet(wavelet: Wavelet, axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """On two axes: the scaling function and wavelet, from seven steps of the cascade, and both filters' gains."""
    axes = axes or new_axes(2)
    responses, frequencies = stage_of(wavelet).response(_SAMPLES), np.arange(_SAMPLES)
    dilated = np.sqrt(2) * responses[:, (frequencies << np.arange(_LEVELS)[:, None]) % _SAMPLES]
    functions = np.fft.fftshift(
        np.fft.ifft(dilated[0, :-1].prod(axis=0) * dilated[:, -1]).real, axes=1
    )
    energy = np.cumsum((functions**2).sum(axis=0)) / (functions**2).sum()
    first, last = np.searchsorted(energy, [1 - _SHOWN_ENERGY, _SHOWN_ENERGY])
    shown, half = slice(max(first - 16, 0), last + 16), slice(_SAMPLES // 2 + 1)
    time = (frequencies - _SAMPLES // 2) / 2**_LEVELS
    axes[0].plot(time[shown], functions.T[shown], label=["scaling function", "wavelet"])
    axes[0].set(xlabel="samples")
    axes[1].plot(
        frequencies[half] / _SAMPLES, np.abs(responses.T[half]), label=["low-pass", "high-pass"]
    )
    axes[1].set(xlabel="cycles a sample", ylabel="gain")
    for panel in axes:
        panel.legend(frameon=False)
    return axes


def bands(model: Any, axes: Axes | None = None) -> Axes:
    """The frequency ranges that matter most to a WaveletHistogramClassifier, by their share of its scores."""
    axes, rows = axes or new_axes(), model.band_importances()[:_SHOWN_BANDS]
    key, unit = ("hz", "Hz") if model.rate_ else ("cycles", "cycles a sample")
    names = [
        f"channel {row['channel']}: " * (model.channels_ > 1)
        + f"{row[f'low_{key}']:.3g} to {row[f'high_{key}']:.3g}"
        for row in rows
    ]
    axes.barh(range(len(rows)), [row["share"] for row in rows], tick_label=names)
    axes.set(xlabel="share of the scores' variance", ylabel=unit)
    axes.invert_yaxis()
    return axes
