"""Files that pass for a volume of classes, but are something else."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.io.labels.values import read_labels
from dwsc.io.volumes.volume import Layout, Volume
from dwsc.objects.components import components_of
from dwsc.segmentation.intensities import sample_of
from dwsc.segmentation.labels import Survey, blocks_of, read_standard

_MANY_VALUES = 20
#: Fewer numbered objects than this are as likely to be organs.
_MIN_INSTANCES = 8
#: Atlases have fewer structures than this, in far more unequal sizes.
_SURELY_INSTANCES = 120
_MAX_QUARTILE_RATIO = 5


def refuse_swapped(scan: Volume, labels: Volume, found: Survey) -> None:
    """An 8-bit scan has few enough values to pass for labels."""
    if len(found.counts) <= _MANY_VALUES:
        return
    greys = len(np.unique(sample_of(scan)))
    if 2 * greys < len(found.counts):
        raise InputError(
            f"{labels.name} holds {len(found.counts)} label values, but {scan.name} only {greys} "
            "grey values. Check that the image comes before its labels."
        )


def refuse_instances(scan: Volume, labels: Volume, found: Survey) -> None:
    """Refuse labels that number many similar objects, which no model could tell apart."""
    count = len(found.counts)
    is_named = any(name != str(value) for value, name in labels.layout.names.items())
    if count < _MIN_INSTANCES or is_named:
        return
    small, large = np.quantile(list(found.counts.values()), [0.25, 0.75])
    is_even = large <= _MAX_QUARTILE_RATIO * small
    if (is_even or count >= _SURELY_INSTANCES) and _are_alike_objects(scan, labels, found):
        raise InputError(
            f"{labels.name} looks like an instance mask: its {count} values are each one object, "
            "and the objects look alike. Pass `instances=True` to learn them as one class or, if "
            "they are classes, list them in `classes`."
        )


def _are_alike_objects(scan: Volume, labels: Volume, found: Survey) -> bool:
    """Whether the values of the fullest block are each in one piece, and alike in grey."""
    blocks = {block.start: block for block in blocks_of(labels)}
    block = blocks[max(found.by_block, key=lambda corner: len(found.by_block[corner]))]
    numbers = read_standard(labels, block)
    _, pieces = np.unique(components_of(numbers).labels, return_counts=True)
    if np.mean(pieces == 1) < 0.8:
        return False
    orientation = scan.grid.orientation()
    stored = orientation.stored_box(block)
    inside = numbers != 0
    _, owner, sizes = np.unique(numbers[inside], return_inverse=True, return_counts=True)
    for channel in scan.read(stored).reshape(-1, *stored.shape):
        greys = np.nan_to_num(orientation.standard(channel)[inside].astype(float))
        means = np.bincount(owner, greys) / sizes
        within = np.sqrt(np.bincount(owner, (greys - means[owner]) ** 2) / sizes)
        between = np.median(np.abs(means - np.median(means)))
        if between > 2 * np.median(within):
            return False
    return True


def as_one_class(instances: Volume) -> Volume:
    """The label 1 wherever there is any."""
    return replace(
        instances,
        layout=Layout(instances.grid, np.dtype(np.uint8)),
        read=partial(_read_occupied, partial(read_labels, instances)),
        identity=fingerprint("one class", instances),
        structures=None,
    )


def _read_occupied(read: Callable[[Box], np.ndarray], box: Box) -> np.ndarray:
    return (read(box) != 0).view(np.uint8)
