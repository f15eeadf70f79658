"""Finding the scan among the files of a study: scouts, dose, reports and other objects are passed over."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

import numpy as np

from dwsc.base.errors import InputError, reading
from dwsc.io.volumes.folders import dicom_files
from dwsc.io.volumes.formats.dicom.headers import (
    Frame,
    Header,
    opened,
    read_header,
    text_of,
    without_patient,
)
from dwsc.io.volumes.formats.dicom.series import Series, stacked

_SHOWN = "SeriesDescription", "SeriesInstanceUID"


class _Candidate(NamedTuple):
    uid: str
    stacks: list[list[Frame]]

    @property
    def size(self) -> int:
        """The places that it has slices in. A series that tracks a bolus has many slices, but one place."""
        return len({tuple(frame.position) for frame in self.stacks[0]})


def read_headers(path: Path) -> list[Header]:
    """Of a file, or of the DICOM files below a folder."""
    return list(map(read_header, dicom_files(path) if path.is_dir() else [path]))


def choose_series(
    name: object, headers: Sequence[Header], rule: str | None = None, wanted: Iterable[str] = ()
) -> Series:
    """The series that the `rule` picks, or else the one with a `wanted` UID, or else the only one."""
    candidates = _candidates(headers)
    stacks = [candidate for candidate in candidates if candidate.size > 1] or candidates
    chosen = (
        _matching(candidates, stacks, rule)
        if rule
        else [c for c in candidates if c.uid in set(wanted)] or stacks
    )
    for header in headers:
        # The file may end in the middle of its UID.
        if header.damage and (
            not candidates or any(uid.startswith(header.series_uid) for uid, _ in chosen)
        ):
            with reading(header.path, "DICOM"):
                raise EOFError(header.damage)
    if not candidates:
        raise InputError(
            f"{name} holds no DICOM scan: no grey slices with a position in the patient, other than scouts, mosaics "
            "and dose. Give the folder that holds the series."
        )
    if len(chosen) != 1:
        problem = f"{len(chosen) or 'no'} series" + (
            f" that match --series {rule!r}" if rule else ""
        )
        listing = "".join(f"\n  {_summary(candidate)}" for candidate in (chosen or candidates)[:20])
        raise InputError(
            f"{name} holds {problem}. Choose one with --series, by description, number or UID:{listing}"
        )
    uid, (frames, *others) = chosen[0]
    if others and (len(others[0]) > 1 or len(frames) <= len(others)):
        raise InputError(
            f"The series in {name} mixes slices of {1 + len(others)} orientations or sizes. Put each stack in a "
            "folder of its own."
        )
    return stacked(name, uid, frames)


def _candidates(headers: Sequence[Header]) -> list[_Candidate]:
    """Each series, as stacks of parallel frames from the largest down. Copies of a file count once."""
    found: dict[str, list[list[Frame]]] = {}
    distinct = {
        (h.series_uid, h.instance_uid or h.path, *h.frames[0].position): h
        for h in headers
        if h.frames
    }
    for header in distinct.values():
        stacks = found.setdefault(header.series_uid, [])
        for frame in header.frames:
            if stack := next((stack for stack in stacks if are_alike(stack[0], frame)), None):
                stack.append(frame)
            else:
                stacks.append([frame])
    return [_Candidate(uid, sorted(stacks, key=len, reverse=True)) for uid, stacks in found.items()]


def are_alike(one: Frame, other: Frame) -> bool:
    """Whether two frames have the same size, spacing and orientation."""
    return (
        one.pixels.shape == other.pixels.shape
        and abs(one.steps - other.steps).max() <= 1e-3 * np.abs(one.steps).max()
    )


def _matching(
    candidates: list[_Candidate], stacks: list[_Candidate], rule: str
) -> list[_Candidate]:
    """An exact UID, number or description comes before a part of a description, which may have * and ? in it."""
    rule, exact, partial = str(rule).strip().casefold(), [], []
    for candidate in candidates:
        with opened(candidate.stacks[0][0].path) as dataset:
            description = str(dataset.get("SeriesDescription") or "").casefold()
            if rule in (candidate.uid, text_of(dataset, "SeriesNumber"), description):
                exact.append(candidate)
            elif any(candidate is stack for stack in stacks) and (
                rule in description or fnmatchcase(description, rule)
            ):
                partial.append(candidate)
    return exact or partial


def _summary(candidate: _Candidate) -> str:
    with opened(candidate.stacks[0][0].path) as dataset:
        description, uid = (without_patient(str(dataset.get(key) or ""), dataset) for key in _SHOWN)
        kind, number = text_of(dataset, "Modality"), text_of(dataset, "SeriesNumber") or "-"
        return f"{description!r}, number {number}, {candidate.size} {kind} slices, UID {uid}"


def is_one_study(entries: Sequence[Path]) -> bool:
    """Whether DICOM files and folders that lie side by side are parts of one study.

    Loose slices are, and so are folders from one study unless they are copies. A single folder is a scan of its own,
    so that its name stays when others arrive beside it.
    """
    studies, instances = set(), set()
    for entry in entries:
        with (
            suppress(InputError),
            opened(next(dicom_files(entry)) if entry.is_dir() else entry) as dataset,
        ):
            if (
                entry.is_file()
                and text_of(dataset, "ImagePositionPatient")
                and text_of(dataset, "Modality") != "RTDOSE"
            ):
                return True
            studies.add((text_of(dataset, "PatientID"), text_of(dataset, "StudyInstanceUID")))
            instances.add(text_of(dataset, "SOPInstanceUID"))
    return (
        len(studies) == 1
        and len(instances) == len(entries) > 1
        and any(entry.is_dir() for entry in entries)
    )
