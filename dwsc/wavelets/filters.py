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
#: Several wavelets. An array has the lattice angles of one in each row.
Wavelets = Sequence[Wavelet] | np.ndarray

_MAX_ORDER = 20


def stage_of(wavelet: Wavelet) -> Stage:
    """The filter bank of lattice angles, or of a name that `dwt` lists."""
    if not isinstance(wavelet, str):
        if np.ndim(wavelet) > 1:
            raise InputError(
                "A wavelet is one row of lattice angles, "
                f"not an array of shape {np.shape(wavelet)}."
            )
        return FiniteStage(np.array(lattice_filters(wavelet)))
    name = wavelet.lower()
    if name == "ideal":
        return SpectralStage(partial(_orthogonal_pair, _ideal))
    infinite = re.fullmatch(r"(?P<family>butterworth|battle-lemarie)(?P<order>\d+)", name)
    if infinite and 1 <= int(infinite["order"]) <= _MAX_ORDER:
        family = _butterworth if infinite["family"] == "butterworth" else _battle_lemarie
        lowpass = partial(family, int(infinite["order"]))
        return SpectralStage(partial(_orthogonal_pair, lowpass))
    if name in pywt.wavelist(kind="discrete") and name.startswith(("haar", "db", "sym", "coif")):
        return orthogonal_stage(np.array(pywt.Wavelet(name).dec_lo))
    raise InputError(
        f"{wavelet!r} is not an orthogonal wavelet. Give lattice angles, or a name such as haar, "
        f"db3, sym4, coif2, butterworth3 or battle-lemarie3 (both up to {_MAX_ORDER}), or ideal. "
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


def _orthogonal_pair(lowpass: Callable[[np.ndarray], np.ndarray], n: int) -> np.ndarray:
    """Both responses at k / n, from that of a `lowpass` at frequencies in cycles a sample."""
    frequencies = np.arange(n) / n
    opposite = (2 * np.arange(n) + n) % (2 * n) / (2 * n)  # one division, so a quarter is exact
    highpass = _delay(frequencies) * lowpass(opposite).conj()
    return np.array([lowpass(frequencies), highpass])


def _delay(frequencies: np.ndarray) -> np.ndarray:
    """The response of a delay by one sample."""
    return np.exp(-2j * np.pi * frequencies)


def _ideal(frequencies: np.ndarray) -> np.ndarray:
    return np.sqrt(1 + np.sign(np.abs(frequencies - 0.5) - 0.25))


def _butterworth(moments: int, frequencies: np.ndarray) -> np.ndarray:
    """The causal half-band filter."""
    delay = _delay(frequencies)
    squared_poles = np.tan(np.pi * np.arange(moments - 1, 0, -2)[:, None] / (4 * moments)) ** 2
    recursive = np.prod((1 + squared_poles) / (1 + squared_poles * delay**2), axis=0)
    return np.sqrt(2) * ((1 + delay) / 2) ** moments * recursive


def _battle_lemarie(degree: int, frequencies: np.ndarray) -> np.ndarray:
    """A B-spline's refinement filter, orthogonalised by the spectrum of its autocorrelation."""
    from scipy.interpolate import BSpline

    lags = np.arange(-degree, degree + 1)
    autocorrelation = BSpline.basis_element(np.arange(-degree - 1, degree + 2))(lags)
    fine = np.cos(2 * np.pi * np.outer(frequencies, lags)) @ autocorrelation
    coarse = np.cos(2 * np.pi * np.outer(2 * frequencies, lags)) @ autocorrelation
    delay = _delay(frequencies)
    causal = np.sqrt(2 * fine / coarse) * ((1 + delay) / 2) ** (degree + 1)
    return causal / delay ** ((degree + 1) // 2)
