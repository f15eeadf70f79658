"""Cutting recordings into a collection of windows, without reading their samples yet."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.base.text import listed
from dwsc.io.signals.collection import Signals
from dwsc.io.signals.recordings import placing
from dwsc.io.signals.recordings.channels import chosen_channels, numbers_of, shared_channels
from dwsc.io.signals.recordings.finding import Archive
from dwsc.io.signals.recordings.labelling import chosen_annotations
from dwsc.io.signals.recordings.reader import Source, WindowReader
from dwsc.io.signals.recordings.recording import Annotations
from dwsc.io.signals.settings import SignalReading, items_of, samples_in
from dwsc.io.signals.windows import Cutting, Windows
from dwsc.io.tables.targets import as_labels, is_unlabelled

log = logging.getLogger(__name__)
MAX_WINDOWS = 2**24
_MOST_UPSAMPLING = 10_000


def open_windows(path: Path, settings: SignalReading, like: Cutting | None) -> Signals:
    """The windows of the recordings at `path`. To predict, they are cut `like` a model's."""
    archive = Archive.at(path, settings)
    names = _channel_names(archive, settings, like)
    cutting = _stepped(like or _new_cutting(archive, names, settings), settings)
    sources = [Source.of(recording, names, cutting) for recording in archive.recordings]
    _check_sources(sources, cutting, path)

    # A model of regular windows is applied to all of a recording, whatever its annotations.
    regular = settings.step is not None or (like is not None and like.before is None)
    annotations = chosen_annotations(archive, settings, regular, cutting.samples / cutting.rate)
    before = None if regular else _before_events(annotations, cutting, settings, path)
    cutting = replace(cutting, before=before)
    if settings.before is not None and before is None:
        raise InputError("`before` applies to windows around events, not to these. Leave it out.")

    placed = []
    for name, source, found in zip(archive.names, sources, annotations, strict=True):
        starts, labels = _placed(source.length, found, cutting, regular)
        fits = (starts >= 0) & (starts + cutting.samples <= source.length)
        archive.left_out["windows that reach beyond their recording"] += int((~fits).sum())
        if not fits.any():
            archive.left_out[f"{name}, which has no window"] += 1
        placed.append((starts[fits], labels[fits]))
    return _collection(archive, sources, placed, cutting, path)


def _channel_names(archive: Archive, settings: SignalReading, like: Cutting | None) -> list[str]:
    if not settings.channels:
        return like.channels if like else shared_channels(archive.recordings)
    names = chosen_channels(archive.recordings[0], items_of(settings.channels))
    if like and len(names) != len(like.channels):
        raise InputError(
            f"`channels` names {len(names)}, but the model has {', '.join(like.channels)}. "
            "Name one to stand for each of those."
        )
    is_reordering = like and sorted(names) == sorted(like.channels)
    return like.channels if like and is_reordering else names


def _new_cutting(archive: Archive, names: list[str], settings: SignalReading) -> Cutting:
    """Its rate is that of the slowest recording, lest a class show by its highest frequencies."""
    channels = [[one.channels[k] for k in numbers_of(one, names)] for one in archive.recordings]
    rate = float(settings.rate or min(max(channel.rate for channel in own) for own in channels))
    if settings.window is None:
        raise InputError(
            f"{archive.recordings[0].path} is a recording of {archive.recordings[0].seconds:,.0f} "
            "seconds. Say how long a record is with `window`, as in `window='2s'`."
        )
    samples = round(samples_in("window", settings.window, rate))
    return Cutting(names, [channel.unit for channel in channels[0]], rate, samples, samples)


def _stepped(cutting: Cutting, settings: SignalReading) -> Cutting:
    """With the step of the settings, if they agree with the `cutting` in all else."""
    rate = cutting.rate
    window = cutting.samples
    if settings.window is not None:
        window = round(samples_in("window", settings.window, rate))
    if window != cutting.samples or settings.rate not in (None, rate):
        raise InputError(
            f"The model takes windows of {cutting.samples / rate:g} s at {rate:g} Hz. "
            "Leave `window` and `rate` out."
        )
    step = cutting.step if settings.step is None else samples_in("step", settings.step, rate)
    if window < 2 or step < 1:
        raise InputError(
            f"At {rate:g} Hz, `window` is {window} samples and `step` {step:.3g}. "
            "They must be at least 2 and 1."
        )
    return replace(cutting, step=float(step))


def _check_sources(sources: list[Source], cutting: Cutting, path: Path) -> None:
    rates = sorted({float(rate) for source in sources for rate in source.rates} - {cutting.rate})
    if rates and not cutting.rate / _MOST_UPSAMPLING <= rates[0]:
        raise InputError(
            f"{path} has a channel at {rates[0]:g} Hz, too slow to resample to {cutting.rate:g} "
            "Hz. Check `rate` and `channels`."
        )
    if rates:
        log.info("Resampling from %s Hz to %g Hz.", listed(f"{r:g}" for r in rates), cutting.rate)
    count = sum(source.length for source in sources) / cutting.step
    if count > MAX_WINDOWS:
        raise InputError(
            f"{path} would give {count:,.0f} windows, over the limit of {MAX_WINDOWS:,}. "
            "Lengthen `step` or `window`."
        )


def _before_events(
    annotations: list[Annotations], cutting: Cutting, settings: SignalReading, path: Path
) -> int | None:
    """How many samples of a window precede its event, or None if there are intervals instead."""
    if cutting.before is not None and not any(annotations):
        raise InputError(
            f"The model classifies windows around events, but {path} has no annotations. Give "
            "their times as `annotations`, or pass `step` to classify regular windows."
        )
    lengths = np.concatenate([some.ends - some.starts for some in annotations])
    if cutting.before is None and (lengths.any() or not len(lengths)):
        return None
    if settings.before is not None:
        return round(samples_in("before", settings.before, cutting.rate))
    return cutting.samples // 2 if cutting.before is None else cutting.before


def _placed(
    length: int, annotations: Annotations, cutting: Cutting, regular: bool
) -> placing.Placed:
    if cutting.before is not None:
        return placing.around(annotations, cutting)
    if regular or not annotations:
        return placing.regularly(length, annotations, cutting)
    return placing.within(length, annotations, cutting)


def _collection(
    archive: Archive,
    sources: list[Source],
    placed: list[placing.Placed],
    cutting: Cutting,
    path: Path,
) -> Signals:
    numbers = np.repeat(np.arange(len(placed)), [len(starts) for starts, _ in placed])
    starts, labels = (np.concatenate(column) for column in zip(*placed, strict=True))
    if not len(starts):
        longest = max(recording.seconds for recording in archive.recordings)
        raise InputError(
            f"No window of {cutting.samples / cutting.rate:g} s fits into {path}, which lasts "
            f"{longest:,g} s. Check `window`, and that annotations are in seconds."
        )
    files = fingerprint_files(*(file for source in sources for file in source.recording.files))
    channels = [(source.channels, source.gains) for source in sources]
    identity = fingerprint(files, channels, cutting, numbers, starts)
    shape = (len(starts), len(cutting.channels), cutting.samples)
    recordings = np.array(archive.names)[numbers]
    windows = Windows(cutting, recordings, starts, dict(+archive.left_out), tuple(archive.files))
    return Signals(
        WindowReader(sources, numbers, starts, shape, identity),
        labels=None if is_unlabelled(labels).all() else as_labels(labels),
        groups=archive.subjects[archive.grouped_by][numbers] if archive.grouped_by else None,
        rate=cutting.rate,
        source=path,
        grouped_by=archive.grouped_by or "group",
        windows=windows,
    )
