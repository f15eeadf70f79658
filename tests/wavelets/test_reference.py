"""Figures printed in the thesis, and others that were computed independently of this code."""

import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from dwsc import InputError
from dwsc.wavelets import aliasing, dualtree, dwt, lattice_angles, lattice_filters, shift_scatter
from dwsc.wavelets.filters import stage_of
from dwsc.wavelets.kingsbury import kingsbury_trees


@pytest.mark.parametrize(
    ("angles", "taps"),
    [
        ((0, 0), [0.5**0.5, 0.5**0.5, 0, 0, 0, 0]),
        ((0.7, np.pi / 2), [0, 0, 0.5**0.5, 0.5**0.5, 0, 0]),
        ((11 * np.pi / 12,), pywt.Wavelet("db2").rec_lo),
        ((0.1054962972, 2.6417513854), pywt.Wavelet("db3").rec_lo),
        ((1.4653000296, 0.4998412682), pywt.Wavelet("db3").dec_lo),
        (
            (1, 2),
            [0.1349618054, 0.1798350021, 0.8522213972, 0.3170812208, -0.2800764215, 0.2101905583],
        ),
    ],
)
def test_lattice_filters(angles, taps):
    assert_allclose(lattice_filters(angles)[0], taps, atol=1e-9)
    assert_allclose(lattice_filters(lattice_angles(taps))[0], taps, atol=1e-8)


@pytest.mark.parametrize("count", range(6))
def test_random_angles_give_orthonormal_filters_that_round_trip(count):
    lows, highs = lattice_filters(np.random.default_rng(count).uniform(-4, 4, (20, count)))
    for low, high in zip(lows, highs, strict=True):
        assert_allclose(
            np.correlate(low, low, "full")[2 * count + 1 :: 2], np.eye(count + 1)[0], atol=1e-14
        )
        assert_allclose([low.sum(), high.sum(), low @ high], [2**0.5, 0, 0], atol=1e-14)
        assert_allclose(lattice_filters(lattice_angles(low))[0], low, atol=1e-9)


@pytest.mark.parametrize("taps", [[1, 1], [2**0.5 / 3] * 3, [2**0.5 / 4] * 4, [np.nan, 1]])
def test_other_filters_have_no_angles(taps):
    with pytest.raises(InputError):
        lattice_angles(taps)


def test_coefficients_of_the_squares():
    squares = np.arange(1, 9) ** 2
    expected = [
        [
            -5.328577 - 18.948033j,
            47.259777 + 17.244797j,
            -0.723112 - 11.196152j,
            -15.752244 - 12.556456j,
        ],
        [-23.916075 + 46.321651j, -0.714240 - 19.763271j],
        [22.067506 + 9.710221j],
    ]
    real = dwt(squares, (1, 2))
    for ours, plain, theirs in zip(
        dualtree(squares, (1, 2)).details, real.details, expected, strict=True
    ):
        assert_allclose(ours, theirs, atol=1e-6)
        assert_allclose(plain, np.real(theirs), atol=1e-6)
    assert_allclose(real.lowpass, [72.124892], atol=1e-6)


def test_infinite_filters_at_an_eighth():
    names = ["butterworth3", "battle-lemarie1", "battle-lemarie2", "battle-lemarie3"]
    expected = [0.92426407 - 1.06568542j, 1.40437596, 1.30562551 - 0.54080779j, 1.41410399]
    assert_allclose([stage_of(name).response(8)[0, 1] for name in names], expected, atol=1e-8)


def test_kingsbury_taps():
    short, long = kingsbury_trees("kingsbury6")[0], kingsbury_trees("kingsbury14")[0]
    q6 = [0.03516384, 0, -0.08832942, 0.23389032, 0.76027237, 0.58751830, 0, -0.11430184, 0, 0]
    assert_allclose(short.later.taps[0], q6, atol=1e-8)
    assert_allclose(
        short.first.taps * 8 / 2**0.5, [[-1, 2, 6, 2, -1, 0], [0, 0, -2, 4, -2, 0]], atol=1e-12
    )
    assert_allclose(
        long.first.taps[[0, 1], [4, 5]], [0.85269867900889, 0.78848561640558], atol=1e-11
    )


@pytest.mark.parametrize(
    ("wavelet", "dual", "low", "high"),
    [
        ("haar", False, [-3.42, -3.11, -3.04, -3.02], [1.09, 2.51, 2.88, 2.98]),
        ("db3", False, [-7.43, -7.42, -7.42, -7.42], [-1.51, -1.30, -1.29, -1.29]),
        ("kingsbury14", True, [-23.19, -29.33, -28.56, -28.57], [-21.81, -18.96, -24.85, -24.15]),
        ("haar", True, [-9.80, -8.71, -8.47, -8.41], [-7.84, -3.75, -2.96, -2.78]),
        ("db3", True, [-18.83, -18.83, -18.82, -18.82], [-17.23, -13.10, -13.09, -13.08]),
        ("butterworth3", True, [-27.16, -27.09, -27.09, -27.09], [-26.08, -21.63, -21.58, -21.58]),
        ("butterworth11", True, [-92.81, -92.82, -92.87, -92.34], [-92.55, -87.78, -87.78, -87.50]),
        (
            "battle-lemarie1",
            True,
            [-22.35, -22.11, -22.09, -22.09],
            [-21.05, -16.75, -16.60, -16.59],
        ),
        (
            "battle-lemarie3",
            True,
            [-44.16, -44.14, -44.15, -44.15],
            [-43.55, -38.85, -38.83, -38.80],
        ),
    ],
)
def test_table_3_5(wavelet, dual, low, high):
    decibels = aliasing(wavelet, dual=dual, frequencies=4096 if wavelet == "kingsbury14" else 256)
    assert_allclose(decibels[:, 1:], [low, high], atol=0.006, rtol=0)
    if dual:
        assert decibels[:, 0].max() < -250
    else:
        assert_allclose(decibels[:, 0], {"haar": -4.77, "db3": -7.64}[wavelet], atol=0.006)


@pytest.mark.parametrize(
    ("wavelet", "form", "printed"),
    [
        ("haar", "decimated", [0.25, 0.25, 0.38, 0.69, 1.3, 2.7, 5.3]),
        ("db3", "decimated", [0.012, 0.041, 0.094, 0.18, 0.36, 0.61, 4.1]),
        ("kingsbury14", "dual-tree", [0, 6.3e-4, 5.3e-4, 4.2e-4, 1.0e-3, 9.2e-4, 4.0e-3]),
        ("haar", "dual-tree", [0, 0.041, 0.055, 0.096, 0.18, 0.32, 0.32]),
        ("db3", "dual-tree", [0, 2.7e-3, 4.4e-3, 7.8e-3, 0.015, 0.072, 0.064]),
        ("butterworth3", "dual-tree", [0, 4.3e-4, 7.5e-4, 1.4e-3, 2.7e-3, 8.4e-3, 0.014]),
        ("butterworth11", "dual-tree", [0, 3.5e-11, 7.0e-11, 1.1e-10, 1.6e-10, 7.3e-11, 1.1e-8]),
        ("battle-lemarie1", "dual-tree", [0, 1.7e-3, 2.9e-3, 5.3e-3, 0.011, 0.031, 0.037]),
        ("battle-lemarie2", "dual-tree", [0, 8.8e-5, 1.6e-4, 3.0e-4, 5.9e-4, 1.4e-3, 4.0e-3]),
        ("battle-lemarie3", "dual-tree", [0, 5.7e-6, 1.1e-5, 2.0e-5, 3.7e-5, 6.2e-5, 4.4e-4]),
        ("ideal", "dual-tree", [0] * 7),
    ],
)
def test_table_3_4(wavelet, form, printed):
    scatter = shift_scatter(np.repeat([0, 1], 128), wavelet, form=form)
    assert_allclose(scatter, [*printed, printed[-1]], rtol=0.04, atol=1e-25)
