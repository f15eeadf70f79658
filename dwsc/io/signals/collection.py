"""A collection of signals or images, in memory or read from storage a few at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError

MAX_SAMPLES = 2**20  # in a channel of one signal
MAX_CHANNELS = 512
_CHUNK_VALUES, _CHUNK_ROWS = 2**21, 2048
_LOADED_VALUES = 2**25
_TASKS = 256

Span = tuple[int, int]


@dataclass(frozen=True, eq=False)
class Signals:
    """`values` is (records, channels, *samples): an array, or a reader that is indexed with ascending rows.

    A 1-D signal that is shorter than the others ends in NaN. `labels`, `ids` and `groups` have an entry for each
    record, and `rate` is in samples a second. `rows` picks some of the `values`.
    """

    values: Any
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    rate: float | None = None
    source: Path | str = "X"
    rows: np.ndarray | None = None

    def __post_init__(self) -> None:
        if not len(self) or not math.prod(self.values.shape[1:]):
            raise InputError(
                f"{self.source} holds no signals. Give one record a row, with its samples in order."
            )
        if self.channels > MAX_CHANNELS:
            raise InputError(
                f"{self.source} has {self.channels:,} channels, over the limit of {MAX_CHANNELS}. "
                "Store it as (records, channels, samples), or pass --ndim 2 for images."
            )
        if math.prod(self.shape) > MAX_SAMPLES:
            raise InputError(
                f"{self.source} has signals of {math.prod(self.shape):,} samples, over the limit of {MAX_SAMPLES:,}. "
                "Cut them into windows."
            )
        for name, column in (("labels", self.labels), ("IDs", self.ids), ("groups", self.groups)):
            if column is not None and column.shape != (len(self),):
                raise InputError(
                    f"{self.source} has {len(self):,} signals but {name} of shape {column.shape}. Give one for each."
                )

    def __len__(self) -> int:
        return self.values.shape[0] if self.rows is None else len(self.rows)

    @property
    def channels(self) -> int:
        return self.values.shape[1]

    @property
    def shape(self) -> tuple[int, ...]:
        """Of one channel of the longest signal."""
        return tuple(self.values.shape[2:])

    @property
    def names(self) -> np.ndarray:
        """The IDs, or else the row numbers from 1."""
        return self.ids if self.ids is not None else 1 + self._stored(np.arange(len(self)))

    @property
    def identity(self) -> tuple:
        """The samples alone, which are all that tasks read."""
        return self.values, self.rows

    def take(self, rows: np.ndarray) -> "Signals":
        """The records at ascending `rows`, without reading them."""
        labels, ids, groups = (
            None if each is None else each[rows] for each in (self.labels, self.ids, self.groups)
        )
        return replace(self, labels=labels, ids=ids, groups=groups, rows=self._stored(rows))

    def loaded(self) -> "Signals":
        """In memory if they are few enough, since scattered rows are slow to read again."""
        if len(self) * self.channels * math.prod(self.shape) > _LOADED_VALUES or isinstance(
            self.values, np.ndarray
        ):
            return self
        return replace(
            self, values=self.values[self._stored(np.arange(len(self)))], ids=self.names, rows=None
        )

    @property
    def chunk_rows(self) -> int:
        """How many records to hold at once: a power of two."""
        fitting = max(_CHUNK_VALUES // (self.channels * math.prod(self.shape)), 1)
        return min(1 << fitting.bit_length() - 1, _CHUNK_ROWS)

    def chunks(self, span: Span | None = None, most: int = _CHUNK_ROWS) -> list[np.ndarray]:
        """The rows of a `span`, or all, in groups that are small enough to read at once."""
        (start, stop), step = span or (0, len(self)), min(self.chunk_rows, most)
        return [np.arange(first, min(first + step, stop)) for first in range(start, stop, step)]

    def spans(self, tasks: int = _TASKS) -> list[Span]:
        """At most this many ranges of whole chunks, one for each task."""
        step = -(-len(self) // (self.chunk_rows * tasks)) * self.chunk_rows
        return [(start, min(start + step, len(self))) for start in range(0, len(self), step)]

    def read(self, rows: np.ndarray, need: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The values of `rows` as floats, and how far each extends along the last axis.

        With a `need`, which says why and what to do, a short signal is refused.
        """
        values = np.asarray(self.values[self._stored(rows)])
        values = values if values.dtype in (np.float32, np.float64) else values.astype(np.float64)
        finite = np.isfinite(values)
        if finite.all():
            return values, np.full(len(rows), values.shape[-1])
        lengths = finite.reshape(len(rows), -1, values.shape[-1])[:, 0].sum(axis=1)
        padding = np.arange(values.shape[-1]) >= lengths.reshape(-1, *[1] * (values.ndim - 1))
        wrong = ~np.where(padding & (len(self.shape) == 1), np.isnan(values), finite)
        wrong[lengths == 0] = True
        if wrong.any():
            record, *_, sample = np.unravel_index((wrong & ~finite).argmax(), wrong.shape)
            raise InputError(
                f"{self.source}: record {self.names[rows[record]]} has a missing (NaN) or infinite value, or channels "
                f"of unequal length, at sample {sample + 1}. Interpolate it or remove the record; only the end of a "
                "shorter signal may be empty."
            )
        if need:
            raise InputError(
                f"{self.source}: record {self.names[rows[lengths.argmin()]]} ends (or turns NaN) after "
                f"{lengths.min():,} of {values.shape[-1]:,} samples, but {need}"
            )
        return values, lengths

    def describe(self) -> dict[str, Any]:
        facts = {
            "kind": "signals",
            "signals": len(self),
            "channels": self.channels,
            "shape": list(self.shape),
            "rate": self.rate,
        }
        if self.labels is None:
            return facts
        classes, counts = np.unique(self.labels, return_counts=True)
        return facts | {"classes": dict(zip(map(str, classes), counts.tolist(), strict=True))}

    def _stored(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.rows is None else self.rows[rows]


def standard_shape(shape: Sequence[int], ndim: int | None, source: object) -> tuple[int, ...]:
    """(records, channels, *samples) for an array with or without an axis of channels.

    Unless `ndim` says so, three axes are images if both sides are at least 8 and neither is over twice the other.

    >>> standard_shape((9, 3, 200), None, "X"), standard_shape((9, 64, 48), None, "X")
    ((9, 3, 200), (9, 1, 64, 48))
    """
    sides = tuple(shape[1:])
    if ndim is None:
        ndim = (
            2
            if len(sides) == 3 or (len(sides) == 2 and min(sides) >= max(8, max(sides) / 2))
            else 1
        )
    if ndim not in (1, 2) or len(sides) not in (ndim, ndim + 1):
        raise InputError(
            f"{source} has shape {tuple(shape)}, which is not a collection of {ndim}-D signals. "
            "Store it as (records, samples) or (records, height, width), with any channels on the second axis."
        )
    return (shape[0], *[1] * (len(sides) == ndim), *sides)


def padded(records: Sequence[np.ndarray], source: object, length: int | None = None) -> np.ndarray:
    """The `records` in one array, with NaN after those whose last axis is shorter."""
    if len({record.shape[:-1] for record in records}) > 1:
        raise InputError(
            f"The records of {source} differ in their number of channels. Give each the same ones."
        )
    shape = (
        len(records),
        *records[0].shape[:-1],
        length or max(record.shape[-1] for record in records),
    )
    values = np.full(
        shape, np.nan, np.result_type(np.float32, *{record.dtype for record in records})
    )
    for row, record in zip(values, records, strict=True):
        row[..., : record.shape[-1]] = record
    return values
