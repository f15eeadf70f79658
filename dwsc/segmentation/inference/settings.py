"""The options of the clean-up that a user sets."""

from dataclasses import dataclass

from dwsc.base.options import option


@dataclass
class CleanUpSettings:
    min_size: str | int | None = option(
        None,
        "Remove objects of fewer voxels, or under a size such as 0.5ml or 20um2. "
        "This, --largest and --fill-holes take the place of the learned clean-up.",
        metavar="SIZE",
    )
    largest: bool = option(False, "Keep only the largest object of each class.")
    fill_holes: bool = option(False, "Give background that one class encloses that class.")

    @property
    def is_set(self) -> bool:
        return self.min_size is not None or self.largest or self.fill_holes
