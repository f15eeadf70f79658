"""The columns of the table, from the records of objects or the totals of classes."""

from dataclasses import dataclass

import numpy as np

from dwsc.objects.digits import statistics_of
from dwsc.objects.measuring.axes import principal_axes
from dwsc.objects.measuring.space import Space
from dwsc.objects.measuring.sums import covariances_of

#: A texture feature is summed as a whole number of so many parts.
TEXTURE_PARTS = 2**20
_FLAT = 1e-12  # a variance under this share of the largest is a rounding error

Table = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Columns:
    """How the records of one scan become columns.

    Attributes
    ----------
    space
        That of the scan.
    surface_unit
        The area, or length, of one count of a record's "surface".
    whole
        The voxels that have a share of 1.
    channels, textures
        The names of the image's channels and of the texture features, if there are any.
    """

    space: Space
    surface_unit: float
    whole: int
    channels: tuple[str, ...] = ()
    textures: tuple[str, ...] = ()

    def of_classes(self, totals: np.ndarray) -> Table:
        spans = {
            f"spans_{'zyx'[axis]}": totals["spans"] & 1 << 2 * axis > 0 for axis in self.space.axes
        }
        counts = {"objects": totals["objects"], **spans}
        return self._sizes(totals) | counts | self._of_image(totals)

    def of_objects(self, records: np.ndarray) -> Table:
        space = self.space
        table = self._sizes(records)
        steps = np.ascontiguousarray(space.affine[:, :3])
        covariances = np.ascontiguousarray(covariances_of(records))
        variances, directions = principal_axes(covariances, steps)
        table |= self._shapes(records, variances)
        table["touches_border"] = records["faces"] > 0

        indices = records["indices"].T / records["voxels"]
        # Not by a matrix product, whose rounding can depend on a row's place.
        centres = np.array([sum(map(np.multiply, row, indices), row[3]) for row in space.affine])
        places = {"centre": centres, "box_min": records["low"].T, "box_max": records["high"].T}
        for name, values in places.items():
            table |= {space.named(f"{name}_{'xyz'[k]}"): values[k] for k in space.coordinates}
        table |= {f"direction_{'xyz'[k]}": directions[:, k] for k in space.coordinates}
        return table | self._of_image(records)

    def of_slices(self, voxels: np.ndarray, whole: np.ndarray, axis: int) -> Table:
        """From the `voxels` (classes, slices) along a stored `axis`, and each slice's `whole`."""
        space = self.space
        across = [other for other in space.axes if other != axis]
        section = space.named("area" if len(across) == 2 else "length", len(across))
        slices = np.tile(np.arange(len(whole)), len(voxels))
        return {
            "voxels": voxels.ravel(),
            "slice": slices,
            space.named("position"): slices * space.extent([axis]),
            section: voxels.ravel() * space.extent(across),
            "share": (voxels / np.where(whole, whole, np.nan)).ravel(),
        }

    def _sizes(self, records: np.ndarray) -> Table:
        space = self.space
        dimensions = len(space.axes)
        boundary = space.named("surface" if dimensions == 3 else "perimeter", dimensions - 1)
        return {
            "voxels": records["voxels"],
            space.size_column: records["voxels"] * space.voxel_size,
            "share": records["voxels"] / self.whole,
            boundary: records["surface"] * self.surface_unit,
        }

    def _shapes(self, records: np.ndarray, variances: np.ndarray) -> Table:
        """The ball of the same size, and the ellipsoid of the same second moments."""
        space = self.space
        diameter = space.diameters(records["voxels"])
        boundary = records["surface"] * self.surface_unit
        variances = np.where(variances > _FLAT * variances[:, :1], variances, 0)
        lengths = 2 * np.sqrt((len(space.axes) + 2) * variances).T
        if len(space.axes) == 3:
            axes = ["major", "middle", "minor"]
            roundness = {"sphericity": np.pi * diameter**2 / boundary}
        else:
            axes = ["major", "minor"]
            roundness = {"circularity": (np.pi * diameter / boundary) ** 2}
        by_axis = {space.named(f"{axis}_axis"): lengths[k] for k, axis in enumerate(axes)}
        return {space.named("diameter"): diameter, **by_axis, **roundness}

    def _of_image(self, records: np.ndarray) -> Table:
        table: Table = {}
        statistics = statistics_of(records) if self.channels else {}
        for number, channel in enumerate(self.channels):
            ending = f"_{channel}" if len(self.channels) > 1 else ""
            table |= {name + ending: values[:, number] for name, values in statistics.items()}
        if self.textures:
            parts = np.where(records["voxels"], records["voxels"] * TEXTURE_PARTS, np.nan)
            table |= dict(zip(self.textures, records["texture"].T / parts, strict=True))
        return table
