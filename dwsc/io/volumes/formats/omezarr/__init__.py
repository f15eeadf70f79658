"""OME-Zarr up to 0.5, and plain zarr arrays. dwsc writes 0.5."""

from dwsc.io.volumes.formats.omezarr.opening import open_file
from dwsc.io.volumes.formats.omezarr.writing import (
    VOXELS,
    begin_store,
    create_levels,
    create_voxels,
    finish_store,
)

__all__ = ["VOXELS", "begin_store", "create_levels", "create_voxels", "finish_store", "open_file"]
