"""Measuring one scan: which passes over its blocks the options need."""

import logging
import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import TYPE_CHECKING

import numpy as np

from dwsc.base.boxes import Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.blockwise.planning import BlockShape, plan_as_given, plan_for_workers
from dwsc.engine.shelves import Shelf
from dwsc.engine.tasks import current_engine
from dwsc.io.labels.values import MAX_SEGMENTS, as_mask
from dwsc.io.volumes.volume import Volume
from dwsc.objects.components import CORNER
from dwsc.objects.joining import Tiling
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
from dwsc.segmentation.measuring.measured import Measured
from dwsc.segmentation.measuring.outputs import Destinations, ScanOutputs
from dwsc.segmentation.measuring.settings import MeasureSettings

if TYPE_CHECKING:
    from dwsc.segmentation.measuring.texture import CommonTexture

log = logging.getLogger(__name__)

_CHUNK_SIDE = 128
#: A block also decodes the chunks beyond its far sides, so large blocks are the fast ones.
_LARGEST_BLOCK = (256, 512, 512)
_LARGEST_TEXTURE_BLOCK = (128, 256, 256)
_RUN_BYTES_A_VOXEL = 12  # which even the runs and records of noise hardly pass
_LEAST_LIKELY_INSTANCES = 20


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

    def _run(self, shelf: Shelf) -> Measured:
        outputs = ScanOutputs(self.name, self.opened, self.settings, self.destinations)
        # A run that resumes with other blocks must not mix its entries with the earlier ones.
        part = fingerprint(self.name, self.tiling, self.settings.instances)[:12]
        needs_numbers = self.is_drawn or outputs.need_numbers
        finder, found, numbers = self._find_objects(shelf.part(part), needs_numbers)
        columns, profile = self._columns_and_profile(finder)
        measured = Measured(
            self.name,
            columns,
            self._names(found.totals),
            found.totals,
            found.bands,
            part,
            finder.record_type,
            finder.are_numbers,
            profile,
            numbers,
        )
        outputs.write(measured, shelf)
        return measured if self.is_drawn else replace(measured, numbers=None)

    def _find_objects(
        self, shelf: Shelf, needs_numbers: bool
    ) -> tuple[Finder, Inventory, Volume | None]:
        """The finder that makes the table, what it has found, and the volume of objects.

        Usually one pass does all. But where two objects of one class can touch, their surfaces
        show only once each has its number, which takes a pass before.
        """
        settings = self.settings
        classes = self._finder_of_classes()
        by_object = settings.by == "object"
        if not settings.split and not (by_object and classes.connectivity != CORNER):
            finder = replace(classes, keeps_runs=needs_numbers)
            found = finder.take_inventory("Measuring", shelf)
            return finder, found, numbered(finder, found, shelf) if needs_numbers else None

        first, numbers = self._tell_apart(classes, shelf.part("first"), needs_numbers or by_object)
        if numbers and by_object:
            class_of = classes_in(classes.values)
            finder = replace(classes, values=numbers, are_numbers=True, class_of=class_of)
            return finder, finder.take_inventory("Measuring", shelf), numbers
        # Splitting changes how many objects a class has, but not its surface or what it connects.
        totals = classes.take_inventory("Measuring", shelf).totals.copy()
        totals[["objects", "sizes"]] = first.totals[["objects", "sizes"]]
        return classes, Inventory(totals, []), numbers

    def _tell_apart(
        self, classes: Finder, shelf: Shelf, needs_numbers: bool
    ) -> tuple[Inventory, Volume | None]:
        """The objects, split if that is asked for, without what an image shows of them."""
        settings = self.settings
        finder = replace(
            classes, image=None, texture=None, keeps_records=False, keeps_runs=needs_numbers
        )
        if settings.split:
            labels = classes.values
            size = settings.split_size or USUAL_SIZES[len(self.space.axes)]
            splitting = Splitting(
                labels, self.space, finder.connectivity, settings.split_neck, size
            )
            with current_engine() as engine:
                splitting.check_memory(engine.task_memory)
            finder = replace(
                finder,
                values=splitting.pieces(),
                tiling=splitting.tiling,
                class_of=classes_in(labels),
            )
            found = finder.take_inventory("Splitting objects", shelf)
            splitting.warn_if_cut_in_parts(found.totals["longest"].max(initial=0))
        else:
            found = finder.take_inventory("Finding objects", shelf)
        return found, numbered(finder, found, shelf) if needs_numbers else None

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
        are_many = len(totals) >= _LEAST_LIKELY_INSTANCES
        if are_many and not opened.names and np.median(totals["objects"]) == 1:
            name = opened.labels.name
            log.info("If the values of %s are the numbers of objects, pass `instances=True`.", name)
        labels = sorted({*opened.names, *totals["label"].tolist()})
        return {label: opened.name_of(label) for label in labels}
