"""Job files: the options of one command, in TOML."""

import dataclasses
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from glob import glob
from pathlib import Path
from typing import Any, cast, get_args

from dwsc.base.errors import InputError, reading
from dwsc.base.locations import is_remote, locate
from dwsc.base.options import argument, check_options, option, values_of
from dwsc.engine.settings import EngineSettings
from dwsc.io.joined_paths import locate_scan

#: The options whose paths may join several files as channels.
_SCANS = {"image", "images", "scan", "source", "path", "reference"}


@dataclass
class Run:
    """Run a job file. Its paths count from its own folder, and flags here override its engine options."""

    job: Path = argument("JOB.toml")
    dry_run: bool = option(
        False, "Check the job and print its blocks, memory and output size, but do nothing."
    )

    def run(self) -> dict:
        from dwsc.engine.tasks import Engine, current_engine
        from dwsc.jobs import JOBS

        job, placement = read_job(
            self.job, {name: kind for name, kind in JOBS.items() if kind is not Run}
        )
        with current_engine() as outer:
            defaults = values_of(EngineSettings, EngineSettings())
            flags = {
                name: value
                for name, value in values_of(EngineSettings, outer).items()
                if value != defaults[name]
            }
            with Engine(**placement | flags, progress=outer.progress):
                return (
                    {"valid": True, **getattr(job, "plan", dict)()} if self.dry_run else job.run()
                )


def read_job(path: Path, kinds: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The checked job, and the options of its engine."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    with reading(path, "TOML"):
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    given = {key.replace("-", "_"): value for key, value in written.items()}
    command = str(given.pop("command", ""))
    if command not in kinds:
        raise InputError(f'{path} needs a command, as command = "segment".{_hint(command, kinds)}')
    fields = {
        field.name: field
        for kind in (kinds[command], EngineSettings)
        for field in dataclasses.fields(kind)
    }
    faults = [
        f"{command} has no option {key!r}.{_hint(key, fields)}"
        for key in given
        if key not in fields
    ]
    faults += [
        f"{name} is missing."
        for name, field in fields.items()
        if field.default is dataclasses.MISSING and name not in given
    ]
    values = {}
    for key in given.keys() & fields.keys():
        try:
            values[key] = _value(fields[key], given[key], path.parent)
        except InputError as error:
            faults.append(str(error))
    if faults:
        raise InputError(f"{path}: {' '.join(faults)}")
    placement = {
        field.name: values.pop(field.name)
        for field in dataclasses.fields(EngineSettings)
        if field.name in values
    }
    job = kinds[command](**values)
    check_options(job)
    return job, placement


def _hint(typed: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(typed.lower(), known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else f" Choose from {', '.join(known)}."


def _value(field: dataclasses.Field, written: Any, folder: Path) -> Any:
    from pydantic import TypeAdapter, ValidationError

    try:
        checked: Any = TypeAdapter(cast(Any, field.type)).validate_python(written)
    except ValidationError as error:
        raise InputError(
            f"{field.name} is of the wrong kind ({error.errors()[0]['msg']})."
        ) from None
    if not _holds_paths(field.type):
        return checked
    paths = _located(
        written, partial(locate_scan if field.name in _SCANS else locate, folder=folder)
    )
    if field.metadata.get("positional") and isinstance(paths, list):
        return [found for path in paths for found in _matches(path)]
    return paths


def _holds_paths(kind: Any) -> bool:
    return kind is Path or any(map(_holds_paths, get_args(kind)))


def _located(written: Any, find: Callable[[str], Path]) -> Any:
    if isinstance(written, list):
        return [_located(item, find) for item in written]
    return find(written)


def _matches(path: Path) -> list[Path]:
    """What a shell would make of a pattern."""
    if is_remote(path) or path.exists():
        return [path]
    return sorted(map(Path, glob(str(path)))) or [path]  # noqa: PTH207
