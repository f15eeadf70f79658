"""The zarr store behind a path or URL."""

import asyncio
import json
import os
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

from zarr.abc.buffer import Buffer, BufferPrototype
from zarr.abc.store import ByteRequest, Store
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from dwsc.base.errors import DamageError, WorkError
from dwsc.base.locations import is_remote

_PAUSES = (0.2, 1, 5)  # seconds before each further try
_Answer = TypeVar("_Answer")


def store_at(path: Any, read_only: bool = False, has_every_chunk: bool = False) -> Store:
    """The store at a local path or a `upath.UPath`.

    If one at a URL `has_every_chunk`, a missing chunk is an error and not the fill value.
    """
    if not is_remote(path):
        return LocalStore(Path(path).absolute(), read_only=read_only)
    remote = FsspecStore.from_url(str(path), dict(path.storage_options), read_only=read_only)
    return _WithEveryChunk(remote) if has_every_chunk else _Retrying(remote)


def is_on_the_web(path: Path) -> bool:
    return getattr(path, "protocol", "") in ("http", "https")


def attribute_of(path: Path, name: str) -> dict[str, Any]:
    """An attribute of a store's root, or nothing if there is no such store."""
    try:
        return dict(json.loads((path / "zarr.json").read_bytes())["attributes"][name])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


def write_whole(file: Path, content: bytes) -> None:
    """Write one file of a store, so that it appears whole or not at all, as zarr does."""
    if is_remote(file):
        file.write_bytes(content)
        return
    file.parent.mkdir(parents=True, exist_ok=True)
    unfinished = file.with_suffix(f".{os.urandom(8).hex()}.partial")
    unfinished.write_bytes(content)
    unfinished.replace(file)


class _Retrying(WrapperStore[FsspecStore]):
    """Whole objects are read and written, so a failed request is safe to repeat."""

    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        return await self._retried(lambda: self._store.get(key, prototype, byte_range), key)

    async def set(self, key: str, value: Buffer) -> None:
        await self._retried(lambda: self._store.set(key, value), key)

    async def delete(self, key: str) -> None:
        """zarr's own would take a name such as scan[1].zarr for a pattern, and delete others."""
        with suppress(FileNotFoundError):
            await self._store.fs._rm_file(f"{self._store.path}/{key}")

    async def delete_dir(self, prefix: str) -> None:
        await Store.delete_dir(self, prefix)  # which lists the keys and deletes each

    async def _retried(self, request: Callable[[], Awaitable[_Answer]], key: str) -> _Answer:
        pauses = list(_PAUSES)
        while True:
            try:
                return await request()
            except Exception as error:  # each driver has its own kinds
                if not pauses or isinstance(error, PermissionError):
                    place = f"{self._store.path}/{key}"
                    raise WorkError(f"{place} cannot be reached: {error}") from error
            await asyncio.sleep(pauses.pop(0))


class _WithEveryChunk(_Retrying):
    async def get(
        self, key: str, prototype: BufferPrototype, byte_range: ByteRequest | None = None
    ) -> Buffer | None:
        content = await super().get(key, prototype, byte_range)
        if content is None:
            raise DamageError(f"its chunk {key} is missing")
        return content
