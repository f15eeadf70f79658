"""Measuring one scan: which passes over its blocks the options need."""

import logging
import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.blockwise.planning import BlockShape, plan_as_given, plan_for_workers
from dwsc.engine.outputs import Output
from dwsc.engine.receipts import Receipt
from dwsc.engine.shelves import Shelf
from dwsc.engine.tasks import current_engine
from dwsc.io.labels.values import MAX_SEGMENTS, as_mask
from dwsc.io.volumes.volume import Volume
from dwsc.objects.components import CORNER
from dwsc.objects.joining import Tiling
from dwsc.objects.measuring.bands import Band
from dwsc.objects.measuring.columns import Columns
from dwsc.objects.measuring.inventory import (
    Finder,
    Inventory,
    TooManyClassesError,
    classes_in,
    one_class,
)
from dwsc.objects.measuring.numbering import numbered
from dwsc.objects.measuring.profiles import count_by_slice
from dwsc.objects.measuring.space import Space
from dwsc.objects.splitting.tiles import USUAL_SIZES, Splitting
from dwsc.segmentation.measuring.cases import Opened
from dwsc.segmentation.measuring.outputs import Destinations, write_objects, write_surfaces
from dwsc.segmentation.measuring.settings import MeasureSettings

if TYPE_CHECKING:
    from dwsc.segmentation.measuring.texture import CommonTexture

log = logging.getLogger(__name__)

_CHUNK_SIDE = 128
#: A block also decodes the chunks beyond its far sides, so large blocks are the fast ones.
_LARGEST_BLOCK = (256, 512, 512)
_LARGEST_TEXTURE_BLOCK = (128, 256, 256)
_RUN_BYTES_A_VOXEL = 6  # for objects that are a few voxels wide
_MOST_MESHES = 10_000
_LEAST_LIKELY_INSTANCES = 20


@dataclass(frozen=True, eq=False)
class Measured:
    """What is known of the scan `name`.

    Attributes
    ----------
    names, totals
        Those of its classes, by label.
    bands, part, record_type
        Its objects' records, the part of the shelf that holds them, and their type.
    are_numbers
        Whether the key of a record is the object's number. Otherwise its place in order is.
    profile
        By label, the voxels in each slice. The label 0 has those of the mask, or all.
    numbers
        The volume of its objects, if it is to be drawn.
    """

    name: str
    columns: Columns
    names: dict[int, str]
    totals: np.ndarray
    bands: list[Band]
    part: str
    record_type: np.dtype
    are_numbers: bool
    profile: dict[int, np.ndarray] = field(default_factory=dict)
    numbers: Volume | None = None


@dataclass(frozen=True, eq=False)
class ScanMeasuring:
    """The work on the scan `name`. If it `is_drawn`, its result has the volume of its objects."""

    name: str
    opened: Opened
    settings: MeasureSettings
    unit: str
    texture: "CommonTexture | None"
    destinations: Destinations
    block_shape: BlockShape
    is_drawn: bool

    def run(self, shelf: Shelf) -> Measured:
        try:
            return self._run(shelf)
        except TooManyClassesError:
            fact = f"{self.opened.labels.name} holds over {MAX_SEGMENTS:,} values"
        if self.settings.split or self.settings.background:
            raise InputError(f"{fact}, too many for classes. Check that it holds labels.")
        log.warning("%s, which are taken as the numbers of objects, as by `instances=True`.", fact)
        return replace(self, settings=replace(self.settings, instances=True))._run(shelf)

    @cached_property
    def space(self) -> Space:
        return Space(self.opened.labels.grid, self.unit)

    @cached_property
    def tiling(self) -> Tiling:
        labels = self.opened.labels
        chunks = tuple(
            side * math.ceil(_CHUNK_SIDE / side) if side < 2 * _CHUNK_SIDE else _CHUNK_SIDE
            for side in labels.chunks
        )
        shape = labels.grid.shape
        if self.block_shape is not None:
            return Tiling(shape, plan_as_given(shape, chunks, self.block_shape).block_shape)
        largest = _LARGEST_TEXTURE_BLOCK if self.texture else _LARGEST_BLOCK
        with current_engine() as engine:
            room = engine.task_memory, engine.threads
        return Tiling(shape, plan_for_workers(shape, chunks, largest, self._memory, *room)[1])

    def _memory(self, block: Shape) -> float:
        labels, image, mask, *_ = self.opened
        stored = sum(each.nbytes / each.box.size for each in (labels, image, mask) if each)
        for_texture = 8 * (1 + len(self.texture.channels)) if self.texture else 0
        voxels = np.minimum(block, labels.grid.shape).prod()
        return float(voxels * (2 * stored + _RUN_BYTES_A_VOXEL + for_texture))

    def _run(self, whole_shelf: Shelf) -> Measured:
        settings = self.settings
        objects_output, meshes_receipt = self._claim_outputs()
        # A run that resumes with other blocks must not mix its entries with the earlier ones.
        part = fingerprint(self.name, self.tiling, settings.instances)[:12]
        shelf = whole_shelf.part(part)
        by_object = settings.by == "object"
        classes = self._finder_of_classes()
        finder = self._splitting_finder() if settings.split else classes
        # Which voxels are of one object shows in its surface, and only labels know it at once.
        is_two_passes = by_object and (settings.split or classes.connectivity != CORNER)
        needs_numbers = self.is_drawn or objects_output or (meshes_receipt and by_object)
        if is_two_passes:
            finder = replace(finder, image=None, texture=None)
        finder = replace(finder, keeps_runs=bool(needs_numbers or is_two_passes))

        step = "Splitting objects" if settings.split else "Measuring"
        found = finder.take_inventory(step, shelf)
        numbers = numbered(finder, found, shelf) if finder.keeps_runs else None
        if numbers and is_two_passes:
            labels = classes.values
            finder = replace(classes, values=numbers, are_numbers=True, class_of=classes_in(labels))
            part += "/numbered"
            found = finder.take_inventory("Measuring", whole_shelf.part(part))
        elif settings.split:
            found = _with_counts(classes.take_inventory("Measuring", shelf.part("unsplit")), found)

        columns, profile = self._columns_and_profile(finder)
        names = self._names(found.totals)
        measured = Measured(
            self.name, columns, names, *found, part, finder.record_type, finder.are_numbers, profile
        )
        if numbers and objects_output:
            write_objects(objects_output, numbers, self._identity, self.opened.paths)
        if meshes_receipt:
            self._write_meshes(meshes_receipt, measured, numbers, whole_shelf)
        return replace(measured, numbers=numbers) if self.is_drawn else measured

    def _finder_of_classes(self) -> Finder:
        labels, image, *_ = self.opened
        settings = self.settings
        image = None if settings.profile else image
        return Finder(
            labels,
            self.space,
            self.tiling,
            are_numbers=settings.instances,
            class_of=one_class if settings.instances else None,
            connectivity=CORNER if settings.instances else settings.most_differing_axes,
            image=image,
            texture=self.texture.of(image) if self.texture and image else None,
            keeps_records=settings.by == "object",
        )

    def _splitting_finder(self) -> Finder:
        settings = self.settings
        labels = self.opened.labels
        connectivity = settings.most_differing_axes
        size = settings.split_size or USUAL_SIZES[len(self.space.axes)]
        splitting = Splitting(labels, self.space, connectivity, settings.split_neck, size)
        with current_engine() as engine:
            splitting.check_memory(engine.task_memory)
        return Finder(
            splitting.pieces(),
            self.space,
            splitting.tiling,
            class_of=classes_in(labels),
            connectivity=connectivity,
        )

    def _columns_and_profile(self, finder: Finder) -> tuple[Columns, dict[int, np.ndarray]]:
        labels, image, mask, *_ = self.opened
        axis = "zyx".index(self.settings.profile or "z")
        count = partial(count_by_slice, axis=axis, blocks=self.tiling.blocks)
        slices = labels.grid.shape[axis]
        whole = np.full(slices, labels.box.size // slices)
        if mask and not (whole := count("Measuring the mask", mask)[1]).any():
            raise InputError(f"{mask.name} has no voxel inside {labels.name}. Check the mask.")
        profile = {}
        if self.settings.profile:
            classes = as_mask(labels) if self.settings.instances else labels
            profile = {**count("Counting by slice", classes), 0: whole}
        channels = image.layout.channels if image and not profile else ()
        textures = self.texture.names if self.texture else ()
        surface_unit = finder.crofton.unit
        return Columns(self.space, surface_unit, int(whole.sum()), channels, textures), profile

    def _names(self, totals: np.ndarray) -> dict[int, str]:
        if self.settings.instances:
            return {1: "1"}
        opened = self.opened
        is_each_one_object = (
            len(totals) >= _LEAST_LIKELY_INSTANCES and totals["objects"].mean() < 1.2
        )
        if is_each_one_object and not opened.names:
            log.info(
                "If the values of %s number objects, pass `instances=True`.", opened.labels.name
            )
        labels = sorted({*opened.names, *totals["label"].tolist()})
        return {label: opened.name_of(label) for label in labels}

    @cached_property
    def _identity(self) -> str:
        """That of the volume of objects."""
        settings = self.settings
        splitting = settings.split, settings.split_neck, settings.split_size
        kind = settings.instances, settings.connectivity, splitting
        return fingerprint("objects", self.opened.labels, kind)

    def _claim_outputs(self) -> tuple[Output | None, Receipt | None]:
        """Those that are asked for and not yet finished. Others' files are refused now."""
        overwrite = self.destinations.overwrite
        output = receipt = None
        if path := self.destinations.objects_of(self.name):
            output = Output(path, self._identity, self.opened.paths, overwrite)
        if folder := self.destinations.meshes_of(self.name):
            if len(self.space.axes) == 2:
                raise InputError(
                    f"{self.opened.labels.name} is a 2-D image, which has no surfaces. "
                    "Leave out `meshes`."
                )
            identity = fingerprint(self._identity, self.settings.by, self.opened.names)
            receipt = Receipt(folder / "meshes", identity, overwrite)
        return (
            None if not output or output.finished else output,
            None if not receipt or receipt.is_current else receipt,
        )

    def _write_meshes(
        self, receipt: Receipt, measured: Measured, numbers: Volume | None, shelf: Shelf
    ) -> None:
        folder = self.destinations.meshes_of(self.name)
        assert folder
        volume = self.opened.labels
        names = {label: measured.names[label] for label in measured.totals["label"].tolist()}
        count = measured.totals["objects"].sum()
        if self.settings.by == "object" and count > _MOST_MESHES:
            log.warning(
                "%s has over %d objects, so it gets a mesh for each class.", self.name, _MOST_MESHES
            )
        shelf = shelf.part(measured.part)
        if numbers and self.settings.by == "object" and count <= _MOST_MESHES:
            volume = numbers
            names = {}
            for band in measured.bands:
                records = band.read(shelf)
                numbers_of = band.numbers_of(records, measured.are_numbers).tolist()
                for number, label in zip(numbers_of, records["label"].tolist(), strict=True):
                    names[number] = f"{measured.names[label]}-{number}"
        elif self.settings.instances:
            volume = as_mask(volume)
        write_surfaces(folder, receipt, volume, names, shelf)


def _with_counts(unsplit: Inventory, split: Inventory) -> Inventory:
    """Splitting changes how many objects a class has, but not its surface or what it connects."""
    totals = unsplit.totals.copy()
    totals[["objects", "sizes"]] = split.totals[["objects", "sizes"]]
    return Inventory(totals, [])
