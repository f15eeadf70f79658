"""Every voxel's local histograms, as a volume with a leading feature axis."""

import dataclasses
import math
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.recipes import Recipe
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.opening import as_scan
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.description import feature_names
from dwsc.segmentation.grey_scales import GreyMap, summarise_for
from dwsc.segmentation.labels import blocks_of
from dwsc.segmentation.segmenter import ScanLike, Segmenter
from dwsc.segmentation.settings import FeatureSettings
from dwsc.segmentation.working import Needs, WorkingView, plane_axis_of, standard_spacing
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import texture_filters
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.features.pyramid import Pyramid
from dwsc.voxels.features.scales import Scales

if TYPE_CHECKING:
    from xarray import DataArray

_CHUNKS = (16, 64, 64)
_MAX_CHUNK_VALUES = 45e6  # all the features of a chunk are held at once
_BLOCK_DEPTH = 128
_POINTS_AT_ONCE = 4096
#: A scan's own bins come from so many voxels, in so many of its blocks.
_EDGE_SAMPLES = 40_000
_EDGE_BLOCKS = 8


def texture_features(
    scan: ScanLike, model: Segmenter | None = None, **settings: Any
) -> "DataArray":
    """Lazy local histograms of every voxel, with the dimensions (feature, z, y, x).

    Parameters
    ----------
    scan : path, DataArray, array, or a list of them
        The scan. Each of its channels gets features of its own.
    model : Segmenter, optional
        A fitted model, which gives the features that it selected, at its spacing and in its bins.
        Without one, the bins are quantiles of this scan alone, so the features of two scans
        cannot be compared.
    **settings
        `bank`, `levels`, `bins`, `window` and `seed`, as for `Segmenter`. A model has its own.

    Returns
    -------
    DataArray
        Each value is a bin's share of a window. The coordinates `level`, `orientation` (-1 for
        grey values), `bin` and, if there are several, `channel` say which.

    Examples
    --------
    >>> scan = np.random.default_rng(0).normal(size=(8, 16, 16))
    >>> texture_features(scan).shape
    (650, 8, 16, 16)
    """
    from dwsc.io.volumes.arrays import lazy_array

    recipe = feature_recipe(as_scan(scan), model, FeatureSettings(**settings))
    return lazy_array(recipe.as_volume(recipe.chunks), recipe.chunks, scan)


def feature_recipe(scan: Volume, segmenter: Segmenter | None, settings: FeatureSettings) -> Recipe:
    """How to compute the features that a `segmenter` selected, or else all that `settings` give."""
    if segmenter is None:
        view = _own_view(scan)
        features = _own_features(view, settings)
        wanted = np.ones(features.shape, bool)
    else:
        _refuse_settings(settings, segmenter)
        view = segmenter.apply(scan).view
        features = segmenter.model.scorer.features
        wanted = segmenter.model.scorer.selected
    stack = _coordinates(features, wanted, view.scan.layout.channels)
    needs = Needs.of(features.bank)
    chunks = _chunks_for(int(wanted.sum()))
    depth = min(chunks[0], scan.grid.shape[0])
    return Recipe(
        step="Computing features",
        layout=Layout(scan.grid, np.dtype(np.float32), stack=stack),
        identity=fingerprint("features", view, features, wanted),
        inputs=scan.paths,
        compute=partial(view.slabs, partial(_tile_features, view, features, wanted), needs),
        memory=partial(_memory, view, needs, depth * int(wanted.sum())),
        chunks=chunks,
        largest_block=(_BLOCK_DEPTH, *chunks[1:]),
    )


def _chunks_for(n_features: int) -> Shape:
    """The usual chunks, with their longest side halved until their features fit in memory."""
    chunks = list(_CHUNKS)
    while n_features * math.prod(chunks) > _MAX_CHUNK_VALUES:
        chunks[chunks.index(max(chunks))] //= 2
    return tuple(chunks)


def _refuse_settings(settings: FeatureSettings, segmenter: Segmenter) -> None:
    for field in dataclasses.fields(FeatureSettings):
        given = getattr(settings, field.name)
        if given not in (field.default, getattr(segmenter, field.name)):
            raise InputError(
                f"`{field.name}` has no effect beside `model`, which brings its own filters and "
                "bins. Leave one of them out."
            )


def _coordinates(
    features: Histograms, wanted: np.ndarray, channels: tuple[str, ...]
) -> dict[str, list]:
    places, bins = np.nonzero(wanted)
    filters = features.bank.subset(places).filters
    coordinates: dict[str, list] = {
        "feature": feature_names(features, wanted, channels),
        "level": [each.level for each in filters],
        "orientation": [each.orientation for each in filters],
        "bin": bins.tolist(),
    }
    if len(channels) > 1:
        coordinates["channel"] = [channels[each.channel] for each in filters]
    return coordinates


def _memory(view: WorkingView, needs: Needs, values_a_column: int, block: Shape) -> float:
    copies = 3  # as computed, in stored order, and as a chunk
    return view.memory(needs, block) + copies * 4 * values_a_column * block[1] * block[2]


def _tile_features(
    view: WorkingView, features: Histograms, wanted: np.ndarray, pyramid: Pyramid, tile: Box
) -> np.ndarray:
    """The features of the working voxel that holds each voxel of a standard `tile`."""
    values = np.empty((np.count_nonzero(wanted), tile.size), np.float32)
    points = view.nearest(np.indices(tile.shape).reshape(3, -1).T + tile.start)
    for first in range(0, tile.size, _POINTS_AT_ONCE):
        part = slice(first, first + _POINTS_AT_ONCE)
        values[:, part] = features.at(pyramid, points[part])[:, wanted].T
    return values.T.reshape(*tile.shape, -1)


def _own_view(scan: Volume) -> WorkingView:
    """The scan voxel for voxel, with its own grey values."""
    grey_maps = [GreyMap(missing=summary.least) for summary in summarise_for(scan)]
    scales = Scales.for_spacing(standard_spacing(scan).tolist(), plane_axis_of(scan))
    return WorkingView(scan, None, grey_maps, scales)


def _own_features(view: WorkingView, settings: FeatureSettings) -> Histograms:
    """The texture filters of every channel, with bins at the quantiles of their responses."""
    texture = texture_filters(view.scales, settings.levels, settings.window, settings.bank)
    channels = range(len(view.grey_maps))
    filters = [replace(each, channel=channel) for channel in channels for each in texture]
    bank = FilterBank(tuple(filters), view.scales)
    blocks = blocks_of(view.scan)
    order = np.random.default_rng(settings.seed).permutation(len(blocks))
    chosen = [blocks[place] for place in order[:_EDGE_BLOCKS]]
    density = _EDGE_SAMPLES / sum(block.size for block in chosen)
    sample = partial(_sample_responses, view, bank, density, settings.seed)
    responses = np.concatenate(run_tasks("Choosing bins", sample, chosen))
    return Histograms(bank, quantile_edges(responses, settings.bins))


def _sample_responses(
    view: WorkingView, bank: FilterBank, density: float, seed: int, block: Box
) -> np.ndarray:
    rng = np.random.default_rng([seed, *block.start])
    points = rng.integers(block.start, block.stop, (int(density * block.size) + 1, 3))
    return view.measure(partial(responses_at, bank), view.pyramid(block, Needs.of(bank)), points)
