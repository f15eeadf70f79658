"""The one set of numba options. Kernels are serial and release the GIL, so Dask's threads run them."""

import logging
from collections.abc import Callable
from functools import partial
from typing import Any

import numba
from numba.core import event

log = logging.getLogger(__name__)


class _Announcer(event.Listener):
    """Explains the pause of a first run, once."""

    told = False

    def on_start(self, compiling: Any) -> None:
        function = compiling.data["dispatcher"]
        if not self.told and str(function.py_func.__module__).startswith("dwsc."):
            self.told = True
            later = (
                "Later runs reuse them"
                if function.stats.cache_path
                else "Set NUMBA_CACHE_DIR to keep them"
            )
            log.info("Compiling the kernels that this needs. %s.", later)

    def on_end(self, compiling: Any) -> None:
        pass


event.register("numba:compile", _Announcer())


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use. Its arithmetic keeps the order in which it is written."""
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        return jit(cache=True)(function)
    except RuntimeError:  # no writable folder for the cache
        return jit()(function)


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be reordered, so that they vectorise. Not for results that blocks share."""
    return kernel(function, fastmath={"reassoc", "contract"})


def constant(count: int) -> tuple[int, ...]:
    """`count` for a kernel to read as `len(count)`. It is compiled for each length, so short loops unroll."""
    return (0,) * count
