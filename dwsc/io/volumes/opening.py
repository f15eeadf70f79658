"""Opening whatever a user gives as a volume. A format's module is imported when it is needed."""

import logging
import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import is_location, locate
from dwsc.base.options import check_options
from dwsc.io.joined_paths import JOINER, parts_of
from dwsc.io.labels.alignment import aligned
from dwsc.io.labels.classes import only
from dwsc.io.labels.colours import is_colour_picture, is_jpeg, labels_of_picture, mask_of_jpeg
from dwsc.io.labels.masks import open_masks
from dwsc.io.labels.names import Classes
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes import folders
from dwsc.io.volumes.access.decoding import MEMORY_BYTES
from dwsc.io.volumes.channels import (
    Channels,
    check_is_scan,
    choose_channels,
    join_channels,
    without_alpha,
)
from dwsc.io.volumes.endings import kind_of, module_of
from dwsc.io.volumes.volume import CHANNEL_AXIS, Volume

if TYPE_CHECKING:
    import xarray
    from numpy.typing import ArrayLike

log = logging.getLogger(__name__)

#: A path, a URL or an array, or a list of those to join as channels.
Source: TypeAlias = "str | os.PathLike[str] | Volume | ArrayLike | Sequence[Source]"
#: One length or three (z, y, x) in mm, or text with a unit, such as "5um".
VoxelSize: TypeAlias = "float | str | ArrayLike | None"


def open_volume(
    source: Source,
    voxel_size: VoxelSize = None,
    *,
    channels: Channels = None,
    series: str | None = None,
    reference: "Source | None" = None,
    classes: Classes = None,
    alias: Sequence[str] = (),
    overlaps: str = "refuse",
) -> "xarray.DataArray":
    """Open a scan or its labels, from a file, a folder or an array, as a lazy DataArray.

    Parameters
    ----------
    source : path, URL, array, or a list of those
        A NumPy or Dask array has the axes (y, x), (z, y, x) or (c, z, y, x), and a DataArray names
        them so, in any order. An array in memory is copied, so it may be changed afterwards.
        A list, or a path such as "ct.nii.gz+pet.nii.gz", is joined as the channels of one scan:
        on the grid of the first, with the others interpolated linearly in patient space, and NaN
        where they do not reach.
    voxel_size : float, three floats or str, optional
        The spacing (z, y, x) of a source that stores none: in mm, or as text such as "5um".
    channels : int, str or list, optional
        The channels to keep, by name or by number from 0, as "0,2" or ["DAPI", "GFP"].
    series : str, optional
        The series of a DICOM study, by description, number or UID.
    reference : path or array, optional
        A scan on whose grid to put the labels in `source`. DICOM labels refer to it.
    classes : str or list, optional
        The label values or names to keep. The others become 0.
    alias : list of str
        Other names of a class, each as "parotid_left=Parotid_L,LtParotid".
    overlaps : {"refuse", "first", "last"}
        Which structure wins where two overlap, in the order of `classes` or else of the file.

    Returns
    -------
    xarray.DataArray
        With the dimensions (z, y, x), or (c, z, y, x) if there are several channels. A 2-D image
        has one z. The coordinates hold the geometry, which survives slicing, flipping and
        transposing. The attributes `names` and `colours` describe the classes of labels.

    Raises
    ------
    InputError
        If the source cannot be read, or files to be joined do not lie in one space.

    Examples
    --------
    >>> import numpy as np
    >>> ct, pet = np.zeros((4, 6, 8), "int16"), np.ones((4, 6, 8), "float32")
    >>> scan = open_volume([ct, pet], voxel_size=(3, 0.7, 0.7))
    >>> scan.dims, scan.shape
    (('c', 'z', 'y', 'x'), (2, 4, 6, 8))
    >>> float(open_volume(scan, channels=1).mean())
    1.0
    """
    from dwsc.io.volumes.arrays import block_shape_for, lazy_array

    matching = Matching(alias=alias, overlaps=overlaps)
    volume = open_chosen(source, voxel_size, series, reference, classes, matching, channels)
    return lazy_array(volume, block_shape_for(volume))


def open_any(
    source: Source,
    voxel_size: VoxelSize = None,
    series: str | None = None,
    channels: Channels = None,
) -> Volume:
    """The volume in a file, a folder or an array, or in several that are joined as channels.

    The parameters are those of `open_volume`.
    """
    return _open_joined(source, voxel_size, series, channels)


def as_scan(
    source: Source,
    voxel_size: VoxelSize = None,
    series: str | None = None,
    channels: Channels = None,
) -> Volume:
    """As `open_any`, for a scan. If it has several channels, its `read` gives (c, z, y, x)."""
    return _scan_in(open_any(source, voxel_size, series, channels), channels)


def as_volume(source: Source, voxel_size: VoxelSize = None, series: str | None = None) -> Volume:
    """As `open_any`, for labels or a mask, which have one number a voxel."""
    return _labels_in(open_any(source, voxel_size, series), source)


def open_labels(source: Source, scan: Volume | None, voxel_size: VoxelSize = None) -> Volume:
    """The labels of `scan`, which may need its grid to be drawn on. They are not yet aligned."""
    match _parts(source):
        case [path] if _kind_of(path) == "dicom":
            return module_of("dicom.opening").open_labels(path, scan)
        case [path] if _kind_of(path) == "masks":
            return _open_masks(locate(path), scan, voxel_size)
    return as_volume(source, voxel_size)


def open_pair(
    scan: Source,
    labels: Source,
    voxel_size: VoxelSize = None,
    series: str | None = None,
    channels: Channels = None,
) -> tuple[Volume, Volume]:
    """A scan and its labels. In a DICOM study, the scan is the series that the labels refer to."""
    dicom_labels = next((part for part in _parts(labels) if _kind_of(part) == "dicom"), None)
    joined = _open_joined(scan, voxel_size, series, channels, locate(dicom_labels))
    volume = _scan_in(joined, channels)
    return volume, open_labels(labels, volume, voxel_size)


def open_chosen(
    source: Source,
    voxel_size: VoxelSize,
    series: str | None,
    reference: "Source | None",
    classes: Classes,
    settings: Matching,
    channels: Channels = None,
) -> Volume:
    """Any volume, or some `classes` of labels on the grid of the scan `reference`."""
    check_options(settings)
    if reference is None:
        scan = None
        volume = open_any(source, voxel_size, series, channels)
    else:
        if channels is not None:
            source = open_any(source, voxel_size, channels=channels)
        scan, volume = open_pair(reference, source, voxel_size, series)
    if classes is not None or settings.alias or settings.overlaps != "refuse":
        volume = only(volume if scan else _labels_in(volume, source), classes, settings)
    if volume.structures:
        volume.read(volume.box.along(0, 0, 1))  # so that overlaps are refused now
    if scan is None:
        return volume
    return replace(aligned(volume, scan), paths=scan.paths + volume.paths)


@contextmanager
def reading_ahead(path: Path) -> Iterator[None]:
    """Unpack compressed files on other cores while the `with` block loads its libraries."""
    leaving = threading.Event()

    def hold(volume: Volume) -> None:
        with suppress(InputError):
            volume.read(Box.whole((1, 1, 1)))
        leaving.wait()  # the unpacked voxels are kept for as long as this thread lives

    with suppress(InputError):  # the block will open them too, and say what is wrong
        for part in parts_of(path):
            if kind_of(part) in ("nifti", "nrrd", "metaimage"):
                volume = open_any(part)
                if volume.nbytes <= MEMORY_BYTES:
                    threading.Thread(target=hold, args=[volume], daemon=True).start()
    try:
        yield
    finally:
        leaving.set()


def _scan_in(volume: Volume, chosen: Channels) -> Volume:
    check_is_scan(volume)
    return without_alpha(volume) if chosen is None else volume


def _labels_in(volume: Volume, source: Source) -> Volume:
    """The volume that was opened from `source`, with one number a voxel."""
    # An array that was computed from a JPEG scan still knows that file, but is exact.
    if is_location(source) and is_jpeg(volume):
        return mask_of_jpeg(volume)
    if is_colour_picture(volume):
        return labels_of_picture(volume)
    if CHANNEL_AXIS in volume.layout.stack:
        raise InputError(
            f"{volume.name} has {len(volume.layout.channels)} channels, but labels and masks have "
            "one. Check that the image comes before its labels."
        )
    if volume.layout.stack:
        raise InputError(f"{volume.name} holds several numbers a voxel. Give a scan or its labels.")
    return volume


def _parts(source: Source) -> list[Source]:
    """The paths or arrays that `source` joins, or else `source` alone."""
    if is_location(source):
        return list(parts_of(locate(source)))
    if isinstance(source, list | tuple) and source and all(map(_is_source, source)):
        return [part for item in source for part in _parts(item)]
    return [source]


def _is_source(item: object) -> bool:
    """Whether an item of a list is a volume, and not a row of a nested list of numbers."""
    return is_location(item) or isinstance(item, Volume) or getattr(item, "ndim", 0) >= 2


def _kind_of(part: Source) -> str | None:
    return folders.kind_at(locate(part)) if is_location(part) else None


def _open_joined(
    source: Source,
    voxel_size: VoxelSize,
    series: str | None,
    channels: Channels,
    dicom_labels: Path | None = None,
) -> Volume:
    parts = _parts(source)
    rules: Sequence[str | None] = [series] * len(parts)
    if isinstance(series, str) and series.count(JOINER) == len(parts) - 1:
        rules = series.split(JOINER)  # a series for each part, as in "CT+PET"
    volumes = [
        _with_spacing(_open_part(part, rule, dicom_labels), voxel_size)
        for part, rule in zip(parts, rules, strict=True)
    ]
    return choose_channels(join_channels(volumes), channels)


def _open_part(part: Source, series: str | None, dicom_labels: Path | None) -> Volume:
    if isinstance(part, Volume):
        return part
    if is_location(part):
        return _open_path(locate(part), series, dicom_labels)
    from dwsc.io.volumes.arrays import volume_of_array

    return volume_of_array(part)


def _open_path(path: Path, series: str | None, dicom_labels: Path | None) -> Volume:
    match kind := folders.kind_at(path):
        case "dicom":
            return module_of("dicom.opening").open_scan(path, series, labels=dicom_labels)
        case "slices":
            return module_of("slices").open_folder(path)
        case "masks":
            return _open_masks(path, None, None)
        case "dataset":
            file = next(parent for parent in path.parents if kind_of(parent) == "hdf5")
            return module_of("hdf5").open_file(file, path.relative_to(file).as_posix())
    return module_of(kind).open_file(path)


def _with_spacing(volume: Volume, voxel_size: VoxelSize) -> Volume:
    """The volume with this spacing, unless it has one of its own."""
    if voxel_size is None:
        return volume
    grid = volume.grid.with_voxel_size(voxel_size)
    if volume.grid.measured:
        if not grid.has_spacing_of(volume.grid):
            log.warning("%s stores another spacing than `voxel_size`, and keeps it.", volume.name)
        return volume
    layout = replace(volume.layout, grid=grid)
    return replace(
        volume,
        layout=layout,
        identity=fingerprint(volume, layout),
        placed=False,
        structures=volume.structures and replace(volume.structures, grid=grid, placed=False),
    )


def _open_masks(folder: Path, scan: Volume | None, voxel_size: VoxelSize) -> Volume:
    """A folder with a mask for each structure. A scan that lies among them is not one of them."""
    of_the_scan = {path.resolve() for path in scan.paths} if scan else set()
    files = [path for path in folders.named_files(folder) if path.resolve() not in of_the_scan]
    if not files:
        raise InputError(f"{folder} holds no masks, only the scan. Give the path of its labels.")
    masks = {name: as_volume(path, voxel_size) for name, path in folders.by_stem(files).items()}
    return open_masks(folder, masks, scan)
