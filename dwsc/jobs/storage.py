"""Converting and inspecting what is stored."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dwsc.io.settings import Matching
from dwsc.jobs.shared import Reads, Writes
from dwsc.locations import is_remote
from dwsc.options import argument, option


@dataclass
class Ingest(Writes, Reads, Matching):
    """Copy a volume, with its geometry, into chunked OME-Zarr, or into the format that the ending names."""

    source: Path = argument("SOURCE")
    store: Path = argument("STORE.zarr")
    reference: Path | None = option(None, "Put labels on this scan's grid. DICOM labels refer to it.", metavar="SCAN")
    classes: str | None = option(None, "Keep only these label values or names.  [default: all]", metavar="LIST")

    def run(self) -> dict:
        from dwsc.io.formats import describe_volume, reading_ahead

        with reading_ahead(self.source):
            from dwsc.engine.outputs import write_volume

            volume = self._open()
            written = write_volume(volume, self.store, overwrite=self.overwrite)
        return {"output": str(self.store), **written._asdict(), **describe_volume(volume)}

    def plan(self) -> dict:
        from dwsc.engine.outputs import copy_recipe

        return copy_recipe(self._open()).estimate()

    def _open(self) -> Any:
        from dwsc.io.formats import open_chosen

        return open_chosen(self.source, self.voxel_size, self.series, self.reference, self.classes, self)


@dataclass
class Status:
    """Show how far an output has come."""

    output: Path = argument("OUTPUT")

    def run(self) -> dict:
        from dwsc.engine.manifests import status

        return status(self.output)


@dataclass
class Info(Reads):
    """Say what a volume or a model holds."""

    path: Path = argument("PATH")

    def run(self) -> dict:
        from dwsc.io.formats import describe_volume, open_any
        from dwsc.models.file import load_model

        if self.path.suffix != ".dwsc" and (is_remote(self.path) or not zipfile.is_zipfile(self.path)):
            return describe_volume(open_any(self.path, self.voxel_size, self.series))
        model = load_model(self.path)
        return {
            "kind": type(model).__name__,
            **(model.describe() if hasattr(model, "describe") else model.get_params()),
        }
