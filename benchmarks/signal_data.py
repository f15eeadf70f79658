"""The signal sets and textures that the benchmarks share."""

import numpy as np
from common import DATA
from skimage import data

import dwsc

SIGNALS = DATA / "signals"
TEXTURES = {name: getattr(data, name)().astype(float) for name in ("brick", "grass", "gravel")}


def load(path):
    signals = dwsc.open_signals(path)
    return signals.values[:, 0], signals.labels


def splits():
    """Each set's name, and its (X_train, y_train, X_test, y_test).

    These are the archive's splits, and Bonn's even rows against its odd ones.
    """
    for folder in sorted((SIGNALS / "ucr").iterdir()):
        train = load(next(folder.glob("*_TRAIN*")))
        test = load(next(folder.glob("*_TEST*")))
        yield folder.name, (*train, *test)
    X, y = load(SIGNALS / "BonnEEG.tsv.gz")
    yield "BonnEEG", (X[::2], y[::2], X[1::2], y[1::2])


def shape_splits():
    """Likewise, the eight UCR sets whose classes differ in shape more than in spectrum."""
    for train in sorted((SIGNALS / "more").glob("*_train.npz")):
        name = train.name.removesuffix("_train.npz")
        yield name, (*load(train), *load(train.with_name(f"{name}_test.npz")))


def by_class(arrays):
    sizes = [len(array) for array in arrays]
    return np.concatenate(arrays), np.repeat(np.arange(len(arrays)), sizes)


def texture_rows(names, rows):
    return by_class([TEXTURES[name][rows] for name in names])
