"""What napari calls to open and to save files."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import napari

from dwsc.base.errors import InputError
from dwsc.base.fingerprints import fingerprint
from dwsc.base.locations import locate
from dwsc.engine.copying import write_volume
from dwsc.io.volumes.channels import without_alpha
from dwsc.io.volumes.folders import kind_at
from dwsc.io.volumes.opening import open_any
from dwsc.io.volumes.volume import MAX_CHANNELS, Volume
from dwsc.segmentation.live.stroke_store import holds_strokes
from dwsc.segmentation.live.strokes import Strokes
from dwsc.viewer.arrays import Channel, Patch
from dwsc.viewer.layers import VOLUME, LayerData, labels_layer, scan_layers, volume_of

Paths = str | list[str]


def get_reader(path: Paths) -> Callable[[Paths], list[LayerData]] | None:
    """The reader, if dwsc knows these kinds of files."""
    try:
        for each in [path] if isinstance(path, str) else path:
            kind_at(locate(each))
    except InputError:
        return None
    return read_layers


def read_layers(paths: Paths) -> list[LayerData]:
    """Lazy layers. A volume that names its classes is labels, and a stack of files are channels."""
    volume = open_any(paths)
    if math.prod(volume.layout.leading) > MAX_CHANNELS:
        raise InputError(
            f"{volume.name} has over {MAX_CHANNELS} numbers a voxel, too many to show."
        )
    is_labels = volume.layout.names or volume.structures or any(map(holds_strokes, volume.paths))
    if is_labels and not volume.layout.stack:
        return [labels_layer(volume)]
    return scan_layers(without_alpha(volume))


def write_labels(path: str, data: Any, settings: dict[str, Any]) -> list[str]:
    """Save a layer of labels on its scan's grid. napari has asked before it replaces a file."""
    target = locate(path)
    try:
        write_volume(_labels_in(data, settings), target, overwrite=target.is_file())
    except InputError as error:  # napari would take it to mean that this is the wrong writer
        raise OSError(str(error)) from None
    return [path]


def _labels_in(data: Any, settings: dict[str, Any]) -> Volume:
    finest = data[0] if settings["multiscale"] else data
    source: Volume | None = settings["metadata"].get(VOLUME)
    if isinstance(finest, Patch):
        raise InputError("The preview has only the plane in view. Segment the scan to save it all.")
    if isinstance(finest, Channel) and source:
        return source
    labels = finest.snapshot() if isinstance(finest, Strokes) else volume_of(data, settings)
    return _on_scan(labels, source or _scan_under(labels))


def _scan_under(labels: Volume) -> Volume | None:
    """The uppermost volume of the same shape that dwsc has opened in the viewer."""
    viewer = napari.current_viewer()
    volumes = [layer.metadata.get(VOLUME) for layer in reversed(viewer.layers if viewer else [])]
    return next((each for each in volumes if each and each.box == labels.box), None)


def _on_scan(labels: Volume, scan: Volume | None) -> Volume:
    """With the geometry of the scan, whose files are then inputs, and so are never replaced."""
    if scan is None or scan.box != labels.box:
        return labels
    return replace(
        labels,
        layout=replace(labels.layout, grid=scan.grid),
        identity=fingerprint(labels, scan.grid),
        paths=labels.paths + scan.paths,
        placed=scan.placed,
    )
