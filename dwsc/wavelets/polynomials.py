"""Band norms at any lattice angles, exactly, from transforms at a few.

A tap is a trigonometric polynomial of degree 1 in each doubled angle. So the energy of level j in
m dimensions is one of degree 2 j m, and 4 j m + 1 equispaced samples an angle determine it.
"""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.wavelets.energies import BandNorms
from dwsc.wavelets.lattice import angle_grid, equispaced

_VALUES_AT_ONCE = 2**22  # filters times the size of a signal


def samples_needed(norms: BandNorms) -> int:
    """How many samples along each angle determine the energies of all levels."""
    return _n_terms(norms.levels, len(norms.shape))


def _n_terms(level: int, ndim: int) -> int:
    return 4 * level * ndim + 1


@dataclass(frozen=True)
class EnergyPolynomials:
    """The Fourier coefficients of the square of each norm.

    Each array has an axis of 2 degree + 1 terms for each angle, and then one of signals.
    """

    coefficients: list[np.ndarray]

    @classmethod
    def fit(cls, norms: BandNorms, signals: np.ndarray, n_angles: int) -> Self:
        nodes = equispaced(samples_needed(norms))
        points = angle_grid([nodes] * n_angles)
        n_batches = len(points) * signals[0].size // _VALUES_AT_ONCE + 1
        batches = np.array_split(points, min(n_batches, len(points)))
        energies = np.concatenate([norms.powers(signals, batch) for batch in batches])
        coefficients = []
        for feature, level in enumerate(norms.feature_levels):
            analysis = _fourier_basis(nodes, _n_terms(level, len(norms.shape))).T / len(nodes)
            samples = energies[:, feature].reshape(*[len(nodes)] * n_angles, -1)
            coefficients.append(_multiply_axes([analysis] * n_angles, samples))
        return cls(coefficients)

    def norms_on(self, axes: list[np.ndarray]) -> np.ndarray:
        """The norms (norms, points, signals) on the grid with these `axes`.

        The error of a norm near 0 is the square root of the rounding error.
        """
        coarsest = self.coefficients[-1]
        bases = [_fourier_basis(axis, len(coarsest)) for axis in axes]
        n_points = math.prod(map(len, axes))
        norms = np.empty((len(self.coefficients), n_points, coarsest.shape[-1]))
        for terms, out in zip(self.coefficients, norms, strict=True):
            squares = _multiply_axes([basis[:, : len(terms)] for basis in bases], terms)
            _roots(squares.ravel(), out.ravel())
        return norms


@kernel
def _roots(squares: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = np.sqrt(squares[i] if squares[i] > 0 else 0.0)


def _fourier_basis(angles: np.ndarray, size: int) -> np.ndarray:
    """1, then sqrt2 (cos, sin) of 2t, of 4t and so on: (angles, size)."""
    waves = np.vander(np.exp(2j * angles), size // 2 + 1, increasing=True)
    basis = np.sqrt(2) * waves.view(np.float64)[:, 1:]
    basis[:, 0] = 1
    return basis


def _multiply_axes(matrices: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Multiply each of the leading axes by its matrix."""
    done: tuple[int, ...] = ()
    for matrix in matrices:
        values = matrix @ values.reshape(*done, matrix.shape[1], -1)
        done += (len(matrix),)
    return values
