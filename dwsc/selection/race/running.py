"""Running a race: all entries meet the first split, and those that keep up meet the next."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from dwsc.estimators.tuning import Scheme, held_out_masks
from dwsc.selection.race.entries import Entry, EntryFit, Training
from dwsc.selection.race.gaussian import fit_gaussian, gaussian_entries, ranked_rows
from dwsc.selection.race.linear import fit_linear, linear_entries
from dwsc.selection.race.standings import Record, Standings

SCHEMES = (
    Scheme(min_rows=8000, n_folds=5, folds_held_out=1, repeats=1),
    Scheme(min_rows=3000, n_folds=5, folds_held_out=2, repeats=1),
    Scheme(min_rows=400, n_folds=5, folds_held_out=5, repeats=1),
    Scheme(min_rows=120, n_folds=5, folds_held_out=5, repeats=2),
    Scheme(min_rows=0, n_folds=5, folds_held_out=5, repeats=3),
)
#: The most rows that an SVM learns from. Their kernel matrix takes 100 MB.
MACHINE_ROWS = 5000
_MOST_HELD_ROWS = 3000
_HELD_IN_HEAT = 1000
_FINALISTS_OF_HEAT = 6
_LEAST_JUDGED_ROWS = 40


class Result(NamedTuple):
    """The `winner`, fitted to all rows, and how the best entry of each method did."""

    winner: Entry
    fit: EntryFit
    sharpness: float
    standings: list[dict[str, Any]]


def run_race(table: Training, subjects: np.ndarray | None, seed: int | None) -> Result:
    """Choose an entry by its held-out rows. Rows with equal `subjects` are held out together."""
    masks = held_out_masks(table.y, seed, subjects, SCHEMES)
    splits = [_split(table, mask) for mask in masks]
    entries = linear_entries() + _after_heat(*splits[0])

    records = {entry: Record([], []) for entry in entries}
    last_seen: dict[str, dict[str, Any]] = {}
    for count, (training, held) in enumerate(splits, 1):
        records = _run(training, held, records)
        held_so_far = np.concatenate([held.rows for _, held in splits[:count]])
        if len(held_so_far) < _LEAST_JUDGED_ROWS and count < len(splits):
            continue
        standings = _judge(records, replace(table, rows=held_so_far))
        last_seen |= _best_of_each_method(standings, count)
        contenders = set(standings.contenders())
        records = {entry: record for entry, record in records.items() if entry in contenders}
        if len(records) == 1:
            break

    place = standings.winner()
    winner = standings.entries[place]
    [(_, fit)] = _fit(table, [winner], final=True)
    return Result(winner, fit, standings.sharpness[place], list(last_seen.values()))


def _split(table: Training, is_held: np.ndarray) -> tuple[Training, Training]:
    held = replace(table, rows=table.rows[is_held[table.rows]])
    return replace(table, rows=table.rows[~is_held[table.rows]]), held.sample(_MOST_HELD_ROWS)


def _after_heat(training: Training, held: Training) -> list[Entry]:
    """The nonlinear entries. With many rows, just the few that do best on a sample of them."""
    entries = gaussian_entries(training)
    sample = training.sample(ranked_rows(training))
    if sample is training:
        return entries
    held = held.sample(_HELD_IN_HEAT)
    records = _run(sample, held, {entry: Record([], []) for entry in entries})
    finalists = _judge(records, held).contenders()[:_FINALISTS_OF_HEAT]
    return [entry for entry in entries if entry in finalists]


def _run(training: Training, held: Training, records: dict[Entry, Record]) -> dict[Entry, Record]:
    """The `records` with one more split."""
    X_held = held.X[held.rows]
    extended = {}
    for entry, fit in _fit(training, list(records), final=False):
        scores, sizes = records[entry]
        size = len(np.unique(training.owners[fit.columns]))
        extended[entry] = Record([*scores, fit.class_scores(X_held)], [*sizes, size])
    return extended


def _fit(
    training: Training, entries: Sequence[Entry], final: bool
) -> Iterator[tuple[Entry, EntryFit]]:
    linear = [entry for entry in entries if entry.is_linear]
    if linear:
        yield from fit_linear(training, linear, final)
    yield from fit_gaussian(training.sample(MACHINE_ROWS), entries[len(linear) :])


def _judge(records: dict[Entry, Record], held: Training) -> Standings:
    return Standings.of(records, held.rows, held.classes, held.row_weights)


def _best_of_each_method(standings: Standings, n_splits: int) -> dict[str, dict[str, Any]]:
    best = {}
    for place in np.argsort(-standings.losses.mean(axis=1)):
        method = standings.entries[place].method
        best[method] = {
            "method": method,
            "splits_run": n_splits,
            "features": float(standings.n_features[place]),
            "inner_error": float(standings.error[place]),
            "inner_brier_score": float(standings.brier[place]),
        }
    return best
