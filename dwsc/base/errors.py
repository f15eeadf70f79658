"""The errors that dwsc raises on purpose."""

import errno
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType

#: What Python raises at a mistake in a program, whichever file it is reading.
_PROGRAM_FAULTS = (
    ArithmeticError,
    AssertionError,
    AttributeError,
    ImportError,
    IndexError,
    NameError,
    SystemError,
    TypeError,
    Warning,
)
#: The machine is short of something, or its storage has failed.
_MACHINE_FAULTS = {
    errno.EDQUOT,
    errno.EIO,
    errno.EMFILE,
    errno.ENFILE,
    errno.ENOMEM,
    errno.ENOSPC,
    errno.ESTALE,
    errno.ETIMEDOUT,
}


class InputError(ValueError):
    """Bad input or usage. The message names the file or setting, the cause and the remedy."""


class WorkError(RuntimeError):
    """Work that failed through no fault of its input. Running it again continues it."""


class DamageError(ValueError):
    """Proof that a file is cut short or corrupt. `reading` adds the file's name and the remedy."""


@contextmanager
def reading(name: object, kind: str, *content_errors: type[Exception]) -> Iterator[None]:
    """Turn what goes wrong while a file is read into one message that blames the right party.

    A file is called damaged only after a `DamageError`. A parser's objection to it is an
    `InputError` that leaves open who is wrong. A fault of the program or of the machine is a
    `WorkError`.

    Parameters
    ----------
    name
        The file, as the user knows it.
    kind
        What it is read as, such as "NIfTI" or "a table".
    *content_errors
        Errors that are usually a program's fault, but by which this parser objects to content.
    """
    try:
        yield
    except (InputError, WorkError, MemoryError):
        raise
    except Exception as error:
        raise _explained(error, name, kind, content_errors) from error


def _explained(
    error: Exception, name: object, kind: str, content_errors: tuple[type[Exception], ...]
) -> Exception:
    cause = str(error).strip().rstrip(".") or type(error).__name__
    if isinstance(error, _PROGRAM_FAULTS) and not isinstance(error, content_errors):
        return WorkError(
            f"dwsc or one of its libraries failed while reading {name} "
            f"({type(error).__name__}: {cause}). Please report this, with their versions."
        )
    if isinstance(error, OSError) and error.errno in _MACHINE_FAULTS:
        return WorkError(f"The system failed while reading {name}: {cause}. Run this again.")
    if isinstance(error, DamageError | EOFError):
        remedy = "Check that it is whole, and copy it again if not."
    elif isinstance(error, PermissionError):
        remedy = "Get permission to read it."
    elif isinstance(error, FileNotFoundError):
        remedy = "Check that all its files are there."
    else:
        remedy = "Check it in another program. If that opens it, please report this."
    if type(error) is KeyError:
        cause = f"{cause} was not found"
    return InputError(f"{name} cannot be read as {kind}: {cause}. {remedy}")


def import_extra(module: str, extra: str, needed_by: object) -> ModuleType:
    """Import a library that comes with one of dwsc's extras, or say how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise InputError(
            f"{needed_by} needs {module}. Install it with: pip install 'dwsc[{extra}]'"
        ) from None
