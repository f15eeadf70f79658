"""Every public Python function on a small and a large input, beside its nearest peer.

Where no peer exists, the yardstick is reading the input. Arguments name the parts to run.
"""

import pickle
import shutil
import sys
import tempfile
import time
import warnings
from itertools import count
from pathlib import Path

import nibabel
import numpy as np
import pandas as pd
import pywt
import zarr
from common import DATA, case, generated_signals, repeated, show
from matplotlib.figure import Figure
from skimage.feature import multiscale_basic_features
from sklearn.feature_selection import RFE
from sklearn.linear_model import LogisticRegression, lars_path
from sklearn.metrics.pairwise import chi2_kernel
from sklearn.model_selection import GridSearchCV, cross_val_score
from sklearn.preprocessing import PolynomialFeatures, minmax_scale, scale
from sklearn.svm import SVC, LinearSVC, OneClassSVM

import dwsc
from dwsc import plot, selection, signals, svm, validation, wavelets


def seconds(call):
    """The best of three calls, or of fewer if they are long."""
    times = []
    while len(times) < 3 and sum(times) < 3:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def volumes(folder, large):
    scan, truth = (
        repeated(path, (2, 4, 4) if large else (1, 1, 1)).compute()
        for path in case("head-neck/train/54")
    )
    numbers = count()

    def new(ending):
        return folder / f"{next(numbers)}{ending}"

    dwsc.write_volume(scan, store := new(".zarr"))
    dwsc.write_volume(scan, file := new(".nii.gz"))
    stored = dwsc.open_volume(store)
    image = nibabel.Nifti1Image(scan.values.T, np.eye(4))
    read = "zarr reads", lambda: zarr.open(store)["0"][:]
    yield "open_volume, zarr", lambda: dwsc.open_volume(store).values, *read
    yield (
        "open_volume, .nii.gz",
        lambda: dwsc.open_volume(shutil.copy(file, new(".nii.gz"))).values,
        "nibabel",
        lambda: np.asarray(nibabel.load(shutil.copy(file, new(".nii.gz"))).dataobj),
    )
    yield (
        "write_volume, zarr",
        lambda: dwsc.write_volume(scan, new(".zarr")),
        "zarr",
        lambda: zarr.create_array(new(".zarr"), data=scan.values, chunks=(128,) * 3),
    )
    yield (
        "write_volume, .nii.gz",
        lambda: dwsc.write_volume(scan, new(".nii.gz")),
        "nibabel",
        lambda: nibabel.save(image, new(".nii.gz")),
    )
    model = dwsc.Segmenter(preset="quick").fit(
        [(stored[:128, :128, :128], truth[:128, :128, :128])]
    )
    yield (
        "Segmenter.fit, quick",
        lambda: dwsc.Segmenter(preset="quick").fit([(stored, truth)]),
        *read,
    )
    yield (
        "Segmenter.refit",
        lambda: pickle.loads(pickle.dumps(model)).refit([(stored, truth)]),
        *read,
    )
    yield "Segmenter.predict", lambda: model.predict(stored).values, *read
    yield "Segmenter.predict_proba", lambda: model.predict_proba(stored).max().compute(), *read
    yield "Segmenter.segment", lambda: model.segment(stored, new(".zarr")), *read
    labels = model.predict(stored).compute()
    yield "score", lambda: dwsc.score(labels, truth), *read
    crop = scan[:128, :128, :128] if large else scan[40:72, 32:96, 32:96]
    yield (
        "texture_features, of a crop",
        lambda: dwsc.texture_features(crop).max().compute(),
        "scikit-image",
        lambda: multiscale_basic_features(crop.values, sigma_min=1, sigma_max=8),
    )
    yield "plot.overlay", drawn(lambda axes: plot.overlay(stored, labels, axes=axes), 3), *EMPTY
    yield (
        "plot.errors",
        drawn(lambda axes: plot.errors(stored, labels, truth, axes=axes), 3),
        *EMPTY,
    )
    if not large:
        yield (
            "plot.selected_features",
            drawn(lambda axes: plot.selected_features(model, axes)),
            *EMPTY,
        )
        dwsc.save_model(model, saved := new(".dwsc"))
        with np.load(saved) as archive:
            arrays = [archive[name] for name in archive if name != "model.json"]
        yield (
            "save_model",
            lambda: dwsc.save_model(model, new(".dwsc")),
            "NumPy's archive",
            lambda: np.savez(new(".npz"), *arrays),
        )
        yield (
            "load_model",
            lambda: dwsc.load_model(saved),
            "NumPy's archive",
            lambda: dict(np.load(saved)),
        )


def tables(folder, large):
    table = pd.read_csv(DATA / f"tabular/{'madelon.csv.gz' if large else 'cleveland.csv'}")[:2000]
    X = scale(table.drop(columns="label").to_numpy(float))
    y = table["label"].to_numpy()
    few = X[:, :13]
    shares = minmax_scale(X)
    c = 100 / len(X)
    sparse_svm = "liblinear's l1-SVM", lambda: LinearSVC(penalty="l1", C=c).fit(X, y)
    kernel_svm = "libsvm", lambda: SVC().fit(X, y)
    grid = GridSearchCV(LinearSVC(penalty="l1"), {"C": np.logspace(-3, 0, 11)}, cv=2)
    yield "L2L1SVC", lambda: selection.L2L1SVC(100, 1).fit(X, y), *sparse_svm
    yield "L2L0SVC", lambda: selection.L2L0SVC(100, 1).fit(X, y), *sparse_svm
    yield (
        "L2L0SVC, choosing C and D",
        lambda: selection.L2L0SVC().fit(X, y),
        "11 l1-SVMs, twice",
        lambda: grid.fit(X, y),
    )
    yield (
        "L2L1SVC, logistic",
        lambda: selection.L2L1SVC(100, 1, loss="logistic").fit(X, y),
        "saga",
        lambda: LogisticRegression(C=c / 2, l1_ratio=0.5, solver="saga").fit(X, y),
    )
    yield "RLP", lambda: selection.RLP().fit(X, y), *sparse_svm
    yield "L1SVC", lambda: selection.L1SVC(0.02).fit(X, y), *sparse_svm
    yield "FSV", lambda: selection.FSV(0.05).fit(X, y), *sparse_svm
    yield (
        "QuadraticFSV, 13 features",
        lambda: selection.QuadraticFSV(0.05).fit(few, y),
        sparse_svm[0],
        lambda: LinearSVC(penalty="l1", C=c).fit(PolynomialFeatures().fit_transform(few), y),
    )
    lasso = "lars_path", lambda: lars_path(X, y.astype(float), method="lasso", max_iter=5000)
    yield "basis_pursuit_path", lambda: selection.basis_pursuit_path(X, y), *lasso
    yield "BasisPursuitClassifier", lambda: selection.BasisPursuitClassifier().fit(X, y), *lasso
    yield "AlignmentSelector", lambda: selection.AlignmentSelector(C=1).fit(X, y), *kernel_svm
    yield (
        "RankingSelector",
        lambda: selection.RankingSelector(5, kernel="gaussian").fit(X, y),
        "RFE",
        lambda: RFE(LinearSVC(C=c), n_features_to_select=5, step=0.1).fit(X, y),
    )
    yield "KernelSVC", lambda: svm.KernelSVC(1).fit(X, y), *kernel_svm
    yield (
        "KernelSVC, linear",
        lambda: svm.KernelSVC(c, kernel="linear").fit(X, y),
        "libsvm",
        lambda: SVC(C=c, kernel="linear").fit(X, y),
    )
    yield (
        "KernelSVC, chi2",
        lambda: svm.KernelSVC(1, kernel="chi2").fit(shares, y),
        "libsvm",
        lambda: SVC(kernel=chi2_kernel).fit(shares, y),
    )
    yield (
        "EnclosingBall",
        lambda: svm.EnclosingBall().fit(X),
        "libsvm",
        lambda: OneClassSVM().fit(X),
    )
    folds = "the grid in 3 folds", lambda: cross_val_score(grid, X, y, cv=3)
    yield (
        "cross_validate",
        lambda: validation.cross_validate(selection.L2L1SVC(C=100), X, y, folds=3),
        *folds,
    )
    yield (
        "TableClassifier",
        lambda: validation.TableClassifier(method="l2-l1", C=100, folds=3).fit(X, y),
        *folds,
    )
    path = selection.basis_pursuit_path(X, y)
    result = validation.cross_validate(selection.L2L1SVC(10), X, y, folds=2)
    yield "plot.pursuit_path", drawn(lambda axes: plot.pursuit_path(path, axes)), *EMPTY
    yield "plot.kernel_pca", drawn(lambda axes: plot.kernel_pca(X, y, axes=axes)), *EMPTY
    yield "plot.validation_grid", drawn(lambda axes: plot.validation_grid(result, axes)), *EMPTY
    yield (
        "plot.selection_frequency",
        drawn(lambda axes: plot.selection_frequency(result, axes=axes)),
        *EMPTY,
    )


def collections(folder, large):
    X, y = generated_signals(*((10_000, 1000) if large else (100, 200)))
    table = folder / f"{len(X)}.csv"
    numbers = count()
    np.savetxt(table, np.column_stack([y, X]), "%.5g", ",")
    read = "pandas reads", lambda: pd.read_csv(table, header=None)
    opened = dwsc.open_signals(table)
    model = signals.WaveletHistogramClassifier()
    yield "open_signals", lambda: dwsc.open_signals(table), *read
    yield (
        "write_signals",
        lambda: dwsc.write_signals(opened, folder / f"{len(X)}-{next(numbers)}.zarr"),
        "zarr",
        lambda: zarr.create_array(folder / f"{len(X)}-{next(numbers)}.zarr", data=opened.values),
    )
    yield "WaveletHistogramClassifier.fit", lambda: model.fit(X, y), *read
    yield "WaveletHistogramClassifier.predict", lambda: model.predict(X), *read
    yield "WaveletFeatures", lambda: signals.WaveletFeatures().fit_transform(X), *read
    yield "criterion_landscape", lambda: signals.criterion_landscape(X, y), *read
    yield "adapt_wavelet", lambda: signals.adapt_wavelet(X, y), *read
    some = slice(2000)
    yield (
        "select_wavelets, of 2,000",
        lambda: signals.select_wavelets(X[some], y[some], sparsity=0.3),
        *read,
    )
    yield (
        "AdaptiveWaveletSVC, of 2,000",
        lambda: signals.AdaptiveWaveletSVC().fit(X[some], y[some]),
        *read,
    )
    if not large:
        landscape = signals.criterion_landscape(X, y)
        yield "plot.landscape", drawn(lambda axes: plot.landscape(landscape, axes)), *EMPTY
        yield "plot.bands", drawn(lambda axes: plot.bands(model, axes)), *EMPTY
        yield "plot.wavelet", drawn(lambda axes: plot.wavelet("db3", axes), 2), *EMPTY


def transforms_of(x, ndim):
    options = {"mode": "periodization", "axes": range(-ndim, 0)}
    ours, dual = (
        transform(x, "db3", 3, ndim=ndim) for transform in (wavelets.dwt, wavelets.dualtree)
    )
    theirs = pywt.wavedecn(x, "db3", level=3, **options)
    forward = "PyWavelets", lambda: pywt.wavedecn(x, "db3", level=3, **options)
    back = "PyWavelets", lambda: pywt.waverecn(theirs, "db3", **options)
    yield f"dwt, {ndim}-D", lambda: wavelets.dwt(x, "db3", 3, ndim=ndim), *forward
    yield f"idwt, {ndim}-D", lambda: wavelets.idwt(ours), *back
    yield (
        f"band_energies, {ndim}-D",
        lambda: wavelets.band_energies(x, "db3", 3, ndim=ndim),
        *forward,
    )
    yield (
        f"dualtree, {ndim}-D",
        lambda: wavelets.dualtree(x, "db3", 3, ndim=ndim),
        *each_tree(ndim, *forward),
    )
    yield f"idualtree, {ndim}-D", lambda: wavelets.idualtree(dual), *each_tree(ndim, *back)


def transforms(folder, large):
    rng = np.random.default_rng(0)
    yield from transforms_of(rng.normal(size=(4096, 2048) if large else 256), 1)
    yield from transforms_of(rng.normal(size=[192 if large else 32] * 3), 3)
    signal = rng.normal(size=2048 if large else 256)
    angles = rng.random((100_000 if large else 1, 2))
    shifts = np.array([np.roll(signal, shift) for shift in range(len(signal))])
    yield (
        "shift_scatter",
        lambda: wavelets.shift_scatter(signal, "db3", 3),
        *each_tree(1, "PyWavelets", lambda: pywt.wavedec(shifts, "db3", "periodization", 3)),
    )
    yield (
        "lattice_filters",
        lambda: wavelets.lattice_filters(angles),
        "their sines",
        lambda: np.sin(angles),
    )
    lowpass = pywt.Wavelet("db6" if large else "db2").rec_lo
    yield (
        "lattice_angles",
        lambda: wavelets.lattice_angles(lowpass),
        "the taps' roots",
        lambda: np.roots(lowpass),
    )
    yield (
        "aliasing",
        lambda: wavelets.aliasing("db3", frequencies=len(signal)),
        "PyWavelets' wavefun",
        lambda: pywt.Wavelet("db3").wavefun(8),
    )


def each_tree(ndim, name, call):
    return f"{name}, once a tree", lambda: [call() for _ in range(2**ndim)]


def drawn(draw, columns=1):
    def render():
        figure = Figure()
        axes = figure.subplots(1, columns)
        draw(list(axes) if columns > 1 else axes)
        figure.draw_without_rendering()

    return render


EMPTY = "empty axes", drawn(lambda axes: None)
PARTS = {part.__name__: part for part in (volumes, tables, collections, transforms)}

if __name__ == "__main__":
    warnings.simplefilter("ignore")
    for part in sys.argv[1:] or PARTS:
        rows = {}
        for large in (False, True):
            with tempfile.TemporaryDirectory() as scratch:
                for name, ours, yardstick, theirs in PARTS[part](Path(scratch), large):
                    taken = seconds(ours)
                    rows.setdefault(name, [name, yardstick]).extend(
                        [taken, taken / seconds(theirs)]
                    )
        headers = ["", "beside", "small (s)", "ratio", "large (s)", "ratio"]
        show(part, headers, [[*row, None, None][:6] for row in rows.values()])
