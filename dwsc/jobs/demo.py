"""The main job from end to end, on generated scans."""

from dataclasses import dataclass
from pathlib import Path

from dwsc.base.options import argument, seed_option
from dwsc.jobs.score import Score
from dwsc.jobs.segment import Segment
from dwsc.jobs.segmentation import Train
from dwsc.jobs.shared import Writes


@dataclass
class Demo(Writes):
    """Train on a generated phantom, segment a second one, score it and draw it."""

    folder: Path = argument("[DIR]", Path("dwsc-demo"))
    seed: int = seed_option("Seed of the phantoms and of training.")

    def run(self) -> dict:
        from dwsc.engine.copying import write_volume
        from dwsc.segmentation.phantom import make_phantom

        training = self.folder / "train.nii.gz", self.folder / "train-labels.nii.gz"
        scan, truth = self.folder / "test.nii.gz", self.folder / "test-labels.nii.gz"
        model, prediction = self.folder / "phantom.dwsc", self.folder / "prediction.nii.gz"
        phantoms = *make_phantom(self.seed), *make_phantom(self.seed + 1)
        for volume, path in zip(phantoms, (*training, scan, truth), strict=True):
            write_volume(volume, path, overwrite=self.overwrite)
        Train(
            scan=[training], output=model, preset="quick", seed=self.seed, overwrite=self.overwrite
        ).run()
        Segment(model=model, images=[scan], output=prediction, overwrite=self.overwrite).run()
        scores = Score(prediction=prediction, truth=truth).run()
        picture = self._draw(scan, prediction)
        return {
            **scores,
            "model": str(model),
            "prediction": str(prediction),
            "picture": str(picture),
        }

    def _draw(self, scan: Path, prediction: Path) -> Path:
        from dwsc.engine.destinations import write_bytes
        from dwsc.plot import overlay
        from dwsc.plot.drawing import rendered

        path = self.folder / "overlay.png"
        write_bytes(
            path,
            rendered(lambda axes: overlay(scan, prediction, axes=axes), (12, 3.3), 3),
            self.overwrite,
        )
        return path
