"""Write reference.md from the commands and the docstrings. Run it after changing either; a test checks that."""

import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

import click

import dwsc
from dwsc.cli import main
from dwsc.engine.settings import EngineSettings

MODULES = ["dwsc", *(f"dwsc.{name}" for name in dwsc._PACKAGES)]
SHARED = [*EngineSettings.__dataclass_fields__, "as_json"]


def option_table(command: click.Command, shared: bool) -> Iterator[str]:
    yield "| Option | Job file key | Meaning |\n|---|---|---|"
    for option in command.params:
        if isinstance(option, click.Option) and (option.name in SHARED) == shared:
            flags, text = (
                part.replace("|", "\\|") for part in option.get_help_record(click.Context(command))
            )
            yield f"| `{flags}` | {'' if option.name == 'as_json' else f'`{option.name}`'} | {' '.join(text.split())} |"


def commands(group: click.Group, words: str) -> Iterator[str]:
    for name, command in group.commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{words} {name}")
            continue
        arguments = [part for part in command.params if isinstance(part, click.Argument)]
        yield f"### {words} {name}" + "".join(f" {argument.metavar}" for argument in arguments)
        keys = ", ".join(f"`{argument.name}`" for argument in arguments)
        yield inspect.cleandoc(command.help) + (
            f" Its arguments' job file keys: {keys}." if keys else ""
        )
        if len(table := list(option_table(command, shared=False))) > 1:
            yield "\n".join(table)


def python_names(module: str) -> Iterator[str]:
    yield "| Name | Does |\n|---|---|"
    for name in import_module(module).__all__:
        summary = (
            inspect.getdoc(getattr(import_module(module), name))
            .split("\n\n")[0]
            .replace("|", "\\|")
        )
        yield f"| `{name}` | {' '.join(summary.split())} |"


def reference() -> str:
    parts = [
        "# Reference",
        "## Commands",
        "Progress and logs go to standard error. Every command takes these options.",
    ]
    parts += ["\n".join(option_table(main.commands["info"], shared=True)), *commands(main, "dwsc")]
    parts += ["## Python", "`help(name)` gives the parameters, formulas and conventions of each."]
    for module in MODULES:
        parts += [f"### {module}", "\n".join(python_names(module))]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("reference.md").write_text(reference())
