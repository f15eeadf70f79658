"""How a DICOM file stores its frames, and decoding one of them.

pydicom decodes compressed frames through plugins. Those that dwsc installs read neither 12-bit
JPEG nor High-Throughput JPEG 2000, so this module is also a plugin that hands both to imagecodecs.
"""

from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pydicom
from pydicom import uid
from pydicom.datadict import keyword_for_tag
from pydicom.dataelem import RawDataElement
from pydicom.pixels import apply_color_lut, as_pixel_options, get_decoder
from pydicom.pixels.decoders.base import Decoder, DecodeRunner
from pydicom.tag import Tag

from dwsc.base.errors import DamageError, InputError, import_extra, reading
from dwsc.io.volumes.formats.dicom.attributes import bytes_left, opened, text_of

PIXEL_TAGS = [Tag(kind + "PixelData") for kind in ("", "Float", "DoubleFloat")]
_BARE_SYNTAXES = (uid.ImplicitVRLittleEndian, uid.ExplicitVRLittleEndian)
_HIGH_THROUGHPUT = (uid.HTJ2K, uid.HTJ2KLossless, uid.HTJ2KLosslessRPCL)


class Lookup(NamedTuple):
    """A Modality LUT or a colour palette, whose `entries` stand for stored values from `first`."""

    first: int
    entries: np.ndarray

    def apply(self, stored: np.ndarray) -> np.ndarray:
        """Values beyond either end of the table take the entry there."""
        return self.entries.take(stored.astype(np.intp) - self.first, axis=0, mode="clip")


class Pixels(NamedTuple):
    """How a file's frames of `shape` are stored, from the byte `offset` on.

    `bits` of each `stored` number are used. `encoding` is what pydicom needs to decode frames
    that are not bare grey values, and is empty for those that are.
    """

    shape: tuple[int, int]
    frame_count: int
    is_colour: bool
    stored: np.dtype
    bits: int
    offset: int
    encoding: dict[str, Any]
    lookup: Lookup | None


def describe_pixels(dataset: pydicom.Dataset, path: Path) -> Pixels:
    """The storage of a dataset that has pixels, once it is seen to hold as many as it promises."""
    tag = next(tag for tag in PIXEL_TAGS if tag in dataset)
    element = dataset.get_item(tag, keep_deferred=True)
    assert isinstance(element, RawDataElement)
    shape = dataset.Rows, dataset.Columns
    count = int(text_of(dataset, "NumberOfFrames") or 1)
    allocated = dataset.BitsAllocated
    syntax = dataset.file_meta.TransferSyntaxUID
    photometric = text_of(dataset, "PhotometricInterpretation")
    is_colour = photometric.startswith(("RGB", "YBR", "PALETTE"))

    promised = count  # a compressed frame may be tiny
    if syntax in uid.UncompressedTransferSyntaxes:
        # In this form, two pixels share their colour.
        samples = 2 if photometric == "YBR_FULL_422" else dataset.get("SamplesPerPixel", 1)
        promised = count * shape[0] * shape[1] * samples * allocated // 8
    if promised > min(element.length, bytes_left(element, dataset, path)):
        raise DamageError(f"its header promises {promised:,} bytes of pixels, more than it holds")

    encoding = {}
    if syntax not in _BARE_SYNTAXES or allocated < 8 or is_colour:
        encoding = as_pixel_options(
            dataset,
            transfer_syntax_uid=syntax,
            pixel_keyword=keyword_for_tag(tag),
            pixel_vr=element.VR,
        )
    kind = "i" if dataset.get("PixelRepresentation") else "u"
    if tag != PIXEL_TAGS[0]:
        kind = "f"
    stored = np.dtype(f"<{kind}{max(allocated // 8, 1)}")
    bits = dataset.get("BitsStored", allocated)
    lookup = _palette(dataset) if photometric == "PALETTE COLOR" else _modality_lut(dataset)
    return Pixels(shape, count, is_colour, stored, bits, element.value_tell, encoding, lookup)


def _palette(dataset: pydicom.Dataset) -> Lookup:
    count, first, _ = dataset.RedPaletteColorLookupTableDescriptor
    return Lookup(first, apply_color_lut(first + np.arange(count or 2**16), dataset)[:, :3])


def _modality_lut(dataset: pydicom.Dataset) -> Lookup | None:
    if "ModalityLUTSequence" not in dataset or not dataset.ModalityLUTSequence:
        return None
    table = dataset.ModalityLUTSequence[0]
    count, first, _ = table.LUTDescriptor
    if isinstance(table.LUTData, bytes):
        _, little_endian = dataset.original_encoding
        return _lookup_in(table.LUTData, "<u2" if little_endian else ">u2", count, first)
    return _lookup_in(np.array(table.LUTData, "<u2").tobytes(), "<u2", count, first)


@lru_cache(4)  # so that the slices of a series share one table
def _lookup_in(content: bytes, word: str, count: int, first: int) -> Lookup:
    count = count % 2**16 or 2**16  # the descriptor may be read as signed, and 0 stands for 2^16
    # Entries of 8 bits are stored with and without padding to a word.
    entries = np.frombuffer(content, word if len(content) >= 2 * count else "u1", count)
    return Lookup(first, entries.astype(np.uint16))


def read_frame(path: Path, pixels: Pixels, number: int) -> np.ndarray:
    """A frame's values before any rescale, as (rows, columns) or, in colour, (rows, columns, 3)."""
    with reading(path, "DICOM"):
        read = _decoded if pixels.encoding else _bare
        stored = read(path, pixels, number)
    return pixels.lookup.apply(stored) if pixels.lookup else stored


def _bare(path: Path, pixels: Pixels, number: int) -> np.ndarray:
    size = pixels.shape[0] * pixels.shape[1]
    start = pixels.offset + number * size * pixels.stored.itemsize
    values = np.fromfile(path, pixels.stored, size, offset=start).reshape(pixels.shape)
    if unused := 8 * pixels.stored.itemsize - pixels.bits:  # these bits may hold an overlay
        values <<= unused
        values >>= unused
    return values


def _decoded(path: Path, pixels: Pixels, number: int) -> np.ndarray:
    decoder = decoder_for(path, pixels)
    if decoder.UID.is_deflated:
        with opened(path) as dataset:
            return decoder.as_array(dataset, index=number)[0]
    # Straight from the file, so that a multi-frame one is not parsed again for each frame.
    with path.open("rb") as file:
        file.seek(pixels.offset)
        return decoder.as_array(file, index=number, **pixels.encoding)[0]


def decoder_for(path: Path, pixels: Pixels) -> Decoder:
    """The decoder of a file's frames. A codec that is missing or unknown is refused by name."""
    syntax = pixels.encoding.get("transfer_syntax_uid", uid.ExplicitVRLittleEndian)
    if syntax in _HIGH_THROUGHPUT or (syntax == uid.JPEGExtended12Bit and pixels.bits > 8):
        import_extra("imagecodecs", "tiff", f"{path}, in {syntax.name},")
        return _imagecodecs_decoder(syntax)
    try:
        return get_decoder(syntax)
    except NotImplementedError:
        raise InputError(
            f"{path} is in the transfer syntax {syntax.name}, which dwsc cannot decode. "
            "Export the series uncompressed."
        ) from None


@cache
def _imagecodecs_decoder(syntax: uid.UID) -> Decoder:
    """A decoder of our own, so that those which other users of pydicom share stay as they are."""
    decoder = Decoder(syntax)
    decoder.add_plugin("imagecodecs", (__name__, decode_with_imagecodecs.__name__))
    return decoder


def is_available(syntax: str) -> bool:
    """Whether this plugin decodes a transfer syntax. pydicom asks by this name."""
    return syntax in (uid.JPEGExtended12Bit, *_HIGH_THROUGHPUT)


def decode_with_imagecodecs(encoded: bytes, runner: DecodeRunner) -> bytes:
    """One frame, as pydicom's plugins give it."""
    import imagecodecs

    is_jpeg = runner.transfer_syntax == uid.JPEGExtended12Bit
    frame = imagecodecs.jpeg8_decode(encoded) if is_jpeg else imagecodecs.jpeg2k_decode(encoded)
    if frame.ndim == 3:  # both codecs give interleaved RGB
        runner.set_option("photometric_interpretation", "RGB")
        runner.set_option("planar_configuration", 0)
    return frame.astype(runner.pixel_dtype).tobytes()
