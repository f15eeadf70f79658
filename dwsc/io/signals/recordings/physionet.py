"""PhysioNet's WFDB records and their annotations, through wfdb."""

from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.errors import import_extra, reading
from dwsc.io.signals.recordings.recording import EXTRA, Annotations, Channel, Recording

#: The ending of a record's reference annotations.
REFERENCE_ENDING = ".atr"
_KIND = "a WFDB record"
_BEATS = frozenset("NLRBAaJSVrFejnE/fQ?")
_CHANGE_OF_RHYTHM = "+"
_GAP = "~"  # the name of a segment without samples


def open_recording(path: Path) -> Recording:
    """`path` is the header, which ends in .hea."""
    wfdb = import_extra("wfdb", EXTRA, path)
    with reading(path, _KIND):
        header = wfdb.read_header(path.absolute())
        # Only the samples tell the length if the header does not, and then all must be read.
        first = wfdb.read_record(path.absolute(), layout="expanded", stop=header.n_frames and 1)
        frames = header.n_frames or first.metadata.n_frames
        described = zip(first.metadata.signals, first.signals.samples_per_frame, strict=True)
        channels = [
            Channel(signal.name or str(number), signal.units or "", header.fs * n, frames * n)
            for number, (signal, n) in enumerate(described)
        ]
    per_frame = list(first.signals.samples_per_frame)
    return Recording(path, channels, partial(_read, path.absolute(), per_frame), files_of(path))


def read_annotations(path: Path, recording: Recording) -> tuple[Annotations, list[str]]:
    """Beats as events and rhythms as intervals, and the symbols of the other annotations.

    Those others mark noise, waves or comments. In a file without beats or rhythms, they are events.
    """
    wfdb = import_extra("wfdb", EXTRA, path)
    with reading(path, "WFDB annotations"):
        found = wfdb.read_annotations(path.absolute())
        rate = found.fs or wfdb.read_header(recording.path.absolute()).fs
    events = []
    changes = []
    for time, symbol, note in zip(found.sample / rate, found.symbol, found.aux_note, strict=True):
        if symbol == _CHANGE_OF_RHYTHM and note.startswith("("):
            changes.append((time, note.strip("(\0 ")))
        else:
            events.append((time, time, str(symbol)))
    ends = [*(time for time, _ in changes), recording.seconds][1:]
    rhythms = [(start, end, name) for (start, name), end in zip(changes, ends, strict=True)]
    rhythms = [rhythm for rhythm in rhythms if rhythm[0] < rhythm[1]]
    beats = [event for event in events if event[2] in _BEATS]
    if not beats and not rhythms:
        return Annotations.of(events), []
    return Annotations.of(beats + rhythms), [name for *_, name in events if name not in _BEATS]


def files_of(path: Path) -> tuple[Path, ...]:
    """The header at `path`, and the headers and signal files that it names."""
    wfdb = import_extra("wfdb", EXTRA, path)
    with reading(path, _KIND):
        header = wfdb.read_header(path.absolute())
    if isinstance(header, wfdb.MultiSegmentHeader):
        names = dict.fromkeys(part.name for part in header.segments if part.name != _GAP)
        parts = [files_of(path.with_name(f"{name}.hea")) for name in names if name != path.stem]
        return (path, *(file for files in parts for file in files))
    names = dict.fromkeys(signal.file_name for signal in header.signals if signal.file_name != _GAP)
    return (path, *(path.parent / name for name in names))


def _read(
    path: Path, per_frame: list[int], channels: list[int], start: int, stop: int
) -> np.ndarray:
    """A frame has `per_frame` samples of each channel, and wfdb reads whole frames."""
    size = per_frame[channels[0]]
    frames = {"start": start // size, "stop": -(-stop // size)}
    wfdb = import_extra("wfdb", EXTRA, path)
    with reading(path, _KIND):
        record = wfdb.read_record(path, layout="expanded", channels=channels, **frames)
    return np.array(record.signals.values)[:, start % size :][:, : stop - start]
