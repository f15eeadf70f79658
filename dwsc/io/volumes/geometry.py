"""Where voxels lie in the patient, and the standard orientation in which models see them."""

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.io.volumes.units import UNITS, length_unit

#: The standard z, y and x axes as columns in RAS space: to the head, the back and the left.
STANDARD_AXES = np.array([[0.0, 0, -1], [0, -1, 0], [1, 0, 0]])
#: Turns the LPS coordinates of DICOM and ITK into RAS, and back.
LPS = np.diag([-1.0, -1, 1])
#: NIfTI's code for a transform to the scanner's own coordinates.
SCANNER_CODE = 1


def parse_spacing(given: ArrayLike, option: str) -> tuple[float, ...]:
    """One length, or three (z, y, x), as three in mm. Text may end in a unit.

    >>> parse_spacing("5um", "`voxel_size`"), parse_spacing("3,0.7,0.7", "`spacing`")
    ((0.005, 0.005, 0.005), (3.0, 0.7, 0.7))
    """
    return _parse_lengths(given, option)[0]


def _parse_lengths(given: ArrayLike, option: str) -> tuple[tuple[float, ...], str]:
    """Three lengths in mm, and the unit in which they were given."""
    refusal = InputError(
        f"{option} needs one positive length or three (z,y,x), as 1.5, 5um or 3,0.7,0.7mm."
    )
    unit: str | None = "mm"
    if isinstance(given, str):
        numbers, ending = re.split(r"(?=[^\d.]*$)", given.strip(), maxsplit=1)
        given = numbers.split(",")
        unit = length_unit(ending or "mm")
    try:
        lengths = np.broadcast_to(np.asarray(given, float), 3)
    except (TypeError, ValueError):
        raise refusal from None
    if unit is None or not (np.isfinite(lengths) & (lengths > 0)).all():
        raise refusal
    return tuple((lengths * UNITS[unit].millimetres).tolist()), unit


class NiftiForms(NamedTuple):
    """What a NIfTI header says of its place beside the affine that dwsc takes from it.

    The header has two transforms, the sform and the qform, each with a code that is 0 if it is
    unset. Programs choose between them differently, so a result needs both to lie on its scan in
    all of them. `to_qform` is the 4 x 4 matrix that turns a grid's affine into the qform, which
    stays true when the grid is cropped or flipped.
    """

    qform_code: int
    sform_code: int
    to_qform: list[list[float]]


@dataclass(frozen=True, eq=False)
class Grid:
    """The voxels of a volume, and where they lie.

    Attributes
    ----------
    shape
        The number of voxels along z, y and x.
    affine
        The 4 x 4 matrix from an index (z, y, x, 1) to RAS millimetres (R, A, S, 1).
    measured
        False if the file stores no spacing. The affine then counts voxels.
    unit
        The key in `units.UNITS` of the unit that the file uses, in which results are written.
        The affine is in millimetres all the same.
    nifti
        The transforms of the NIfTI file that the grid comes from, if it does.
    """

    shape: Shape
    affine: np.ndarray
    measured: bool = True
    unit: str = "mm"
    nifti: NiftiForms | None = None

    @classmethod
    def from_axes(
        cls, shape: Shape, axes: np.ndarray, origin: ArrayLike = 0.0, measured: bool = True
    ) -> "Grid":
        """`axes` has the steps along z, y and x as columns. `origin` is the first voxel's place."""
        affine = np.eye(4)
        affine[:3, :3] = axes
        affine[:3, 3] = origin
        return cls(tuple(map(int, shape)), affine, measured)

    @classmethod
    def bare(cls, shape: Shape) -> "Grid":
        """The grid of an array that has no geometry."""
        return cls.from_axes(shape, STANDARD_AXES, measured=False)

    @classmethod
    def spaced(
        cls,
        shape: Shape,
        lengths: Sequence[float | None],
        units: Sequence[str] = ("mm", "mm", "mm"),
        directions: np.ndarray = STANDARD_AXES,
    ) -> "Grid":
        """The grid of a file that states a voxel's `lengths` (z, y, x) in `units`, and no place.

        It is not measured if a length is missing or 0, or a unit is no length. A lone plane
        needs no thickness: it is then as thick as its pixels are wide.

        >>> grid = Grid.spaced((1, 9, 9), (None, 500, 0.5), ("", "nm", "micron"))
        >>> grid.spacing.tolist(), grid.unit
        ([0.0005, 0.0005, 0.0005], 'um')
        """
        symbols = [length_unit(unit) for unit in units]
        steps = [
            length * UNITS[symbol].millimetres if length and symbol else np.nan
            for length, symbol in zip(lengths, symbols, strict=True)
        ]
        if shape[0] == 1 and np.isnan(steps[0]):
            steps[0] = steps[2]
        if not np.isfinite(steps).all():
            return cls.from_axes(shape, directions, measured=False)
        return replace(cls.from_axes(shape, directions * steps), unit=str(symbols[2]))

    @classmethod
    def from_steps(
        cls, shape: Shape, steps: np.ndarray, origin: ArrayLike, to_ras: np.ndarray = LPS
    ) -> "Grid":
        """`steps` has a row for x, y and perhaps z, in the space that `to_ras` converts from.

        A lone plane is as thick as its pixels are wide.
        """
        if len(steps) == 2:
            normal = np.cross(*steps) / np.linalg.norm(steps[1])
            steps = np.vstack([steps, normal])
        return cls.from_axes(shape, to_ras @ steps[::-1].T, to_ras @ origin)

    @property
    def identity(self) -> tuple[Shape, np.ndarray, bool]:
        """What a fingerprint covers. How a file words its geometry changes no voxel."""
        return self.shape, self.affine, self.measured

    @property
    def conventions(self) -> dict[str, Any]:
        """`unit` and `nifti` as JSON data, for whatever carries a grid from a scan to a result."""
        unit = {} if self.unit == "mm" else {"unit": self.unit}
        return unit | ({"nifti": list(self.nifti)} if self.nifti else {})

    def with_conventions(self, stored: Mapping[str, Any]) -> "Grid":
        """This grid with the `conventions` among the `stored` entries."""
        nifti = NiftiForms(*stored["nifti"]) if "nifti" in stored else None
        return replace(self, unit=length_unit(stored.get("unit", "")) or self.unit, nifti=nifti)

    @property
    def spacing(self) -> np.ndarray:
        """The distance between voxels along z, y and x, in mm."""
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def directions(self) -> np.ndarray:
        """The unit vectors along z, y and x, as columns."""
        return self.affine[:3, :3] / self.spacing

    @property
    def voxel_volume(self) -> float:
        """In cubic millimetres."""
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    @property
    def is_sheared(self) -> bool:
        """Whether the axes are not at right angles, as in a scan with a tilted gantry."""
        return not np.allclose(self.directions.T @ self.directions, np.eye(3), atol=1e-4)

    @property
    def to_itk(self) -> np.ndarray:
        """The 4 x 4 matrix that moves this grid to where ITK and 3D Slicer show its file.

        It is the identity, except for a NIfTI file of which they take the qform.
        """
        if self.nifti is None:
            return np.eye(4)
        qform_code, sform_code, to_qform = self.nifti
        has_only_sform = sform_code and not qform_code
        prefers_sform = sform_code == SCANNER_CODE and not self.is_sheared
        return np.eye(4) if has_only_sform or prefers_sform else np.array(to_qform)

    def indices(self, points: np.ndarray) -> np.ndarray:
        """The fractional (z, y, x) index of each row of LPS `points`."""
        from_origin = points @ LPS - self.affine[:3, 3]
        return from_origin @ np.linalg.inv(self.affine[:3, :3]).T

    def has_spacing_of(self, other: "Grid") -> bool:
        """Whether the spacings agree to 1%, in any order. Axes of one voxel do not count."""
        own, theirs = (np.sort(grid.spacing[np.greater(grid.shape, 1)]) for grid in (self, other))
        return len(own) == len(theirs) and np.allclose(own, theirs, rtol=0.01, atol=0)

    def with_spacing(self, spacing: ArrayLike) -> "Grid":
        """This grid with another spacing (z, y, x) in mm, and its first voxel where it was."""
        grid = Grid.from_axes(self.shape, self.directions * spacing, self.affine[:3, 3])
        return replace(grid, unit=self.unit)

    def with_voxel_size(self, voxel_size: ArrayLike) -> "Grid":
        """This grid with the spacing and the unit that a user gives, such as "5um"."""
        spacing, unit = _parse_lengths(voxel_size, "`voxel_size`")
        return replace(self.with_spacing(spacing), unit=unit)

    def orientation(self) -> "Orientation":
        """The order and flips that bring the stored axes closest to the standard ones."""
        # A slight generic skew settles exact diagonals alike in every storage order.
        skew = np.eye(3) + 1e-4 * np.sqrt([[0, 2, 3], [5, 0, 7], [11, 13, 0]])
        cosines = skew @ STANDARD_AXES.T @ self.directions

        def agreement(order: tuple[int, ...]) -> float:
            return np.abs(cosines[range(3), order]).sum()

        axes = max(itertools.permutations(range(3)), key=agreement)
        flips = tuple((cosines[range(3), axes] < 0).tolist())
        return Orientation(axes, flips, tuple(self.shape[axis] for axis in axes))

    def axis_codes(self) -> str:
        """Where the stored x, y and z axes point, as in "RAS"."""
        orientation = self.orientation()
        letters = ("SI", "PA", "LR")  # of each standard axis, and of its reverse
        places = [orientation.axes.index(axis) for axis in (2, 1, 0)]
        return "".join(letters[place][orientation.flips[place]] for place in places)


@dataclass(frozen=True)
class Orientation:
    """Converts arrays and boxes between a volume's stored axes and the standard ones.

    Standard axis i is stored axis `axes[i]`, reversed if `flips[i]`. `shape` is in standard order.
    """

    axes: tuple[int, ...]
    flips: tuple[bool, ...]
    shape: Shape

    def standard(self, stored: np.ndarray) -> np.ndarray:
        """A view in standard order. Axes before the last three, such as channels, stay first."""
        spatial = [axis - 3 for axis in self.axes]
        z, y, x = self._steps
        return np.moveaxis(stored, spatial, (-3, -2, -1))[..., z, y, x]

    def stored(self, standard: np.ndarray) -> np.ndarray:
        """A view in stored order. Axes after the first three, such as classes, stay last."""
        return np.moveaxis(standard[self._steps], (0, 1, 2), self.axes)

    def standard_box(self, stored: Box) -> Box:
        ranges = list(stored.ranges)
        return self._flipped(Box.of(ranges[axis] for axis in self.axes))

    def stored_box(self, standard: Box) -> Box:
        ranges = list(self._flipped(standard).ranges)
        return Box.of(ranges[self.axes.index(axis)] for axis in range(3))

    @property
    def _steps(self) -> tuple[slice, ...]:
        return tuple(slice(None, None, -1 if flip else 1) for flip in self.flips)

    def _flipped(self, box: Box) -> Box:
        return Box.of(
            (size - high, size - low) if flip else (low, high)
            for (low, high), size, flip in zip(box.ranges, self.shape, self.flips, strict=True)
        )
