"""Signals in .npy, .npz and zarr. The first and last are read only as they are needed."""

from collections.abc import Callable
from contextlib import suppress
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
from dwsc.io.signals.collection import TableOrigin, standard_shape
from dwsc.io.signals.fields import Contents, names_of_roles
from dwsc.io.signals.settings import SignalReading
from dwsc.io.signals.windows import Cutting, Windows
from dwsc.io.stores import attribute_of, store_at
from dwsc.io.tables.targets import plain
from dwsc.io.volumes.access.chunks import Chunks

FORMAT_VERSION = 1
#: The attribute of a store that dwsc wrote.
HEADER = "dwsc_signals"
_VALUE_NAMES = ("x", "signals", "data", "arr_0")
_RATE_NAMES = ("rate", "fs", "sampling_rate")
_BLOCK_BYTES = 2**26


@dataclass(frozen=True)
class StoredRows:
    """Records in storage. `read` is given ascending rows, from one `block` of rows at a time."""

    read: Callable[[np.ndarray], np.ndarray]
    block: int
    shape: tuple[int, ...]
    path: Path
    identity: str

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        by_block = np.split(rows, np.flatnonzero(np.diff(rows // self.block)) + 1)
        with reading(self.path, "an array of signals"):
            values = np.concatenate([self.read(some) for some in by_block])
        return values.reshape(len(rows), *self.shape[1:])


def read_npy(path: Path, settings: SignalReading) -> Contents:
    with reading(path, "a NumPy array of numbers"):
        array = np.load(path, mmap_mode="r")
    shape = _shape_of(array, settings, path)
    read = partial(_mapped_rows, path.absolute())
    return Contents(StoredRows(read, _block_rows(array), shape, path, fingerprint_files(path)))


def read_npz(path: Path, settings: SignalReading) -> Contents:
    with reading(path, "a NumPy archive of plain arrays"), np.load(path) as archive:
        values_name = _name_of_values(archive.files, path)
        values = archive[values_name]
        shape = _shape_of(values, settings, path)
        roles = names_of_roles(archive.files, settings, path)
        named = {name: archive[name] for name in roles.values()}
        for name in archive.files:
            if name not in (values_name, *named):
                with suppress(ValueError):  # pickled objects are never loaded
                    if (array := archive[name]).shape == shape[:1]:
                        named[name] = array
        rates = [archive[name].item() for name in archive.files if name.lower() in _RATE_NAMES]
    return Contents(values.reshape(shape), named, rate=rates[0] if rates else None)


def header_of(path: Path) -> dict[str, Any]:
    """The header of a store of signals that dwsc wrote. It is empty for anything else."""
    return attribute_of(path, HEADER)


def read_zarr(path: Path, settings: SignalReading) -> Contents:
    with reading(path, "a zarr store"):
        root = zarr.open(store_at(path, read_only=True), mode="r")
        header = header_of(path)
        check_format(path, "store", header.get("format", 0), FORMAT_VERSION)
        if not header.get("complete", True):
            raise InputError(f"{path} is unfinished. Run its dwsc ingest again.")
        arrays = dict(root.arrays()) if isinstance(root, zarr.Group) else {"x": root}
        values = arrays.pop(_name_of_values(list(arrays), path))
        shape = values.shape if header else _shape_of(values, settings, path)
        windows = _windows_in(arrays, header) if "cutting" in header else None
        roles = names_of_roles(list(arrays), settings, path)
        named = {
            name: np.asarray(array[:])
            for name, array in arrays.items()
            if name in roles.values() or array.shape == shape[:1]
        }
        read = partial(_chunk_rows, Chunks.of(values))
        block = min(values.chunks[0], _block_rows(values))
        rate: Any = next((root.attrs[name] for name in _RATE_NAMES if name in root.attrs), None)
    records = StoredRows(read, block, shape, path, fingerprint_files(path))
    table = TableOrigin(header.get("columns"))
    return Contents(records, named, rate=rate, table=table, windows=windows)


def _windows_in(arrays: dict[str, Any], header: dict[str, Any]) -> Windows:
    """Take the places of windows out of a store's `arrays`."""
    cutting = Cutting(**header["cutting"])
    recordings, starts, _ = (arrays.pop(name)[:] for name in ("recording", "start", "end"))
    samples = np.rint(starts * cutting.rate).astype(np.int64)
    return Windows(cutting, plain(recordings), samples, header["left_out"])


def _block_rows(array: np.ndarray | zarr.Array) -> int:
    """How many rows to read at once."""
    return _BLOCK_BYTES * array.shape[0] // max(array.nbytes, 1) + 1


def _mapped_rows(path: Path, rows: np.ndarray) -> np.ndarray:
    # The pages that a map has touched count as memory until it closes, so it is opened anew.
    return np.load(path, mmap_mode="r")[rows]


def _chunk_rows(chunks: Chunks, rows: np.ndarray) -> np.ndarray:
    box = Box.whole(chunks.array.shape).along(0, int(rows[0]), int(rows[-1]) + 1)
    values = chunks.read(box)
    return values if len(values) == len(rows) else values[rows - rows[0]]


def _name_of_values(names: list[str], path: Path) -> str:
    if found := [name for name in names if name.lower() in _VALUE_NAMES or len(names) == 1]:
        return found[0]
    raise InputError(
        f"{path} holds the arrays {', '.join(names) or '(none)'}. "
        "Name the signals X, and their labels y."
    )


def _shape_of(
    array: np.ndarray | zarr.Array, settings: SignalReading, path: Path
) -> tuple[int, ...]:
    if array.dtype.kind not in "biuf":
        raise InputError(
            f"{path} holds {array.dtype}, but signals are real numbers. "
            "Convert them, with one record a row."
        )
    return standard_shape(array.shape, settings.ndim, path)
