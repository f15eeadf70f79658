"""Holding labels out by whole scans or by slabs, since neighbouring voxels are nearly copies of each other."""

from typing import NamedTuple

import numpy as np

from dwsc.segmentation.training.examples import Examples
from dwsc.segmentation.training.sampling import census
from dwsc.segmentation.training.sites import Example

_THICKEST_SLAB = 16


class Folds(NamedTuple):
    """`planes` has, for each scan, an axis and the fold of each plane along it."""

    unit: str
    planes: list[tuple[int, np.ndarray]]

    @property
    def numbers(self) -> list[int]:
        return sorted({int(fold) for _, folds in self.planes for fold in np.unique(folds)})

    def split(self, examples: Examples, fold: int) -> tuple[Examples, Examples]:
        """The examples without a fold, and with only that fold."""
        seen = examples.without([(axis, folds == fold) for axis, folds in self.planes])
        return seen, examples.without([(axis, folds != fold) for axis, folds in self.planes])


def folds_of(examples: Examples, counts: np.ndarray, most: int) -> Folds:
    """By scan if every class can then be learned in every fold, and otherwise by slab."""
    of_site = np.array([site.scan % most for site in examples.sites])
    present = np.array([counts[of_site == fold].any(axis=0) for fold in range(most)])
    if (present.sum(axis=0) == 1).any():
        return slab_folds(examples, most)
    depths = [len(example.survey.planes[0]) for example in examples.scans]
    return Folds("scan", [(0, np.full(depth, scan % most)) for scan, depth in enumerate(depths)])


def slab_folds(examples: Examples, count: int) -> Folds:
    """The folds take turns along one axis: the first that leaves no class in a single fold, if any does."""
    tried = []
    for axis in range(3):
        folds = Folds(
            "slab",
            [(axis, _slabs(example, axis, examples.mode) % count) for example in examples.scans],
        )
        present = [census(folds.split(examples, fold)[1]).any(axis=0) for fold in range(count)]
        tried.append((np.count_nonzero(np.sum(present, axis=0) == 1), folds))
        if not tried[-1][0]:
            break
    return min(tried, key=lambda attempt: attempt[0])[1]


def _slabs(example: Example, axis: int, mode: str) -> np.ndarray:
    """Each plane's slab. About twelve of them hold labels."""
    held = example.survey.planes[axis] > 0
    ranks = np.arange(len(held)) if mode == "dense" else held.cumsum()
    return ranks // np.clip(held.sum() // 12, 1, _THICKEST_SLAB)
