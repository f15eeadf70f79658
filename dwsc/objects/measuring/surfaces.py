"""Surface areas and perimeters by Crofton's formula, which counts how often lines enter an object.

Lines run from voxel to voxel in 13 directions, or 4 in a 2-D image. Each direction is weighted by
the share of all directions that lie nearest to it, so voxels may have any shape. See Lehmann and
Legland (2012), "Efficient N-dimensional surface estimation using Crofton formula and run-length
encoding".
"""

from typing import NamedTuple, Self

import numpy as np

from dwsc.objects.components import ROWS_BACK
from dwsc.objects.measuring.space import Space

#: The step to the next voxel of a run, and then those to the neighbours in earlier rows.
_STEPS = np.array([(0, 0, 1), *[(-dz, -dy, dx) for dz, dy in ROWS_BACK for dx in (-1, 0, 1)]])
_WEIGHT_SUM = 2**20  # so that the entries into 2^42 voxels fit in an integer
_AZIMUTHS = 1024


class Crofton(NamedTuple):
    """A line that enters an object along step k adds `weights[k] * unit` to its surface.

    It enters at each voxel whose neighbour at that step is not of the object.
    """

    weights: np.ndarray
    unit: float

    @classmethod
    def of(cls, space: Space) -> Self:
        is_used = ~np.delete(_STEPS, space.axes, axis=1).any(axis=1)
        # The steps in an orthonormal frame of the volume, or of the image's plane.
        _, frame = np.linalg.qr(space.affine[:, space.axes])
        steps = _STEPS[is_used][:, space.axes] @ frame.T
        lengths = np.linalg.norm(steps, axis=1)
        surface_a_shadow = 4 if len(space.axes) == 3 else np.pi  # Cauchy's, of a convex body
        areas = np.zeros(len(_STEPS))
        areas[is_used] = _shares(steps / lengths[:, None]) * space.voxel_size / lengths
        unit = areas.sum() / _WEIGHT_SUM
        return cls(np.rint(areas / unit).astype(np.int64), surface_a_shadow * unit)

    @property
    def between_rows(self) -> np.ndarray:
        """The weights as `components_and_contacts` takes them."""
        return self.weights[1:].reshape(len(ROWS_BACK), 3)


def _shares(directions: np.ndarray) -> np.ndarray:
    """The share of the sphere or circle that is nearest to each unit vector or to its opposite."""
    is_planar = directions.shape[1] == 2
    azimuths = (np.arange(_AZIMUTHS) + 0.5) * 2 * np.pi / _AZIMUTHS
    around = [[1], [-1]] if is_planar else np.column_stack([np.cos(azimuths), np.sin(azimuths)])
    cells = []
    for place, direction in enumerate(directions):
        others = np.delete(np.vstack([directions, -directions]), place, axis=0)
        tangents = around @ np.linalg.svd(direction[None])[2][1:]
        # How far one can turn along each tangent until another direction is nearer.
        reach = np.arctan2(1 - others @ direction, tangents @ others.T).min(axis=1)
        cells.append(np.mean(reach if is_planar else 1 - np.cos(reach)))
    return np.array(cells) / sum(cells)
