"""How to read a collection of signals."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.options import option

_SECONDS_IN = {"us": 1e-6, "ms": 1e-3, "s": 1, "sec": 1, "min": 60, "h": 3600}
_MOST_SAMPLES = 2**40


@dataclass
class RecordingSettings:
    """How to cut long recordings into records."""

    window: str | None = option(
        None,
        "Cut recordings into records of this length, as 2s, 500ms, 5min or 256samples.",
        metavar="LENGTH",
    )
    step: str | None = option(
        None,
        "Start a window at every such step.  "
        "[default: one around each event, or end to end within each interval]",
        metavar="LENGTH",
    )
    before: str | None = option(
        None, "How much of a window precedes its event.  [default: half]", metavar="LENGTH"
    )
    annotations: str | Path | None = option(
        None,
        "A table with the columns start, end and label, or a file of EDF+ or WFDB annotations, or "
        "the ending of one beside each recording.  [default: the recording's own]",
        metavar="FILE",
    )
    background: str | None = option(
        None, "The label of the time outside all intervals.  [default: none]", metavar="NAME"
    )
    classes: str | None = option(
        None, "Use only the annotations with these labels, as N,V.  [default: all]", metavar="LIST"
    )
    channels: str | None = option(
        None,
        "The channels of recordings to use, by name or number.  [default: those that all have]",
        metavar="LIST",
    )


@dataclass
class SignalReading(RecordingSettings):
    """What a file of signals does not say itself."""

    target: str | None = option(
        None,
        "The column or array of labels, or a file with one a line.  [default: label, class, "
        "target or y; without a header, the first or last column, and columns count from 0]",
        metavar="NAME",
    )
    id_column: str | None = option(
        None, "The column or array that names each record.  [default: id]", metavar="NAME"
    )
    groups: str | None = option(
        None,
        "The column, array or file of groups, such as patients, that are held out together.",
        metavar="NAME",
    )
    rate: float | None = option(
        None,
        "Samples a second, where the file does not say. Recordings are resampled to it.",
        metavar="HZ",
        between=(1e-12, 1e15),
    )
    ndim: int | None = option(
        None,
        "1 if an array of three axes holds channels, 2 if it holds images.  "
        "[default: by its shape]",
        between=(1, 2),
    )


def samples_in(name: str, length: str, rate: float) -> float:
    """The `length` that the option of this `name` has, in samples.

    >>> samples_in("window", "500ms", 360), samples_in("step", "64 samples", 360)
    (180.0, 64.0)
    """
    units = {unit: seconds * rate for unit, seconds in _SECONDS_IN.items()} | {"samples": 1}
    match = re.fullmatch(r"(\d+\.?\d*|\.\d+) *([a-z]+)", str(length).strip().lower())
    if not match or match[2] not in units or float(match[1]) * units[match[2]] > _MOST_SAMPLES:
        raise InputError(
            f"`{name}` is {length!r}. Give a length with its unit, as 2s, 500ms or 256samples."
        )
    return float(match[1]) * units[match[2]]


def items_of(listing: str | Sequence[object]) -> list[str]:
    """The names in text with commas, or in a list."""
    items = listing.split(",") if isinstance(listing, str) else map(str, listing)
    return [item.strip() for item in items if item.strip()]
