"""Which module reads or writes a path. Each is imported only when a file needs it."""

import os
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.errors import InputError
from dwsc.fingerprints import fingerprint
from dwsc.io.geometry import parse_spacing
from dwsc.io.volume import Volume
from dwsc.locations import is_location, is_remote, locate

ZARR = ".zarr"
_MODULES = {".nii.gz": "nifti", ".nii": "nifti", ZARR: "omezarr"}


def suffix_of(path: Path) -> str:
    """The known ending of `path`, in lower case."""
    for suffix in _MODULES:
        if path.name.lower().endswith(suffix):
            return suffix
    raise InputError(f"{path} is not a known kind of volume. Use a name that ends in {', '.join(_MODULES)}.")


def format_of(suffix: str) -> Any:
    """A module with `open_file(path)` and, for single files, `write_file(volume, path, stamp)`."""
    return import_module(f"dwsc.io.{_MODULES[suffix]}")


def open_any(source: Any, voxel_size: Any = None) -> Volume:
    """The volume in a file, a store or an array. `voxel_size` serves one that stores no spacing."""
    if isinstance(source, Volume):
        volume = source
    elif is_location(source):
        path = locate(source)
        if not path.exists():
            raise InputError(f"{path} does not exist. Check the path.")
        if is_remote(path) and not path.is_dir():
            raise InputError(f"{path} is a single file, but only zarr stores are read from URLs. Download it first.")
        volume = format_of(ZARR if path.is_dir() else suffix_of(path)).open_file(path)
    else:
        from dwsc.io.arrays import volume_of_array

        volume = volume_of_array(source)
    if voxel_size is None or volume.grid.measured:
        return volume
    layout = replace(volume.layout, grid=volume.grid.with_spacing(parse_spacing(voxel_size, "--voxel-size")))
    return replace(volume, layout=layout, identity=fingerprint(volume, layout))


def as_volume(source: Any, voxel_size: Any = None) -> Volume:
    """As `open_any`, for a volume with one number a voxel."""
    volume = open_any(source, voxel_size)
    if volume.layout.stack:
        raise InputError(f"{volume.name} holds several numbers a voxel. Give a scan or its labels.")
    return volume


def describe_volume(volume: Volume) -> dict[str, Any]:
    grid, layout = volume.grid, volume.layout
    facts: dict[str, Any] = {
        "kind": "volume",
        "shape": [*layout.leading, *grid.shape],
        "dtype": str(layout.dtype),
    }
    if grid.measured:
        facts |= {"spacing": np.round(grid.spacing, 9).tolist(), "orientation": grid.axis_codes()}
        facts |= {"affine": np.round(grid.affine, 9).tolist()}
    return facts | ({"names": layout.names} if layout.names else {})


def stem_of(path: Path) -> str:
    """The name of a volume without its ending."""
    return path.name[: -len(suffix_of(path))].removesuffix(".ome") if is_named_as_volume(path) else path.name


def volumes_in(folder: Path) -> dict[str, Path]:
    """The volumes directly in a folder, by `stem_of`. Empty if `folder` is itself a volume."""
    if not folder.is_dir() or is_named_as_volume(folder):
        return {}
    found: dict[str, Path] = {}
    for path in sorted(folder.iterdir()):
        if is_named_as_volume(path) and not path.name.startswith(".") and found.setdefault(stem_of(path), path) != path:
            raise InputError(f"{path} and {found[stem_of(path)]} have the same name. Keep one of them.")
    return found


def is_named_as_volume(path: Path) -> bool:
    return path.name.lower().endswith(tuple(_MODULES))


def _normal(path: Path) -> Path:
    return path if is_remote(path) else Path(os.path.normpath(path.absolute()))


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """A relative name for each volume: its stem, after as many of its folders as tell equal stems apart.

    >>> distinct_stems([Path("a/1/ct.nii"), Path("a/2/ct.nii"), Path("a/mr.zarr")])
    ['1/ct', '2/ct', 'mr']
    """
    full = [(*path.parent.parts[1:], stem_of(path)) for path in map(_normal, paths)]
    names: dict[int, str] = {}
    for depth in range(1, max(map(len, full)) + 1):
        tails = ["/".join(parts[-depth:]) for parts in full]
        counts = Counter(map(str.casefold, tails))
        names = {i: tail for i, tail in enumerate(tails) if counts[tail.casefold()] == 1} | names
    if twins := [str(path) for i, path in enumerate(paths) if i not in names]:
        raise InputError(f"{' and '.join(twins[:2])} would share one result. Rename one, or give it once.")
    return [names[i] for i in range(len(paths))]
