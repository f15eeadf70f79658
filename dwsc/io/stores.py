"""The zarr store behind a path or URL."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from zarr.abc.store import Store
from zarr.storage import FsspecStore, LocalStore, WrapperStore

from dwsc.base.errors import WorkError
from dwsc.base.locations import is_remote

_PAUSES = (0.2, 1, 5)  # seconds before each further try


def store_at(path: Any, read_only: bool = False) -> Store:
    if not is_remote(path):
        return LocalStore(Path(path).absolute(), read_only=read_only)
    return _Retrying(
        FsspecStore.from_url(str(path), dict(path.storage_options), read_only=read_only)
    )


def attribute_of(path: Path, name: str) -> dict[str, Any]:
    """An attribute of a store's root, or nothing if there is no such store."""
    try:
        return dict(json.loads((path / "zarr.json").read_bytes())["attributes"][name])
    except (FileNotFoundError, NotADirectoryError, ValueError, KeyError, TypeError):
        return {}


class _Retrying(WrapperStore):
    """Whole objects are read and written, so a failed request is safe to repeat."""

    async def get(self, key: str, prototype: Any, byte_range: Any = None) -> Any:
        return await self._retried(lambda: self._store.get(key, prototype, byte_range), key)

    async def set(self, key: str, value: Any) -> None:
        await self._retried(lambda: self._store.set(key, value), key)

    async def _retried(self, request: Callable[[], Awaitable], key: str) -> Any:
        for pause in (*_PAUSES, None):
            try:
                return await request()
            except Exception as error:  # each driver has its own kinds
                if pause is None or isinstance(error, PermissionError):
                    raise WorkError(
                        f"{self._store.path}/{key} cannot be reached: {error}"
                    ) from error
                await asyncio.sleep(pause)
        return None
