"""Named masks that may overlap, as annotation tools save them, and painting them as labels."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from pathlib import Path

import numpy as np

from dwsc.base.boxes import Box, bounds_of
from dwsc.base.errors import InputError, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.access.decoding import DecodedWhole, Scratch, windows
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Colour, Layout, Volume, volume_in_files

#: A mask, as boxes and the booleans in each. It is false everywhere else.
Pieces = Iterable[tuple[Box, np.ndarray]]


@dataclass(frozen=True)
class Structure:
    """One named mask, which `pieces()` yields. A structure that is not `drawn` is only a name.

    `border()` yields any further voxels whose centres lie exactly on the structure's outline.
    A neighbour may have these too, and that is no overlap.
    """

    name: str
    value: int
    pieces: Callable[[], Pieces]
    colour: Colour | None = None
    drawn: bool = True
    border: Callable[[], Pieces] = tuple


@dataclass(frozen=True, eq=False)
class Structures:
    """The structures on one grid, of the file or folder `name`, which is made of `paths`.

    A voxel in two classes goes to the member that is "first" or "last", as `overlaps` says.
    `choices` tells this set from others that were chosen from the same files, and `original`
    has the members from before any choice.
    """

    members: Sequence[Structure]
    grid: Grid
    name: str
    paths: tuple[Path, ...]
    placed: bool = True
    overlaps: str = "refuse"
    choices: tuple[str, ...] = ()
    original: Sequence[Structure] = ()

    def redrawn(self, members: Sequence[Structure], overlaps: str, choice: str) -> "Structures":
        """The set with other members. Its rule for overlaps stays until another is given."""
        rule = self.overlaps if overlaps == "refuse" else overlaps
        return replace(
            self,
            members=members,
            overlaps=rule,
            choices=(*self.choices, choice),
            original=self.original or self.members,
        )

    def everything(self) -> Volume:
        """Labels wherever the files have any structure, chosen or not."""
        return self.redrawn(self.original or self.members, "last", "everything").painted()

    def painted(self) -> Volume:
        """The label volume, which is painted when it is first read."""
        names = {member.value: member.name for member in self.members}
        colours = {member.value: member.colour for member in self.members if member.colour}
        dtype = np.min_scalar_type(max(names, default=0))
        layout = Layout(self.grid, dtype, names, colours=colours)
        identity = fingerprint(layout, fingerprint_files(*self.paths), self.choices, self.overlaps)
        labels = DecodedWhole(identity, self.name, self.grid.shape, dtype, self._paint)
        volume = volume_in_files(layout, labels.read, Path(self.name), self.paths)
        return replace(
            volume, identity=identity, name=self.name, placed=self.placed, structures=self
        )

    def _paint(self, scratch: Scratch) -> None:
        with reading(self.name, "labels"):
            if self.overlaps == "refuse":
                self._paint_apart(scratch)
                return
            for member in self.members[::-1] if self.overlaps == "first" else self.members:
                for box, mask in chain(member.pieces(), member.border()):
                    np.copyto(scratch.view(box), member.value, where=mask)

    def _paint_apart(self, scratch: Scratch) -> None:
        for labels in scratch.views():
            labels[labels != 0] = 0  # an attempt that failed may have left paint
        for member in self.members:
            for box, mask in member.pieces():
                labels = scratch.view(box)
                self._check_apart(member, labels[mask])
                np.copyto(labels, member.value, where=mask)
        for member in self.members:
            for box, mask in member.border():
                labels = scratch.view(box)
                np.copyto(labels, member.value, where=mask & (labels == 0))

    def _check_apart(self, member: Structure, covered: np.ndarray) -> None:
        """Refuse to paint `member` over the labels `covered` if they hold another class."""
        others = covered[(covered != 0) & (covered != member.value)]
        if others.size:
            other = next(other for other in self.members if other.value in others)
            raise InputError(
                f"In {self.name}, {other.name!r} and {member.name!r} overlap, but a voxel has one "
                "label. Choose structures that do not with `classes`, or say which wins with "
                "`overlaps='first'` or `overlaps='last'`."
            )


def pieces_of(mask_of: Callable[[Box], np.ndarray], grid: Grid) -> Iterator[tuple[Box, np.ndarray]]:
    """The occupied parts of a mask that covers a whole grid."""
    for window in windows(Box.whole(grid.shape), grid.shape, np.dtype(np.uint32)):
        mask = mask_of(window)
        if mask.any():
            tight = bounds_of(mask, window)
            yield tight, mask[tight.within(window)]


def distinct_values(wanted: Sequence[int]) -> list[int]:
    """Each value, unless it is not positive or an earlier one has it: then one above them all.

    >>> distinct_values([1, 2, 1, 0])
    [1, 2, 3, 4]
    """
    values: list[int] = []
    for value in wanted:
        is_free = value > 0 and value not in values
        values.append(value if is_free else max(0, *wanted, *values) + 1)
    return values
