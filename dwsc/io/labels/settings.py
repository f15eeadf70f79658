"""The options that say how the classes of several label files correspond."""

from collections.abc import Sequence
from dataclasses import dataclass

from dwsc.base.options import option


@dataclass
class Matching:
    """How classes with other names are joined, and what becomes of structures that overlap."""

    alias: Sequence[str] = option(
        (),
        "Other names of a class, as parotid_left=Parotid_L,LtParotid. Repeat for more.",
        metavar="NAME=OTHERS",
    )
    overlaps: str = option(
        "refuse",
        "Where structures overlap, the first or the last in --classes (or else in the file) wins.",
        choices=("refuse", "first", "last"),
    )
