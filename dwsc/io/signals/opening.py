"""Opening a collection of signals with the reader that it needs."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.locations import is_remote, locate
from dwsc.base.options import check_options, values_of
from dwsc.io.signals.collection import Signals
from dwsc.io.signals.fields import Contents, fields_of, names_of_roles
from dwsc.io.signals.folders import RECORD_ENDINGS, files_below, read_folder
from dwsc.io.signals.settings import RecordingSettings, SignalReading
from dwsc.io.signals.windows import Cutting
from dwsc.io.tables.settings import SPREADSHEETS
from dwsc.io.tables.targets import as_labels, is_unlabelled, plain
from dwsc.io.volumes.folders import is_store

_TABLES = (".tsv", ".csv", ".txt", ".parquet", ".tsv.gz", ".csv.gz", ".txt.gz")
_RECORDING_ENDINGS = (".edf", ".hea")
_ENDINGS = (*_TABLES, ".ts", ".npz", ".npy", ".zarr", *_RECORDING_ENDINGS, *RECORD_ENDINGS)
_FILES_SAMPLED = 200


def open_signals(
    path: str | Path,
    *,
    length: int | None = None,
    columns: Sequence[str] | None = None,
    cutting: Cutting | None = None,
    **settings: Any,
) -> Signals:
    """Open a collection of signals or texture patches.

    Parameters
    ----------
    path : str or Path
        A table with a record a row, a .ts, .npy or .npz file, a zarr store (also at a URL), or a
        folder that has a folder of WAV files or images for each class. Also an EDF, WFDB or WAV
        recording, or a folder of them, to cut into windows.
    length : int, optional
        How many samples a model expects. Rows of just that many numbers, in a table without a
        header, have no labels.
    columns : sequence of str, optional
        The names of the samples in the table that a model was trained on: its `columns_`.
    cutting : Cutting, optional
        How the recordings that a model was trained on were cut: its `cutting_`.
    **settings
        `target`, `id_column` and `groups` each name a column, an array, or a file with one entry a
        line. `rate` is in samples a second. `ndim` is 1 if an array of three axes holds channels,
        and 2 if it holds images. `window`, `step`, `before`, `annotations`, `background`,
        `classes` and `channels` cut recordings, as they do in `dwsc signals train`.

    Returns
    -------
    Signals
        The signal estimators take it as X, and its `labels` as y.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     np.savez(f"{folder}/beats.npz", X=np.eye(4), y=["a", "b", "a", "b"])
    ...     open_signals(f"{folder}/beats.npz").describe()["classes"]
    {'a': 2, 'b': 2}
    """
    source = with_header(locate(path))
    reading = SignalReading(**settings)
    check_options(reading)
    if _is_to_be_cut(source, reading, cutting):
        from dwsc.io.signals.recordings.cutting import open_windows

        return open_windows(source, reading, cutting)
    contents = _read(source, reading, length, columns)
    fields = {role: plain(column) for role, column in fields_of(contents, reading, source).items()}
    labels = as_labels(fields["labels"]) if "labels" in fields else None
    signals = Signals(
        contents.values,
        labels=None if labels is None or is_unlabelled(labels).all() else labels,
        ids=fields.get("ids"),
        groups=fields.get("groups"),
        rate=reading.rate or contents.rate,
        source=source,
        grouped_by=reading.groups or "group",
        table=contents.table,
        windows=contents.windows,
    )
    if reading.ndim not in (None, len(signals.shape)):
        raise InputError(
            f"{source} holds {len(signals.shape)}-D signals, but {reading.ndim}-D ones are "
            "expected. Check `ndim`, or the model."
        )
    if signals.groups is not None or signals.labels is None:
        return signals
    roles = names_of_roles(list(contents.named), reading, source).values()
    others = {name: column for name, column in contents.named.items() if name not in roles}
    return _with_subjects(signals, others)


def with_header(path: Path) -> Path:
    """The header of a WFDB record that is named without an ending, or by another of its files."""
    if is_remote(path) or path.is_dir() or path.suffix.lower() not in ("", ".dat", ".atr"):
        return path
    return path.with_suffix(".hea") if path.with_suffix(".hea").is_file() else path


def holds_recordings(path: Path) -> bool:
    """Whether `path` is an EDF or WFDB recording, or a folder that has such."""
    if is_remote(path) or (path.is_dir() and is_store(path)):
        return False
    files = islice(files_below(path), _FILES_SAMPLED) if path.is_dir() else [with_header(path)]
    return any(file.suffix.lower() in _RECORDING_ENDINGS for file in files)


def _is_to_be_cut(path: Path, settings: SignalReading, cutting: Cutting | None) -> bool:
    """WAV files are whole records, unless the settings or a model ask for windows."""
    if not path.exists():
        return False
    is_sound = _ending_of(path) == ".wav" and not is_remote(path)
    if holds_recordings(path) or (is_sound and (settings.window or cutting)):
        return True
    for name, value in values_of(RecordingSettings, settings).items():
        if value is not None:
            remedy = "Pass `window` too" if is_sound else "Leave it out"
            raise InputError(
                f"`{name}` applies to EDF, WFDB and WAV recordings on this computer that are cut "
                f"into windows, which {path} is not. {remedy}."
            )
    return False


def holds_signals(path: Path) -> bool:
    """Whether `path` is plainly a collection. A bare array could be a volume."""
    if holds_recordings(path):
        return True
    ending = _ending_of(path)
    if ending == ".zarr":
        from dwsc.io.signals.arrays import header_of

        return bool(header_of(path))
    if path.is_dir() and not is_remote(path):
        files = list(islice(files_below(path), _FILES_SAMPLED))
        return 2 * sum(_is_plainly_a_record(file, path) for file in files) > len(files)
    return ending in (*_TABLES, ".ts", ".npz", ".wav")


def has_named_columns(path: Path) -> bool:
    """Whether `path` is a table with a header, whose columns could be features or samples."""
    if not path.is_file() or _ending_of(path) not in _TABLES:
        return path.suffix.lower() in SPREADSHEETS
    from dwsc.io.signals.rows import has_header

    return _ending_of(path) == ".parquet" or has_header(path)


def _read(
    path: Path, settings: SignalReading, length: int | None, columns: Sequence[str] | None
) -> Contents:
    """Readers are imported only when needed, since pandas and zarr are slow to load."""
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    ending = _ending_of(path)
    if not ending:
        raise InputError(
            f"{path} is not a known kind of signals. Use a folder, or one of {', '.join(_ENDINGS)}."
        )
    if is_remote(path) and ending != ".zarr":
        raise InputError(
            f"{path} is not a zarr store, and only those are read from URLs. Download it first."
        )
    if ending in RECORD_ENDINGS:
        return read_folder(path)
    if ending in _TABLES:
        from dwsc.io.signals.rows import read_rows

        return read_rows(path, settings, length, columns)
    if ending == ".ts":
        from dwsc.io.signals.ts import read_ts

        return read_ts(path)
    from dwsc.io.signals.arrays import read_npy, read_npz, read_zarr

    return {".npy": read_npy, ".npz": read_npz, ".zarr": read_zarr}[ending](path, settings)


def _ending_of(path: Path) -> str:
    """The known ending of `path`, or nothing. A folder of records counts as one of them."""
    if path.is_dir():
        return ".zarr" if is_store(path) else ".wav"
    return next((ending for ending in _ENDINGS if path.name.lower().endswith(ending)), "")


def _is_plainly_a_record(file: Path, folder: Path) -> bool:
    """TIFF files, and pictures that are not in a folder of their class, could be slices."""
    ending = file.suffix.lower()
    is_picture = ending in RECORD_ENDINGS and not ending.startswith(".tif")
    return ending == ".wav" or (is_picture and file.parent != folder)


def _with_subjects(signals: Signals, annotations: dict[str, np.ndarray]) -> Signals:
    """`signals` in groups, if any of the `annotations` that came with them names subjects."""
    if not annotations:
        return signals
    import pandas as pd

    from dwsc.io.tables.grouping import Groups, subjects_in

    y = np.unique(np.asarray(signals.labels), return_inverse=True)[1]
    table = pd.DataFrame({name: plain(column) for name, column in annotations.items()})
    groups = Groups.of_single_rows(len(y)).with_subjects(subjects_in(table, y))
    if not groups.by:
        return signals
    return replace(signals, groups=groups.numbers, grouped_by=" and ".join(groups.by))
