"""Declaring an option once, as a dataclass field. Flags, job files and Python all follow from it."""

import dataclasses
from typing import Any

from dwsc.checks import check_between, check_choice

DEFAULT_SEED = 0


def option(default: Any, help: str, **details: Any) -> Any:
    """`details` are `choices`, `between` (inclusive bounds), `metavar`, `flags` (in place of --the-name) and `alone`
    (the value of a flag that is given without one)."""
    return dataclasses.field(default=default, metadata={"help": help, **details}, kw_only=True)


def seed_option(help: str = "Seed of every random choice.") -> Any:
    return option(DEFAULT_SEED, help, between=(0, 2**32 - 1))


def required(help: str, **details: Any) -> Any:
    return option(dataclasses.MISSING, help, **details)


def argument(metavar: str, default: Any = dataclasses.MISSING) -> Any:
    """An option that the command line takes by position."""
    return option(default, "", metavar=metavar, positional=True)


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def values_of(kind: Any, holder: Any) -> dict[str, Any]:
    """The options that the dataclass `kind` declares, with their values in `holder`."""
    return {field.name: getattr(holder, field.name) for field in dataclasses.fields(kind) if "help" in field.metadata}


def check_options(holder: Any) -> None:
    for field in dataclasses.fields(holder):
        value = getattr(holder, field.name, None)
        if value is None:
            continue
        if choices := field.metadata.get("choices"):
            check_choice(flag_of(field.name), value, choices)
        if bounds := field.metadata.get("between"):
            check_between(flag_of(field.name), value, *bounds)
