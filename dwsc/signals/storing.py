"""Copying a collection into a zarr store, a chunk of whole records at a time."""

import os
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import zarr

from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import is_remote, list_files, locate, remove
from dwsc.engine.destinations import check_paths, claim, locked
from dwsc.engine.evidence import Evidence
from dwsc.engine.journal import resuming
from dwsc.engine.outputs import staging_of
from dwsc.io.signals.arrays import FORMAT_VERSION, HEADER, header_of
from dwsc.io.signals.collection import Signals, Span
from dwsc.io.stores import store_at
from dwsc.io.volumes.folders import is_store
from dwsc.signals.memory import run_within_limit


def write_signals(signals: Signals, path: str | Path, *, overwrite: bool = False) -> None:
    """Copy a collection into a zarr store. Running it again resumes, or does nothing.

    The store has the array X of (records, channels, *samples), and any of y, ids and groups.
    Windows of recordings also have recording, and start and end in seconds.

    Parameters
    ----------
    signals : Signals
        What `dwsc.open_signals` gives.
    path : str or Path
        A path or URL that ends in .zarr.
    overwrite : bool, default False
        Replace a store that comes from something else.
    """
    store = locate(path)
    if store.suffix.lower() != ".zarr":
        raise InputError(f"{store} is not named as a zarr store. End it in .zarr.")
    check_paths([] if isinstance(signals.source, str) else [signals.source], [store])
    evidence = Evidence(fingerprint(signals, _columns_of(signals), signals.rate), strict=overwrite)
    with locked(store):
        found = header_of(store)
        if not evidence.vouches_for(found.get("fingerprint", "")):
            if store.exists():
                claim(store, "holds something else", overwrite, is_store(store))
        elif found["complete"]:
            if found["files"] == _sizes(store):
                return
            claim(store, "has changed since dwsc wrote it", overwrite, is_store=True)
        _write_store(signals, store, evidence)


def _write_store(signals: Signals, store: Path, evidence: Evidence) -> None:
    """Write or continue a draft beside `store`, and put it in its place once it is whole."""
    draft = store if is_remote(store) else staging_of(store).absolute()  # URLs cannot be renamed
    begun = header_of(draft)
    if not evidence.vouches_for(begun.get("fingerprint", "")) or begun["complete"]:
        _create(draft, signals, evidence.mark)
    header = header_of(draft)
    try:
        with resuming(store, evidence):
            write = partial(_write, signals, draft, header["run"])
            list(run_within_limit("Writing", write, signals.spans()))
    except InputError:
        remove(draft)
        raise
    root = zarr.open_group(store_at(draft), mode="r+")
    root.attrs[HEADER] = header | {"complete": True, "files": _sizes(draft)}
    if draft != store:
        remove(store)
        draft.rename(store)


def _columns_of(signals: Signals) -> dict[str, np.ndarray | None]:
    columns = {"y": signals.labels, "ids": signals.ids, "groups": signals.groups}
    if not signals.windows:
        return columns
    times = signals.windows.times()
    places = {"recording": signals.windows.recordings, "start": times["start"], "end": times["end"]}
    return columns | places


def _create(path: Path, signals: Signals, mark: str) -> None:
    """A store with everything but the samples."""
    header: dict[str, Any] = {
        "format": FORMAT_VERSION,
        "fingerprint": mark,
        "run": os.urandom(8).hex(),
        "complete": False,
        "columns": signals.table.columns,
    }
    if windows := signals.windows:
        header |= {"cutting": asdict(windows.cutting), "left_out": windows.left_out}
    attributes = {HEADER: header, "rate": signals.rate}
    root = zarr.create_group(store_at(path), overwrite=True, attributes=attributes)
    record = (signals.channels, *signals.shape)
    first, _ = signals.read(np.arange(1))
    # A chunk that goes missing then reads as NaN, which is refused, and never as silence.
    root.create_array(
        "X",
        shape=(len(signals), *record),
        chunks=(signals.chunk_rows, *record),
        dtype=first.dtype,
        fill_value=np.nan,
    )
    for name, column in _columns_of(signals).items():
        if column is not None:
            dtype = str if column.dtype.kind == "U" else column.dtype
            array = root.create_array(
                name, shape=column.shape, dtype=dtype, config={"write_empty_chunks": True}
            )
            array[:] = column


def _sizes(path: Path) -> str:
    """A digest of the arrays' files that copying the store does not change."""
    files = {name.partition("/")[2]: size for name, (size, _) in list_files(path).items()}
    return fingerprint({name: size for name, size in files.items() if "/" in name})


def _write(signals: Signals, path: Path, run: str, span: Span) -> bool:
    """Write one span. `run` only tells this store's tasks from those of an earlier one."""
    values = zarr.open_array(store_at(path), path="X", mode="r+")
    for rows in signals.chunks(span):
        chunk, _ = signals.read(rows)
        values[rows[0] : rows[-1] + 1, ..., : chunk.shape[-1]] = chunk
    return True
