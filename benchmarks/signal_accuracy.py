"""The thesis's experiments on shifts, rotations and adaptation, repeated on public data.

Arguments name the parts to run.
"""

import itertools
import sys

import numpy as np
from common import show
from scipy import ndimage
from signal_data import SIGNALS, TEXTURES, by_class, load, texture_rows
from sklearn.model_selection import LeaveOneOut, cross_val_predict

import dwsc
from dwsc.signals import AdaptiveWaveletSVC, WaveletHistogramClassifier

PAIRS = list(itertools.combinations(TEXTURES, 2))
REAL = [
    (form, wavelet)
    for form in ("decimated", "undecimated")
    for wavelet in ("haar", "db3", "adapted")
]
KINGSBURY = [("dual-tree", "kingsbury6"), ("dual-tree", "kingsbury14")]
SPECTRAL = [
    ("dual-tree", name)
    for name in ("haar", "db3", "butterworth3", "butterworth11", "battle-lemarie3", "ideal")
]


def models(choices, **settings):
    thesis = {
        f"{form} {wavelet}": AdaptiveWaveletSVC(wavelet, form=form, **settings)
        for form, wavelet in choices
    }
    return thesis | {"histogram classifier": WaveletHistogramClassifier()}


def error(model, X, y):
    return float(100 * np.mean(model.predict(X) != y))


def shifted(X, y, count=32):
    """Every signal at `count` cyclic shifts, drawn without repeats."""
    shifts = np.random.default_rng(0).permutation(X.shape[1])[:count]
    return np.concatenate([np.roll(X, shift, axis=1) for shift in shifts]), np.tile(y, count)


def shifts():
    problems = {
        "brick/grass": (
            texture_rows(PAIRS[0], slice(32)),
            texture_rows(PAIRS[0], slice(32, None, 4)),
        ),
        "ECG200": [load(SIGNALS / f"ucr/ECG200/ECG200_{part}.tsv") for part in ("TRAIN", "TEST")],
    }
    rows = []
    for name, model in models(REAL + KINGSBURY + SPECTRAL, C=np.inf).items():
        rows.append([name])
        for train, test in problems.values():
            model.fit(*train)
            rows[-1] += [
                error(model, *signals) for signals in (test, shifted(*train), shifted(*test))
            ]
    headers = [column for name in problems for column in (name, "train shifted", "test shifted")]
    show("Error % under cyclic shifts, hard margin (thesis 3.9)", ["", *headers], rows)


def patches(image):
    return image.reshape(-1, 64, image.shape[1] // 64, 64).swapaxes(1, 2).reshape(-1, 64, 64)


def rotated(image):
    """The central patch, turned in steps of 15 degrees."""
    centre = image[192:320, 192:320]
    turned = [ndimage.rotate(centre, angle, reshape=False) for angle in range(0, 360, 15)]
    return np.array(turned)[:, 32:96, 32:96]


def rotations():
    turned = {name: rotated(image) for name, image in TEXTURES.items()}
    rows = []
    for name, model in models(REAL + KINGSBURY + SPECTRAL[1:3], C=np.inf).items():
        errors = []
        for pair in PAIRS:
            model.fit(*by_class([patches(TEXTURES[texture][:64]) for texture in pair]))
            upright = by_class([patches(TEXTURES[texture][64:]) for texture in pair])
            oblique = by_class([turned[texture] for texture in pair])
            errors.append([error(model, *upright), error(model, *oblique)])
        rows.append([name, *np.mean(errors, axis=0).tolist()])
    title = "Error % on 64 x 64 patches, mean of three pairs of textures (thesis 3.5.2)"
    show(title, ["", "upright", "rotated"], rows)


def adaptation():
    gait, ages = load(SIGNALS / "gait_young_middle_384.tsv")
    shallow = {
        f"{name}, 4 levels": model
        for name, model in models(REAL[:3], levels=4).items()
        if "decimated" in name
    }
    fisher = {"decimated adapted by Fisher ratio": AdaptiveWaveletSVC(criterion="fisher")}
    rows = []
    for name, model in (shallow | fisher | models(REAL)).items():
        predicted = cross_val_predict(model, gait, ages, cv=LeaveOneOut())
        row = [name, float(100 * np.mean(predicted != ages))]
        for pair in PAIRS:
            model.fit(*texture_rows(pair, slice(32)))
            row.append(error(model, *texture_rows(pair, slice(32, None))))
        rows.append(row)
    title = "Error %: gait, leaving one out; texture rows, trained on the first 32"
    show(title, ["", "gait", *map("/".join, PAIRS)], rows)


PARTS = {part.__name__: part for part in (shifts, rotations, adaptation)}

if __name__ == "__main__":
    with dwsc.Engine(workers=1):
        for part in sys.argv[1:] or PARTS:
            PARTS[part]()
