"""The options that say what to measure."""

from collections.abc import Sequence
from dataclasses import dataclass

from dwsc.base.errors import InputError
from dwsc.base.options import check_options, option
from dwsc.io.labels.settings import Matching

CONNECTIVITIES = ("face", "edge", "corner")
_USUAL_NECK = 0.85


@dataclass
class MeasureSettings(Matching):
    by: str = option(
        "class", "A row for each scan and class, or for each object.", choices=("class", "object")
    )
    profile: str | None = option(
        None,
        "In their place, a row for each class in each slice along this axis of the file.",
        choices=("z", "y", "x"),
    )
    classes: str | Sequence[int | str] | None = option(
        None, "Measure only these label values or names, as 1,5.  [default: all]", metavar="LIST"
    )
    background: bool = option(False, "Measure the label 0 too, as the class background.")
    connectivity: str = option(
        "corner",
        "The least by which two voxels of a class touch, if they are of one object.",
        choices=CONNECTIVITIES,
    )
    instances: bool = option(
        False, "The labels number the objects of one class, which are measured as they are."
    )
    split: bool = option(False, "Separate objects that touch, by a watershed on the distance map.")
    split_neck: float = option(
        _USUAL_NECK,
        "Cut where an object narrows to under this share of the width of its smaller part.",
        metavar="SHARE",
        between=(0, 1),
    )
    split_size: int | None = option(
        None,
        "Objects up to so many voxels across are split as if the scan were one block.  "
        "[default: 64; 256 in a 2-D image]",
        metavar="VOXELS",
        between=(4, 1024),
    )
    texture: bool = option(
        False, "Add the mean of each texture feature of --image, in bins common to all scans."
    )

    def __post_init__(self) -> None:
        check_options(self)
        if not self.split and (self.split_size or self.split_neck != _USUAL_NECK):
            raise InputError("`split_neck` and `split_size` need `split=True`. Pass it too.")
        if self.instances and (self.split or self.background):
            raise InputError(
                "With `instances=True` the objects are measured as they are, so leave out `split` "
                "and `background`."
            )
        if self.profile and (self.by == "object" or self.texture):
            raise InputError(
                "`profile` counts the voxels of each class by slice. Write the table of "
                "`by='object'` or of `texture` in a run of its own."
            )

    @property
    def most_differing_axes(self) -> int:
        """The connectivity as a number."""
        return CONNECTIVITIES.index(self.connectivity) + 1
