"""The model of `dwsc select`: a tuned estimator with its scaling, columns and held-out error."""

import logging
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr
from numpy.typing import ArrayLike
from sklearn.metrics import accuracy_score
from sklearn.utils.metaestimators import available_if
from sklearn.utils.validation import check_is_fitted

from dwsc.base.errors import InputError
from dwsc.base.parameters import Parameters, document_options
from dwsc.base.summaries import Displayed
from dwsc.base.text import listed
from dwsc.estimators.base import Classifier
from dwsc.validation.description import description_of
from dwsc.validation.encoding import any_by_feature, encode, owners_of
from dwsc.validation.methods import AUTO, estimator_of
from dwsc.validation.nested import validate
from dwsc.validation.screened import ScreenedTable, as_table, screen, typed_table
from dwsc.validation.search import support_of
from dwsc.validation.settings import SelectionSettings
from dwsc.validation.stand_ins import stand_ins

log = logging.getLogger(__name__)
_METHOD_PARAMETERS = ("C", "D", "sparsity", "loss", "kernel", "degree", "n_features")
#: Parts of the validation that are large, or tell of single rows.
_NOT_STORED = ["inner_frequency", "predicted", "probability", "held_out_in"]


@document_options
@dataclass
class TableClassifier(SelectionSettings, Parameters, Displayed):
    """Cross-validates a method, then fits it to all rows, as `dwsc select` does.

    Gaps are filled, and a column of categories is kept or dropped whole. Dates, free text, and
    columns that count the rows, name subjects or repeat the label are left out. Copies of a row,
    and rows of one subject, are held out together.

    Attributes
    ----------
    classes_ : ndarray
        The sorted labels.
    features_ : ndarray of str
        The columns that the method chose from.
    selected_ : list of str
        Those that the model uses.
    stand_ins_ : dict
        For each of those, the columns that are near copies of it.
    categories_ : dict
        The categories of each column of text.
    left_out_ : dict or None
        The reason for each column that was not offered to the method.
    parameters_ : dict
        The parameters that were chosen by held-out error.
    estimator_ : classifier
        Takes ``scaling_(X)`` of the `features_`, with a column for each category, and gives places
        in `classes_`. With ``method="auto"``, its `method_` is the one that was chosen.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 3))
    >>> model = TableClassifier(method="fsv", folds=3).fit(X, X[:, 1] > 0)
    >>> model.selected_, model.predict([[0, 2, 0]]).tolist()
    (['x1'], [True])
    """

    _estimator_type = "classifier"
    left_out_ = None  # type: dict[str, str] | None
    categories_ = None  # type: dict[str, np.ndarray] | None
    stand_ins_ = None  # type: dict[str, list[str]] | None
    calibration_ = None  # type: Any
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
            Numbers or categories. The columns of an array are named x0, x1 and so on.
        y : array of shape (n_rows,)
            The labels. Rows without one are left out.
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
        if self.tuning != "auto" and self.method != AUTO and not estimator.grid(table.X):
            raise InputError(
                f"`tuning` has no effect, since `method='{self.method}'` has no parameter left to "
                "choose. Leave it out."
            )
        if self.permutations and not self.folds:
            raise InputError("`permutations` tests the held-out error, which `folds=0` skips.")
        result, tuned, self.calibration_ = validate(
            estimator,
            table,
            self.folds,
            final=True,
            permutations=self.permutations,
            tuning=self.tuning,
            standardise=self.standardise,
            seed=self.seed,
        )
        self.estimator_ = tuned.estimator
        self.scaling_ = tuned.scaling
        self.parameters_ = tuned.estimator.parameters_ if self.method == AUTO else tuned.point
        self.classes_ = table.classes
        self.features_ = table.features
        self.categories_ = table.categories
        support = any_by_feature(support_of(tuned.estimator, tuned.scaling), table.owners)
        self.selected_ = self.features_[support].tolist()
        near = stand_ins(table.X, table.owners, np.flatnonzero(support))
        self.stand_ins_ = {
            name: self.features_[places].tolist()
            for name, places in zip(self.selected_, near, strict=True)
        }
        self.used_ = None if table.used.all() else table.used
        self.left_out_ = table.left_out
        self.validation_ = result.drop_vars(_NOT_STORED, errors="ignore").to_dict("array")
        self.held_out_by_ = result.attrs.get("held_out_by")
        self.columns_ = {"id": "id", "target": table.target, "categories": list(table.categories)}
        return self

    @property
    def validation(self) -> xr.Dataset:
        """The result of `cross_validate`, without what it tells of single rows."""
        return xr.Dataset.from_dict(self.validation_)

    @property
    def owners(self) -> np.ndarray:
        """For each column that `estimator_` takes, the place of its feature in `features_`."""
        return owners_of(self.features_, self.categories_ or {})

    def predict(self, X: ArrayLike) -> np.ndarray:
        """The label of each row.

        Parameters
        ----------
        X : array or DataFrame
            An array has the columns of the training `X`. A DataFrame needs only `selected_`.
        """
        scaled = self._scaled(X)
        return self.classes_[self.estimator_.predict(scaled)]

    @available_if(lambda self: self.calibration_ is not None or not hasattr(self, "estimator_"))
    def predict_proba(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) probabilities, calibrated on held-out rows.

        A model from an earlier release lacks this method, as does one with no rows to hold out.

        Parameters
        ----------
        X : array or DataFrame
            As for `predict`.
        """
        return self.probabilities_of(self.decision_function(X))

    def probabilities_of(self, scores: np.ndarray) -> np.ndarray:
        """`predict_proba`, for a caller that has the scores already.

        Parameters
        ----------
        scores : ndarray
            What `decision_function` gave.
        """
        return self.calibration_(scores)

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
        return description_of(self)

    def _scaled(self, X: ArrayLike) -> np.ndarray:
        """What `estimator_` takes. Features that it does not use are at their means."""
        check_is_fitted(self, "estimator_")
        categories = self.categories_ or {}
        text = [name for name in self.selected_ if name in categories]
        values = encode(typed_table(self._selected_columns(X), text), categories)
        is_selected = np.isin(self.features_, self.selected_)[self.owners]
        rows = np.tile(self.scaling_.mean, (len(values), 1))
        rows[:, is_selected] = values
        scaled = self.scaling_(rows)
        if (gaps := np.isnan(rows)).any():
            log.warning(
                "Missing values are filled with the training mean, in %d of %d rows: %s.",
                gaps.any(axis=1).sum(),
                len(rows),
                listed(self.features_[any_by_feature(gaps.any(axis=0), self.owners)]),
            )
        return scaled

    def _selected_columns(self, X: ArrayLike) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            named = X.rename(columns=str)
            if absent := [name for name in self.selected_ if name not in named.columns]:
                raise InputError(
                    f"`X` lacks features that the model uses: {listed(absent)}. Add them."
                )
            return named[self.selected_]
        used = np.ones(len(self.features_), bool) if self.used_ is None else self.used_
        if np.shape(X)[1:] != used.shape:
            raise InputError(
                f"`X` has the shape {np.shape(X)}, but the model takes {len(used)} columns."
            )
        return as_table(X).loc[:, used].set_axis(self.features_, axis=1)[self.selected_]
