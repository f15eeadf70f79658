"""The orthogonal wavelets that dwsc knows by name, and lattice angles, as filter bank stages."""

import re
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
import pywt

from dwsc.base.errors import InputError
from dwsc.wavelets.lattice import highpass_of, lattice_filters
from dwsc.wavelets.stages import FiniteStage, SpectralStage, Stage

Wavelet = str | Sequence[float] | np.ndarray
_MAX_ORDER = 20


def stage_of(wavelet: Wavelet) -> Stage:
    """A wavelet is lattice angles, an orthogonal PyWavelets name (haar, db3, sym4, coif2), or an infinite filter.

    Those are butterworthM (M vanishing moments), battle-lemarieM (spline degree M) and ideal.
    """
    if not isinstance(wavelet, str):
        if np.ndim(wavelet) > 1:
            raise InputError(
                f"A wavelet is one row of lattice angles, not an array of shape {np.shape(wavelet)}."
            )
        return FiniteStage(np.array(lattice_filters(wavelet)))
    name = wavelet.lower()
    if name == "ideal":
        return SpectralStage(partial(_pair, _ideal))
    if (match := re.fullmatch(r"(butterworth|battle-lemarie)(\d+)", name)) and 1 <= int(
        match[2]
    ) <= _MAX_ORDER:
        family = _butterworth if match[1] == "butterworth" else _battle_lemarie
        return SpectralStage(partial(_pair, partial(family, int(match[2]))))
    if name in pywt.wavelist(kind="discrete") and name.startswith(("haar", "db", "sym", "coif")):
        return orthogonal_stage(np.array(pywt.Wavelet(name).dec_lo))
    raise InputError(
        f"{wavelet!r} is not an orthogonal wavelet. Give lattice angles, or a name such as haar, db3, sym4, coif2, "
        f"butterworth3 or battle-lemarie3 (both up to {_MAX_ORDER}), or ideal. "
        "kingsbury6 and kingsbury14 exist only as dual trees."
    )


def orthogonal_stage(lowpass: np.ndarray, first: int = 0) -> FiniteStage:
    return FiniteStage(np.array([lowpass, highpass_of(lowpass)]), first)


def finite_taps(wavelet: Wavelet) -> np.ndarray:
    """(2, length): the low-pass and the high-pass filter."""
    stage = stage_of(wavelet)
    if not isinstance(stage, FiniteStage):
        raise InputError(
            f"{wavelet} is an infinite filter. Give lattice angles, or a name such as haar or db3."
        )
    return stage.taps


def _pair(lowpass: Callable[[np.ndarray], np.ndarray], n: int) -> np.ndarray:
    w = np.arange(n) / n
    opposite = (2 * np.arange(n) + n) % (2 * n) / (2 * n)  # one division, so a quarter is exact
    return np.array([lowpass(w), np.exp(-2j * np.pi * w) * lowpass(opposite).conj()])


def _ideal(w: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + np.sign(np.abs(w - 0.5) - 0.25))


def _butterworth(moments: int, w: np.ndarray) -> np.ndarray:
    """The causal half-band filter."""
    u = np.exp(-2j * np.pi * w)
    q = np.tan(np.pi * np.arange(moments - 1, 0, -2)[:, None] / (4 * moments)) ** 2
    return np.sqrt(2) * ((1 + u) / 2) ** moments * np.prod((1 + q) / (1 + q * u**2), axis=0)


def _battle_lemarie(degree: int, w: np.ndarray) -> np.ndarray:
    from scipy.interpolate import BSpline

    lags = np.arange(-degree, degree + 1)
    overlaps = BSpline.basis_element(np.arange(-degree - 1, degree + 2))(lags)
    fine, coarse = (np.cos(2 * np.pi * np.outer(scale * w, lags)) @ overlaps for scale in (1, 2))
    u = np.exp(-2j * np.pi * w)
    return np.sqrt(2 * fine / coarse) * ((1 + u) / 2) ** (degree + 1) / u ** ((degree + 1) // 2)
