"""TIFF: multipage, ImageJ, OME, and folders of slices.

TIFF has no orientation, so ours go in a private tag. An editor that saves the file again drops it.
"""

import json
import logging
import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import tifffile

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError, import_extra, reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.io.volumes.decoding import DecodedByPlane, mapped
from dwsc.io.volumes.formats.raw import RawVoxels
from dwsc.io.volumes.geometry import Grid, millimetres
from dwsc.io.volumes.volume import Layout, Volume, by_value, fourth_axis, volume_in_files

log = logging.getLogger(__name__)
_OUR_TAG, _OUR_MARK = 65123, "dwsc "
_CLASSIC_BYTES = 2**32 - 2**26
_BUILT_IN_COMPRESSIONS = {"NONE", "ADOBE_DEFLATE", "DEFLATE", "PACKBITS", "LZMA"}


class _Page(NamedTuple):
    """`header` and `voxels` are offsets in the file. `voxels` is None unless they lie there bare, in one run."""

    path: Path
    header: int
    voxels: int | None
    shape: Shape
    stored: np.dtype


def open_file(path: Path) -> Volume:
    with reading(path, "TIFF"), tifffile.TiffFile(path) as file:
        stack = _stack(path, file)
        first = stack[0]
        shape = (
            sum(math.prod(part.shape) for part in stack) // first.keyframe.size,
            *first.keyframe.shape[-2:],
        )
        if (promised := (file.imagej_metadata or {}).get("images", 0)) > shape[0]:
            raise ValueError(f"its header promises {promised} slices, but it holds {shape[0]}")
        files = [path]
        if len(stack) == 1 and first.dataoffset is not None:
            stored = first.dtype.newbyteorder(file.byteorder)
            read = RawVoxels(path.absolute(), "TIFF", shape, stored, first.dataoffset).reader()
        else:
            pages = [_page(page) for part in stack for page in part.pages]
            files += sorted({page.path for page in pages} - {path.resolve()})
            read = _reader(path, pages, shape)
        text = file.pages.first.tags.valueof(_OUR_TAG, "")
        ours = json.loads(text.removeprefix(_OUR_MARK)) if str(text).startswith(_OUR_MARK) else {}
        affine = ours.get("affine")
        grid = (
            Grid(shape, np.array(affine)) if affine else Grid.spaced(shape, _spacing(file, shape))
        )
        names, colours = (
            by_value(ours.get("names", {}), str),
            by_value(ours.get("colours", {}), tuple),
        )
        layout = Layout(grid, first.dtype, names, colours=colours)
        return volume_in_files(
            layout, read, path, files, stamp=ours.get("stamp", ""), placed=bool(affine)
        )


def is_slice(path: Path) -> bool:
    """Whether the file holds a single image."""
    with reading(path, "TIFF"), tifffile.TiffFile(path) as file:
        return not file.pages.is_multipage and (file.imagej_metadata or {}).get("images", 1) == 1


def open_slices(folder: Path, files: Sequence[Path]) -> Volume:
    pages = []
    for path in files:
        with reading(path, "TIFF"), tifffile.TiffFile(path) as file:
            if file.pages.is_multipage or file.pages.first.ndim > 2:
                raise fourth_axis(path, (len(files), len(file.pages), *file.pages.first.shape))
            pages.append(_page(file.pages.first))
            shape = (len(files), *pages[0].shape)
            if len(pages) == 1:
                spacing = _spacing(file, shape)
        if (pages[-1].shape, pages[-1].stored.name) != (pages[0].shape, pages[0].stored.name):
            raise InputError(
                f"{path} differs from {files[0]} in size or type. Keep only one stack's slices in {folder}."
            )
    if not _numbered_evenly(files):
        log.warning(
            "The slices in %s are not numbered evenly. If some are missing, its geometry is wrong.",
            folder,
        )
    layout = Layout(Grid.spaced(shape, spacing), pages[0].stored.newbyteorder("="))
    return volume_in_files(layout, _reader(folder, pages, shape), folder, files, placed=False)


def _numbered_evenly(files: Sequence[Path]) -> bool:
    numbers = [
        [float(number) for number in re.findall(r"\d+(?:\.\d+)?", file.stem)] for file in files
    ]
    steps = [set(np.diff(column).round(6)) for column in zip(*numbers, strict=False)]
    return not steps or any(len(step) <= 1 and 0 not in step for step in steps)


def _stack(path: Path, file: tifffile.TiffFile) -> list[Any]:
    """The series that make up the volume: the largest, or many of one slice each. Thumbnails are passed over."""
    largest = max(file.series, key=lambda series: series.size)
    alike = [series for series in file.series if series.shape[-2:] == largest.shape[-2:]]
    others = [
        axis
        for axis, size in zip(largest.axes, largest.shape, strict=True)
        if size > 1 and axis not in "YX"
    ]
    if len(others) > (len(alike) == 1) or {"C", "S"} & set(others):
        raise fourth_axis(path, (len(alike), *largest.shape) if len(alike) > 1 else largest.shape)
    last = file.pages[-1]
    file.filehandle.seek(file.pages.next_page_offset or 0)
    if any(file.filehandle.read(file.tiff.offsetsize)) and not largest.is_truncated:
        raise ValueError(f"it breaks off after page {last.index}")
    return alike


def _page(page: Any) -> _Page:
    if page is None:
        raise ValueError("some of its slices are missing")
    key, handle = page.keyframe, page.parent.filehandle
    if max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))) > handle.size:
        raise ValueError("its header promises more voxels than it holds")
    if key.compression.name not in _BUILT_IN_COMPRESSIONS or key.predictor > 2:
        import_extra("imagecodecs", "tiff", handle.path)
    bare = key.is_final and page.is_contiguous
    if key.compression == 1 and sum(page.databytecounts) * 8 < key.size * key.bitspersample:
        raise ValueError("its header promises more voxels than it holds")
    stored = key.dtype.newbyteorder(page.parent.byteorder)
    return _Page(
        Path(handle.path), page.offset, page.dataoffsets[0] if bare else None, key.shape, stored
    )


def _reader(name: Path, pages: list[_Page], shape: Shape) -> Callable[[Box], np.ndarray]:
    if len(pages) != shape[0]:
        raise ValueError(f"its header promises {shape[0]} slices, but it holds {len(pages)} pages")
    if all(page.voxels is not None for page in pages):
        return partial(_read_bare, pages)
    identity = fingerprint_files(*{page.path: None for page in pages})
    return DecodedByPlane(
        identity, str(name), shape, pages[0].stored.newbyteorder("="), partial(_decode, pages)
    ).read


def _read_bare(pages: list[_Page], box: Box) -> np.ndarray:
    values = np.empty(box.shape, pages[0].stored.newbyteorder("="))
    for plane, page in zip(values, pages[box.slices[0]], strict=True):
        with reading(page.path, "TIFF"):
            plane[:] = mapped(
                page.path, page.voxels or 0, (1, *page.shape), page.stored, box.along(0, 0, 1)
            )[0]
    return values


def _decode(pages: list[_Page], z: int) -> np.ndarray:
    page = pages[z]
    with reading(page.path, "TIFF"), tifffile.TiffFile(page.path) as file:
        file.filehandle.seek(page.header)
        return tifffile.TiffPage(file, z).asarray(maxworkers=1)


def _spacing(file: tifffile.TiffFile, shape: Shape) -> list[float | None]:
    """(z, y, x) in mm, None where unknown. Resolution tags alone say nothing of z, and are mostly a placeholder."""
    lengths: list[tuple[Any, str]] = [(None, "mm")] * 3
    if file.is_ome:
        images = tifffile.xml2dict(file.ome_metadata or "")["OME"]["Image"]
        pixels = (images[0] if isinstance(images, list) else images)["Pixels"]
        lengths = [
            (pixels.get(f"PhysicalSize{axis}"), pixels.get(f"PhysicalSize{axis}Unit", "um"))
            for axis in "ZYX"
        ]
    elif (about := file.imagej_metadata) and about.get("unit", "pixel") not in (
        "pixel",
        "pixels",
        "",
    ):
        x, y = file.pages.first.resolution
        units = [
            str(about.get(axis + "unit", about["unit"])).replace("\\u00B5", "u") for axis in "zyx"
        ]
        if (x, units[2]) != (72, "inch"):
            lengths = list(zip((about.get("spacing"), 1 / y, 1 / x), units, strict=True))
    spacing = [size and abs(size) * millimetres(unit) for size, unit in lengths]
    return [spacing[0] or (spacing[2] if shape[0] == 1 else None), *spacing[1:]]


def write_file(volume: Volume, path: Path, stamp: str) -> None:
    """In ImageJ's flavour where that can hold the volume and the name does not ask for OME's."""
    grid, layout = volume.grid, volume.layout
    is_big = volume.box.size * layout.dtype.itemsize > _CLASSIC_BYTES
    imagej = (
        layout.dtype.name in ("uint8", "uint16", "float32")
        and not is_big
        and ".ome." not in path.name.lower()
    )
    ours: dict[str, Any] = {"stamp": stamp, "names": layout.names, "colours": layout.colours}
    metadata: dict[str, Any] = {"axes": "ZYX"}
    options: dict[str, Any] = (
        {"compression": "zlib", "compressionargs": {"level": 1}} if layout.names else {}
    )
    if grid.measured:
        ours["affine"], (z, y, x) = grid.affine.tolist(), grid.spacing.tolist()
        if imagej:
            metadata |= {"spacing": z, "unit": "mm"}
            options["resolution"] = 1 / x, 1 / y
        else:
            metadata |= {
                f"PhysicalSize{axis}": size for axis, size in zip("ZYX", (z, y, x), strict=True)
            }
            metadata |= {f"PhysicalSize{axis}Unit": "mm" for axis in "ZYX"}
            options |= {"resolution": (10 / x, 10 / y), "resolutionunit": "CENTIMETER"}
    with tifffile.TiffWriter(path, bigtiff=is_big, imagej=imagej, ome=not imagej) as file:
        file.write(
            (plane for slab in volume.slabs() for plane in slab),
            shape=grid.shape,
            dtype=layout.dtype,
            photometric="minisblack",
            metadata=metadata,
            extratags=[(_OUR_TAG, "s", 0, _OUR_MARK + json.dumps(ours), True)],
            maxworkers=1,
            **options,
        )
