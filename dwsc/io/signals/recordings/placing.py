"""Where windows lie in one recording, and their labels. Places count samples; "" is no label."""

import math
from collections import defaultdict

import numpy as np

from dwsc.io.signals.recordings.recording import Annotations
from dwsc.io.signals.windows import Cutting

#: The start and the label of each window.
Placed = tuple[np.ndarray, np.ndarray]


def regularly(length: int, annotations: Annotations, cutting: Cutting) -> Placed:
    """Windows at every step of a recording of this `length`, labelled by events or intervals."""
    starts = _steps(0, length, cutting)
    if annotations.are_events.any():
        return starts, _nearest_labels(starts, annotations, cutting)
    return starts, _covering_labels(starts, annotations, cutting)


def around(annotations: Annotations, cutting: Cutting) -> Placed:
    """A window around each event, or around the middle of each interval."""
    middles = _samples((annotations.starts + annotations.ends) / 2, cutting)
    return _in_order(middles - (cutting.before or 0), annotations.labels)


def within(length: int, intervals: Annotations, cutting: Cutting) -> Placed:
    """Windows from the start of each interval on, or one on the middle of a shorter interval.

    They have the interval's label, unless one of another class covers most of them too.
    """
    firsts, lasts = _samples(intervals.starts, cutting), _samples(intervals.ends, cutting)
    by_interval = [
        _steps(max(first, 0), min(last, length), cutting)
        if last - first >= cutting.samples and first < length
        else np.array([(first + last - cutting.samples) // 2])
        for first, last in zip(firsts, lasts, strict=True)
    ]
    starts = np.concatenate([np.empty(0, int), *by_interval])
    labels = np.repeat(intervals.labels, [len(some) for some in by_interval])
    is_inside = np.repeat(lasts - firsts >= cutting.samples, [len(some) for some in by_interval])
    labels[is_inside] = _covering_labels(starts[is_inside], intervals, cutting)
    return _in_order(starts, labels)


def merged(intervals: Annotations) -> Annotations:
    """With the intervals of one label joined where they touch or overlap.

    >>> merged(Annotations.of([(0, 2, "a"), (2, 5, "a"), (4, 6, "b")])).rows()
    [(0, 5, 'a'), (4, 6, 'b')]
    """
    by_label: dict[str, list[tuple[float, float, str]]] = defaultdict(list)
    for start, end, label in intervals.rows():
        joined = by_label[label]
        if joined and start <= joined[-1][1] + 1e-6:
            earlier_start, earlier_end, _ = joined.pop()
            start, end = earlier_start, max(end, earlier_end)
        joined.append((start, end, label))
    return Annotations.of([row for rows in by_label.values() for row in rows])


def gaps(intervals: Annotations, seconds: float, label: str) -> Annotations:
    """The stretches of a recording that none of the `intervals` covers."""
    starts = np.r_[0, np.maximum.accumulate(intervals.ends)]
    ends = np.minimum(np.r_[intervals.starts, seconds], seconds)
    return Annotations(starts, ends, np.full(len(starts), label))[ends > starts]


def _samples(seconds: np.ndarray, cutting: Cutting) -> np.ndarray:
    return np.rint(np.clip(seconds * cutting.rate, -(2**52), 2**52)).astype(np.int64)


def _steps(start: int, stop: int, cutting: Cutting) -> np.ndarray:
    """Each start is rounded on its own, so that a step of a fraction of a sample does not drift."""
    count = max(math.floor((stop - start - cutting.samples) / cutting.step + 1e-9) + 1, 0)
    return start + np.rint(np.arange(count) * cutting.step).astype(np.int64)


def _in_order(starts: np.ndarray, labels: np.ndarray) -> Placed:
    order = np.argsort(starts, kind="stable")
    return starts[order], labels[order]


def _nearest_labels(starts: np.ndarray, events: Annotations, cutting: Cutting) -> np.ndarray:
    """The label of the event nearest to each window's middle, if that lies in the window."""
    times = _samples(events.starts, cutting)
    nearest = np.searchsorted((times[1:] + times[:-1]) / 2, starts + cutting.samples / 2)
    is_inside = (starts <= times[nearest]) & (times[nearest] < starts + cutting.samples)
    return np.where(is_inside, events.labels[nearest], "")


def _covering_labels(starts: np.ndarray, intervals: Annotations, cutting: Cutting) -> np.ndarray:
    """The one label that covers over half of each window. The `intervals` have been merged."""
    labels = np.full(len(starts), "", intervals.labels.dtype)
    n_covering = np.zeros(len(starts), int)
    for label in np.unique(intervals.labels):
        own = intervals[intervals.labels == label]
        edges = _samples(np.c_[own.starts, own.ends], cutting)
        totals = np.diff(edges).cumsum()
        # How much time the label has covered so far rises within its intervals, and rests between.
        so_far = np.c_[np.r_[0, totals[:-1]], totals]
        at_start, at_end = np.interp(
            [starts, starts + cutting.samples], edges.ravel(), so_far.ravel()
        )
        covers = at_end - at_start > cutting.samples / 2
        labels[covers] = label
        n_covering += covers
    return np.where(n_covering == 1, labels, "")
