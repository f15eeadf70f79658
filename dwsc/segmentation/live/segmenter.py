"""Paint, see, correct: the loop behind the napari panel, for notebooks too."""

import threading
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.checks import check_between
from dwsc.base.errors import InputError
from dwsc.base.options import values_of
from dwsc.io.volumes.opening import as_scan
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.grey_scales import GreyScale, choose_mapping, summarise_for_training
from dwsc.segmentation.labels import MAX_CLASSES
from dwsc.segmentation.live.indexing import box_of
from dwsc.segmentation.live.learner import LiveLearner, LiveRecipe
from dwsc.segmentation.live.opening import open_strokes
from dwsc.segmentation.live.planes import Plane, Previewer
from dwsc.segmentation.live.pyramids import Pyramids
from dwsc.segmentation.live.samples import Sampler
from dwsc.segmentation.live.strokes import Strokes
from dwsc.segmentation.segmenter import ScanLike, Segmenter, VolumeLike
from dwsc.segmentation.settings import TrainingSettings
from dwsc.segmentation.training.networks.cascade_learner import offered_bank
from dwsc.segmentation.working import Needs, WorkingView, plane_axis_of, standard_spacing
from dwsc.voxels.features.bank import FilterBank
from dwsc.voxels.features.scales import Scales

Cut = int | slice | None

#: Around a plane that is looked at, so many are prepared, or fewer that hold so many values.
_KEPT_PLANES = 16
_KEPT_VALUES = 2**24
_MAX_PLACES = 1000


class TooFewClasses(InputError):
    """There is nothing to learn yet."""


class LiveSegmenter:
    """Learns from strokes while they are drawn, and labels the planes that are looked at.

    Nothing is computed up front, so the scan may have any size. Indices count its voxels as they
    are stored, which is as `open_volume` gives them.

    Parameters
    ----------
    scan : path, DataArray, array, or a list of them
        The scan to paint on, as for `Segmenter`.
    labels : path, DataArray or array, optional
        A new .zarr store, or one of earlier strokes, in which each stroke is saved at once.
        Any other labels are copied into memory as the first strokes, and are never changed.
    **options
        Those of `Segmenter`, for `finish`. The preview follows `levels`, `bins`, `window`, `bank`,
        `symmetry`, `smoothing` and `seed`.

    Attributes
    ----------
    labels : Strokes
        Read it and assign to it as to an array (z, y, x). 0 is unknown, so the background is a
        class like the others. `labels.name_class(value, name)` names a class.
    settings : TrainingSettings
        The `options`, with their defaults.

    Examples
    --------
    >>> y, x = np.indices((64, 64))
    >>> disc = (y - 30) ** 2 + (x - 24) ** 2 < 15**2
    >>> live = LiveSegmenter(np.random.default_rng(0).normal(5 * disc))
    >>> live.labels[0, 4:60, 44:47] = 1
    >>> live.labels[0, 29:32, 11:38] = 2
    >>> live.update()
    True
    >>> bool(((live.predict(z=0) == 2) == disc).mean() > 0.9)
    True
    """

    recipe = LiveRecipe()

    def __init__(
        self, scan: ScanLike, labels: VolumeLike | Strokes | None = None, **options: Any
    ) -> None:
        self.settings = TrainingSettings(**{"label_mode": "scribbles", **options})
        self.scan = as_scan(scan)
        self._strokes = open_strokes(self.scan, labels)
        self._sampler = Sampler(self._strokes.shape, self._strokes.chunk_shape)
        self._learned: int | None = None  # the version of the strokes that the network knows
        self._lock = threading.RLock()

    @property
    def labels(self) -> Strokes:
        return self._strokes

    @labels.setter
    def labels(self, values: Any) -> None:
        self._strokes[...] = values

    @property
    def axis(self) -> int:
        """The stored axis across the planes that are usually drawn in: axial ones, in a volume."""
        return self.scan.grid.orientation().axes[plane_axis_of(self.scan) or 0]

    def update(self) -> bool:
        """Learn from the strokes as they are now, continuing from the last update.

        Returns
        -------
        bool
            False if another thread drew meanwhile, and so this update gave way to the next.

        Raises
        ------
        InputError
            If fewer than two classes have been drawn.
        """
        with self._lock:
            version, chunks = self._strokes.version, self._strokes.chunks
            if version == self._learned:
                return True
            sample = self._sampler(chunks) if chunks else None
            n_classes = len(np.unique(sample.labels)) if sample else 0
            if sample is None or n_classes < 2:
                raise TooFewClasses(
                    "Draw at least two classes, of which one may be the background."
                )
            if n_classes > MAX_CLASSES:
                raise InputError(
                    f"The strokes hold {n_classes} classes, over the limit of {MAX_CLASSES}. If "
                    "they number the objects of one class, give those one label."
                )
            if self._learner.fit(sample, len(chunks), lambda: self._strokes.version != version):
                self._learned = version
            return self._learned == version

    def predict(self, z: Cut = None, y: Cut = None, x: Cut = None) -> np.ndarray:
        """The labels of one plane, as of the last `update`.

        Parameters
        ----------
        z, y, x : int or slice, optional
            A whole number chooses the plane, and slices of the other two axes choose a part of it.
            A 2-D image needs none.

        Returns
        -------
        ndarray
            The labels, with the two axes of the plane.
        """
        box, inner, axis = self._cut(z, y, x)
        return self.preview(box, axis).labels[inner]

    def uncertainty(self, z: Cut = None, y: Cut = None, x: Cut = None) -> np.ndarray:
        """For one plane, 0 where a class is certain, and 1 where two are equally likely.

        Parameters
        ----------
        z, y, x : int or slice, optional
            As for `predict`.
        """
        box, inner, axis = self._cut(z, y, x)
        return self.preview(box, axis).uncertainty[inner]

    def preview(self, box: Box, axis: int) -> Plane:
        """Both the labels and the uncertainty of a `box` that is one voxel thick along `axis`."""
        fitting = _KEPT_VALUES // max(box.size * len(self.scan.layout.channels), 1)
        with self._lock:
            return self._previewer().plane(box, axis, min(max(fitting, 2), _KEPT_PLANES))

    def suggest(self, n: int = 1) -> list[Shape]:
        """The places where a stroke would help most, among a bounded sample of the scan.

        Parameters
        ----------
        n : int, default 1
            The most places to name.

        Returns
        -------
        list of (z, y, x)
            Unlabelled voxels that lie apart from each other, the most unsure first.
        """
        from dwsc.segmentation.live.suggestions import unsure_places  # SciPy is slow to import

        check_between("`n`", n, 0, _MAX_PLACES)
        with self._lock:
            self.update()
            previewer = self._previewer()
            updates = self._learner.updates
            return unsure_places(
                previewer, self._strokes, self.axis, n, self.settings.seed, updates
            )

    def finish(self) -> Segmenter:
        """Train the full model on the strokes, as `dwsc train --label-mode scribbles` does."""
        return Segmenter(**values_of(TrainingSettings, self.settings)).fit([self.pair()])

    def pair(self) -> tuple[Volume, Volume]:
        """The scan and its strokes as they are now, for `Segmenter.fit` or `fill`."""
        return self.scan, replace(self._strokes.snapshot(), placed=self.scan.placed)

    def _cut(self, *cuts: Cut) -> tuple[Box, tuple, int]:
        """The box of a plane, the index of its 2-D array in the box, and the axis across it."""
        key = [slice(None) if cut is None else cut for cut in cuts]
        shape = self._strokes.shape
        if all(isinstance(cut, slice) for cut in key) and 1 in shape:
            key[self.axis] = 0
        across = [axis for axis, cut in enumerate(key) if not isinstance(cut, slice)]
        if len(across) != 1:
            raise InputError("Choose one plane with a whole number for one of `z`, `y` and `x`.")
        try:
            return *box_of(tuple(key), shape), across[0]
        except IndexError:
            raise InputError(
                f"There is no plane {key[across[0]]} across {'zyx'[across[0]]} in "
                f"{self.scan.name}, whose shape (z, y, x) is {shape}."
            ) from None

    def _previewer(self) -> Previewer:
        while self._learner.network is None:
            self.update()
        smoothing = self.settings.smoothing
        passes = self.recipe.smoothing if smoothing is None else smoothing
        return Previewer(self._pyramids, self._learner.network, self._learner.values, passes)

    @cached_property
    def _learner(self) -> LiveLearner:
        return LiveLearner(self._pyramids, self._bank, self.settings, self.recipe)

    @cached_property
    def _pyramids(self) -> Pyramids:
        """The scan voxel for voxel, on the grey scale that training would give it."""
        grey_maps = []
        for summary in summarise_for_training(self.scan):
            scale = GreyScale.fit([summary], choose_mapping([summary], self.settings.normalise))
            grey_maps.append(scale.map_of(summary))
        view = WorkingView(self.scan, None, grey_maps, self._bank.scales)
        return Pyramids(view, Needs.of(self._bank))

    @cached_property
    def _bank(self) -> FilterBank:
        """The filters that training is offered, in order of radius."""
        scales = Scales.for_spacing(standard_spacing(self.scan).tolist(), plane_axis_of(self.scan))
        return offered_bank(self.settings, scales, len(self.scan.layout.channels))
