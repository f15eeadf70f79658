"""The scans to measure: each one's labels with its image and mask, and opening them together."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import is_location, locate
from dwsc.engine.manifests import MANIFEST, VOLUMES
from dwsc.io.joined_paths import locate_scan
from dwsc.io.labels.alignment import aligned, aligned_openly
from dwsc.io.labels.classes import only
from dwsc.io.labels.names import parse_aliases, parse_classes
from dwsc.io.labels.values import as_mask, read_labels
from dwsc.io.volumes.collections import (
    PROBABILITIES,
    RECORDS,
    holds_several,
    is_plain_folder,
    list_scans,
    name_in,
)
from dwsc.io.volumes.folders import kind_of_folder
from dwsc.io.volumes.opening import Source, VoxelSize, as_volume, open_any, open_labels, open_pair
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.inference.entries import list_entries, names_in_a_table
from dwsc.segmentation.measuring.settings import MeasureSettings

log = logging.getLogger(__name__)
_ARRAY_NAME = "scan"


class Case(NamedTuple):
    """A scan that is called `name` in the table. `fault` says why it cannot be measured."""

    name: str
    labels: Any
    image: Any = None
    mask: Any = None
    fault: str = ""


class Cohort(NamedTuple):
    """The `cases`, and what else their folders hold, with the reason that it is left out."""

    cases: list[Case]
    ignored: dict[Path, str]
    is_batch: bool


def list_cases(
    labels: Any, image: Any, mask: Any, stack: bool, excluded: Collection[Path]
) -> Cohort:
    """The parameters are those of `measure`. The `excluded` paths are no scans."""
    if isinstance(labels, Mapping):
        cases = [Case(str(name), _portable(source)) for name, source in labels.items()]
        cohort = Cohort(cases, {}, is_batch=True)
    else:
        sources = list(labels) if isinstance(labels, list | tuple) else [labels]
        cohort = _list_labels(sources, stack, [*excluded, *_files_among(image, mask)])
    if not cohort.cases:
        raise InputError(f"There are no labels to measure in {labels}. Check the path.")
    taken = [case.labels for case in cohort.cases if is_location(case.labels)]
    cases = cohort.cases
    for role, given in {"image": image, "mask": mask}.items():
        if given is not None:
            companions = _companions(cohort, given, [*excluded, *taken])
            cases = list(map(partial(_with_companion, role, given), cases, companions))
    if not isinstance(labels, Mapping):
        names = names_in_a_table([case.name for case in cases])
        cases = [case._replace(name=name) for case, name in zip(cases, names, strict=True)]
    return cohort._replace(cases=cases)


def _list_labels(sources: list[Any], stack: bool, excluded: Collection[Path]) -> Cohort:
    if not all(map(is_location, sources)):
        names = [_ARRAY_NAME] if len(sources) == 1 else map(str, range(len(sources)))
        return Cohort(list(map(Case, names, map(_portable, sources))), {}, len(sources) > 1)
    paths = [locate(source).absolute() for source in sources]
    # A batch writes no stacks of slices, so each 2-D image among its results is one of its own.
    planar = not stack or any((path / RECORDS).exists() for path in paths if is_plain_folder(path))
    if not paths:
        return Cohort([], {}, is_batch=True)
    entries, ignored = list_entries(paths, None, planar, excluded)
    for entry in entries:
        if is_plain_folder(entry.image) and kind_of_folder(entry.image) == "slices":
            log.info("%s is taken as one stack. For each image, pass `stack=False`.", entry.image)
    cases = [Case(entry.name, entry.image, fault=entry.fault) for entry in entries]
    is_batch = len(paths) > 1 or any(entry.watched for entry in entries)
    strangers = {path: reason for path, reason in ignored.items() if not _is_of_a_batch(path)}
    return Cohort(cases, strangers, is_batch)


def _is_of_a_batch(path: Path) -> bool:
    """Whether it is what `segment` leaves beside its labels."""
    is_known = path.name in (MANIFEST, VOLUMES) or path.name.endswith(PROBABILITIES)
    return is_known and (path.parent / RECORDS).exists()


def _portable(source: Any) -> Any:
    """A source as tasks get it: a worker has another working folder, and an array is read once."""
    if isinstance(source, list | tuple):
        return [_portable(part) for part in source]
    if is_location(source):
        return locate_scan(locate(source)).absolute()
    return None if source is None else open_any(source)


def _files_among(*sources: Any) -> list[Path]:
    paths = [_portable(source) for source in sources if is_location(source)]
    return [path for path in paths if not is_plain_folder(path)]


def _companions(cohort: Cohort, given: Any, excluded: Collection[Path]) -> list[Any]:
    """The image or mask of each case, or None where it has none."""
    cases = cohort.cases
    if isinstance(given, Mapping):
        by_name = {str(name): source for name, source in given.items()}
        return [_portable(by_name.get(case.name)) for case in cases]
    given = _portable(given)
    if isinstance(given, list) and cohort.is_batch and len(given) == len(cases):
        return given
    if not cohort.is_batch or not is_location(given) or not is_plain_folder(given):
        return [given] * len(cases)
    for planar in (False, True):
        found = _found_in(given, cases, planar, excluded)
        if any(path is not None for path in found):
            return found
    return [None if holds_several(given) else given] * len(cases)


def _found_in(
    folder: Path, cases: Sequence[Case], planar: bool, excluded: Collection[Path]
) -> list[Path | None]:
    """For each case the scan of its name, or else the only one in a subfolder like its own."""
    by_name = defaultdict(list)
    for path in list_scans(folder, planar, excluded).scans:
        if path != folder:
            name = name_in(folder, path)
            by_name[name].append(path)
            if "/" in name:
                by_name[name.rpartition("/")[0]].append(path)
    matches = [by_name[case.name] or by_name[case.name.rpartition("/")[0]] for case in cases]
    return [paths[0] if len(paths) == 1 else None for paths in matches]


def _with_companion(role: str, given: Any, case: Case, companion: Any) -> Case:
    if companion is not None:
        return case._replace(**{role: companion})
    place = given if is_location(given) else f"`{role}`"
    fault = f"{place} has no single {role} named {case.name}. Name it as its labels are named."
    return case._replace(fault=case.fault or fault)


class Opened(NamedTuple):
    """A case on one grid, which is its image's if it has one.

    `labels` are the chosen classes inside the mask, with values that are `shift` above the file's.
    `names` has the classes that get a row even if they do not occur. `mask` is 1 inside.
    """

    labels: Volume
    image: Volume | None
    mask: Volume | None
    names: dict[int, str]
    shift: int

    @property
    def paths(self) -> list[Path]:
        return [
            path for each in (self.labels, self.image, self.mask) if each for path in each.paths
        ]

    def name_of(self, label: int) -> str:
        return self.names.get(label, str(label - self.shift))


@dataclass(frozen=True)
class Opener:
    """Opens cases. The other fields are as for `open_volume`."""

    settings: MeasureSettings
    voxel_size: VoxelSize = None
    series: str | None = None
    channels: Any = None

    def __call__(self, case: Case) -> Opened:
        if case.fault:
            raise InputError(case.fault)
        settings = self.settings
        image, stored = self._pair(case.labels, case.image)
        names = dict(stored.layout.names)
        labels = stored
        if settings.classes is not None or settings.alias or settings.overlaps != "refuse":
            labels = only(stored, settings.classes, settings)
            names = dict(labels.layout.names)
        if settings.classes is not None and not stored.structures:
            chosen = parse_classes(settings.classes, names, parse_aliases(settings.alias), ())
            names = {value: names.get(value, str(value)) for value in chosen}
        names.pop(0, None)
        if image:
            labels = aligned_openly(labels, image)
        mask = None
        if case.mask is not None:
            placed = aligned(open_labels(case.mask, image or labels, self.voxel_size), labels)
            mask = as_mask(placed)
        shift = int(settings.background)
        if shift:
            names = {value + shift: name for value, name in {0: "background", **names}.items()}
        if shift or mask:
            labels = _prepared(labels, mask, shift)
        return Opened(labels, image, mask, names, shift)

    def _pair(self, labels: Source, image: "Source | None") -> tuple[Volume | None, Volume]:
        if image is not None:
            return open_pair(image, labels, self.voxel_size, self.series, self.channels)
        return None, as_volume(labels, self.voxel_size, self.series)


def _prepared(labels: Volume, mask: Volume | None, shift: int) -> Volume:
    return replace(
        labels,
        layout=replace(labels.layout, dtype=np.dtype(np.uint32)) if shift else labels.layout,
        read=partial(_read_prepared, labels, mask, shift),
        identity=fingerprint(labels, mask, shift),
    )


def _read_prepared(labels: Volume, mask: Volume | None, shift: int, box: Box) -> np.ndarray:
    values = read_labels(labels, box)
    if shift:
        values = np.add(values, shift, dtype=np.min_scalar_type(int(values.max()) + shift))
    return values * mask.read(box) if mask else values
