"""An honest score for a signal classifier: wavelets, bins and weights are fitted in each fold."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.estimators.scores import by_class
from dwsc.io.signals.collection import Signals, Span
from dwsc.io.tables.grouping import Groups, subjects_in
from dwsc.io.tables.screening import Column
from dwsc.signals.inputs import SignalEstimator, stratified_sample
from dwsc.signals.memory import is_limited, run_within_limit
from dwsc.validation.calibration import Calibration
from dwsc.validation.copies import near_copies, sketch
from dwsc.validation.figures import auc_of, error_interval
from dwsc.validation.held_out import class_report, held_out_by, outer_folds, recalls_of

MOST_SIGNALS = 5000
_STRETCHES_A_FOLD = 4  # so that a class that fills one part of a recording is in several folds
_COMPARED_SAMPLES = 1024
_EDGE = 3  # samples at each end of a record that might be something else


@dataclass(frozen=True)
class HeldOut:
    """A `sample` of at most about 5,000 labelled signals, and the folds that it is split into.

    The sample's labels are places in `classes`, and `counts` has the sizes of those in the whole
    collection. `folds` has the rows that each fold holds out, and is empty if there is no score.
    """

    sample: Signals
    classes: np.ndarray
    counts: np.ndarray
    groups: Groups
    folds: list[np.ndarray]

    @classmethod
    def plan(cls, signals: Signals, folds: int, seed: int) -> Self:
        """Records of one group, ID or recording stay together, and so do copies of a record."""
        classes, y = np.unique(np.asarray(signals.labels), return_inverse=True)
        rows = stratified_sample(y, MOST_SIGNALS, np.random.default_rng(seed))
        sample = replace(signals, labels=y).take(rows)
        _check_edges(sample)
        groups = Groups.of_single_rows(len(rows))
        held = []
        largest_class = int(np.bincount(y[rows]).max())
        if folds and largest_class > 1:
            if not is_limited():  # or else each fold reads its own, which is slower
                sample = sample.loaded()
            groups = _related(sample, folds)
            assigned = outer_folds(y[rows], classes, min(folds, largest_class), groups, seed)
            held = [np.flatnonzero(assigned == fold) for fold in np.unique(assigned)]
        return cls(sample, classes, np.bincount(y), groups, held)

    def assess(self, model: SignalEstimator) -> tuple[dict[str, Any], Calibration | None]:
        """Cross-validate the settings of the fitted `model`, for a report and a calibration.

        A class that the training part of a fold lacks counts as missed.
        """
        report = {
            "classes": class_report(self.classes, self.counts, None, "signals"),
            "held_out_accuracy": None,
            "held_out_accuracy_interval": None,
            "held_out_auc": None,
            "majority_baseline": float(self.counts.max() / self.counts.sum()),
            "held_out_by": None,
        }
        if not self.folds:
            return report, None
        y = np.asarray(self.sample.labels)
        scores, fold_of = self._scores(model)
        predicted = scores.argmax(axis=1)
        recalls = recalls_of(y, predicted)
        weights = (self.counts / np.bincount(y))[y]  # rare classes have more than their share
        calibration = Calibration.fit(scores, y, weights)
        errors = error_interval(predicted != y, self.groups.numbers, len(self.folds), weights)
        return report | {
            "classes": class_report(self.classes, self.counts, recalls, "signals"),
            "held_out_accuracy": float(recalls @ self.counts / self.counts.sum()),
            "held_out_accuracy_interval": [1 - errors[1], 1 - errors[0]],
            "held_out_auc": _auc(calibration(scores), scores, y, fold_of),
            "held_out_by": held_out_by(len(self.folds), self.groups, f" of {len(y):,} signals"),
        }, calibration

    def _scores(self, model: SignalEstimator) -> tuple[np.ndarray, np.ndarray]:
        """Each record's held-out scores (records, classes), and its fold."""
        y = np.asarray(self.sample.labels)
        splits = [(self.training_rows(held), held) for held in self.folds]
        score = partial(_scores, type(model), model.get_params(), model.ragged_, self.sample, y)
        largest = self.sample.take(max((rows for rows, _ in splits), key=len))
        need = model.bytes_to_fit(largest)
        scores = np.empty((len(y), len(self.classes)))
        fold_of = np.empty(len(y), int)
        for fold, found in enumerate(run_within_limit("Cross-validating", score, splits, need)):
            scores[self.folds[fold]] = found
            fold_of[self.folds[fold]] = fold
        return scores, fold_of

    def training_rows(self, held: np.ndarray) -> np.ndarray:
        """All others, apart from windows that share a sample with a `held` one."""
        if not self.sample.windows:
            return np.setdiff1d(np.arange(len(self.sample)), held)
        rows = np.flatnonzero(~self.sample.windows.overlapping(held))
        if not len(rows):
            raise InputError(
                f"{self.sample.source} is too short for a held-out figure, as its windows overlap "
                "those of every fold. Shorten `window`, or skip the figure with `folds=0`."
            )
        return rows


def _auc(
    probabilities: np.ndarray, scores: np.ndarray, y: np.ndarray, folds: np.ndarray
) -> float | None:
    """Of the records whose class their fold had learned, since the others were never ranked."""
    ranked = np.isfinite(scores[np.arange(len(y)), y])
    if len(np.unique(y[ranked])) < 2:
        return None
    return auc_of(probabilities[ranked], y[ranked], folds[ranked])


def _related(signals: Signals, folds: int) -> Groups:
    """Which records are held out together."""
    groups = Groups.of_single_rows(len(signals))
    if signals.groups is not None:
        groups = Groups.given(signals.groups, signals.grouped_by)
    if signals.windows:
        recordings = np.unique(signals.windows.recordings, return_inverse=True)[1]
        pairs = np.unique(np.c_[recordings, np.asarray(signals.labels)], axis=0)
        # If no class has two recordings, a recording that is held out could not have been learned.
        if not groups.by and np.bincount(pairs[:, 1]).max() == 1:
            return _stretches(recordings, _STRETCHES_A_FOLD * folds)
        groups = groups.joined(recordings, "recording")
    if signals.ids is not None:
        ids = pd.DataFrame({"ID": signals.ids})
        groups = groups.with_subjects(subjects_in(ids, np.asarray(signals.labels), "ID"))
    by_span = run_within_limit("Looking for copies", partial(_signatures, signals), signals.spans())
    digests, sketches = (np.concatenate(parts) for parts in zip(*by_span, strict=True))
    groups = groups.joined(pd.factorize(digests)[0], "identical records")
    if signals.windows:  # beats of different people are alike without being copies
        return groups
    return groups.with_subjects({"nearly identical records": near_copies(sketches)})


def _stretches(recordings: np.ndarray, count: int) -> Groups:
    """Each recording's windows, which are in order of time, in `count` equal groups."""
    sizes = np.bincount(recordings)
    places = pd.Series(recordings).groupby(recordings).cumcount().to_numpy()
    stretches = recordings * count + places * count // sizes[recordings]
    return Groups.given(stretches, "stretches of time")


def _signatures(signals: Signals, span: Span) -> list[np.ndarray]:
    """For each record of a `span`, a digest of all its samples and a sketch of the first ones."""
    digests = []
    starts = np.zeros((span[1] - span[0], _COMPARED_SAMPLES))
    for rows in signals.chunks(span):
        for row, record, length in zip(rows, *signals.read(rows), strict=True):
            samples = record[..., :length].ravel() + 0.0  # which turns -0.0 into 0.0
            starts[row - span[0], : samples.size] = samples[:_COMPARED_SAMPLES]
            # Dead sensors give the same flat line to unrelated subjects.
            content = samples.data if np.ptp(samples) else str(row).encode()
            digests.append(hashlib.sha1(content, usedforsecurity=False).hexdigest())
    return [np.array(digests), sketch(starts)]


def _check_edges(signals: Signals) -> None:
    """Refuse records that start or end in a counter or in their label.

    Such a column of a table has been left out by now, unless it is named like the samples.
    """
    length = signals.shape[-1]
    if signals.windows or len(signals.shape) > 1 or length < 4 * _EDGE:
        return
    some = signals.take(
        stratified_sample(np.asarray(signals.labels), 256, np.random.default_rng(0))
    )
    edges = [*range(_EDGE), *range(-_EDGE, 0)]
    places = [*edges, _EDGE, -_EDGE - 1]
    values = np.array([record[0].take(places, mode="wrap") for record in some.records()])
    leaks = [Column(column, np.asarray(some.labels), length).leak() for column in values.T]
    if any(leaks[len(edges) :]):  # made-up signals without noise follow from their class throughout
        return
    for place, column, leak in zip(edges, values.T, leaks, strict=False):
        if leak and (column % 1 == 0).all():
            raise InputError(
                f"{signals.source}: sample {place % length + 1} {leak}, so it is not part of the "
                "signals. Remove it, or name its column with `id_column` or `groups`."
            )


def _scores(
    kind: type,
    parameters: dict[str, Any],
    ragged: bool,
    signals: Signals,
    y: np.ndarray,
    split: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """The scores (held rows, classes) by a model of the training rows; -inf if it lacks a class."""
    training, held = split
    learned = np.unique(y[training])
    scores = np.full((len(held), y.max() + 1), -np.inf)
    if len(learned) == 1:
        scores[:, learned] = 0
        return scores
    model = kind(**parameters).fit(signals.take(training), y[training])
    model.ragged_ = ragged  # the only short signals may be among those held out
    scores[:, learned] = by_class(
        model.decision_function(signals.take(held)).reshape(len(held), -1)
    )
    return scores
