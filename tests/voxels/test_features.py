"""Properties of the filters, the bins and the resampling."""

import numpy as np
import pytest
import pywt
from scipy import ndimage

from dwsc.base.binning import quantile_edges
from dwsc.base.boxes import Box
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.catalogue import context_filters, texture_filters
from dwsc.voxels.features.histograms import responses_at
from dwsc.voxels.features.pyramid import pyramid_of_array
from dwsc.voxels.features.resampling import antialiased_taps, centres, resample
from dwsc.voxels.features.scales import NEVER, Scales
from dwsc.voxels.features.steering import directions_along

CUBIC, PLANAR = Scales(), Scales((NEVER, 0, 0))


def noise(shape, seed=0):
    return np.random.default_rng(seed).normal(0, 100, shape).astype(np.float32)


def responses(volume, filters, scales, points):
    bank = FilterBank(tuple(filters), scales)
    return responses_at(bank, pyramid_of_array(volume[None], scales, len(bank.margins)), points)


def reader_of(volume):
    return pyramid_of_array(volume[None], CUBIC, 1)[0]


def test_directions_cover_the_sphere_evenly():
    axes = directions_along((1, 1, 1))
    cosines = np.abs(axes @ axes.T)[np.triu_indices(16, 1)]
    assert np.degrees(np.arccos(cosines.max())) == pytest.approx(37.38, abs=0.01)
    directions = noise((50, 3))
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    np.testing.assert_allclose(((directions @ axes.T) ** 4).sum(axis=1), 3.2, rtol=1e-5)


@pytest.mark.parametrize("scales", [CUBIC, PLANAR])
def test_the_pyramid_steers(scales):
    """A parabola along w has the second derivative (u . w)^2 along u, on every level."""
    w = noise(3) / np.linalg.norm(noise(3))
    volume = (np.tensordot(w, np.indices((97, 97, 97)) - 48, 1) ** 2 / 2).astype(np.float32)
    found = responses(volume, texture_filters(scales)[1:], scales, np.array([[48, 48, 48]]))
    expected = (directions_along(scales.active(0)) @ w) ** 2
    for level, on_level in enumerate(found.reshape(4, 16)):
        np.testing.assert_allclose(on_level / 4**level, expected, atol=1e-4)


@pytest.mark.parametrize("wavelet", ["haar", "db2", "db3", "sym4"])
def test_wavelet_bands_are_those_of_pywavelets(wavelet):
    volume = noise((12, 12, 12))
    bands = texture_filters(CUBIC, levels=1, bank=wavelet)[1:]
    [found] = responses(volume, bands, CUBIC, np.array([[6, 6, 6]]))
    for band, value in zip(bands, found, strict=True):
        expected = volume
        for axis, letter in enumerate(band.passes):
            taps = pywt.Wavelet(wavelet).filter_bank["LH".index(letter)]
            expected = ndimage.convolve1d(expected, np.divide(taps, 2**0.5), axis)
        assert value == pytest.approx(expected[6, 6, 6], abs=1e-3)


@pytest.mark.parametrize(
    ("spacing", "first_levels"),
    [((2, 1, 1), (0, 0, 0)), ((5, 0.7, 0.7), (2, 0, 0)), ((1, 47.5, 1), (0, 5, 0))],
)
def test_an_axis_is_filtered_once_the_others_have_grown_as_coarse(spacing, first_levels):
    assert Scales.for_spacing(spacing).first_levels == first_levels


def test_offsets_follow_the_spacing():
    thick = Scales.for_spacing((10.3, 1, 1))
    for each in context_filters(thick):
        across = abs(each.offset[0]) * 10.3 * 2 ** thick.shifts(each.level)[0]
        assert across <= 1.5 * 4 * 2**each.level
    assert not any(each.offset[0] for each in context_filters(PLANAR))


def test_edges_avoid_masses_of_equal_responses():
    values = np.concatenate([np.zeros(700), noise(300)])[:, None]
    edges = quantile_edges(values, 10)[0]
    assert np.abs(values - edges).min() > 1e-3
    assert len(np.unique(edges)) == 9


def test_refining_is_linear_interpolation():
    volume, steps, shape = noise((6, 7, 8)), (0.4, 1.0, 0.75), (15, 7, 11)
    refined = resample(
        reader_of(volume), list(map(antialiased_taps, shape, steps)), 0, Box.whole(shape)
    )
    at = np.meshgrid(*map(centres, shape, steps), indexing="ij")
    np.testing.assert_allclose(
        refined, ndimage.map_coordinates(volume, at, order=1, mode="nearest"), atol=1e-3
    )


def test_coarsening_keeps_a_ramp_and_removes_what_would_alias():
    x = np.arange(90)
    volume = np.broadcast_to(x + 50 * (-1) ** x, (4, 4, 90))
    taps = [antialiased_taps(4, 1), antialiased_taps(4, 1), antialiased_taps(22, 4)]
    coarse = resample(reader_of(volume), taps, 0, Box((0, 0, 1), (4, 4, 21)))
    np.testing.assert_allclose(coarse[2, 2], centres(22, 4)[1:21], atol=1e-3)
