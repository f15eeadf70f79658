"""Large scans made by repeating a real one."""

import numpy as np
import zarr
from common import case

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.volumes.opening import as_volume


def tiled_store(name, shape, path, compressors="auto"):
    """An OME-Zarr of 128-cubes with the case's geometry, by default in zarr's codec (zstd)."""
    scan = as_volume(case(name)[0])
    voxels = scan.read(scan.box)
    dwsc.write_volume(dwsc.open_volume(scan)[:2, :2, :2], path)
    root = zarr.open_group(path)
    names = ("z", "y", "x")
    array = root.create_array(
        "0",
        shape=shape,
        chunks=(128,) * 3,
        dtype=voxels.dtype,
        compressors=compressors,
        dimension_names=names,
        overwrite=True,
    )
    for block in Box.whole(shape).split((128, 512, 512)):
        part = voxels
        for axis, span in enumerate(block.ranges):
            part = part.take(np.arange(*span), axis, mode="wrap")
        array[block.slices] = part
    return path
