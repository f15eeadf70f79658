"""Removing small connected components from a whole volume of labels, exactly, a block at a time.

Each block is labelled with one more voxel on its far sides, so neighbours see the same plane and can match their
components on it. Only components that reach such a plane travel to the driver.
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


class _Border(NamedTuple):
    """A block's components that reach a shared plane, and for each plane their places in this list."""

    rules: np.ndarray
    sizes: np.ndarray
    planes: dict[tuple[int, int], np.ndarray]
    largest: np.ndarray


@dataclass(frozen=True)
class Cleaned:
    """`labels` without the components that are under their rule's `thresholds`."""

    labels: Volume
    rules: tuple[Rule, ...]
    block_shape: Shape
    thresholds: np.ndarray
    border_sizes: dict[Shape, np.ndarray]

    @property
    def identity(self) -> str:
        return fingerprint(self.labels, self.rules)

    def slabs(self, box: Box, depth: int) -> Iterator[tuple[Box, np.ndarray]]:
        for slab in box.split((depth, *box.shape[1:])):
            blocks = [cell.clip(self.labels.box) for cell in slab.cells(self.block_shape)]
            if blocks == [slab]:
                yield slab, self._block(slab)
                continue
            values = np.empty(slab.shape, self.labels.layout.dtype)
            for block in blocks:
                part = block.clip(slab)
                values[part.within(slab)] = self._block(block)[part.within(block)]
            yield slab, values

    def _block(self, block: Box) -> np.ndarray:
        values, components, planes = _label(self.labels, self.rules, block)
        sizes = components.sizes(block.shape)
        sizes[_reaching(planes)] = self.border_sizes[block.start]
        small = sizes < self.thresholds[components.labels - 1]
        if small.any():
            becomes = np.array([rule.becomes for rule in self.rules], values.dtype)
            components.relabel(values := values.copy(), small, becomes[components.labels - 1])
        return values[Box.whole(block.shape).slices]


def clean(labels: Volume, rules: tuple[Rule, ...], block_shape: Shape) -> Cleaned:
    """Measure the components of the whole volume. Sizes count its voxels, and a class's largest always stays."""
    blocks = labels.box.split(block_shape)
    borders = run_tasks("Finding components", partial(_border, labels, rules), blocks)
    firsts = np.cumsum([0] + [len(border.sizes) for border in borders])
    numbers = {
        (block.start, plane): first + places
        for block, border, first in zip(blocks, borders, firsts, strict=False)
        for plane, places in border.planes.items()
    }
    pairs = [
        np.stack(
            [
                numbers[block.start, (axis, stop)],
                numbers[block.along(axis, stop, stop).start, (axis, stop)],
            ]
        )
        for block in blocks
        for axis, stop in enumerate(block.stop)
        if stop < labels.grid.shape[axis]
    ]
    _, groups = merge(firsts[-1], np.hstack([np.empty((2, 0), int), *pairs]))
    sizes = np.bincount(groups, np.concatenate([border.sizes for border in borders]))[groups]
    largest = np.max([border.largest for border in borders], axis=0)
    np.maximum.at(largest, np.concatenate([border.rules for border in borders]), sizes)
    thresholds = [
        most if rule.largest else min(rule.min_size, most)
        for rule, most in zip(rules, largest, strict=True)
    ]
    by_block = {
        block.start: part for block, part in zip(blocks, np.split(sizes, firsts[1:-1]), strict=True)
    }
    return Cleaned(labels, rules, block_shape, np.array(thresholds), by_block)


def _label(
    labels: Volume, rules: tuple[Rule, ...], block: Box
) -> tuple[np.ndarray, Components, dict]:
    """The overlapping block, its components (labelled by rule, from 1), and those on each shared plane."""
    overlapping = Box(block.start, block.grow(1).stop).clip(labels.box)
    values = labels.read(overlapping)
    components = components_of(np.ascontiguousarray(values), [rule.value for rule in rules])
    planes = {
        (axis, at): components.on_plane(axis, at - start)
        for axis, (start, stop) in enumerate(block.ranges)
        for at in (start, stop)
        if 0 < at < labels.grid.shape[axis]
    }
    return values, components, planes


def _reaching(planes: dict) -> np.ndarray:
    return np.unique(np.concatenate([np.empty(0, np.int32), *planes.values()]))


def _border(labels: Volume, rules: tuple[Rule, ...], block: Box) -> _Border:
    _, components, planes = _label(labels, rules, block)
    sizes, reaching, largest = (
        components.sizes(block.shape),
        _reaching(planes),
        np.zeros(len(rules)),
    )
    np.maximum.at(largest, components.labels - 1, sizes)
    places = {
        plane: np.searchsorted(reaching, on_plane).astype(np.int32)
        for plane, on_plane in planes.items()
    }
    return _Border(components.labels[reaching] - 1, sizes[reaching], places, largest)
