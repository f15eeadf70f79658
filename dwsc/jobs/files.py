"""Job files: the options of one command, in TOML."""

import dataclasses
import glob
import os
import tomllib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, ClassVar, cast, get_args

from dwsc.base.errors import InputError, reading
from dwsc.base.locations import is_remote, locate
from dwsc.base.options import argument, check_options, option, values_of
from dwsc.engine.settings import EngineSettings
from dwsc.io.joined_paths import locate_scan
from dwsc.jobs.shared import job_file

#: The options whose paths may join several files as channels.
_SCANS = {"image", "images", "scan", "source", "path", "reference"}


@dataclass
class Run:
    """Run a job file.

    Its paths count from its own folder, and flags here override its engine options.
    """

    job: Path = argument("JOB.toml")
    dry_run: bool = option(
        False, "Check the job and print its blocks, memory and output size, but do nothing."
    )
    #: The jobs that a file may hold, by command. The package fills it in.
    kinds: ClassVar[dict[str, type]] = {}

    def run(self) -> dict:
        from dwsc.engine.tasks import Engine, current_engine

        job, engine_options = read_job(self.job, self.kinds)
        token = job_file.set(self.job)
        try:
            with current_engine() as outer:
                engine = Engine(**engine_options | _flags_of(outer), progress=outer.progress)
            with engine:
                if not self.dry_run:
                    return job.run()
                return {"valid": True, **(job.plan() if hasattr(job, "plan") else {})}
        finally:
            job_file.reset(token)


def _flags_of(engine: EngineSettings) -> dict[str, Any]:
    """The engine options that are not at their defaults."""
    defaults = values_of(EngineSettings, EngineSettings())
    given = values_of(EngineSettings, engine)
    return {name: value for name, value in given.items() if value != defaults[name]}


def read_job(path: Path, kinds: Mapping[str, Any]) -> tuple[Any, dict[str, Any]]:
    """The checked job in a file, and the options of its engine."""
    if not path.is_file():
        raise InputError(f"{path} does not exist. Check the path.")
    with reading(path, "TOML"):
        written = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    given = {key.replace("-", "_"): value for key, value in written.items()}
    command = str(given.pop("command", ""))
    if command not in kinds:
        raise InputError(f'{path} needs a command, as command = "segment".{_hint(command, kinds)}')
    job_fields = dataclasses.fields(kinds[command])
    engine_fields = dataclasses.fields(EngineSettings)
    values = _checked_values(path, command, given, [*job_fields, *engine_fields])
    engine_options = {
        field.name: values.pop(field.name) for field in engine_fields if field.name in values
    }
    job = kinds[command](**values)
    check_options(job)
    return job, engine_options


def _checked_values(
    path: Path, command: str, given: dict[str, Any], fields: list[dataclasses.Field]
) -> dict[str, Any]:
    """The `given` values as the fields' types. All the faults in them make one message."""
    known = {field.name: field for field in fields}
    values = {}
    faults = []
    for key, written in given.items():
        if key not in known:
            faults.append(f"{command} has no option {key!r}.{_hint(key, known)}")
            continue
        try:
            values[key] = _value(known[key], written, path.parent)
        except InputError as error:
            faults.append(str(error))
    for field in fields:
        if field.default is dataclasses.MISSING and field.name not in given:
            faults.append(f"{field.name} is missing.")
    if faults:
        raise InputError(f"{path}: {' '.join(faults)}")
    return values


def _hint(typed: str, known: Iterable[str]) -> str:
    nearest = get_close_matches(typed.lower(), known, n=1, cutoff=0.5)
    return f" Did you mean {nearest[0]!r}?" if nearest else f" Choose from {', '.join(known)}."


def _value(field: dataclasses.Field, written: Any, folder: Path) -> Any:
    from pydantic import TypeAdapter, ValidationError

    try:
        checked: Any = TypeAdapter(cast(Any, field.type)).validate_python(written)
    except ValidationError as error:
        cause = error.errors()[0]["msg"]
        raise InputError(f"{field.name} is of the wrong kind ({cause}).") from None
    if not _holds_paths(field.type):
        return checked
    find = partial(locate_scan if field.name in _SCANS else locate, folder=folder)
    if field.metadata.get("positional") and isinstance(written, list):
        return [path for item in written for path in _matches(item, folder) or [find(item)]]
    if field.metadata.get("alone") == written:
        return checked  # a word with a meaning of its own, and no path
    return _located(written, find)


def _holds_paths(kind: Any) -> bool:
    return kind is Path or any(map(_holds_paths, get_args(kind)))


def _located(written: Any, find: Callable[[str], Path]) -> Any:
    if isinstance(written, list):
        return [_located(item, find) for item in written]
    return find(written)


def _matches(written: str, folder: Path) -> list[Path]:
    """What a shell in `folder` would make of a pattern. A URL, or a name that exists, is none."""
    path = locate(written, folder)
    if is_remote(path) or os.path.exists(path):  # noqa: PTH110 (a joined name can be too long)
        return []
    # The folder's own name is no part of the pattern, whatever letters it has.
    found = glob.glob(str(locate(written)), root_dir=folder)  # noqa: PTH207
    return sorted(folder / name for name in found)
