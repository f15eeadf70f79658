"""Finding the recordings at a path, and the annotations that go with them."""

import logging
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.signals.folders import files_below
from dwsc.io.signals.recordings import edf, physionet, wav
from dwsc.io.signals.recordings.channels import names_of
from dwsc.io.signals.recordings.recording import Annotations, Recording
from dwsc.io.signals.settings import SignalReading
from dwsc.io.tables.names import first_column
from dwsc.io.tables.settings import SPREADSHEETS

log = logging.getLogger(__name__)
_OPENERS = {
    ".edf": edf.open_recording,
    ".hea": physionet.open_recording,
    ".wav": wav.open_recording,
}
_TABLES = (".csv", ".tsv", ".txt", ".gz", ".parquet", *SPREADSHEETS)
#: What `target` and `groups` call the folders that recordings are in.
FOLDER = "folder"


@dataclass
class Archive:
    """Recordings, with their `names` below the path that was given, and their annotations.

    `subjects` has ways to say whose each recording is, and `grouped_by` names the one to use.
    `left_out` counts what was passed over, by the reason, and `files` are all that were read.
    """

    recordings: list[Recording]
    names: list[str]
    files: list[Path]
    annotations: list[Annotations] = field(default_factory=list)
    subjects: dict[str, np.ndarray] = field(default_factory=dict)
    grouped_by: str | None = None
    left_out: Counter[str] = field(default_factory=Counter)

    @classmethod
    def at(cls, path: Path, settings: SignalReading) -> Self:
        """The recording at `path`, or all below it."""
        recordings = _recordings_at(path)
        top = path if path.is_dir() else path.parent
        names = [recording.path.relative_to(top).as_posix() for recording in recordings]
        archive = cls(recordings, names, [file for one in recordings for file in one.files])
        if settings.annotations or settings.target != FOLDER:
            archive._read_annotations(settings)
        archive._use_folders(labelling=not any(archive.annotations) and not settings.annotations)
        archive.grouped_by = archive._grouping(settings.groups)
        return archive

    def _read_annotations(self, settings: SignalReading) -> None:
        given = str(settings.annotations or "")
        if given and Path(given).is_file():
            everything = range(len(self.recordings))
            self.annotations = self._annotations_in(Path(given), everything, settings)
            return
        paths = [_annotations_beside(one.path, Path(given).name) for one in self.recordings]
        if given and not any(paths):
            raise InputError(
                f"`annotations` is {given!r}, which is no file, nor the ending of one beside "
                f"{self.recordings[0].path}. Check it."
            )
        for number, path in enumerate(paths):
            found = self._annotations_in(path, range(number, number + 1), settings) if path else []
            self.annotations += found or [Annotations()]
        if not given and settings.target:
            raise InputError(
                f"`target` is {settings.target!r}, but there is no table that has such a column. "
                f"Give one as `annotations`, or pass `target='{FOLDER}'` to label by folder."
            )

    def _annotations_in(
        self, path: Path, numbers: range, settings: SignalReading
    ) -> list[Annotations]:
        """What one file says about the recordings that have these `numbers`."""
        self.files.append(path)
        recordings = [self.recordings[number] for number in numbers]
        if path.suffix.lower() in _TABLES:
            from dwsc.io.signals.recordings.intervals import IntervalTable

            table = IntervalTable(path, [self.names[number] for number in numbers], settings)
            self.left_out[f"rows of {path.name} about other recordings"] += table.rows_of_others
            if len(numbers) == len(self.recordings):
                self.subjects |= table.subjects(len(numbers))
            return [table.annotations_of(k, one.seconds) for k, one in enumerate(recordings)]
        if len(recordings) > 1:
            raise InputError(
                f"{path} annotates one recording, but there are {len(recordings)}. As "
                "`annotations`, give a table, or the ending of the file beside each recording."
            )
        if path.suffix.lower() == ".edf":
            return [edf.read_annotations(path)]
        if recordings[0].path.suffix.lower() != ".hea":
            raise InputError(f"{path} is neither a table nor an EDF+ file. Check `annotations`.")
        annotations, others = physionet.read_annotations(path, recordings[0])
        self.left_out["annotations that are neither beats nor rhythms"] += len(others)
        return [annotations]

    def _use_folders(self, labelling: bool) -> None:
        """The first folder of a recording's path may be its class. The others name its subject."""
        folders = [name.split("/")[:-1] for name in self.names]
        if labelling:
            self.annotations = [
                Annotations.of([(0, recording.seconds, parts.pop(0))] if parts else [])
                for recording, parts in zip(self.recordings, folders, strict=True)
            ]
        self.subjects[FOLDER] = np.array(["/".join(parts) for parts in folders])

    def _grouping(self, given: str | None) -> str | None:
        """Of the `subjects`, the one that is `given`, or else the first that parts recordings."""
        if not given:
            return next((name for name, own in self.subjects.items() if len(set(own)) > 1), None)
        found = first_column(self.subjects, [given])
        if found is None:
            raise InputError(
                f"`groups` is {given!r}. For recordings it is {FOLDER}, or a column of the one "
                "table that is given as `annotations`."
            )
        return found


def describe_recordings(path: Path) -> dict[str, Any]:
    """What `dwsc info` says. The channels are those of the first recording."""
    if path.suffix.lower() == ".edf" and not edf.open_recording(path).channels:
        return {"kind": "annotations", **_counts([edf.read_annotations(path)])}
    archive = Archive.at(path, SignalReading())
    first = archive.recordings[0]
    return {
        "kind": "recordings",
        "recordings": len(archive.recordings),
        "seconds": sum(one.seconds for one in archive.recordings),
        "channels": [
            {"name": name, "unit": channel.unit, "rate": channel.rate}
            for name, channel in zip(names_of(first), first.channels, strict=True)
        ],
        **_counts(archive.annotations),
    }


def _counts(annotations: list[Annotations]) -> dict[str, dict[str, int]]:
    """How many events and how many intervals have each label."""
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for start, end, label in (row for some in annotations for row in some.rows()):
        counts["events" if start == end else "intervals"][label] += 1
    return {kind: dict(labels.most_common()) for kind, labels in counts.items()}


def _recordings_at(path: Path) -> list[Recording]:
    files = list(files_below(path)) if path.is_dir() else [path]
    headers = [file for file in files if file.suffix.lower() in _OPENERS]
    records = [file for file in headers if file.suffix.lower() == ".hea"]
    segments = {file for record in records for file in physionet.files_of(record)[1:]}
    found = [_OPENERS[file.suffix.lower()](file) for file in headers if file not in segments]
    recordings = [one for one in found if one.seconds]
    if not headers:
        raise InputError(
            f"{path} holds no EDF, WFDB or WAV recording to cut into windows. Check the path, or "
            "leave `window` out."
        )
    if not recordings:
        raise InputError(
            f"{path} has no samples. If it holds annotations, give it as `annotations`, together "
            "with its recording."
        )
    if empty := [one.path.name for one in found if not one.seconds]:
        log.info("These files have no samples, and are not taken as recordings: %s.", listed(empty))
    return recordings


def _annotations_beside(path: Path, ending: str) -> Path | None:
    """The file with the recording's name and that `ending`, or by default its format's own."""
    if not ending and path.suffix.lower() == ".edf":
        return path
    if not ending and path.suffix.lower() == ".wav":
        return None
    ending = ending or physionet.REFERENCE_ENDING
    candidates = [path.parent / (path.stem + joint + ending) for joint in ("", ".")]
    return next(filter(Path.is_file, candidates), None)
