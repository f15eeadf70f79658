"""The kernels against a plain scipy statement of the same features."""

import itertools

import numpy as np
import pytest
import pywt
from scipy import ndimage

from dwsc.base.binning import quantile_edges
from dwsc.base.boxes import Box
from dwsc.voxels.features.bands import bank_of, reaches_of
from dwsc.voxels.features.channels import FIRST_WAVELET, GREY, Channel, texture_channels
from dwsc.voxels.features.histograms import histograms_at, responses_at
from dwsc.voxels.features.pyramid import build_pyramid, footprints
from dwsc.voxels.features.regions import Region
from dwsc.voxels.features.resampling import antialiased_taps, centres, resample
from dwsc.voxels.features.separable import FILTERS
from dwsc.voxels.features.steerable import ORIENTATIONS
from dwsc.voxels.features.streaming import Stream
from dwsc.voxels.networks.scorer import FusedScorer

PAD = 12
CONTEXT = [
    Channel(0, 1),
    Channel(0, 1, 3),
    Channel(1, 1, GREY, 0, -1, 2, 1),
    Channel(2, 3, GREY, -6, 0, 5),
]
CONTEXT += texture_channels(2, 3, "db3")[1::2] + texture_channels(1, 1, "haar")[2::2]


def stream_of(volume, axis=0):
    cuts = range(0, volume.shape[axis], 7)
    return Stream(lambda box: volume[box.slices], Box.whole(volume.shape), axis, cuts)


def pyramid_of(volume, channels, block=None, axis=0):
    needed = footprints(block or Box.whole(volume.shape), reaches_of(bank_of(channels)))
    return build_pyramid(stream_of(volume, axis), volume.shape, needed, axis, memory=0)


def all_points(shape):
    return np.argwhere(np.ones(shape))


def plain_blur(volume):
    for axis in range(3):
        volume = ndimage.correlate1d(volume, np.array([1, 4, 6, 4, 1]) / 16, axis, mode="nearest")
    return volume


def plain_response(volume, channel):
    """On the channel's level, with PAD samples around."""
    level = volume.astype(float)
    for _ in range(channel.level):
        level = plain_blur(level)[::2, ::2, ::2]
    level = np.pad(level, PAD, mode="edge")
    if channel.orientation == GREY:
        return (
            np.roll(level, (-channel.dz, -channel.dy, -channel.dx), (0, 1, 2))
            - channel.relative * level
        )
    if channel.orientation >= FIRST_WAVELET:
        name, passes = FILTERS[channel.orientation - FIRST_WAVELET]
        for axis, letter in enumerate(passes):
            level = (
                ndimage.convolve1d(level, pywt.Wavelet(name).filter_bank["LH".index(letter)], axis)
                / 2**0.5
            )
        return level
    blurred, u = plain_blur(level), ORIENTATIONS[channel.orientation]

    def hessian(i, j):
        if i == j:
            return ndimage.correlate1d(blurred, [1, -2, 1], i)
        return np.gradient(np.gradient(blurred, axis=i), axis=j)

    return sum(u[i] * u[j] * hessian(i, j) for i, j in itertools.product(range(3), repeat=2))


def plain_histograms(volume, channel, edges):
    bins = np.searchsorted(edges, plain_response(volume, channel))
    at = all_points(volume.shape).T / 2**channel.level + PAD
    shares = [
        ndimage.uniform_filter((bins == b) * 1.0, channel.window) for b in range(len(edges) + 1)
    ]
    return np.stack([ndimage.map_coordinates(share, at, order=1) for share in shares], axis=1)


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(0, 100, shape).astype(np.float32)


def edges_of(volume, channels, bins):
    responses = responses_at(
        bank_of(channels), pyramid_of(volume, channels), all_points(volume.shape)
    )
    return quantile_edges(responses, bins)


@pytest.mark.parametrize(
    ("shape", "levels", "bins", "window"),
    [((13, 18, 21), 4, 10, 3), ((1, 20, 9), 2, 4, 5), ((5, 5, 5), 3, 20, 1)],
)
def test_kernels_equal_scipy(shape, levels, bins, window):
    volume, channels = noise(shape), texture_channels(levels, window)[::3] + CONTEXT
    pyramid, bands, points = pyramid_of(volume, channels), bank_of(channels), all_points(shape)
    responses, edges = (
        responses_at(bands, pyramid, points),
        edges_of(noise((40, 40, 40)), channels, bins),
    )
    histograms = histograms_at(bands, edges, pyramid, points)
    for number, channel in enumerate(channels):
        expected = plain_response(volume, channel)[tuple((points >> channel.level).T + PAD)]
        np.testing.assert_allclose(responses[:, number], expected, atol=1e-3)
        np.testing.assert_allclose(
            histograms[:, number], plain_histograms(volume, channel, edges[number]), atol=1e-5
        )


def test_orientations_cover_the_sphere_evenly():
    cosines = np.abs(ORIENTATIONS @ ORIENTATIONS.T)[np.triu_indices(16, 1)]
    assert np.degrees(np.arccos(cosines.max())) == pytest.approx(37.38, abs=0.01)
    directions = noise((50, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    np.testing.assert_allclose(((directions @ ORIENTATIONS.T) ** 4).sum(axis=1), 3.2, rtol=1e-5)


@pytest.mark.parametrize("seed", range(3))
def test_the_pyramid_steers(seed):
    """A parabola along any direction w has the second derivative (u . w)^2 along u, on every level."""
    w = noise(3, seed) / np.linalg.norm(noise(3, seed))
    volume = (np.tensordot(w, np.indices((97, 97, 97)) - 48, 1) ** 2 / 2).astype(np.float32)
    channels = texture_channels()[1:]
    responses = responses_at(
        bank_of(channels), pyramid_of(volume, channels), np.array([[48, 48, 48]])
    )
    for level, on_level in enumerate(responses.reshape(4, 16)):
        np.testing.assert_allclose(on_level / 4**level, (ORIENTATIONS @ w) ** 2, atol=1e-4)


@pytest.mark.parametrize(("scores", "density"), [(1, 1.0), (5, 0.02), (16, 0.5), (37, 0.2)])
def test_fused_scorer_equals_features_times_weights(scores, density):
    rng = np.random.default_rng(scores)
    volume, channels = noise((19, 30, 41)), texture_channels() + CONTEXT
    edges, pyramid = edges_of(volume, channels, 10), pyramid_of(volume, channels)
    weights = rng.normal(size=(len(channels), 10, scores)) * (
        rng.random((len(channels), 1, 1)) < 0.7
    )
    bias, box = rng.normal(size=scores), Box((1, 4, 3), volume.shape)
    mask = rng.random(box.shape) < density
    fused = FusedScorer(bank_of(channels), edges, weights, bias)(pyramid, Region.of_mask(box, mask))
    features = histograms_at(bank_of(channels), edges, pyramid, np.argwhere(mask) + box.start)
    np.testing.assert_allclose(
        np.hstack(fused)[: mask.sum(), :scores], np.tensordot(features, weights) + bias, atol=1e-4
    )


@pytest.mark.parametrize("axis", range(3))
def test_scores_of_a_block_equal_those_of_the_whole_bit_for_bit(axis):
    volume, channels = np.round(noise((130, 70, 93))), texture_channels() + CONTEXT
    scorer = FusedScorer(
        bank_of(channels),
        edges_of(volume[:40], channels, 10),
        noise((len(channels), 10, 2)),
        np.zeros(2),
    )
    whole = scorer(pyramid_of(volume, channels), Region.filling(Box.whole(volume.shape)))[
        0, : volume.size
    ]
    for block in Box.whole(volume.shape).split((23, 50, 17))[axis::7]:
        part = scorer(pyramid_of(volume, channels, block, axis), Region.filling(block))[
            0, : block.size
        ]
        np.testing.assert_array_equal(
            part.reshape(*block.shape, -1), whole.reshape(*volume.shape, -1)[block.slices]
        )


def test_edges_avoid_masses_of_equal_responses():
    values = np.concatenate([np.zeros(700), noise(300)])[:, None]
    edges = quantile_edges(values, 10)[0]
    assert np.abs(values - edges).min() > 1e-3
    assert len(np.unique(edges)) == 9


def test_refining_is_linear_interpolation():
    volume, steps, shape = noise((6, 7, 8)), (0.4, 1.0, 0.75), (15, 7, 11)
    refined = resample(
        stream_of(volume), list(map(antialiased_taps, shape, steps)), Box.whole(shape)
    )
    at = np.meshgrid(*map(centres, shape, steps), indexing="ij")
    np.testing.assert_allclose(
        refined, ndimage.map_coordinates(volume, at, order=1, mode="nearest"), atol=1e-3
    )


def test_coarsening_keeps_a_ramp_and_removes_what_would_alias():
    x = np.arange(90)
    volume = np.broadcast_to(x + 50 * (-1) ** x, (4, 4, 90))
    taps = [antialiased_taps(4, 1), antialiased_taps(4, 1), antialiased_taps(22, 4)]
    coarse = resample(stream_of(volume), taps, Box((0, 0, 1), (4, 4, 21)))
    np.testing.assert_allclose(coarse[2, 2], centres(22, 4)[1:21], atol=1e-3)
