"""Write reference.md from the commands and the docstrings.

Run it after changing either. A test checks that the page is current.
"""

import inspect
from collections.abc import Iterator
from pathlib import Path
from types import ModuleType

import click

import dwsc
from dwsc.cli import main
from dwsc.engine.settings import EngineSettings
from dwsc.jobs import JOBS

SHARED_OPTIONS = [*EngineSettings.__dataclass_fields__, "as_json"]


def table(headings: list[str], rows: list[list[str]]) -> str:
    def line(cells: list[str]) -> str:
        escaped = (" ".join(cell.split()).replace("|", "\\|") for cell in cells)
        return f"| {' | '.join(escaped)} |"

    rule = "|---" * len(headings) + "|"
    return "\n".join([line(headings), rule, *map(line, rows)])


def option_table(command: click.Command, shared: bool, is_job: bool = True) -> Iterator[str]:
    """The options that all commands share, or else the command's own, if it has any."""
    rows = []
    for option in command.params:
        if isinstance(option, click.Option) and (option.name in SHARED_OPTIONS) == shared:
            flags, text = option.get_help_record(click.Context(command))
            key = f"`{option.name}`" if is_job and option.name != "as_json" else ""
            rows.append([f"`{flags}`", key, text])
    if rows:
        yield table(["Option", "Job file key", "Meaning"], rows)


def commands(group: click.Group, words: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{words} {name}")
            continue
        arguments = [part for part in command.params if isinstance(part, click.Argument)]
        yield " ".join(["###", words, name, *(argument.metavar for argument in arguments)])
        text = inspect.cleandoc(command.help)
        is_job = f"{words} {name}".removeprefix("dwsc ") in JOBS
        if arguments and is_job:
            keys = ", ".join(f"`{argument.name}`" for argument in arguments)
            text += f" Its arguments' job file keys: {keys}."
        yield text
        yield from option_table(command, shared=False, is_job=is_job)


def python_names(package: ModuleType) -> Iterator[str]:
    """A table of a package's public names, and then those of its public packages."""
    rows = []
    packages = []
    for name in package.__all__:
        member = getattr(package, name)
        if inspect.ismodule(member):
            packages.append(member)
        else:
            summary = inspect.getdoc(member).split("\n\n")[0]
            rows.append([f"`{name}`", summary])
    yield f"### {package.__name__}"
    yield table(["Name", "Does"], rows)
    for inner in packages:
        yield from python_names(inner)


def reference() -> str:
    parts = [
        "# Reference",
        "## Commands",
        "Progress and logs go to standard error. Every command takes these options.",
        *option_table(main.commands["info"], shared=True),
        *commands(main, "dwsc"),
        "## Python",
        "`help(name)` gives the parameters, formulas and conventions of each.",
        *python_names(dwsc),
    ]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference(), encoding="utf-8")
