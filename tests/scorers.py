"""Random networks, and pyramids that hold no more than a scorer declares."""

from dataclasses import replace

import numpy as np

from dwsc.base.binning import quantile_edges
from dwsc.base.boxes import Box
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import network_filters, texture_filters
from dwsc.voxels.features.filters import GreyValue
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.features.pyramid import Pyramid, pyramid_of_array
from dwsc.voxels.features.scales import NEVER, Scales
from dwsc.voxels.features.slabs import SlabCache
from dwsc.voxels.networks.network import Network

SCALES = [Scales(first) for first in [(0, 0, 0), (NEVER, 0, 0), (2, 0, 0), (0, 1, NEVER)]]


def all_points(shape):
    return np.argwhere(np.ones(shape))


def random_network(rng, scales, channels=1, count=8, classes=3, units=16, window=3, level=0):
    """Some filters of every kind, with bins that suit white noise, and random weights."""
    offered = network_filters(scales, 4, window, "steerable") + texture_filters(scales, 3, 3, "db3")
    offered.append(GreyValue(level=2, window=3, offset=(-6, 0, 5)))
    offered = [each for each in offered if each.level >= level]
    chosen = rng.choice(len(offered), count, replace=False)
    filters = [replace(offered[k], channel=int(rng.integers(channels))) for k in chosen]
    bank = FilterBank(tuple(filters), scales)
    pyramid = pyramid_of_array(rng.normal(size=(channels, 24, 24, 24)), scales, 4)
    edges = quantile_edges(responses_at(bank, pyramid, all_points((24,) * 3)[::7]), 4)
    shapes = [(count, 4, units), (units,), (units, classes), (classes,)]
    arrays = [rng.normal(0, 0.5, shape).astype(np.float32) for shape in shapes]
    return Network(Histograms(bank, edges), *arrays)


def pyramid_for(scorer, block, box, axis=0):
    """A pyramid that holds no more than the scorer declares."""
    shape = block.shape[1:]
    footprints = scorer.scales.footprints(box, scorer.margins)
    level_0 = SlabCache(
        lambda part: dict(enumerate(block[(slice(None), *part.slices)])),
        footprints[0].clip(Box.whole(shape)),
        axis,
        range(0, shape[axis], 7),
    )
    return Pyramid(level_0, shape, scorer.channels, scorer.scales, footprints, axis)
