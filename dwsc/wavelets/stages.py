"""One level of a two-channel filter bank along one axis, by taps or by frequency response.

Band i of x is y_i[k] = sum_m h_i[m] x[(2k - m) mod n]. With a `dilation` d nothing is dropped:
y_i[k] = sum_m h_i[m] x[(k - d m) mod n]. Both bands travel in one array, low-pass first.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import fft

from dwsc.base.compiled import kernel

_BLOCK = 1024  # values that stay in the fastest cache while every tap is added to them


@dataclass(frozen=True)
class FiniteStage:
    """`taps` (2, length) start at position `first`. Synthesis is the transposed analysis with `dual` taps."""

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
        shape = (*x.shape[:axis], x.shape[axis] // step, *x.shape[axis:][1:])
        phases = np.moveaxis(
            x.reshape(*shape[:axis], shape[axis], step, *shape[axis:][1:]), axis, 0
        )
        band, phase, shift, weights = self._terms(dilation)
        return _mixed(phases, axis, phase, band, shift, weights, 2)

    def merge(self, bands: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        band, phase, shift, weights = self.synthesis._terms(dilation)
        if dilation:
            return _mixed(bands, axis, band, phase, -shift, weights / 2, 1)[0]
        phases = _mixed(bands, axis, band, phase, -shift, weights, 2)
        return np.moveaxis(phases, 0, axis).reshape(
            *bands.shape[1:axis], 2 * bands.shape[axis], *bands.shape[axis:][1:]
        )

    def _terms(self, dilation: int) -> tuple[np.ndarray, ...]:
        """For each tap: its band, the phase of x that it reads, how far ahead in that phase, and its weight."""
        band, place = np.nonzero(self.taps)
        shift, phase = np.divmod(-(self.first + place) * (dilation or 1), 1 if dilation else 2)
        return band, phase, shift, self.taps[band, place]


@dataclass(frozen=True)
class SpectralStage:
    """An orthogonal pair of real filters of any length. `response(n)` gives both at the frequencies k / n."""

    response: Callable[[int], np.ndarray]

    @property
    def synthesis(self) -> "SpectralStage":
        return self

    def delayed(self) -> "SpectralStage":
        return SpectralStage(lambda n: self.response(n) * np.exp(-2j * np.pi * np.arange(n) / n))

    def split(self, x: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        n = x.shape[axis]
        spectra = self._half(n, dilation, x.ndim) * fft.rfft(np.moveaxis(x, axis, -1))
        if not dilation:
            n //= 2
            spectra = (
                spectra[..., : n // 2 + 1] + spectra[..., ::-1][..., : n // 2 + 1].conj()
            ) / 2
        return np.moveaxis(fft.irfft(spectra, n), -1, axis)

    def merge(self, bands: np.ndarray, axis: int, dilation: int = 0) -> np.ndarray:
        bands = np.moveaxis(bands, axis, -1)
        spread = bands / 2 if dilation else np.kron(bands, [1.0, 0.0])
        n = spread.shape[-1]
        spectra = self._half(n, dilation, bands.ndim - 1).conj() * fft.rfft(spread)
        return np.moveaxis(fft.irfft(spectra.sum(axis=0), n), -1, axis)

    def _half(self, n: int, dilation: int, ndim: int) -> np.ndarray:
        return self.response(n)[:, np.arange(n // 2 + 1) * (dilation or 1) % n].reshape(
            2, *[1] * (ndim - 1), -1
        )


Stage = FiniteStage | SpectralStage


def _mixed(
    parts: np.ndarray,
    axis: int,
    source: np.ndarray,
    target: np.ndarray,
    shift: np.ndarray,
    weights: np.ndarray,
    count: int,
) -> np.ndarray:
    """`count` arrays, to which each term adds its `source` among the `parts`, rolled back along `axis` and weighted."""
    size = math.prod(parts.shape[axis:])
    mixed = np.empty((count, *parts.shape[1:]))
    terms = np.stack([source, target, shift * (size // parts.shape[axis]) % size], axis=1)
    _mix(
        np.ascontiguousarray(parts).reshape(len(parts), -1, size),
        terms,
        weights,
        mixed.reshape(count, -1, size),
    )
    return mixed


@kernel
def _mix(parts: np.ndarray, terms: np.ndarray, weights: np.ndarray, mixed: np.ndarray) -> None:
    size = parts.shape[2]
    for row in range(parts.shape[1]):
        for start in range(0, size, _BLOCK):
            stop = min(start + _BLOCK, size)
            for target in range(len(mixed)):
                for i in range(np.uintp(start), np.uintp(stop)):
                    mixed[target, row, i] = 0
            for term in range(len(terms)):
                source, target, shift, weight = (
                    terms[term, 0],
                    terms[term, 1],
                    terms[term, 2],
                    weights[term],
                )
                wrap = min(max(size - shift, start), stop)
                for low, high, ahead in ((start, wrap, shift), (wrap, stop, shift - size)):
                    for i in range(high - low):
                        mixed[target, row, np.uintp(low + i)] += (
                            weight * parts[source, row, np.uintp(low + ahead + i)]
                        )
