"""Sites: the blocks of the scans that training works on, with their classes at hand."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from numcodecs import LZ4

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import UNKNOWN, Survey, block_shape_of, blocks_of, read_standard
from dwsc.segmentation.training.recipe import Sampling
from dwsc.segmentation.working import WorkingView

_MAX_GROWTH = 1.5  # of a site along an axis, on a finer working grid


@dataclass(frozen=True)
class Example:
    """A scan and its aligned labels. Copies of one scan have the same `group`.

    An unlabelled voxel is background if it lies in a plane that `drawn[axis]` marks, and where
    `covered`, if there is such a volume, is not 0. Otherwise it is unknown.
    """

    view: WorkingView
    labels: Volume
    survey: Survey
    drawn: list[np.ndarray]
    covered: Volume | None
    group: int

    @property
    def identity(self) -> tuple:
        return self.view, self.labels, self.drawn, self.covered, self.group

    def has_drawn_planes(self, box: Box) -> bool:
        return any(planes[cut].any() for planes, cut in zip(self.drawn, box.slices, strict=True))


class Site(NamedTuple):
    """A standard `box` of one scan, which stands for `weight` blocks like it."""

    scan: int
    box: Box
    weight: float = 1.0
    compressed_classes: bytes = b""

    def holding(self, classes: np.ndarray) -> "Site":
        return self._replace(compressed_classes=LZ4().encode(classes))

    def classes(self) -> np.ndarray:
        """A new array with the class of each voxel, or UNKNOWN."""
        return LZ4().decode(self.compressed_classes, np.empty(self.box.shape, np.uint8))


def choose_sites(
    examples: list[Example], values: tuple[int, ...], sampling: Sampling, seed: int
) -> list[Site]:
    """The blocks with a class in them, or a sample if they are very many, and as many others."""
    labelled, classes_held, background = [], [], []
    for scan, example in enumerate(examples):
        for box in _boxes_of(example):
            present = [value in example.survey.counts_around(box) for value in values]
            if any(present):
                labelled.append(Site(scan, box))
                classes_held.append(present)
            elif example.has_drawn_planes(box):
                background.append(Site(scan, box))
    rng = np.random.default_rng(seed)
    most = sampling.max_labelled_voxels
    kept = np.flatnonzero(some_sites(labelled, np.array(classes_held), most, sampling, rng))
    others = rng.permutation(len(background))[: max(len(kept), sampling.min_background_sites)]
    sites = [
        candidates[place]._replace(weight=len(candidates) / len(chosen))
        for candidates, chosen in [(labelled, kept), (background, others)]
        for place in chosen
    ]
    return run_tasks("Reading classes", partial(_with_classes, examples, values), sorted(sites))


def some_sites(
    sites: Sequence[Site],
    classes_held: np.ndarray,
    voxels: float,
    sampling: Sampling,
    rng: np.random.Generator,
) -> np.ndarray:
    """A mask of random sites that have about so many `voxels`, with a few for every class.

    `classes_held` is a mask with the shape (sites, classes).
    """
    chosen = np.zeros(len(sites), bool)
    sites_of_class = np.zeros(classes_held.shape[1:], int)
    for number in rng.permutation(len(sites)):
        held = classes_held[number]
        has_rare_class = (held & (sites_of_class < sampling.min_sites_a_class)).any()
        if held.any() and (voxels > 0 or has_rare_class):
            chosen[number] = True
            sites_of_class += held
            voxels -= sites[number].box.size
    return chosen


def _boxes_of(example: Example) -> list[Box]:
    """Its blocks, in parts if a whole one would not fit in memory on the working grid."""
    shrinking = np.minimum(_MAX_GROWTH * np.array(example.view.steps), 1)
    part = (block_shape_of(example.survey.shape) * shrinking).astype(int).tolist()
    return [box for block in blocks_of(example.labels) for box in block.split(part)]


def _with_classes(examples: list[Example], values: tuple[int, ...], site: Site) -> Site:
    example, box = examples[site.scan], site.box
    classes = np.full(box.shape, UNKNOWN, np.uint8)
    for axis, planes in enumerate(example.drawn):
        classes.swapaxes(0, axis)[planes[box.slices[axis]]] = 0
    if example.covered:
        classes[read_standard(example.covered, box) == 0] = UNKNOWN
    labels = read_standard(example.labels, box)
    for index, value in enumerate(values):
        if value in example.survey.counts_around(box):
            classes[labels == value] = index
    return site.holding(classes)
