"""Which module writes a single file, and what that format can hold."""

import math
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.io.labels.values import with_every_class_named
from dwsc.io.volumes.endings import KINDS, ZARR, ending_of, module_of
from dwsc.io.volumes.volume import CHANNEL_AXIS, Layout, Volume, converted

_MAX_DICOM_VOXELS = 2**31
_MAX_EXACT_FLOAT = 2**53


class _Writer(NamedTuple):
    """A `function` of a `module` in `formats`.

    A picture holds one plane with one of these numbers of `picture_channels`, and its module has a
    function to `prepare` the values.
    """

    module: str
    function: str = "write_file"
    labels_only: bool = False
    lossy: bool = False
    picture_channels: tuple[int, ...] = ()
    prepare: str = ""


_PNG = _Writer("pictures", "write_png", picture_channels=(1, 2, 3, 4), prepare="storable_as_png")
_JPEG = _Writer(
    "pictures", "write_jpeg", lossy=True, picture_channels=(1, 3), prepare="storable_as_jpeg"
)
_WRITERS = {
    **dict.fromkeys([".nii.gz", ".nii"], _Writer("nifti")),
    ".nrrd": _Writer("nrrd"),
    ".seg.nrrd": _Writer("nrrd", "write_segmentation", labels_only=True),
    **dict.fromkeys([".tif", ".tiff", ".ome.tif", ".ome.tiff"], _Writer("tiff")),
    ".png": _PNG,
    **dict.fromkeys([".jpg", ".jpeg"], _JPEG),
    **dict.fromkeys([".seg.dcm", ".dcm"], _Writer("dicom.seg", labels_only=True)),
    ".rtstruct.dcm": _Writer("dicom.rtstruct", labels_only=True),
}


def output_suffix(path: Path) -> str:
    """The ending of `path`, which must be one that dwsc writes."""
    if (ending := ending_of(path)) in (*_WRITERS, ZARR):
        return ending
    raise InputError(
        f"{path} is not a kind of volume that dwsc writes. "
        f"Use a name that ends in {', '.join(_WRITERS)} or {ZARR}."
    )


def check_storable(path: Path, layout: Layout, inputs: Iterable[Path]) -> None:
    """Refuse, before anything is computed, what the format of `path` cannot hold."""
    suffix = output_suffix(path)
    if suffix == ZARR:
        return
    writer = _WRITERS[suffix]
    if layout.stack and writer.labels_only:
        raise InputError(
            f"{path} cannot hold several numbers a voxel. End its name in {ZARR} or .nii.gz."
        )
    if writer.picture_channels:
        _check_picture(path, layout, writer)
    if KINDS[suffix] == "dicom":
        if math.prod(layout.grid.shape) > _MAX_DICOM_VOXELS:
            raise InputError(
                f"{path} would have over 2^31 voxels, the limit for DICOM labels. "
                "Write another format."
            )
        module_of("dicom.writing").check_source(path, inputs)


def _check_picture(path: Path, layout: Layout, writer: _Writer) -> None:
    if layout.grid.shape[0] > 1:
        raise InputError(
            f"{path} can hold one plane, but the volume has {layout.grid.shape[0]}. "
            "End its name in .tif."
        )
    is_scan = not layout.stack or CHANNEL_AXIS in layout.stack
    if not is_scan or len(layout.channels) not in writer.picture_channels:
        raise InputError(
            f"{path} cannot hold these {math.prod(layout.leading)} numbers a pixel. "
            "End its name in .tif."
        )
    if writer.lossy and layout.names:
        raise InputError(
            f"{path} cannot hold labels, whose values JPEG would change. "
            "End its name in .png or .tif."
        )


def storable(volume: Volume, path: Path) -> Volume:
    """The volume as it will read back from `path`."""
    writer = _WRITERS[output_suffix(path)]
    dtype = volume.layout.dtype
    if writer.labels_only:
        return with_every_class_named(volume)
    if writer.prepare:
        return getattr(module_of(writer.module), writer.prepare)(volume, path)
    if dtype == np.bool_:
        return converted(volume, np.uint8)
    if writer.module == "tiff" and dtype.kind in "iu" and dtype.itemsize == 8:
        # OME has no 64-bit integers.
        return converted(replace(volume, read=partial(_read_exact, volume, path)), np.float64)
    return converted(volume, np.float32) if dtype == np.float16 else volume


def _read_exact(volume: Volume, path: Path, box: Box) -> np.ndarray:
    values = volume.read(box)
    if max(int(values.max()), -int(values.min())) > _MAX_EXACT_FLOAT:
        raise InputError(f"{path} cannot hold integers beyond 2^53. End its name in {ZARR}.")
    return values


def write_file(volume: Volume, path: Path, suffix: str, stamp: str) -> None:
    """Write a `storable` volume in the format of `suffix`, with the `stamp` to know it again by."""
    writer = _WRITERS[suffix]
    getattr(module_of(writer.module), writer.function)(volume, path, stamp)
