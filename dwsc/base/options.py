"""Declaring an option once, as a dataclass field. Flags, job files and Python follow from it."""

import dataclasses
import re
from collections.abc import Collection
from typing import Any

from dwsc.base.checks import check_between, check_choice

DEFAULT_SEED = 0


def option(default: Any, help: str, **details: Any) -> Any:
    """A keyword-only dataclass field that is also an option of a command.

    `help` is worded for the command line. These `details` are known:

    choices
        The values that are allowed.
    between
        Inclusive bounds of a number.
    metavar
        What stands for the value in the help.
    flags
        Spellings to use in place of --the-name.
    alone
        The value of a flag that is given without one.
    """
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


def with_flags(message: str, options: Collection[str]) -> str:
    """A message as the command line words it. Messages name `options` in backticks, as Python does.

    >>> with_flags("Pass `overwrite=True` or `label_mode='dense'`.", ["overwrite", "label_mode"])
    'Pass --overwrite or --label-mode dense.'
    """

    def as_flag(mention: re.Match) -> str:
        name, value = mention.groups()
        if name not in options:
            return mention.group()
        if value in (None, "True"):
            return flag_of(name)
        if value == "False":
            return flag_of(f"no_{name}")
        return flag_of(name) + " " + value.strip("'")

    return re.sub(r"`(\w+)(?:=([^`]+))?`", as_flag, message)


def values_of(kind: Any, holder: Any) -> dict[str, Any]:
    """The options that the dataclass `kind` declares, with their values in `holder`."""
    return {
        field.name: getattr(holder, field.name)
        for field in dataclasses.fields(kind)
        if "help" in field.metadata
    }


def check_options(holder: Any) -> None:
    """Refuse a dataclass that has a value outside an option's choices or bounds."""
    for field in dataclasses.fields(holder):
        value = getattr(holder, field.name, None)
        if value is None:
            continue
        if choices := field.metadata.get("choices"):
            check_choice(f"`{field.name}`", value, choices)
        if bounds := field.metadata.get("between"):
            check_between(f"`{field.name}`", value, *bounds)
