"""Named masks that may overlap, as annotation tools save them, and painting some of them into one label volume."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box, bounds_of
from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.decoding import DecodedWhole, Scratch, windows
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Colour, Layout, Volume

Pieces = Iterable[tuple[Box, np.ndarray]]


@dataclass(frozen=True)
class Structure:
    """`pieces()` yields its mask as boxes and their booleans. One that is not `drawn` is only a name."""

    name: str
    value: int
    pieces: Callable[[], Pieces]
    colour: Colour | None = None
    drawn: bool = True


@dataclass(frozen=True, eq=False)
class Structures:
    """The structures on one grid, of the file or folder `name`, which is made of `paths`.

    A voxel in two classes goes to the member that is "first" or "last", as `overlaps` says. `choices` tells this set
    from others that were drawn from the same files.
    """

    members: Sequence[Structure]
    grid: Grid
    name: str
    paths: tuple[Path, ...]
    placed: bool = True
    overlaps: str = "refuse"
    choices: tuple[str, ...] = ()

    def redrawn(self, members: Sequence[Structure], overlaps: str, choice: str) -> "Structures":
        """A rule for overlaps stays until another is given."""
        rule = self.overlaps if overlaps == "refuse" else overlaps
        return replace(self, members=members, overlaps=rule, choices=(*self.choices, choice))

    def painted(self) -> Volume:
        names = {member.value: member.name for member in self.members}
        colours = {member.value: member.colour for member in self.members if member.colour}
        layout = Layout(
            self.grid, np.min_scalar_type(max(names, default=0)), names, colours=colours
        )
        identity = fingerprint(layout, fingerprint_files(*self.paths), self.choices, self.overlaps)
        order = self.members[::-1] if self.overlaps == "first" else self.members
        paint = partial(_paint, self.name, order, self.overlaps == "refuse")
        labels = DecodedWhole(identity, self.name, self.grid.shape, layout.dtype, paint)
        return Volume(
            layout,
            labels.read,
            identity,
            self.name,
            self.paths,
            placed=self.placed,
            structures=self,
        )


def _paint(name: str, members: Sequence[Structure], must_be_apart: bool, scratch: Scratch) -> None:
    for labels in (
        scratch.views() if must_be_apart else ()
    ):  # an attempt that failed may have left paint
        labels[labels != 0] = 0
    for member in members:
        with reading(name, "labels"):
            for box, mask in member.pieces():
                labels = scratch.view(box)
                if must_be_apart and (
                    under := set(np.unique(labels[mask]).tolist()) - {0, member.value}
                ):
                    other = next(other for other in members if other.value in under)
                    raise InputError(
                        f"In {name}, {other.name!r} and {member.name!r} overlap, but a voxel has one label. Choose "
                        "structures that do not with --classes, or say which wins with --overlaps first or last."
                    )
                np.copyto(labels, member.value, where=mask)


def pieces_of(mask_of: Callable[[Box], np.ndarray], grid: Grid) -> Iterator[tuple[Box, np.ndarray]]:
    """The occupied parts of a mask that covers a whole grid."""
    for window in windows(Box.whole(grid.shape), grid.shape, np.dtype(np.uint32)):
        if (mask := mask_of(window)).any():
            tight = bounds_of(mask, window)
            yield tight, mask[tight.within(window)]


def distinct_values(wanted: Sequence[int]) -> list[int]:
    """Each value, unless it is not positive or an earlier one has it: then one above them all.

    >>> distinct_values([1, 2, 1, 0])
    [1, 2, 3, 4]
    """
    values: list[int] = []
    for value in wanted:
        values.append(value if value > 0 and value not in values else max(0, *wanted, *values) + 1)
    return values
