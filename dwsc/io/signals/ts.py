"""The .ts format of sktime and aeon, in which the UCR and UEA archives come.

Comments and a header of @ tags are followed by @data, and then by a record a line. Colons separate
its channels and its label, and commas its samples. With time stamps, a sample is (time,value).
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from dwsc.base.errors import InputError, reading
from dwsc.base.text import listed
from dwsc.io.signals.fields import Contents
from dwsc.io.signals.records import packed, padded
from dwsc.io.tables.targets import class_numbers

_STAMPED_SAMPLE = re.compile(r"\(([^()]*),([^(),]*)\)")
#: Time stamps are rounded when they are written, so steps may differ by this share.
_STEP_TOLERANCE = 0.05


@dataclass(frozen=True)
class Header:
    """What the tags promise of each record. None leaves it open."""

    has_stamps: bool
    has_classes: bool
    has_target: bool
    classes: list[str]
    channels: int | None
    equal_length: bool
    length: int | None

    @classmethod
    def read(cls, lines: Iterator[tuple[int, str]], path: Path) -> Self:
        """Consume the numbered `lines` up to @data."""
        tags = {}
        for number, line in lines:
            tag, *words = line.split()
            if not tag.startswith("@"):
                raise InputError(f"{path}, line {number} comes before @data, but is not a tag.")
            if tag.lower() == "@data":
                break
            tags[tag.lower()] = words

        def is_true(tag: str) -> bool:
            word = (tags.get(tag, ["false"]) or [""])[0].lower()
            if word not in ("true", "false"):
                raise InputError(f"{path} has {tag} {word}. Write true or false there.")
            return word == "true"

        def count(tag: str) -> int | None:
            return max(int(tags[tag][0]), 0) or None if tags.get(tag) else None

        return cls(
            has_stamps=is_true("@timestamps"),
            has_classes=is_true("@classlabel"),
            has_target=is_true("@targetlabel"),
            classes=tags.get("@classlabel", [])[1:],
            channels=1 if is_true("@univariate") else count("@dimensions") or count("@dimension"),
            equal_length=is_true("@equallength"),
            length=count("@serieslength"),
        )


def read_ts(path: Path) -> Contents:
    """A regression target is no label. Dates as time stamps give the rate."""
    records = []
    labels = []
    steps = []
    with reading(path, "a .ts file"), path.open(encoding="utf-8-sig") as file:
        numbered = enumerate(map(str.strip, file), start=1)
        lines = ((number, line) for number, line in numbered if line and line[0] not in "#%")
        header = Header.read(lines, path)
        for number, line in lines:
            place = f"{path}, line {number}"
            # The colons of a time of day lie inside brackets.
            channels = re.split(r":(?![^()]*\))", line) if header.has_stamps else line.split(":")
            if header.has_classes or header.has_target:
                labels.append(channels.pop().strip())
            if header.has_stamps:
                channels, step = _without_stamps(channels, place)
                steps += step
            records.append(_record(channels, place))
            _check_shape(records[-1], records[0], header, place)
    if not records:
        raise InputError(
            f"{path} has no records after a line @data. Check that it is a whole .ts file."
        )
    implied = {"labels": _declared(np.array(labels), header, path)} if header.has_classes else {}
    return Contents(packed(records, path), implied=implied, rate=_rate_of(steps, path))


def _record(channels: list[str], place: str) -> np.ndarray:
    try:
        values = [np.array(text.replace("?", "nan").split(","), float) for text in channels or [""]]
    except ValueError as error:
        raise InputError(
            f"{place}: {error}. Write numbers between commas, then a colon and the label."
        ) from None
    return padded(values, place)


def _check_shape(record: np.ndarray, first: np.ndarray, header: Header, place: str) -> None:
    channels, length = record.shape
    if channels != (expected := header.channels or len(first)):
        raise InputError(
            f"{place} has {channels} channel{'s' * (channels > 1)}, where {expected} should be. "
            "Correct the line, or the tags @univariate, @dimensions and @classLabel."
        )
    if header.equal_length and length != (expected := header.length or first.shape[1]):
        raise InputError(
            f"{place} has {length:,} samples, where {expected:,} should be. "
            "Correct the line, or the tags @equalLength and @seriesLength."
        )


def _declared(labels: np.ndarray, header: Header, path: Path) -> np.ndarray:
    """The labels as the header spells them. A header need not list any, and ? is no label."""
    if not header.classes:
        return labels
    classes = np.unique(header.classes)
    numbers = class_numbers(labels, classes)
    if (undeclared := (numbers < 0) & (labels != "?")).any():
        raise InputError(
            f"{path}: record {undeclared.argmax() + 1} has the label "
            f"{str(labels[undeclared.argmax()])!r}, but @classLabel lists {listed(classes)}. "
            "Correct one of them."
        )
    return np.where(numbers < 0, labels, classes[numbers])


def _without_stamps(
    channels: list[str], place: str
) -> tuple[list[str], list[float | pd.Timedelta]]:
    """The channels as values alone, and the even step between their times, if there are two."""
    pairs = [_STAMPED_SAMPLE.findall(text) for text in channels]
    if not channels or any(_STAMPED_SAMPLE.sub("", text).strip(", ") for text in channels):
        raise InputError(f"{place}: with @timeStamps true, write each sample as (time,value).")
    stamps = [[stamp.strip() for stamp, _ in channel] for channel in pairs]
    if any(own != stamps[0] for own in stamps):
        raise InputError(f"{place} has channels with other time stamps. Resample them alike.")
    values = [",".join(value for _, value in channel) for channel in pairs]
    if len(stamps[0]) < 2:
        return values, []
    steps = _times(stamps[0]).diff()[1:]
    step = steps.mean()
    if not (abs(steps - step) < _STEP_TOLERANCE * step).all():
        raise InputError(
            f"{place} has time stamps that do not rise evenly: its steps are from {steps.min()} "
            f"to {steps.max()}. Resample it evenly."
        )
    return values, [step]


def _times(stamps: list[str]) -> pd.Series:
    """Stamps are numbers, spans of time such as 0 days 00:10:00, or dates."""
    if re.fullmatch(r"-?[\d.]+(e[-+]?\d+)?", stamps[0]):
        return pd.Series(np.array(stamps, float))
    if re.match(r"\d+ days?|\d+:", stamps[0]):
        return pd.Series(pd.to_timedelta(stamps))
    return pd.Series(pd.to_datetime(stamps, format="ISO8601", utc=True))


def _rate_of(steps: list[float | pd.Timedelta], path: Path) -> float | None:
    """Samples a second, if the records' `steps` are times. Plain numbers have no unit."""
    if not steps:
        return None
    usual = pd.Series(steps).median()
    if max(steps) - min(steps) > _STEP_TOLERANCE * usual:
        raise InputError(
            f"{path} has records whose time stamps step by {min(steps)}, and others by "
            f"{max(steps)}. Resample them to one rate."
        )
    return 1 / usual.total_seconds() if isinstance(usual, pd.Timedelta) else None
