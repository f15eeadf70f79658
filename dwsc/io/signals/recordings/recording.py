"""What the readers of all formats give: a recording's channels, samples and annotations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np

#: The extra that has the formats' libraries.
EXTRA = "recordings"


class Channel(NamedTuple):
    name: str
    unit: str
    rate: float
    samples: int


@dataclass(frozen=True, eq=False)
class Annotations:
    """Labelled times, in seconds. One that ends where it starts is an event, else an interval."""

    starts: np.ndarray = field(default_factory=lambda: np.empty(0))
    ends: np.ndarray = field(default_factory=lambda: np.empty(0))
    labels: np.ndarray = field(default_factory=lambda: np.empty(0, str))

    @classmethod
    def of(cls, rows: Sequence[tuple[float, float, str]]) -> Self:
        """From the start, end and label of each. They are sorted by their starts."""
        return cls(*map(np.array, zip(*sorted(rows), strict=True))) if rows else cls()

    @classmethod
    def joined(cls, parts: Sequence[Self]) -> Self:
        """One after another, and so not sorted."""
        columns = zip(*((part.starts, part.ends, part.labels) for part in parts), strict=True)
        return cls(*map(np.concatenate, columns))

    def rows(self) -> list[tuple[float, float, str]]:
        columns = self.starts.tolist(), self.ends.tolist(), self.labels.tolist()
        return list(zip(*columns, strict=True))

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, chosen: np.ndarray) -> Self:
        return type(self)(self.starts[chosen], self.ends[chosen], self.labels[chosen])

    @property
    def are_events(self) -> np.ndarray:
        return self.ends == self.starts


@dataclass(frozen=True)
class Recording:
    """A recording whose header, at `path`, has been read. Its samples are in `files`.

    `read(channels, start, stop)` gives (channels, samples) in physical units, with NaN for a
    missing sample. The channels are given by number and have one rate. It must survive pickling.
    """

    path: Path
    channels: list[Channel]
    read: Callable[[list[int], int, int], np.ndarray]
    files: tuple[Path, ...]

    @property
    def seconds(self) -> float:
        return min((channel.samples / channel.rate for channel in self.channels), default=0)
