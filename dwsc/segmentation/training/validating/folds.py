"""Holding labels out by whole scans or by slabs, since neighbouring voxels are nearly copies."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from dwsc.segmentation.training.examples import Examples, Planes


class Folds(NamedTuple):
    """`unit` is "scan" or "slab". `of_planes` has each scan's fold for each plane along `axis`."""

    unit: str
    axis: int
    of_planes: list[np.ndarray]

    @property
    def numbers(self) -> list[int]:
        return np.unique(np.concatenate(self.of_planes)).tolist()

    def split(self, examples: Examples, fold: int) -> tuple[Examples, Examples]:
        """The examples without a fold, and with only that fold."""
        seen = examples.without([Planes(self.axis, folds == fold) for folds in self.of_planes])
        held_out = examples.without([Planes(self.axis, folds != fold) for folds in self.of_planes])
        return seen, held_out


def folds_of(examples: Examples, count: int) -> Folds:
    """By scan if every class can then be learned in every fold, and otherwise by slab.

    Copies of one scan are held out together.
    """
    of_scan = [example.group % count for example in examples.scans]
    of_site = np.array([of_scan[site.scan] for site in examples.sites])
    present = [examples.counts[of_site == fold].any(axis=0) for fold in range(count)]
    if _classes_in_one_fold(present):
        return slab_folds(examples, count)
    depths = [example.survey.shape[0] for example in examples.scans]
    return Folds("scan", 0, list(map(np.full, depths, of_scan)))


def slab_folds(examples: Examples, count: int) -> Folds:
    """The folds take turns along one axis: the first that leaves no class in a single fold."""
    tried = []
    for axis in range(3):
        slabs = [_slabs(examples, example.group, axis) for example in examples.scans]
        folds = Folds("slab", axis, [numbers % count for numbers in slabs])
        present = [folds.split(examples, fold)[1].counts.any(axis=0) for fold in range(count)]
        if not (lonely := _classes_in_one_fold(present)):
            return folds
        tried.append((lonely, folds))
    return min(tried, key=lambda attempt: attempt[0])[1]


def _classes_in_one_fold(present: ArrayLike) -> int:
    """How many classes occur in a single fold, whose model could then not learn them."""
    return int(np.count_nonzero(np.sum(present, axis=0) == 1))


def _slabs(examples: Examples, group: int, axis: int) -> np.ndarray:
    """The slab of each plane, for all the copies of one scan."""
    validation = examples.recipe.validation
    copies = [example for example in examples.scans if example.group == group]
    labelled = np.any([example.survey.planes[axis] for example in copies], axis=0)
    ranks = np.arange(len(labelled)) if examples.mode == "dense" else labelled.cumsum()
    return ranks // np.clip(labelled.sum() // validation.slabs, 1, validation.max_slab_depth)
