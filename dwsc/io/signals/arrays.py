"""Signals in .npy, .npz and zarr. The first and last are read only as they are needed."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from dwsc.base.boxes import Box
from dwsc.base.checks import check_format
from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.io.signals.collection import standard_shape
from dwsc.io.signals.fields import fields_of
from dwsc.io.signals.settings import SignalReading
from dwsc.io.stores import attribute_of, store_at
from dwsc.io.volumes.chunks import Chunks

FORMAT_VERSION = 1
#: The attribute of a store that dwsc wrote.
HEADER = "dwsc_signals"
_VALUES, _RATES = ("x", "signals", "data", "arr_0"), ("rate", "fs", "sampling_rate")
_MAPPED_BYTES = 2**26


@dataclass(frozen=True)
class StoredRows:
    """`read(rows)` takes ascending rows. It is given those of one `block` at a time."""

    read: Any
    block: int
    shape: tuple[int, ...]
    path: Path
    identity: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        groups = np.split(rows, np.flatnonzero(np.diff(rows // self.block)) + 1)
        with reading(self.path, "an array of signals"):
            return np.concatenate(list(map(self.read, groups))).reshape(len(rows), *self.shape[1:])


def read_npy(path: Path, settings: SignalReading) -> dict[str, Any]:
    with reading(path, "a NumPy array of numbers"):
        array = np.load(path, mmap_mode="r")
    shape = _shape_of(array, settings, path)
    block = _MAPPED_BYTES // max(array[:1].nbytes, 1) + 1
    values = StoredRows(
        partial(_mapped_rows, path.absolute()), block, shape, path, fingerprint_files(path)
    )
    return {"values": values, **fields_of({}, settings, path)}


def _mapped_rows(path: Path, rows: np.ndarray) -> np.ndarray:
    """The map is opened anew, since the pages that it has touched count as memory until it closes."""
    return np.load(path, mmap_mode="r")[rows]


def read_npz(path: Path, settings: SignalReading) -> dict[str, Any]:
    with reading(path, "a NumPy archive of plain arrays"), np.load(path) as archive:
        array = archive[_name_of_values(archive.files, path)]
        rate = next(
            (archive[name].item() for name in archive.files if name.lower() in _RATES), None
        )
        return {
            "values": array.reshape(_shape_of(array, settings, path)),
            "rate": rate,
            **fields_of(archive, settings, path),
        }


def header_of(path: Path) -> dict[str, Any]:
    """Empty unless `path` is a store of signals that dwsc wrote."""
    return attribute_of(path, HEADER)


def read_zarr(path: Path, settings: SignalReading) -> dict[str, Any]:
    with reading(path, "a zarr store"):
        root: Any = zarr.open(store_at(path, read_only=True), mode="r")
        header = header_of(path)
        check_format(path, "store", header.get("format", 0), FORMAT_VERSION)
        if not header.get("complete", True):
            raise InputError(f"{path} is unfinished. Run its dwsc ingest again.")
        arrays = dict(root.arrays()) if isinstance(root, zarr.Group) else {"x": root}
        array = arrays[_name_of_values(list(arrays), path)]
        shape = array.shape if header else _shape_of(array, settings, path)
        read = partial(_chunk_rows, Chunks.of(array))
        block = min(array.chunks[0], _MAPPED_BYTES // (array.nbytes // array.shape[0]) + 1)
        values = StoredRows(read, block, shape, path, fingerprint_files(path))
        rate = next((root.attrs[name] for name in _RATES if name in root.attrs), None)
        return {"values": values, "rate": rate, **fields_of(arrays, settings, path)}


def _chunk_rows(chunks: Chunks, rows: np.ndarray) -> np.ndarray:
    values = chunks.read(Box.whole(chunks.array.shape).along(0, int(rows[0]), int(rows[-1]) + 1))
    return values if len(values) == len(rows) else values[rows - rows[0]]


def _name_of_values(names: list[str], path: Path) -> str:
    if found := [name for name in names if name.lower() in _VALUES or len(names) == 1]:
        return found[0]
    raise InputError(
        f"{path} holds the arrays {', '.join(names) or '(none)'}. Name the signals X, and their labels y."
    )


def _shape_of(array: Any, settings: SignalReading, path: Path) -> tuple[int, ...]:
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {array.dtype}, but signals are real numbers. Convert them, with one record a row."
        )
    return standard_shape(array.shape, settings.ndim, path)
