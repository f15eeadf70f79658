"""Wavelets, and the bands that a classifier uses."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes

from dwsc.plot.drawing import new_axes, new_panels
from dwsc.wavelets.filters import Wavelet, stage_of

if TYPE_CHECKING:
    from dwsc.signals import WaveletHistogramClassifier

_SAMPLES = 2**13
_CASCADE_STEPS = 7
_SHOWN_ENERGY = 0.9999
_MARGIN = 16  # samples
_SHOWN_BANDS = 12


def wavelet(wavelet: Wavelet, axes: Sequence[Axes] | None = None) -> Sequence[Axes]:
    """A wavelet and its scaling function, and beside them the gains of both filters.

    Parameters
    ----------
    wavelet : str or filter
        A name such as "db3", or the `wavelet_` of a fitted classifier. The functions come from
        seven steps of the cascade algorithm.
    axes : two matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    list of two matplotlib Axes
    """
    axes = new_panels(2) if axes is None else axes
    in_time, in_frequency = axes
    responses = stage_of(wavelet).response(_SAMPLES)

    functions = _cascade(responses)
    time = (np.arange(_SAMPLES) - _SAMPLES // 2) / 2**_CASCADE_STEPS
    shown = _support(functions)
    in_time.plot(time[shown], functions.T[shown], label=["scaling function", "wavelet"])
    in_time.set(xlabel="samples")

    frequencies = np.fft.rfftfreq(_SAMPLES)
    gains = np.abs(responses.T[: len(frequencies)])
    in_frequency.plot(frequencies, gains, label=["low-pass", "high-pass"])
    in_frequency.set(xlabel="cycles a sample", ylabel="gain")
    for panel in axes:
        panel.legend(frameon=False)
    return axes


def _cascade(responses: np.ndarray) -> np.ndarray:
    """The scaling function and the wavelet, from the low-pass and high-pass frequency responses."""
    dilations = 2 ** np.arange(_CASCADE_STEPS)
    dilated = np.sqrt(2) * responses[:, np.outer(dilations, np.arange(_SAMPLES)) % _SAMPLES]
    # Every step but the last is low-pass.
    spectra = dilated[0, :-1].prod(axis=0) * dilated[:, -1]
    return np.fft.fftshift(np.fft.ifft(spectra).real, axes=1)


def _support(functions: np.ndarray) -> slice:
    """The samples that hold nearly all of the functions' energy."""
    energy = np.cumsum((functions**2).sum(axis=0))
    first, last = np.searchsorted(energy / energy[-1], [1 - _SHOWN_ENERGY, _SHOWN_ENERGY])
    return slice(max(first - _MARGIN, 0), last + _MARGIN)


def bands(model: "WaveletHistogramClassifier", axes: Axes | None = None) -> Axes:
    """The frequency ranges that matter most to a classifier, by their share of its scores.

    Parameters
    ----------
    model : WaveletHistogramClassifier
        A fitted classifier. Frequencies are in Hz if it knows the sampling rate.
    axes : matplotlib Axes, optional
        Where to draw.

    Returns
    -------
    matplotlib Axes
    """
    axes = axes or new_axes()
    rows = model.band_importances()[:_SHOWN_BANDS]
    key, unit = ("hz", "Hz") if model.rate_ else ("cycles", "cycles a sample")
    names = []
    for row in rows:
        channel = f"channel {row['channel']}: " if model.channels_ > 1 else ""
        names.append(f"{channel}{row[f'low_{key}']:.3g} to {row[f'high_{key}']:.3g}")
    axes.barh(range(len(rows)), [row["share"] for row in rows], tick_label=names)
    axes.set(xlabel="share of the scores' variance", ylabel=unit)
    axes.invert_yaxis()
    return axes
