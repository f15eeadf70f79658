import numpy as np
import pytest
from numpy.testing import assert_allclose
from skimage import data as textures

from dwsc import Engine, InputError
from dwsc.signals import WaveletFeatures, adapt_wavelet, criterion_landscape, select_wavelets
from dwsc.signals.settings import CRITERIA
from dwsc.signals.thesis.criteria import (
    FROM_SUMS,
    ClassSums,
    kernel_criterion,
    kernel_width,
    squared_radius,
)
from dwsc.signals.thesis.refinement import refine_grid
from dwsc.wavelets import band_energies


def judged(name, features, y, sigma=None, C=1.0):
    if name not in FROM_SUMS:
        return kernel_criterion(name, features, y, sigma, C)
    sums = ClassSums.of(features.T[:, None], y, y.max() + 1)
    return (sums.fisher() if name == "fisher" else sums.centre_distance())[0]


def test_criteria_of_five_points():
    points, y = np.array([[0.0, 0], [1, 0], [0, 1], [2, 2], [3, 1]]), np.array([1, 1, 1, 0, 0])
    names = [
        "radius-margin",
        "margin",
        "alignment",
        "centre-distance",
        "fisher",
        "soft-radius-margin",
    ]
    expected = [0.411131, 0.555868, 0.627472, 2.460804, 3.114286, 1.430436]
    assert_allclose([judged(name, points, y, 1, 0.5) for name in names], expected, atol=1e-6)
    assert squared_radius(
        np.exp(-((points[:, None] - points) ** 2).sum(axis=2) / 2)
    ) == pytest.approx(0.635174, abs=1e-6)
    assert kernel_width(points) ** 2 == pytest.approx(2.4)


def test_equal_signals_of_opposite_classes_have_no_margin():
    points, y = np.array([[0.0], [0], [1]]), np.array([0, 1, 1])
    assert (judged("margin", points, y), judged("radius-margin", points, y)) == (0, np.inf)


@pytest.mark.parametrize(
    ("pair", "haar", "top", "place", "searches"),
    [
        (("brick", "grass"), 0.056384, 0.109768, (48, 13), [(0.108132, 438), (0.110104, 844)]),
        (("brick", "gravel"), 0.053311, 0.113448, (49, 11), [(0.113083, 344), (0.113582, 646)]),
        (("grass", "gravel"), 0.071163, 0.097129, (35, 59), [(0.097197, 830), (0.097197, 1854)]),
    ],
)
def test_texture_rows(pair, haar, top, place, searches):
    X, y = np.vstack([getattr(textures, name)()[:32] for name in pair]), np.repeat([0, 1], 32)
    landscape = criterion_landscape(X, y)
    assert_allclose(
        [landscape[0, 0], landscape.max(), landscape[place]], [haar, top, top], atol=1e-6
    )
    assert_allclose(adapt_wavelet(X, y).angles, np.array(place) * np.pi / 128)
    assert adapt_wavelet(X, y, polish="Nelder-Mead").value > top + 1e-6

    X = X - X.mean(axis=1, keepdims=True)
    X /= np.linalg.norm(X, axis=1, keepdims=True)

    def distances(points):
        return np.array(
            [np.linalg.norm((1 - 2 * y) @ band_energies(X, angles)) / 32 for angles in points]
        )

    for tolerance, (value, evaluations) in zip((4, 1), searches, strict=True):
        found = refine_grid(distances, 2, tol_value=tolerance, follow_best=False)
        assert (found.value, found.evaluations) == (pytest.approx(value, abs=1e-6), evaluations)


def test_following_the_best_point_leaves_a_corner():
    def bump(points):
        return np.cos(2 * points - 0.06).sum(axis=1)

    stuck = refine_grid(bump, 2, follow_best=False)
    assert (stuck.value, stuck.evaluations) == (pytest.approx(1.996401, abs=1e-6), 256)
    following = refine_grid(bump, 2)
    assert (following.value, following.evaluations) == (pytest.approx(1.999998, abs=1e-6), 484)
    assert_allclose(refine_grid(bump, 3, start=8).angles, 0.03, atol=0.005)
    assert refine_grid(lambda points: np.zeros(len(points)), 2).evaluations == 256


@pytest.mark.parametrize("criterion", CRITERIA)
@pytest.mark.parametrize("settings", [{}, {"norm": "l1"}, {"form": "undecimated"}])
def test_landscapes_equal_the_criterion_of_the_features(tones, criterion, settings):
    X, y = tones(15, 2 * 22, (0.05, 0.1, 0.2))
    X = X.reshape(15, 2, 22)
    landscape = criterion_landscape(X, y, criterion, 10, levels=2, **settings)
    for place in [(0, 0), (3, 8), (9, 1)]:
        features = WaveletFeatures(
            np.array(place) * np.pi / 10, levels=2, **settings
        ).fit_transform(X)
        assert landscape[place] == pytest.approx(judged(criterion, features, y), rel=1e-5)


def test_batches_and_workers_do_not_show(tones):
    X, y = tones(4500, 16)
    landscape = criterion_landscape(X, y, "fisher", 32, n_angles=1)
    with Engine(workers=2):
        assert criterion_landscape(X, y, "fisher", 32, n_angles=1).identical(landscape)
    assert landscape[5] == pytest.approx(
        judged("fisher", WaveletFeatures([5 * np.pi / 32]).fit_transform(X), y)
    )


@pytest.mark.parametrize(("criterion", "sign"), [("centre-distance", 1), ("radius-margin", -1)])
def test_searches_agree_with_the_landscape(tones, criterion, sign):
    X, y = tones(12, 32)
    best = adapt_wavelet(X, y, criterion, resolution=32).value
    assert (
        sign * adapt_wavelet(X, y, criterion, search="adaptive").value > sign * best - 0.02 * best
    )


def test_longer_filters_are_no_worse(tones):
    X, y = tones(12, 32)
    assert adapt_wavelet(X, y, n_angles=3).value >= 0.99 * adapt_wavelet(X, y, n_angles=1).value


def test_grouped_fsv_keeps_few_wavelets_that_suffice(tones):
    from sklearn.linear_model import LogisticRegression

    (X, y), (new, truth) = tones(40, 64), tones(40, 64, seed=1)
    chosen = select_wavelets(X, y, resolution=4, sparsity=0.3)
    assert 1 <= len(chosen) <= 2
    old, new = (
        np.hstack([band_energies(signals, angles) for angles in chosen]) for signals in (X, new)
    )
    assert LogisticRegression().fit(old, y).score(new, truth) == 1


def test_limits_are_refused_at_once(tones):
    with pytest.raises(InputError, match="Lower `resolution`"):
        criterion_landscape(*tones(), n_angles=4)
    with pytest.raises(InputError, match="centre-distance"):
        criterion_landscape(*tones(2001, 8), "margin")
