"""The check that a collection has classes to learn."""

from dataclasses import replace

import numpy as np

from dwsc.base.errors import InputError
from dwsc.io.signals.collection import Signals
from dwsc.io.signals.windows import Windows
from dwsc.io.tables.targets import as_labels, check_labels, is_unlabelled


def require_labels(signals: Signals) -> Signals:
    """`signals`, if every one has a label and there are classes to learn.

    Of the windows of recordings, those without a label are left out.
    """
    if signals.windows:
        signals = _labelled_windows(signals, signals.windows)
    if signals.labels is None and str(signals.source).lower().endswith(".ts"):
        raise InputError(
            f"{signals.source} has no labels of classes: it lacks @classLabel true, and a "
            "@targetLabel is a number to regress. Name a file of classes with `target`."
        )
    if signals.labels is None:
        raise InputError(
            f"{signals.source} has no labels. Name their column, array or file with `target`, or "
            "put records that are files in a folder for each class."
        )
    hint = "; without a header, columns count from 0"
    check_labels(signals.labels, signals.names, signals.source, hint)
    return signals


def _labelled_windows(signals: Signals, windows: Windows) -> Signals:
    if signals.labels is None:
        raise InputError(
            f"{signals.source} has no labelled windows. Give a table with the columns start, end "
            "and label as `annotations`, or put the recordings in a folder for each class."
        )
    labelled = np.flatnonzero(~is_unlabelled(signals.labels))
    labels = as_labels(signals.labels[labelled])
    if len(np.unique(labels)) == 1:
        raise InputError(
            f"All labelled windows of {signals.source} are {labels[0]}. Give `annotations` of "
            "other classes, or name the time outside the intervals with `background`."
        )
    if len(labelled) == len(signals):
        return signals
    left_out = windows.left_out | {"windows without one label": len(signals) - len(labelled)}
    signals = replace(signals, windows=replace(windows, left_out=left_out))
    return replace(signals.take(labelled), labels=labels)
