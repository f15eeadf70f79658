"""The rows of the measured scans, a band at a time, as a DataFrame or as a file."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from dwsc.base.errors import InputError, import_extra
from dwsc.engine.destinations import appearing_whole, locked
from dwsc.engine.shelves import Shelf
from dwsc.engine.tasks import current_engine
from dwsc.io.tables.number_rows import text_of_cells, text_of_rows
from dwsc.objects.measuring.bands import Band
from dwsc.objects.measuring.columns import Table
from dwsc.objects.measuring.totals import for_labels
from dwsc.segmentation.measuring.measured import Measured
from dwsc.segmentation.measuring.settings import MeasureSettings

if TYPE_CHECKING:
    import pandas as pd


class Rows(NamedTuple):
    """Some rows of a `scan`. `classes` has the place in `names` of each row's class."""

    scan: str
    names: list[str]
    classes: np.ndarray
    columns: Table


def check_table_path(path: Path) -> None:
    if path.suffix.lower() == ".parquet":
        import_extra("pyarrow.parquet", "parquet", path)
    elif path.suffix.lower() != ".csv":
        raise InputError(f"{path} is no table that dwsc writes. End its name in .csv or .parquet.")


@dataclass(frozen=True)
class Measurements:
    """The table of some scans, whose objects' records are on the `shelf`."""

    scans: Sequence[Measured]
    settings: MeasureSettings
    shelf: Shelf

    def frame(self) -> "pd.DataFrame":
        import pandas as pd

        return pd.concat(self._stream(_as_frame), ignore_index=True)

    def write(self, path: Path) -> None:
        with locked(path), appearing_whole(path) as temporary:
            if path.suffix.lower() == ".parquet":
                self._write_parquet(temporary)
                return
            with temporary.open("wb") as file:
                file.write(text_of_cells(["scan", "class", *self._types]) + b"\n")
                file.writelines(self._stream(_as_text))

    @property
    def row_count(self) -> int:
        if self.settings.by == "object":
            return sum(int(scan.totals["objects"].sum()) for scan in self.scans)
        slices = [len(scan.profile[0]) if scan.profile else 1 for scan in self.scans]
        return len(self._classes) * sum(slices)

    def summary(self) -> list[dict[str, Any]]:
        """Each class's objects and size, over all the scans."""
        sums: dict[str, Counter] = {name: Counter(objects=0, voxels=0) for name in self._classes}
        is_alike = len({scan.columns.space.size_column for scan in self.scans}) == 1
        for scan in self.scans:
            space = scan.columns.space
            for label, objects, voxels in scan.totals[["label", "objects", "voxels"]].tolist():
                sizes = {"objects": objects, "voxels": voxels}
                if is_alike and space.grid.measured:
                    sizes[space.size_column] = voxels * space.voxel_size
                sums[scan.names[label]].update(sizes)
        return [{"name": name, **sizes} for name, sizes in sums.items()]

    def _write_parquet(self, path: Path) -> None:
        import pyarrow
        from pyarrow import parquet

        types = {name: pyarrow.from_numpy_dtype(kind) for name, kind in self._types.items()}
        schema = pyarrow.schema({"scan": pyarrow.string(), "class": pyarrow.string(), **types})
        # Looking for repeated measurements would take longer than all the rest.
        with parquet.ParquetWriter(path, schema, use_dictionary=["scan", "class"]) as writer:
            for frame in self._stream(_as_frame):
                writer.write_table(pyarrow.Table.from_pandas(frame, schema, preserve_index=False))

    @cached_property
    def _classes(self) -> list[str]:
        """Every scan has a row for each of these."""
        return list(dict.fromkeys(name for scan in self.scans for name in scan.names.values()))

    @cached_property
    def _types(self) -> dict[str, np.dtype]:
        """The columns of all scans. One that some lack must be able to hold NaN."""
        tables = [self._rows(self.shelf, scan, None).columns for scan in self.scans]
        types = {name: values.dtype for table in tables for name, values in table.items()}
        return {
            name: kind if all(name in table for table in tables) else np.dtype(float)
            for name, kind in types.items()
        }

    @property
    def _rows(self) -> Callable[[Shelf, Measured, Band | None], Rows]:
        if self.settings.by == "object":
            return _object_rows
        if self.settings.profile:
            return partial(_profile_rows, self._classes, "zyx".index(self.settings.profile))
        return partial(_class_rows, self._classes)

    def _stream(self, convert: Callable[[Rows], Any]) -> Iterator[Any]:
        items: list[tuple[Measured, Band | None]] = []
        for scan in self.scans:
            light = replace(scan, bands=[], numbers=None)
            bands = scan.bands if self.settings.by == "object" else []
            items += [(light, band) for band in bands] or [(light, None)]
        task = partial(_converted, self._rows, self._types, convert, self.shelf)
        with current_engine() as engine:
            yield from engine.stream("Writing the table", task, items)


def _converted(
    rows_of: Callable[[Shelf, Measured, Band | None], Rows],
    types: dict[str, np.dtype],
    convert: Callable[[Rows], Any],
    shelf: Shelf,
    item: tuple[Measured, Band | None],
) -> Any:
    rows = rows_of(shelf, *item)
    absent = np.full(len(rows.classes), np.nan)
    columns = {
        name: rows.columns.get(name, absent).astype(kind, copy=False)
        for name, kind in types.items()
    }
    return convert(rows._replace(columns=columns))


def _object_rows(shelf: Shelf, scan: Measured, band: Band | None) -> Rows:
    numbers, records = scan.objects_in(band, shelf)
    classes = np.searchsorted(list(scan.names), records["label"])
    columns = {"object": numbers, **scan.columns.of_objects(records)}
    return Rows(scan.name, list(scan.names.values()), classes, columns)


def _class_rows(names: list[str], shelf: Shelf, scan: Measured, band: None) -> Rows:
    classes, labels = _labels_of(names, scan)
    return Rows(scan.name, names, classes, scan.columns.of_classes(for_labels(scan.totals, labels)))


def _profile_rows(names: list[str], axis: int, shelf: Shelf, scan: Measured, band: None) -> Rows:
    classes, labels = _labels_of(names, scan)
    whole = scan.profile[0]
    counts = np.array([scan.profile.get(label, 0 * whole) for label in labels], np.int64)
    columns = scan.columns.of_slices(counts.reshape(-1, len(whole)), whole, axis)
    return Rows(scan.name, names, classes.repeat(len(whole)), columns)


def _labels_of(names: list[str], scan: Measured) -> tuple[np.ndarray, list[int]]:
    """The place in `names` of each class, and its label in the scan, or -1 if it has none."""
    places = {name: place for place, name in enumerate(names)}
    own = [(places[name], label) for label, name in scan.names.items()]
    lacking = [(places[name], -1) for name in places.keys() - scan.names.values()]
    pairs = sorted(own + lacking)
    return np.array([place for place, _ in pairs], int), [label for _, label in pairs]


def _as_text(rows: Rows) -> bytes:
    starts = [text_of_cells([rows.scan, name]) for name in rows.names]
    return text_of_rows(starts, rows.classes, np.array(list(rows.columns.values()), float).T)


def _as_frame(rows: Rows) -> "pd.DataFrame":
    import pandas as pd

    scans = pd.Series(rows.scan, range(len(rows.classes)), str)
    classes = pd.Series(rows.names, dtype=str).take(rows.classes).reset_index(drop=True)
    return pd.DataFrame({"scan": scans, "class": classes, **rows.columns})
