"""Converting and inspecting what is stored."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.base.locations import is_remote
from dwsc.base.options import argument, option, values_of
from dwsc.io.labels.settings import Matching
from dwsc.io.signals.settings import SignalReading
from dwsc.jobs.shared import Reads, Writes


@dataclass
class Ingest(Writes, SignalReading, Reads, Matching):
    """Copy a volume, with its geometry, into chunked OME-Zarr, or into the format that the ending names.

    A collection of signals, as `dwsc signals train` reads them, is copied into chunked zarr. For a bare array or TIFF
    files to count as signals, pass --target or --ndim.
    """

    source: Path = argument("SOURCE")
    store: Path = argument("STORE.zarr")
    reference: Path | None = option(
        None, "Put labels on this scan's grid. DICOM labels refer to it.", metavar="SCAN"
    )
    classes: str | None = option(
        None, "Keep only these label values or names.  [default: all]", metavar="LIST"
    )

    def run(self) -> dict:
        from dwsc.io.volumes.opening import reading_ahead

        if (signals := _signals_at(self.source, self)) is not None:
            from dwsc.signals.storing import write_signals

            write_signals(signals, self.store, overwrite=self.overwrite)
            return {"output": str(self.store), **signals.describe()}
        with reading_ahead(self.source):
            from dwsc.engine.copying import write_volume

            volume = self._open()
            written = write_volume(volume, self.store, overwrite=self.overwrite)
        return {"output": str(self.store), **written._asdict(), **volume.describe()}

    def plan(self) -> dict:
        from dwsc.engine.copying import copy_recipe

        if (signals := _signals_at(self.source, self)) is not None:
            return signals.describe()
        return copy_recipe(self._open()).estimate()

    def _open(self) -> Any:
        from dwsc.io.volumes.opening import open_chosen

        return open_chosen(
            self.source, self.voxel_size, self.series, self.reference, self.classes, self
        )


@dataclass
class Status:
    """Show how far an output has come."""

    output: Path = argument("OUTPUT")

    def run(self) -> dict:
        from dwsc.engine.status import status

        return status(self.output)


@dataclass
class Info(Reads):
    """Say what a volume, a table, a collection of signals or a model holds."""

    path: Path = argument("PATH")

    def run(self) -> dict:
        from dwsc.io.signals.opening import has_named_columns
        from dwsc.io.volumes.opening import open_any
        from dwsc.models.file import load_model

        if has_named_columns(self.path):
            from dwsc.io.tables.samples import describe_table

            return describe_table(self.path)
        if (signals := _signals_at(self.path, SignalReading())) is not None:
            return signals.describe()
        if self.path.suffix != ".dwsc" and (
            is_remote(self.path) or not zipfile.is_zipfile(self.path)
        ):
            return open_any(self.path, self.voxel_size, self.series).describe()
        model = load_model(self.path)
        return {
            "kind": type(model).__name__,
            **(model.describe() if hasattr(model, "describe") else model.get_params()),
        }


def _signals_at(path: Path, reading: SignalReading) -> Any:
    """None unless `path` is plainly a collection, or an option of `reading` says so."""
    from dwsc.io.signals.opening import holds_signals, open_signals

    settings = values_of(SignalReading, reading)
    return open_signals(path, **settings) if any(settings.values()) or holds_signals(path) else None
