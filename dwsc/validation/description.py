"""What `dwsc select` says about its model, as plain data."""

from collections import Counter
from typing import Any, Protocol

import numpy as np
import xarray as xr

from dwsc.selection.automatic import AutoSelector
from dwsc.validation.held_out import class_report, left_out_report

_FEATURES_SHOWN = 30
_STAND_INS_SHOWN = 3


class Fitted(Protocol):
    """The parts of a `TableClassifier` that are described."""

    method: str
    estimator_: Any
    parameters_: dict[str, Any]
    classes_: np.ndarray
    features_: np.ndarray
    selected_: list[str]
    stand_ins_: dict[str, list[str]] | None
    categories_: dict[str, np.ndarray] | None
    left_out_: dict[str, str] | None
    held_out_by_: str | None

    @property
    def validation(self) -> xr.Dataset: ...

    @property
    def owners(self) -> np.ndarray: ...


def description_of(model: Fitted) -> dict[str, Any]:
    result = model.validation
    recalls = result["recall"].values if "recall" in result else None
    by_feature = _by_feature(model, result)
    return {
        "classes": class_report(model.classes_, result["n_rows"].values, recalls, "rows"),
        "leading_features": [_shortened(record) for record in by_feature[:_FEATURES_SHOWN]],
        "left_out": left_out_report(model.left_out_ or {}),
        "method": model.method,
        **_choice_of_method(model.estimator_, result),
        "held_out_by": model.held_out_by_,
        **_figures(result),
        "tuned_by": _measure(model, result),
        "parameters": model.parameters_,
        "offered_features": len(model.features_),
        "selected_features": len(model.selected_),
        "selected": model.selected_,
        "by_feature": by_feature,
    }


def _choice_of_method(estimator: Any, result: xr.Dataset) -> dict[str, Any]:
    if not isinstance(estimator, AutoSelector):
        return {}
    in_folds = result["chosen_method"].values.tolist() if "chosen_method" in result else []
    return {
        "chosen_method": estimator.method_,
        "chosen_in_folds": dict(Counter(in_folds).most_common()),
        "standings": estimator.standings_,
    }


def _figures(result: xr.Dataset) -> dict[str, Any]:
    """The held-out figures, with None for those that were not measured."""

    def mean(name: str) -> float | None:
        return float(result[name].mean()) if name in result else None

    interval = result["error_interval"].values.tolist() if "error_interval" in result else None
    figures = {
        "error": mean("error"),
        "error_interval": interval,
        "error_spread": float(result["error"].std(ddof=1)) if "error" in result else None,
        "majority_error": result.attrs["majority_error"],
        "auc": mean("auc"),
        "n_selected": mean("n_selected"),
    }
    if "p_value" in result:
        figures |= {"p_value": mean("p_value"), "permutations": result.sizes["permutation"]}
    return figures


def _measure(model: Fitted, result: xr.Dataset) -> str | None:
    """What chose the parameters."""
    measure = "Brier score" if isinstance(model.estimator_, AutoSelector) else "error"
    balanced = "balanced " if result.attrs["balanced"] else ""
    return balanced + measure if model.parameters_ else None


def _by_feature(model: Fitted, result: xr.Dataset) -> list[dict[str, Any]]:
    """A record for each selected feature, first those that most folds agree on."""
    places = {name: place for place, name in enumerate(model.features_.tolist())}
    in_folds = result["selected"].values if "selected" in result else None
    weights = _strongest_weights(model)
    records = []
    for name in model.selected_:
        record: dict[str, Any] = {"feature": name}
        near = (model.stand_ins_ or {}).get(name)
        if in_folds is not None:
            record["share_of_folds"] = float(in_folds[:, places[name]].mean())
        if in_folds is not None and near is not None:
            either = in_folds[:, [places[other] for other in (name, *near)]].any(axis=1)
            record["share_with_stand_ins"] = float(either.mean())
        record |= weights.get(name, {})
        records.append(record if near is None else record | {"stand_ins": near})
    return sorted(records, key=_steadiest_first)


def _steadiest_first(record: dict[str, Any]) -> tuple[float, float]:
    return -record.get("share_of_folds", 0), -abs(record.get("weight", 0))


def _strongest_weights(model: Fitted) -> dict[str, dict[str, Any]]:
    """A linear model's largest weight on each feature, with its class and any category."""
    owners = model.owners
    coef = np.array(getattr(model.estimator_, "coef_", ()))
    if coef.shape[1:] != owners.shape:
        return {}
    # With two classes, the one row of weights scores the second.
    classes = model.classes_.tolist()[-len(coef) :]
    weights = {}
    by_feature = np.split(coef, np.flatnonzero(np.diff(owners)) + 1, axis=1)
    for name, part in zip(model.features_.tolist(), by_feature, strict=True):
        row, column = np.unravel_index(np.abs(part).argmax(), part.shape)
        weights[name] = {"weight": float(part[row, column]), "for_class": classes[row]}
        if name in (categories := model.categories_ or {}):
            weights[name]["category"] = str(categories[name][column]) or "missing"
    return weights


def _shortened(record: dict[str, Any]) -> dict[str, Any]:
    if "stand_ins" not in record:
        return record
    return record | {"stand_ins": record["stand_ins"][:_STAND_INS_SHOWN]}
