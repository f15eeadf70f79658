"""The variables of the Dataset that `cross_validate` returns, as (dimensions, values)."""

import numpy as np
from sklearn.metrics import roc_curve

from dwsc.selection.automatic import AutoSelector
from dwsc.validation.encoding import any_by_feature
from dwsc.validation.figures import auc_of, error_interval
from dwsc.validation.held_out import recalls_of
from dwsc.validation.search import Search, Searched, Tuned, support_of

FALSE_POSITIVE_RATES = np.linspace(0, 1, 101)
_MOST_BINS = 10
_LEAST_ROWS_OF_A_BIN = 15


def choices(search: Search, by_fold: list[Tuned], owners: np.ndarray) -> dict[str, tuple]:
    """What each fold chose. `owners` numbers the feature of each column."""
    supports = np.array([support_of(tuned.estimator, tuned.scaling) for tuned in by_fold])
    selected = any_by_feature(supports, owners)
    variables: dict[str, tuple] = {
        "n_selected": ("fold", selected.sum(axis=1)),
        "selected": (("fold", "feature"), selected),
        "selection_frequency": ("feature", selected.mean(axis=0)),
    }
    for name in search.grid:
        variables[f"chosen_{name}"] = ("fold", [tuned.point[name] for tuned in by_fold])
    if isinstance(search.estimator, AutoSelector):
        variables["chosen_method"] = ("fold", [tuned.estimator.method_ for tuned in by_fold])
    return variables


def held_out_figures(
    search: Search, predicted: np.ndarray, probabilities: np.ndarray, classes: np.ndarray
) -> dict[str, tuple]:
    """What the held-out rows show."""
    wrong = predicted != search.y
    sizes = np.bincount(search.folds)
    # The error is quoted as a mean over the folds, so its interval weighs them alike too.
    interval = error_interval(wrong, search.groups, len(sizes), 1 / sizes[search.folds])
    return {
        "error": ("fold", np.bincount(search.folds, wrong) / sizes),
        "error_interval": ("bound", interval),
        "auc": ((), auc_of(probabilities, search.y, search.folds)),
        "recall": ("class", recalls_of(search.y, predicted)),
        "predicted": ("row", classes[predicted]),
        "probability": (("row", "class"), probabilities),
        "held_out_in": ("row", search.folds),
        **_curves(probabilities, search.y),
    }


def _curves(probabilities: np.ndarray, y: np.ndarray) -> dict[str, tuple]:
    """Each class's ROC curve, and how often the probabilities came true, in bins of equal size."""
    is_member = y[:, None] == np.arange(probabilities.shape[1])
    curves = map(roc_curve, is_member.T, probabilities.T)
    found = [np.interp(FALSE_POSITIVE_RATES, false, true) for false, true, _ in curves]
    if probabilities.shape[1] == 2:
        said, came_true = probabilities[:, 1], is_member[:, 1]
    else:
        said, came_true = probabilities.max(axis=1), probabilities.argmax(axis=1) == y
    bins = np.array_split(np.argsort(said), np.clip(len(y) // _LEAST_ROWS_OF_A_BIN, 1, _MOST_BINS))
    return {
        "false_positive_rate": ("false_positive_rate", FALSE_POSITIVE_RATES),
        "true_positive_rate": (("class", "false_positive_rate"), found),
        "mean_probability": ("bin", [said[rows].mean() for rows in bins]),
        "share_come_true": ("bin", [came_true[rows].mean() for rows in bins]),
    }


def inner_trials(
    search: Search, searched: Searched, n_folds: int, owners: np.ndarray
) -> dict[str, tuple]:
    """What the trials inside the folds show. These count each category as a feature."""
    grid_shape = [len(values) for values in search.grid.values()]
    by_fold = ("fold", *search.grid)
    frequency = any_by_feature(searched.frequency, owners).reshape(*grid_shape, -1)
    return {
        "inner_error": (by_fold, searched.errors[:n_folds].reshape(n_folds, *grid_shape)),
        "inner_n_selected": (by_fold, searched.n_selected[:n_folds].reshape(n_folds, *grid_shape)),
        "inner_frequency": ((*search.grid, "feature"), frequency),
    }
