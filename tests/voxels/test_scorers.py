"""The kernels against the plain NumPy scorer."""

import os
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scorers import SCALES, all_points, pyramid_for, random_network

from dwsc.base.boxes import Box
from dwsc.voxels import reference
from dwsc.voxels.cascade import Cascade
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import network_filters
from dwsc.voxels.features.histograms import Histograms, responses_at
from dwsc.voxels.features.pyramid import pyramid_of_array
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.scales import NEVER
from dwsc.voxels.networks.gate import Gate
from dwsc.voxels.scores import softmax
from dwsc.voxels.smoothing import Smoothed
from dwsc.voxels.symmetry import representatives, symmetries


@settings(max_examples=25, deadline=None, derandomize=True, database=None)
@given(
    seed=st.integers(0, 2**16),
    shape=st.tuples(st.integers(1, 12), st.integers(1, 20), st.integers(1, 40)),
    scales=st.sampled_from(SCALES),
    channels=st.integers(1, 3),
    classes=st.sampled_from([2, 5, 21]),
    units=st.sampled_from([5, 16, 37]),
    window=st.sampled_from([1, 3, 5]),
)
def test_kernels_equal_the_plain_scorer(seed, shape, scales, channels, classes, units, window):
    rng = np.random.default_rng(seed)
    network = random_network(rng, scales, channels, 8, classes, units, window)
    block = rng.normal(size=(channels, *shape)).astype(np.float32)
    pyramid = pyramid_of_array(block, scales, 4)
    np.testing.assert_allclose(
        network.features.at(pyramid, all_points(shape)),
        reference.histograms(network.features, block).reshape(8, 4, -1).transpose(2, 0, 1),
        atol=1e-5,
    )
    np.testing.assert_allclose(network(block), reference.scores(network, block), atol=1e-3)


@pytest.mark.parametrize("scales", SCALES)
def test_scores_of_any_part_equal_those_of_the_whole_bit_for_bit(scales):
    rng = np.random.default_rng(0)
    network = random_network(rng, scales, channels=2, count=60)
    block = np.round(rng.normal(size=(2, 90, 70, 93)), 1).astype(np.float32)
    whole = np.moveaxis(network(block), 0, -1)
    for number, box in enumerate(Box.whole(block.shape[1:]).split((23, 50, 17))[::5]):
        mask = rng.random(box.shape) < [1, 0.5, 0.02][number % 3]
        pyramid = pyramid_for(network, block, box, axis=number % 3)
        scores = network.score_region(pyramid, Region.of_mask(box, mask))
        np.testing.assert_array_equal(scores, whole[box.slices][mask])


@pytest.mark.parametrize("scales", SCALES)
def test_nothing_beyond_the_declared_margin_counts(scales):
    rng = np.random.default_rng(1)
    filters = tuple(network_filters(scales, 3, 3, "steerable"))
    network = random_network(rng, scales, count=len(filters))
    features = Histograms(FilterBank(filters, scales), network.features.edges)
    network = replace(network, features=features)
    block = rng.normal(size=(1, 70, 70, 70)).astype(np.float32)
    whole = network(block)
    for at in (32, 33, 35):
        near = tuple(slice(max(at - side, 0), at + side + 1) for side in network.margin)
        changed = 100 + block
        changed[0][near] = block[0][near]
        np.testing.assert_array_equal(network(changed)[:, at, at, at], whole[:, at, at, at])
    assert [side == 0 for side in network.margin] == [k == NEVER for k in scales.first_levels]


@pytest.mark.parametrize("scales", SCALES)
def test_the_fine_network_scores_exactly_what_the_gate_leaves(scales):
    rng = np.random.default_rng(0)
    coarse = random_network(rng, scales, count=12, level=2)
    fine = random_network(rng, scales, count=12)
    block = rng.normal(size=(1, 13, 22, 27)).astype(np.float32)
    shifts = np.reshape(scales.shifts(2), (3, 1, 1, 1))
    corners = np.indices(block.shape[1:]) >> shifts << shifts
    of_cells = reference.scores(coarse, block)[(slice(None), *corners)]
    second, best = np.sort(of_cells, axis=0)[-2:]
    min_lead = np.median(best - second) + 1e-2
    expected = np.where(best - second < min_lead, reference.scores(fine, block), of_cells)
    cascade = Cascade(Gate(coarse, 2, np.exp(min_lead)), fine)
    np.testing.assert_allclose(cascade(block), expected, atol=1e-3)
    box = Box((1, 2, 3), block.shape[1:])
    values = np.array([7, 300, 9], np.uint16)
    labels = cascade.score_box(pyramid_for(cascade, block, box), box).classes(values)
    np.testing.assert_array_equal(labels, values[expected.argmax(axis=0)][box.slices])


@pytest.mark.parametrize("scales", SCALES)
def test_smoothing_blurs_the_probabilities_in_any_part_alike(scales):
    rng = np.random.default_rng(0)
    network = random_network(rng, scales, count=20, units=5)
    smoothed = Smoothed(network, passes=2)
    block = rng.normal(size=(1, 30, 31, 32)).astype(np.float32)
    whole = np.moveaxis(smoothed(block), 0, -1)
    expected = softmax(np.moveaxis(network(block), 0, -1))
    for _ in range(2):
        expected = reference.blur(expected, scales, level=0)
    inner = Box.whole(block.shape[1:]).grow(-4).slices
    np.testing.assert_allclose(softmax(whole)[inner], expected[inner], atol=1e-5)
    for box in Box.whole(block.shape[1:]).split((13, 20, 9))[::3]:
        mask = rng.random(box.shape) < 0.1
        scores = smoothed.score_region(pyramid_for(smoothed, block, box), Region.of_mask(box, mask))
        np.testing.assert_array_equal(scores, whole[box.slices][mask])


@pytest.mark.parametrize(("scales", "equal_axes"), [(SCALES[0], ()), (SCALES[1], (1, 2))])
def test_a_turned_scan_has_the_same_responses_in_another_order(scales, equal_axes):
    """The middle voxel of 2^k + 1 is a sample of every level, however the scan is turned."""
    bank = FilterBank(tuple(network_filters(scales, 4, 3, "steerable")), scales)
    block = np.random.default_rng(0).normal(size=(1, 65, 65, 65)).astype(np.float32)

    def responses(voxels):
        return responses_at(bank, pyramid_of_array(voxels, scales, 4), np.array([[32] * 3]))[0]

    orders = symmetries(bank, equal_axes)
    assert len(orders) == 8
    turned = [np.flip(block, axis) for axis in np.flatnonzero(scales.active(0)) + 1]
    turned += [np.rot90(block, axes=(2, 3))] if equal_axes else []
    for voxels in turned:
        assert np.isclose(responses(block)[orders], responses(voxels), atol=1e-5).all(axis=1).any()
    first = representatives(orders)
    assert (first[orders] == first).all()


@pytest.mark.skipif("NUMBA_BOUNDSCHECK" in os.environ, reason="it is running already")
def test_the_kernels_stay_inside_their_arrays():
    here = os.path.dirname(__file__)  # noqa: PTH120
    command = [sys.executable, "-m", "pytest", "-q", "-x", "-p", "no:cacheprovider", here]
    command.append(f"{here}/../objects/test_components.py")
    environment = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout[-3000:]
