"""Finding the scan among the files of a study, past its scouts, dose, reports and pictures."""

import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from dwsc.base.errors import DamageError, InputError, reading
from dwsc.io.volumes.folders import dicom_files, is_dicom, visible_entries
from dwsc.io.volumes.formats.dicom.attributes import MALFORMED, opened, text_of, without_patient
from dwsc.io.volumes.formats.dicom.headers import Frame, Header, read_header
from dwsc.io.volumes.formats.dicom.series import Series, stack_by_position, stack_in_order

_MAX_LISTED = 20


class _Candidate(NamedTuple):
    """A series. Its frames are in `stacks` of one size and orientation, the likeliest first."""

    uid: str
    stacks: list[list[Frame]]

    @property
    def first(self) -> Frame:
        return self.stacks[0][0]

    @property
    def depth(self) -> int:
        """In how many places it has slices. A series that tracks a bolus has many in one."""
        if not self.first.placed:
            return len(self.stacks[0])
        return len({tuple(frame.position) for frame in self.stacks[0]})

    @property
    def rank(self) -> tuple[bool, bool, bool]:
        """Higher for what is more likely to be a study's scan, and not a picture made from it."""
        return self.first.placed, self.depth > 1, not self.first.pixels.is_colour


def read_headers(path: Path) -> list[Header]:
    """The header of a file, or those of the DICOM files below a folder."""
    return list(map(read_header, dicom_files(path) if path.is_dir() else [path]))


def choose_series(
    path: Path, headers: Sequence[Header], rule: str | None = None, wanted: Collection[str] = ()
) -> Series:
    """The series that `rule` picks, or else the one with a `wanted` UID, or else the only scan."""
    candidates = _candidates(headers)
    if rule:
        chosen = _matching(candidates, str(rule))
    else:
        chosen = [one for one in candidates if one.uid in wanted] or _likeliest(candidates)
    _check_undamaged(headers, chosen if rule else [one for one in chosen if one.first.placed])
    if not candidates:
        raise InputError(
            f"{path} holds no DICOM scan: no images other than scouts, mosaics and dose. "
            "Give the folder that holds the series."
        )
    if len(chosen) != 1:
        matching = f" that match {rule!r}" if rule else ""
        listing = "".join(f"\n  {_summary(one)}" for one in (chosen or candidates)[:_MAX_LISTED])
        raise InputError(
            f"{path} holds {len(chosen) or 'no'} series{matching}. Choose one with `series`, by "
            f"description, number or UID:{listing}"
        )
    series = _stacked(path, chosen[0], headers)
    if path.is_dir():
        _check_no_blank_slices(series, headers)
    return series


def _candidates(headers: Sequence[Header]) -> list[_Candidate]:
    """Each series that has images. Copies of a file count once."""
    distinct = {
        (header.series_uid, header.instance_uid or header.path, *header.frames[0].position): header
        for header in headers
        if header.frames
    }
    by_series: dict[str, list[list[Frame]]] = {}
    for header in distinct.values():
        stacks = by_series.setdefault(header.series_uid, [])
        for frame in header.frames:
            if stack := next((stack for stack in stacks if stack[0].is_like(frame)), None):
                stack.append(frame)
            else:
                stacks.append([frame])
    for stacks in by_series.values():
        stacks.sort(key=lambda stack: (stack[0].placed, len(stack)), reverse=True)
    return [_Candidate(uid, stacks) for uid, stacks in by_series.items()]


def _likeliest(candidates: Sequence[_Candidate]) -> list[_Candidate]:
    best = max((candidate.rank for candidate in candidates), default=None)
    return [candidate for candidate in candidates if candidate.rank == best]


def _matching(candidates: Sequence[_Candidate], rule: str) -> list[_Candidate]:
    """Those whose UID, number or description is `rule`, or else whose description contains it.

    The rule may also be a pattern with * and ?.
    """
    rule = rule.strip().casefold()
    exact = []
    partial = []
    for candidate in candidates:
        with opened(candidate.first.path) as dataset:
            description = str(dataset.get("SeriesDescription") or "").casefold()
            number = text_of(dataset, "SeriesNumber")
        if rule in (candidate.uid, number, description):
            exact.append(candidate)
        elif rule in description or fnmatchcase(description, rule):
            partial.append(candidate)
    # A loose rule must not settle for a single picture in a study that has scans.
    has_scans = any(candidate.depth > 1 for candidate in candidates)
    partial = [candidate for candidate in partial if candidate.depth > 1 or not has_scans]
    return _likeliest(exact or partial)


def _summary(candidate: _Candidate) -> str:
    with opened(candidate.first.path) as dataset:
        description = without_patient(str(dataset.get("SeriesDescription") or ""), dataset)
        uid = without_patient(candidate.uid, dataset)
        modality = text_of(dataset, "Modality")
        number = text_of(dataset, "SeriesNumber") or "-"
    return f"{description!r}, number {number}, {candidate.depth} {modality} slices, UID {uid}"


def _check_undamaged(headers: Iterable[Header], chosen: Sequence[_Candidate]) -> None:
    """Refuse a damaged file of a `chosen` series, or of any series if none is chosen."""
    for header in headers:
        # The file may end in the middle of its UID.
        matters = not chosen or any(one.uid.startswith(header.series_uid) for one in chosen)
        if header.damage and matters:
            with reading(header.path, "DICOM", *MALFORMED):
                raise header.damage


def _check_no_blank_slices(series: Series, headers: Iterable[Header]) -> None:
    """Refuse a file that is named like the slices beside it but holds no DICOM.

    A transfer that failed leaves such files. At either end of the scan, no gap would show it.
    """
    known = {header.path.absolute() for header in headers}
    patterns = set(map(_name_pattern, series.paths))
    for folder in sorted({path.parent for path in series.paths}):
        for path in visible_entries(folder):
            if path in known or path.is_dir():
                continue
            is_slice = _name_pattern(path) in patterns or path.suffix.lower() in (".dcm", ".ima")
            if is_slice and not is_dicom(path):
                with reading(path, "DICOM"):
                    size = path.stat().st_size
                    raise DamageError("it has no header" if size else "it is empty")


def _name_pattern(path: Path) -> str:
    """A file's name without its decimal and hexadecimal numbers.

    >>> _name_pattern(Path("IM_0012")), _name_pattern(Path("a3f-09bc.img"))
    ('IM_#', '#-#.img')
    """
    return re.sub(r"[a-fA-F]*\d[\da-fA-F]*", "#", path.name)


def _stacked(path: Path, candidate: _Candidate, headers: Iterable[Header]) -> Series:
    """The candidate's main stack. Lone images beside it, such as a plan of the slices, stay out."""
    frames, *others = candidate.stacks
    rivals = [stack for stack in others if stack[0].placed == candidate.first.placed]
    if rivals and (len(rivals[0]) > 1 or len(frames) <= len(rivals)):
        raise InputError(
            f"The series in {path} mixes slices of {1 + len(rivals)} orientations or sizes. "
            "Put each stack in a folder of its own."
        )
    if candidate.first.placed:
        series = stack_by_position(path, candidate.uid, frames)
    else:
        series = stack_in_order(candidate.uid, _by_instance_number(path, frames, headers))
    return replace(series, left_out=tuple(frame.path for stack in others for frame in stack))


def _by_instance_number(path: Path, frames: list[Frame], headers: Iterable[Header]) -> list[Frame]:
    """Frames without positions, in the order of their one file or of their files' numbers."""
    if len({frame.path for frame in frames}) == 1:
        return frames
    numbers = {
        header.path.absolute(): int(header.instance_number)
        for header in headers
        if header.instance_number.isdecimal()
    }
    by_number = {numbers[frame.path]: frame for frame in frames if frame.path in numbers}
    if len(by_number) != len(frames) or max(by_number) - min(by_number) >= len(frames):
        raise InputError(
            f"The images in {path} have no positions, and are not single slices with consecutive "
            "instance numbers, so their order is unknown. Add any missing ones, or give one file."
        )
    return [by_number[number] for number in sorted(by_number)]


def is_one_study(entries: Sequence[Path]) -> bool:
    """Whether DICOM files and folders that lie side by side are parts of one study.

    Loose slices are, and so are folders from one study unless they are copies. A single folder is
    a scan of its own, so that its name stays when others arrive beside it.
    """
    studies = set()
    instances = set()
    for entry in entries:
        file = next(dicom_files(entry)) if entry.is_dir() else entry
        with suppress(InputError), opened(file) as dataset:
            is_slice = (
                text_of(dataset, "ImagePositionPatient")
                and text_of(dataset, "NumberOfFrames") in ("", "1")
                and text_of(dataset, "Modality") != "RTDOSE"
            )
            if is_slice and entry.is_file():
                return True
            studies.add((text_of(dataset, "PatientID"), text_of(dataset, "StudyInstanceUID")))
            instances.add(text_of(dataset, "SOPInstanceUID"))
    are_distinct = len(instances) == len(entries) > 1
    return len(studies) == 1 and are_distinct and any(entry.is_dir() for entry in entries)
