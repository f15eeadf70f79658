"""Comparing labels with the truth."""

from dataclasses import dataclass
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, values_of
from dwsc.io.labels.settings import Matching
from dwsc.jobs.shared import Reads


@dataclass
class Score(Reads, Matching):
    """Compare labels with the truth: two volumes, or two folders of files with matching names."""

    prediction: Path = argument("PREDICTION")
    truth: Path = argument("TRUTH")
    classes: str | None = option(
        None, "Values or names to score.  [default: the prediction's]", metavar="LIST"
    )
    tolerance: str | float | None = option(
        None,
        "Distance within which surfaces agree, as 1.5 (mm) or 10um.  "
        "[default: 2 mm for clinical scans, else 2 voxels]",
        metavar="LENGTH",
    )
    only_predicted: bool = option(
        False, "Leave out truths that have no prediction. Otherwise they count as missed."
    )
    stack: bool = option(False, "Take a folder of 2-D images as the slices of one volume.")

    def run(self) -> dict:
        from dwsc.segmentation.scoring.workflow import score

        options = values_of(Score, self)
        if options.pop("channels") is not None:
            raise InputError("Labels have no channels, so `channels` does not apply. Leave it out.")
        return score(**options)
