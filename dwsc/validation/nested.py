"""Nested cross-validation: the scaling and the parameters are chosen afresh inside each fold."""

import logging
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.utils.validation import check_X_y

from dwsc.base.errors import InputError
from dwsc.base.options import DEFAULT_SEED
from dwsc.estimators.base import FLOATS, number_classes
from dwsc.estimators.tuning import assign_folds
from dwsc.validation.search import EVERYTHING, Search, Searched, Tuned, support_of

log = logging.getLogger(__name__)


def cross_validate(
    estimator: Any,
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: int = 10,
    groups: ArrayLike | None = None,
    tuning: str = "auto",
    standardise: bool = True,
    seed: int = DEFAULT_SEED,
) -> xr.Dataset:
    """The held-out error of a classifier, and the features that it selects, in stratified folds.

    Parameters that are None are chosen inside each fold: on a half of 600 rows or more, and on thirds of fewer,
    which are drawn twice below 120. Rows with equal `groups` are held out together, there too. `tuning` and
    `standardise` are the options of `dwsc select`. Any other scikit-learn classifier is fitted as it is.

    - By fold: `error`, `n_selected`, `selected` (also by feature) and each chosen parameter, as `chosen_C`.
    - Over all folds: `selection_frequency` by feature, `recall` and `n_rows` by class, `predicted` and `held_out_in`
      by row, and the attribute `majority_error`.
    - Along the chosen parameters, from the trials inside the folds: `inner_error` and `inner_n_selected` by fold, and
      `inner_frequency` by feature. These made the choice, so their best value flatters.

    >>> from dwsc.selection import L2L1SVC
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> result = cross_validate(L2L1SVC(C=100), X, X[:, 1] > 0, folds=3)
    >>> result.inner_error.dims, result.selection_frequency.idxmax().item()
    (('fold', 'D'), 'x1')
    """
    if folds < 2:
        raise InputError(f"folds is {folds}, but holding rows out takes at least 2.")
    return validate(
        estimator, X, y, folds, groups, tuning=tuning, standardise=standardise, seed=seed
    )[0]


def validate(
    estimator: Any,
    X: Any,
    y: ArrayLike,
    folds: int,
    groups: Any,
    final: bool = False,
    *,
    seed: int,
    **settings: Any,
) -> tuple[xr.Dataset, Tuned]:
    """The result of `cross_validate` and the last model. With `final`, that is one more, tuned on all rows."""
    samples, labels = check_X_y(X, y, dtype=FLOATS, order="C")
    classes, numbers = number_classes(labels)
    if groups is not None:
        if np.shape(groups) != labels.shape:
            raise InputError(
                f"groups has the shape {np.shape(groups)}, but there are {len(labels)} rows."
            )
        groups = np.unique(np.asarray(groups, str), return_inverse=True)[1]
    held_out_in = (
        _outer_folds(numbers, classes, folds, groups, seed) if folds else np.zeros(len(labels), int)
    )
    outer = np.unique(held_out_in).tolist() if folds else []
    search = Search(estimator, samples, numbers, held_out_in, groups, seed=seed, **settings)
    searched = search.run(outer + [EVERYTHING] * final)
    names = [
        str(name)
        for name in getattr(X, "columns", (f"x{column}" for column in range(samples.shape[1])))
    ]
    result = xr.Dataset(
        {"n_rows": ("class", np.bincount(numbers))},
        {"fold": outer, "feature": names, "class": classes},
        {
            "majority_error": float(1 - np.bincount(numbers).max() / len(numbers)),
            "balanced": int(search.balanced),
        },
    )
    if outer:
        result = result.assign(_held_out(search, searched.tuned[: len(outer)], classes))
    if outer and search.grid:
        result = result.assign_coords({name: list(values) for name, values in search.grid.items()})
        result = result.assign(_inner(search, searched, len(outer)))
    return result, searched.tuned[-1]


def _outer_folds(
    y: np.ndarray, classes: np.ndarray, folds: int, groups: np.ndarray | None, seed: int
) -> np.ndarray:
    unit, count = ("rows", len(y)) if groups is None else ("groups", int(groups.max()) + 1)
    if min(folds, count) < 2:
        raise InputError(
            f"Holding {unit} out takes at least 2 folds and 2 {unit}, but there are {folds} and {count}."
        )
    if count < folds:
        log.info("There are only %d %s, so each is a fold.", count, unit)
    assigned = assign_folds(y, min(folds, count), np.random.default_rng(seed), groups)
    assigned = np.unique(assigned, return_inverse=True)[1]
    confined = [name for number, name in enumerate(classes) if np.ptp(assigned[y == number]) == 0]
    if any(np.ptp(y[assigned != fold]) == 0 for fold in range(assigned.max() + 1)):
        raise InputError(
            f"The class {confined[0]} lies in one fold, and without it only one class is left to learn. "
            f"Add {unit} of that class, or skip the held-out error with --folds 0."
        )
    for name in confined:
        log.warning(
            "The class %s has too few %s to be both learned and held out, so its recall is 0.",
            name,
            unit,
        )
    return assigned


def _held_out(search: Search, by_fold: list[Tuned], classes: np.ndarray) -> dict[str, Any]:
    predicted = np.empty_like(search.y)
    for fold, tuned in enumerate(by_fold):
        predicted[search.folds == fold] = tuned.predicted
    wrong = predicted != search.y
    selected = np.array([support_of(tuned.estimator, tuned.scaling) for tuned in by_fold])
    return {
        "error": ("fold", np.bincount(search.folds, wrong) / np.bincount(search.folds)),
        "n_selected": ("fold", selected.sum(axis=1)),
        "selected": (("fold", "feature"), selected),
        "selection_frequency": ("feature", selected.mean(axis=0)),
        "recall": ("class", np.bincount(search.y, ~wrong) / np.bincount(search.y)),
        "predicted": ("row", classes[predicted]),
        "held_out_in": ("row", search.folds),
        **{
            f"chosen_{name}": ("fold", [tuned.point[name] for tuned in by_fold])
            for name in search.grid
        },
    }


def _inner(search: Search, searched: Searched, n_folds: int) -> dict[str, Any]:
    shape = [len(values) for values in search.grid.values()]
    errors, counts = (
        table[:n_folds].reshape(n_folds, *shape) for table in (searched.errors, searched.n_selected)
    )
    return {
        "inner_error": (("fold", *search.grid), errors),
        "inner_n_selected": (("fold", *search.grid), counts),
        "inner_frequency": ((*search.grid, "feature"), searched.frequency.reshape(*shape, -1)),
    }
