"""Which components clean-up removes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """A component of the label `value` is stray if it is under `min_size` working voxels or, with `largest`, if it
    is not the largest. It then `becomes` another label."""

    value: int
    min_size: float
    largest: bool = False
    becomes: int = 0
