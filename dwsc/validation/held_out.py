"""The folds behind a held-out figure, and its report by class, for tables and signals alike."""

import logging
from typing import Any

import numpy as np

from dwsc.base.errors import InputError
from dwsc.estimators.folds import assign_folds
from dwsc.io.tables.grouping import Groups

log = logging.getLogger(__name__)


def outer_folds(
    y: np.ndarray, classes: np.ndarray, folds: int, groups: Groups, seed: int
) -> np.ndarray:
    """The fold that holds out each row, numbered from 0. `y` indexes the names in `classes`.

    Folds are stratified and keep `groups` whole. With too few groups, each is a fold.
    """
    unit = f"groups (by {' and '.join(groups.by)})" if groups.by else "rows"
    count = int(groups.numbers.max()) + 1
    if min(folds, count) < 2:
        raise InputError(
            f"A held-out figure takes at least 2 folds and 2 {unit}, but there are {folds} and "
            f"{count}. Check `folds` and `groups`, or skip it with `folds=0`."
        )
    if count < folds:
        log.info("There are only %d %s, so each is a fold.", count, unit)
    rng = np.random.default_rng(seed)
    assigned = assign_folds(y, min(folds, count), rng, groups.numbers if groups.by else None)
    for name in classes[confined_classes(y, assigned)]:
        log.warning(
            "The class %s has too few %s to be both learned and held out, so its recall is 0.",
            name,
            unit,
        )
    return np.unique(assigned, return_inverse=True)[1]


def confined_classes(y: np.ndarray, folds: np.ndarray) -> list[int]:
    """The classes that lie wholly in one fold."""
    return [number for number in np.unique(y) if np.ptp(folds[y == number]) == 0]


def held_out_by(n_folds: int, groups: Groups, sample: str = "") -> str:
    """What a figure was measured on, such as "5 folds, by patient and identical rows"."""
    together = f", by {' and '.join(groups.by)}" if groups.by else ""
    return f"{n_folds} folds{sample}{together}"


def recalls_of(y: np.ndarray, predicted: np.ndarray) -> np.ndarray:
    """The share of each class that was found."""
    return np.bincount(y, predicted == y) / np.bincount(y)


def class_report(
    classes: np.ndarray, counts: np.ndarray, recalls: np.ndarray | None, unit: str
) -> list[dict[str, Any]]:
    """A record for each class: its name, how many `unit` it has, and its held-out recall."""
    found = [None] * len(classes) if recalls is None else recalls.tolist()
    return [
        {"class": name, unit: count, "held_out_recall": recall}
        for name, count, recall in zip(classes.tolist(), counts.tolist(), found, strict=True)
    ]


def left_out_report(reasons: dict[str, str]) -> list[dict[str, str]]:
    """A record for each column that was not learned from."""
    return [{"column": name, "reason": reason} for name, reason in reasons.items()]
