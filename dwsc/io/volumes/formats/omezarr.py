"""OME-Zarr 0.4 and 0.5, and plain zarr arrays. We write 0.5.

OME-Zarr holds no rotation or shear, so the affine goes in our own attribute. Without that attribute the
axes are taken to be in the standard orientation.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from dwsc.base.boxes import Box, Shape
from dwsc.base.checks import check_format
from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.stores import store_at
from dwsc.io.volumes.chunks import Chunks
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid, millimetres
from dwsc.io.volumes.volume import (
    SPACE,
    Colour,
    Layout,
    Volume,
    fourth_axis,
    spatial_axes,
    stored_box,
)

FORMAT_VERSION = 1
VOXELS = "0"
_COARSEST_SIDE = 128


def open_file(path: Path) -> Volume:
    with reading(path, "zarr"):
        root: Any = zarr.open(store_at(path, read_only=True), mode="r")
        attributes = dict(root.attrs)
        ours, ome = attributes.get("dwsc", {}), attributes.get("ome", attributes)
        check_format(path, "store", ours.get("format", 0), FORMAT_VERSION)
        if not ours.get("complete", True):
            raise InputError(
                f"{path} is a partial output. Run the command that began it again to finish it."
            )
        if isinstance(root, zarr.Array):
            array, scales = root, {}
        elif "multiscales" in ome:
            scales = ome["multiscales"][0]
            array = root[scales["datasets"][0]["path"]]
        else:
            raise InputError(
                f"{path} is a zarr group without an OME image. Give the path of an array in it."
            )
        stack = ours.get("stack", {})
        spatial = _spatial_axes(path, array, scales, bool(stack))
        shape, chunks = [
            (1, 1, *(sizes[i] for i in spatial))[-3:] for sizes in (array.shape, array.chunks)
        ]
        grid = (
            Grid(shape, np.array(ours["affine"]), ours["measured"])
            if ours
            else _grid(shape, scales, spatial)
        )
        names, colours = _classes(ome.get("image-label", {}))
        layout = Layout(grid, array.dtype.newbyteorder("="), names, stack, colours)
        identity = fingerprint(layout, fingerprint_files(path / array.path))
    voxels = _Voxels(Chunks.of(array), spatial, layout, str(path), path.absolute() / array.path)
    return Volume(layout, voxels.read, identity, str(path), (path,), chunks, placed=bool(ours))


def _classes(about: dict) -> tuple[dict[int, str], dict[int, Colour]]:
    properties, colours = about.get("properties") or [], about.get("colors") or []
    names = {
        int(label["label-value"]): str(label["name"]) for label in properties if "name" in label
    }
    return names, {
        int(label["label-value"]): tuple(label["rgba"][:3])
        for label in colours
        if label.get("rgba")
    }


def _spatial_axes(path: Path, array: zarr.Array, scales: dict, stacked: bool) -> list[int]:
    kinds = [
        axis.get("type", "space" if axis["name"] in SPACE else None)
        for axis in scales.get("axes", [])
    ]
    if not kinds:
        return spatial_axes(path, array.shape)
    spatial = [axis for axis, kind in enumerate(kinds) if kind == "space"][-3:]
    others = [size for axis, size in enumerate(array.shape) if axis not in spatial]
    if len(spatial) < 2 or (max(others, default=1) > 1 and not stacked):
        raise fourth_axis(path, array.shape)
    return spatial


def _grid(shape: Shape, scales: dict, spatial: list[int]) -> Grid:
    axes = [scales["axes"][axis] for axis in spatial] if "axes" in scales else [{}]
    if not all(axis.get("unit") for axis in axes):
        return Grid.bare(shape)
    step, start = np.ones(len(axes)), np.zeros(len(axes))
    for move in scales["datasets"][0]["coordinateTransformations"] + scales.get(
        "coordinateTransformations", []
    ):
        amount = np.array(move[move["type"]])[spatial]
        step, start = (
            (step * amount, start * amount) if move["type"] == "scale" else (step, start + amount)
        )
    units = [millimetres(axis["unit"]) for axis in axes]
    step, start = np.r_[step[0] * units[0], step * units][-3:], np.r_[0, start * units][-3:]
    names = ["z", *(axis["name"].lower() for axis in axes)][-3:]
    directions = STANDARD_AXES[
        :, list(map(SPACE.index, names if set(names) == set(SPACE) else SPACE))
    ]
    return Grid.from_axes(shape, directions * step, directions @ start)


@dataclass(frozen=True, eq=False)
class _Voxels:
    chunks: Chunks
    spatial: list[int]
    layout: Layout
    name: str
    folder: Path

    def read(self, box: Box) -> np.ndarray:
        if not self.folder.exists():  # its chunks would all read as empty
            raise InputError(
                f"A worker cannot see {self.name}. Put it on storage that all workers share."
            )
        stored = stored_box(box, self.spatial, self.chunks.array.shape)
        with reading(self.name, "zarr"):
            values = self.chunks.read(stored)
        return np.asarray(values, self.layout.dtype).reshape(*self.layout.leading, *box.shape)


def begin_store(path: Path, layout: Layout, record: dict[str, Any]) -> zarr.Group:
    """Write a root with `record` in our attribute, over any other. It is no OME image until `finish_store`."""
    ours = {"format": FORMAT_VERSION, "complete": False, **record}
    ours |= {"affine": layout.grid.affine.tolist(), "measured": layout.grid.measured}
    if layout.stack:
        ours["stack"] = layout.stack
    metadata = zarr.core.group.GroupMetadata(attributes={"dwsc": ours})
    root = zarr.Group(zarr.AsyncGroup(metadata, zarr.storage.StorePath(store_at(path))))
    return root.update_attributes({})


def create_voxels(root: zarr.Group, layout: Layout, chunks: Shape) -> zarr.Array:
    return root.create_array(
        VOXELS,
        shape=(*layout.leading, *layout.grid.shape),
        chunks=(*(min(size, 10) for size in layout.leading), *chunks),
        dtype=layout.dtype,
        compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
        dimension_names=layout.dimensions,
    )


def create_levels(path: Path, voxels: zarr.Array) -> list[zarr.Array]:
    """Empty arrays "1", "2" and so on, each half the size of the last, down to one that a viewer loads at a glance."""
    levels: list[zarr.Array] = []
    shape = voxels.shape
    while not levels or max(shape) > _COARSEST_SIDE:
        shape = tuple(-(-size // 2) for size in shape)
        settings: dict[str, Any] = {
            "chunks": tuple(min(size, _COARSEST_SIDE) for size in shape),
            "overwrite": True,
        }
        settings |= {
            "compressors": voxels.compressors,
            "dimension_names": SPACE,
            "config": {"write_empty_chunks": True},
        }
        levels.append(
            zarr.create_array(
                store_at(path),
                name=str(len(levels) + 1),
                shape=shape,
                dtype=voxels.dtype,
                **settings,
            )
        )
    return levels


def finish_store(
    root: zarr.Group, layout: Layout | None, levels: int, record: dict[str, Any]
) -> None:
    """Make the store a complete OME image or, without a `layout`, a partial output again."""
    ours: Any = root.attrs["dwsc"]
    image = {"ome": _ome(layout, levels)} if layout else {}
    root.attrs.put({"dwsc": {**ours, **record, "complete": layout is not None}, **image})


def _ome(layout: Layout, levels: int) -> dict[str, Any]:
    grid, leading = layout.grid, len(layout.leading)
    unit = {"unit": "millimeter"} if grid.measured else {}
    axes = [{"name": name, "type": "channel"} for name in layout.dimensions[:leading]]
    axes += [{"name": name, "type": "space", **unit} for name in SPACE]
    start = np.linalg.solve(grid.directions, grid.affine[:3, 3])
    datasets = [
        {
            "path": str(level),
            "coordinateTransformations": [
                {"type": "scale", "scale": [1.0] * leading + (grid.spacing * 2**level).tolist()},
                {"type": "translation", "translation": [0.0] * leading + start.tolist()},
            ],
        }
        for level in range(levels)
    ]
    ome: dict[str, Any] = {"version": "0.5", "multiscales": [{"axes": axes, "datasets": datasets}]}
    if layout.names:
        ome["image-label"] = {
            "properties": [
                {"label-value": value, "name": name} for value, name in layout.names.items()
            ],
            "colors": [
                {"label-value": value, "rgba": [*layout.colour_of(value), 255]}
                for value in layout.names
            ],
        }
    return ome
