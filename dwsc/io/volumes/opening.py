"""Which module reads a path. Each is imported only when a file needs it."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import is_location, locate
from dwsc.base.options import check_options
from dwsc.io.labels.alignment import aligned
from dwsc.io.labels.classes import Classes, only
from dwsc.io.labels.masks import open_masks
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes import folders
from dwsc.io.volumes.decoding import MEMORY_BYTES
from dwsc.io.volumes.endings import kind_of, module_of
from dwsc.io.volumes.geometry import parse_spacing
from dwsc.io.volumes.volume import CHANNEL_AXIS, Volume


def open_any(source: Any, voxel_size: Any = None, series: str | None = None) -> Volume:
    """The volume in a file, a folder or an array.

    `voxel_size` serves one that stores no spacing, and `series` picks among those of a DICOM study.
    """
    if isinstance(source, Volume):
        volume = source
    elif path := _path_of(source):
        volume = _open_path(path, series)
    else:
        from dwsc.io.volumes.arrays import volume_of_array

        volume = volume_of_array(source)
    if voxel_size is None or volume.grid.measured:
        return volume
    grid = volume.grid.with_spacing(parse_spacing(voxel_size, "--voxel-size"))
    structures = volume.structures and replace(volume.structures, grid=grid, placed=False)
    layout = replace(volume.layout, grid=grid)
    return replace(
        volume,
        layout=layout,
        identity=fingerprint(volume, layout),
        placed=False,
        structures=structures,
    )


def as_scan(source: Any, voxel_size: Any = None, series: str | None = None) -> Volume:
    """As `open_any`, for a scan. If it has several channels, its `read` gives (c, z, y, x)."""
    volume = open_any(source, voxel_size, series)
    if volume.layout.stack and CHANNEL_AXIS not in volume.layout.stack:
        raise InputError(f"{volume.name} holds features or probabilities. Give a scan.")
    return volume


def as_volume(source: Any, voxel_size: Any = None, series: str | None = None) -> Volume:
    """As `open_any`, for a volume with one number a voxel."""
    volume = open_any(source, voxel_size, series)
    if volume.layout.stack:
        raise InputError(f"{volume.name} holds several numbers a voxel. Give a scan or its labels.")
    return volume


def open_labels(source: Any, scan: Volume, voxel_size: Any = None) -> Volume:
    """The labels of `scan`, which may need its grid to be drawn on. They are not yet aligned with it."""
    path = _path_of(source)
    kind = path and folders.kind_at(path)
    if path and kind == "dicom":
        return module_of("dicom.opening").open_labels(path, scan)
    if path and kind == "masks":
        return _open_masks(path, scan, voxel_size)
    return as_volume(source, voxel_size)


def open_pair(
    scan: Any, labels: Any, voxel_size: Any = None, series: str | None = None
) -> tuple[Volume, Volume]:
    """A scan and its labels. In a DICOM study, the scan is the series that the labels refer to."""
    paths = _path_of(scan), _path_of(labels)
    if all(path and folders.kind_at(path) == "dicom" for path in paths):
        scan = module_of("dicom.opening").open_scan(paths[0], series, labels=paths[1])
    volume = as_scan(scan, voxel_size, series)
    return volume, open_labels(labels, volume, voxel_size)


def open_chosen(
    source: Any,
    voxel_size: Any,
    series: str | None,
    reference: Any,
    classes: Classes,
    settings: Matching,
) -> Volume:
    """Any volume or, with the other options, some `classes` of labels on the grid of the scan `reference`."""
    check_options(settings)
    if reference is None:
        scan, volume = None, open_any(source, voxel_size, series)
    else:
        scan, volume = open_pair(reference, source, voxel_size, series)
    if classes is not None or settings.alias or settings.overlaps != "refuse":
        volume = only(volume, classes, settings)
    if volume.structures:
        volume.read(volume.box.along(0, 0, 1))  # so that overlaps are refused now
    return replace(aligned(volume, scan), paths=scan.paths + volume.paths) if scan else volume


@contextmanager
def reading_ahead(path: Path) -> Iterator[None]:
    """Unpack a compressed file on another core while the block loads its libraries, which takes about as long."""
    leaving = threading.Event()

    def hold(volume: Volume) -> None:
        with suppress(InputError):
            volume.read(Box.whole((1, 1, 1)))
        leaving.wait()

    with suppress(InputError):  # the block will open it too, and say what is wrong
        if kind_of(path) in ("nifti", "nrrd", "metaimage"):
            volume = open_any(path)
            if volume.box.size * volume.layout.dtype.itemsize <= MEMORY_BYTES:
                threading.Thread(target=hold, args=[volume], daemon=True).start()
    try:
        yield
    finally:
        leaving.set()


def _path_of(source: Any) -> Path | None:
    return locate(source) if is_location(source) else None


def _open_path(path: Path, series: str | None) -> Volume:
    match kind := folders.kind_at(path):
        case "dicom":
            return module_of("dicom.opening").open_scan(path, series)
        case "slices":
            return module_of("slices").open_folder(path)
        case "masks":
            return _open_masks(path, None, None)
        case "dataset":
            file = next(parent for parent in path.parents if kind_of(parent) == "hdf5")
            return module_of("hdf5").open_file(file, path.relative_to(file).as_posix())
    return module_of(kind).open_file(path)


def _open_masks(folder: Path, scan: Volume | None, voxel_size: Any) -> Volume:
    """A scan that lies among its masks is not one of them."""
    own = {path.resolve() for path in scan.paths} if scan else ()
    files = folders.by_stem(
        [path for path in folders.named_files(folder) if path.resolve() not in own]
    )
    if not files:
        raise InputError(f"{folder} holds no masks, only the scan. Give the path of its labels.")
    return open_masks(
        folder, {name: as_volume(path, voxel_size) for name, path in files.items()}, scan
    )
