"""Holding records of unequal length without padding them all to the longest."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from dwsc.base.errors import InputError


@dataclass(frozen=True, eq=False)
class Ragged:
    """Records of (channels, samples). `shape` is what they would have if padded."""

    records: Sequence[np.ndarray]
    shape: tuple[int, ...]

    def __getitem__(self, rows: np.ndarray) -> np.ndarray:
        return padded([self.records[row] for row in rows], "X")


def packed(
    records: Sequence[np.ndarray], source: object, length: int | None = None
) -> np.ndarray | Ragged:
    """The `records` padded to `length` or the longest, unless that would mostly store padding."""
    _check_channels(records, source)
    lengths = [record.shape[-1] for record in records]
    length = length or max(lengths)
    if not is_mostly_padding(lengths, length):
        return padded(records, source, length)
    return Ragged(records, (len(records), *records[0].shape[:-1], length))


def is_mostly_padding(lengths: Sequence[int], longest: int) -> bool:
    """Whether padding would multiply the memory, by more than is too little to matter."""
    return len(lengths) * longest > 4 * sum(lengths) + 2**18


def padded(records: Sequence[np.ndarray], source: object, length: int | None = None) -> np.ndarray:
    """The `records` in one array, with NaN after those whose last axis is shorter."""
    _check_channels(records, source)
    length = length or max(record.shape[-1] for record in records)
    dtype = np.result_type(np.float32, *{record.dtype for record in records})
    values = np.full((len(records), *records[0].shape[:-1], length), np.nan, dtype)
    for row, record in zip(values, records, strict=True):
        row[..., : record.shape[-1]] = record
    return values


def _check_channels(records: Sequence[np.ndarray], source: object) -> None:
    if len({record.shape[:-1] for record in records}) > 1:
        raise InputError(
            f"The records of {source} differ in their number of channels. Give each the same ones."
        )
