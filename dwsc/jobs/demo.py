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
        training = self._paths_of("train")
        scan, truth = self._paths_of("test")
        model = self.folder / "phantom.dwsc"
        prediction = self.folder / "prediction.nii.gz"
        picture = self.folder / "overlay.png"
        self.check_paths([], [*training, scan, truth, model, prediction, picture])

        self._write_phantom("train", self.seed)
        self._write_phantom("test", self.seed + 1)
        Train(
            scan=[training], output=model, preset="quick", seed=self.seed, overwrite=self.overwrite
        ).run()
        Segment(model=model, images=[scan], output=prediction, overwrite=self.overwrite).run()
        scores = Score(prediction=prediction, truth=truth).run()
        self._draw(scan, prediction, picture)
        return scores | {
            "model": str(model),
            "prediction": str(prediction),
            "picture": str(picture),
        }

    def _paths_of(self, name: str) -> tuple[Path, Path]:
        """Where a phantom and its labels go."""
        return self.folder / f"{name}.nii.gz", self.folder / f"{name}-labels.nii.gz"

    def _write_phantom(self, name: str, seed: int) -> None:
        from dwsc.engine.copying import write_volume
        from dwsc.segmentation.phantom import make_phantom

        for volume, path in zip(make_phantom(seed), self._paths_of(name), strict=True):
            write_volume(volume, path, overwrite=self.overwrite)

    def _draw(self, scan: Path, prediction: Path, picture: Path) -> None:
        from dwsc.engine.destinations import write_bytes
        from dwsc.plot import overlay
        from dwsc.plot.drawing import rendered

        content = rendered(lambda axes: overlay(scan, prediction, axes=axes), (12, 3.3), 3)
        write_bytes(picture, content, self.overwrite)
