"""The model of `dwsc select`: a tuned estimator with its scaling, columns and held-out error."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils.validation import check_is_fitted

from dwsc.base.errors import InputError
from dwsc.base.parameters import Parameters, document_options
from dwsc.base.summaries import Displayed
from dwsc.base.text import listed
from dwsc.estimators.base import Classifier
from dwsc.validation.held_out import class_report, left_out_report
from dwsc.validation.methods import estimator_of
from dwsc.validation.nested import validate
from dwsc.validation.screened import ScreenedTable, screen
from dwsc.validation.search import support_of
from dwsc.validation.settings import SelectionSettings

_METHOD_PARAMETERS = ("C", "D", "sparsity", "loss", "kernel", "degree", "n_features")
_FEATURES_SHOWN = 30
#: Parts of the validation that are large, or tell of single rows.
_NOT_STORED = ["inner_frequency", "predicted", "held_out_in"]


@document_options
@dataclass
class TableClassifier(SelectionSettings, Parameters, Displayed):
    """Cross-validates a method, then fits it to all rows, as `dwsc select` does.

    Columns that count the rows, number subjects or repeat the label are left out. Copies of a row,
    and rows of one subject, are held out together.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    features_ : ndarray of str
        The columns that the method chose from.
    selected_ : list of str
        Those that the model uses.
    left_out_ : dict or None
        The reason for each column that was not offered to the method.
    parameters_ : dict
        The parameters that were chosen by held-out error.
    estimator_ : classifier
        Takes ``scaling_(X)`` of the `features_`, and gives places in `classes_`.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> model = TableClassifier(method="fsv", folds=3).fit(X, X[:, 1] > 0)
    >>> model.selected_, model.predict([[0, 2, 0]]).tolist()
    (['x1'], [True])
    """

    _estimator_type = "classifier"
    left_out_ = None  # type: dict[str, str] | None
    #: Which columns of the training `X` are `features_`, unless all are.
    used_ = None  # type: np.ndarray | None

    def estimator(self) -> Classifier:
        """The unfitted estimator that `method` and its parameters stand for."""
        parameters = {name: getattr(self, name) for name in _METHOD_PARAMETERS}
        if self.method == "ranking":  # its own default is for histograms, which few tables hold
            parameters["kernel"] = self.kernel or "gaussian"
        return estimator_of(self.method, self.seed, **parameters)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        """Measure the held-out error, and fit the model to all rows.

        Parameters
        ----------
        X : array or DataFrame of shape (n_rows, n_columns)
            The columns of an array are named x0, x1 and so on.
        y : array of shape (n_rows,)
            The labels.
        groups : array of shape (n_rows,), optional
            Each row's subject. By default subjects are looked for in the columns and index of `X`.
        """
        return self.fit_screened(screen(X, y, groups, self.keep))

    def fit_screened(self, table: ScreenedTable) -> Self:
        """`fit`, for a caller that has screened the table itself.

        Parameters
        ----------
        table : ScreenedTable
            The result of `dwsc.validation.screened.screen`.
        """
        estimator = self.estimator()
        if self.tuning != "auto" and not estimator.grid(table.X):
            raise InputError(
                f"`tuning` has no effect, since `method='{self.method}'` has no parameter left to "
                "choose. Leave it out."
            )
        result, tuned = validate(
            estimator,
            table,
            self.folds,
            final=True,
            tuning=self.tuning,
            standardise=self.standardise,
            seed=self.seed,
        )
        self.estimator_ = tuned.estimator
        self.scaling_ = tuned.scaling
        self.parameters_ = tuned.point
        self.classes_ = table.classes
        self.features_ = table.features
        self.selected_ = self.features_[self._support].tolist()
        self.used_ = None if table.used.all() else table.used
        self.left_out_ = table.left_out
        self.validation_ = result.drop_vars(_NOT_STORED, errors="ignore").to_dict("array")
        self.held_out_by_ = result.attrs.get("held_out_by")
        self.columns_ = {"id": "id", "target": table.target}
        return self

    @property
    def validation(self) -> xr.Dataset:
        """The result of `cross_validate`, without what it tells of single rows."""
        return xr.Dataset.from_dict(self.validation_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row.

        Parameters
        ----------
        X : array or DataFrame
            An array has the columns of the training `X`. A DataFrame needs only `selected_`.
        """
        scaled = self._scaled(X)
        return self.classes_[self.estimator_.predict(scaled)]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) scores, or for two classes (n,) that are positive for ``classes_[1]``.

        Parameters
        ----------
        X : array or DataFrame
            As for `predict`.
        """
        scaled = self._scaled(X)
        return self.estimator_.decision_function(scaled)

    def score(self, X: ArrayLike, y: ArrayLike) -> float:
        """The share of rows that are predicted rightly.

        Parameters
        ----------
        X : array or DataFrame
            As for `predict`.
        y : array of shape (n_rows,)
            The true labels.
        """
        return float(accuracy_score(y, self.predict(X)))

    def describe(self) -> dict[str, Any]:
        """What `dwsc select` prints, as plain data."""
        result = self.validation
        validated = "error" in result
        recalls = result["recall"].values if validated else None
        measure = "balanced error" if result.attrs["balanced"] else "error"
        return {
            "classes": class_report(self.classes_, result["n_rows"].values, recalls, "rows"),
            "leading_features": self._leading_features(result),
            "left_out": left_out_report(self.left_out_ or {}),
            "method": self.method,
            "held_out_by": self.held_out_by_,
            "error": float(result["error"].mean()) if validated else None,
            "error_spread": float(result["error"].std(ddof=1)) if validated else None,
            "majority_error": result.attrs["majority_error"],
            "n_selected": float(result["n_selected"].mean()) if validated else None,
            "tuned_by": measure if self.parameters_ else None,
            "parameters": self.parameters_,
            "offered_features": len(self.features_),
            "selected_features": len(self.selected_),
            "selected": self.selected_,
        }

    @property
    def _support(self) -> np.ndarray:
        return support_of(self.estimator_, self.scaling_)

    def _leading_features(self, result: xr.Dataset) -> list[dict[str, Any]]:
        """The selected features that most folds agree on, with a linear model's largest weight."""
        table = pd.DataFrame({"feature": self.features_})
        if "selection_frequency" in result:
            table["share_of_folds"] = result["selection_frequency"].values
        coef = np.array(getattr(self.estimator_, "coef_", ()))
        if coef.shape[1:] == self.features_.shape:
            strongest = np.abs(coef).argmax(axis=0)
            table["weight"] = coef[strongest, np.arange(len(strongest))]
            # With two classes, the one row of weights scores the second.
            table["for_class"] = self.classes_[strongest if len(coef) > 1 else strongest + 1]
        rows = table[self._support].to_dict("records")
        rows.sort(key=lambda row: (-row.get("share_of_folds", 0), -abs(row.get("weight", 0))))
        return rows[:_FEATURES_SHOWN]

    def _scaled(self, X: ArrayLike) -> np.ndarray:
        """What `estimator_` takes. Features that it does not use are at their means."""
        check_is_fitted(self, "estimator_")
        values = self._selected_columns(X)
        rows = np.tile(self.scaling_.mean, (len(values), 1))
        rows[:, self._support] = values
        return self.scaling_(rows)

    def _selected_columns(self, X: ArrayLike) -> np.ndarray:
        if isinstance(X, pd.DataFrame):
            named = X.rename(columns=str)
            if absent := [name for name in self.selected_ if name not in named.columns]:
                raise InputError(
                    f"`X` lacks features that the model uses: {listed(absent)}. Add them."
                )
            return named[self.selected_].to_numpy(float)
        used = np.ones(len(self.features_), bool) if self.used_ is None else self.used_
        if np.shape(X)[1:] != used.shape:
            raise InputError(
                f"`X` has the shape {np.shape(X)}, but the model takes {len(used)} columns."
            )
        return np.asarray(X, float)[:, np.flatnonzero(used)[self._support]]
