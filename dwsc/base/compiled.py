"""The one set of numba options, and a cache of compiled kernels that is safe to keep and to share.

Kernels are serial and release the GIL, so Dask's threads can run them side by side.

numba's own cache notices a change only in a kernel's own file, and writes its index without a
lock. So a kernel is cached under a digest of every file of dwsc that its file imports, directly or
not, and one process at a time loads or compiles it.

NUMBA_BOUNDSCHECK=1 compiles every kernel with bounds checks, those of `lanes` included, and caches
the result apart from the unchecked kernels.
"""

import hashlib
import logging
import re
import threading
from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import Any

import numba
from filelock import BaseFileLock, FileLock
from numba.core import event
from numba.extending import is_jitted

log = logging.getLogger(__name__)

CHECKS_BOUNDS = bool(numba.config.BOUNDSCHECK)  # type: ignore[attr-defined]

_IMPORT_ROOT = Path(__file__).parents[2]

# Every start-up searches these files, so they are not parsed.
_IMPORT = re.compile(
    r"^ *(?:from|import) (?P<module>dwsc[\w.]*)(?: import (?P<names>\([^)]*|.*))?", re.MULTILINE
)

# Taken before any file lock. Otherwise a thread could hold a kernel's file while it waits for
# numba's compiler, whose holder needs that same kernel.
_one_thread = threading.RLock()


def kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile `function` on first use. Its arithmetic keeps the order in which it is written."""
    jit = partial(numba.njit, nogil=True, error_model="numpy", **options)
    try:
        # numba names a function's cache files after its qualified name.
        version = _version_of(Path(function.__code__.co_filename))
        function.__qualname__ = f"{version}.{function.__qualname__}"
        dispatcher = jit(cache=True)(function)
    except (OSError, RuntimeError):  # no source file, or no writable folder for the cache
        return jit()(function)
    if is_jitted(dispatcher):  # unless NUMBA_DISABLE_JIT is set
        _compile_under_lock(dispatcher)
    return dispatcher


def summing_kernel(function: Callable[..., Any]) -> Any:
    """A kernel whose sums may be reordered, so that they vectorise.

    Its rounding depends on the length of a loop, so it must not compute what blocks share.
    """
    return kernel(function, fastmath={"reassoc", "contract"})


def constant(count: int) -> tuple[int, ...]:
    """`count` for a kernel to read as `len(count)`.

    The kernel is compiled for each length, so its short loops unroll.
    """
    return (0,) * count


@cache
def _version_of(path: Path) -> str:
    """A name for the state of a source file and of all that it imports from dwsc."""
    needed = {path}
    waiting = [path]
    while waiting:
        new = _imports_of(waiting.pop()) - needed
        needed |= new
        waiting += new
    sources = "".join(_source_of(file) for file in sorted(needed))
    digest = hashlib.sha256(sources.encode()).hexdigest()[:12]
    return f"checked_{digest}" if CHECKS_BOUNDS else f"v{digest}"


@cache
def _source_of(path: Path) -> str:
    return path.read_text(encoding="utf-8")


@cache
def _imports_of(path: Path) -> set[Path]:
    """The files of dwsc that a source file imports."""
    files = []
    for statement in _IMPORT.finditer(_source_of(path)):
        module = _IMPORT_ROOT.joinpath(*statement["module"].split("."))
        if module.is_dir():  # a package, whose imported names may be modules
            names = ["__init__", *re.findall(r"\w+", statement["names"] or "")]
            files += [module / f"{name}.py" for name in names]
        else:
            files.append(module.with_suffix(".py"))
    return {file for file in files if file.is_file()}


def _compile_under_lock(dispatcher: Any) -> None:
    """Make processes take turns at a kernel, so that the later ones load what the first saved."""
    load_or_compile = dispatcher.compile
    folder = dispatcher.stats.cache_path
    name = f"{dispatcher.__module__}.{dispatcher.__name__}"

    def compile_in_turn(signature: Any) -> Any:
        with _one_thread, _file_lock(folder, name):
            return load_or_compile(signature)

    dispatcher.compile = compile_in_turn


@cache
def _file_lock(folder: str, name: str) -> BaseFileLock:
    """One object for each file, which a recursive kernel can take again. Any user may take it."""
    return FileLock(Path(folder, f"{name}.lock"), mode=0o666)


class _Announcer(event.Listener):
    """Explains the pause of a first run, once."""

    told = False

    def on_start(self, compiling: event.Event) -> None:
        dispatcher = compiling.data["dispatcher"]
        if self.told or not str(dispatcher.py_func.__module__).startswith("dwsc."):
            return
        self.told = True
        cached = dispatcher.stats.cache_path is not None
        later = "Later runs reuse them" if cached else "Set NUMBA_CACHE_DIR to keep them"
        log.info("Compiling the kernels that this needs. %s.", later)

    def on_end(self, compiling: event.Event) -> None:
        pass


event.register("numba:compile", _Announcer())
