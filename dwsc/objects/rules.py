"""Which components clean-up removes."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Rule:
    """Stray components of the label `value` get the label `becomes`.

    A component is stray if it has fewer than `min_size` voxels or, with `largest`, if it is not
    the largest.
    """

    value: int
    min_size: float
    largest: bool = False
    becomes: int = 0
