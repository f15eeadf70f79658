"""Band norms at any lattice angles, exactly, from transforms at a few.

A tap is a trigonometric polynomial of degree 1 in each doubled angle, so the energy of level j in m dimensions is
one of degree 2 j m, and 4 j m + 1 equispaced samples an angle determine it.
"""

from dataclasses import dataclass

import numpy as np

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
        batches = np.array_split(points, min(len(points) * signals[0].size // _FILTERS_AT_ONCE + 1, len(points)))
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
        squares = np.array([_applied([basis[:, : len(own)] for basis in bases], own) for own in self.coefficients])
        np.sqrt(np.maximum(squares, 0, out=squares), out=squares)
        return squares.reshape(len(squares), -1, squares.shape[-1])


def _basis(angles: np.ndarray, size: int) -> np.ndarray:
    """1, then sqrt2 (cos, sin) of 2t, of 4t and so on: (angles, size)."""
    column = np.arange(size)
    waves = np.cos(np.outer(angles, 2 * ((column + 1) // 2)) - np.pi / 2 * (column % 2 == 0))
    return np.where(column, np.sqrt(2) * waves, 1)


def _applied(matrices: list[np.ndarray], values: np.ndarray) -> np.ndarray:
    """Multiply each of the leading axes by its matrix."""
    done: tuple[int, ...] = ()
    for matrix in matrices:
        values = matrix @ values.reshape(*done, matrix.shape[1], -1)
        done += (len(matrix),)
    return values
