"""Turning a job's dataclass into a command."""

import atexit
import dataclasses
import gc
import json
import os
import sys
import types
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_origin

import click

from dwsc.base.errors import InputError, WorkError
from dwsc.base.locations import locate
from dwsc.base.options import check_options, flag_of
from dwsc.base.summaries import summary_of
from dwsc.engine.settings import EngineSettings
from dwsc.engine.warnings import collecting_warnings
from dwsc.jobs.files import Run
from dwsc.jobs.shared import with_keys, wording_for

#: The keys under which a result holds messages, at any depth.
_MESSAGES = {"error", "reason", "warning", "warnings"}


def command_for(name: str, job: Any) -> click.Command:
    """A command with a parameter for each field of `job`, and the options of the engine."""
    fields = [*dataclasses.fields(job), *dataclasses.fields(EngineSettings)]
    as_json = click.Option(
        ["--json", "as_json"], is_flag=True, help="Print the result as one JSON object."
    )
    parameters = [*map(_parameter, fields), as_json]
    return _Command(name, params=parameters, help=job.__doc__, callback=partial(_run, job))


def _parameter(field: dataclasses.Field) -> click.Parameter:
    """An option takes the first type of its annotation, so list the one that is typed first."""
    about = field.metadata
    kind: Any = get_args(field.type)[0] if isinstance(field.type, types.UnionType) else field.type
    repeated = get_origin(kind) is Sequence
    if repeated:
        kind = get_args(kind)[0]
    settings: dict[str, Any] = {
        "type": _click_type(kind, about.get("choices")),
        "metavar": about.get("metavar"),
    }
    if field.default is dataclasses.MISSING:
        settings["required"] = True
    else:
        settings["default"] = field.default
    if about.get("positional"):
        return click.Argument([field.name], nargs=-1 if repeated else 1, **settings)
    flags = about.get("flags", [flag_of(field.name)])
    if field.default is True:
        flags = [f"{flags[0]}/{flag_of('no_' + field.name)}"]
    settings |= {"is_flag": True} if kind is bool else {"multiple": repeated}
    if "alone" in about:
        settings |= {"is_flag": False, "flag_value": about["alone"]}
    return click.Option(
        [*flags, field.name], help=about["help"], show_default=field.default != (), **settings
    )


def _click_type(kind: Any, choices: Sequence[str] | None = None) -> Any:
    if choices:
        return click.Choice(choices, case_sensitive=False)
    if get_origin(kind) is tuple:
        return tuple(map(_click_type, get_args(kind)))
    return _Location() if kind is Path else kind


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """A command without arguments of its own shows how its first option takes them."""
        ctx.allow_extra_args = not any(
            isinstance(parameter, click.Argument) for parameter in self.params
        )
        if extra := super().parse_args(ctx, args):
            first = self.params[0]
            ctx.fail(f"{extra[0]} follows no option. Give it as {first.opts[0]} {first.metavar}.")
        return extra


class _Location(click.ParamType):
    """A path or a URL."""

    name = "path"

    def convert(self, value: Any, param: click.Parameter | None, ctx: Any) -> Path:
        spellings = [spelling for other in ctx.command.params for spelling in other.opts]
        if str(value).startswith("-") and value in spellings:
            self.fail(f"a path is missing before {value}.", param, ctx)
        try:
            return locate(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


def _run(kind: Any, as_json: bool, **options: Any) -> None:
    """Run a job, print its result, and exit."""
    _start_and_exit_quickly()
    reword = with_keys if kind is Run else wording_for(kind)
    try:
        result = _reworded(_result_of(kind, options, reword), reword)
    except (InputError, WorkError, OSError) as error:
        message = reword(str(error))
        click.echo(f"Error: {message}", err=True)
        if as_json:
            click.echo(json.dumps({"error": message}))
        sys.exit(2 if isinstance(error, InputError) else 1)
    if as_json:
        click.echo(json.dumps(result))
    else:
        result.pop("warnings", None)  # they have been shown as they came
        click.echo(summary_of(result))
    sys.exit(1 if result.get("failed") else 0)


def _start_and_exit_quickly() -> None:
    # OpenBLAS's idle threads would spin while the libraries load, and so would the collector.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    gc.set_threshold(100_000)
    # The collector's last pass would take a fifth of a second.
    atexit.register(gc.freeze)


def _result_of(kind: Any, options: dict[str, Any], reword: Callable[[str], str]) -> dict[str, Any]:
    """The job's own result, and its `warnings` if it has logged any."""
    from dwsc.cli.progress import showing_progress
    from dwsc.engine.tasks import Engine

    engine_options = {
        field.name: options.pop(field.name) for field in dataclasses.fields(EngineSettings)
    }
    job = kind(**options)
    check_options(job)
    with (
        showing_progress(reword) as progress,
        collecting_warnings() as warnings,
        Engine(**engine_options, progress=progress),
    ):
        result = job.run()
    return {"warnings": warnings, **result} if warnings else result


def _reworded(value: Any, reword: Callable[[str], str], key: str = "") -> Any:
    """Plain data with its messages reworded."""
    if isinstance(value, dict):
        return {name: _reworded(item, reword, name) for name, item in value.items()}
    if isinstance(value, list):
        return [_reworded(item, reword, key) for item in value]
    return reword(value) if isinstance(value, str) and key in _MESSAGES else value
