"""Band norms at any lattice angles, exactly, from transforms at a few.

A tap is a trigonometric polynomial of degree 1 in each doubled angle, so the energy of level j in m dimensions is
one of degree 2 j m, and 4 j m + 1 equispaced samples an angle determine it.
"""

import math
from dataclasses import dataclass

import numpy as np

from dwsc.base.compiled import kernel
from dwsc.wavelets.energies import BandNorms
from dwsc.wavelets.lattice import angle_grid, equispaced

_FILTERS_AT_ONCE = 2**22  # times the signal's size


def samples_needed(norms: BandNorms) -> int:
    """Along each angle."""
    return 4 * norms.levels * len(norms.shape) + 1


@dataclass(frozen=True)
class EnergyPolynomials:
    """For each norm, the Fourier coefficients (*[2 degree + 1] * angles, signals) of its square."""

    coefficients: list[np.ndarray]

    @classmethod
    def fit(cls, norms: BandNorms, signals: np.ndarray, n_angles: int) -> "EnergyPolynomials":
        nodes = equispaced(samples_needed(norms))
        points = angle_grid([nodes] * n_angles)
        batches = np.array_split(
            points, min(len(points) * signals[0].size // _FILTERS_AT_ONCE + 1, len(points))
        )
        energies = np.concatenate([norms.powers(signals, batch) for batch in batches])
        coefficients = []
        for feature, level in enumerate(norms.feature_levels):
            analysis = _basis(nodes, 4 * level * len(norms.shape) + 1).T / len(nodes)
            samples = energies[:, feature].reshape(*[len(nodes)] * n_angles, -1)
            coefficients.append(_applied([analysis] * n_angles, samples))
        return cls(coefficients)

    def norms_on(self, axes: list[np.ndarray]) -> np.ndarray:
        """(norms, points of the grid with these `axes`, signals). A norm near 0 is right to the root of rounding."""
        bases = [_basis(axis, len(self.coefficients[-1])) for axis in axes]
        norms = np.empty(
            (len(self.coefficients), math.prod(map(len, axes)), self.coefficients[0].shape[-1])
        )
        for own, out in zip(self.coefficients, norms, strict=True):
            _roots(_applied([basis[:, : len(own)] for basis in bases], own).ravel(), out.ravel())
        return norms


@kernel
def _roots(squares: np.ndarray, out: np.ndarray) -> None:
    for i in range(len(out)):
        out[i] = np.sqrt(squares[i] if squares[i] > 0 else 0.0)


def _basis(angles: np.ndarray, size: int) -> np.ndarray:
    """1, then sqrt2 (cos, sin) of 2t, of 4t and so on: (angles, size)."""
    waves = np.vander(np.exp(2j * angles), size // 2 + 1, increasing=True)
    basis = np.sqrt(2) * waves.view(np.float64)[:, 1:]
    basis[:, 0] = 1
    return basis


def _applied(matrices: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Multiply each of the leading axes by its matrix."""
    done: tuple[int, ...] = ()
    for matrix in matrices:
        values = matrix @ values.reshape(*done, matrix.shape[1], -1)
        done += (len(matrix),)
    return values
