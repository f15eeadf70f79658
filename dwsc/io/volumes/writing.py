"""Which module writes a single file, and what that format can hold."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dwsc.base.errors import InputError
from dwsc.io.labels.values import with_every_class_named
from dwsc.io.volumes.endings import KINDS, ZARR, ending_of, module_of
from dwsc.io.volumes.volume import Layout, Volume, converted

_MOST_DICOM_VOXELS = 2**31


class _Writer(NamedTuple):
    module: str
    function: str = "write_file"
    labels_only: bool = False


_WRITERS = {
    **dict.fromkeys([".nii.gz", ".nii"], _Writer("nifti")),
    ".nrrd": _Writer("nrrd"),
    ".seg.nrrd": _Writer("nrrd", "write_segmentation", labels_only=True),
    **dict.fromkeys([".tif", ".tiff", ".ome.tif", ".ome.tiff"], _Writer("tiff")),
    **dict.fromkeys([".seg.dcm", ".dcm"], _Writer("dicom.seg", labels_only=True)),
    ".rtstruct.dcm": _Writer("dicom.rtstruct", labels_only=True),
}


def output_suffix(path: Path) -> str:
    """The ending of `path`, which must be one that dwsc writes."""
    if (ending := ending_of(path)) in (*_WRITERS, ZARR):
        return ending
    raise InputError(
        f"{path} is not a kind of volume that dwsc writes. Use a name that ends in {', '.join(_WRITERS)} or {ZARR}."
    )


def check_storable(path: Path, layout: Layout, inputs: Iterable[Path]) -> None:
    """Refuse, before anything is computed, what the format of `path` cannot hold."""
    kind = KINDS[output_suffix(path)]
    if layout.stack and kind not in ("nifti", "omezarr"):
        raise InputError(
            f"{path} cannot hold several numbers a voxel. End its name in {ZARR} or .nii.gz."
        )
    if kind == "dicom":
        if math.prod(layout.grid.shape) > _MOST_DICOM_VOXELS:
            raise InputError(
                f"{path} would have over 2^31 voxels, the limit for DICOM labels. Write another format."
            )
        module_of("dicom.writing").check_source(path, inputs)


def storable(volume: Volume, path: Path) -> Volume:
    """The volume as it will read back from `path`."""
    writer, dtype = _WRITERS[output_suffix(path)], volume.layout.dtype
    if writer.labels_only:
        return with_every_class_named(volume)
    if writer.module == "tiff" and dtype.kind in "iu" and dtype.itemsize == 8:
        return converted(volume, np.float64)
    return converted(volume, np.float32) if dtype == np.float16 else volume


def write_file(volume: Volume, path: Path, suffix: str, stamp: str) -> None:
    """Write a `storable` volume."""
    writer = _WRITERS[suffix]
    getattr(module_of(writer.module), writer.function)(volume, path, stamp)
