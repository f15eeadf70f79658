"""Which strokes a painting starts from, and where they are saved."""

import logging
import tempfile
from pathlib import Path
from typing import Any

from dwsc.base.errors import InputError
from dwsc.base.locations import is_location, is_remote, locate
from dwsc.engine.destinations import check_paths
from dwsc.io.joined_paths import parts_of
from dwsc.io.labels.alignment import aligned_openly
from dwsc.io.labels.classes import matched
from dwsc.io.labels.settings import Matching
from dwsc.io.volumes.endings import STROKES, ZARR, ending_of, stem_of
from dwsc.io.volumes.opening import open_labels
from dwsc.io.volumes.volume import Volume
from dwsc.segmentation.labels import MAX_CLASSES
from dwsc.segmentation.live.stroke_store import StrokeStore, holds_strokes
from dwsc.segmentation.live.strokes import Strokes

log = logging.getLogger(__name__)


def open_strokes(scan: Volume, labels: Any = None) -> Strokes:
    """Strokes that are saved if `labels` names a store for them, and otherwise start as a copy."""
    if isinstance(labels, Strokes):
        if labels.shape != scan.grid.shape:
            raise InputError(f"The strokes have another shape than {scan.name}.")
        return labels
    if is_location(labels) and _is_for_strokes(path := locate(labels)):
        return _stored(scan, path, None)
    return _copy_of(scan, labels)


def open_saved_strokes(scan: Volume, image: Path | None, labels: Path | None) -> Strokes:
    """Strokes that are always saved: in `labels` if it is for that, or else in a store beside it.

    Without `labels`, the store lies beside the `image`. For a URL, it is in the working folder.
    """
    if labels and _is_for_strokes(labels):
        return _stored(scan, labels, None)
    source = labels or image
    assert source is not None
    store = strokes_beside(parts_of(source)[0])
    if labels and holds_strokes(store):
        log.warning("Continuing %s, which began as a copy of %s.", store, labels)
    return _stored(scan, store, labels)


def strokes_beside(source: Path) -> Path:
    if is_remote(source):
        return Path(stem_of(source) + STROKES)
    source = source.resolve() if source.name in ("", "..") else source
    # A data set in an HDF5 file, or a level of a store, has no folder of its own to write in.
    outer = [each for each in source.parents if ending_of(each)]
    if outer:
        inner = "-".join(source.relative_to(outer[-1]).parts)
        return outer[-1].with_name(f"{stem_of(outer[-1])}-{inner}{STROKES}")
    return source.with_name(stem_of(source) + STROKES)


def _is_for_strokes(path: Path) -> bool:
    is_new = not is_remote(path) and ending_of(path) == ZARR and not path.exists()
    return is_new or holds_strokes(path)


def _copy_of(scan: Volume, labels: Any) -> Strokes:
    strokes = Strokes(scan.grid)
    if labels is None:
        return strokes
    if is_location(labels) and not _exists(locate(labels)):
        raise InputError(
            f"{labels} does not exist. Check the path, or name a local .zarr store for new ones."
        )
    [volume] = matched([open_labels(labels, scan)], None, Matching()).volumes
    strokes.copy_from(aligned_openly(volume, scan))
    if len(strokes.values()) > MAX_CLASSES:
        raise InputError(
            f"{volume.name} holds over {MAX_CLASSES} classes. Check that the image comes before "
            "its labels or, if they number the objects of one class, give those one label."
        )
    return strokes


def _exists(path: Path) -> bool:
    """A data set in an HDF5 file exists as far as its file does."""
    return path.exists() or any(each.is_file() for each in path.parents)


def _stored(scan: Volume, path: Path, start: Path | None) -> Strokes:
    """The strokes at `path`, where a new store appears whole with a copy of any labels `start`."""
    if not holds_strokes(path):
        if path.exists():
            raise InputError(f"{path} exists, but holds no strokes. Name a new .zarr store.")
        check_paths([*scan.paths, *filter(None, [start])], [path])
        try:
            _create(path, _copy_of(scan, start))
        except OSError as error:
            raise InputError(
                f"The strokes cannot be saved in {path}: {error.strerror}. Name a .zarr store in a "
                "folder that you can write in."
            ) from None
    strokes = Strokes(scan.grid, StrokeStore(path.absolute(), scan.grid))
    strokes.paths += (start,) if start else ()
    return strokes


def _create(path: Path, strokes: Strokes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".unfinished.", dir=path.parent) as folder:
        store = StrokeStore.create(Path(folder, path.name), strokes.layout.grid)
        for corner, packed in strokes.chunks.items():
            store.write_chunk(corner, packed)
        store.write_layout(strokes.layout)
        store.path.rename(path)
