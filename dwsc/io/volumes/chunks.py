"""Reading and writing plainly compressed zarr chunks in the calling thread.

zarr copies every chunk on one event-loop thread, which all workers then wait for.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numcodecs
import numpy as np
import zarr

from dwsc.base.boxes import Box

_BYTE_CODECS = {"zstd", "blosc", "gzip", "crc32c"}


@dataclass(frozen=True, eq=False)
class Chunks:
    """`folder` is None for an array that only zarr itself can read: a remote, sharded, filtered or transposed one."""

    array: zarr.Array
    folder: Path | None = None
    decoders: Sequence[Any] = ()

    @classmethod
    def of(cls, array: zarr.Array) -> Self:
        about: Any = array.metadata.to_dict()
        if not isinstance(array.store, zarr.storage.LocalStore) or array.filters:
            return cls(array)
        if about["zarr_format"] == 2:
            plain, decoders = about["order"] == "C", list(array.compressors)
        else:
            first, *names = (codec["name"] for codec in about["codecs"])
            little = about["codecs"][0].get("configuration", {}).get("endian", "little") == "little"
            plain = first == "bytes" and little and set(names) <= _BYTE_CODECS
            decoders = [numcodecs.get_codec({"id": name}) for name in reversed(names) if plain]
        return cls(array, array.store.root / array.path, decoders) if plain else cls(array)

    def read(self, box: Box) -> np.ndarray:
        """`box` has all the array's axes."""
        if not self.folder:
            return np.asarray(self.array[box.slices])
        shape, values = self.array.chunks, np.empty(box.shape, self.array.dtype)
        for cell in box.cells(shape):
            part = cell.clip(box)
            try:
                content = (self.folder / self.key_of(cell)).read_bytes()
            except FileNotFoundError:
                values[part.within(box)] = self.array.fill_value or 0
                continue
            for decoder in self.decoders:
                content = decoder.decode(content)
            chunk = np.frombuffer(content, values.dtype).reshape(shape)
            values[part.within(box)] = chunk[part.within(cell)]
        return values

    def write(self, box: Box, values: np.ndarray) -> None:
        """Whole chunks of one of our own arrays, whose blosc settings and checksum are those of numcodecs."""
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
            file = self.folder / self.key_of(cell)
            file.parent.mkdir(parents=True, exist_ok=True)
            unfinished = file.with_suffix(f".{os.urandom(8).hex()}.partial")
            unfinished.write_bytes(content)
            unfinished.replace(file)

    def key_of(self, cell: Box) -> str:
        place = tuple(
            start // side for start, side in zip(cell.start, self.array.chunks, strict=True)
        )
        return self.array.metadata.encode_chunk_key(place)
