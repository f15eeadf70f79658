"""The usual voxel classifiers: scikit-image's features with a random forest or boosted trees."""

import numpy as np
from scipy import ndimage
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier

UNKNOWN = -1
VOXELS_AN_ORGAN = 4000
BACKGROUND_VOXELS = 80_000


def features(image, normalise):
    if normalise:
        low, high = np.quantile(image, [0.005, 0.995])
        image = (image - low) / (high - low)
    responses = multiscale_basic_features(image.astype(np.float32), sigma_min=0.5, sigma_max=8)
    return responses.reshape(image.size, -1)


def sample(labels, scans, rng):
    """Half the background is uniform over the scan, and half is within 12 voxels of an organ."""
    near = ndimage.maximum_filter(labels > 0, 25)
    pools = [(labels == value, VOXELS_AN_ORGAN) for value in np.unique(labels[labels > 0])]
    pools += [(labels == 0, BACKGROUND_VOXELS // 2), ((labels == 0) & near, BACKGROUND_VOXELS // 2)]
    return np.concatenate(
        [rng.permutation(np.flatnonzero(pool))[: size // scans] for pool, size in pools]
    )


def largest_components(labels):
    kept = np.zeros_like(labels)
    for value in np.unique(labels[labels > 0]):
        objects, _ = ndimage.label(labels == value, np.ones((3, 3, 3)))
        kept[objects == np.bincount(objects[objects > 0]).argmax()] = value
    return kept


def peer_predictions(training, images, normalise=False):
    """By peer, the labels of each image. Keeping each class's largest component helps the peers."""
    rng = np.random.default_rng(0)
    rows = []
    classes = []
    for image, labels in training:
        chosen = sample(labels, len(training), rng)
        rows.append(features(image, normalise)[chosen])
        classes.append(labels.ravel()[chosen])
    peers = {
        "random forest": RandomForestClassifier(100, min_samples_leaf=2, n_jobs=-1, random_state=0),
        "boosted trees": HistGradientBoostingClassifier(l2_regularization=1, random_state=0),
    }
    for peer in peers.values():
        peer.fit(np.concatenate(rows), np.concatenate(classes))
    predictions = {name: [] for name in peers}
    for image in images:
        table = features(image, normalise)
        for name, peer in peers.items():
            predictions[name].append(largest_components(peer.predict(table).reshape(image.shape)))
    return predictions
