"""The surface of each label as a binary STL file, in millimetres of the patient's LPS space.

STL lists triangles one by one, so those of all tiles can follow each other, and a reader joins the
corners that coincide.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.destinations import appearing_whole
from dwsc.engine.shelves import Shelf
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.volume import Volume
from dwsc.voxels.features.regions import runs_of

_TILE_SHAPE = (128, 256, 256)
#: 3D Slicer reads the space from these 80 bytes.
_HEADER = b"dwsc SPACE=LPS".ljust(80)
_TRIANGLE = np.dtype([("normal", "<f4", (3,)), ("corners", "<f4", (3, 3)), ("spare", "<u2")])
#: Just over halfway from 0 to 1. At a tie, marching cubes would leave surfaces open or pinched.
_LEVEL = 0.501


def write_meshes(labels: Volume, paths: Mapping[int, Path], shelf: Shelf) -> None:
    """Write the closed surface of each label, all of which have an entry in `paths`."""
    tiles = labels.box.split(_TILE_SHAPE)
    tiles_of = defaultdict(list)
    by_tile = shelf.map("Finding surfaces", partial(_triangulate, labels), tiles)
    for tile, values in zip(tiles, by_tile, strict=True):
        for value in values:
            tiles_of[value].append(tile)
    files = [(value, its_tiles, paths[value].absolute()) for value, its_tiles in tiles_of.items()]
    shelf.map("Writing meshes", _write_mesh, files)


def _name_of(value: int, tile: Box) -> str:
    return "triangles/" + "-".join(map(str, (value, *tile.start)))


def _triangulate(labels: Volume, shelf: Shelf, tile: Box) -> list[int]:
    """Leave the triangles of each label on the shelf, and give the labels.

    A tile has the cubes that begin in it. Around the volume lies background, which closes surfaces.
    """
    start = tuple(at or -1 for at in tile.start)
    box = Box(start, tile.grow(1).stop)
    inside = box.clip(labels.box)
    stored = read_labels(labels, inside)
    values = np.zeros(box.shape, stored.dtype)
    values[inside.within(box)] = stored

    grid = labels.grid
    affine = LPS @ (grid.to_itk @ grid.affine)[:3]
    found = []
    for value, bounds in _bounds_by_value(values).items():
        around = bounds.grow(1).clip(Box.whole(box.shape))
        mask = values[around.slices] == value
        if not mask.all():
            triangles = _triangles_of(mask, np.add(box.start, around.start), affine)
            shelf.put(_name_of(value, tile), triangles=triangles)
            found.append(value)
    return found


def _bounds_by_value(values: np.ndarray) -> dict[int, Box]:
    runs = runs_of(values)
    present, places = np.unique(values[tuple(runs[:, :3].T)], return_inverse=True)
    low = np.full((len(present), 3), max(values.shape))
    high = np.zeros_like(low)
    np.minimum.at(low, places, runs[:, :3])
    np.maximum.at(high, places, np.column_stack([runs[:, :2] + 1, runs[:, 2] + runs[:, 3]]))
    boxes = map(Box, map(tuple, low.tolist()), map(tuple, high.tolist()))
    return dict(zip(present.tolist(), boxes, strict=True))


def _triangles_of(mask: np.ndarray, corner: np.ndarray, affine: np.ndarray) -> np.ndarray:
    from skimage.measure import marching_cubes

    vertices, faces, _, _ = marching_cubes(mask, _LEVEL)
    # Back to the middle of the edges, where the vertices of two tiles coincide exactly.
    indices = np.rint(2 * vertices) / 2 + corner
    points = sum(indices[:, [axis]] * affine[:, axis] for axis in range(3)) + affine[:, 3]
    is_mirrored = np.linalg.det(affine[:, :3]) < 0
    corners = points[faces if is_mirrored else faces[:, ::-1]]  # anticlockwise from outside
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0])
    lengths = np.linalg.norm(normals, axis=1, keepdims=True)
    triangles = np.zeros(len(faces), _TRIANGLE)
    triangles["corners"] = corners
    triangles["normal"] = normals / np.where(lengths, lengths, 1)
    return triangles


def _write_mesh(shelf: Shelf, item: tuple[int, list[Box], Path]) -> None:
    value, tiles, path = item
    path.parent.mkdir(parents=True, exist_ok=True)
    with appearing_whole(path) as temporary, temporary.open("wb") as file:
        file.write(_HEADER + bytes(4))
        count = 0
        for tile in tiles:
            [triangles] = shelf.get(_name_of(value, tile), "triangles")
            file.write(triangles.tobytes())
            count += len(triangles)
        file.seek(len(_HEADER))
        file.write(count.to_bytes(4, "little"))
