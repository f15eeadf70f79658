"""Nested cross-validation: the scaling and the parameters are chosen afresh inside each fold."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, clone

from dwsc.base.errors import InputError
from dwsc.base.options import DEFAULT_SEED
from dwsc.estimators.base import Classifier
from dwsc.estimators.folds import assign_folds
from dwsc.selection.automatic import AutoSelector
from dwsc.validation.calibration import Calibration
from dwsc.validation.held_out import confined_classes, held_out_by, outer_folds
from dwsc.validation.permutation import permutation_test
from dwsc.validation.screened import ScreenedTable, screen
from dwsc.validation.search import EVERYTHING, Estimator, Search, Tuned
from dwsc.validation.variables import choices, held_out_figures, inner_trials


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
    permutations: int = 0,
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
        Numbers or categories. Gaps are filled inside each fold. The columns of an array are named
        x0, x1 and so on.
    y : array of shape (n_rows,)
        The labels. Rows without one are left out.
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
        Columns that are features, whatever they look like.
    permutations : int, default 0
        Repeat it all on this many shuffles of the labels, for a p-value.

    Returns
    -------
    xarray.Dataset
        - By fold: `error`, `n_selected`, `selected` (also by feature) and each chosen parameter,
          as `chosen_C`, or the `chosen_method` of an `AutoSelector`.
        - Over all folds: `auc`, the 95% `error_interval`, `selection_frequency` by feature,
          `recall` and `n_rows` by class, `predicted`, `probability` and `held_out_in` by row, and
          the reason for each `left_out` column.
        - The ROC curves as `true_positive_rate`, and the calibration as the `share_come_true` of
          each bin's `mean_probability`.
        - With `permutations`: the `p_value`, and each `permuted_error`.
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
    settings: dict[str, Any] = {"tuning": tuning, "standardise": standardise, "seed": seed}
    result = validate(estimator, table, folds, permutations=permutations, **settings).result
    if len(table.rows) < np.shape(y)[0]:
        result = result.assign_coords(row=table.rows)
    reasons = np.array(list(table.left_out.values()), str)
    result["left_out"] = xr.DataArray(reasons, {"column": np.array(list(table.left_out), str)})
    return result


class Validated(NamedTuple):
    """The result of `cross_validate`, the last model that was fitted, and its calibration."""

    result: xr.Dataset
    tuned: Tuned
    calibration: Calibration | None


def validate(
    estimator: BaseEstimator,
    table: ScreenedTable,
    folds: int,
    *,
    final: bool = False,
    permutations: int = 0,
    seed: int,
    **settings: Any,
) -> Validated:
    """Cross-validate, and with `final` tune one more model, on all rows.

    The `settings` are those of a `Search`.
    """
    held_out_in = _folds_of(table, folds, seed) if folds else np.zeros(len(table.y), int)
    outer = np.unique(held_out_in).tolist() if folds else []
    groups = table.groups.numbers if table.groups.by else None
    owners = table.owners if table.categories else None
    estimator = _prepared(estimator, owners, settings.get("tuning"))
    search = Search(
        estimator, table.X, table.y, held_out_in, groups, seed=seed, owners=owners, **settings
    )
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
    if not outer:
        return Validated(result, searched.tuned[-1], _quick_calibration(search, searched.tuned[-1]))

    by_fold = searched.tuned[: len(outer)]
    predicted = search.gathered([tuned.predicted for tuned in by_fold])
    scores = search.gathered([tuned.scores for tuned in by_fold])
    calibration = Calibration.fit(scores, table.y)
    result = result.assign(choices(search, by_fold, table.owners))
    result = result.assign(held_out_figures(search, predicted, calibration(scores), table.classes))
    result.attrs["held_out_by"] = held_out_by(len(outer), table.groups)
    if search.grid:
        result = result.assign_coords({name: list(values) for name, values in search.grid.items()})
        result = result.assign(inner_trials(search, searched, len(outer), table.owners))
    if permutations:
        result["p_value"], errors = permutation_test(search, predicted, permutations)
        result["permuted_error"] = ("permutation", errors)
    return Validated(result, searched.tuned[-1], calibration)


def _prepared(estimator: BaseEstimator, owners: np.ndarray | None, tuning: str | None) -> Estimator:
    """The estimator, told what the categories and the `tuning` mean for it."""
    if isinstance(estimator, AutoSelector):
        if tuning == "thesis":
            raise InputError("`tuning='thesis'` needs a named method, such as `method='l2-l0'`.")
        estimator = clone(estimator).set_params(balanced=estimator.balanced or tuning == "balanced")
    if owners is None or not isinstance(estimator, Classifier):
        return estimator
    parameters = estimator.get_params()
    takes_groups = "groups" in parameters and parameters.get("loss") != "logistic"
    if takes_groups and parameters["groups"] is None:
        return clone(estimator).set_params(groups=owners)
    return estimator


def _quick_calibration(search: Search, tuned: Tuned) -> Calibration | None:
    """Without outer folds, calibrate on three folds at the chosen point, if the classes allow."""
    n_classes = search.y.max() + 1
    if isinstance(tuned.estimator, AutoSelector):  # its race has done so
        return Calibration(np.ones(n_classes), np.zeros(n_classes))
    folds = assign_folds(search.y, 3, np.random.default_rng(search.seed), search.groups)
    if not _leave_two_classes(search.y, folds):
        return None
    fixed = replace(
        search, estimator=clone(search.estimator).set_params(**tuned.point), folds=folds
    )
    by_fold = fixed.run(np.unique(folds).tolist()).tuned
    return Calibration.fit(fixed.gathered([result.scores for result in by_fold]), search.y)


def _leave_two_classes(y: np.ndarray, folds: np.ndarray) -> bool:
    return all(len(np.unique(y[folds != fold])) > 1 for fold in np.unique(folds))


def _folds_of(table: ScreenedTable, folds: int, seed: int) -> np.ndarray:
    """The outer folds, if each leaves two classes to learn from."""
    assigned = outer_folds(table.y, table.classes, folds, table.groups, seed)
    if not _leave_two_classes(table.y, assigned):
        confined = table.classes[confined_classes(table.y, assigned)[0]]
        raise InputError(
            f"The class {confined} lies in one fold of "
            f"{held_out_by(assigned.max() + 1, table.groups)}, and without it only one class is "
            "left to learn. Add more of that class, or skip the held-out error with `folds=0`."
        )
    return assigned
