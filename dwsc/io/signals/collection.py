"""A collection of signals or images, in memory or read from storage a few at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self

import numpy as np

from dwsc.base.errors import InputError
from dwsc.io.signals.records import Ragged, packed, padded
from dwsc.io.signals.windows import Windows

MAX_SAMPLES = 2**20  # in a channel of one signal
MAX_CHANNELS = 512
_CHUNK_VALUES = 2**21
_CHUNK_ROWS = 2048
_LOADED_VALUES = 2**25
_TASKS = 256

#: The first row of a range, and the one after its last.
Span = tuple[int, int]


class Records(Protocol):
    """An array of (records, channels, *samples), or a reader that is indexed with ascending rows.

    A reader may leave off padding that all of those rows have.
    """

    @property
    def shape(self) -> tuple[int, ...]: ...

    def __getitem__(self, rows: np.ndarray, /) -> np.ndarray: ...


@dataclass(frozen=True)
class TableOrigin:
    """What a table had beside its samples.

    `columns` names the samples, if it has a header. `left_out` says why other columns are not
    samples, and `empty_rows` has the places of rows with nothing in them.
    """

    columns: list[str] | None = None
    left_out: dict[str, str] = field(default_factory=dict)
    empty_rows: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Signals:
    """A collection, as `dwsc.open_signals` gives it.

    Attributes
    ----------
    values : array or reader of shape (records, channels, *samples)
        A 1-D signal that is shorter than the others ends in NaN.
    labels, ids, groups : ndarray or None
        An entry for each record. Records of one group are held out together.
    rate : float or None
        Samples a second.
    source : Path or str
        What messages call the collection.
    rows : ndarray or None
        Which of the `values` belong to it, unless all do.
    grouped_by : str
        Where the `groups` come from.
    table : TableOrigin
        The other columns and rows of a table.
    windows : Windows or None
        Where the records lie in their recordings, if they were cut from such.
    """

    values: Records
    labels: np.ndarray | None = None
    ids: np.ndarray | None = None
    groups: np.ndarray | None = None
    rate: float | None = None
    source: Path | str = "X"
    rows: np.ndarray | None = None
    grouped_by: str = "group"
    table: TableOrigin = TableOrigin()
    windows: Windows | None = None

    def __post_init__(self) -> None:
        if not len(self) or not self._record_size:
            raise InputError(
                f"{self.source} holds no signals. Give one record a row, with its samples in order."
            )
        if self.channels > MAX_CHANNELS:
            raise InputError(
                f"{self.source} has {self.channels:,} channels, over the limit of {MAX_CHANNELS}. "
                "Store it as (records, channels, samples), or pass `ndim=2` for images."
            )
        if math.prod(self.shape) > MAX_SAMPLES:
            raise InputError(
                f"{self.source} has signals of {math.prod(self.shape):,} samples, over the limit "
                f"of {MAX_SAMPLES:,}. Cut them into shorter ones, with `window` for recordings."
            )
        for name, column in (("labels", self.labels), ("IDs", self.ids), ("groups", self.groups)):
            if column is not None and column.shape != (len(self),):
                raise InputError(
                    f"{self.source} has {len(self):,} signals but {name} of shape {column.shape}. "
                    "Give one for each."
                )

    def __len__(self) -> int:
        return self.values.shape[0] if self.rows is None else len(self.rows)

    @property
    def channels(self) -> int:
        return self.values.shape[1]

    @property
    def shape(self) -> tuple[int, ...]:
        """The shape of one channel of the longest signal."""
        return tuple(self.values.shape[2:])

    @property
    def names(self) -> np.ndarray:
        """The IDs, or else the row numbers from 1."""
        return self.ids if self.ids is not None else 1 + self._stored(np.arange(len(self)))

    @property
    def files(self) -> tuple[Path, ...]:
        """The files of recordings and annotations, which need not be `source` itself."""
        return self.windows.files if self.windows else ()

    @property
    def identity(self) -> tuple:
        """What fingerprints hash: the samples alone, which are all that tasks read."""
        return self.values, self.rows

    def take(self, rows: np.ndarray) -> Self:
        """The records at ascending `rows`, without reading them."""
        columns = {"labels": self.labels, "ids": self.ids, "groups": self.groups}
        taken: dict[str, Any] = {
            name: column[rows] for name, column in columns.items() if column is not None
        }
        if self.windows:
            taken["windows"] = self.windows.take(rows)
        return replace(self, rows=self._stored(rows), **taken)

    def loaded(self) -> Self:
        """The collection in memory if it is small enough, since scattered rows are slow to read."""
        if self._is_in_memory or len(self) * self._record_size > _LOADED_VALUES:
            return self
        values = packed(self.records(), self.source, self.shape[-1])
        return replace(self, values=values, ids=self.names, rows=None)

    def loaded_bytes(self, n_records: int) -> int:
        """The most that `loaded` adds to memory for this many of the records."""
        n_values = n_records * self._record_size
        return 0 if self._is_in_memory or n_values > _LOADED_VALUES else 8 * n_values

    @property
    def chunk_rows(self) -> int:
        """How many records to hold at once: a power of two."""
        fitting = max(_CHUNK_VALUES // self._record_size, 1)
        return min(2 ** (fitting.bit_length() - 1), _CHUNK_ROWS)

    def chunks(self, span: Span | None = None, most: int = _CHUNK_ROWS) -> list[np.ndarray]:
        """The rows of a `span`, or all, in groups that are small enough to read at once."""
        start, stop = span or (0, len(self))
        step = min(self.chunk_rows, most)
        return [np.arange(first, min(first + step, stop)) for first in range(start, stop, step)]

    def spans(self, tasks: int = _TASKS) -> list[Span]:
        """At most this many ranges of whole chunks, one for each task."""
        step = math.ceil(len(self) / (self.chunk_rows * tasks)) * self.chunk_rows
        return [(start, min(start + step, len(self))) for start in range(0, len(self), step)]

    def read(self, rows: np.ndarray, need: str | None = None) -> tuple[np.ndarray, np.ndarray]:
        """The values of `rows` as floats, and how far each extends along the last axis.

        With a `need`, which says why and what to do, a short signal is refused.
        """
        values = np.asarray(self.values[self._stored(rows)])
        if values.dtype not in (np.float32, np.float64):
            values = values.astype(np.float64)
        lengths = self._lengths(values, rows)
        if need and lengths.min() < self.shape[-1]:
            raise InputError(
                f"{self.source}: record {self.names[rows[lengths.argmin()]]} ends (or turns NaN) "
                f"after {lengths.min():,} of {self.shape[-1]:,} samples, but {need}"
            )
        return values, lengths

    def records(self, span: Span | None = None) -> list[np.ndarray]:
        """The records of a `span`, or all, each at its own length."""
        records = []
        for rows in self.chunks(span):
            for record, length in zip(*self.read(rows), strict=True):
                records.append(record[..., :length].copy())
        return records

    def probe(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Like `read`, but a record far longer than the usual one is cut, to spare the padding."""
        records = self.take(rows).records()
        lengths = np.array([record.shape[-1] for record in records])
        limit = min(max(8 * int(np.median(lengths)), 2048), self.shape[-1])
        cut = [record[..., :limit] for record in records]
        return padded(cut, self.source, limit), np.minimum(lengths, limit)

    def describe(self) -> dict[str, Any]:
        """What `dwsc info` says about the collection."""
        facts = {
            "kind": "signals",
            "signals": len(self),
            "channels": self.channels,
            "shape": list(self.shape),
            "rate": self.rate,
        }
        if self.labels is not None:
            classes, counts = np.unique(self.labels, return_counts=True)
            names = [str(label) or "(no label)" for label in classes]
            facts["classes"] = dict(zip(names, counts.tolist(), strict=True))
        if self.windows:
            facts |= self.windows.cutting.describe() | self.windows.left_out_report()
        return facts

    @property
    def _is_in_memory(self) -> bool:
        return isinstance(self.values, np.ndarray | Ragged)

    @property
    def _record_size(self) -> int:
        return math.prod(self.values.shape[1:])

    def _stored(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.rows is None else self.rows[rows]

    def _lengths(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """Where the padding of each record starts. Any other NaN or infinity is refused."""
        finite = np.isfinite(values)
        width = values.shape[-1]
        if finite.all():
            return np.full(len(rows), width)
        lengths = finite.reshape(len(rows), -1, width)[:, 0].sum(axis=1)
        if len(self.shape) == 1:
            padding = np.arange(width) >= lengths[:, None, None]
            wrong = ~np.where(padding, np.isnan(values), finite)
            wrong[lengths == 0] = True
        else:
            wrong = ~finite
        if wrong.any():
            gaps = wrong & ~finite
            record, *_, sample = np.unravel_index(
                (gaps if gaps.any() else wrong).argmax(), wrong.shape
            )
            raise InputError(
                f"{self.source}: record {self.names[rows[record]]} has a missing (NaN) or infinite "
                f"value, or channels of unequal length, at sample {sample + 1}. Interpolate it or "
                "remove the record; only the end of a shorter signal may be empty."
            )
        return lengths


def standard_shape(shape: Sequence[int], ndim: int | None, source: object) -> tuple[int, ...]:
    """(records, channels, *samples) for an array with or without an axis of channels.

    Unless `ndim` says otherwise, three axes are images if both sides are at least 8 and neither is
    over twice the other.

    >>> standard_shape((9, 3, 200), None, "X"), standard_shape((9, 64, 48), None, "X")
    ((9, 3, 200), (9, 1, 64, 48))
    """
    sides = tuple(shape[1:])
    if ndim is None:
        squarish = len(sides) == 2 and min(sides) >= max(8, max(sides) / 2)
        ndim = 2 if squarish or len(sides) == 3 else 1
    if ndim not in (1, 2) or len(sides) not in (ndim, ndim + 1):
        raise InputError(
            f"{source} has shape {tuple(shape)}, which is not a collection of {ndim}-D signals. "
            "Store it as (records, samples) or (records, height, width), with any channels on the "
            "second axis."
        )
    return (shape[0], 1, *sides) if len(sides) == ndim else tuple(shape)
