"""Finding columns by name, in any letter case."""

from collections import Counter
from collections.abc import Iterable, Sequence
from difflib import get_close_matches
from pathlib import Path
from unicodedata import normalize

from dwsc.base.errors import InputError
from dwsc.base.text import listed


def key_of(name: str) -> str:
    """What is left of a name without its letter case and its way of encoding accents."""
    return normalize("NFC", name).strip().casefold()


def find_columns(
    names: Iterable[str], wanted: Sequence[str], known: Iterable[str] = ()
) -> list[str | None]:
    """Which of `names` is each `wanted` one, or None.

    Letter case is ignored unless it tells two columns apart: among `names`, or among the `wanted`
    and other `known` names.

    >>> find_columns(["AGE", "dose"], ["age", "Dose"], known=["dose"])
    ['AGE', None]
    """
    present = set(names)
    ambiguous = _shared_keys(present) | _shared_keys({*wanted, *known})
    by_key = {key_of(name): name for name in present if key_of(name) not in ambiguous}
    return [name if name in present else by_key.get(key_of(name)) for name in wanted]


def _shared_keys(names: Iterable[str]) -> set[str]:
    return {key for key, count in Counter(map(key_of, names)).items() if count > 1}


def first_column(names: Iterable[str], candidates: Sequence[str]) -> str | None:
    """The first of the `candidates` that is among `names`, as it is spelled there."""
    return next((name for name in find_columns(names, candidates) if name is not None), None)


def column_for(
    option: str, given: str | None, usual: Sequence[str], names: Sequence[str], source: Path
) -> str | None:
    """The column that is `given` for an option, or else the first `usual` one that is there."""
    found = first_column(names, usual if given is None else [given])
    if given is not None and found is None:
        nearest = get_close_matches(given, names, n=1)
        hint = f"Did you mean {nearest[0]!r}?" if nearest else f"Its columns are {listed(names)}."
        raise InputError(f"{source} has no column {given!r} for `{option}`. {hint}")
    return found


def unique_names(written: Sequence[str], source: Path, kind: str = "columns") -> list[str]:
    """The names in a header. Empty ones after the first are numbered, as pandas does it."""
    names = [name or (f"Unnamed: {place}" if place else "") for place, name in enumerate(written)]
    if twice := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{source} has several {kind} named {twice[0]!r}. Rename or remove one.")
    return names


def names_in(entries: Sequence[str], columns: Sequence[str]) -> set[str]:
    """The names in `entries`, of which each is one of the `columns` or a list with commas."""
    entries = [entries] if isinstance(entries, str) else entries
    return {
        name for entry in entries for name in ([entry] if entry in columns else entry.split(","))
    }
