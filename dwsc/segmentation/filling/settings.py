"""The options of filling."""

from dataclasses import dataclass

from dwsc.base.options import option
from dwsc.segmentation.settings import TrainingSettings


@dataclass
class FillSettings(TrainingSettings):
    label_mode: str | None = option(
        None,
        "What 0 means: background in the slices that hold a label (slices), or unlabelled "
        "(scribbles).  [default: told from the labels]",
        choices=("slices", "scribbles"),
    )
    position_weight: float | None = option(
        None,
        "How much it counts where the labels lie: 0 leaves all to the model, and 64 nearly all "
        "to position.  [default: chosen for each class]",
        between=(0, 64),
    )
    diffusion: int | None = option(
        None,
        "Steps of a blur that stops at the scan's edges.  [default: tried on held-out labels]",
        between=(0, 32),
    )
    empty_slices: str = option(
        "auto",
        "Whether a slice without labels, where the next drawn slice would be, holds only "
        "background. auto takes it so if the model finds little there.",
        choices=("auto", "yes", "no"),
    )
