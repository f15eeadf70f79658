"""Speed on one core, beside each peer. Arguments name the parts to run.

AEON_PYTHON and DTCWT_PYTHON are the interpreters of environments with `aeon`, and with `dtcwt` and
numpy 1.
"""

import json
import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pywt
from common import show
from signal_data import TEXTURES, shape_splits, splits, texture_rows
from signal_peers import best_time
from threadpoolctl import threadpool_limits

import dwsc
from dwsc.signals import WaveletHistogramClassifier, criterion_landscape
from dwsc.wavelets import band_energies, dualtree, lattice_filters
from dwsc.wavelets.lattice import angle_grid, equispaced

ONE_THREAD = dict.fromkeys(["OPENBLAS_NUM_THREADS", "OMP_NUM_THREADS", "NUMBA_NUM_THREADS"], "1")


@contextmanager
def peer(variable, task):
    """A function that hands arrays to the peer's process and gives its answer."""
    command = [
        os.environ.get(variable) or sys.exit(f"Set {variable}."),
        Path(__file__).with_name("signal_peers.py"),
        task,
    ]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        tempfile.TemporaryDirectory() as folder,
        subprocess.Popen(command, env=os.environ | ONE_THREAD, **pipes) as process,
    ):

        def ask(*arrays):
            np.savez(path := Path(folder, "input.npz"), *arrays)
            print(path, file=process.stdin, flush=True)
            return json.loads(process.stdout.readline())

        yield ask


def pywt_norms(rolled, wavelet):
    """Weighted l2 norms of nine levels.

    Rolling the signals by half a filter gives PyWavelets our phase.
    """
    norms = []
    for _ in range(9):
        rolled, detail = pywt.dwt(rolled, wavelet, "periodization")
        norms.append(np.einsum("ij,ij->i", detail, detail) / detail.shape[1])
    return np.sqrt(norms).T


def pywt_landscape(X, y):
    X = X - X.mean(axis=1, keepdims=True)
    rolled = np.roll(X / np.linalg.norm(X, axis=1, keepdims=True), -3, axis=1)
    values = []
    for low, high in zip(*lattice_filters(angle_grid([equispaced(128)] * 2)), strict=True):
        norms = pywt_norms(rolled, pywt.Wavelet(filter_bank=[low, high, low[::-1], high[::-1]]))
        values.append(np.linalg.norm(norms[y == 0].mean(axis=0) - norms[y == 1].mean(axis=0)))
    return np.reshape(values, (128, 128))


def transforms():
    X, y = texture_rows(["brick", "grass"], slice(32))
    many = np.random.default_rng(0).normal(size=(4096, 512))
    rolled = np.roll(many, -3, axis=1)
    rows = []
    for name, ours, theirs, repeats in [
        (
            "128 x 128 landscape, 64 signals",
            lambda: criterion_landscape(X, y).values,
            lambda: pywt_landscape(X, y),
            2,
        ),
        (
            "db3 band norms, 4,096 signals",
            lambda: band_energies(many, "db3"),
            lambda: pywt_norms(rolled, "db3"),
            15,
        ),
    ]:
        seconds, values = best_time(ours, 15)
        peer_seconds, expected = best_time(theirs, repeats)
        difference = float(abs(values - expected).max())
        rows.append([name, 1e3 * seconds, 1e3 * peer_seconds, peer_seconds / seconds, difference])
    headers = ["", "dwsc ms", "PyWavelets ms", "ratio", "largest difference"]
    show("Signals of length 512", headers, rows)


def dual_tree():
    image = TEXTURES["brick"]
    rows = []
    with peer("DTCWT_PYTHON", "dtcwt") as ask:
        for wavelet in ("kingsbury14", "db3"):
            seconds, _ = best_time(lambda wavelet=wavelet: dualtree(image, wavelet, 4, ndim=2), 15)
            peer_seconds = ask(image, 4)
            rows.append([wavelet, 1e3 * seconds, 1e3 * peer_seconds, peer_seconds / seconds])
    show(
        "2-D dual tree, 512 x 512, 4 levels",
        ["", "dwsc ms", "dtcwt ms (as kingsbury14)", "ratio"],
        rows,
    )


def histogram(X, y, X_test, y_test):
    seconds, predicted = best_time(
        lambda: WaveletHistogramClassifier().fit(X, y).predict(X_test), 1
    )
    return seconds, float(np.mean(predicted == y_test))


def classifier():
    against_minirocket(dict(splits()))


def shapes():
    against_minirocket(dict(shape_splits()))


def against_minirocket(sets):
    with peer("AEON_PYTHON", "minirocket") as minirocket:
        for method in (histogram, minirocket):  # neither is charged for compiling
            method(*next(iter(sets.values())))
        results = [[*histogram(*split), *minirocket(*split)] for split in sets.values()]
    table = np.array(results)[:, [1, 3, 0, 2]]  # both accuracies, then both times
    table = np.vstack([table, [*table[:, :2].mean(axis=0), *table[:, 2:].sum(axis=0)]])
    rows = [
        [name, *row, row[3] / row[2]]
        for name, row in zip([*sets, "all"], table.tolist(), strict=True)
    ]
    show(
        "Test accuracy, and seconds to fit and predict",
        ["", "dwsc", "MiniRocket", "dwsc s", "MiniRocket s", "ratio"],
        rows,
    )


PARTS = {part.__name__: part for part in (transforms, dual_tree, classifier, shapes)}

if __name__ == "__main__":
    with dwsc.Engine(workers=1), threadpool_limits(1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
