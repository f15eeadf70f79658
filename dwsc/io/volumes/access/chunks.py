"""Reading and writing plainly compressed zarr chunks in the calling thread.

zarr copies every chunk on one event-loop thread, which all workers then wait for. That thread would
have a third of the work of segmenting a store, so more than three cores would gain nothing.
`benchmarks/format_speed.py` compares the two.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numcodecs
import numpy as np
import zarr
from numcodecs.abc import Codec
from zarr.storage import LocalStore

from dwsc.base.boxes import Box
from dwsc.io.stores import write_whole

#: The codecs of zarr 3 that numcodecs has under the same names, and decodes without settings.
_BYTE_CODECS = {"zstd", "blosc", "gzip", "crc32c"}


@dataclass(frozen=True, eq=False)
class Chunks:
    """The chunks of an array. Boxes have all of its axes.

    `folder` holds their files, and `decoders` unpack one in turn. There is no `folder` for an array
    that only zarr itself can read: a remote, sharded, filtered or transposed one.
    """

    array: zarr.Array
    folder: Path | None = None
    decoders: Sequence[Codec] = ()

    @classmethod
    def of(cls, array: zarr.Array) -> Self:
        if isinstance(array.store, LocalStore) and (decoders := _decoders(array)) is not None:
            return cls(array, array.store.root / array.path, decoders)
        return cls(array)

    def read(self, box: Box) -> np.ndarray:
        if not self.folder:
            return np.asarray(self.array[box.slices])
        values = np.empty(box.shape, self.array.dtype)
        for cell in box.cells(self.array.chunks):
            part = cell.clip(box)
            try:
                content = (self.folder / self.key_of(cell)).read_bytes()
            except FileNotFoundError:
                values[part.within(box)] = self.array.fill_value or 0
                continue
            for codec in self.decoders:
                content = codec.decode(content)
            chunk = np.frombuffer(content, values.dtype).reshape(cell.shape)
            values[part.within(box)] = chunk[part.within(cell)]
        return values

    def write(self, box: Box, values: np.ndarray) -> None:
        """Whole chunks of an array that dwsc made, whose codecs have numcodecs' own settings."""
        if not self.folder:
            self.array[box.slices] = values
            return
        chunk = np.empty(self.array.chunks, self.array.dtype)
        for cell in box.cells(chunk.shape):
            part = cell.clip(box)
            if part != cell:
                chunk.fill(0)
            chunk[part.within(cell)] = values[part.within(box)]
            content: Any = chunk
            for codec in reversed(self.decoders):
                content = codec.encode(content)
            write_whole(self.folder / self.key_of(cell), content)

    def key_of(self, cell: Box) -> str:
        """The name of the file that holds a chunk, within the array's folder."""
        sides = self.array.shards or self.array.chunks
        place = tuple(start // side for start, side in zip(cell.start, sides, strict=True))
        return self.array.metadata.encode_chunk_key(place)


def _decoders(array: zarr.Array) -> list[Codec] | None:
    """None unless a chunk is its voxels in C order, packed by plain codecs."""
    about: dict[str, Any] = array.metadata.to_dict()
    if array.filters:
        return None
    if about["zarr_format"] == 2:
        return list(array.compressors) if about["order"] == "C" else None
    serializer, *compressors = about["codecs"]
    byte_order = serializer.get("configuration", {}).get("endian", "little")
    names = [codec["name"] for codec in compressors]
    if serializer["name"] != "bytes" or byte_order != "little" or not set(names) <= _BYTE_CODECS:
        return None
    return [numcodecs.get_codec({"id": name}) for name in reversed(names)]
