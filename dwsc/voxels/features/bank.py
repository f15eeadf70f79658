"""A bank of filters, arranged so that those of one level and window are computed together."""

import itertools
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import astuple, dataclass
from functools import cached_property

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.fingerprints import fingerprint
from dwsc.base.lanes import LANES
from dwsc.voxels.features.filters import Filter
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.responses import KINDS, FilterGroup, Patch, read_patch, widest
from dwsc.voxels.features.scales import Scales

#: By channel.
Patches = Mapping[int, Patch]

_NO_RESPONSES = np.empty((0, 0), np.float32)
_NO_BINS = np.empty((0, 0), np.uint8)


@dataclass(frozen=True)
class Band:
    """The filters that share a level and a `window` (z, y, x), in a group for each channel.

    `members` are their places in the bank, in the order in which the groups compute them.
    """

    window: Shape
    members: np.ndarray
    groups: list[FilterGroup]

    @property
    def half_window(self) -> Shape:
        return tuple([width // 2 for width in self.window])

    def responses(self, patches: Patches, region: Region) -> np.ndarray:
        """The filters' values, with the shape (members, samples)."""
        responses = np.empty((len(self.members), region.size + LANES), np.float32)
        no_edges = np.empty((0, 1), np.float32)
        for group, rows in self._rows():
            group.compute(patches[group.channel], region, no_edges, responses[rows], _NO_BINS)
        return responses[:, : region.size]

    def bins(self, patches: Patches, region: Region, edges: np.ndarray) -> np.ndarray:
        """How many of its filter's `edges` each response exceeds: (members, samples + LANES)."""
        bins = np.empty((len(self.members), region.size + LANES), np.uint8)
        bins[:, region.size :] = 0
        own_edges = edges[self.members]
        for group, rows in self._rows():
            patch = patches[group.channel]
            group.compute(patch, region, own_edges[rows], _NO_RESPONSES, bins[rows])
        return bins

    def _rows(self) -> Iterator[tuple[FilterGroup, slice]]:
        first = 0
        for group in self.groups:
            yield group, slice(first, first + group.size)
            first += group.size


@dataclass(frozen=True)
class FilterBank:
    """`filters` on a pyramid with these `scales`."""

    filters: tuple[Filter, ...] = ()
    scales: Scales = Scales()

    def __len__(self) -> int:
        return len(self.filters)

    @cached_property
    def identity(self) -> str:
        return fingerprint(list(map(astuple, self.filters)), self.scales.first_levels)

    def subset(self, places: Iterable[int]) -> "FilterBank":
        return FilterBank(tuple(self.filters[place] for place in places), self.scales)

    @cached_property
    def channels(self) -> list[int]:
        """The channels that its filters read."""
        return sorted({each.channel for each in self.filters})

    @cached_property
    def bands(self) -> list[list[Band]]:
        """The bands of each level, from 0 to the coarsest in use."""
        n_levels = max((each.level for each in self.filters), default=0) + 1
        bands: list[list[Band]] = [[] for _ in range(n_levels)]
        for level, window in sorted({(each.level, each.window) for each in self.filters}):
            bands[level].append(self._band(level, window))
        return bands

    @cached_property
    def margins(self) -> list[Shape]:
        """For each level, how many samples (z, y, x) around a sample its histograms read."""
        return [
            widest([group.margin for band in bands for group in band.groups])
            for bands in self.bands
        ]

    def read_patches(self, pyramid: Pyramid, level: int, box: Box) -> Patches:
        """What the bands of `level` need for the histograms of the samples in `box`."""
        by_channel: dict[int, list[FilterGroup]] = {}
        for band in self.bands[level]:
            for group in band.groups:
                by_channel.setdefault(group.channel, []).append(group)
        active = self.scales.active(level)
        return {
            channel: read_patch(pyramid[level], groups, active, box)
            for channel, groups in by_channel.items()
        }

    def _band(self, level: int, window: int) -> Band:
        members = [
            place
            for place, each in enumerate(self.filters)
            if (each.level, each.window) == (level, window)
        ]
        members.sort(key=lambda place: _computing_order(self.filters[place]))
        in_order = self.subset(members).filters
        groups = [
            FilterGroup(list(filters), self.scales.active(level))
            for _, filters in itertools.groupby(in_order, key=lambda each: each.channel)
        ]
        return Band(self.scales.window(level, window), np.array(members), groups)


def _computing_order(each: Filter) -> tuple[int, int]:
    return each.channel, KINDS.index(type(each))


def joint_margins(*margins: Sequence[Shape]) -> list[Shape]:
    """The margins of each level that serve all these."""
    return list(map(widest, itertools.zip_longest(*margins, fillvalue=(0, 0, 0))))
