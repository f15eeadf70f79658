"""WAV files or images, in a folder for each class. Hidden files are passed over."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.base.text import listed
from dwsc.io.signals.fields import Contents
from dwsc.io.signals.records import padded
from dwsc.io.volumes.folders import visible_entries

log = logging.getLogger(__name__)
_IMAGE_ENDINGS = (".png", ".jpg", ".jpeg", ".bmp", ".pgm", ".gif", ".webp", ".tif", ".tiff")
RECORD_ENDINGS = (".wav", *_IMAGE_ENDINGS)


@dataclass(frozen=True)
class RecordFiles:
    """Records that are a file each, and are read as they are needed."""

    paths: list[Path]
    shape: tuple[int, ...]
    identity: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return padded([_read(self.paths[row])[0] for row in rows], self.paths[0].parent)


def files_below(folder: Path) -> Iterator[Path]:
    for path in visible_entries(folder):
        yield from files_below(path) if path.is_dir() else [path]


def read_folder(path: Path) -> Contents:
    """The records in a folder, or the one in a file.

    A record's ID is its path in the folder, and its label is the first part of that. Any folders
    between that and the file may name its subject.
    """
    top = path if path.is_dir() else path.parent
    files = _record_files(path)
    first, rate = _read(files[0])
    length = first.shape[-1]
    for file in files[1:]:
        values, own_rate = _read(file)
        if _form(values, own_rate) != _form(first, rate):
            raise InputError(
                f"{file} has {_form(values, own_rate)}, but {files[0]} has {_form(first, rate)}. "
                "Convert them to one form."
            )
        length = max(length, values.shape[-1])
    shape = (len(files), *first.shape[:-1], length)
    records = RecordFiles([file.absolute() for file in files], shape, fingerprint_files(*files))

    places = [file.relative_to(top) for file in files]
    implied = {
        "ids": np.array([place.as_posix() for place in places]),
        "labels": np.array([place.parts[0] if place.parent.parts else "" for place in places]),
    }
    subfolders = np.array(["/".join(place.parts[1:-1]) for place in places])
    return Contents(records, {"subfolder": subfolders}, implied, rate)


def _record_files(path: Path) -> list[Path]:
    files = list(files_below(path)) if path.is_dir() else [path]
    records = [file for file in files if file.suffix.lower() in RECORD_ENDINGS]
    if not records:
        raise InputError(
            f"{path} holds no WAV files or images. "
            "Put them in a folder for each class, or name a file."
        )
    if others := sorted(set(files) - set(records)):
        names = listed(file.relative_to(path) for file in others)
        log.warning(
            "%s has files that are neither WAV nor images, and are left out: %s.", path, names
        )
    return records


def _form(values: np.ndarray, rate: float | None) -> str:
    """What all records must share."""
    size = f"at {rate:g} Hz" if rate else f"of {values.shape[1]} x {values.shape[2]} pixels"
    return f"{len(values)} channel{'s' * (len(values) > 1)} {size}"


def _read(path: Path) -> tuple[np.ndarray, float | None]:
    """(channels, *samples), and the rate of a sound. The full range of integers becomes 1."""
    return _read_sound(path) if path.suffix.lower() == ".wav" else (_read_image(path), None)


def _read_sound(path: Path) -> tuple[np.ndarray, float]:
    from scipy.io import wavfile

    with reading(path, "a WAV file"):
        rate, samples = wavfile.read(path)
    values = np.atleast_2d(samples.T.astype(np.float32))
    if samples.dtype == np.uint8:  # the only unsigned format, whose silence is 128
        return (values - 128) / 128, rate
    return values / _full_scale(samples), rate


def _read_image(path: Path) -> np.ndarray:
    from PIL import Image

    with reading(path, "an image"), Image.open(path) as image:
        if image.mode.startswith(("I", "F")):  # converting would clip these to 8 bits
            pixels = np.asarray(image)
        else:
            pixels = np.asarray(
                image.convert("L" if Image.getmodebase(image.mode) == "L" else "RGB")
            )
    return np.moveaxis(np.atleast_3d(pixels), -1, 0).astype(np.float32) / _full_scale(pixels)


def _full_scale(values: np.ndarray) -> float:
    return float(np.iinfo(values.dtype).max) if values.dtype.kind in "iu" else 1.0
