"""The estimator that users hold."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypeAlias, Union

import numpy as np

from dwsc.base.errors import InputError
from dwsc.base.options import values_of
from dwsc.base.parameters import Parameters, document_options
from dwsc.base.summaries import Displayed
from dwsc.engine.recipes import Recipe, Written
from dwsc.engine.tasks import current_engine
from dwsc.io.labels.alignment import aligned
from dwsc.io.volumes.opening import as_scan, open_labels
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.compatibility import with_channels
from dwsc.segmentation.description import describe_model
from dwsc.segmentation.inference.applying import Application, Roi, region_of
from dwsc.segmentation.inference.settings import CleanUpSettings
from dwsc.segmentation.model import VoxelModel
from dwsc.segmentation.settings import TrainingSettings

if TYPE_CHECKING:
    from dask.array import Array
    from xarray import DataArray

Location: TypeAlias = str | os.PathLike
VolumeLike: TypeAlias = Union[Location, np.ndarray, Volume, "DataArray", "Array"]
#: A list joins its members as channels.
ScanLike: TypeAlias = VolumeLike | Sequence[VolumeLike]
Pairs: TypeAlias = Sequence[tuple[ScanLike, VolumeLike]]

_LAZY_SIDE = 512
_LAZY_PLANE_SIDE = 2048


@document_options
@dataclass
class Segmenter(TrainingSettings, Parameters, Displayed):
    """Learns to label volumes and images. Its parameters are the options of `dwsc train`.

    A scan or its labels may be a path, a DataArray from `open_volume`, or a bare array. A scan may
    have channels, as an array (c, z, y, x) or as a list of scans to join.

    Attributes
    ----------
    classes_ : ndarray
        The label of each class, in the order of `predict_proba`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> y, x = np.indices((64, 64))
    >>> disc = (y - 30) ** 2 + (x - 24) ** 2 < 15**2
    >>> model = Segmenter(preset="quick").fit([(rng.normal(3 * disc), disc)])
    >>> labels = model.predict(rng.normal(3 * disc.T))
    >>> bool((labels.values == disc.T).mean() > 0.97)
    True
    """

    def fit(self, scans: Pairs) -> Self:
        """Learn from labelled scans.

        Parameters
        ----------
        scans : list of (scan, labels)
            All the scans have the same channels. Labels may lie on another grid than their scan.

        Returns
        -------
        Segmenter
            This model.
        """
        from dwsc.segmentation.training.workflow import train

        with current_engine():
            self.model_, self.report_ = train(list(scans), self._settings)
        return self

    def refit(self, scans: Pairs) -> Self:
        """Learn quickly from new labels, with the choices that `fit` made, and no validation.

        The spacing, the filters, the clean-up and the calibration stay.

        Parameters
        ----------
        scans : list of (scan, labels)
            As for `fit`.

        Returns
        -------
        Segmenter
            This model.
        """
        from dwsc.segmentation.training.workflow import retrain

        with current_engine():
            self.model_, self.report_ = retrain(
                list(scans), self._settings, self.model, self.report_
            )
        return self

    def describe(self) -> dict[str, Any]:
        """The classes with their held-out Dice, the features and the grid, as plain data."""
        return describe_model(self.model, self.report_)

    def predict(
        self,
        scan: ScanLike,
        *,
        clean: bool = True,
        min_size: int | str | None = None,
        largest: bool = False,
        fill_holes: bool = False,
        mask: VolumeLike | None = None,
        roi: Roi = None,
        any_intensity: bool = False,
    ) -> "DataArray":
        """Lazy labels on the scan's grid.

        Parameters
        ----------
        scan : path, DataArray, array, or a list of them
            It has the channels of the training scans.
        clean : bool, default True
            Remove stray components, for the classes where training found that it helps. That takes
            one pass over the whole scan now.
        min_size : int or str, optional
            Remove objects of fewer voxels, or under a size such as "0.5ml" or "20um2". This and
            the next two take the place of the clean-up that was learned.
        largest : bool, default False
            Keep only the largest object of each class.
        fill_holes : bool, default False
            Give background that one class encloses that class.
        mask : path, DataArray or array, optional
            Voxels where it is 0 or NaN get the label 0.
        roi : str or three slices, optional
            Voxels outside these ranges of (z, y, x), such as "10:50,:,100:300", get the label 0.
        any_intensity : bool, default False
            Label a scan whose grey values, voxel size or thickness are far from those of the
            training scans, which is otherwise refused.

        Returns
        -------
        DataArray
            The labels, with the dimensions (z, y, x) or those of a DataArray `scan`.
        """
        clean_up = clean, min_size, largest, fill_holes
        return _lazy(self.apply(scan, mask, roi, any_intensity, *clean_up).labels(), scan)

    def predict_proba(
        self,
        scan: ScanLike,
        *,
        mask: VolumeLike | None = None,
        roi: Roi = None,
        any_intensity: bool = False,
    ) -> "DataArray":
        """Lazy, calibrated probabilities from before clean-up.

        Parameters
        ----------
        scan, mask, roi, any_intensity
            As for `predict`.

        Returns
        -------
        DataArray
            The probabilities, with the dimensions (class, z, y, x).
        """
        return _lazy(self.apply(scan, mask, roi, any_intensity).probabilities(), scan)

    def segment(
        self,
        scan: ScanLike,
        output: Location,
        *,
        clean: bool = True,
        min_size: int | str | None = None,
        largest: bool = False,
        fill_holes: bool = False,
        mask: VolumeLike | None = None,
        roi: Roi = None,
        any_intensity: bool = False,
        probabilities: Location | None = None,
        overwrite: bool = False,
        block_shape: int | str | Sequence[int] | None = None,
    ) -> Written:
        """Write the labels of `predict`, block by block. Only what is missing is computed.

        Parameters
        ----------
        scan, clean, min_size, largest, fill_holes, mask, roi, any_intensity
            As for `predict`.
        output : path
            The file or store to write. Its ending names the format.
        probabilities : path, optional
            Where to write those of `predict_proba` too.
        overwrite : bool, default False
            Replace an output that comes from something else.
        block_shape : int or (z, y, x), optional
            The voxels of one task. By default it is planned from the workers and their memory.

        Returns
        -------
        Written
            How many blocks were computed, and how many were there already.
        """
        clean_up = clean, min_size, largest, fill_holes
        application = self.apply(scan, mask, roi, any_intensity, *clean_up)
        return application.write(output, probabilities, overwrite, block_shape)

    def apply(
        self,
        scan: ScanLike,
        mask: VolumeLike | None = None,
        roi: Roi = None,
        any_intensity: bool = False,
        clean: bool = True,
        min_size: int | str | None = None,
        largest: bool = False,
        fill_holes: bool = False,
    ) -> Application:
        """The model bound to a scan, from which labels and probabilities follow.

        Parameters
        ----------
        scan, mask, roi, any_intensity, clean, min_size, largest, fill_holes
            As for `predict`.
        """
        volume = with_channels(as_scan(scan), self.model.channels)
        placed = None if mask is None else aligned(open_labels(mask, volume), volume)
        region = region_of(roi, volume)
        own = CleanUpSettings(min_size=min_size, largest=largest, fill_holes=fill_holes)
        return Application(self.model, volume, region, placed, any_intensity, clean, own)

    @property
    def classes_(self) -> np.ndarray:
        return np.array(self.model.values)

    @property
    def model(self) -> VoxelModel:
        """What `fit` learned."""
        if not hasattr(self, "model_"):
            raise InputError("This Segmenter is not fitted. Call fit, or use load_model.")
        return self.model_

    @property
    def identity(self) -> tuple[TrainingSettings, VoxelModel | None]:
        """What stands for it in a fingerprint."""
        return self._settings, getattr(self, "model_", None)

    @property
    def _settings(self) -> TrainingSettings:
        return TrainingSettings(**values_of(TrainingSettings, self))


def _lazy(recipe: Recipe, like: ScanLike) -> "DataArray":
    from dwsc.io.volumes.arrays import lazy_array

    side = _LAZY_PLANE_SIDE if 1 in recipe.layout.grid.shape else _LAZY_SIDE
    block_shape = (recipe.chunks[0], side, side)
    return lazy_array(recipe.as_volume(block_shape), block_shape, like)
