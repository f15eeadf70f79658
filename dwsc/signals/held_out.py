"""An honest score for a signal classifier: wavelets, bins and weights are fitted in each fold."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError
from dwsc.engine.tasks import run_tasks
from dwsc.io.signals.collection import Signals, Span
from dwsc.io.tables.grouping import Groups, subjects_in
from dwsc.io.tables.screening import Column
from dwsc.signals.inputs import SignalEstimator, stratified_sample
from dwsc.validation.copies import near_copies, sketch
from dwsc.validation.held_out import class_report, held_out_by, outer_folds, recalls_of

MOST_SIGNALS = 5000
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
        """Records of one group or ID stay together, and so do copies of a record."""
        classes, y = np.unique(np.asarray(signals.labels), return_inverse=True)
        rows = stratified_sample(y, MOST_SIGNALS, np.random.default_rng(seed))
        sample = replace(signals, labels=y).take(rows)
        _check_edges(sample)
        groups = Groups.of_single_rows(len(rows))
        held = []
        largest_class = int(np.bincount(y[rows]).max())
        if folds and largest_class > 1:
            sample = sample.loaded()
            groups = _related(sample)
            assigned = outer_folds(y[rows], classes, min(folds, largest_class), groups, seed)
            held = [np.flatnonzero(assigned == fold) for fold in np.unique(assigned)]
        return cls(sample, classes, np.bincount(y), groups, held)

    def report(self, model: SignalEstimator) -> dict[str, Any]:
        """Cross-validate the settings of the fitted `model`.

        A class that the training part of a fold lacks counts as missed.
        """
        report = {
            "classes": class_report(self.classes, self.counts, None, "signals"),
            "held_out_accuracy": None,
            "majority_baseline": float(self.counts.max() / self.counts.sum()),
            "held_out_by": None,
        }
        if not self.folds:
            return report
        y = np.asarray(self.sample.labels)
        predict = partial(
            _predicted, type(model), model.get_params(), model.ragged_, self.sample, y
        )
        predicted = np.empty_like(y)
        by_fold = run_tasks("Cross-validating", predict, self.folds)
        predicted[np.concatenate(self.folds)] = np.concatenate(by_fold)
        recalls = recalls_of(y, predicted)
        return report | {
            "classes": class_report(self.classes, self.counts, recalls, "signals"),
            "held_out_accuracy": float(recalls @ self.counts / self.counts.sum()),
            "held_out_by": held_out_by(len(self.folds), self.groups, f" of {len(y):,} signals"),
        }


def _related(signals: Signals) -> Groups:
    """Which records are held out together."""
    groups = Groups.of_single_rows(len(signals))
    if signals.groups is not None:
        groups = Groups.given(signals.groups, signals.grouped_by)
    if signals.ids is not None:
        ids = pd.DataFrame({"ID": signals.ids})
        groups = groups.with_subjects(subjects_in(ids, np.asarray(signals.labels), "ID"))
    by_span = run_tasks("Looking for copies", partial(_signatures, signals), signals.spans())
    digests, sketches = (np.concatenate(parts) for parts in zip(*by_span, strict=True))
    groups = groups.joined(pd.factorize(digests)[0], "identical records")
    return groups.with_subjects({"nearly identical records": near_copies(sketches)})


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
    if len(signals.shape) > 1 or length < 4 * _EDGE:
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


def _predicted(
    kind: type,
    parameters: dict[str, Any],
    ragged: bool,
    signals: Signals,
    y: np.ndarray,
    held: np.ndarray,
) -> np.ndarray:
    """The classes of the `held` rows, by a model of the others."""
    training = np.setdiff1d(np.arange(len(signals)), held)
    if np.ptp(y[training]) == 0:
        return np.full(len(held), y[training[0]])
    model = kind(**parameters).fit(signals.take(training), y[training])
    model.ragged_ = ragged  # the only short signals may be among those held out
    return model.predict(signals.take(held))
