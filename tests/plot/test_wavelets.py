import numpy as np
import pytest
import pywt
from matplotlib.figure import Figure

from dwsc import plot
from dwsc.signals import adapt_wavelet, criterion_landscape

Y = np.tile(["<slow>", "fast"], 10)
X = np.cos(np.outer(np.where(Y == "fast", 2.0, 0.5), np.arange(64))) + np.random.default_rng(
    0
).normal(0, 0.3, (20, 64))


def test_the_drawn_wavelet_is_pywavelets_():
    functions, gains = plot.wavelet("db3", list(Figure().subplots(1, 2)))
    for line, expected in zip(functions.lines, pywt.Wavelet("db3").wavefun(7), strict=False):
        assert np.abs(line.get_ydata()).max() == pytest.approx(np.abs(expected).max(), rel=1e-6)
    np.testing.assert_allclose(sum(line.get_ydata() ** 2 for line in gains.lines), 2)


@pytest.mark.parametrize("n_angles", [1, 2])
def test_a_landscape_shows_every_point_of_a_search(n_angles):
    search = adapt_wavelet(X, Y, search="adaptive", polish="Nelder-Mead", n_angles=n_angles)
    values = criterion_landscape(X, Y, resolution=16, n_angles=n_angles)
    [dots] = plot.landscape(values, Figure().subplots(), search=search).collections
    np.testing.assert_array_equal(dots.get_offsets()[:, 0], search.points[:, 0])


@pytest.mark.parametrize("method", ["histogram", "thesis"])
def test_a_signal_report_has_its_picture_and_escapes_classes(run, tmp_path, method):
    np.savez(tmp_path / "signals.npz", X=X, y=Y)
    options = "--method", method, "--folds", 2, "--report", tmp_path / "report.html"
    run("signals", "train", tmp_path / "signals.npz", "-o", tmp_path / "model.dwsc", *options)
    page = (tmp_path / "report.html").read_text()
    assert "&lt;slow&gt;" in page
    assert page.count('src="data:image/png') == 1
