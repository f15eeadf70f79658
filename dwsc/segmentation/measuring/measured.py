"""The result of measuring one scan."""

from dataclasses import dataclass, field

import numpy as np

from dwsc.engine.shelves import Shelf
from dwsc.io.volumes.volume import Volume
from dwsc.objects.measuring.bands import Band
from dwsc.objects.measuring.columns import Columns


@dataclass(frozen=True, eq=False)
class Measured:
    """What is known of the scan `name`.

    Attributes
    ----------
    names, totals
        Those of its classes, by label.
    bands, part, record_type
        Its objects' records, the part of the shelf that holds them, and their type.
    are_numbers
        Whether the key of a record is the object's number. Otherwise its place in order is.
    profile
        By label, the voxels in each slice. The label 0 has those of the mask, or all.
    numbers
        The volume of its objects, if it is to be drawn.
    """

    name: str
    columns: Columns
    names: dict[int, str]
    totals: np.ndarray
    bands: list[Band]
    part: str
    record_type: np.dtype
    are_numbers: bool
    profile: dict[int, np.ndarray] = field(default_factory=dict)
    numbers: Volume | None = None

    def objects_in(self, band: Band | None, shelf: Shelf) -> tuple[np.ndarray, np.ndarray]:
        """The numbers and records of the objects in a band. Without one, there are none."""
        if band is None:
            return np.zeros(0, np.int64), np.zeros(0, self.record_type)
        records = band.read(shelf.part(self.part))
        if self.are_numbers:
            return records["key"], records
        return band.earlier + 1 + np.arange(len(records)), records
