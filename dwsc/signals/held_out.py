"""An honest score for a signal classifier: wavelets, bins and weights are all fitted again in each fold."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.estimators.tuning import assign_folds
from dwsc.io.signals.collection import Signals
from dwsc.signals.inputs import stratified_sample

MOST_SIGNALS = 5000


def held_out_report(model: Any, signals: Signals, folds: int, seed: int) -> dict[str, Any]:
    """Cross-validate the fitted `model`'s settings on at most about 5,000 of the labelled `signals`.

    Records of one group are held out together. A class that a fold's training part lacks counts as missed.
    """
    names, classes = np.unique(np.asarray(signals.labels), return_inverse=True)
    counts, rows = (
        np.bincount(classes),
        stratified_sample(classes, MOST_SIGNALS, np.random.default_rng(seed)),
    )
    sample, truth = replace(signals, labels=classes).take(rows).loaded(), classes[rows]
    held = _folds(truth, sample.groups, folds, seed, signals.source)
    right = np.zeros(len(rows), bool)
    if held:
        fold = partial(_predicted, type(model), model.get_params(), model.ragged_, sample, truth)
        for part, predicted in zip(held, run_tasks("Cross-validating", fold, held), strict=True):
            right[part] = predicted == truth[part]
    recalls = np.bincount(truth, right) / np.bincount(truth)
    method = f"{len(held)} folds of {len(rows):,} signals" + ", by group" * (
        sample.groups is not None
    )
    return {
        "classes": [
            {"class": name, "signals": count, "held_out_recall": recall if held else None}
            for name, count, recall in zip(
                names.tolist(), counts.tolist(), recalls.tolist(), strict=True
            )
        ],
        "held_out_accuracy": float(recalls @ counts / counts.sum()) if held else None,
        "majority_baseline": float(counts.max() / counts.sum()),
        "held_out_by": method if held else None,
    }


def _folds(
    classes: np.ndarray, groups: np.ndarray | None, folds: int, seed: int, source: object
) -> list[np.ndarray]:
    """The rows that each fold holds out, if there are enough for two folds."""
    if folds and groups is not None and len(np.unique(groups)) < 2:
        raise InputError(
            f"{source} has only one group, so none can be held out. Check --groups, or pass --folds 0."
        )
    folds = min(
        folds,
        int(np.bincount(classes).max()),
        len(classes) if groups is None else len(np.unique(groups)),
    )
    if folds < 2:
        return []
    numbers = None if groups is None else np.unique(groups, return_inverse=True)[1]
    assigned = assign_folds(classes, folds, np.random.default_rng(seed), numbers)
    return [np.flatnonzero(assigned == fold) for fold in np.unique(assigned)]


def _predicted(
    kind: type,
    parameters: dict,
    ragged: bool,
    signals: Signals,
    classes: np.ndarray,
    held: np.ndarray,
) -> np.ndarray:
    fitted = np.setdiff1d(np.arange(len(signals)), held)
    if len(set(classes[fitted])) == 1:
        return np.full(len(held), classes[fitted[0]])
    model = kind(**parameters).fit(signals.take(fitted), classes[fitted])
    model.ragged_ = ragged  # the only short signals may be among those held out
    return model.predict(signals.take(held))
