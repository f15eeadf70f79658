"""Folders that hold many volumes, and the names of their results."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.locations import is_remote
from dwsc.io.volumes.endings import kind_of, module_of, stem_of
from dwsc.io.volumes.folders import (
    are_slices,
    by_stem,
    is_dicom,
    is_store,
    kind_at,
    kind_of_folder,
    named_files,
    visible_entries,
)


def volumes_in(folder: Path) -> dict[str, Path]:
    """The volumes directly in a folder, by `stem_of`. Empty if `folder` is itself a volume."""
    if not folder.is_dir() or is_store(folder) or kind_of(folder) == "omezarr":
        return {}
    named, others = (
        named_files(folder),
        [path for path in visible_entries(folder) if kind_of(path) in (None, "dicom")],
    )
    kinds = {
        path: _quietly(kind_of_folder, path)
        for path in others
        if path.is_dir() and not _holds_results(path)
    }
    dicom = [path for path in others if kinds.get(path) == "dicom" or _quietly(is_dicom, path)]
    if _quietly(are_slices, named) or (dicom and module_of("dicom.study").is_one_study(dicom)):
        return {}
    return by_stem(
        sorted(
            [
                *named,
                *dicom,
                *(path for path, kind in kinds.items() if kind in ("slices", "omezarr")),
            ]
        )
    )


def _holds_results(folder: Path) -> bool:
    return (folder / ".dwsc").exists()


def holds_several(folder: Path) -> bool:
    """Whether it is a folder of scans, and not a volume or the mere wrapping of one DICOM study."""
    inside = list(volumes_in(folder).values())
    return len(inside) > 1 or any(_quietly(kind_at, path) != "dicom" for path in inside)


def _quietly(judge: Callable[[Any], Any], entry: Any) -> Any:
    """One damaged entry must not hide the others. Whoever opens it will hear why."""
    try:
        return judge(entry)
    except InputError:
        return None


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
        raise InputError(
            f"{' and '.join(twins[:2])} would share one result. Rename one, or give it once."
        )
    return [names[i] for i in range(len(paths))]
