"""Converting and inspecting what is stored."""

import zipfile
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from dwsc.base.errors import InputError
from dwsc.base.locations import is_remote
from dwsc.base.options import argument, option, values_of
from dwsc.io.joined_paths import parts_of
from dwsc.io.labels.settings import Matching
from dwsc.io.signals.settings import SignalReading
from dwsc.jobs.shared import Reads, Writes

if TYPE_CHECKING:
    from dwsc.io.signals.collection import Signals
    from dwsc.io.volumes.volume import Volume

#: Options that apply to volumes and to recordings.
_SHARED_OPTIONS = ("channels", "classes")


@dataclass
class Ingest(Writes, Reads, SignalReading, Matching):
    """Copy a volume and its geometry into chunked OME-Zarr, or the format that the ending names.

    Files joined as ct.nii.gz+pet.nii.gz become the channels of one volume. A collection of signals,
    as `dwsc signals train` reads them, is copied into chunked zarr, and so are the windows that
    --window cuts from recordings. For a bare array or TIFF files to count as signals, pass --target
    or --ndim.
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

        if (signals := self._open_signals()) is not None:
            from dwsc.signals.storing import write_signals

            self.check_paths([self.source, *signals.files], [self.store])
            write_signals(signals, self.store, overwrite=self.overwrite)
            return {"output": str(self.store), **signals.describe()}
        with reading_ahead(self.source):
            from dwsc.engine.copying import write_volume

            volume = self._open_volume()
            self.check_paths(volume.paths, [self.store])
            written = write_volume(volume, self.store, overwrite=self.overwrite)
        return {"output": str(self.store), **written._asdict(), **volume.describe()}

    def plan(self) -> dict:
        from dwsc.engine.copying import copy_recipe

        if (signals := self._open_signals()) is not None:
            return signals.describe()
        return copy_recipe(self._open_volume()).estimate()

    def _open_signals(self) -> "Signals | None":
        signals = _signals_at(self.source, self)
        if signals is not None:
            _refuse_volume_options(self.source, self, "voxel_size", "series", "reference", "alias")
        return signals

    def _open_volume(self) -> "Volume":
        from dwsc.io.volumes.opening import open_chosen

        return open_chosen(
            self.source,
            reference=self.reference,
            classes=self.classes,
            settings=self,
            **values_of(Reads, self),
        )


@dataclass
class Status:
    """Show how far an output has come."""

    output: Path = argument("OUTPUT")
    verify: bool = option(False, "Read a finished volume whole, to find damage or edits.")

    def run(self) -> dict:
        from dwsc.engine.status import status

        return status(self.output, self.verify)


@dataclass
class Info(Reads):
    """Say what a volume, a table, a recording, a collection of signals or a model holds."""

    path: Path = argument("PATH")

    def run(self) -> dict:
        from dwsc.io.volumes.opening import open_any

        if (description := self._describe_other_kinds()) is None:
            return open_any(self.path, **values_of(Reads, self)).describe()
        _refuse_volume_options(self.path, self, *values_of(Reads, self))
        return description

    def _describe_other_kinds(self) -> dict | None:
        """What a table, a collection of signals or a model holds. None for anything else."""
        from dwsc.io.signals.opening import has_named_columns, holds_recordings, with_header

        if _is_joined(self.path):
            return None
        if has_named_columns(self.path):
            from dwsc.io.tables.samples import describe_table

            return describe_table(self.path)
        if holds_recordings(self.path) and with_header(self.path).exists():
            from dwsc.io.signals.recordings.finding import describe_recordings

            return describe_recordings(with_header(self.path))
        if (signals := _signals_at(self.path, SignalReading())) is not None:
            return signals.describe()
        if not _holds_model(self.path):
            return None
        from dwsc.models.file import load_model

        model = load_model(self.path)
        facts = model.describe() if hasattr(model, "describe") else model.get_params()
        return {"kind": type(model).__name__, **facts}


def _is_joined(path: Path) -> bool:
    return len(parts_of(path)) > 1


def _holds_model(path: Path) -> bool:
    return path.suffix == ".dwsc" or (not is_remote(path) and zipfile.is_zipfile(path))


def _signals_at(path: Path, reading: SignalReading) -> "Signals | None":
    """None unless `path` is plainly a collection, or an option of `reading` says so."""
    from dwsc.io.signals.opening import holds_signals, open_signals

    settings = values_of(SignalReading, reading)
    only_for_signals = [value for name, value in settings.items() if name not in _SHARED_OPTIONS]
    if any(only_for_signals) or (not _is_joined(path) and holds_signals(path)):
        return open_signals(path, **settings)
    return None


def _refuse_volume_options(path: Path, job: Reads, *names: str) -> None:
    """Refuse the options for reading volumes, which would have no effect on what `path` holds."""
    for name in names:
        if getattr(job, name):
            raise InputError(f"{path} is not a volume, so `{name}` does not apply. Leave it out.")
