"""Where in a scan an unlabelled voxel is known to be background."""

import logging
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.alignment import coverage, cuts_an_object
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.segmentation.labels import Survey, read_standard

log = logging.getLogger(__name__)

#: An object narrows towards its end. Labels that stop with this share of their largest
#: cross-section, and of so many voxels, stop abruptly.
_ABRUPT_SHARE = 0.5
_MIN_CROSS_SECTION = 16
_STEP = 2  # planes between those whose grey values are compared
_MIN_SIGNIFICANCE = 8  # about four standard errors of a median, in units of the spread
_MAX_SIDE = 1024  # of the part of a face that is looked at


def drawn_planes(found: Survey, mode: str | None) -> list[np.ndarray]:
    """For each standard axis, a mask of the planes in which 0 means background."""
    if mode == "slices":
        return found.drawn_slices()
    is_dense = mode != "scribbles"
    return [np.full(size, is_dense and axis == 0) for axis, size in enumerate(found.shape)]


def covered_part(
    scan: Volume, as_given: Volume, labels: Volume, found: Survey, mode: str | None
) -> Volume | None:
    """A mask of the labelled part of a scan, if the labels stop in the middle of an object.

    They do so where their own grid ends or, unless the user calls them dense, on a flat face that
    the scan does not show. `labels` are those `as_given`, on the scan's grid.
    """
    if mode == "scribbles" or not found.counts:
        return None
    covered = None
    drawn = found.drawn_slices() if mode == "slices" else []
    sliced_axes = [axis for axis, planes in enumerate(drawn) if planes.any()]
    if cuts_an_object(as_given, scan, sliced_axes):
        covered = coverage(as_given, scan)
    elif mode is None and (box := _up_to_abrupt_ends(scan, labels, found)).size < scan.box.size:
        covered = _mask_of(scan, scan.grid.orientation().stored_box(box))
    if covered:
        log.warning(
            "%s ends in the middle of an object, so the rest of %s is left out, and is not learned "
            "as background. If it is background, save the labels on the scan's grid and pass "
            "`label_mode='dense'`.",
            labels.name,
            scan.name,
        )
    return covered


def _up_to_abrupt_ends(scan: Volume, labels: Volume, found: Survey) -> Box:
    """The standard box of the whole scan, less what lies beyond the faces that cut an object."""
    box = Box.whole(found.shape)
    bounds = Box.of((held[0], held[-1] + 1) for held in map(np.flatnonzero, found.planes))
    for axis, (start, stop) in enumerate(bounds.ranges):
        planes = found.planes[axis]
        for last, outwards in ((start, -1), (stop - 1, 1)):
            is_abrupt = planes[last] >= max(_ABRUPT_SHARE * planes.max(), _MIN_CROSS_SECTION)
            has_more = 0 <= last + outwards * _STEP < len(planes)
            if is_abrupt and has_more and _goes_on(scan, labels, bounds, axis, last, outwards):
                kept = (start, box.stop[axis]) if outwards < 0 else (box.start[axis], stop)
                box = box.along(axis, *kept)
    return box


def _goes_on(
    scan: Volume, labels: Volume, bounds: Box, axis: int, last: int, outwards: int
) -> bool:
    """Whether, just past an object's `last` plane, the scan still looks like the object.

    The look of some voxels is their median and their spread in each channel.
    """
    orientation = scan.grid.orientation()
    middle = np.add(bounds.start, bounds.stop) // 2
    near = Box.of(zip(middle, middle + 1, strict=True)).grow(_MAX_SIDE // 2)
    face = bounds.grow(2 * _STEP).clip(near).clip(Box.whole(orientation.shape))
    inside = read_standard(labels, face.along(axis, last, last + 1)) != 0
    if inside.all() or not inside.any():
        return False

    def look(plane: int, mask: np.ndarray) -> np.ndarray:
        stored = orientation.stored_box(face.along(axis, plane, plane + 1))
        channels = np.nan_to_num(scan.read(stored).reshape(-1, *stored.shape).astype(float))
        values = np.array([orientation.standard(channel)[mask] for channel in channels])
        median = np.median(values, axis=1, keepdims=True)
        return np.r_[median[:, 0], np.median(np.abs(values - median), axis=1)]

    of_object, of_outside = look(last, inside), look(last, ~inside)
    beyond = look(last + outwards * _STEP, inside)
    contrast = np.linalg.norm(of_object - of_outside)
    spread = np.linalg.norm(np.split(of_outside, 2)[1])
    is_visible = contrast > _MIN_SIGNIFICANCE * spread / np.sqrt(min(inside.sum(), (~inside).sum()))
    return bool(is_visible and np.linalg.norm(beyond - of_object) < contrast / 2)


def _mask_of(scan: Volume, stored: Box) -> Volume:
    layout = Layout(scan.grid, np.dtype(np.uint8))
    return Volume(layout, partial(_read_mask, stored), fingerprint(layout, stored), scan.name)


def _read_mask(inside: Box, box: Box) -> np.ndarray:
    mask = np.zeros(box.shape, np.uint8)
    if (part := inside.clip(box)).size:
        mask[part.within(box)] = 1
    return mask
