"""The errors that dwsc raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from typing import Any


class InputError(ValueError):
    """Bad input or usage. The message names the file or setting, the cause and the remedy."""


class WorkError(RuntimeError):
    """Work that failed through no fault of its input. Running it again continues it."""


@contextmanager
def reading(name: object, kind: str) -> Iterator[None]:
    """Report whatever a library raises about a damaged file as bad input."""
    try:
        yield
    except (InputError, WorkError, MemoryError):
        raise
    except Exception as error:
        cause = str(error).strip() or type(error).__name__
        raise InputError(
            f"{name} cannot be read as {kind}: {cause}. Check that it is whole, and copy it again if not."
        ) from error


def import_extra(module: str, extra: str, needed_by: object) -> Any:
    """A library that one of the package's extras installs."""
    try:
        return import_module(module)
    except ImportError:
        raise InputError(
            f"{needed_by} needs {module}. Install it with: pip install 'dwsc[{extra}]'"
        ) from None
