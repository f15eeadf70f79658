"""Reading boxes from the pages of TIFF files, decoding only the strips or tiles that they meet.

Pages are read as one array (page, separate sample, depth, y, x, interleaved sample), which is the
shape that tifffile gives any page, with the pages in front.
"""

import math
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import tifffile
from tifffile import COMPRESSION, PREDICTOR

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import DamageError, import_extra, reading
from dwsc.base.fingerprints import fingerprint_files
from dwsc.io.volumes.access.decoding import DecodedByCell, read_mapped

#: tifffile meets a corrupt table of tags with any of these.
CONTENT_ERRORS = (ArithmeticError, IndexError)
_BUILT_IN_COMPRESSIONS = {
    COMPRESSION.NONE,
    COMPRESSION.ADOBE_DEFLATE,
    COMPRESSION.DEFLATE,
    COMPRESSION.PACKBITS,
    COMPRESSION.LZMA,
}
_BUILT_IN_BITS = {1, 8, 16, 32, 64}
_BAND_BYTES = 2**24


class Page(NamedTuple):
    """Where a page lies in its file.

    `header` is the offset of its tags. `voxels` is that of its values if they lie there bare and
    in one run, and else None. `segment` is the shape of one of its strips or tiles.
    """

    path: Path
    header: int
    voxels: int | None
    shape: Shape
    segment: Shape
    stored: np.dtype

    @classmethod
    def of(cls, page: tifffile.TiffPage | tifffile.TiffFrame | None) -> "Page":
        if page is None:
            raise DamageError("some of its slices are missing")
        key = page.keyframe
        handle = page.parent.filehandle
        if key is None or key.dtype is None:
            raise ValueError("its pixels are of an unknown type")
        ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=True))
        is_short = sum(page.databytecounts) * 8 < key.size * key.bitspersample
        if max(ends) > handle.size or (key.compression == COMPRESSION.NONE and is_short):
            raise DamageError("its header promises more voxels than it holds")
        if _needs_codecs(key):
            import_extra("imagecodecs", "tiff", handle.path)
        voxels = page.dataoffsets[0] if key.is_final and page.is_contiguous else None
        stored = key.dtype.newbyteorder(page.parent.byteorder)
        return cls(Path(handle.path), page.offset, voxels, key.shaped, _segment_shape(key), stored)

    def read(self, box: Box) -> np.ndarray:
        with reading(self.path, "TIFF", *CONTENT_ERRORS):
            if self.voxels is None:
                return self._decode(box)
            return read_mapped(self.path, self.voxels, self.shape, self.stored, box)

    def _decode(self, box: Box) -> np.ndarray:
        values = np.zeros(box.shape, self.stored.newbyteorder("="))
        counts = Box.whole(self.shape).counts(self.segment)
        with tifffile.TiffFile(self.path) as file:
            file.filehandle.seek(self.header)
            page = tifffile.TiffPage(file, 0)
            for cell in box.cells(self.segment):
                index = int(np.ravel_multi_index(np.floor_divide(cell.start, self.segment), counts))
                if not page.databytecounts[index]:
                    continue  # a sparse file leaves out its empty tiles
                file.filehandle.seek(page.dataoffsets[index])
                packed = file.filehandle.read(page.databytecounts[index])
                segment, _, _ = page.decode(packed, index, jpegtables=page.jpegtables)
                part = cell.clip(box)
                values[part.within(box)] = np.asarray(segment)[None][part.within(cell)]
        return values


def _needs_codecs(page: tifffile.TiffPage) -> bool:
    return (
        page.compression not in _BUILT_IN_COMPRESSIONS
        or page.predictor > PREDICTOR.HORIZONTAL
        or page.bitspersample not in _BUILT_IN_BITS
    )


def _segment_shape(page: tifffile.TiffPage) -> Shape:
    _, _, height, width, samples = page.shaped
    if page.is_tiled:
        return 1, page.tiledepth, page.tilelength, page.tilewidth, samples
    return 1, 1, min(page.rowsperstrip or height, height), width, samples


def pages_reader(name: Path, pages: list[Page]) -> Callable[[Box], np.ndarray]:
    """Reads pages of one shape and type. What many boxes would decode again is decoded once."""
    read = partial(_read_pages, pages)
    first = pages[0]
    planes, depth, height, width, samples = first.shape
    row_bytes = planes * depth * width * samples * first.stored.itemsize
    has_many_tiles = first.segment[3] < width and height * row_bytes > _BAND_BYTES
    if has_many_tiles or all(page.voxels is not None for page in pages):
        return read
    strip_rows = first.segment[2]
    band_rows = math.ceil(_BAND_BYTES / (strip_rows * row_bytes)) * strip_rows
    return DecodedByCell(
        fingerprint_files(*dict.fromkeys(page.path for page in pages)),
        str(name),
        (len(pages), *first.shape),
        first.stored.newbyteorder("="),
        (1, planes, depth, band_rows, width, samples),
        read,
    ).read


def _read_pages(pages: list[Page], box: Box) -> np.ndarray:
    values = np.empty(box.shape, pages[0].stored.newbyteorder("="))
    in_page = Box(box.start[1:], box.stop[1:])
    for target, page in zip(values, pages[box.slices[0]], strict=True):
        target[...] = page.read(in_page)
    return values
