"""Folders that hold many scans, and the names of their results."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import TypeVar

from dwsc.base.errors import InputError
from dwsc.base.locations import is_litter, is_remote, portable_name
from dwsc.io.joined_paths import JOINER, parts_of
from dwsc.io.volumes.endings import STROKES, ending_of, kind_of, module_of, stem_of
from dwsc.io.volumes.folders import (
    are_slices,
    dicom_files,
    is_dicom,
    is_store,
    kind_at,
    kind_of_folder,
    named_files,
    visible_entries,
)
from dwsc.io.volumes.opening import open_any

Answer = TypeVar("Answer")

#: The ending of the probabilities that lie beside a result.
PROBABILITIES = ".probabilities.zarr"
#: The hidden folder in which a batch keeps its records.
RECORDS = ".dwsc"
_DETACHED_HEADERS = (".mhd", ".nhdr")
_SAMPLED_IMAGES = 16


@dataclass
class Listing:
    """All that a folder holds: its scans, and anything else with the reason that it is not one.

    Where loose slices make up a scan, the folder itself is among the `scans`.
    """

    scans: list[Path] = field(default_factory=list)
    ignored: dict[Path, str] = field(default_factory=dict)
    subfolders: list[Path] = field(default_factory=list)


def list_scans(folder: Path, planar: bool = False, excluded: Collection[Path] = ()) -> Listing:
    """The scans in a folder and below it, apart from those that are, or lie in, `excluded` paths.

    With `planar`, each 2-D image is a scan. Otherwise a folder of them is one stack.
    """
    whole = Listing()
    skipped = set(map(_real, excluded))
    waiting = [folder]
    visited = {_real(folder)}
    for place in waiting:
        try:
            listing = _list_folder(place, planar, skipped)
        except (InputError, OSError):  # whoever opens it will hear why
            listing = Listing([place])
        whole.scans += listing.scans
        whole.ignored |= listing.ignored
        for subfolder in listing.subfolders:
            if _real(subfolder) in visited or _real(folder).is_relative_to(_real(subfolder)):
                whole.ignored[subfolder] = "It links to a folder that is listed, or holds this one."
            else:
                visited.add(_real(subfolder))
                waiting.append(subfolder)
        for scan in listing.scans:
            if scan != place:
                reason = f"It lies in the folder of the scan {scan.name}. Give it by its own path."
                whole.ignored |= dict.fromkeys(_quietly(_others_within, scan) or [], reason)
    return whole


def name_in(folder: Path, scan: Path) -> str:
    """A scan's place below `folder`, without its ending.

    >>> name_in(Path("inbox"), Path("inbox/patient7/ct.nii.gz"))
    'patient7/ct'
    """
    return "/".join([*scan.parent.parts[len(folder.parts) :], stem_of(scan)])


def holds_several(folder: Path, planar: bool = False) -> bool:
    """Whether it is a folder of scans, and not a volume or the mere wrapping of one DICOM study."""
    if not is_plain_folder(folder):
        return False
    scans = _list_folder(folder, planar).scans
    if folder in scans:
        return False
    return len(scans) > 1 or any(_quietly(kind_at, scan) != "dicom" for scan in scans)


def is_plain_folder(path: Path) -> bool:
    """Whether it is a folder, and not a zarr store."""
    if len(parts_of(path)) > 1 or kind_of(path) == "omezarr":
        return False
    return path.is_dir() and not is_store(path)


def _list_folder(folder: Path, planar: bool, skipped: Collection[Path] = ()) -> Listing:
    """What lies directly in a folder."""
    listing = Listing()
    images: list[Path] = []
    dicom: list[Path] = []
    unknown: list[Path] = []
    for entry in visible_entries(folder):
        if is_litter(entry.name) or (skipped and _real(entry) in skipped):
            continue
        match _kind_of_entry(entry, planar):
            case "results":
                listing.ignored[entry] = "It holds results of dwsc."
            case "volume" if entry.name.endswith(STROKES):
                listing.ignored[entry] = "It holds the strokes of a painting."
            case "subfolder":
                listing.subfolders.append(entry)
            case "volume":
                listing.scans.append(entry)
            case "image":
                images.append(entry)
            case "dicom":
                dicom.append(entry)
            case _:
                unknown.append(entry)
    _add_images(listing, folder, images, planar, rivals=len(dicom))
    _add_dicom(listing, folder, dicom)
    if folder not in listing.scans:  # otherwise they are the scanner's logs and the like
        parts = set(map(_real, with_companions(listing.scans))) if unknown else set()
        for entry in unknown:
            if _real(entry) not in parts:
                listing.ignored[entry] = "It is not a kind of scan that dwsc reads."
    listing.scans.sort(key=str)
    return listing


def _kind_of_entry(entry: Path, planar: bool) -> str | None:
    """What cannot be examined counts as a "volume", so that whoever opens it will hear why."""
    if entry.name.lower().endswith(PROBABILITIES):
        return "results"
    try:
        if entry.is_dir():
            return _kind_of_subfolder(entry, planar)
        if is_dicom(entry):
            return "dicom"
        if _is_picture(entry) or kind_of(entry) == "tiff":
            return "image"
        return "volume" if kind_of(entry) or not entry.exists() else None
    except (InputError, OSError):
        return "volume"


def _kind_of_subfolder(folder: Path, planar: bool) -> str:
    if (folder / RECORDS).exists():
        return "results"
    if _real(folder.parent).is_relative_to(_real(folder)):  # it links upwards
        return "subfolder"
    kind = kind_of_folder(folder)
    if kind == "dicom":
        # A series may have a mask beside it, and other scans may have a stray slice among them.
        others = sum(map(_is_volume_file, visible_entries(folder)))
        is_series = any(islice(dicom_files(folder), others, None))
        return "dicom" if is_series else "subfolder"
    if kind == "slices" and not planar:
        images = named_files(folder)
        is_lone_picture = len(images) == 1 and _is_picture(images[0])
        return "subfolder" if is_lone_picture else "volume"
    return "volume" if kind == "omezarr" else "subfolder"


def _add_images(
    listing: Listing, folder: Path, images: list[Path], planar: bool, rivals: int
) -> None:
    """Add TIFF files and pictures: as one stack if they are most of the folder, or else singly."""
    if planar or not images:
        listing.scans += images
        return
    planes = _single_planes(images)
    listing.scans += sorted(set(images) - set(planes))
    others = len(listing.scans) + rivals
    is_lone_tiff = len(images) == 1 and not others and not _is_picture(images[0])
    is_stack = len(planes) > max(others, 1) or is_lone_tiff
    if is_stack and kind_of_folder(folder) == "slices":
        listing.scans.append(folder)
        return
    for plane in planes:
        if _is_picture(plane):
            listing.ignored[plane] = "It is a 2-D picture among volumes. Give it by its own path."
        else:
            listing.scans.append(plane)


def _single_planes(images: list[Path]) -> list[Path]:
    """Those that hold one plane. A few speak for all, since a stack can have thousands."""

    def is_plane(image: Path) -> bool:
        return are_slices([image])

    sampled = [*images[:: len(images) // _SAMPLED_IMAGES + 1], images[-1]]
    return images if all(map(is_plane, sampled)) else list(filter(is_plane, images))


def _add_dicom(listing: Listing, folder: Path, entries: list[Path]) -> None:
    """Add DICOM files and folders: as one scan if they are parts of a study, or else singly."""
    if not entries:
        return
    is_one_study = module_of("dicom.study").is_one_study
    files = [entry for entry in entries if entry.is_file()]
    folders = [entry for entry in entries if not entry.is_file()]
    if not listing.scans and is_one_study(entries) and _share_a_study([*files[:1], *folders]):
        listing.scans.append(folder)
        return
    slices = {file for file in files if is_one_study([file])}
    listing.scans += [entry for entry in entries if entry not in slices]
    if not folders and len(slices) > max(len(listing.scans), 1):
        listing.scans.append(folder)
    else:
        reason = "It is a loose DICOM slice among other scans. Give its series a folder of its own."
        listing.ignored |= dict.fromkeys(sorted(slices), reason)


def _share_a_study(entries: Sequence[Path]) -> bool:
    """Whether DICOM files and folders have one study UID, judged by the first file of each."""
    studies = set()
    for entry in entries:
        first = next(dicom_files(entry)) if entry.is_dir() else entry
        with suppress(InputError), module_of("dicom.attributes").opened(first, False) as dataset:
            studies.add(dataset.get("StudyInstanceUID"))
    return len(studies) <= 1


def _others_within(scan: Path) -> list[Path]:
    """The volumes and folders that lie among the slices of a scan, but are no part of it."""
    kind = kind_of_folder(scan) if scan.is_dir() else None
    if kind not in ("dicom", "slices"):
        return []
    others = []
    for entry in visible_entries(scan):
        if not entry.is_dir():
            if kind == "dicom" and _is_volume_file(entry):
                others.append(entry)
        elif kind == "dicom" and kind_of_folder(entry) == "dicom":
            others += [] if entry.is_symlink() else _others_within(entry)
        else:
            others.append(entry)
    return others


def _is_picture(path: Path) -> bool:
    return kind_of(path) == "pictures"


def _is_volume_file(path: Path) -> bool:
    return kind_of(path) not in (None, "dicom") and not _is_picture(path)


def _quietly(judge: Callable[..., Answer], entry: object) -> Answer | None:
    """One damaged entry must not hide the others. Whoever opens it will hear why."""
    try:
        return judge(entry)
    except (InputError, OSError):
        return None


def _real(path: Path) -> Path:
    return path if is_remote(path) else Path(os.path.realpath(path))


def with_companions(paths: Iterable[Path]) -> Iterator[Path]:
    """The files that opening these paths reads: joined parts, sidecars and detached voxels."""
    for path in paths:
        for part in parts_of(path):
            yield part
            if is_remote(part):
                continue
            if kind_of(part) == "nifti":
                sidecar = part.with_name(part.name[: -len(ending_of(part))] + ".json")
                if os.path.isfile(sidecar):  # noqa: PTH113 (pathlib raises for a closed folder)
                    yield sidecar
            elif ending_of(part) in _DETACHED_HEADERS and (volume := _quietly(open_any, part)):
                yield from volume.paths


def distinct_stems(paths: Sequence[Path]) -> list[str]:
    """A relative name for each scan: its stem, after as many folders as tell equal stems apart.

    >>> distinct_stems([Path("a/1/ct.nii"), Path("a/2/ct.nii"), Path("a/mr.zarr")])
    ['1/ct', '2/ct', 'mr']
    """
    full_names = [_folders_and_stem(path) for path in paths]
    names: dict[int, str] = {}
    for depth in range(1, max(map(len, full_names)) + 1):
        tails = ["/".join(parts[-depth:]) for parts in full_names]
        counts = Counter(map(portable_name, tails))
        for number, tail in enumerate(tails):
            if counts[portable_name(tail)] == 1:
                names.setdefault(number, tail)
    if twins := [str(path) for number, path in enumerate(paths) if number not in names]:
        raise InputError(
            f"{' and '.join(twins[:2])} would share one result. Rename one, or give it once."
        )
    return [names[number] for number in range(len(paths))]


def _folders_and_stem(path: Path) -> tuple[str, ...]:
    """A joined scan has the folders of its first part, and a stem such as ct+pet."""
    parts = [
        part if is_remote(part) else Path(os.path.normpath(part.absolute()))
        for part in parts_of(path)
    ]
    return *parts[0].parent.parts[1:], JOINER.join(map(stem_of, parts))
