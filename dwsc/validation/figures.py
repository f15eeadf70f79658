"""What a paper quotes of held-out predictions: the AUC, and an interval on the error."""

import numpy as np
from scipy.special import ndtri
from sklearn.metrics import roc_auc_score

CONFIDENCE = 0.95


def auc_of(probabilities: np.ndarray, y: np.ndarray, folds: np.ndarray | None = None) -> float:
    """The area under the ROC curve of each class against the rest, averaged over the classes.

    `probabilities` is (n, n_classes), and `y` must hold two classes or more. Each of the `folds`
    had its own model, so rows are compared only within their fold, unless no fold has both sides.

    >>> p = np.array([0.1, 0.4, 0.35, 0.8])
    >>> auc_of(np.c_[1 - p, p], np.array([0, 0, 1, 1]))
    0.75
    """
    folds = np.zeros(len(y), int) if folds is None else folds
    return float(np.mean([_class_auc(probabilities[:, k], y == k, folds) for k in np.unique(y)]))


def _class_auc(scores: np.ndarray, is_member: np.ndarray, folds: np.ndarray) -> float:
    members = np.bincount(folds, is_member)
    n_pairs = members * (np.bincount(folds) - members)
    if not n_pairs.any():
        return float(roc_auc_score(is_member, scores))
    mixed = np.flatnonzero(n_pairs)
    areas = [roc_auc_score(is_member[folds == fold], scores[folds == fold]) for fold in mixed]
    return float(np.average(areas, weights=n_pairs[mixed]))


def error_interval(
    wrong: np.ndarray,
    groups: np.ndarray | None = None,
    n_folds: int = 0,
    weights: np.ndarray | None = None,
) -> list[float]:
    """Wilson's 95% interval for the share of rows that are `wrong`, or for its weighted mean.

    Rows count for less where they are not independent. The rows of one of the `groups` may err
    together. The models of `n_folds` folds learn from each other's held-out rows, which about
    doubles the variance (Nadeau and Bengio 2003); 0 stands for a separate test set.

    >>> np.round(error_interval(np.arange(100) < 10), 3).tolist()
    [0.055, 0.174]
    """
    weights = np.ones(len(wrong)) if weights is None else weights
    shares = weights / weights.sum()
    error = float(shares @ wrong)
    size = _effective_size(wrong, shares, np.arange(len(wrong)) if groups is None else groups)
    if n_folds:
        size /= 1 + n_folds / (n_folds - 1)
    z = ndtri((1 + CONFIDENCE) / 2)
    centre = (size * error + z**2 / 2) / (size + z**2)
    reach = z * np.sqrt(size * error * (1 - error) + z**2 / 4) / (size + z**2)
    return np.clip([min(centre - reach, error), max(centre + reach, error)], 0, 1).tolist()


def _effective_size(wrong: np.ndarray, shares: np.ndarray, groups: np.ndarray) -> float:
    """How many independent rows would give an error of the same variance."""
    of_groups = 1 / np.sum(np.bincount(groups, shares) ** 2)
    of_rows = 1 / np.sum(shares**2)
    if wrong.all() or not wrong.any():  # nothing shows how far a group's rows go together
        return float(of_groups)
    error = shares @ wrong
    variance = np.sum(np.bincount(groups, shares * (wrong - error)) ** 2)
    return float(error * (1 - error) / max(variance, error * (1 - error) / of_rows))
