"""Every voxel's local histograms, as a volume with a leading feature axis."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.base.boxes import Box, Shape
from dwsc.base.fingerprints import fingerprint
from dwsc.engine.recipes import Recipe
from dwsc.engine.tasks import run_tasks
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.intensities import GreyMap, summarise
from dwsc.segmentation.labels import blocks_of
from dwsc.segmentation.settings import FeatureSettings
from dwsc.segmentation.working import WorkingView
from dwsc.voxels.features.bands import Bank, bank_of, reaches_of
from dwsc.voxels.features.channels import Channel, texture_channels
from dwsc.voxels.features.histograms import histograms_at, responses_at
from dwsc.voxels.features.streaming import Reader

if TYPE_CHECKING:
    from xarray import DataArray

_CHUNKS = (16, 64, 64)
_POINTS_AT_ONCE = 4096
_EDGE_BLOCKS, _EDGE_SAMPLES = 8, 40_000


def texture_features(scan: Any, model: Any = None, **settings: Any) -> "DataArray":
    """Lazy features (feature, z, y, x), with coordinates for each one's level, orientation (-1: grey) and bin.

    With a fitted Segmenter as `model`, these are the features that it selected, at its spacing and in its bins.
    Without one, the `settings` are `bank`, `levels`, `bins`, `window` and `seed`, and the bins are quantiles of this
    scan alone, so the features of two scans cannot be compared.
    """
    from dwsc.io.volumes.arrays import lazy_array

    return lazy_array(
        feature_recipe(as_volume(scan), model, FeatureSettings(**settings)).as_volume(_CHUNKS),
        _CHUNKS,
        scan,
    )


def feature_recipe(scan: Volume, segmenter: Any, settings: FeatureSettings) -> Recipe:
    if segmenter is None:
        channels = np.array(texture_channels(settings.levels, settings.window, settings.bank))
        view = WorkingView(scan, None, GreyMap(missing=summarise(scan).least))
        edges = _own_edges(view, bank_of(channels), settings)
        wanted = np.ones((len(channels), settings.bins), bool)
    else:
        model = segmenter.model
        channels, edges, wanted = (
            model.network.channels,
            model.network.edges,
            model.network.selected,
        )
        view = segmenter.apply(scan).view
    of_channel, bins = np.nonzero(wanted)
    stack = {
        "feature": [
            f"{Channel(*channels[c].tolist()).name} bin {b}"
            for c, b in zip(of_channel, bins, strict=True)
        ],
        "level": channels[of_channel, 0].tolist(),
        "orientation": channels[of_channel, 2].tolist(),
        "bin": bins.tolist(),
    }
    layout, bank = Layout(scan.grid, np.dtype(np.float32), stack=stack), bank_of(channels)
    slabs = partial(view.slabs, partial(_features, view, bank, edges, wanted), reaches_of(bank))
    memory = partial(_memory, view, bank, len(bins))
    identity = fingerprint("features", view, channels, edges, wanted)
    return Recipe(
        "Computing features",
        layout,
        identity,
        scan.paths,
        slabs,
        memory,
        _CHUNKS,
        (128, *_CHUNKS[1:]),
    )


def _memory(view: WorkingView, bank: Bank, count: int, block: Shape) -> float:
    return view.memory(reaches_of(bank), block) + 3 * 4 * count * _CHUNKS[0] * block[1] * block[2]


def _features(
    view: WorkingView,
    bank: Bank,
    edges: np.ndarray,
    wanted: np.ndarray,
    pyramid: Sequence[Reader],
    tile: Box,
) -> np.ndarray:
    """Those of the working voxel that holds each voxel."""
    features = np.empty((np.count_nonzero(wanted), tile.size), np.float32)
    points = view.nearest(np.indices(tile.shape).reshape(3, -1).T + tile.start)
    for first in range(0, tile.size, _POINTS_AT_ONCE):
        part = slice(first, first + _POINTS_AT_ONCE)
        features[:, part] = histograms_at(bank, edges, pyramid, points[part])[:, wanted].T
    return features.T.reshape(*tile.shape, -1)


def _own_edges(view: WorkingView, bank: Bank, settings: FeatureSettings) -> np.ndarray:
    blocks = blocks_of(view.scan)
    order = np.random.default_rng(settings.seed).permutation(len(blocks))
    chosen = [blocks[i] for i in order[:_EDGE_BLOCKS]]
    density = _EDGE_SAMPLES / sum(block.size for block in chosen)
    responses = run_tasks(
        "Choosing bins", partial(_responses, view, bank, density, settings.seed), chosen
    )
    return quantile_edges(np.concatenate(responses), settings.bins)


def _responses(view: WorkingView, bank: Bank, density: float, seed: int, block: Box) -> np.ndarray:
    points = np.random.default_rng([seed, *block.start]).integers(
        *block, (int(density * block.size) + 1, 3)
    )
    return view.sample(partial(responses_at, bank), view.pyramid(block, reaches_of(bank)), points)
