"""Turning a job's dataclass into a command."""

import atexit
import dataclasses
import gc
import json
import os
import sys
import types
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any, get_args, get_origin

import click

from dwsc.base.errors import InputError, WorkError
from dwsc.base.locations import locate
from dwsc.base.options import check_options, flag_of, with_flags
from dwsc.base.summaries import summary_of
from dwsc.engine.settings import EngineSettings


def command_for(name: str, job: Any) -> click.Command:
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
    kind = get_args(kind)[0] if repeated else kind
    settings: dict[str, Any] = {
        "type": _click_type(kind, about.get("choices")),
        "metavar": about.get("metavar"),
    }
    settings |= (
        {"required": True} if field.default is dataclasses.MISSING else {"default": field.default}
    )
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
    name = "path"

    def convert(self, value: Any, param: Any, ctx: Any) -> Path:
        if value in (
            flag for other in ctx.command.params for flag in other.opts if flag.startswith("-")
        ):
            self.fail(f"a path is missing before {value}.", param, ctx)
        try:
            return locate(value)
        except InputError as error:
            self.fail(str(error), param, ctx)


def _click_type(kind: Any, choices: Sequence[str] | None = None) -> Any:
    if choices:
        return click.Choice(choices, case_sensitive=False)
    if get_origin(kind) is tuple:
        return tuple(map(_click_type, get_args(kind)))
    return _Location() if kind is Path else kind


def _run(kind: Any, as_json: bool, **options: Any) -> None:
    os.environ.setdefault(
        "OPENBLAS_NUM_THREADS", "1"
    )  # its idle threads would spin while the libraries load
    gc.set_threshold(100_000)  # and so would the garbage collector
    atexit.register(gc.freeze)  # whose last pass would take a fifth of a second
    from dwsc.cli.progress import showing_progress
    from dwsc.engine.tasks import Engine

    reword = partial(with_flags, options=set(options))
    placement = {
        field.name: options.pop(field.name) for field in dataclasses.fields(EngineSettings)
    }
    try:
        job = kind(**options)
        check_options(job)
        with showing_progress(reword) as progress, Engine(**placement, progress=progress):
            result = job.run()
    except (InputError, WorkError, OSError) as error:
        click.echo(f"Error: {reword(str(error))}", err=True)
        if as_json:
            click.echo(json.dumps({"error": reword(str(error))}))
        sys.exit(2 if isinstance(error, InputError) else 1)
    click.echo(json.dumps(result) if as_json else summary_of(result))
    sys.exit(1 if result.get("failed") else 0)
