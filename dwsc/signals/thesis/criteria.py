"""How well features separate classes, judged without cross-validation (thesis 4.2).

With more than two classes, a criterion is its mean over the pairs of classes. Only the Fisher ratio
takes them all at once.
"""

import itertools
from dataclasses import dataclass

import numpy as np

from dwsc.svm.dual import DEFAULT_TOL, solve_dual
from dwsc.svm.kernels import kernel_matrix

#: These need only sums over each class, so any number of signals can stream past.
FROM_SUMS = ("centre-distance", "fisher")
MINIMISED = ("radius-margin", "soft-radius-margin")


@dataclass(frozen=True)
class ClassSums:
    """Sums over the records of each class, for several sets of features at once.

    `sums` is (features, sets, classes) and `counts` is (classes,). `squares` (sets,) is the sum of
    all squared features.
    """

    sums: np.ndarray
    squares: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, features: np.ndarray, classes: np.ndarray, n_classes: int) -> "ClassSums":
        """`features` is (features, sets, records)."""
        members = (classes[:, None] == np.arange(n_classes)).astype(np.float64)
        squares = np.vecdot(features, features).sum(axis=0)
        return cls(features @ members, squares, members.sum(axis=0))

    def centre_distance(self) -> np.ndarray:
        """The distance between the class centres."""
        centres = np.moveaxis(self.sums / self.counts, -1, 0)
        pairs = itertools.combinations(centres, 2)
        return np.mean([np.linalg.norm(first - second, axis=0) for first, second in pairs], axis=0)

    def fisher(self) -> np.ndarray:
        """The scatter of the class centres over the scatter around them."""
        centres = self.sums / self.counts
        mean = self.sums.sum(axis=-1, keepdims=True) / self.counts.sum()
        between = ((centres - mean) ** 2).sum(axis=0) @ self.counts
        within = self.squares - (centres**2).sum(axis=0) @ self.counts
        return between / np.maximum(within, 1e-14 * self.squares + np.finfo(float).tiny)


def kernel_width(features: np.ndarray) -> float:
    """The thesis's sigma: the root of the summed variances of the columns of `features`."""
    return float(np.sqrt(features.var(axis=0, ddof=1).sum())) or 1.0


def kernel_criterion(
    name: str, features: np.ndarray, classes: np.ndarray, sigma: float | None, C: float
) -> float:
    """A criterion of (records, features) that needs a Gaussian kernel of width `sigma`.

    `name` is alignment, margin, radius-margin or soft-radius-margin. Where no hard margin exists,
    it counts as 0, and the radius-margin bound is infinite.
    """
    weights = np.full(features.shape[1], 0.5 / (sigma or kernel_width(features)) ** 2)
    values = []
    for first, second in itertools.combinations(range(classes.max() + 1), 2):
        pair = (classes == first) | (classes == second)
        gram = kernel_matrix("gaussian", features[pair], features[pair], weights)
        values.append(_of_pair(name, gram, np.where(classes[pair] == first, 1.0, -1.0), C))
    return float(np.mean(values))


def squared_radius(gram: np.ndarray) -> float:
    """The squared radius of the smallest ball around the records (the thesis's theorem 4)."""
    return max(1 - 1 / _alphas(gram, np.ones(len(gram)), np.inf).sum(), 0.0)


def _of_pair(name: str, gram: np.ndarray, signs: np.ndarray, C: float) -> float:
    if name == "alignment":
        return signs @ gram @ signs / (len(signs) * np.linalg.norm(gram))
    if name == "soft-radius-margin":
        alphas = _alphas(gram, signs, C)
        slack = np.maximum(1 - signs * (gram @ (signs * alphas)), 0)
        return (4 * squared_radius(gram) * alphas.sum() + slack.sum()) / len(signs)
    total = _alphas(gram, signs, np.inf).sum()  # 1 / margin^2
    if name == "margin":
        return total**-0.5
    return squared_radius(gram) * total / len(signs) if total < np.inf else np.inf


def _alphas(gram: np.ndarray, signs: np.ndarray, C: float) -> np.ndarray:
    """The dual solution of an SVM without a bias. It is infinite where there is none."""
    alphas = np.zeros(len(signs))
    _, error = solve_dual(gram, signs, float(C), alphas, DEFAULT_TOL)
    return alphas if error < np.inf else np.full(len(signs), np.inf)
