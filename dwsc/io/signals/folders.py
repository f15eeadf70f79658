"""WAV files or images, in a folder for each class. Hidden files are passed over."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.io.signals.collection import padded
from dwsc.io.signals.fields import fields_of
from dwsc.io.signals.settings import SignalReading
from dwsc.io.volumes.folders import visible_entries

log = logging.getLogger(__name__)
RECORD_ENDINGS = (".wav", ".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".gif", ".webp", ".tif", ".tiff")


@dataclass(frozen=True)
class RecordFiles:
    paths: list[Path]
    shape: tuple[int, ...]
    identity: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return padded(
            [_read(self.paths[row])[0] for row in rows], self.paths[0].parent, self.shape[-1]
        )


def files_below(folder: Path) -> Iterator[Path]:
    for path in visible_entries(folder):
        yield from files_below(path) if path.is_dir() else [path]


def read_folder(path: Path, settings: SignalReading) -> dict[str, Any]:
    """Records are named by their path in the folder, and labelled by its first folder. One file will do."""
    top, files = (path, list(files_below(path))) if path.is_dir() else (path.parent, [path])
    records = [file for file in files if file.suffix.lower() in RECORD_ENDINGS]
    if not records:
        raise InputError(
            f"{path} holds no WAV files or images. Put them in a folder for each class, or name a file."
        )
    if others := sorted(set(files) - set(records)):
        log.warning(
            "%d files in %s, such as %s, are neither WAV files nor images.",
            len(others),
            path,
            others[0].name,
        )
    first, rate = _read(records[0])
    length = first.shape[-1]
    for file in records[1:]:
        values, own_rate = _read(file)
        if _form(values, own_rate) != _form(first, rate):
            raise InputError(
                f"{file} has {_form(values, own_rate)}, but {records[0]} has {_form(first, rate)}. "
                "Convert them to one form."
            )
        length = max(length, values.shape[-1])
    places = [file.relative_to(top) for file in records]
    shape = len(records), *first.shape[:-1], length
    return {
        "values": RecordFiles(
            [file.absolute() for file in records], shape, fingerprint_files(*records)
        ),
        "ids": np.array([place.as_posix() for place in places]),
        "labels": np.array([place.parts[0] if place.parent.parts else "" for place in places]),
        "rate": rate,
        **fields_of({}, settings, path),
    }


def _form(values: np.ndarray, rate: float | None) -> str:
    """What all records must share."""
    size = f"at {rate:g} Hz" if rate else f"of {values.shape[1]} x {values.shape[2]} pixels"
    return f"{len(values)} channel{'s' * (len(values) > 1)} {size}"


def _read(path: Path) -> tuple[np.ndarray, float | None]:
    """(channels, *samples), and the rate of a sound. Integers are scaled so that their full range is 1."""
    if path.suffix.lower() == ".wav":
        from scipy.io import wavfile

        with reading(path, "a WAV file"):
            rate, samples = wavfile.read(path)
        silence = 128 if samples.dtype == np.uint8 else 0
        return np.atleast_2d(samples.T.astype(np.float32) - silence) / (
            silence or _full_scale(samples)
        ), rate
    from PIL import Image

    with reading(path, "an image"), Image.open(path) as image:
        is_grey = Image.getmodebase(image.mode) == "L"
        pixels = np.asarray(
            image if image.mode.startswith(("I", "F")) else image.convert("L" if is_grey else "RGB")
        )
    return np.moveaxis(np.atleast_3d(pixels), -1, 0).astype(np.float32) / _full_scale(pixels), None


def _full_scale(values: np.ndarray) -> float:
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0
