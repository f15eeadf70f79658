"""One level of a two-channel filter bank along one axis, by taps or by frequency response.

Band i of x is y_i[k] = sum_m h_i[m] x[(2k - m) mod n]. With a `dilation` d nothing is dropped:
y_i[k] = sum_m h_i[m] x[(k - d m) mod n]. Both bands travel in one array, low-pass first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import fft

from dwsc.base.compiled import kernel

_BLOCK = 1024  # values that stay in the fastest cache while every tap is added to them


class _Terms(NamedTuple):
    """A filter bank in polyphase form, with an entry in each array for each tap.

    A term adds its `source` array, read `shift` samples ahead and weighted, to its `target` array.
    """

    source: np.ndarray
    target: np.ndarray
    shift: np.ndarray
    weight: np.ndarray

    def transposed(self) -> "_Terms":
        return _Terms(self.target, self.source, -self.shift, self.weight)


@dataclass(frozen=True)
class FiniteStage:
    """A pair of finite filters, whose `taps` (2, length) start at position `first`.

    Synthesis is the transpose of analysis, with the `dual` taps if the pair is biorthogonal.
    """

    taps: np.ndarray
    first: int = 0
    dual: np.ndarray | None = None

    @property
    def synthesis(self) -> "FiniteStage":
        return self if self.dual is None else FiniteStage(self.dual, self.first)

    def delayed(self) -> "FiniteStage":
        return replace(self, first=self.first + 1)

    def response(self, n: int) -> np.ndarray:
        """Both filters at the frequencies k / n."""
        wrapped = np.zeros((n, 2))
        np.add.at(wrapped, (self.first + np.arange(self.taps.shape[1])) % n, self.taps.T)
        return fft.fft(wrapped.T)

    def split(self, x: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        """(2, *x.shape), with `axis` (negative) halved unless there is a `dilation`."""
        step = 1 if dilation else 2
        by_phase = x.reshape(_with_axis(x.shape, axis, x.shape[axis] // step, step))
        return _filtered(np.moveaxis(by_phase, axis, 0), axis, self._terms(dilation), 2)

    def merge(self, bands: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        """Undo `split`."""
        terms = self.synthesis._terms(dilation).transposed()
        if dilation:
            return _filtered(bands, axis, terms._replace(weight=terms.weight / 2), 1)[0]
        phases = _filtered(bands, axis, terms, 2)
        shape = _with_axis(bands.shape[1:], axis, 2 * bands.shape[axis])
        return np.moveaxis(phases, 0, axis).reshape(shape)

    def _terms(self, dilation: int) -> _Terms:
        """From the phases of x (its even and odd samples, or all with a dilation) to the bands."""
        band, tap = np.nonzero(self.taps)
        offset = -(self.first + tap) * (dilation or 1)
        shift, phase = np.divmod(offset, 1 if dilation else 2)
        return _Terms(phase, band, shift, self.taps[band, tap])


@dataclass(frozen=True)
class SpectralStage:
    """An orthogonal pair of real filters of any length, with the methods of a `FiniteStage`.

    `response(n)` gives both filters at the frequencies k / n.
    """

    response: Callable[[int], np.ndarray]

    @property
    def synthesis(self) -> "SpectralStage":
        return self

    def delayed(self) -> "SpectralStage":
        return SpectralStage(lambda n: self.response(n) * np.exp(-2j * np.pi * np.arange(n) / n))

    def split(self, x: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        n = x.shape[axis]
        spectra = self._rfft_response(n, dilation, x.ndim) * fft.rfft(np.moveaxis(x, axis, -1))
        if not dilation:
            n //= 2
            kept = n // 2 + 1
            aliases = spectra[..., ::-1][..., :kept].conj()
            spectra = (spectra[..., :kept] + aliases) / 2
        return np.moveaxis(fft.irfft(spectra, n), -1, axis)

    def merge(self, bands: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        bands = np.moveaxis(bands, axis, -1)
        upsampled = bands / 2 if dilation else np.kron(bands, [1.0, 0.0])
        n = upsampled.shape[-1]
        spectra = self._rfft_response(n, dilation, bands.ndim - 1).conj() * fft.rfft(upsampled)
        return np.moveaxis(fft.irfft(spectra.sum(axis=0), n), -1, axis)

    def _rfft_response(self, n: int, dilation: int, ndim: int) -> np.ndarray:
        """Both dilated filters, shaped to multiply the `rfft` of an array of `ndim` axes."""
        frequencies = np.arange(n // 2 + 1) * (dilation or 1) % n
        return self.response(n)[:, frequencies].reshape(2, *[1] * (ndim - 1), -1)


Stage = FiniteStage | SpectralStage


def _with_axis(shape: tuple[int, ...], axis: int, *sizes: int) -> tuple[int, ...]:
    """`shape` with `sizes` in the place of one axis."""
    return (*shape[:axis], *sizes, *shape[axis:][1:])


def _filtered(sources: np.ndarray, axis: int, terms: _Terms, n_targets: int) -> np.ndarray:
    """The target arrays of `terms`, which shift the `sources` periodically along `axis`."""
    # With `axis` and all later axes flattened into rows, a shift along it is one along the row.
    row_size = math.prod(sources.shape[axis:])
    shifts = terms.shift * (row_size // sources.shape[axis]) % row_size
    targets = np.empty((n_targets, *sources.shape[1:]))
    _add_terms(
        np.ascontiguousarray(sources).reshape(len(sources), -1, row_size),
        np.stack([terms.source, terms.target, shifts], axis=1),
        terms.weight,
        targets.reshape(n_targets, -1, row_size),
    )
    return targets


@kernel
def _add_terms(
    sources: np.ndarray, terms: np.ndarray, weights: np.ndarray, targets: np.ndarray
) -> None:
    """Unsigned indices spare numba the test for negative ones, which would stop vectorisation."""
    size = sources.shape[2]
    for row in range(sources.shape[1]):
        for start in range(0, size, _BLOCK):
            stop = min(start + _BLOCK, size)
            for target in range(len(targets)):
                for i in range(np.uintp(start), np.uintp(stop)):
                    targets[target, row, i] = 0
            for term in range(len(terms)):
                source, target, shift = terms[term, 0], terms[term, 1], terms[term, 2]
                weight = weights[term]
                wrap = min(max(size - shift, start), stop)  # from here on, it reads the row's start
                for low, high, ahead in ((start, wrap, shift), (wrap, stop, shift - size)):
                    for i in range(high - low):
                        value = sources[source, row, np.uintp(low + ahead + i)]
                        targets[target, row, np.uintp(low + i)] += weight * value
