"""The mean of each texture feature over an object, comparable from scan to scan.

All the scans are seen at one spacing, through the same filters, and in the same bins.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.objects.components import paint
from dwsc.objects.measuring.columns import TEXTURE_PARTS
from dwsc.segmentation.description import feature_names
from dwsc.segmentation.grey_scales import GreyMap, summarise_for
from dwsc.segmentation.labels import blocks_of
from dwsc.segmentation.measuring.cases import Case, Opener
from dwsc.segmentation.settings import FeatureSettings
from dwsc.segmentation.working import Needs, WorkingView, plane_axis_of, standard_spacing
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import texture_filters
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.features.scales import Scales

#: The bins come from so many labelled voxels in all, in at most so many blocks of each scan.
_SAMPLES = 40_000
_SAMPLED_BLOCKS = 8
_LEAST_SAMPLES_A_SCAN = 100
_TILE_SIDES = {2: 128, 3: 24}


@dataclass(frozen=True, eq=False)
class CommonTexture:
    """The `features` of images with these `channels`, at a `spacing` (z, y, x) in mm or none."""

    features: Histograms
    channels: tuple[str, ...]
    spacing: tuple[float, ...] | None

    @cached_property
    def names(self) -> tuple[str, ...]:
        names = feature_names(self.features, np.ones(self.features.shape, bool), self.channels)
        return tuple("texture_" + re.sub(r"[\s,]+", "_", name) for name in names)

    def of(self, image: Volume) -> "ImageTexture":
        scales = self.features.bank.scales
        return ImageTexture(self.names, self.features, _view_of(image, self.spacing, scales))


@dataclass(frozen=True, eq=False)
class ImageTexture:
    names: tuple[str, ...]
    features: Histograms
    view: WorkingView

    def sums(self, block: Box, runs: np.ndarray, of_run: np.ndarray, count: int) -> np.ndarray:
        """The features of the voxels of `count` objects in a block, summed in whole parts."""
        orientation = self.view.orientation
        stored = np.zeros(block.shape, np.int32)
        paint(stored, runs, of_run + 1, (0, 0, 0))
        owners = orientation.standard(stored)
        standard = orientation.standard_box(block)
        pyramid = self.view.pyramid(standard, Needs.of(self.features.bank), remember=True)
        sums = np.zeros((count, len(self.names)), np.int64)
        side = _TILE_SIDES[2 if 1 in block.shape else 3]
        for tile in standard.split((side, side, side)):
            of_tile = owners[tile.within(standard)]
            points = np.argwhere(of_tile)
            if not len(points):
                continue
            points = points[np.argsort(of_tile[tuple(points.T)], kind="stable")]
            present, starts = np.unique(of_tile[tuple(points.T)], return_index=True)
            shares = self.features.at(pyramid, self.view.nearest(points + tile.start))
            parts = np.rint(shares.reshape(len(points), -1) * TEXTURE_PARTS).astype(np.int32)
            for owner, rows in zip(present, np.split(parts, starts[1:]), strict=True):
                sums[owner - 1] += rows.sum(axis=0, dtype=np.int64)
        return sums


def fit_texture(cases: Sequence[Case], images: Sequence[Layout], opener: Opener) -> CommonTexture:
    """Bins that split the responses at the labelled voxels evenly. Each scan counts alike."""
    kinds = {(len(image.channels), plane_axis_of(image), image.grid.measured) for image in images}
    if len(kinds) > 1:
        raise InputError(
            "The images differ in their number of channels, in being 2-D, or in having a spacing, "
            "so their textures cannot be compared. Measure each kind in a run of its own."
        )
    [(n_channels, plane_axis, is_measured)] = kinds
    spacings = list(map(standard_spacing, images))
    spacing = tuple(np.median(spacings, axis=0).tolist()) if is_measured else None
    scales = Scales.for_spacing(spacing or (1, 1, 1), plane_axis)

    settings = FeatureSettings()
    of_channel = texture_filters(scales, settings.levels, settings.window, settings.bank)
    filters = [replace(each, channel=k) for k in range(n_channels) for each in of_channel]
    bank = FilterBank(tuple(filters), scales)
    count = max(_SAMPLES // len(cases), _LEAST_SAMPLES_A_SCAN)
    samples = run_tasks("Choosing bins", partial(_responses, opener, bank, spacing, count), cases)
    responses = np.concatenate(samples)
    if not len(responses):
        responses = np.zeros((1, len(bank)), np.float32)
    features = Histograms(bank, quantile_edges(responses, settings.bins))
    return CommonTexture(features, images[0].channels, spacing)


def _view_of(image: Volume, spacing: tuple[float, ...] | None, scales: Scales) -> WorkingView:
    grey_maps = [GreyMap(missing=summary.least) for summary in summarise_for(image)]
    return WorkingView(image, spacing, grey_maps, scales)


def _responses(
    opener: Opener, bank: FilterBank, spacing: tuple[float, ...] | None, count: int, case: Case
) -> np.ndarray:
    """The filters' values at about so many labelled voxels of a scan."""
    rows = [np.empty((0, len(bank)), np.float32)]
    try:
        labels, image, *_ = opener(case)
        assert image
        view = _view_of(image, spacing, bank.scales)
        for block, points in _sample_voxels(labels, count).items():
            pyramid = view.pyramid(block, Needs.of(bank))
            rows.append(view.measure(partial(responses_at, bank), pyramid, view.nearest(points)))
    except InputError:  # measuring it will meet the same fault, and list it
        return rows[0]
    return np.concatenate(rows)


def _sample_voxels(labels: Volume, count: int) -> dict[Box, np.ndarray]:
    """Some labelled voxels by their block, all in the standard orientation."""
    rng = np.random.default_rng(0)
    orientation = labels.grid.orientation()
    blocks = blocks_of(labels)
    drawn = {}
    sizes = []
    for block in (blocks[place] for place in rng.permutation(len(blocks))):
        stored = read_labels(labels, orientation.stored_box(block))
        labelled = np.flatnonzero(orientation.standard(stored))
        if len(labelled):
            voxels = np.unravel_index(rng.choice(labelled, count), block.shape)
            drawn[block] = np.column_stack(voxels) + block.start
            sizes.append(len(labelled))
        if len(drawn) == _SAMPLED_BLOCKS:
            break
    return {
        block: points[: -(-count * size // sum(sizes))]
        for (block, points), size in zip(drawn.items(), sizes, strict=True)
    }
