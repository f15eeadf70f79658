"""Which annotations label the windows: events or intervals, and of which classes."""

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.text import listed
from dwsc.io.signals.recordings.finding import Archive
from dwsc.io.signals.recordings.placing import gaps, merged
from dwsc.io.signals.recordings.recording import Annotations
from dwsc.io.signals.settings import SignalReading, items_of


def chosen_annotations(
    archive: Archive, settings: SignalReading, regular: bool, window: float
) -> list[Annotations]:
    """For each recording, only events or only intervals. What is passed over joins `left_out`.

    The commoner kind is taken. `regular` windows prefer intervals, if those tell classes apart.
    A `window` lasts this many seconds.
    """
    everything = Annotations.joined(archive.annotations)
    _check_classes(np.unique(everything.labels).tolist(), settings)
    wanted = everything[_is_wanted(everything, settings)]
    events, intervals = wanted[wanted.are_events], wanted[~wanted.are_events]
    has_classes = len(set(intervals.labels)) > 1 or (len(intervals) and settings.background)
    use_events = len(events) > len(intervals) and not (regular and has_classes)
    if use_events and settings.background:
        raise InputError(
            "`background` labels the time between intervals, but the annotations are events. "
            "Give intervals as `annotations`, or leave it out."
        )

    chosen = []
    for recording, found in zip(archive.recordings, archive.annotations, strict=True):
        is_used = _is_wanted(found, settings) & (found.are_events == use_events)
        archive.left_out.update(
            f"{'events' if start == end else 'intervals'} labelled {label}"
            for start, end, label in found[~is_used].rows()
        )
        used = found[is_used]
        if settings.background:
            free = gaps(found[~found.are_events], recording.seconds, settings.background)
            if not regular:  # a window on a shorter gap would mostly show its neighbours
                free = free[free.ends - free.starts >= window]
            used = Annotations.of(used.rows() + free.rows())
        chosen.append(used if use_events else merged(used))
    return chosen


def _is_wanted(annotations: Annotations, settings: SignalReading) -> np.ndarray:
    if settings.classes is None:
        return np.ones(len(annotations), bool)
    return np.isin(annotations.labels, items_of(settings.classes))


def _check_classes(present: list[str], settings: SignalReading) -> None:
    known = [*present, settings.background]
    if absent := [name for name in items_of(settings.classes or "") if name not in known]:
        raise InputError(
            f"`classes` has {listed(absent)}, but the annotations have "
            f"{listed(present) or 'no labels'}. Check it."
        )
