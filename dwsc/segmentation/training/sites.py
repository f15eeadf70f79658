"""Sites: the blocks of the scans that training works on, with their classes at hand."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numcodecs import LZ4

from dwsc.base.boxes import Box
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import BLOCK_SHAPE, UNKNOWN, Survey, blocks_of, read_standard
from dwsc.segmentation.working import WorkingView

_LEAST_EMPTY_SITES = 8
_MOST_LABELLED_VOXELS = 400e6  # in all sites with a class in them
_SITES_A_CLASS = 4


@dataclass(frozen=True)
class Example:
    """A scan and its aligned labels. Voxels in a plane that `drawn[axis]` marks are background where unlabelled."""

    view: WorkingView
    labels: Volume
    survey: Survey = field(compare=False)
    drawn: list[np.ndarray]

    @property
    def identity(self) -> Any:
        return self.view, self.labels, self.drawn


class Site(NamedTuple):
    """A standard box of one scan, which stands for `weight` blocks like it. Its classes are kept compressed."""

    scan: int
    box: Box
    weight: float = 1.0
    packed: bytes = b""

    def holding(self, classes: np.ndarray) -> "Site":
        return self._replace(packed=LZ4().encode(classes))

    def classes(self) -> np.ndarray:
        """A new array with the class of each voxel, or UNKNOWN."""
        return LZ4().decode(self.packed, np.empty(self.box.shape, np.uint8))


def choose_sites(examples: list[Example], values: tuple[int, ...], seed: int) -> list[Site]:
    """The blocks with a class in them, or a sample if they are very many, and as many with only background."""
    labelled, holds, empty = [], [], []
    for scan, example in enumerate(examples):
        # On a much finer working grid, a whole block would not fit in memory.
        parts = (
            np.multiply(BLOCK_SHAPE, np.minimum(1.5 * np.array(example.view.steps), 1))
            .astype(int)
            .tolist()
        )
        for box in (part for block in blocks_of(example.labels) for part in block.split(parts)):
            if any(present := [value in example.survey.counts_around(box) for value in values]):
                labelled.append(Site(scan, box))
                holds.append(present)
            elif any(
                planes[cut].any() for planes, cut in zip(example.drawn, box.slices, strict=True)
            ):
                empty.append(Site(scan, box))
    rng = np.random.default_rng(seed)
    kept = np.flatnonzero(some_sites(labelled, np.array(holds), _MOST_LABELLED_VOXELS, rng))
    others = rng.permutation(len(empty))[: max(len(kept), _LEAST_EMPTY_SITES)]
    sites = [
        group[i]._replace(weight=len(group) / len(chosen))
        for group, chosen in [(labelled, kept), (empty, others)]
        for i in chosen
    ]
    return run_tasks("Reading classes", partial(_with_classes, examples, values), sorted(sites))


def some_sites(
    sites: Sequence[Site], holds: np.ndarray, voxels: float, rng: np.random.Generator
) -> np.ndarray:
    """A mask of random sites with about so many `voxels`, and a few for each class in `holds` (sites, classes)."""
    chosen, covered = np.zeros(len(sites), bool), np.zeros(holds.shape[1:], int)
    for number in rng.permutation(len(sites)):
        if holds[number].any() and (
            voxels > 0 or (holds[number] & (covered < _SITES_A_CLASS)).any()
        ):
            chosen[number], covered, voxels = (
                True,
                covered + holds[number],
                voxels - sites[number].box.size,
            )
    return chosen


def _with_classes(examples: list[Example], values: tuple[int, ...], site: Site) -> Site:
    example, box = examples[site.scan], site.box
    labels, classes = read_standard(example.labels, box), np.full(box.shape, UNKNOWN, np.uint8)
    for axis, planes in enumerate(example.drawn):
        classes.swapaxes(0, axis)[planes[box.slices[axis]]] = 0
    for index, value in enumerate(values):
        if value in example.survey.counts_around(box):
            classes[labels == value] = index
    return site.holding(classes)
