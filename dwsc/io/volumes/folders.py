"""Which kind of volume is at a path. Hidden files are never looked at."""

import os
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path

from natsort import natsorted, ns

from dwsc.base.errors import InputError, reading
from dwsc.base.locations import is_remote
from dwsc.io.volumes.endings import KINDS, kind_of, module_of, stem_of, suffix_of

_STORE_MARKS = ("zarr.json", ".zgroup", ".zarray")
_MOST_FOLDERS_NEAR = 300


def is_store(path: Path) -> bool:
    return any((path / name).is_file() for name in _STORE_MARKS)


def is_dicom(path: Path) -> bool:
    """By its content, as scanners name files freely. Some leave out the preamble, and begin with the first tag."""
    if (
        is_remote(path)
        or not path.is_file()
        or path.name.upper() == "DICOMDIR"
        or kind_of(path) not in (None, "dicom")
    ):
        return False
    with reading(path, "DICOM"), path.open("rb") as file:
        start = file.read(132)
    first_tags = (
        b"\2\0\0\0",
        b"\x08\0\0\0",
        b"\x08\0\5\0",
        b"\x08\0\x08\0",
        b"\x08\0\x12\0",
        b"\x08\0\x16\0",
    )
    return start[128:] == b"DICM" or (
        start.startswith(first_tags) and path.suffix not in (".raw", ".img")
    )


def visible_entries(folder: Path) -> list[Path]:
    with reading(folder, "a folder"):
        return sorted((path for path in folder.iterdir() if not path.name.startswith(".")), key=str)


def dicom_files(folder: Path, nested: bool = True) -> Iterator[Path]:
    entries = visible_entries(folder)
    yield from filter(is_dicom, entries)
    for entry in entries if nested else ():
        if (
            entry.is_dir()
            and not is_store(entry)
            and not folder.resolve().is_relative_to(entry.resolve())
        ):
            yield from dicom_files(entry)


def dicom_folders_near(folder: Path) -> Iterator[Path]:
    """The folder, those below it, and those below its parent, the nearest first and only so many."""

    def below(top: Path, but: Path | None = None) -> Iterator[Path]:
        waiting = [top]
        for place in waiting:
            if os.access(place, os.R_OK | os.X_OK) and not is_store(place):
                yield place
                waiting += [
                    entry for entry in visible_entries(place) if entry.is_dir() and entry != but
                ]

    yield from islice(below(folder), _MOST_FOLDERS_NEAR)
    if folder.parent != folder.parent.parent:
        yield from islice(below(folder.parent, but=folder), _MOST_FOLDERS_NEAR)


def named_files(folder: Path) -> list[Path]:
    """The volumes in a folder that are known by their endings, with slice_9 before slice_10."""
    named = [path for path in visible_entries(folder) if kind_of(path) not in (None, "dicom")]
    return natsorted(named, key=stem_of, alg=ns.IGNORECASE)


def kind_at(path: Path) -> str:
    """One of the `endings.KINDS`, "dataset" for a path into an HDF5 file, or for a folder "slices" or "masks"."""
    if not path.exists():
        if any(kind_of(parent) == "hdf5" and parent.is_file() for parent in path.parents):
            return "dataset"
        raise InputError(f"{path} does not exist. Check the path.")
    if is_remote(path) and not path.is_dir():
        raise InputError(
            f"{path} is a single file, but only zarr stores are read from URLs. Download it first."
        )
    if not path.is_dir():
        return "dicom" if is_dicom(path) else KINDS[suffix_of(path)]
    if kind := kind_of_folder(path):
        return kind
    raise InputError(
        f"{path} holds no DICOM series, TIFF slices, zarr store or files of volumes. Check the path. Scans in a "
        f"folder each are segmented by a pattern, as {path / '*' / 'image.nii.gz'}, and scored one by one."
    )


def kind_of_folder(folder: Path) -> str | None:
    if is_store(folder) or kind_of(folder) == "omezarr":
        return "omezarr"
    if is_remote(folder):
        return None
    named = named_files(folder)
    if are_slices(named):
        return "slices"
    return "dicom" if any(dicom_files(folder)) else "masks" if named else None


def are_slices(files: list[Path]) -> bool:
    return (
        bool(files)
        and not is_remote(files[0])
        and all(kind_of(file) == "tiff" for file in files)
        and module_of("tiff").is_slice(files[0])
    )


def by_stem(paths: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in paths:
        if found.setdefault(stem_of(path), path) != path:
            raise InputError(
                f"{path} and {found[stem_of(path)]} have the same name. Keep one of them."
            )
    return found
