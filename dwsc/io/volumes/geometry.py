"""Where voxels lie in the patient, and the standard orientation in which models see them."""

import itertools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError

#: Columns are the standard z, y and x axes in RAS space: to the head, the back and the patient's left.
STANDARD_AXES = np.array([[0.0, 0, -1], [0, -1, 0], [1, 0, 0]])
#: Turns the LPS coordinates of DICOM and ITK into RAS, and back.
LPS = np.diag([-1.0, -1, 1])

_MILLIMETRES = {
    "m": 1e3,
    "cm": 10.0,
    "mm": 1.0,
    "um": 1e-3,
    "nm": 1e-6,
    "angstrom": 1e-7,
    "inch": 25.4,
}
_UNIT_NAMES = {
    "meter": "m",
    "centimeter": "cm",
    "millimeter": "mm",
    "micrometer": "um",
    "nanometer": "nm",
}
_UNIT_NAMES |= {"micron": "um", "\N{MICRO SIGN}m": "um", "\N{GREEK SMALL LETTER MU}m": "um"}
_UNIT_NAMES |= {"\N{LATIN SMALL LETTER A WITH RING ABOVE}": "angstrom", "in": "inch"}


def millimetres(unit: str) -> float:
    name = unit.lower().replace("metre", "meter").removesuffix("s")
    try:
        return _MILLIMETRES[_UNIT_NAMES.get(name, name)]
    except KeyError:
        raise InputError(
            f"{unit!r} is not a known length; use one of {', '.join(_MILLIMETRES)}."
        ) from None


def parse_spacing(given: Any, option: str) -> tuple[float, ...]:
    """One length, or three (z, y, x), as three in mm. Text may end in a unit.

    >>> parse_spacing("5um", "--voxel-size"), parse_spacing("3,0.7,0.7", "--spacing")
    ((0.005, 0.005, 0.005), (3.0, 0.7, 0.7))
    """
    try:
        if isinstance(given, str):
            numbers, unit = re.split(r"(?=[^\d.]*$)", given.strip(), maxsplit=1)
            given = np.array(numbers.split(","), float) * millimetres(unit.strip() or "mm")
        lengths = np.broadcast_to(np.asarray(given, float), 3)
    except ValueError:
        lengths = np.zeros(3)
    if not (np.isfinite(lengths) & (lengths > 0)).all():
        raise InputError(
            f"{option} needs one positive length or three (z,y,x), as 1.5, 5um or 3,0.7,0.7mm."
        )
    return tuple(lengths.tolist())


@dataclass(frozen=True, eq=False)
class Grid:
    """A (z, y, x) `shape`, and the `affine` from an index (z, y, x, 1) to RAS millimetres (R, A, S, 1).

    A grid is not `measured` if its file stores no spacing. Its affine then counts voxels.
    """

    shape: Shape
    affine: np.ndarray
    measured: bool = True

    @classmethod
    def from_axes(
        cls, shape: Shape, axes: np.ndarray, origin: Any = 0.0, measured: bool = True
    ) -> "Grid":
        """`axes` has the steps along z, y and x as columns; `origin` is the centre of the first voxel."""
        affine = np.eye(4)
        affine[:3, :3], affine[:3, 3] = axes, origin
        return cls(tuple(map(int, shape)), affine, measured)

    @classmethod
    def bare(cls, shape: Shape) -> "Grid":
        return cls.from_axes(shape, STANDARD_AXES, measured=False)

    @classmethod
    def spaced(cls, shape: Shape, spacing: Any) -> "Grid":
        """In the standard orientation, or bare unless every length in `spacing` (z, y, x) is positive."""
        known = all(length is not None and length > 0 for length in spacing)
        return cls.from_axes(shape, STANDARD_AXES * spacing) if known else cls.bare(shape)

    @classmethod
    def from_steps(
        cls, shape: Shape, steps: np.ndarray, origin: Any, to_ras: np.ndarray = LPS
    ) -> "Grid":
        """`steps` has a row for x, y and perhaps z. A lone plane is as thick as its pixels are wide."""
        if len(steps) == 2:
            steps = np.vstack([steps, np.cross(*steps) / np.linalg.norm(steps[1])])
        return cls.from_axes(shape, to_ras @ steps[::-1].T, to_ras @ origin)

    def indices(self, points: np.ndarray) -> np.ndarray:
        """The fractional (z, y, x) index of each row of LPS `points`."""
        return (points @ LPS - self.affine[:3, 3]) @ np.linalg.inv(self.affine[:3, :3]).T

    @property
    def spacing(self) -> np.ndarray:
        return np.linalg.norm(self.affine[:3, :3], axis=0)

    @property
    def directions(self) -> np.ndarray:
        return self.affine[:3, :3] / self.spacing

    @property
    def voxel_volume(self) -> float:
        return abs(float(np.linalg.det(self.affine[:3, :3])))

    def with_spacing(self, spacing: tuple[float, ...]) -> "Grid":
        return Grid.from_axes(self.shape, self.directions * spacing, self.affine[:3, 3])

    def orientation(self) -> "Orientation":
        # A slight generic skew settles exact diagonals alike in every storage order.
        cosines = (
            np.eye(3) + 1e-4 * np.sqrt([[0, 2, 3], [5, 0, 7], [11, 13, 0]])
        ) @ STANDARD_AXES.T
        cosines = cosines @ self.directions
        axes = max(
            itertools.permutations(range(3)), key=lambda axes: np.abs(cosines[range(3), axes]).sum()
        )
        flips = tuple((cosines[range(3), axes] < 0).tolist())
        return Orientation(axes, flips, tuple(self.shape[axis] for axis in axes))

    def axis_codes(self) -> str:
        """Where the stored x, y and z axes point, as in "RAS"."""
        orientation = self.orientation()
        places = [orientation.axes.index(axis) for axis in (2, 1, 0)]
        return "".join(("SI", "PA", "LR")[place][orientation.flips[place]] for place in places)


@dataclass(frozen=True)
class Orientation:
    """Standard axis i is stored axis `axes[i]`, reversed if `flips[i]`. `shape` is in standard order."""

    axes: tuple[int, ...]
    flips: tuple[bool, ...]
    shape: Shape

    def standard(self, stored: np.ndarray) -> np.ndarray:
        return stored.transpose(self.axes)[self._steps]

    def stored(self, standard: np.ndarray) -> np.ndarray:
        """Axes after the first three stay last."""
        return np.moveaxis(standard[self._steps], (0, 1, 2), self.axes)

    def standard_box(self, stored: Box) -> Box:
        return self._flipped(Box.of((stored.start[axis], stored.stop[axis]) for axis in self.axes))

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
