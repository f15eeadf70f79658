"""The labelled scans that a learner is given."""

import math
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape, bounds_of
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.volume import Colour
from dwsc.segmentation.compatibility import TrainingGrid
from dwsc.segmentation.grey_scales import GreyScale
from dwsc.segmentation.labels import UNKNOWN
from dwsc.segmentation.training.recipe import TrainingRecipe
from dwsc.segmentation.training.sites import Example, Site
from dwsc.segmentation.working import Needs
from dwsc.voxels.features.scales import Scales, widened
from dwsc.voxels.scorer import Scorer


class Planes(NamedTuple):
    """Some planes of a scan: a `mask` over those along a standard `axis`."""

    axis: int
    mask: np.ndarray

    def of(self, site: Site) -> np.ndarray:
        return self.mask[site.box.slices[self.axis]]


@dataclass(frozen=True)
class Examples:
    """Class k has the label `values[k]`, and `mode` is the label mode.

    The `sites` hold the class of every voxel that training may look at. Each entry of `hidden`
    has, for each scan, the planes whose labels are withheld for validation.
    """

    scans: list[Example]
    sites: list[Site]
    values: tuple[int, ...]
    names: tuple[str, ...]
    colours: dict[int, Colour]
    mode: str
    channels: tuple[str, ...]
    grey_scales: tuple[GreyScale, ...]
    grid: TrainingGrid
    recipe: TrainingRecipe
    hidden: tuple[list[Planes], ...] = field(default=())

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The working spacing."""
        spacing = self.scans[0].view.spacing
        return None if spacing is None else tuple(spacing)

    @property
    def scales(self) -> Scales:
        return self.scans[0].view.scales

    @property
    def equal_axes(self) -> tuple[int, ...]:
        return self.scans[0].view.equal_axes

    @property
    def has_background(self) -> bool:
        return self.values[0] == 0

    @property
    def is_object(self) -> np.ndarray:
        """For each class, whether it is not the background."""
        return np.array(self.values) != 0

    @cached_property
    def counts(self) -> np.ndarray:
        """The known voxels, by site and class."""
        counts = run_tasks("Counting voxels", partial(_count, self), range(len(self.sites)))
        return np.array(counts, int).reshape(-1, len(self.values))

    @property
    def working_voxels(self) -> float:
        """The size of the sites that hold known voxels."""
        known = np.flatnonzero(self.counts.any(axis=1))
        return sum(self.work_in(self.sites[number]) for number in known)

    def work_in(self, site: Site) -> float:
        """A site's voxels on the scan's grid or on the working grid, whichever are more."""
        return site.box.size / min(math.prod(self.scans[site.scan].view.steps), 1)

    def classes(self, number: int) -> np.ndarray:
        """The class of each voxel of a site, or UNKNOWN."""
        site = self.sites[number]
        classes = site.classes()
        for by_scan in self.hidden:
            planes = by_scan[site.scan]
            classes.swapaxes(0, planes.axis)[planes.of(site)] = UNKNOWN
        return classes

    def known_part(self, number: int, margin: Shape = (0, 0, 0)) -> tuple[Box, np.ndarray]:
        """The box around a site's known voxels, with any `margin` in the site, and its classes."""
        site, classes = self.sites[number], self.classes(number)
        box = widened(bounds_of(classes != UNKNOWN, site.box), margin).clip(site.box)
        return box, np.ascontiguousarray(classes[box.within(site.box)])

    def without(self, hidden: list[Planes]) -> "Examples":
        """These examples, less the labels in some planes of each scan."""
        sites = [site for site in self.sites if not hidden[site.scan].of(site).all()]
        return replace(self, sites=sites, hidden=(*self.hidden, hidden))

    def near_labels(self, margin: int) -> "Examples":
        """These examples, with each site cut to a `margin` of working voxels around its labels."""
        sites = []
        for number in np.flatnonzero(self.counts.any(axis=1)).tolist():
            site = self.sites[number]
            view = self.scans[site.scan].view
            reach = np.multiply(view.scales.active(0, margin), view.steps).astype(int).tolist()
            box, classes = self.known_part(number, reach)
            sites.append(site._replace(box=box).holding(classes))
        return replace(self, sites=sites, hidden=())

    def predict(self, scorer: Scorer, site: Site) -> np.ndarray:
        """The class that `scorer` gives each voxel of a site."""
        view = self.scans[site.scan].view
        stored = view.orientation.stored_box(site.box)
        classify = partial(view.classes, scorer, np.arange(len(self.values), dtype=np.uint8))
        [(_, classes)] = view.slabs(classify, Needs.of(scorer), stored, stored.shape[0])
        return np.ascontiguousarray(view.orientation.standard(classes))


def _count(examples: Examples, site: int) -> list[int]:
    classes = examples.classes(site)
    return [int(np.count_nonzero(classes == index)) for index in range(len(examples.values))]
