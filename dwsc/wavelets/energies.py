"""One norm for each band of a transform: the thesis's features (2.15 to 2.18)."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from dwsc.base.checks import check_choice
from dwsc.base.errors import InputError
from dwsc.wavelets.decimated import decimated_energies
from dwsc.wavelets.dualtrees import dualtree
from dwsc.wavelets.filters import Wavelet, stage_of
from dwsc.wavelets.lattice import lattice_filters
from dwsc.wavelets.stages import FiniteStage
from dwsc.wavelets.transforms import checked, checked_levels, dwt, halved

NORM_FORMS = ("decimated", "undecimated", "dual-tree")


def band_energies(
    x: ArrayLike,
    wavelet: Wavelet = "db3",
    levels: int | None = None,
    *,
    ndim: int = 1,
    form: str = "decimated",
    norm: str | float = "weighted-l2",
    pooled: bool = True,
) -> np.ndarray:
    """The norm of each detail level of the last `ndim` axes, from fine to coarse: (..., levels).

    `norm` is `l2`, `weighted-l2` (the root mean square), or lp for a number p, as 1 or "l1". The bands of a level of
    an image count as one, unless `pooled` is False: then the result is (..., levels * bands).

    >>> band_energies([1, -1, 1, -1], "haar", norm="l2").round(6)
    array([2., 0.])
    """
    values, levels = checked(x, levels, ndim)
    norms = BandNorms(values.shape[-ndim:], levels, form, norm, pooled)
    rows = norms.of(values.reshape(-1, *norms.shape), [wavelet])[0].T
    return np.ascontiguousarray(rows).reshape(*values.shape[:-ndim], rows.shape[1])


@dataclass(frozen=True)
class BandNorms:
    """Which norms to take of signals of one `shape`."""

    shape: tuple[int, ...]
    levels: int
    form: str = "decimated"
    norm: str | float = "weighted-l2"
    pooled: bool = True

    def __post_init__(self) -> None:
        checked_levels(self.shape, self.levels)
        check_choice("form", self.form, NORM_FORMS)
        if not 0 < self.power < np.inf:
            raise InputError(
                f"norm is {self.norm!r}; choose weighted-l2, l2, or lp for a positive p, as l1."
            )

    @property
    def power(self) -> float:
        try:
            return 2.0 if self.norm == "weighted-l2" else float(str(self.norm).removeprefix("l"))
        except ValueError:
            return np.nan

    @property
    def bands(self) -> int:
        """On one level."""
        ndim = len(self.shape)
        return (2**ndim - 1) * (2 ** (ndim - 1) if self.form == "dual-tree" else 1)

    @property
    def feature_levels(self) -> np.ndarray:
        """The level of each norm, from 1."""
        return np.arange(1, self.levels + 1).repeat(1 if self.pooled else self.bands)

    def of(self, signals: np.ndarray, wavelets: Sequence[Wavelet] | np.ndarray) -> np.ndarray:
        """(wavelets, norms, signals). An array of `wavelets` has lattice angles in its rows."""
        return self.powers(signals, wavelets) ** (1 / self.power)

    def powers(self, signals: np.ndarray, wavelets: Sequence[Wavelet] | np.ndarray) -> np.ndarray:
        """The norms before their root is taken."""
        sums = self._sums(signals, wavelets)
        if self.norm != "weighted-l2":
            return sums
        halvings = self.feature_levels * (self.form != "undecimated")
        sizes = np.array([math.prod(halved(self.shape, int(times))) for times in halvings])
        return sums / (sizes[:, None] * (self.bands if self.pooled else 1))

    def _sums(self, signals: np.ndarray, wavelets: Sequence[Wavelet] | np.ndarray) -> np.ndarray:
        if self.power == 2 and self.form == "undecimated" and (self.pooled or self.bands == 1):
            return self._from_spectra(signals, wavelets)
        finite = self.power == 2 and self.form == "decimated" and self.bands == 1
        if finite and (taps := _common_taps(wavelets)) is not None:
            return decimated_energies(signals, taps, self.levels)
        return np.array([self._from_coefficients(signals, wavelet) for wavelet in wavelets])

    def _from_coefficients(self, signals: np.ndarray, wavelet: Wavelet) -> np.ndarray:
        if self.form == "dual-tree":
            details = dualtree(signals, wavelet, self.levels, ndim=len(self.shape)).details
        else:
            details = dwt(
                signals, wavelet, self.levels, ndim=len(self.shape), form=self.form
            ).details
        shape = len(signals), self.bands, -1
        sums = np.array(
            [(np.abs(level) ** self.power).reshape(shape).sum(axis=2).T for level in details]
        )
        return sums.sum(axis=1) if self.pooled else np.concatenate(sums)

    def _from_spectra(
        self, signals: np.ndarray, wavelets: Sequence[Wavelet] | np.ndarray
    ) -> np.ndarray:
        """By Parseval, a level holds the power that passes its input's low-pass filters and not its own."""
        ndim, length = len(self.shape), self.shape[-1]
        spectra = np.abs(fft.rfftn(signals, axes=range(-ndim, 0))) ** 2 / math.prod(self.shape)
        spectra[..., 1 : (length + 1) // 2] *= 2
        gains = {n: _lowpass_gains(wavelets, n) for n in set(self.shape)}
        passed, sums = np.ones((len(wavelets), 1)), []
        for level in range(self.levels):
            low = np.ones((len(wavelets), 1))
            for n, kept in zip(self.shape, spectra.shape[1:], strict=True):
                low = (low[:, :, None] * gains[n][:, None, (np.arange(kept) << level) % n]).reshape(
                    len(low), -1
                )
            sums.append(passed * np.maximum(2**ndim - low, 0) @ spectra.reshape(len(signals), -1).T)
            passed = passed * low
        return np.stack(sums, axis=1)


def _lowpass_gains(wavelets: Sequence[Wavelet] | np.ndarray, n: int) -> np.ndarray:
    taps = _common_taps(wavelets)
    if taps is None or taps.shape[2] > n:
        gains = np.abs([stage_of(wavelet).response(n)[0] for wavelet in wavelets]) ** 2
    else:
        gains = np.abs(fft.fft(taps[:, 0], n)) ** 2
    gains[:, 0] = 2  # exactly, so that no trace of a signal's mean reaches its details
    return gains


def _common_taps(wavelets: Sequence[Wavelet] | np.ndarray) -> np.ndarray | None:
    """(wavelets, 2, length), if they are finite and of one length."""
    if isinstance(wavelets, np.ndarray):
        return np.stack(lattice_filters(wavelets), axis=1)
    taps = [stage.taps for stage in map(stage_of, wavelets) if isinstance(stage, FiniteStage)]
    return (
        np.array(taps)
        if len(taps) == len(wavelets) and len({pair.shape for pair in taps}) == 1
        else None
    )
