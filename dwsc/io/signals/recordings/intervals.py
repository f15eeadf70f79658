"""A table of labelled intervals or events, which may cover several recordings."""

import re
from collections.abc import Sequence
from pathlib import Path, PurePosixPath
from unicodedata import normalize

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.signals.recordings.recording import Annotations
from dwsc.io.signals.settings import SignalReading
from dwsc.io.tables.cells import MISSING, is_number, text_of
from dwsc.io.tables.columns import read_columns
from dwsc.io.tables.names import column_for, first_column, key_of
from dwsc.io.tables.targets import TARGET_NAMES, as_labels

_LABEL_NAMES = (*TARGET_NAMES, "annotation", "description", "trial_type", "stage", "event", "type")
_RECORDING_NAMES = ("recording", "record", "file", "filename")
_SUBJECT_NAMES = [
    subject + ending
    for subject in ("patient", "subject", "participant", "person", "animal")
    for ending in ("", "_id", " id", "id")
]
_TIME_WORDS = {
    "start": "start|onset|begin|from|time",
    "end": "end|stop|offset|to",
    "duration": "duration|length",
}
_SECONDS_IN = {"": 1, "s": 1, "sec": 1, "secs": 1, "seconds": 1, "ms": 1e-3, "min": 60}


class IntervalTable:
    """The rows of a table, for recordings that have the given `names`."""

    def __init__(self, path: Path, names: Sequence[str], settings: SignalReading) -> None:
        self.path = path
        roles = [
            [settings.target] if settings.target else _LABEL_NAMES,
            [settings.id_column] if settings.id_column else _RECORDING_NAMES,
            [settings.groups] if settings.groups else _SUBJECT_NAMES,
        ]
        self.table = read_columns(path, roles).table
        columns = list(self.table)
        label = column_for("target", settings.target, _LABEL_NAMES, columns, path)
        recording = column_for("id_column", settings.id_column, _RECORDING_NAMES, columns, path)
        self._numbers = self._recording_numbers(recording, names)
        labels = self._text(label)
        labels[labels != ""] = as_labels(labels[labels != ""])
        self._annotations = Annotations(*self._times(), labels)
        self._subject = first_column(columns, roles[-1])

    def annotations_of(self, number: int, seconds: float) -> Annotations:
        """Those of one recording, which lasts this many `seconds`."""
        rows = self._annotations[self._numbers == number].rows()
        return Annotations.of([(a, seconds if b == np.inf else b, label) for a, b, label in rows])

    @property
    def rows_of_others(self) -> int:
        """How many rows are about recordings that are not among the names."""
        return int((self._numbers < 0).sum())

    def subjects(self, n_recordings: int) -> dict[str, np.ndarray]:
        """If a column names subjects, its name and whose each recording is, however spelled."""
        if self._subject is None:
            return {}
        spelled = pd.Series(self._text(self._subject)).str.casefold().str.rstrip(".")
        known = spelled.str.normalize("NFKC")[(spelled != "") & (self._numbers >= 0)]
        by_recording = known.groupby(self._numbers[known.index])
        for subjects in by_recording.unique():
            if len(subjects) > 1:
                raise InputError(
                    f"{self.path} gives one recording the {self._subject} {subjects[0]!r} and "
                    f"{subjects[1]!r}. Give each recording one, or name another with `groups`."
                )
        of_each = by_recording.first().reindex(range(n_recordings), fill_value="")
        return {self._subject: of_each.to_numpy(str)}

    def _text(self, column: str | None) -> np.ndarray:
        if column is None:
            return np.full(len(self.table), "")
        text = text_of(self.table[column])
        return np.where(np.isin(text, MISSING), "", text)

    def _recording_numbers(self, column: str | None, names: Sequence[str]) -> np.ndarray:
        """Which recording each row is about, or -1. Folders and endings may be left off."""
        if column is None:
            if len(names) > 1:
                raise InputError(
                    f"{self.path} does not say which of the {len(names)} recordings a row is "
                    "about. Add a column named recording, or name one with `id_column`."
                )
            return np.zeros(len(self.table), int)
        known: dict[str, list[int]] = {}
        for number, name in enumerate(names):
            for spelling in dict.fromkeys(_spellings(name)):
                known.setdefault(spelling, []).append(number)
        cells, places = np.unique(self._text(column), return_inverse=True)
        if not cells[0]:
            raise InputError(f"{self.path}: row {places.argmin() + 1} has no {column}. Fill it in.")
        numbers = []
        for cell in cells.tolist():
            found = next((known[key] for key in _spellings(cell) if key in known), [-1])
            if len(found) > 1:
                raise InputError(
                    f"{self.path} has the {column} {cell!r}, which could be any of "
                    f"{listed(names[k] for k in found)}. Give its path."
                )
            numbers.append(found[0])
        if max(numbers) < 0:
            raise InputError(
                f"{self.path} is about {listed(cells)}, but the recordings are {listed(names)}. "
                f"Check its column {column}."
            )
        return np.array(numbers)[places]

    def _times(self) -> tuple[np.ndarray, np.ndarray]:
        """The starts and ends. Without any times, a row is about the whole of its recording."""
        times: dict[str, np.ndarray] = {}
        for name in sorted(self.table, key=lambda name: key_of(name).startswith("time")):
            role, unit = self._time_in(name) or ("", 1)
            if role and role not in times:
                times[role] = unit * self._numbers_in(name, required=role == "start")
        ours = self._numbers[self._numbers >= 0]
        if not times and len(np.unique(ours)) == len(ours):
            return np.zeros(len(self.table)), np.full(len(self.table), np.inf)
        if "start" not in times:
            raise InputError(
                f"{self.path} has no column of start times; its columns are {listed(self.table)}. "
                "Name them start, end and label, with times in seconds."
            )
        starts = times["start"]
        ends = times.get("end", starts + times.get("duration", 0))
        ends = np.where(np.isnan(ends), starts, ends)
        if (backwards := ends < starts).any():
            row = backwards.argmax()
            raise InputError(
                f"{self.path}: row {row + 1} starts at {starts[row]:g} s and ends at "
                f"{ends[row]:g} s. Correct it, or name the column duration if it is one."
            )
        return starts, ends

    @staticmethod
    def _time_in(column: str) -> tuple[str, float] | None:
        """Which time a name like `Start time (ms)` stands for, and the seconds in its unit."""
        letters = re.sub(r"[\W_]", "", key_of(column))
        for role, words in _TIME_WORDS.items():
            if match := re.fullmatch(f"(?:{words})(?:time)?({'|'.join(_SECONDS_IN)})", letters):
                return role, _SECONDS_IN[match[1]]
        return None

    def _numbers_in(self, column: str, required: bool) -> np.ndarray:
        cells = self._text(column)
        times = np.array([_time_of(cell) for cell in cells])
        if (wrong := ~np.isfinite(times) & ((cells != "") | required)).any():
            # Beside a cell of text, those with decimal commas stay unread without being at fault.
            row = min(np.flatnonzero(wrong), key=lambda row: is_number(cells[row]))
            raise InputError(
                f"{self.path}: row {row + 1} has {str(cells[row])!r} for {column}. "
                "Give the time since the recording began, in seconds or as h:mm:ss."
            )
        return times


def _time_of(cell: str) -> float:
    """A number, or the seconds of h:mm:ss. Anything else is NaN."""
    if clock := re.fullmatch(r"(\d+):(\d\d):(\d\d(?:[.,]\d+)?)", cell):
        hours, minutes, seconds = (float(part.replace(",", ".")) for part in clock.groups())
        return 3600 * hours + 60 * minutes + seconds
    try:
        return float(normalize("NFKC", cell))
    except ValueError:
        return np.nan


def _spellings(name: str) -> list[str]:
    """The ways to write a recording's path, from the fullest."""
    path = PurePosixPath(key_of(name).replace("\\", "/"))
    stem = re.sub(r"\.(edf|hea|dat|wav)$", "", path.name)
    return [str(path), str(path.parent / stem), path.name, stem]
