"""Where a stroke would help most: in the widest areas of which the network is unsure."""

import numpy as np
from scipy import ndimage

from dwsc.base.boxes import Box, Shape
from dwsc.segmentation.live.planes import Previewer
from dwsc.segmentation.live.strokes import Strokes

#: The sample: so many square patches, of which each update exchanges a few.
_PATCHES = 32
_PATCH_SIDE = 192
_NEW_PATCHES = 2
#: Every border is unsure, but only along a thin line. This blur, in voxels, leaves the areas.
_AREA_SIGMA = 4
#: In voxels, between two places, and between a place and a stroke in its plane.
_MIN_DISTANCE = 16
_CLEARANCE = 4


def unsure_places(
    previewer: Previewer, strokes: Strokes, axis: int, count: int, seed: int, updates: int
) -> list[Shape]:
    """Up to `count` stored voxels, the most unsure first, from planes across a stored `axis`."""
    points, scores = [], []
    for patch in _patches(strokes.shape, axis, seed, updates):
        uncertainty = previewer.plane(patch, axis, depth=1).uncertainty.squeeze(axis)
        is_known = ndimage.maximum_filter(strokes.read(patch).squeeze(axis), 2 * _CLEARANCE + 1) > 0
        areas = ndimage.gaussian_filter(uncertainty * ~is_known, _AREA_SIGMA, mode="constant")
        is_peak = (areas == ndimage.maximum_filter(areas, _MIN_DISTANCE)) & ~is_known
        points.append(np.argwhere(np.expand_dims(is_peak, axis)) + patch.start)
        scores.append(areas[is_peak])
    candidates = np.concatenate(points)[np.argsort(-np.concatenate(scores), kind="stable")]
    places: list[Shape] = []
    while len(places) < count and len(candidates):
        places.append(tuple(candidates[0].tolist()))
        is_far = np.linalg.norm(candidates - candidates[0], axis=1) >= _MIN_DISTANCE
        candidates = candidates[is_far]
    return places


def _patches(shape: Shape, axis: int, seed: int, updates: int) -> list[Box]:
    step = np.where(np.arange(3) == axis, 1, _PATCH_SIDE)
    whole = Box.whole(shape)
    counts = whole.counts(step.tolist())
    total = int(np.prod(counts))
    order = np.random.default_rng(seed).choice(total, min(total, 100 * _PATCHES), replace=False)
    chosen = np.roll(order, -_NEW_PATCHES * updates)[:_PATCHES]
    corners = np.column_stack(np.unravel_index(chosen, counts)) * step
    return [Box.of(zip(corner, corner + step, strict=True)).clip(whole) for corner in corners]
