"""Where a scan's numbered objects and meshes go, and writing them."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.locations import portable_name
from dwsc.engine.copying import copy_recipe
from dwsc.engine.outputs import Output
from dwsc.engine.receipts import Receipt
from dwsc.engine.shelves import Shelf
from dwsc.io.volumes.endings import is_named_as_volume
from dwsc.io.volumes.volume import Volume
from dwsc.io.volumes.writing import output_suffix
from dwsc.objects.meshes import write_meshes

_USUAL_FORMAT = "nii.gz"
_LONGEST_STEM = 60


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
        """All that may be written, for the caller to check first."""
        return list(filter(None, [*map(self.objects_of, scans), self.meshes]))


def write_objects(output: Output, numbers: Volume, identity: str, inputs: Sequence[Path]) -> None:
    """Write the volume of objects. DICOM's labels find their series among the `inputs`."""
    layout = replace(numbers.layout, names={}, colours={})
    plain = replace(numbers, layout=layout, paths=tuple(inputs))
    output.write(replace(copy_recipe(plain), step="Writing objects", identity=identity))


def write_surfaces(
    folder: Path, receipt: Receipt, labels: Volume, names: Mapping[int, str], shelf: Shelf
) -> None:
    """Write a mesh of each label into `folder`, under its name as far as a file can have it."""
    stems = {value: re.sub(r"[^\w+-]", "_", name)[:_LONGEST_STEM] for value, name in names.items()}
    uses = Counter(map(portable_name, stems.values()))
    paths = {}
    for value, stem in stems.items():
        is_distinct = stem and uses[portable_name(stem)] == 1
        paths[value] = folder / (f"{stem}.stl" if is_distinct else f"{stem}_.{value}.stl")
    with receipt.writing(list(paths.values())):
        write_meshes(labels, paths, shelf)
