"""Copying a collection into a zarr store, a chunk of whole records at a time."""

import os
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
from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.arrays import FORMAT_VERSION, HEADER, header_of
from dwsc.io.signals.collection import Signals, Span
from dwsc.io.stores import store_at
from dwsc.io.volumes.folders import is_store


def write_signals(signals: Signals, path: Any, *, overwrite: bool = False) -> None:
    """Write the arrays X (records, channels, *samples), y, ids and groups. Running it again resumes."""
    path = locate(path)
    if path.suffix.lower() != ".zarr":
        raise InputError(
            f"{path} is not named as a zarr store. Signals are written to a name that ends in .zarr."
        )
    check_paths([] if isinstance(signals.source, str) else [signals.source], [path])
    columns = {"y": signals.labels, "ids": signals.ids, "groups": signals.groups}
    evidence = Evidence(fingerprint(signals, columns, signals.rate), strict=overwrite)
    with locked(path):
        found = header_of(path)
        if not evidence.vouches_for(found.get("fingerprint", "")):
            if path.exists():
                claim(path, "holds something else", overwrite, is_store(path))
        elif found["complete"]:
            if found["files"] == _sizes(path):
                return
            claim(path, "has changed since dwsc wrote it", overwrite, is_store=True)
        draft = path if is_remote(path) else staging_of(path)  # at a URL nothing can be renamed
        begun = header_of(draft)
        if not evidence.vouches_for(begun.get("fingerprint", "")) or begun["complete"]:
            _create(draft, signals, columns, evidence.mark)
        root, header = zarr.open_group(store_at(draft), mode="r+"), header_of(draft)
        write = partial(
            _write, signals, draft if is_remote(draft) else draft.absolute(), header["run"]
        )
        try:
            with resuming(path, evidence):
                run_tasks("Writing", write, signals.spans())
        except InputError:
            remove(draft)
            raise
        root.attrs[HEADER] = header | {"complete": True, "files": _sizes(draft)}
        if draft != path:
            remove(path)
            draft.rename(path)


def _create(
    path: Path, signals: Signals, columns: dict[str, np.ndarray | None], identity: str
) -> None:
    """`run` tells this store's tasks from those of an earlier one."""
    header = {
        "format": FORMAT_VERSION,
        "fingerprint": identity,
        "run": os.urandom(8).hex(),
        "complete": False,
    }
    root = zarr.create_group(
        store_at(path), overwrite=True, attributes={HEADER: header, "rate": signals.rate}
    )
    record, dtype = (signals.channels, *signals.shape), signals.read(np.arange(1))[0].dtype
    # A chunk that goes missing then reads as NaN, which is refused, and never as silence.
    root.create_array(
        "X",
        shape=(len(signals), *record),
        chunks=(signals.chunk_rows, *record),
        dtype=dtype,
        fill_value=np.nan,
    )
    for name, column in columns.items():
        if column is not None:
            kind = str if column.dtype.kind == "U" else column.dtype
            root.create_array(
                name, shape=column.shape, dtype=kind, config={"write_empty_chunks": True}
            )[:] = column


def _sizes(path: Path) -> str:
    """A digest of the arrays' files that copying the store does not change."""
    files = {name.partition("/")[2]: size for name, (size, _) in list_files(path).items()}
    return fingerprint({name: size for name, size in files.items() if "/" in name})


def _write(signals: Signals, path: Path, run: str, span: Span) -> bool:
    values = zarr.open_array(store_at(path), path="X", mode="r+")
    for rows in signals.chunks(span):
        chunk, _ = signals.read(rows)
        values[rows[0] : rows[-1] + 1, ..., : chunk.shape[-1]] = chunk
    return True
