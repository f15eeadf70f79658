import os
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from sklearn.kernel_approximation import Nystroem
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import Ridge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import dwsc
from dwsc import Engine, InputError
from dwsc.signals import AdaptiveWaveletSVC, WaveletFeatures, WaveletHistogramClassifier
from dwsc.signals.histograms import learning
from dwsc.signals.histograms.bands import DIRECTIONS, Band
from dwsc.signals.histograms.features import PRIOR
from dwsc.signals.histograms.filtering import Program
from dwsc.signals.memory import run_within_limit

BOTH = pytest.mark.parametrize("kind", [WaveletHistogramClassifier, AdaptiveWaveletSVC])


@pytest.mark.parametrize(
    "estimator",
    [WaveletFeatures(), AdaptiveWaveletSVC(resolution=8, C=10), WaveletHistogramClassifier()],
    ids=type,
)
def test_scikit_learn_checks(estimator):
    results = check_estimator(estimator, on_fail=None, on_skip=None)
    assert not [
        (result["check_name"], result["exception"])
        for result in results
        if result["status"] == "failed"
    ]


def plain_band(signal, chain):
    """By padding and slicing, with each filter centred on its energy."""
    values = np.atleast_2d(signal)
    for step in chain:
        taps = np.array(step.taps[::-1])
        height, width = values.shape
        dy, dx = DIRECTIONS[step.direction]
        reach = len(taps) * step.dilation
        wide = np.pad(values, reach, "symmetric")
        lag = int(np.average(range(len(taps)), weights=taps**2) * step.dilation + 1e-6)
        moves = np.arange(len(taps)) * step.dilation - lag
        values = sum(
            tap * wide[reach + m * dy :][:height, reach + m * dx :][:, :width]
            for tap, m in zip(taps, moves, strict=True)
        )
        values = np.abs(values) if step.modulus else values
    return values.ravel()


@pytest.mark.parametrize("shape", [(3,), (151,), (13, 18)])
def test_features_equal_a_plain_statement_of_them(shape):
    X = np.random.default_rng(0).normal(5, 2, (19, *shape))
    features = WaveletHistogramClassifier().fit(X, np.arange(19) % 2).model_.features
    ours = features(X[:, None], np.full(19, shape[-1])).reshape(-1, *PRIOR.shape, 19)[..., 17]
    for row, edges, floor, found in zip(
        features.bands, features.edges, features.floors, ours, strict=True
    ):
        band = plain_band(
            (X[17] - features.centres) / features.spreads,
            Band(*row).chain(features.lowpasses, len(shape)),
        )
        thirds = np.split(band, [band.size // 3, 2 * band.size // 3])
        for values, statistics in zip([band, *thirds], found, strict=True):
            energy = np.mean(values**2) + floor
            shapes = (
                np.log(energy),
                np.abs(values).mean() / energy**0.5,
                np.arcsinh(np.mean(values**3) / energy**1.5),
            )
            assert_allclose(
                statistics[:11], [*(values[:, None] > edges).mean(axis=0), *shapes], atol=2e-3
            )
        assert found[0, 11] == pytest.approx(
            np.log((np.diff(band) ** 2).sum() / band.size / np.exp(found[0, 8]) + 1e-5), abs=0.01
        )
        assert found[0, 12] == pytest.approx(np.diff(band > 1e-5).sum() / band.size, abs=1e-6)


def test_a_repeated_wavelet_gives_repeated_bands(tones):
    chain = Band(0, 2, 0, 1).chain([np.full(2, 0.5**0.5)], 1)
    first, second = Program.of([chain, chain]).responses(tones()[0], np.arange(96))
    assert_array_equal(first, second)
    assert_allclose(second[:, 0], plain_band(tones()[0][0], chain), atol=1e-6)


@BOTH
@pytest.mark.parametrize("length", [8, 151, 1502])
def test_three_classes_of_any_length_are_learned_and_saved(tones, kind, length, tmp_path):
    (X, y), (new, truth) = (tones(45, length, (0.02, 0.18, 0.4), seed) for seed in range(2))
    names = np.array(["slow", "middling", "fast"])
    model = kind(levels=3).fit(X, names[y])
    assert model.score(new, names[truth]) > (0.95 if length > 8 else 0.8)
    dwsc.save_model(model, tmp_path / "m.dwsc")
    assert_array_equal(
        dwsc.load_model(tmp_path / "m.dwsc").decision_function(new), model.decision_function(new)
    )


@BOTH
def test_texture_patches(kind):
    rng, y = np.random.default_rng(0), np.arange(40) % 2
    X = np.array([ndimage.gaussian_filter(rng.normal(size=(16, 20)), 0.5 + label) for label in y])
    model = kind(levels=2).fit(X[:20], y[:20])
    assert model.shape_ == (16, 20)
    assert model.score(X[20:], y[20:]) == 1


def test_amplitude_is_information_and_units_are_not(tones):
    X, y = tones(60, frequencies=(0.1, 0.1))
    X *= 1 + y[:, None] / 2
    for scale, offset in [(1, 0), (1e-9, 0), (1e20, 0), (1, 1e9)]:
        moved = X * scale + offset
        assert WaveletHistogramClassifier().fit(moved[:30], y[:30]).score(moved[30:], y[30:]) == 1


def test_the_channel_and_band_that_matter_are_named():
    rng, y = np.random.default_rng(0), np.arange(60) % 2
    X = rng.normal(size=(60, 3, 256))
    X[y == 1, 1] += np.sin(2 * np.pi * (11 / 128 * np.arange(256) + rng.random((30, 1))))
    importances = WaveletHistogramClassifier().fit(X, y).band_importances(rate=128)
    assert [importances[0][key] for key in ("channel", "low_hz", "high_hz")] == [2, 8, 16]
    assert sum(band["share"] for band in importances) == pytest.approx(1, abs=1e-4)


def bumps(count, seed):
    """A random walk, with a small bump whose class is its place within the middle third."""
    rng, y = np.random.default_rng(seed), np.arange(count) % 2
    bump = np.exp(-((np.arange(120) - 56 - 8 * y[:, None]) ** 2) / 8)
    return rng.normal(size=(count, 120)).cumsum(axis=1) + 5 * bump, y


def test_classes_that_differ_only_in_timing_are_told_apart_by_waveforms(tmp_path):
    model = WaveletHistogramClassifier().fit(*bumps(100, 0))
    assert model.score(*bumps(200, 1)) > 0.9
    assert model.describe()["waveform_share"] > 0.5
    histograms_only = WaveletHistogramClassifier(max_features=10**5).fit(*bumps(100, 0))
    assert histograms_only.score(*bumps(200, 1)) < 0.75
    dwsc.save_model(model, tmp_path / "m.dwsc")
    X, _ = bumps(9, 2)
    assert_array_equal(
        dwsc.load_model(tmp_path / "m.dwsc").predict_proba(X), model.predict_proba(X)
    )


def test_waveforms_survive_streaming(monkeypatch):
    monkeypatch.setattr(learning, "MOST_IN_MEMORY", 150)
    model = WaveletHistogramClassifier().fit(*bumps(400, 0))
    assert model.score(*bumps(200, 1)) > 0.95


def test_in_memory_the_scores_are_those_of_kernel_ridge_regression():
    (X, y), (new, _) = bumps(80, 0), bumps(10, 1)
    model = WaveletHistogramClassifier().fit(X, y)
    inputs = model.model_.inputs(np.r_[X, new][:, None], np.full(90, 120)).T.astype(float)
    kernel = inputs @ inputs.T + rbf_kernel(inputs @ model.model_.gaussian.directions, gamma=0.5)
    oracle = KernelRidge(model.model_.penalty, kernel="precomputed")
    oracle.fit(kernel[:80, :80] + 10, 2 * y - 1)
    assert_allclose(model.decision_function(new), oracle.predict(kernel[80:, :80] + 10), atol=2e-3)


def test_a_memory_limit_runs_fewer_tasks_at_once_or_is_refused(tones):
    X, y = tones()
    expected = WaveletHistogramClassifier().fit(X, y).decision_function(X)
    with Engine(workers=4, memory_limit="560MB", progress=lambda *step: steps.append(step)):
        steps = []
        assert list(run_within_limit("Negating", np.negative, range(5))) == [0, -1, -2, -3, -4]
        assert max(total for *_, total in steps) == 2
        assert_array_equal(WaveletHistogramClassifier().fit(X, y).decision_function(X), expected)
    with Engine(memory_limit="350MB"), pytest.raises(InputError, match="Raise `memory_limit`"):
        WaveletHistogramClassifier().fit(X, y)


def test_selection_leaves_few_features_and_bands(tones):
    model = WaveletHistogramClassifier(max_features=12).fit(
        *tones(60, frequencies=(0.03, 0.1, 0.3))
    )
    assert len(model.model_.features.bands) <= len(model.model_.used) <= 12
    assert model.score(*tones(60, frequencies=(0.03, 0.1, 0.3), seed=1)) > 0.95


def test_streaming_solves_the_ridge_problem_of_all_signals(tones, monkeypatch):
    monkeypatch.setattr(learning, "MOST_IN_MEMORY", 200)
    monkeypatch.setattr(learning, "_STREAMED_FEATURES", 64)
    X, y = tones(4500, 16, (0.1, 0.12))
    X, y = X[np.argsort(y)], np.sort(y)
    model = WaveletHistogramClassifier().fit(X, y)
    inputs = model.model_.inputs(X[:, None], np.full(len(X), 16)).T
    gaussian = model.model_.gaussian
    nystroem = Nystroem(gamma=0.5, n_components=len(gaussian.landmarks)).fit(gaussian.landmarks)
    features = np.c_[inputs, nystroem.transform(inputs @ gaussian.directions), np.ones(len(X))]
    oracle = Ridge(model.model_.penalty, fit_intercept=False).fit(features, 2 * y - 1)
    assert inputs.shape[1] <= 64
    assert_allclose(model.decision_function(X), oracle.predict(features), atol=5e-3)
    with Engine(workers=2):
        assert_array_equal(
            WaveletHistogramClassifier().fit(X, y).decision_function(X), model.decision_function(X)
        )


def test_ragged_signals_are_measured_at_their_own_length(tones):
    X, y = tones(40, 200)
    ragged = [signal[: 60 + 3 * place] for place, signal in enumerate(X)]
    model = WaveletHistogramClassifier().fit(ragged, y)
    assert_allclose(
        model.decision_function(ragged)[5], model.decision_function([ragged[5]])[0], atol=1e-5
    )
    assert model.score(*tones(20, 333, seed=1)) == 1
    with pytest.raises(InputError, match=r"record 1 ends .* after 60 of 177 samples"):
        AdaptiveWaveletSVC().fit(ragged, y)


@BOTH
def test_awkward_signals_get_a_result_or_a_reason(tones, kind):
    X, y = tones()
    X[:2] = 0.1
    model = kind(levels=3).fit(X, y)
    assert np.isfinite(model.decision_function(np.array([np.zeros(96), np.full(96, 1e30)]))).all()
    assert np.isfinite(
        kind(levels=3).fit(np.ones((8, 16)), y[:8]).decision_function(X[:, :16])
    ).all()
    with pytest.raises(ValueError, match="expecting 96"):
        model.predict(X[:, :90])
    for place, value, message in [
        (10, np.nan, "record 4 .* sample 11"),
        (95, np.inf, "sample 96"),
        (95, np.nan, "after 95 of 96"),
    ]:
        spoiled = X.copy()
        spoiled[3, place] = value
        with pytest.raises(InputError, match=message):
            model.predict(spoiled)


def test_a_parallel_grid_search_equals_a_serial_one(tones):
    from joblib import parallel_config

    searches = [
        GridSearchCV(
            WaveletHistogramClassifier(),
            {"adapted": [0, 1]},
            cv=2,
            n_jobs=jobs,
            scoring="neg_log_loss",
        )
        for jobs in (1, 2)
    ]
    with parallel_config("threading"):
        assert_array_equal(
            *(search.fit(*tones()).cv_results_["mean_test_score"] for search in searches)
        )


def test_no_kernel_reaches_outside_its_arrays():
    code = """
import numpy as np
from dwsc.signals import WaveletHistogramClassifier, criterion_landscape
from dwsc.wavelets import band_energies, dualtree, dwt, idualtree, idwt

rng = np.random.default_rng(0)
for shape in [(2, 2), (17, 3), (16, 5), (33, 151), (3, 1030), (5, 2, 3), (18, 9, 13)]:
    X = rng.normal(size=shape)
    y = np.arange(len(X)) % 2
    ndim = X.ndim - 1
    for levels in (None, 7):
        WaveletHistogramClassifier(levels=levels, ndim=ndim).fit(X, y).predict(X[:1])
    criterion_landscape(X, y, n_angles=1, ndim=ndim)
    for wavelet in ("haar", "db10"):
        band_energies(X, wavelet, ndim=ndim)
        idualtree(dualtree(X, wavelet, ndim=ndim))
        for form in ("decimated", "undecimated", "standard"):
            idwt(dwt(X, wavelet, ndim=ndim, form=form))
"""
    checked = os.environ | {"NUMBA_BOUNDSCHECK": "1"}
    done = subprocess.run([sys.executable, "-c", code], env=checked, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
