"""Which reader a collection of signals needs."""

from importlib import import_module
from itertools import islice
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.locations import is_remote, locate
from dwsc.base.options import check_options
from dwsc.io.signals.collection import Signals
from dwsc.io.signals.folders import RECORD_ENDINGS, files_below
from dwsc.io.signals.settings import SignalReading
from dwsc.io.tables.settings import SPREADSHEETS
from dwsc.io.tables.targets import as_labels, check_labels, is_unlabelled, plain
from dwsc.io.volumes.folders import is_store

_TABLES = (".tsv", ".csv", ".txt", ".parquet", ".tsv.gz", ".csv.gz", ".txt.gz")
_READERS = {
    **dict.fromkeys(_TABLES, ("rows", "read_rows")),
    ".ts": ("ts", "read_ts"),
    ".npz": ("arrays", "read_npz"),
    ".npy": ("arrays", "read_npy"),
    ".zarr": ("arrays", "read_zarr"),
    **dict.fromkeys(RECORD_ENDINGS, ("folders", "read_folder")),
}
_FILES_GLANCED_AT = 200


def open_signals(path: Any, *, length: int | None = None, **settings: Any) -> Signals:
    """The collection in a table, a .ts, .npy or .npz file, a zarr store, or folders of WAV files or images by class.

    The signal estimators take it as X, and its `labels` as y. The `settings` are `target`, `id_column`, `groups`,
    `rate` and `ndim`, as for `dwsc signals train`. Without a header, rows of just `length` numbers have no labels.
    """
    path, reading = locate(path), SignalReading(**settings)
    check_options(reading)
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if not (ending := _ending_of(path)):
        raise InputError(
            f"{path} is not a known kind of signals. Use a folder, or one of {', '.join(_READERS)}."
        )
    if is_remote(path) and ending != ".zarr":
        raise InputError(
            f"{path} is not a zarr store, and only those are read from URLs. Download it first."
        )
    module, name = _READERS[ending]
    hint = {"length": length} if ending in _TABLES else {}
    fields = getattr(import_module(f"dwsc.io.signals.{module}"), name)(path, reading, **hint)
    if "labels" in fields:
        labels = as_labels(fields["labels"])
        fields["labels"] = None if is_unlabelled(labels).all() else labels
    fields |= {role: plain(fields[role]) for role in ("ids", "groups") if role in fields}
    return Signals(**fields | {"rate": reading.rate or fields.get("rate")}, source=path)


def holds_signals(path: Path) -> bool:
    """Whether `path` is plainly a collection. A bare array, or TIFF files, could also be a volume."""
    ending = _ending_of(path)
    if ending == ".zarr":
        from dwsc.io.signals.arrays import header_of

        return bool(header_of(path))
    if path.is_dir() and not is_remote(path):
        endings = [file.suffix.lower() for file in islice(files_below(path), _FILES_GLANCED_AT)]
        return 2 * sum(
            end in RECORD_ENDINGS and not end.startswith(".tif") for end in endings
        ) > len(endings)
    return ending in (*_TABLES, ".ts", ".npz", ".wav")


def has_named_columns(path: Path) -> bool:
    """Whether `path` is a table with a header, whose columns could as well be features as samples."""
    if not path.is_file() or _ending_of(path) not in _TABLES:
        return path.suffix.lower() in SPREADSHEETS
    from dwsc.io.signals.rows import has_header

    return _ending_of(path) == ".parquet" or has_header(path)


def _ending_of(path: Path) -> str:
    if path.is_dir():
        return ".zarr" if is_store(path) else ".wav"
    return next((ending for ending in _READERS if path.name.lower().endswith(ending)), "")


def require_labels(signals: Signals) -> Signals:
    """`signals`, if every one has a label and there are classes to learn."""
    if signals.labels is None:
        raise InputError(
            f"{signals.source} has no labels. Name their column, array or file with --target, or put records that are "
            "files in a folder for each class."
        )
    check_labels(
        signals.labels, signals.names, signals.source, "; without a header, columns count from 0"
    )
    return signals
