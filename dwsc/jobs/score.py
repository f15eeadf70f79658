"""Comparing labels with the truth."""

from dataclasses import dataclass
from pathlib import Path

from dwsc.base.errors import InputError
from dwsc.base.options import argument, option, values_of
from dwsc.io.labels.settings import Matching
from dwsc.jobs.shared import Reads


@dataclass
class Score(Reads, Matching):
    """Compare labels with the truth: two volumes, or two folders of volumes with matching names."""

    prediction: Path = argument("PREDICTION")
    truth: Path = argument("TRUTH")
    classes: str | None = option(
        None, "Values or names to score.  [default: the prediction's]", metavar="LIST"
    )
    tolerance: float = option(
        2.0, "Distance within which surfaces agree.", metavar="MM", between=(0, 1e6)
    )

    def run(self) -> dict:
        from dwsc.segmentation.scoring import score

        if self.channels is not None:
            raise InputError("Labels have no channels, so `channels` does not apply. Leave it out.")
        return score(
            self.prediction,
            self.truth,
            self.classes,
            self.tolerance,
            voxel_size=self.voxel_size,
            series=self.series,
            **values_of(Matching, self),
        )
