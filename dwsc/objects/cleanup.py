"""Removing small connected components from a whole volume of labels, exactly, a block at a time.

Each block is labelled with one more voxel on its far sides, so neighbours see the same plane and
can match their components on it. Only components that reach such a plane travel to the driver.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Volume
from dwsc.objects.components import Components, components_of, merge
from dwsc.objects.rules import Rule

#: An axis, and an index along it.
Plane = tuple[int, int]


class _LabelledBlock(NamedTuple):
    """A block's `values` with the extra voxels, and their `components`, labelled by rule from 1.

    `on_planes` has the components on each plane that it shares with a neighbour.
    """

    values: np.ndarray
    components: Components
    on_planes: dict[Plane, np.ndarray]

    @property
    def rules(self) -> np.ndarray:
        """The place of each component's rule."""
        return self.components.labels - 1

    @property
    def shared(self) -> np.ndarray:
        """The components that reach a shared plane."""
        return np.unique(np.concatenate([np.empty(0, np.int32), *self.on_planes.values()]))


class _Border(NamedTuple):
    """The `rules` and `sizes` of a block's shared components, and their places on each plane.

    `largest` is the size of the block's largest component under each rule.
    """

    rules: np.ndarray
    sizes: np.ndarray
    on_planes: dict[Plane, np.ndarray]
    largest: np.ndarray


@dataclass(frozen=True)
class Cleaned:
    """`labels` without the components that are under their rule's entry in `thresholds`.

    `shared_sizes` has the whole sizes of each block's shared components, by the block's corner.
    """

    labels: Volume
    rules: tuple[Rule, ...]
    block_shape: Shape
    thresholds: np.ndarray
    shared_sizes: dict[Shape, np.ndarray]

    @property
    def identity(self) -> str:
        return fingerprint(self.labels, self.rules)

    def slabs(self, box: Box, depth: int) -> Iterator[tuple[Box, np.ndarray]]:
        """The cleaned labels of `box`, so many planes at a time."""
        for slab in box.split((depth, *box.shape[1:])):
            blocks = [cell.clip(self.labels.box) for cell in slab.cells(self.block_shape)]
            if blocks == [slab]:
                yield slab, self._cleaned(slab)
                continue
            values = np.empty(slab.shape, self.labels.layout.dtype)
            for block in blocks:
                part = block.clip(slab)
                values[part.within(slab)] = self._cleaned(block)[part.within(block)]
            yield slab, values

    def _cleaned(self, block: Box) -> np.ndarray:
        labelled = _label(self.labels, self.rules, block)
        values = labelled.values
        sizes = labelled.components.sizes(block.shape)
        sizes[labelled.shared] = self.shared_sizes[block.start]
        is_stray = sizes < self.thresholds[labelled.rules]
        if is_stray.any():
            values = values.copy()
            becomes = np.array([rule.becomes for rule in self.rules], values.dtype)
            labelled.components.relabel(values, is_stray, becomes[labelled.rules])
        return values[Box.whole(block.shape).slices]


def clean(labels: Volume, rules: tuple[Rule, ...], block_shape: Shape) -> Cleaned:
    """Measure the components of the whole volume. The largest of each class always stays."""
    blocks = labels.box.split(block_shape)
    borders = run_tasks("Finding components", partial(_border, labels, rules), blocks)
    sizes = _whole_sizes(blocks, borders, labels.grid.shape)
    largest = np.max([border.largest for border in borders], axis=0)
    shared_rules = np.concatenate([border.rules for border in borders])
    np.maximum.at(largest, shared_rules, np.concatenate(sizes))
    thresholds = [
        most if rule.largest else min(rule.min_size, most)
        for rule, most in zip(rules, largest, strict=True)
    ]
    by_block = {block.start: part for block, part in zip(blocks, sizes, strict=True)}
    return Cleaned(labels, rules, block_shape, np.array(thresholds), by_block)


def _whole_sizes(blocks: list[Box], borders: list[_Border], shape: Shape) -> list[np.ndarray]:
    """For each block, the sizes of the whole components to which its shared ones belong."""
    firsts = np.cumsum([0] + [len(border.sizes) for border in borders])
    numbers = {
        (block.start, plane): first + places
        for block, border, first in zip(blocks, borders, firsts, strict=False)
        for plane, places in border.on_planes.items()
    }
    pairs = [np.empty((2, 0), int)]
    for block in blocks:
        for plane in enumerate(block.stop):
            axis, index = plane
            if index < shape[axis]:
                neighbour = block.along(axis, index, index).start
                pairs.append(np.stack([numbers[block.start, plane], numbers[neighbour, plane]]))
    _, groups = merge(firsts[-1], np.hstack(pairs))
    totals = np.bincount(groups, np.concatenate([border.sizes for border in borders]))
    return np.split(totals[groups], firsts[1:-1])


def _label(labels: Volume, rules: tuple[Rule, ...], block: Box) -> _LabelledBlock:
    values = labels.read(Box(block.start, block.grow(1).stop).clip(labels.box))
    components = components_of(np.ascontiguousarray(values), [rule.value for rule in rules])
    on_planes = {
        (axis, index): components.on_plane(axis, index - start)
        for axis, (start, stop) in enumerate(block.ranges)
        for index in (start, stop)
        if 0 < index < labels.grid.shape[axis]
    }
    return _LabelledBlock(values, components, on_planes)


def _border(labels: Volume, rules: tuple[Rule, ...], block: Box) -> _Border:
    labelled = _label(labels, rules, block)
    sizes = labelled.components.sizes(block.shape)
    largest = np.zeros(len(rules))
    np.maximum.at(largest, labelled.rules, sizes)
    shared = labelled.shared
    places = {
        plane: np.searchsorted(shared, components).astype(np.int32)
        for plane, components in labelled.on_planes.items()
    }
    return _Border(labelled.rules[shared], sizes[shared], places, largest)
