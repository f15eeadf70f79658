"""One norm for each band of a transform: the thesis's features (2.15 to 2.18)."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy import fft

from dwsc.base.checks import check_choice
from dwsc.base.errors import InputError
from dwsc.wavelets.decimated import decimated_energies
from dwsc.wavelets.dualtrees import dualtree
from dwsc.wavelets.filters import Wavelet, Wavelets, stage_of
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
    """The norm of each detail level of the last `ndim` axes, from fine to coarse.

    Parameters
    ----------
    x : array_like
        Real values. Axes before the last `ndim` are a batch.
    wavelet : str or sequence of float, default "db3"
        A name or lattice angles, as for `dwt`, or as for `dualtree` in that form.
    levels : int, optional
        By default the shortest axis is halved until 1 or 3 samples are left.
    ndim : {1, 2, 3}, default 1
        How many axes are transformed.
    form : {"decimated", "undecimated", "dual-tree"}, default "decimated"
        The transform. Norms of the last two depend little or not at all on a signal's position.
    norm : str or float, default "weighted-l2"
        "weighted-l2" (the root mean square), "l2", or lp for a positive p, as 1 or "l1".
    pooled : bool, default True
        Whether all bands of a level of an image or a volume count as one.

    Returns
    -------
    ndarray
        (..., levels), or (..., levels * bands) if not `pooled`.

    Examples
    --------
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
        check_choice("`form`", self.form, NORM_FORMS)
        if not 0 < self.power < np.inf:
            raise InputError(
                f"`norm` is {self.norm!r}; choose weighted-l2, l2, or lp for a positive p, as l1."
            )

    @property
    def power(self) -> float:
        """The p of the lp norm, or NaN if `norm` names none."""
        try:
            return 2.0 if self.norm == "weighted-l2" else float(str(self.norm).removeprefix("l"))
        except ValueError:
            return np.nan

    @property
    def bands(self) -> int:
        """How many bands a level has."""
        ndim = len(self.shape)
        return (2**ndim - 1) * (2 ** (ndim - 1) if self.form == "dual-tree" else 1)

    @property
    def feature_levels(self) -> np.ndarray:
        """The level of each norm, from 1."""
        return np.arange(1, self.levels + 1).repeat(1 if self.pooled else self.bands)

    def of(self, signals: np.ndarray, wavelets: Wavelets) -> np.ndarray:
        """The norms, as (wavelets, norms, signals)."""
        return self.powers(signals, wavelets) ** (1 / self.power)

    def powers(self, signals: np.ndarray, wavelets: Wavelets) -> np.ndarray:
        """The norms before their root is taken."""
        sums = self._sums(signals, wavelets)
        if self.norm != "weighted-l2":
            return sums
        halvings = self.feature_levels * (self.form != "undecimated")
        sizes = np.array([math.prod(halved(self.shape, int(times))) for times in halvings])
        return sums / (sizes[:, None] * (self.bands if self.pooled else 1))

    def _sums(self, signals: np.ndarray, wavelets: Wavelets) -> np.ndarray:
        """The sums of |coefficient|^p, by the quickest way that applies."""
        if self.power == 2 and self.form == "undecimated" and (self.pooled or self.bands == 1):
            return self._from_spectra(signals, wavelets)
        if self.power == 2 and self.form == "decimated" and self.bands == 1:
            taps = _common_taps(wavelets)
            if taps is not None:
                return decimated_energies(signals, taps, self.levels)
        return np.array([self._from_coefficients(signals, wavelet) for wavelet in wavelets])

    def _from_coefficients(self, signals: np.ndarray, wavelet: Wavelet) -> np.ndarray:
        ndim = len(self.shape)
        if self.form == "dual-tree":
            decomposition = dualtree(signals, wavelet, self.levels, ndim=ndim)
        else:
            decomposition = dwt(signals, wavelet, self.levels, ndim=ndim, form=self.form)
        sums = []
        for level in decomposition.details:
            powers = np.abs(level) ** self.power
            sums.append(powers.reshape(len(signals), self.bands, -1).sum(axis=2).T)
        return np.sum(sums, axis=1) if self.pooled else np.concatenate(sums)

    def _from_spectra(self, signals: np.ndarray, wavelets: Wavelets) -> np.ndarray:
        """Undecimated energies by Parseval's theorem.

        A level holds the power that passes all earlier low-pass filters, and not its own.
        """
        ndim = len(self.shape)
        spectra = np.abs(fft.rfftn(signals, axes=range(-ndim, 0))) ** 2 / math.prod(self.shape)
        spectra[..., 1 : (self.shape[-1] + 1) // 2] *= 2  # for the negative frequencies
        gains = {n: _lowpass_gains(wavelets, n) for n in set(self.shape)}
        passed = np.ones((len(wavelets), 1))
        sums = []
        for level in range(self.levels):
            lowpass = np.ones((len(wavelets), 1))
            for n, kept in zip(self.shape, spectra.shape[1:], strict=True):
                dilated = gains[n][:, None, (np.arange(kept) << level) % n]
                lowpass = (lowpass[:, :, None] * dilated).reshape(len(wavelets), -1)
            details = passed * np.maximum(2**ndim - lowpass, 0)
            sums.append(details @ spectra.reshape(len(signals), -1).T)
            passed = passed * lowpass
        return np.stack(sums, axis=1)


def _lowpass_gains(wavelets: Wavelets, n: int) -> np.ndarray:
    """The squared magnitudes (wavelets, n) of the low-pass filters at the frequencies k / n."""
    taps = _common_taps(wavelets)
    if taps is None or taps.shape[2] > n:
        gains = np.abs([stage_of(wavelet).response(n)[0] for wavelet in wavelets]) ** 2
    else:
        gains = np.abs(fft.fft(taps[:, 0], n)) ** 2
    gains[:, 0] = 2  # exactly, so that no trace of a signal's mean reaches its details
    return gains


def _common_taps(wavelets: Wavelets) -> np.ndarray | None:
    """The taps (wavelets, 2, length), if all filters are finite and of one length."""
    if isinstance(wavelets, np.ndarray):
        return np.stack(lattice_filters(wavelets), axis=1)
    taps = [stage.taps for stage in map(stage_of, wavelets) if isinstance(stage, FiniteStage)]
    if len(taps) < len(wavelets) or len({pair.shape for pair in taps}) != 1:
        return None
    return np.array(taps)
