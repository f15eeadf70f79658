import numpy as np
import pytest
import pywt
from numpy.testing import assert_allclose

from dwsc import InputError
from dwsc.wavelets import band_energies, dualtree, dwt, idualtree, idwt
from dwsc.wavelets.energies import NORM_FORMS, BandNorms
from dwsc.wavelets.lattice import angle_grid
from dwsc.wavelets.polynomials import EnergyPolynomials
from dwsc.wavelets.transforms import FORMS

ORTHOGONAL = ["haar", "db10", (1, 2), (0.3, 1, 2, 3), "butterworth3", "battle-lemarie2", "ideal"]
SHAPES = [(2,), (8,), (151,), (1502,), (16, 32), (129, 255), (8, 16, 8), (5, 6, 7)]


def noise(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def energy(decomposition):
    return sum(
        (np.abs(band) ** 2).sum() for band in [decomposition.lowpass, *decomposition.details]
    )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("wavelet", ORTHOGONAL)
def test_real_transforms_invert(shape, wavelet):
    x = noise(2, *shape)
    for form in FORMS:
        assert_allclose(
            idwt(dwt(x, wavelet, ndim=len(shape), form=form)), x, atol=1e-11, strict=True
        )


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("wavelet", [*ORTHOGONAL, "kingsbury6", "kingsbury14"])
def test_dual_trees_invert(shape, wavelet):
    x = noise(*shape)
    assert_allclose(idualtree(dualtree(x, wavelet, ndim=len(shape))), x, atol=1e-10, strict=True)


@pytest.mark.parametrize("shape", [(96,), (16, 32), (8, 16, 8)])
@pytest.mark.parametrize("wavelet", ORTHOGONAL)
def test_energy_is_conserved(shape, wavelet):
    x, ndim = noise(*shape), len(shape)
    complex_bands = dualtree(x, wavelet, ndim=ndim)
    assert energy(dwt(x, wavelet, ndim=ndim)) == pytest.approx((x**2).sum())
    assert energy(dwt(x, wavelet, ndim=ndim, form="standard")) == pytest.approx((x**2).sum())
    assert energy(complex_bands) == pytest.approx(2**ndim * (x**2).sum())
    assert complex_bands.details[0].size * 2**ndim == x.size * [1, 6, 28][ndim - 1]


@pytest.mark.parametrize("shape", [(64,), (32, 48), (24, 24, 24)])
@pytest.mark.parametrize("name", ["haar", "db3", "coif1"])
def test_agreement_with_pywavelets(shape, name):
    x, ndim, lag, axes = (
        noise(*shape),
        len(shape),
        pywt.Wavelet(name).dec_len // 2,
        tuple(range(len(shape))),
    )
    lowpass, *levels = pywt.wavedecn(np.roll(x, -lag, axes), name, "periodization", level=2)
    ours = dwt(x, name, 2, ndim=ndim)
    assert_allclose(ours.lowpass, np.roll(lowpass, lag, axes), atol=1e-12)
    for level, bands in zip(ours.details, reversed(levels), strict=True):
        assert_allclose(
            level, np.squeeze([np.roll(bands[key], lag, axes) for key in sorted(bands)]), atol=1e-12
        )


def test_standard_and_undecimated_forms_agree_with_pywavelets():
    x = noise(32, 32)
    separable = pywt.fswavedecn(np.roll(x, -2, (0, 1)), "db2", "periodization", levels=2)
    assert_allclose(
        dwt(x, "db2", 2, ndim=2, form="standard").details[1], np.roll(separable[2, 1], 2, (0, 1))
    )
    stationary = pywt.swt(x, "db3", 3, trim_approx=True)[:0:-1]
    assert_allclose(
        band_energies(x, "db3", 3, form="undecimated", norm=1), np.abs(stationary).sum(axis=2).T
    )


@pytest.mark.parametrize("shape", [(8,), (151,), (384,), (12, 17)])
@pytest.mark.parametrize("wavelet", ["db10", (1, 2), "butterworth3"])
@pytest.mark.parametrize("form", ["decimated", "undecimated"])
def test_band_energies_are_the_norms_of_the_coefficients(shape, wavelet, form):
    x, ndim = 5 + noise(19, *shape), len(shape)
    levels = [level.reshape(19, -1) for level in dwt(x, wavelet, ndim=ndim, form=form).details]
    expected = {
        "weighted-l2": lambda d: np.sqrt((d**2).mean(axis=1)),
        "l2": lambda d: np.linalg.norm(d, axis=1),
    }
    for norm, take in (expected | {1.5: lambda d: np.linalg.norm(d, 1.5, axis=1)}).items():
        assert_allclose(
            band_energies(x, wavelet, ndim=ndim, form=form, norm=norm).T, [*map(take, levels)]
        )


def test_undecimated_energy_is_the_mean_over_shifts():
    x = noise(32)
    shifted = band_energies([np.roll(x, shift) for shift in range(32)], (1, 2), norm="l2") ** 2
    undecimated = band_energies(x, (1, 2), form="undecimated", norm="l2") ** 2
    assert_allclose(shifted.mean(axis=0), undecimated / 2 ** np.arange(1, 6))


@pytest.mark.parametrize("wavelet", ["battle-lemarie3", "kingsbury6", "kingsbury14"])
def test_complex_bands_tell_the_diagonals_apart(wavelet):
    rows, columns = np.indices((64, 64)) * 2 * np.pi * 6 / 64
    gratings = np.cos([rows + columns, rows - columns])
    norms = band_energies(gratings, wavelet, 3, ndim=2, form="dual-tree", pooled=False)[:, 16:]
    assert norms[0, 0] > 8 * norms[0, 1]
    assert norms[1, 1] > 8 * norms[1, 0]


@pytest.mark.parametrize("form", NORM_FORMS)
@pytest.mark.parametrize(
    ("shape", "levels", "count"), [((22,), 3, 2), ((8, 6), 2, 1), ((8,), 1, 3)]
)
def test_interpolated_norms_are_exact(form, shape, levels, count):
    x, norms, axes = noise(3, *shape), BandNorms(shape, levels, form), list(noise(count, 3))
    assert_allclose(
        EnergyPolynomials.fit(norms, x, count).norms_on(axes).swapaxes(0, 1),
        norms.of(x, angle_grid(axes)),
        atol=1e-11,
    )


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"wavelet": "bior2.2"}, "not an orthogonal"),
        ({"levels": 5}, "allow 1 to 4"),
        ({"ndim": 2}, "1 to 1"),
        ({"norm": "max"}, "weighted-l2"),
        ({"form": "packet"}, "dual-tree"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        band_energies(noise(16), **settings)
