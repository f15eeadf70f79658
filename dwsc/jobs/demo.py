"""The main job from end to end, on generated scans."""

from dataclasses import dataclass
from pathlib import Path

from dwsc.jobs.segmentation import Score, Segment, Train
from dwsc.jobs.shared import Writes
from dwsc.options import DEFAULT_SEED, argument, option


@dataclass
class Demo(Writes):
    """Train on a generated phantom, segment a second one, score it and draw it."""

    folder: Path = argument("[DIR]", Path("dwsc-demo"))
    seed: int = option(DEFAULT_SEED, "Seed of the phantoms and of training.", between=(0, 2**31))

    def run(self) -> dict:
        from dwsc.engine.outputs import write_volume
        from dwsc.segmentation.phantom import make_phantom

        training = self.folder / "train.nii.gz", self.folder / "train-labels.nii.gz"
        scan, truth = self.folder / "test.nii.gz", self.folder / "test-labels.nii.gz"
        model, prediction = self.folder / "phantom.dwsc", self.folder / "prediction.nii.gz"
        phantoms = *make_phantom(self.seed), *make_phantom(self.seed + 1)
        for volume, path in zip(phantoms, (*training, scan, truth), strict=True):
            write_volume(volume, path, overwrite=self.overwrite)
        Train(scan=[training], output=model, preset="quick", seed=self.seed, overwrite=self.overwrite).run()
        Segment(model=model, images=[scan], output=prediction, overwrite=self.overwrite).run()
        scores = Score(prediction=prediction, truth=truth).run()
        picture = self._draw(scan, prediction)
        return {**scores, "model": str(model), "prediction": str(prediction), "picture": str(picture)}

    def _draw(self, scan: Path, prediction: Path) -> Path:
        import io

        from matplotlib.figure import Figure

        from dwsc.engine.destinations import write_bytes
        from dwsc.plot import overlay

        figure, content, path = (
            Figure((12, 3.6), layout="constrained"),
            io.BytesIO(),
            self.folder / "overlay.png",
        )
        overlay(scan, prediction, axes=list(figure.subplots(1, 3, width_ratios=(4, 4, 3), squeeze=False)[0]))
        figure.savefig(content, format="png", dpi=110)
        write_bytes(path, content.getvalue(), self.overwrite)
        return path
