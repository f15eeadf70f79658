"""The steps in which a store is made. It is an OME image only after the last."""

import json
import math
from pathlib import Path

import zarr
from zarr.codecs import BloscCodec, Crc32cCodec

from dwsc.base.boxes import Shape
from dwsc.io.stores import store_at, write_whole
from dwsc.io.volumes.formats.omezarr.metadata import Attributes, ome_attribute, own_attribute
from dwsc.io.volumes.volume import SPACE, Layout

#: The path of the finest level in a store.
VOXELS = "0"
_COARSEST_SIDE = 128
_CHANNELS_A_CHUNK = 10


def begin_store(path: Path, layout: Layout, record: Attributes) -> zarr.Group:
    """Write the root of a partial output, with `record` in dwsc's attribute.

    It takes the place of any other root in one step. zarr itself would first empty the folder.
    """
    ours = {"complete": False, **record, **own_attribute(layout)}
    root = {"zarr_format": 3, "node_type": "group", "attributes": {"dwsc": ours}}
    write_whole(path / "zarr.json", json.dumps(root).encode())
    return zarr.open_group(store_at(path), mode="r+", zarr_format=3)


def create_voxels(root: zarr.Group, layout: Layout, chunks: Shape) -> zarr.Array:
    """The empty array of the finest level, in chunks of this (z, y, x) shape."""
    return root.create_array(
        VOXELS,
        shape=(*layout.leading, *layout.grid.shape),
        chunks=(*(min(size, _CHANNELS_A_CHUNK) for size in layout.leading), *chunks),
        dtype=layout.dtype,
        compressors=[BloscCodec(cname="lz4", shuffle="shuffle"), Crc32cCodec()],
        dimension_names=layout.dimensions,
    )


def create_levels(path: Path, voxels: zarr.Array) -> list[zarr.Array]:
    """Empty arrays "1", "2" and so on, each half the last, until a viewer loads one at a glance."""
    levels: list[zarr.Array] = []
    shape = voxels.shape
    # The chunks of a 2-D image are wider, so that they are no more than those of its finest level.
    sides = [max(side, _COARSEST_SIDE) for side in voxels.chunks]
    while not levels or max(shape) > _COARSEST_SIDE:
        shape = tuple(math.ceil(size / 2) for size in shape)
        level = zarr.create_array(
            store_at(path),
            name=str(len(levels) + 1),
            shape=shape,
            dtype=voxels.dtype,
            chunks=tuple(map(min, shape, sides)),
            compressors=voxels.compressors,
            dimension_names=SPACE,
            config={"write_empty_chunks": True},
            overwrite=True,
        )
        levels.append(level)
    return levels


def finish_store(root: zarr.Group, layout: Layout | None, levels: int, record: Attributes) -> None:
    """Make the store a complete OME image or, without a `layout`, a partial output again."""
    attributes: Attributes = root.attrs.asdict()
    ours = {**attributes["dwsc"], **record, "complete": layout is not None}
    image = {"ome": ome_attribute(layout, levels)} if layout else {}
    root.attrs.put({"dwsc": ours, **image})
