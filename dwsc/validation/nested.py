"""Nested cross-validation: the scaling and the parameters are chosen afresh inside each fold."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator

from dwsc.base.errors import InputError
from dwsc.base.options import DEFAULT_SEED
from dwsc.validation.held_out import confined_classes, held_out_by, outer_folds, recalls_of
from dwsc.validation.screened import ScreenedTable, screen
from dwsc.validation.search import EVERYTHING, Search, Searched, Tuned, support_of


def cross_validate(
    estimator: BaseEstimator,
    X: ArrayLike,
    y: ArrayLike,
    *,
    folds: int = 10,
    groups: ArrayLike | None = None,
    tuning: str = "auto",
    standardise: bool = True,
    seed: int = DEFAULT_SEED,
    keep: Sequence[str] = (),
) -> xr.Dataset:
    """The held-out error of a classifier, and the features that it selects, in stratified folds.

    Columns that count the rows, number subjects or repeat the label are left out first. Copies of
    a row, and rows of one subject, are held out together, also while parameters are chosen.

    Parameters
    ----------
    estimator : scikit-learn classifier
        Parameters of dwsc's estimators that are None are chosen inside each fold: on a half of 600
        rows or more, and on thirds of fewer, which are drawn twice below 120. Any other classifier
        is fitted as it is.
    X : array or DataFrame of shape (n_rows, n_columns)
        The columns of an array are named x0, x1 and so on.
    y : array of shape (n_rows,)
        The labels.
    folds : int, default 10
        At least 2.
    groups : array of shape (n_rows,), optional
        Each row's subject. By default subjects are looked for in the columns and index of `X`.
    tuning : {'auto', 'error', 'balanced', 'thesis'}, default 'auto'
        What chooses parameters, as for `TableClassifier`.
    standardise : bool, default True
        Scale each column inside each fold.
    seed : int, default 0
        Seed of the folds.
    keep : sequence of str
        Columns that are measurements, whatever they look like.

    Returns
    -------
    xarray.Dataset
        - By fold: `error`, `n_selected`, `selected` (also by feature) and each chosen parameter,
          as `chosen_C`.
        - Over all folds: `selection_frequency` by feature, `recall` and `n_rows` by class,
          `predicted` and `held_out_in` by row, and the reason for each `left_out` column.
        - Along the chosen parameters, from the trials inside the folds: `inner_error` and
          `inner_n_selected` by fold, and `inner_frequency` by feature. These made the choice, so
          their best value flatters.
        - The attributes `majority_error` and `held_out_by`.

    Examples
    --------
    >>> from dwsc.selection import L2L1SVC
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> result = cross_validate(L2L1SVC(C=100), X, X[:, 1] > 0, folds=3)
    >>> result.inner_error.dims, result.selection_frequency.idxmax().item()
    (('fold', 'D'), 'x1')
    """
    if folds < 2:
        raise InputError(f"`folds` is {folds}, but holding rows out takes at least 2.")
    table = screen(X, y, groups, keep)
    result, _ = validate(estimator, table, folds, tuning=tuning, standardise=standardise, seed=seed)
    reasons = np.array(list(table.left_out.values()), str)
    result["left_out"] = xr.DataArray(reasons, {"column": np.array(list(table.left_out), str)})
    return result


def validate(
    estimator: BaseEstimator,
    table: ScreenedTable,
    folds: int,
    *,
    final: bool = False,
    seed: int,
    **settings: Any,
) -> tuple[xr.Dataset, Tuned]:
    """The result of `cross_validate`, and the last model that was fitted.

    With `final`, that is one more, tuned on all rows. The `settings` are those of a `Search`.
    """
    held_out_in = _folds_of(table, folds, seed) if folds else np.zeros(len(table.y), int)
    outer = np.unique(held_out_in).tolist() if folds else []
    groups = table.groups.numbers if table.groups.by else None
    search = Search(estimator, table.X, table.y, held_out_in, groups, seed=seed, **settings)
    searched = search.run([*outer, EVERYTHING] if final else outer)

    counts = np.bincount(table.y)
    result = xr.Dataset(
        {"n_rows": ("class", counts)},
        coords={"fold": outer, "feature": table.features, "class": table.classes},
        attrs={
            "majority_error": float(1 - counts.max() / counts.sum()),
            "balanced": int(search.balanced),
        },
    )
    if outer:
        result = result.assign(_held_out(search, searched.tuned[: len(outer)], table.classes))
        result.attrs["held_out_by"] = held_out_by(len(outer), table.groups)
    if outer and search.grid:
        result = result.assign_coords({name: list(values) for name, values in search.grid.items()})
        result = result.assign(_inner(search, searched, len(outer)))
    return result, searched.tuned[-1]


def _folds_of(table: ScreenedTable, folds: int, seed: int) -> np.ndarray:
    """The outer folds, if each leaves two classes to learn from."""
    assigned = outer_folds(table.y, table.classes, folds, table.groups, seed)
    if any(np.ptp(table.y[assigned != fold]) == 0 for fold in np.unique(assigned)):
        confined = table.classes[confined_classes(table.y, assigned)[0]]
        raise InputError(
            f"The class {confined} lies in one fold of "
            f"{held_out_by(assigned.max() + 1, table.groups)}, and without it only one class is "
            "left to learn. Add more of that class, or skip the held-out error with `folds=0`."
        )
    return assigned


def _held_out(search: Search, by_fold: list[Tuned], classes: np.ndarray) -> dict[str, tuple]:
    """The variables of the result that come from the held-out rows."""
    predicted = np.empty_like(search.y)
    for fold, tuned in enumerate(by_fold):
        predicted[search.folds == fold] = tuned.predicted
    errors = np.bincount(search.folds, predicted != search.y) / np.bincount(search.folds)
    selected = np.array([support_of(tuned.estimator, tuned.scaling) for tuned in by_fold])
    variables: dict[str, tuple] = {
        "error": ("fold", errors),
        "n_selected": ("fold", selected.sum(axis=1)),
        "selected": (("fold", "feature"), selected),
        "selection_frequency": ("feature", selected.mean(axis=0)),
        "recall": ("class", recalls_of(search.y, predicted)),
        "predicted": ("row", classes[predicted]),
        "held_out_in": ("row", search.folds),
    }
    for name in search.grid:
        variables[f"chosen_{name}"] = ("fold", [tuned.point[name] for tuned in by_fold])
    return variables


def _inner(search: Search, searched: Searched, n_folds: int) -> dict[str, tuple]:
    """The variables of the result that come from the trials inside the folds."""
    grid_shape = [len(values) for values in search.grid.values()]
    by_fold = ("fold", *search.grid)
    return {
        "inner_error": (by_fold, searched.errors[:n_folds].reshape(n_folds, *grid_shape)),
        "inner_n_selected": (by_fold, searched.n_selected[:n_folds].reshape(n_folds, *grid_shape)),
        "inner_frequency": ((*search.grid, "feature"), searched.frequency.reshape(*grid_shape, -1)),
    }
