"""Large scans made by repeating a real one."""

from dataclasses import replace
from functools import partial

import numpy as np
import zarr
from common import case

import dwsc
from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.io.volumes.opening import as_scan, as_volume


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
        array[block.slices] = wrapped(voxels, block)
    return path


def tiled_copy(image, voxels, path):
    """Write a scan with any channels, repeated to about so many `voxels`. Return how many."""
    scan = as_scan(image)
    sides = np.array(scan.grid.shape)
    factor = (voxels / sides.prod()) ** (1 / np.count_nonzero(sides > 1))
    shape = tuple(np.where(sides > 1, sides * factor, 1).astype(int).tolist())
    layout = replace(scan.layout, grid=replace(scan.grid, shape=shape))
    read = partial(wrapped, scan.read(scan.box))
    tiled = replace(scan, layout=layout, read=read, identity=fingerprint(scan, shape))
    dwsc.write_volume(tiled, path)
    return tiled.box.size


def wrapped(voxels, box):
    """A box of the endless repetition of `voxels`."""
    for axis, span in enumerate(box.ranges):
        voxels = voxels.take(np.arange(*span), axis - 3, mode="wrap")
    return voxels
