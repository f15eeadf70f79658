"""Models as JSON data and plain arrays, by the names in `schema`."""

import inspect
from pkgutil import resolve_name
from typing import Any

import numpy as np

from dwsc.models.schema import KINDS
from dwsc.models.schema.kind import Kind

_STORED_NAMES = {kind.home.partition(":")[2]: name for name, kind in KINDS.items()}


def encode(value: Any, arrays: list[np.ndarray]) -> Any:
    """`value` as JSON data. Its arrays are appended to `arrays`, and appear by number."""
    if isinstance(value, np.generic):
        value = value.item()
    match value:
        case None | bool() | int() | float() | str():
            return value
        case np.ndarray() if value.dtype == object:
            return {"objects": encode(value.tolist(), arrays)}
        case np.ndarray():
            arrays.append(value)
            return {"array": len(arrays) - 1}
        case list():
            return [encode(item, arrays) for item in value]
        case tuple():
            return {"tuple": encode(list(value), arrays)}
        case dict():
            return {"items": [encode(list(pair), arrays) for pair in value.items()]}
    return _encode_object(value, arrays)


def decode(data: Any, arrays: list[np.ndarray]) -> Any:
    """The value that `encode` gave this `data` for."""
    match data:
        case list():
            return [decode(item, arrays) for item in data]
        case {"array": number}:
            return arrays[number]
        case {"objects": items}:
            return np.array(decode(items, arrays), object)
        case {"tuple": items}:
            return tuple(decode(items, arrays))
        case {"items": items}:
            return dict(decode(items, arrays))
        case {"kind": name}:
            return _decode_object(name, data, arrays)
    return data


def _encode_object(value: Any, arrays: list[np.ndarray]) -> dict[str, Any]:
    name = _STORED_NAMES.get(type(value).__name__)
    if name is None:
        raise TypeError(f"A model file cannot hold a {type(value).__name__}.")
    kind = KINDS[name]
    _check_complete(kind, value)
    data: dict[str, Any] = {"kind": name, "parameters": {}}
    for stored, attribute in kind.attributes(kind.parameters).items():
        data["parameters"][stored] = encode(getattr(value, attribute), arrays)
    for stored, attribute in kind.attributes(kind.fitted).items():
        if attribute in vars(value):
            data.setdefault("fitted", {})[stored] = encode(vars(value)[attribute], arrays)
    return data


def _check_complete(kind: Kind, value: Any) -> None:
    """A part that the schema lacks would be lost without a word."""
    fitted = [name for name in vars(value) if name.endswith("_") and not name.startswith("_")]
    parts = {*inspect.signature(type(value)).parameters, *fitted}
    known = kind.attributes(f"{kind.parameters} {kind.fitted}").values()
    if missing := parts.difference(known):
        raise TypeError(f"dwsc.models.schema has no place for {sorted(missing)} of {kind.home}.")


def _decode_object(name: str, data: dict[str, Any], arrays: list[np.ndarray]) -> Any:
    if name not in KINDS:
        raise ValueError(f"it holds an unknown kind of model, {name!r}")
    kind = KINDS[name]

    def parts(stored: dict[str, Any], stored_names: str) -> dict[str, Any]:
        attributes = kind.attributes(stored_names)
        if unknown := stored.keys() - attributes.keys():
            raise ValueError(f"its {name} has the unknown parts {sorted(unknown)}")
        return {attributes[key]: decode(item, arrays) for key, item in stored.items()}

    model = resolve_name(kind.home)(**parts(data["parameters"], kind.parameters))
    vars(model).update(parts(data.get("fitted", {}), kind.fitted))
    return model
