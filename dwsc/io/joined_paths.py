"""Paths such as `ct.nii.gz+pet.nii.gz`, which name several files as the channels of one scan."""

import os
from pathlib import Path

from dwsc.base.locations import is_remote, locate

JOINER = "+"


def parts_of(given: str | Path, folder: Path = Path()) -> list[Path]:
    """The paths that `given` joins, each counted from `folder`. An ordinary path gives itself.

    A plus sign may also belong to a name, so a path that exists is never split.
    """
    pieces = str(given).split(JOINER)
    if len(pieces) > 1:
        parts = _existing_parts(pieces, folder)
        if parts and len(parts) > 1:
            return parts
        if not parts and all(pieces) and _exists(locate(pieces[0], folder)):
            # Whoever opens these will name the one that is missing.
            return [locate(piece, folder) for piece in pieces]
    return [locate(given, folder)]


def locate_scan(given: str | Path, folder: Path = Path()) -> Path:
    """As `locate`, for a scan that may be joined. Joined parts are made absolute.

    Putting a folder in front of the whole path would move only its first part.
    """
    parts = parts_of(given, folder)
    if len(parts) == 1:
        return parts[0]
    return locate(JOINER.join(str(part.absolute()) for part in parts))


def _existing_parts(pieces: list[str], folder: Path) -> list[Path] | None:
    """The pieces, grouped into paths that are all there, or None if that cannot be done."""
    if not pieces:
        return []
    if not pieces[0]:  # an empty path would be the folder itself
        return None
    heads = {
        count: locate(JOINER.join(pieces[:count]), folder) for count in range(1, len(pieces) + 1)
    }
    existing = [count for count in reversed(heads) if _exists(heads[count])]
    # Any path into an HDF5 file may name a dataset, so there the shortest is tried first.
    datasets = [count for count in heads if _leads_into_a_file(heads[count])]
    for count in existing + datasets:
        rest = _existing_parts(pieces[count:], folder)
        if rest is not None:
            return [heads[count], *rest]
    return None


def _exists(path: Path) -> bool:
    # Many joined names are too long for one file's, at which `Path.exists` raises an error.
    return path.exists() if is_remote(path) else os.path.exists(path)  # noqa: PTH110


def _leads_into_a_file(path: Path) -> bool:
    return not is_remote(path) and any(map(os.path.isfile, path.parents))
