"""The scans of a batch: what each result is called, and whether a scan has finished arriving."""

import os
import sys
import time
from collections import defaultdict
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from dwsc.base.errors import InputError
from dwsc.base.locations import is_remote, portable_name
from dwsc.io.volumes.collections import (
    distinct_stems,
    is_plain_folder,
    list_scans,
    name_in,
    with_companions,
)

_LONGEST_WAIT = 5.0  # seconds


class Entry(NamedTuple):
    """A scan, and the `name` of its result without an ending.

    It is `watched` if it was found in a folder that may still be filling. `fault` says why it
    cannot be done, if that is known before it is opened.
    """

    image: Path
    name: str
    watched: bool
    fault: str = ""


def list_entries(
    images: Sequence[Path], output: Path | None, planar: bool, excluded: Collection[Path] = ()
) -> tuple[list[Entry], dict[Path, str]]:
    """The scans at or below `images`, and all else that is there with the reason it is left out.

    Results are named by their place in a given folder, so their names stay as it grows.
    """
    entries = []
    ignored: dict[Path, str] = {}
    for image, stem in zip(images, distinct_stems(images), strict=True):
        if not is_plain_folder(image):
            entries.append(Entry(image, stem, watched=False))
            continue
        if output and _is_same_folder(image, output):
            raise InputError(f"{output} holds the scans. Give the results a folder of their own.")
        listing = list_scans(image, planar, [output, *excluded] if output else excluded)
        ignored |= listing.ignored
        prefix = f"{stem}/" if len(images) > 1 else ""
        for scan in listing.scans:
            if scan == image:
                entries.append(Entry(image, stem, watched=False))
            else:
                entries.append(Entry(scan, prefix + name_in(image, scan), watched=True))
        if listing.ignored and not listing.scans:
            fault = f"{image} holds no scan that dwsc reads. Check the path."
            entries.append(Entry(image, stem, watched=False, fault=fault))
    return _with_clashes_marked(entries), ignored


def names_in_a_table(names: Sequence[str]) -> list[str]:
    """What a table calls scans. If each has a folder and all have one file name, that is left out.

    >>> names_in_a_table(["ann/ct", "bob/ct"]), names_in_a_table(["ann/ct", "ann/mr"])
    (['ann', 'bob'], ['ann/ct', 'ann/mr'])
    """
    folders = [name.rpartition("/")[0] for name in names]
    files = {name.rpartition("/")[2] for name in names}
    return folders if all(folders) and len(files) == 1 else list(names)


def _is_same_folder(one: Path, other: Path) -> bool:
    if is_remote(one) or is_remote(other):
        return str(one).rstrip("/") == str(other).rstrip("/")
    return other.exists() and one.samefile(other)


def _with_clashes_marked(entries: list[Entry]) -> list[Entry]:
    by_name = defaultdict(list)
    for entry in entries:
        by_name[portable_name(entry.name)].append(entry.image)
    marked = []
    for entry in entries:
        one, *others = by_name[portable_name(entry.name)]
        if others:
            fault = f"{one} and {others[0]} would share one result. Rename one of them."
            marked.append(entry._replace(fault=fault))
        else:
            marked.append(entry)
    return marked


def settled(entries: Sequence[Entry], seconds: float) -> list[Entry]:
    """The entries, without watched ones that have changed in the last `seconds`.

    If that is only a few seconds, it waits for them.
    """
    ages = {entry: _age(entry.image) for entry in entries if entry.watched and seconds}
    young = {entry for entry, age in ages.items() if age < seconds}
    if young and seconds <= _LONGEST_WAIT:
        time.sleep(seconds - max(min(ages.values()), 0))
        young = {entry for entry in young if _age(entry.image) < seconds}
    return [entry for entry in entries if entry not in young]


def _age(image: Any) -> float:
    """Seconds since a file of the scan last changed."""
    try:
        if is_remote(image):
            files = image.fs.find(image.path, detail=True).values()
            times = [file["LastModified"].timestamp() for file in files if "LastModified" in file]
        else:
            times = list(map(_changed_at, [*with_companions([image]), *image.rglob("*")]))
    except FileNotFoundError:  # something is moving its files
        return 0.0
    except OSError:  # whoever opens it will hear why
        times = []
    return time.time() - max(times, default=0)


def _changed_at(path: Path) -> float:
    """A copy can keep its modification time, but not its change time."""
    status = path.stat() if os.path.exists(path) else path.lstat()  # noqa: PTH110
    if sys.platform == "win32":  # where st_ctime is when the copy began
        return max(status.st_ctime, status.st_mtime)
    return status.st_ctime
