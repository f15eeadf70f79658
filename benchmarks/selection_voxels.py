"""The protocol of the thesis's Tables 5.16 and 5.17 on our scans. Arguments choose the methods.

Two organs of one scan are told apart by 650 histogram features. 500 voxels of each train, and up
to 2,000 others test.
"""

import sys

import numpy as np
from common import case, show

from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.gathering import gather_examples
from dwsc.segmentation.training.method_learner import MethodLearner
from dwsc.segmentation.training.recipe import Mix
from dwsc.segmentation.training.sampling import Draw, sample
from dwsc.validation.methods import estimator_of
from dwsc.validation.search import support_of, tune

PAIRS = {
    "liver, spleen": ("abdomen", [5, 1]),
    "the two kidneys": ("abdomen", [2, 3]),
    "liver, spleen at 1 mm": ("liver-slab", [5, 1]),
}
METHODS = (
    "rlp",
    "svm",
    "fsv",
    "l2-l1",
    "l2-l0",
    "gaussian-svm",
    "chi2-svm",
    "ranking",
    "alignment",
)
TRAINING, TESTING = 500, 2000


def voxels_of(name, organs):
    """Features, classes, and which rows train."""
    settings = TrainingSettings(preset="thesis", classes=organs)
    examples = gather_examples([case(name)], settings)
    learner = MethodLearner(settings, examples.recipe)
    features = learner.fit_bins(examples, learner.offered(examples))
    size = 2 * (TRAINING + TESTING)
    draw = Draw("Sampling", Mix(classes=1), size, features.bank, features.at, (0, 1))
    histograms, y = sample(examples, draw)
    rng = np.random.default_rng(0)
    chosen = [rng.choice(np.flatnonzero(y == label), TRAINING, replace=False) for label in (0, 1)]
    return histograms.reshape(len(y), -1), y, np.isin(np.arange(len(y)), chosen)


def measure(method, X, y, trains):
    estimator = estimator_of(method, seed=0, kernel="chi2" if method == "alignment" else None)
    tuned = tune(estimator, X[trains], y[trains], tuning="thesis")
    error = np.mean(tuned.estimator.predict(tuned.scaling(X[~trains])) != y[~trains])
    return f"{support_of(tuned.estimator, tuned.scaling).sum()} / {100 * error:.1f}"


if __name__ == "__main__":
    sets = [voxels_of(*pair) for pair in PAIRS.values()]
    rows = [
        [method, *(measure(method, *voxels) for voxels in sets)]
        for method in sys.argv[1:] or METHODS
    ]
    show("Features / error %", ["method", *PAIRS], rows)
