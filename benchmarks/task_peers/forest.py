"""A random forest on smoothed grey values, edges and curvatures, as ilastik has it."""

import numpy as np
from peers import UNKNOWN
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

#: Uniform voxels keep the classes' shares. The others show borders and small classes.
UNIFORM_VOXELS = 40_000
BORDER_VOXELS = 20_000
VOXELS_A_CLASS = 2000


def features(image):
    by_channel = [
        multiscale_basic_features(channel, sigma_min=0.5, sigma_max=8, workers=1)
        for channel in image
    ]
    return np.concatenate(by_channel, axis=-1).reshape(image[0].size, -1)


def sample(classes, scans, rng):
    """The flat indices of one piece's share of the training voxels."""
    is_border = ndimage.maximum_filter(classes > 0, 9) & (classes == 0)
    pools = [(classes != UNKNOWN, UNIFORM_VOXELS), (is_border, BORDER_VOXELS)]
    pools += [(classes == number, VOXELS_A_CLASS) for number in range(1, len(scans.values))]
    drawn = [
        rng.permutation(np.flatnonzero(pool))[: size // len(scans.pieces)] for pool, size in pools
    ]
    return np.unique(np.concatenate(drawn))


def fit(scans, seed):
    rng = np.random.default_rng(seed)
    rows = []
    targets = []
    for image, classes in scans.pieces:
        chosen = sample(classes, scans, rng)
        rows.append(features(image)[chosen])
        targets.append(classes.ravel()[chosen])
    forest = RandomForestClassifier(50, max_depth=16, max_samples=0.5, random_state=seed)
    forest.fit(np.concatenate(rows), np.concatenate(targets))

    def probabilities(image):
        return forest.predict_proba(features(image)).T.reshape(-1, *image.shape[1:])

    return probabilities
