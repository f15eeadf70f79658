"""Converting and inspecting what is stored."""

import zipfile
from dataclasses import dataclass
from pathlib import Path

from dwsc.jobs.shared import Reads, Writes
from dwsc.locations import is_remote
from dwsc.options import argument


@dataclass
class Ingest(Writes, Reads):
    """Copy a volume, with its geometry, into chunked OME-Zarr."""

    source: Path = argument("SOURCE")
    store: Path = argument("STORE.zarr")

    def run(self) -> dict:
        from dwsc.engine.outputs import write_volume
        from dwsc.io.formats import describe_volume, open_any

        volume = open_any(self.source, self.voxel_size)
        written = write_volume(volume, self.store, overwrite=self.overwrite)
        return {"output": str(self.store), **written._asdict(), **describe_volume(volume)}

    def plan(self) -> dict:
        from dwsc.engine.outputs import copy_recipe
        from dwsc.io.formats import open_any

        return copy_recipe(open_any(self.source, self.voxel_size)).estimate()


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
            return describe_volume(open_any(self.path, self.voxel_size))
        model = load_model(self.path)
        return {
            "kind": type(model).__name__,
            **(model.describe() if hasattr(model, "describe") else model.get_params()),
        }
