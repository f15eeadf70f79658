"""A look at one drawn plane of each class: were outlines or strokes drawn, and in what noise?"""

from functools import partial
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import Survey, block_shape_of, read_standard

#: Grey values are compared between voxels this far apart, so that a blurred edge shows.
_STRIDE = 2
#: An outline follows an edge if grey values change this many times more across it than inside.
_EDGE_CONTRAST = 1.3
#: A line is at least this many times as long as wide.
_LINE_LENGTH = 5
_MIN_REGULAR_SLICES = 4


class Section(NamedTuple):
    """A plane of the scan (channels, rows, columns), with masks of one class and of no label."""

    greys: np.ndarray
    inside: np.ndarray
    unlabelled: np.ndarray

    def steps(self, others: np.ndarray, stride: int) -> np.ndarray:
        """The changes of grey value (channels, pairs) from the class to `others` nearby."""
        changes = []
        for turns in range(4):
            greys, inside, other = (
                np.rot90(plane, turns, axes=(-2, -1)) for plane in (self.greys, self.inside, others)
            )
            is_pair = inside[:-stride] & other[stride:]
            changes.append(np.abs(greys[:, stride:] - greys[:, :-stride])[:, is_pair])
        return np.hstack(changes)

    @property
    def contrast(self) -> float:
        """How many times more the clearest channel changes across the outline than inside it."""
        across = self.steps(self.unlabelled, _STRIDE)
        within = self.steps(self.inside, _STRIDE)
        if not across.size or not within.size:
            return np.nan
        ratios = across.mean(axis=1) / np.maximum(within.mean(axis=1), np.finfo(np.float32).tiny)
        return float(ratios.max())

    @property
    def elongation(self) -> float:
        """Length over width, of the object that holds a typical voxel."""
        objects, count = ndimage.label(self.inside, np.ones((3, 3)))
        depths = ndimage.distance_transform_edt(np.pad(self.inside, 1))[1:-1, 1:-1]
        widths = 2 * ndimage.maximum(depths, objects, np.arange(1, count + 1)) - 1
        areas = np.bincount(objects.ravel())[1:]
        return float(np.median(np.repeat(areas / widths**2, areas)))


def sections_of(scan: Volume, labels: Volume, found: Survey, objects: list[int]) -> list[Section]:
    """For each label value, its fullest plane in the block that has the most of it."""
    items = []
    for value in objects:
        corner = max(found.by_block, key=lambda corner: found.by_block[corner][value])
        block = Box(corner, tuple(np.add(corner, block_shape_of(found.shape)).tolist()))
        items.append((value, block.clip(Box.whole(found.shape))))
    return run_tasks("Looking at the labels", partial(_section, scan, labels), items)


def _section(scan: Volume, labels: Volume, item: tuple[int, Box]) -> Section:
    value, block = item
    voxels = read_standard(labels, block)
    counts = [np.sum(voxels == value, axis=others) for others in ((1, 2), (0, 2), (0, 1))]
    axis = int(np.argmax([count.max() for count in counts]))
    place = block.start[axis] + int(counts[axis].argmax())
    plane = block.along(axis, place, place + 1)
    drawn = voxels[plane.within(block)].squeeze(axis)
    orientation = scan.grid.orientation()
    greys = orientation.standard(scan.read(orientation.stored_box(plane)))
    greys = np.nan_to_num(greys.reshape(-1, *drawn.shape).astype(float), posinf=0, neginf=0)
    return Section(greys, drawn == value, drawn == 0)


def noise_of(sections: list[Section]) -> np.ndarray:
    """Each channel's mean step between neighbours of one class."""
    steps = np.hstack([section.steps(section.inside, 1) for section in sections])
    if not steps.size:  # the labels are single dots
        steps = np.hstack([section.steps(section.unlabelled, 1) for section in sections])
    # Without noise, any change is an edge.
    largest = np.max([np.abs(section.greys).max(axis=(1, 2)) for section in sections], axis=0)
    noise = np.maximum(steps.sum(axis=1) / max(steps.shape[1], 1), 1e-6 * largest)
    return np.where(noise > 0, noise, 1).astype(np.float32)


def label_mode_of(labels: Volume, found: Survey, sections: list[Section]) -> tuple[str, str]:
    """Whether the labels are "slices" or "scribbles", and why.

    Strokes keep away from edges, and one class of them is the background. Outlines follow edges.
    """
    if 1 in found.shape:
        return "scribbles", "the scan is a single plane"
    if found.looks_sparse:
        follows_edges = [section.contrast > _EDGE_CONTRAST for section in sections]
        is_line = [section.elongation > _LINE_LENGTH for section in sections]
        if len(sections) == 1:
            return "slices", "there is one class, so the background has no strokes"
        if np.greater(is_line, follows_edges).any():
            return "scribbles", "some labels are lines that follow no edge"
        if np.mean(follows_edges) > 0.5 and not all(is_line):
            return "slices", "the labels lie in slices and end at edges"
        if not any(is_line) and any(map(_is_regular, found.drawn_slices())):
            return "slices", "the labels are broad areas in evenly spaced slices"
    raise InputError(
        f"It is not clear what was drawn in {labels.name}. Set `label_mode` to slices (all "
        "objects are labelled in some slices) or scribbles (strokes, on the background too)."
    )


def _is_regular(drawn: np.ndarray) -> bool:
    gaps = np.diff(np.flatnonzero(drawn))
    return len(gaps) + 1 >= _MIN_REGULAR_SLICES and gaps.min() > 1 and not any(gaps % gaps.min())
