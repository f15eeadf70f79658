"""Wavelet transforms of signals, images and volumes: NumPy in, NumPy out.

A transform acts on the last `ndim` axes of an array, and any others are a batch. Boundaries are
periodic.
A wavelet is a sequence of lattice angles in radians, or a name: see `dwt`.
"""

from dwsc.wavelets.dualtrees import dualtree, idualtree
from dwsc.wavelets.energies import band_energies
from dwsc.wavelets.lattice import lattice_angles, lattice_filters
from dwsc.wavelets.measures import aliasing, shift_scatter
from dwsc.wavelets.transforms import Decomposition, dwt, idwt

__all__ = [
    "Decomposition",
    "aliasing",
    "band_energies",
    "dualtree",
    "dwt",
    "idualtree",
    "idwt",
    "lattice_angles",
    "lattice_filters",
    "shift_scatter",
]
