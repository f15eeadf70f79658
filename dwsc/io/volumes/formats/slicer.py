"""The segments that 3D Slicer describes in the header of a .seg.nrrd file."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from dwsc.base.boxes import Box
from dwsc.io.labels.structures import Structure, distinct_values, pieces_of
from dwsc.io.labels.values import MAX_SEGMENTS
from dwsc.io.volumes.access.decoding import windows
from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout


def read_segments(
    header: Mapping[str, str], read: Callable[[Box], np.ndarray], grid: Grid
) -> list[Structure]:
    """The segments, if there are any. `read` gives the layers as channels.

    Segments that overlap lie in different layers. Early versions of Slicer gave each segment a
    layer of its own, and no value.
    """
    prefixes = [key.removesuffix("Name") for key in header if re.fullmatch(r"Segment\d+_Name", key)]
    stored_values = [int(header.get(prefix + "LabelValue", 1)) for prefix in prefixes]
    # Another program may have painted new values, and kept Slicer's header.
    has_one_layer = {header.get(prefix + "Layer") for prefix in prefixes} == {"0"}
    added = sorted(_values_in(read, grid) - set(stored_values)) if has_one_layer else []
    if len(added) > MAX_SEGMENTS:
        return []  # a scan that was saved with the header of its labels
    values = distinct_values(stored_values)
    segments = []
    for place, prefix in enumerate(prefixes):
        layer = int(header.get(prefix + "Layer", place))
        mask = partial(_read_mask, read, layer, stored_values[place])
        shares = header.get(prefix + "Color", "").split()
        colour = tuple(round(255 * float(share)) for share in shares)
        pieces = partial(pieces_of, mask, grid)
        segments.append(Structure(header[prefix + "Name"], values[place], pieces, colour))
    for value in added:
        pieces = partial(pieces_of, partial(_read_mask, read, 0, value), grid)
        segments.append(Structure(str(value), value, pieces))
    return segments


def _values_in(read: Callable[[Box], np.ndarray], grid: Grid) -> set[int]:
    found: set[int] = set()
    for window in windows(Box.whole(grid.shape), grid.shape, np.dtype(np.uint32)):
        values = read(window)
        found.update(map(int, np.unique(values[values >= 1])))
    return found


def _read_mask(read: Callable[[Box], np.ndarray], layer: int, value: int, box: Box) -> np.ndarray:
    layers = read(box).reshape(-1, *box.shape)
    return layers[min(layer, len(layers) - 1)] == value


def segment_fields(layout: Layout) -> dict[str, str]:
    """The fields that make each named class a segment."""
    fields = {"Segmentation_MasterRepresentation": "Binary labelmap"}
    for place, (value, name) in enumerate(layout.names.items()):
        segment = {
            "ID": f"Segment_{value}",
            "Name": " ".join(name.split()),  # a line break would end the field
            "Color": " ".join(f"{part / 255:.6g}" for part in layout.colour_of(value)),
            "LabelValue": str(value),
            "Layer": "0",
            "Extent": " ".join(f"0 {size - 1}" for size in reversed(layout.grid.shape)),
        }
        fields |= {f"Segment{place}_{key}": text for key, text in segment.items()}
    return fields
