"""Removing stray components from a whole volume of labels, and filling holes, exactly."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.compiled import kernel
from dwsc.engine.shelves import Shelf
from dwsc.io.volumes.volume import Volume
from dwsc.objects.components import CORNER, FACE, Components, components_of
from dwsc.objects.joining import Group, Links, Tiling, answers_for, hand_up, join, links_of
from dwsc.objects.rules import Rule

_SIZES = np.dtype([("label", np.int64), ("voxels", np.int64)])
#: The least and greatest label around a piece of background. The outside of the scan counts as -1.
_WALLS = np.dtype([("least", np.int64), ("greatest", np.int64)])


class _Found(NamedTuple):
    """The `values` of an overlapping block, and their components with a record for each."""

    values: np.ndarray
    components: Components
    records: np.ndarray
    links: Links


@dataclass(frozen=True)
class Cleaned(ABC):
    """The labels of a `source`, in which some components have another value."""

    source: "Volume | Cleaned"
    tiling: Tiling
    shelf: Shelf

    @property
    def dtype(self) -> np.dtype:
        return self.source.layout.dtype if isinstance(self.source, Volume) else self.source.dtype

    def slabs(self, box: Box, depth: int) -> Iterator[tuple[Box, np.ndarray]]:
        """The cleaned labels of `box`, so many planes at a time."""
        for slab in box.split((depth, *box.shape[1:])):
            blocks = self.tiling.blocks_in(slab)
            if blocks == [slab]:
                yield slab, self.overlapping(slab)[slab.within(slab)]
                continue
            values = np.empty(slab.shape, self.dtype)
            for block in blocks:
                part = block.clip(slab)
                values[part.within(slab)] = self.overlapping(block)[part.within(block)]
            yield slab, values

    def overlapping(self, block: Box) -> np.ndarray:
        """The cleaned labels of a block, with the extra voxel on its far sides."""
        values, components, records, links = self._find(block)
        answers = self._answers(records)
        if self.tiling.levels:
            is_open = links.is_open(len(records))
            answers[is_open] = answers_for(self.shelf, self.tiling, Group(0, block))
        changes, new_values = self._changes(components, answers)
        if changes.any():
            values = values.copy()
            components.relabel(values, changes, new_values.astype(values.dtype))
        return values

    def study(self, step: str) -> list:
        """Join the components of all blocks. Give the `_summary` of each lot of whole ones."""
        summaries = self.shelf.map(step, self._hand_up, self.tiling.blocks)
        return summaries + join(self.shelf, self.tiling, self._summary, self._answers)

    def _hand_up(self, shelf: Shelf, block: Box) -> np.ndarray | None:
        _, _, records, links = self._find(block)
        return self._summary(shelf, "", hand_up(shelf, Group(0, block), records, links))

    def _read(self, block: Box) -> np.ndarray:
        if isinstance(self.source, Volume):
            return np.ascontiguousarray(self.source.read(self.tiling.overlapping(block)))
        return self.source.overlapping(block)

    def _summary(self, shelf: Shelf, name: str, records: np.ndarray) -> np.ndarray | None:
        return None

    @abstractmethod
    def _find(self, block: Box) -> _Found: ...

    @abstractmethod
    def _answers(self, records: np.ndarray) -> np.ndarray:
        """The number that decides what becomes of each whole component."""

    @abstractmethod
    def _changes(self, components: Components, answers: np.ndarray) -> tuple[np.ndarray, ...]:
        """Which components change, and the value of each if it does."""


@dataclass(frozen=True)
class _WithoutStrays(Cleaned):
    """Components are stray if they have fewer voxels than their rule's entry in `thresholds`."""

    rules: tuple[Rule, ...]
    thresholds: tuple[float, ...] = ()

    def _find(self, block: Box) -> _Found:
        values = self._read(block)
        ruled = [rule.value for rule in self.rules]
        components = components_of(values, ruled)
        records = np.empty(len(components.labels), _SIZES)
        records["label"] = components.labels
        records["voxels"] = components.sizes(block.shape)
        links = links_of(values, components, block, self.tiling.shape, CORNER, ruled)
        return _Found(values, components, records, links)

    def _summary(self, shelf: Shelf, name: str, records: np.ndarray) -> np.ndarray:
        """The largest size under each rule."""
        largest = np.zeros(len(self.rules), np.int64)
        np.maximum.at(largest, records["label"] - 1, records["voxels"])
        return largest

    def _answers(self, records: np.ndarray) -> np.ndarray:
        return records["voxels"].copy()

    def _changes(self, components: Components, answers: np.ndarray) -> tuple[np.ndarray, ...]:
        places = components.labels - 1
        becomes = np.array([rule.becomes for rule in self.rules])
        return answers < np.array(self.thresholds)[places], becomes[places]


@dataclass(frozen=True)
class _WithoutHoles(Cleaned):
    """A hole is a piece of `background` that touches one class alone, and not the scan's border."""

    background: int

    def _find(self, block: Box) -> _Found:
        values = self._read(block)
        shape = self.tiling.shape
        is_background = (values == self.background).view(np.uint8)
        components = components_of(is_background, connectivity=FACE)
        records = np.empty(len(components.labels), _WALLS)
        records["least"] = np.iinfo(np.int64).max
        records["greatest"] = -1
        for axis, size in enumerate(shape):
            for index in (0, size - 1) if size > 1 else ():
                records["least"][components.on_plane(axis, index - block.start[axis])] = -1
        walls = records["least"], records["greatest"]
        _find_walls(values, self.background, components.runs, components.of_run, *walls)
        links = links_of(is_background, components, block, shape, FACE)
        return _Found(values, components, records, links)

    def _answers(self, records: np.ndarray) -> np.ndarray:
        """The class that fills each piece, or -1."""
        return np.where(records["least"] == records["greatest"], records["least"], -1)

    def _changes(self, components: Components, answers: np.ndarray) -> tuple[np.ndarray, ...]:
        return answers >= 0, answers


def clean(
    labels: Volume,
    rules: tuple[Rule, ...],
    block_shape: Shape,
    shelf: Shelf,
    spare_largest: bool = True,
) -> Cleaned:
    """The labels without strays. With `spare_largest`, no class loses its largest component."""
    tiling = Tiling(labels.grid.shape, block_shape)
    cleaned = _WithoutStrays(labels, tiling, shelf.part("strays"), rules)
    largest = np.max(cleaned.study("Finding components"), axis=0).tolist()
    thresholds = []
    for rule, most in zip(rules, largest, strict=True):
        least = max(rule.min_size, most if rule.largest else 0)
        thresholds.append(min(least, most) if spare_largest else least)
    return replace(cleaned, thresholds=tuple(thresholds))


def fill_holes(labels: Volume | Cleaned, background: int, tiling: Tiling, shelf: Shelf) -> Cleaned:
    """The labels, in which each piece of `background` that one class encloses has that class."""
    filled = _WithoutHoles(labels, tiling, shelf.part("holes"), background)
    filled.study("Finding holes")
    return filled


@kernel
def _find_walls(
    values: np.ndarray,
    background: int,
    runs: np.ndarray,
    of_run: np.ndarray,
    least: np.ndarray,
    greatest: np.ndarray,
) -> None:
    depth, height, width = values.shape
    for run in range(len(runs)):
        piece = of_run[run]
        if least[piece] < greatest[piece] or least[piece] < 0:  # it is known to be no hole
            continue
        z, y, left, length = runs[run]
        for dz, dy, wider in ((0, 0, 1), (-1, 0, 0), (1, 0, 0), (0, -1, 0), (0, 1, 0)):
            if 0 <= z + dz < depth and 0 <= y + dy < height:
                for x in range(max(left - wider, 0), min(left + length + wider, width)):
                    value = np.int64(values[z + dz, y + dy, x])
                    if value != background:
                        least[piece] = min(least[piece], value)
                        greatest[piece] = max(greatest[piece], value)
