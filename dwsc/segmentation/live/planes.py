"""What a network says of a plane: the likeliest classes, and how unsure it is of them."""

import math
from concurrent.futures import ThreadPoolExecutor
from typing import NamedTuple

import numpy as np
from dask.system import CPU_COUNT

from dwsc.base.boxes import Box, Shape
from dwsc.segmentation.live.pyramids import Pyramids
from dwsc.voxels.features.pyramid import Pyramid, blur
from dwsc.voxels.features.scales import BLUR_REACH, widened
from dwsc.voxels.networks.network import Network

TILE_SIDE = 512
_STRIP_ROWS = 132  # so that a tile with its margin has four


class Plane(NamedTuple):
    """The `labels` in a stored `box` that is one voxel thick, with the shape of the box.

    `uncertainty` is 1 less the lead of the likeliest class over the next, in probability.
    """

    box: Box
    labels: np.ndarray
    uncertainty: np.ndarray


class Previewer(NamedTuple):
    """Class k of the `network` has the label `values[k]`. Probabilities get so much `smoothing`."""

    pyramids: Pyramids
    network: Network
    values: np.ndarray
    smoothing: int

    def plane(self, box: Box, axis: int, depth: int) -> Plane:
        """A stored `box` across a stored `axis`. The pyramid of `depth` planes is kept."""
        view = self.pyramids.view
        orientation = view.orientation
        standard = orientation.standard_box(box)
        across = orientation.axes.index(axis)
        side = TILE_SIDE // math.isqrt(len(view.grey_maps))
        step = [depth if each == across else side for each in range(3)]
        blurred = tuple(
            int(is_active and each != across)
            for each, is_active in enumerate(view.scales.active(0))
        )
        labels = np.empty(standard.shape, self.values.dtype)
        uncertainty = np.empty(standard.shape, np.float32)
        for cell in standard.cells(step):
            tile = cell.clip(standard)
            probabilities = self._probabilities(tile, cell if depth > 1 else tile, blurred)
            classes, lead = _best_and_lead(probabilities)
            labels[tile.within(standard)] = self.values[classes]
            uncertainty[tile.within(standard)] = 1 - lead
        return Plane(box, orientation.stored(labels), orientation.stored(uncertainty))

    def _probabilities(self, tile: Box, outer: Box, blurred: Shape) -> list[np.ndarray]:
        """Those of each class, blurred within the plane. Across it, that would take nine planes."""
        whole = Box.whole(self.pyramids.view.shape)
        reach = tuple(BLUR_REACH * self.smoothing * each for each in blurred)
        wide = widened(tile, reach)
        scored = wide.clip(whole)
        pyramid = self.pyramids.around(scored, widened(outer, reach).clip(whole))
        probabilities = self._in_strips(pyramid, scored)
        before, after = np.subtract(scored.start, wide.start), np.subtract(wide.stop, scored.stop)
        smoothed = []
        for one_class in np.moveaxis(probabilities, -1, 0):
            voxels = np.pad(one_class, list(zip(before, after, strict=True)), mode="edge")
            for _ in range(self.smoothing):
                voxels = blur(voxels, blurred)
            smoothed.append(voxels)
        return smoothed

    def _in_strips(self, pyramid: Pyramid, box: Box) -> np.ndarray:
        """The probabilities (z, y, x, classes). Strips fit the CPU's cache, and share the cores."""
        axis = 0 if box.shape[0] > 1 else 1
        strips = box.split([_STRIP_ROWS if each == axis else box.shape[each] for each in range(3)])

        def score(strip: Box) -> np.ndarray:
            return self.network.score_box(pyramid, strip).probabilities()

        with ThreadPoolExecutor(CPU_COUNT) as threads:
            return np.concatenate(list(threads.map(score, strips)), axis)


def _best_and_lead(probabilities: list[np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    top = probabilities[0]
    second = np.zeros_like(top)
    best = np.zeros(top.shape, np.uint8)
    for number, each in enumerate(probabilities[1:], start=1):
        best[each > top] = number
        second = np.maximum(second, np.minimum(top, each))
        top = np.maximum(top, each)
    return best, np.minimum(top - second, 1)
