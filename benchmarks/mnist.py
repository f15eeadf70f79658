"""The basis-pursuit paper's MNIST result: each digit against the rest, on principal components."""

import numpy as np
from common import DATA, show
from sklearn.decomposition import PCA
from sklearn.metrics import roc_auc_score

from dwsc.selection import BasisPursuitClassifier

#: Components and degree, and the paper's training AUC, test AUC and number of terms.
PUBLISHED = {
    (20, 1): (0.9659, 0.8777, 19.9),
    (20, 2): (0.9967, 0.9669, 181),
    (230, 1): (0.9824, 0.9225, 214),
}


def components(count):
    """The training set and the test set, each as unwhitened components and digits."""
    file = np.load(DATA / "mnist" / "mnist_8k_10k.npz")
    sets = [
        (file[f"x_{part}"].reshape(-1, 784) / 255, file[f"y_{part}"]) for part in ("train", "test")
    ]
    pca = PCA(count, svd_solver="covariance_eigh").fit(sets[0][0])
    return [(pca.transform(images), digits) for images, digits in sets]


def measure(count, degree):
    train, test = components(count)
    model = BasisPursuitClassifier(degree=degree).fit(*train)
    areas = [
        roc_auc_score(np.eye(10)[digits], model.decision_function(X)) for X, digits in (train, test)
    ]
    return *areas, np.count_nonzero(model.coef_) / 10


def main():
    rows = []
    for basis, published in PUBLISHED.items():
        pairs = zip(measure(*basis), published, strict=True)
        cells = [f"{ours:.4g} ({paper:g})" for ours, paper in pairs]
        rows.append([*map(str, basis), *cells])
    headers = ["components", "degree", "training AUC", "test AUC", "terms"]
    show("Means over the digits (the paper's)", headers, rows)


if __name__ == "__main__":
    main()
