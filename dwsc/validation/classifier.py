"""The model of `dwsc select`: a tuned estimator with its scaling, its column names and its held-out error."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from dwsc.base.errors import InputError
from dwsc.base.summaries import Displayed
from dwsc.base.text import listed
from dwsc.validation.methods import estimator_of
from dwsc.validation.nested import validate
from dwsc.validation.search import support_of
from dwsc.validation.settings import SelectionSettings

_PARAMETERS = ("C", "D", "sparsity", "loss", "kernel", "degree", "n_features")
_FEATURES_SHOWN = 30
_NOT_KEPT = [
    "inner_frequency",
    "predicted",
    "held_out_in",
]  # they are large, or tell of single rows


@dataclass
class TableClassifier(SelectionSettings, Displayed):
    """Cross-validates a method, then fits it to all rows. Its parameters are the options of `dwsc select`.

    Fitting sets `estimator_`, which takes `scaling_(X)` and gives numbers of `classes_`, the names `features_` and
    `selected_`, and the chosen `parameters_`. To predict, a DataFrame needs only the selected columns.
    """

    def estimator(self) -> Any:
        parameters = {name: getattr(self, name) for name in _PARAMETERS}
        if self.method == "ranking":  # its own default is for histograms, which few tables hold
            parameters["kernel"] = self.kernel or "gaussian"
        return estimator_of(self.method, self.seed, **parameters)

    def fit(self, X: ArrayLike, y: ArrayLike, groups: ArrayLike | None = None) -> Self:
        settings: dict[str, Any] = {
            "tuning": self.tuning,
            "standardise": self.standardise,
            "seed": self.seed,
        }
        result, tuned = validate(self.estimator(), X, y, self.folds, groups, final=True, **settings)
        self.estimator_, self.scaling_, self.parameters_ = (
            tuned.estimator,
            tuned.scaling,
            tuned.point,
        )
        self.classes_, self.features_ = result["class"].values, result["feature"].values
        self.selected_ = self.features_[self._support].tolist()
        self.validation_ = result.drop_vars(_NOT_KEPT, errors="ignore").to_dict("array")
        self.held_out_by_ = (
            f"{result.sizes['fold']} folds{', by group' * (groups is not None)}"
            if self.folds
            else None
        )
        self.columns_ = {"id": "id", "target": str(getattr(y, "name", None) or "label")}
        return self

    @property
    def validation(self) -> xr.Dataset:
        """The result of `cross_validate`, without what it tells of single rows."""
        return xr.Dataset.from_dict(self.validation_)

    def predict(self, X: ArrayLike) -> np.ndarray:
        return self.classes_[self.estimator_.predict(self._scaled(X))]

    def decision_function(self, X: ArrayLike) -> np.ndarray:
        """(n, n_classes) scores, or for two classes (n,) that are positive for `classes_[1]`."""
        return self.estimator_.decision_function(self._scaled(X))

    def describe(self) -> dict[str, Any]:
        result, validated = self.validation, bool(self.folds)
        recalls = result["recall"].values.tolist() if validated else [None] * len(self.classes_)
        return {
            "classes": [
                {"class": name, "rows": rows, "held_out_recall": recall}
                for name, rows, recall in zip(
                    self.classes_.tolist(), result["n_rows"].values.tolist(), recalls, strict=True
                )
            ],
            "leading_features": self._leading_features(result),
            "method": self.method,
            "held_out_by": self.held_out_by_,
            "error": float(result["error"].mean()) if validated else None,
            "error_spread": float(result["error"].std(ddof=1)) if validated else None,
            "majority_error": result.attrs["majority_error"],
            "n_selected": float(result["n_selected"].mean()) if validated else None,
            "tuned_by": ("balanced error" if result.attrs["balanced"] else "error")
            if self.parameters_
            else None,
            "parameters": self.parameters_,
            "offered_features": len(self.features_),
            "selected_features": len(self.selected_),
            "selected": self.selected_,
        }

    @property
    def _support(self) -> np.ndarray:
        return support_of(self.estimator_, self.scaling_)

    def _leading_features(self, result: xr.Dataset) -> list[dict[str, Any]]:
        """The selected features that most folds agree on. A weight is a linear model's largest for the feature."""
        selected, columns = np.flatnonzero(self._support), {"feature": self.features_}
        if "selection_frequency" in result:
            columns["share_of_folds"] = result["selection_frequency"].values
        if (
            np.shape(coef := np.array(getattr(self.estimator_, "coef_", ())))[1:]
            == self.features_.shape
        ):
            scores = np.abs(coef).argmax(axis=0)
            columns["weight"] = coef[scores, np.arange(len(scores))]
            columns["for_class"] = self.classes_[scores if len(coef) > 1 else scores + 1]
        rows = [
            {name: values[[feature]].tolist()[0] for name, values in columns.items()}
            for feature in selected
        ]
        rows.sort(key=lambda row: (-row.get("share_of_folds", 0), -abs(row.get("weight", 0))))
        return rows[:_FEATURES_SHOWN]

    def _scaled(self, X: Any) -> np.ndarray:
        if hasattr(X, "columns"):
            X = X.rename(columns=str)
            if absent := [name for name in self.selected_ if name not in X.columns]:
                raise InputError(
                    f"X lacks features that the model uses: {listed(absent)}. Add them."
                )
            values = X[self.selected_].to_numpy(float)
        elif np.shape(X)[1:] == self.features_.shape:
            values = np.asarray(X, float)[:, self._support]
        else:
            raise InputError(
                f"X has the shape {np.shape(X)}, but the model takes {len(self.features_)} columns."
            )
        rows = np.tile(self.scaling_.mean, (len(values), 1))
        rows[:, self._support] = values
        return self.scaling_(rows)
