"""Finding and measuring all the objects of a scan, with a task for each block."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import NamedTuple, Protocol

import numpy as np

from dwsc.base.boxes import Box
from dwsc.engine.shelves import Shelf
from dwsc.io.labels.values import MAX_SEGMENTS, read_labels
from dwsc.io.volumes.volume import Volume
from dwsc.objects.components import CORNER, Components, components_and_contacts
from dwsc.objects.digits import add_intensities, intensity_fields
from dwsc.objects.joining import Group, Tiling, hand_up, join, links_of
from dwsc.objects.measuring.bands import Band, Filed, bands_of, file_by_page
from dwsc.objects.measuring.space import Space
from dwsc.objects.measuring.sums import add_geometry, geometry_fields
from dwsc.objects.measuring.surfaces import Crofton
from dwsc.objects.measuring.totals import summed, totals_of

#: A page has so many keys for each byte of a record. Few voxels are the first of an object.
_PAGE_OF_VOXELS = 2**31
_PAGE_OF_NUMBERS = 2**24


class TooManyClassesError(ValueError):
    """The labels hold more values than classes can have."""


class Texture(Protocol):
    """Features that are summed over each object."""

    @property
    def names(self) -> tuple[str, ...]: ...

    def sums(self, block: Box, runs: np.ndarray, of_run: np.ndarray, count: int) -> np.ndarray: ...


class Inventory(NamedTuple):
    """The `totals` of each class, and the `bands` that hold the objects' records."""

    totals: np.ndarray
    bands: list[Band]


class _Lot(NamedTuple):
    """What the driver hears of the records that one task has finished."""

    totals: np.ndarray
    filed: Filed | None


@dataclass(frozen=True, eq=False)
class Finder:
    """What counts as an object, and what is measured of it.

    Attributes
    ----------
    values
        Voxels of one value are an object if they are connected.
    are_numbers
        They are one wherever they lie, and the value is the object's number.
    class_of
        `class_of(box, first_voxels, values)` gives the class of some objects in a box. Without it,
        their value is their class.
    connectivity
        As in `objects.components`.
    image, texture
        What else is summed over each object.
    keeps_records, keeps_runs
        Whether the objects will be listed, and whether they will be drawn.
    """

    values: Volume
    space: Space
    tiling: Tiling
    are_numbers: bool = False
    class_of: Callable[[Box, np.ndarray, np.ndarray], np.ndarray] | None = None
    connectivity: int = CORNER
    image: Volume | None = None
    texture: Texture | None = None
    keeps_records: bool = False
    keeps_runs: bool = False

    @cached_property
    def crofton(self) -> Crofton:
        return Crofton.of(self.space)

    @cached_property
    def record_type(self) -> np.dtype:
        fields = list(geometry_fields(self.tiling.shape))
        if self.image:
            fields += intensity_fields(len(self.image.layout.channels))
        if self.texture:
            fields.append(("texture", np.int64, (len(self.texture.names),)))
        return np.dtype(fields)

    def take_inventory(self, step: str, shelf: Shelf) -> Inventory:
        lots = shelf.map(step, self._measure_block, self.tiling.blocks)
        if not self.are_numbers:
            lots += join(shelf, self.tiling, self._close, _keys_of if self.keeps_runs else None)
        files = [lot.filed for lot in lots if lot.filed]
        bands = bands_of(files, self._page_keys, self.record_type.itemsize)
        parts = [lot.totals for lot in lots]
        if (
            self.are_numbers
        ):  # an object is whole only once its band has brought its pieces together
            parts += shelf.map("Counting objects", _totals_of_band, bands)
        totals = summed(parts)
        _check_classes(totals["label"])
        return Inventory(totals, bands)

    @property
    def _page_keys(self) -> int:
        page = _PAGE_OF_NUMBERS if self.are_numbers else _PAGE_OF_VOXELS
        return page // self.record_type.itemsize

    def _measure_block(self, shelf: Shelf, block: Box) -> _Lot:
        box = self.tiling.overlapping(block)
        values = np.ascontiguousarray(read_labels(self.values, box))
        components, contacts = components_and_contacts(
            values, None, self.connectivity, self.crofton.between_rows, block.shape
        )
        labels = components.labels
        if self.class_of:
            labels = self.class_of(box, components.first_voxels, labels)
        _check_classes(labels)
        records = np.zeros(len(labels), self.record_type)
        records["label"] = labels
        add_geometry(records, components, contacts, block, self.space, self.crofton)
        self._add_image(records, components, block)

        group = Group(0, block)
        if self.are_numbers:
            records["key"] = components.labels
            filed = file_by_page(shelf, f"records/{group.name}", records, self._page_keys)
            return _Lot(totals_of(records[:0]), filed)
        links = links_of(values, components, block, self.tiling.shape, self.connectivity)
        if self.keeps_runs:
            runs, of_run = components.within(block.shape)
            shelf.put(
                f"runs/{group.name}",
                runs=runs.astype(np.min_scalar_type(-max(block.shape) - 1)),
                of_run=of_run,
                keys=_keys_of(records),
                is_open=links.is_open(len(records)),
            )
        return self._close(shelf, group.name, hand_up(shelf, group, records, links))

    def _add_image(self, records: np.ndarray, components: Components, block: Box) -> None:
        if not self.image or not len(records):
            return
        runs, of_run = components.within(block.shape)
        add_intensities(records, self.image.read(block).reshape(-1, *block.shape), runs, of_run)
        if self.texture and len(runs):
            records["texture"] = self.texture.sums(block, runs, of_run, len(records))

    def _close(self, shelf: Shelf, name: str, records: np.ndarray) -> _Lot:
        # Tiles that cut a large object differently can each be left with a piece beyond its edge.
        if not records["voxels"].all():
            records = records.compress(records["voxels"])
        filed = None
        if self.keeps_records or self.keeps_runs:
            filed = file_by_page(shelf, f"records/{name}", records, self._page_keys)
        return _Lot(totals_of(records), filed)


def classes_in(labels: Volume) -> Callable[[Box, np.ndarray, np.ndarray], np.ndarray]:
    """The `Finder.class_of` that looks an object's class up in other labels."""
    return partial(_class_in, labels)


def _class_in(labels: Volume, box: Box, first_voxels: np.ndarray, values: np.ndarray) -> np.ndarray:
    return read_labels(labels, box)[tuple(first_voxels.T)] if len(values) else values


def one_class(box: Box, first_voxels: np.ndarray, values: np.ndarray) -> np.ndarray:
    """The `Finder.class_of` by which every object has the class 1."""
    return np.ones(len(values), np.uint8)


def _check_classes(labels: np.ndarray) -> None:
    if labels.max(initial=0) > MAX_SEGMENTS and len(np.unique(labels)) > MAX_SEGMENTS:
        raise TooManyClassesError


def _keys_of(records: np.ndarray) -> np.ndarray:
    return records["key"].copy()


def _totals_of_band(shelf: Shelf, band: Band) -> np.ndarray:
    return totals_of(band.read(shelf))
