"""The options of the features and of training."""

from collections.abc import Sequence
from dataclasses import dataclass

from dwsc.base.errors import InputError
from dwsc.base.options import check_options, option, seed_option
from dwsc.io.labels.settings import Matching
from dwsc.validation.methods import METHODS


@dataclass
class FeatureSettings:
    bank: str = option(
        "steerable",
        "The filters: second derivatives in 16 directions, or the 7 detail bands of a wavelet.",
        choices=("steerable", "haar", "db2", "db3", "sym4"),
    )
    levels: int = option(4, "Levels of the pyramid.", between=(1, 6))
    bins: int = option(10, "Bins of each local histogram.", between=(2, 64))
    window: int = option(
        3, "Odd width of a histogram's window, in samples of its level.", between=(1, 9)
    )
    seed: int = seed_option()

    def __post_init__(self) -> None:
        check_options(self)
        if self.window % 2 == 0:
            raise InputError(
                f"`window` is {self.window}, but a window has a centre; try {self.window + 1}."
            )


@dataclass
class TrainingSettings(Matching, FeatureSettings):
    label_mode: str | None = option(
        None,
        "What 0 means: background (dense), background only in slices that hold a label (slices), "
        "or unlabelled (scribbles).  [default: dense, refusing labels that look sparse]",
        choices=("dense", "slices", "scribbles"),
    )
    classes: str | Sequence[int | str] | None = option(
        None, "Learn only these label values or names, as 1,5.  [default: all]", metavar="LIST"
    )
    spacing: str | float | Sequence[float] | None = option(
        None,
        "The model's working spacing: one length, or z,y,x.  [default: the scans' median]",
        metavar="MM",
    )
    method: str = option(
        "l2-l0",
        f"One of {', '.join(METHODS)}. The first two select the inputs of a small network. The "
        "others classify voxels themselves, from a sample of at most 2,000.",
        choices=tuple(METHODS),
        metavar="NAME",
    )
    preset: str = option(
        "default",
        "quick trades some accuracy for time; thesis fits the method alone to 500 voxels a class, "
        "without a background class unless --label-mode asks for one.",
        choices=("default", "quick", "thesis"),
    )
    normalise: str = option(
        "auto",
        "range maps each channel's grey range to a common one; auto does so unless it is a CT.",
        choices=("auto", "range", "none"),
    )
    symmetry: str = option(
        "auto",
        "Whether a mirrored or turned scan has the same labels, which is not so where left and "
        "right are classes. auto tries both on held-out labels.",
        choices=("auto", "yes", "no"),
        added=True,
    )
    smoothing: int | None = option(
        None,
        "Passes of a blur over the probabilities, which removes speckle but also thin lines.  "
        "[default: tried on held-out labels]",
        between=(0, 4),
        added=True,
    )
    context: float | None = option(
        None,
        "The share of the say that shapes and surroundings have, against local texture. Lower it "
        "for structures one or two voxels wide.  [default: tried on held-out labels]",
        between=(0, 1),
        added=True,
    )
    instances: bool = option(
        False,
        "The labels number the objects of one class: learn them all as the label 1.",
        added=True,
    )
