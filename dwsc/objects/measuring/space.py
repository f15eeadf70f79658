"""The space in which a scan is measured: its dimensions, its coordinates and its unit."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from dwsc.base.text import LENGTHS, suitable_unit
from dwsc.io.volumes.geometry import LPS, Grid
from dwsc.io.volumes.units import UNITS


def unit_for(voxel_sides: Iterable[float]) -> str:
    """One unit that suits voxels with these sides in mm: mm, um or nm."""
    return suitable_unit([side * (1 + 1e-6) for side in voxel_sides], LENGTHS[1:]).symbol


@dataclass(frozen=True, eq=False)
class Space:
    """A `grid` whose lengths are in `unit`, or in voxels if it has no spacing.

    Coordinates (x, y, z) run to the patient's left, back and head, as in DICOM and ITK. For a file
    that has no place in a patient, they run along its columns, rows and planes.
    """

    grid: Grid
    unit: str

    @cached_property
    def affine(self) -> np.ndarray:
        """The 3 x 4 matrix from an index (z, y, x, 1) to coordinates."""
        millimetres = UNITS[self.unit].millimetres if self.grid.measured else 1
        return LPS @ self.grid.affine[:3] / millimetres

    @property
    def axes(self) -> list[int]:
        """The stored axes along which the scan extends. A 2-D image has two."""
        shape = self.grid.shape
        return [axis for axis in range(3) if 1 not in shape or axis != shape.index(1)]

    @property
    def coordinates(self) -> list[int]:
        """Those that vary within the scan, by their place in (x, y, z)."""
        steps = np.abs(self.affine[:, self.axes]).max(axis=1)
        return np.flatnonzero(steps > 1e-6 * steps.max()).tolist()

    @property
    def size_column(self) -> str:
        return self.named("volume" if len(self.axes) == 3 else "area", len(self.axes))

    @property
    def voxel_size(self) -> float:
        """A voxel's volume, or a pixel's area."""
        return self.extent(self.axes)

    @property
    def voxel_side(self) -> float:
        """That of a cube, or square, as large as a voxel."""
        return self.voxel_size ** (1 / len(self.axes))

    def extent(self, axes: list[int]) -> float:
        """The length, area or volume that a voxel spans along some stored axes."""
        # NumPy's determinant goes through logarithms, and makes 7.999... of 8.
        steps = self.affine[:, axes].T
        spanned = np.cross(steps[0], steps[1]) if len(axes) > 1 else steps[0]
        return float(abs(spanned @ steps[2]) if len(axes) == 3 else np.linalg.norm(spanned))

    def diameters(self, voxels: np.ndarray) -> np.ndarray:
        """Those of the balls, or discs, that are as large as so many voxels."""
        sizes = voxels * self.voxel_size
        return np.cbrt(6 / np.pi * sizes) if len(self.axes) == 3 else np.sqrt(4 / np.pi * sizes)

    def named(self, quantity: str, power: int = 1) -> str:
        """A column's name, which ends in its unit.

        >>> Space(Grid.spaced((4, 4, 4), (2, 2, 2), ["um"] * 3), "um").named("surface", 2)
        'surface_um2'
        """
        if not self.grid.measured:
            return f"{quantity}_voxels"
        return f"{quantity}_{self.unit}{power if power > 1 else ''}"
