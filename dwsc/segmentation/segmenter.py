"""The estimator that users hold."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.options import values_of
from dwsc.base.summaries import Displayed
from dwsc.engine.recipes import Recipe, Written
from dwsc.engine.tasks import current_engine
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.opening import as_volume, open_labels
from dwsc.segmentation.description import describe_model
from dwsc.segmentation.inference.applying import Application, region_of
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.settings import TrainingSettings

if TYPE_CHECKING:
    from xarray import DataArray

_LAZY_SIDE = 512


@dataclass
class Segmenter(TrainingSettings, Displayed):
    """Learns to label volumes. Its parameters are the options of `dwsc train`.

    A scan or its labels may be a path, a DataArray from `open_volume`, or a bare array. Where a method takes
    `mask` (a volume) or `roi` (slices of z, y and x), voxels outside them get the label 0. A scan far outside the
    training scans' grey values is refused, unless `any_intensity`.
    """

    def fit(self, scans: Sequence[tuple[Any, Any]]) -> Self:
        """Learn from (scan, labels) pairs."""
        from dwsc.segmentation.training.workflow import train

        with current_engine():
            self.model_, self.report_ = train(list(scans), self._settings)
        return self

    def refit(self, scans: Sequence[tuple[Any, Any]]) -> Self:
        """Learn quickly from new labels, with the spacing, channels, clean-up and calibration that `fit` chose."""
        from dwsc.segmentation.training.workflow import retrain

        with current_engine():
            self.model_, self.report_ = retrain(
                list(scans), self._settings, self.model, self.report_
            )
        return self

    @property
    def _settings(self) -> TrainingSettings:
        return TrainingSettings(**values_of(TrainingSettings, self))

    @property
    def model(self) -> VoxelModel:
        if not hasattr(self, "model_"):
            raise InputError("This Segmenter is not fitted. Call fit, or use load_model.")
        return self.model_

    @property
    def identity(self) -> Any:
        return self._settings, getattr(self, "model_", None)

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.model.values)

    def describe(self) -> dict[str, Any]:
        """The classes with their held-out Dice, the selected features and the working grid, as plain data."""
        return describe_model(self.model, self.report_)

    def predict(
        self,
        scan: Any,
        *,
        clean: bool = True,
        mask: Any = None,
        roi: Any = None,
        any_intensity: bool = False,
    ) -> "DataArray":
        """Lazy labels on the scan's grid. If the model cleans up, that takes one pass over the whole scan now."""
        return _lazy(self.apply(scan, mask, roi, any_intensity, clean).labels(), scan)

    def predict_proba(
        self, scan: Any, *, mask: Any = None, roi: Any = None, any_intensity: bool = False
    ) -> "DataArray":
        """Lazy, calibrated probabilities before clean-up, with the dimensions (class, z, y, x)."""
        return _lazy(self.apply(scan, mask, roi, any_intensity).probabilities(), scan)

    def segment(
        self,
        scan: Any,
        output: str | Path,
        *,
        clean: bool = True,
        mask: Any = None,
        roi: Any = None,
        any_intensity: bool = False,
        probabilities: str | Path | None = None,
        overwrite: bool = False,
        block_shape: Any = None,
    ) -> Written:
        """Write the labels of `predict`, and optionally the `probabilities`. Only what is missing is computed."""
        return self.apply(scan, mask, roi, any_intensity, clean).write(
            output, probabilities, overwrite, block_shape
        )

    def apply(
        self,
        scan: Any,
        mask: Any = None,
        roi: Any = None,
        any_intensity: bool = False,
        clean: bool = True,
    ) -> Application:
        """The model bound to a scan, from which labels and probabilities follow."""
        volume = as_volume(scan)
        placed = None if mask is None else aligned(open_labels(mask, volume), volume)
        return Application(self.model, volume, region_of(roi, volume), placed, any_intensity, clean)


def _lazy(recipe: Recipe, like: Any) -> "DataArray":
    from dwsc.io.volumes.arrays import lazy_array

    block_shape = (recipe.chunks[0], _LAZY_SIDE, _LAZY_SIDE)
    return lazy_array(recipe.as_volume(block_shape), block_shape, like)
