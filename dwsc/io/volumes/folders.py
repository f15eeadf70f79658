"""Which kind of volume is at a path. Hidden files are never looked at."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from natsort import natsorted, ns

from dwsc.base.errors import InputError, reading
from dwsc.base.locations import is_remote
from dwsc.io.volumes.endings import KINDS, STROKES, kind_of, module_of, stem_of, suffix_of

_STORE_MARKS = ("zarr.json", ".zgroup", ".zarray")
_IMAGE_KINDS = ("tiff", "pictures")
_MAX_FOLDERS_NEAR = 300
_PREAMBLE_BYTES = 128
#: The group and element, little-endian, with which a DICOM file without a preamble may begin.
_FIRST_TAGS = (
    b"\x02\x00\x00\x00",
    b"\x08\x00\x00\x00",
    b"\x08\x00\x05\x00",
    b"\x08\x00\x08\x00",
    b"\x08\x00\x12\x00",
    b"\x08\x00\x16\x00",
)


def is_store(path: Path) -> bool:
    """Whether `path` is a zarr group or array."""
    return any((path / name).is_file() for name in _STORE_MARKS)


def is_dicom(path: Path) -> bool:
    """Whether a file is DICOM, by its content, as scanners name files freely."""
    if is_remote(path) or not path.is_file():
        return False
    if path.name.upper() == "DICOMDIR" or kind_of(path) not in (None, "dicom"):
        return False
    with reading(path, "DICOM"), path.open("rb") as file:
        start = file.read(_PREAMBLE_BYTES + len(b"DICM"))
    if start[_PREAMBLE_BYTES:] == b"DICM":
        return True
    # Bare voxels may begin with any bytes.
    return start.startswith(_FIRST_TAGS) and path.suffix not in (".raw", ".img")


def visible_entries(folder: Path) -> list[Path]:
    with reading(folder, "a folder"):
        return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=str)


def dicom_files(folder: Path, nested: bool = True) -> Iterator[Path]:
    """The DICOM files in a folder and, if `nested`, then those below it."""
    entries = visible_entries(folder)
    yield from filter(is_dicom, entries)
    if not nested:
        return
    for entry in filter(Path.is_dir, entries):
        links_upwards = folder.resolve().is_relative_to(entry.resolve())
        if not links_upwards and not is_store(entry):
            yield from dicom_files(entry)


def dicom_folders_near(folder: Path) -> Iterator[Path]:
    """The folder, those below it, and those below its parent: the nearest first, and not many."""
    yield from islice(_folders_below(folder), _MAX_FOLDERS_NEAR)
    parent_is_root = folder.parent == folder.parent.parent
    if not parent_is_root:
        yield from islice(_folders_below(folder.parent, but=folder), _MAX_FOLDERS_NEAR)


def _folders_below(top: Path, but: Path | None = None) -> Iterator[Path]:
    waiting = [top]
    for place in waiting:
        if os.access(place, os.R_OK | os.X_OK) and not is_store(place):
            yield place
            waiting += [item for item in visible_entries(place) if item.is_dir() and item != but]


def named_files(folder: Path) -> list[Path]:
    """The volumes in a folder that are known by their endings, with slice_9 before slice_10.

    Pictures that lie beside volumes or DICOM files are previews, and are left out. So are strokes.
    """
    named = [path for path in visible_entries(folder) if kind_of(path) not in (None, "dicom")]
    named = [path for path in named if not path.name.endswith(STROKES)]
    named = natsorted(named, key=stem_of, alg=ns.IGNORECASE)
    others = [path for path in named if kind_of(path) != "pictures"]
    if len(others) == len(named) or is_remote(folder):
        return named
    has_volumes = bool(others) and not are_slices(others)
    return others if has_volumes or any(dicom_files(folder)) else named


def kind_at(path: Path) -> str:
    """What is at `path`, which must be a volume.

    That is one of the `endings.KINDS`, "dataset" for a path into an HDF5 file, or what
    `kind_of_folder` says.
    """
    if is_remote(path) and is_store(path):  # a web server may deny that the folder exists
        return "omezarr"
    if not path.exists():
        if any(kind_of(parent) == "hdf5" and parent.is_file() for parent in path.parents):
            return "dataset"
        raise InputError(f"{path} does not exist. Check the path.")
    if is_remote(path) and not path.is_dir():
        raise InputError(
            f"{path} is a single file, but only zarr stores are read from URLs. Download it first."
        )
    if path.name.upper() == "DICOMDIR" and path.is_file():
        raise InputError(f"{path} only lists DICOM files. Give the folder that holds it.")
    if not path.is_dir():
        return "dicom" if is_dicom(path) else KINDS[suffix_of(path)]
    if kind := kind_of_folder(path):
        return kind
    raise InputError(
        f"{path} holds no DICOM series, slices, zarr store or files of volumes. Check the path. "
        f"Scans in a folder each are segmented by a pattern, as {path / '*' / 'image.nii.gz'}, "
        "and scored one by one."
    )


def kind_of_folder(folder: Path) -> str | None:
    """One of "omezarr", "slices", "dicom" and "masks", or None if the folder holds no volume."""
    if is_store(folder) or kind_of(folder) == "omezarr":
        return "omezarr"
    if is_remote(folder):
        return None
    named = named_files(folder)
    if are_slices(named):
        return "slices"
    if any(dicom_files(folder)):
        return "dicom"
    return "masks" if named else None


def are_slices(files: list[Path]) -> bool:
    """Whether the files could be the slices of one stack, as each is a 2-D image.

    Only the first that can be read is opened. Whoever opens the others hears what is wrong.
    """
    if not files or is_remote(files[0]) or any(kind_of(file) not in _IMAGE_KINDS for file in files):
        return False
    for file in files:
        try:
            return kind_of(file) == "pictures" or module_of("tiff").is_slice(file)
        except InputError:
            continue
    return False


def by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    """The paths by `stem_of`, which must tell them apart."""
    found: dict[str, Path] = {}
    for path in paths:
        first = found.setdefault(stem_of(path), path)
        if first != path:
            raise InputError(f"{path} and {first} have the same name. Keep one of them.")
    return found
