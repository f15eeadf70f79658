"""The .ts files of the UCR and UEA archives: a record a line, with colons between its channels and before its label."""

from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.errors import InputError, reading
from dwsc.io.signals.collection import padded
from dwsc.io.signals.fields import fields_of
from dwsc.io.signals.settings import SignalReading


def read_ts(path: Path, settings: SignalReading) -> dict[str, Any]:
    header: dict[str, list[str]] = {}
    records, labels = [], []
    with reading(path, "a .ts file"), path.open(encoding="utf-8-sig") as file:
        for number, line in enumerate(map(str.strip, file), start=1):
            if line.startswith("@"):
                tag, *words = line.lower().split()
                header[tag] = words
            elif "@data" in header and line and not line.startswith(("#", "%")):
                if "true" in header.get("@timestamps", ()):
                    raise InputError(
                        f"{path} has time stamps. Resample it evenly, and write the values alone."
                    )
                channels = line.split(":")
                has_label = any(
                    header.get(tag, [])[:1] == ["true"] for tag in ("@classlabel", "@targetlabel")
                )
                labels.append(channels.pop() if has_label else "")
                records.append(_record(channels, f"{path}, line {number}"))
    if not records:
        raise InputError(
            f"{path} has no records after a line @data. Check that it is a whole .ts file."
        )
    return {
        "values": padded(records, path),
        "labels": np.array(labels),
        **fields_of({}, settings, path),
    }


def _record(channels: list[str], place: str) -> np.ndarray:
    try:
        return padded(
            [
                np.array(channel.replace("?", "nan").split(","), float)
                for channel in channels or [""]
            ],
            place,
        )
    except ValueError as error:
        raise InputError(
            f"{place}: {error}. Write numbers between commas, then a colon and the label."
        ) from None
