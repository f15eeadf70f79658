"""Drawn slices, between which each class's signed distance is interpolated."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from itertools import pairwise
from typing import Self

import numpy as np
from scipy import ndimage

from dwsc.base.boxes import Box
from dwsc.io.labels.values import read_mask
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.filling.drawing import Drawing, Interpolation, along, read_classes
from dwsc.segmentation.labels import UNKNOWN

#: Taken for the gap along an axis that has a single slice.
_LONE_GAP = 8
#: An outline's distance counts up to this many gaps, within these bounds in pixels.
_REACH_IN_GAPS = 2
_REACH_BOUNDS = (16, 96)


@dataclass(frozen=True, eq=False)
class Stack:
    """The slices along one `axis`, about `gap` planes apart.

    `drawn` and `empty` are masks over the planes. An empty slice has no label, and is presumed to
    hold only background. In a fold, a stack keeps the `gap` of the whole.
    """

    axis: int
    gap: float
    drawn: np.ndarray
    empty: np.ndarray

    @classmethod
    def of(cls, axis: int, drawn: np.ndarray) -> Self:
        gaps = np.diff(np.flatnonzero(drawn))
        gaps = gaps[gaps > 1]
        gap = np.quantile(gaps, 0.5, method="lower") if len(gaps) else _LONE_GAP
        return cls(axis, float(gap), drawn, np.zeros_like(drawn))

    @cached_property
    def places(self) -> np.ndarray:
        return np.flatnonzero(self.drawn | self.empty)

    def skipped(self) -> np.ndarray:
        """A mask of the planes that would be drawn, if the slices went on at their usual gap."""
        drawn = np.flatnonzero(self.drawn)
        skipped = np.zeros_like(self.drawn)
        if (np.diff(drawn) > 1).any():
            step = round(self.gap)
            skipped[drawn[0] :: -step] = True
            skipped[drawn[-1] :: step] = True
            for low, high in pairwise(drawn):
                between = np.linspace(low, high, round((high - low) / step), endpoint=False)
                skipped[np.rint(between).astype(int)] = True
        return skipped & ~self.drawn

    @cached_property
    def distances(self) -> np.ndarray:
        """From each plane to the nearest slice."""
        return ndimage.distance_transform_edt(~(self.drawn | self.empty)).astype(np.float32)

    @cached_property
    def trust(self) -> np.ndarray:
        """Each plane's say against other stacks. It falls steeply, so the nearest slice leads."""
        return (self.distances + 0.5) ** -4

    @cached_property
    def interpolation(self) -> Interpolation:
        """A cubic through the slices, which fades out between one gap and two from the nearest."""
        sources, weights = catmull_rom(self.places, len(self.drawn))
        fading = np.clip(2 - self.distances / self.gap, 0, 1)
        return Interpolation(sources, (weights * fading[:, None]).astype(np.float32))


def catmull_rom(places: np.ndarray, size: int) -> Interpolation:
    """The cubic whose slope at a sample is that between its neighbours. It is flat past the ends.

    >>> sources, weights = catmull_rom(np.array([0, 2, 4, 6]), 7)
    >>> sources[3].tolist(), (16 * weights[3]).tolist()
    ([0, 1, 2, 3], [-1.0, 9.0, 9.0, -1.0])
    """
    at = np.clip(np.arange(size), places[0], places[-1])
    previous = np.searchsorted(places, at, side="right") - 1
    sources = np.clip(previous[:, None] + np.arange(-1, 3), 0, len(places) - 1)
    before, low, high, after = places[sources].T
    width = high - low
    t = (at - low) / np.maximum(width, 1)
    of_high = t**2 * (3 - 2 * t)
    of_low_slope = t * (1 - t) ** 2 * width / np.maximum(high - before, 1)
    of_high_slope = t**2 * (t - 1) * width / np.maximum(after - low, 1)
    weights = [-of_low_slope, 1 - of_high - of_high_slope, of_high + of_low_slope, of_high_slope]
    return Interpolation(sources, np.column_stack(weights))


@dataclass(frozen=True, eq=False)
class Slices(Drawing):
    """The `stacks` of one to three axes. Nothing is known where a `covered` volume is 0.

    Labels that lie in no drawn slice are known too, unless this `is_fold` of a drawing.
    """

    stacks: tuple[Stack, ...]
    covered: Volume | None = None
    is_fold: bool = False

    def known(self, box: Box) -> np.ndarray:
        in_slices = self._in_planes([stack.drawn for stack in self.stacks], box)
        classes = read_classes(self.labels, self.values, box)
        if self.is_fold:
            classes[~in_slices] = UNKNOWN
        if self.values[0] == 0:
            classes[in_slices & (classes == UNKNOWN)] = 0
        return classes

    def presumed(self, box: Box) -> np.ndarray:
        classes = self.known(box)
        in_empty = self._in_planes([stack.empty for stack in self.stacks], box)
        classes[in_empty & (classes == UNKNOWN)] = 0
        return classes

    def nearness(self, box: Box) -> np.ndarray:
        """The interpolated signed distance, averaged over the stacks."""
        by_axis = [self._interpolated(stack, box) for stack in self.stacks]
        nearness = by_axis[0]
        if len(by_axis) > 1:
            trusts = [along(s.axis, s.trust[box.slices[s.axis]]) for s in self.stacks]
            nearness = reduce(np.add, map(np.multiply, trusts, by_axis)) / sum(trusts)
        return nearness * read_mask(self.covered, box) if self.covered else nearness

    def folds(self, count: int) -> list[Self]:
        """Adjacent slices are held out together, since they are nearly copies."""
        turns = []
        first = 0
        for stack in self.stacks:
            runs, n_runs = ndimage.label(stack.drawn | stack.empty)
            turns.append((first + runs) % count)
            first += n_runs
        folds = []
        for fold in range(count):
            stacks = [
                replace(stack, drawn=stack.drawn & (of != fold), empty=stack.empty & (of != fold))
                for stack, of in zip(self.stacks, turns, strict=True)
            ]
            if 0 < _count_drawn(stacks) < _count_drawn(self.stacks):
                kept = tuple(stack for stack in stacks if len(stack.places))
                folds.append(replace(self, stacks=kept, is_fold=True))
        return folds

    def _in_planes(self, masks: list[np.ndarray], box: Box) -> np.ndarray:
        inside = np.zeros(box.shape, bool)
        for stack, mask in zip(self.stacks, masks, strict=True):
            inside |= along(stack.axis, mask[box.slices[stack.axis]])
        return inside & read_mask(self.covered, box) if self.covered else inside

    def _interpolated(self, stack: Stack, box: Box) -> np.ndarray:
        axis = stack.axis
        part = stack.interpolation.part(box.start[axis], box.stop[axis])
        first = part.sources.min()
        places = stack.places[first : part.sources.max() + 1]
        planes = [self._signed_distances(stack, box.along(axis, at, at + 1)) for at in places]
        return part.apply(np.concatenate(planes, axis + 1), axis, first)

    def _signed_distances(self, stack: Stack, plane: Box) -> np.ndarray:
        """To each class's outline in one slice, as a share of the reach. The background has 0."""
        axis = stack.axis
        spacing = self.labels.grid.spacing / np.delete(self.labels.grid.spacing, axis).min()
        reach = np.clip(_REACH_IN_GAPS * stack.gap * spacing[axis], *_REACH_BOUNDS)
        distances = np.full((len(self.values), *plane.shape), -1, np.float32)
        distances[np.equal(self.values, 0)] = 0
        if stack.empty[plane.start[axis]]:
            return distances
        around = plane.grow(int(reach) + 2).clip(self.labels.box)
        around = around.along(axis, plane.start[axis], plane.stop[axis])
        classes = read_classes(self.labels, self.values, around)
        for index in np.unique(classes[classes != UNKNOWN]):
            signed = signed_distance(classes.squeeze(axis) == index, np.delete(spacing, axis))
            share = np.expand_dims(signed, axis)[plane.within(around)] / reach
            distances[index] = np.clip(share, -1, 1)
        return distances


def _count_drawn(stacks: Sequence[Stack]) -> int:
    return sum(int(stack.drawn.sum()) for stack in stacks)


def signed_distance(inside: np.ndarray, spacing: np.ndarray) -> np.ndarray:
    """To the outline of a mask that is not empty. It is positive inside.

    >>> signed_distance(np.array([[False, False, True]]), np.ones(2)).tolist()
    [[-1.5, -0.5, 0.5]]
    """
    if inside.all():
        return np.full(inside.shape, np.inf)
    inwards = ndimage.distance_transform_edt(inside, spacing)
    outwards = ndimage.distance_transform_edt(~inside, spacing)
    return np.where(inside, inwards - 0.5, 0.5 - outwards)
