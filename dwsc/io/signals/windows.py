"""Where the records of a collection lie in the recordings that they were cut from."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np


@dataclass(frozen=True)
class Cutting:
    """How recordings become records. A model keeps it, to cut new recordings alike.

    A window has `samples` samples at `rate`, of the named `channels` in their `units`. Windows lie
    around events if `before` says how many samples precede the event. Otherwise they are `step`
    samples apart, which need not be a whole number.
    """

    channels: list[str]
    units: list[str]
    rate: float
    samples: int
    step: float
    before: int | None = None

    def describe(self) -> dict[str, Any]:
        facts = {"channel_names": self.channels, "window_seconds": self.samples / self.rate}
        if self.before is None:
            return facts | {"step_seconds": self.step / self.rate}
        return facts | {"seconds_before_event": self.before / self.rate}


@dataclass(frozen=True, eq=False)
class Windows:
    """The name of each record's recording, and the sample at which it starts there.

    `left_out` counts what did not become a record, by the reason. `files` are all that were read.
    """

    cutting: Cutting
    recordings: np.ndarray
    starts: np.ndarray
    left_out: dict[str, int] = field(default_factory=dict)
    files: tuple[Path, ...] = ()

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, recordings=self.recordings[rows], starts=self.starts[rows])

    def times(self) -> dict[str, np.ndarray]:
        """Each window's start, end and any event, in seconds from the start of its recording."""
        offsets = {"start": 0, "end": self.cutting.samples}
        if self.cutting.before is not None:
            offsets["event"] = self.cutting.before
        return {name: (self.starts + by) / self.cutting.rate for name, by in offsets.items()}

    def overlapping(self, rows: np.ndarray) -> np.ndarray:
        """Whether each window shares a sample with one of those at `rows`."""
        samples = self.cutting.samples
        numbers = np.unique(self.recordings, return_inverse=True)[1]
        starts = self.starts + numbers * (self.starts.max() + samples)  # as if laid end to end
        chosen = np.sort(starts[rows])
        return chosen.searchsorted(starts + samples) > chosen.searchsorted(
            starts - samples, "right"
        )

    def left_out_report(self) -> dict[str, Any]:
        """What a result says of `left_out`."""
        records = [{"left_out": why, "count": count} for why, count in self.left_out.items()]
        return {"not_used": records} if records else {}
