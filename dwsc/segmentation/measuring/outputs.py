"""Where a scan's numbered objects and meshes go, and writing them."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import portable_name
from dwsc.engine.copying import copy_recipe
from dwsc.engine.outputs import Output
from dwsc.engine.receipts import Receipt
from dwsc.engine.shelves import Shelf
from dwsc.io.labels.values import as_mask
from dwsc.io.volumes.endings import is_named_as_volume
from dwsc.io.volumes.volume import Volume
from dwsc.io.volumes.writing import output_suffix
from dwsc.objects.meshes import write_meshes
from dwsc.segmentation.measuring.cases import Opened
from dwsc.segmentation.measuring.measured import Measured
from dwsc.segmentation.measuring.settings import MeasureSettings

log = logging.getLogger(__name__)
_USUAL_FORMAT = "nii.gz"
_LONGEST_STEM = 60
_MOST_MESHES = 10_000


@dataclass(frozen=True)
class Destinations:
    """The options of `measure` of these names. A batch has a folder in each for its scans."""

    objects: Path | None
    format: str | None
    meshes: Path | None
    overwrite: bool
    is_batch: bool

    def __post_init__(self) -> None:
        if self.objects and self.is_batch and is_named_as_volume(self.objects):
            raise InputError(
                f"There are several scans, so {self.objects} must be a folder. "
                "Pick its files' ending with `format`."
            )
        if path := self.objects_of("scan"):
            output_suffix(path)

    def objects_of(self, scan: str) -> Path | None:
        path = self.objects
        if path is None or is_named_as_volume(path) or (path.suffix and not self.is_batch):
            return path
        return path / f"{scan}.{(self.format or _USUAL_FORMAT).lstrip('.')}"

    def meshes_of(self, scan: str) -> Path | None:
        return self.meshes / scan if self.meshes and self.is_batch else self.meshes

    def paths(self, scans: Sequence[str]) -> list[Path]:
        """What is written, for the caller to check first.

        Meshes are named only later, so the list has those that are there, and a name for the rest.
        """
        paths = list(filter(None, map(self.objects_of, scans)))
        for folder in filter(None, map(self.meshes_of, scans)):
            paths += [folder / ".stl", *sorted(folder.glob("*.stl"))]
        return paths


class ScanOutputs:
    """The objects and meshes of the scan `name`, as far as they are asked for and not finished."""

    def __init__(
        self, name: str, opened: Opened, settings: MeasureSettings, destinations: Destinations
    ) -> None:
        self._opened = opened
        self._settings = settings
        splitting = settings.split, settings.split_neck, settings.split_size
        kind = settings.instances, settings.connectivity, splitting
        self._identity = fingerprint("objects", opened.labels, kind)

        self._objects: Output | None = None
        if path := destinations.objects_of(name):
            output = Output(path, self._identity, opened.paths, destinations.overwrite)
            self._objects = None if output.finished else output
        self._meshes: tuple[Path, Receipt] | None = None
        if folder := destinations.meshes_of(name):
            if 1 in opened.labels.grid.shape:
                raise InputError(
                    f"{opened.labels.name} is a 2-D image, which has no surfaces. "
                    "Leave out `meshes`."
                )
            identity = fingerprint(self._identity, settings.by, opened.names)
            receipt = Receipt(folder / "meshes", identity, destinations.overwrite)
            self._meshes = None if receipt.is_current else (folder, receipt)

    @property
    def need_numbers(self) -> bool:
        """Whether `write` needs the volume of objects."""
        return bool(self._objects or (self._meshes and self._settings.by == "object"))

    def write(self, measured: Measured, shelf: Shelf) -> None:
        if self._objects and measured.numbers:
            layout = replace(measured.numbers.layout, names={}, colours={})
            # DICOM's labels find their series among the paths.
            numbers = replace(measured.numbers, layout=layout, paths=tuple(self._opened.paths))
            recipe = replace(copy_recipe(numbers), step="Writing objects", identity=self._identity)
            self._objects.write(recipe)
        if self._meshes:
            folder, receipt = self._meshes
            labels, names = self._to_mesh(measured, shelf)
            paths = _mesh_files(folder, names)
            with receipt.writing(list(paths.values())):
                write_meshes(labels, paths, shelf.part(measured.part))

    def _to_mesh(self, measured: Measured, shelf: Shelf) -> tuple[Volume, dict[int, str]]:
        """A volume of objects or classes, and the name of each of its values."""
        if self._settings.by == "object" and measured.numbers:
            if measured.totals["objects"].sum() <= _MOST_MESHES:
                return measured.numbers, _object_names(measured, shelf)
            log.warning(
                "%s has over %d objects, so it gets a mesh for each class.",
                measured.name,
                _MOST_MESHES,
            )
        labels = self._opened.labels
        names = {label: measured.names[label] for label in measured.totals["label"].tolist()}
        return as_mask(labels) if self._settings.instances else labels, names


def _object_names(measured: Measured, shelf: Shelf) -> dict[int, str]:
    names = {}
    for band in measured.bands:
        numbers, records = measured.objects_in(band, shelf)
        for number, label in zip(numbers.tolist(), records["label"].tolist(), strict=True):
            names[number] = f"{measured.names[label]}-{number}"
    return names


def _mesh_files(folder: Path, names: Mapping[int, str]) -> dict[int, Path]:
    """A file for each value, under its name as far as a file can have it."""
    stems = {value: re.sub(r"[^\w+-]", "_", name)[:_LONGEST_STEM] for value, name in names.items()}
    uses = Counter(map(portable_name, stems.values()))
    paths = {}
    for value, stem in stems.items():
        is_distinct = stem and uses[portable_name(stem)] == 1
        paths[value] = folder / (f"{stem}.stl" if is_distinct else f"{stem}_.{value}.stl")
    return paths
