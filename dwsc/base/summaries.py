"""Results for a person to read, as text or HTML: facts as lines, and lists of records as tables.

A result holds lengths in mm, areas in square mm and volumes in ml. They are shown in units that
suit their size.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from html import escape
from typing import Any, NamedTuple

from dwsc.base.text import AREAS, LENGTHS, VOLUMES, Unit, format_table, format_value, suitable_unit

#: Too long to read in a terminal, unless they are a short list of names. --json has them.
_DETAILS = {"affine", "selected", "by_scan", "recipe", "by_feature", "left_out_rows"}
_SHORT_LIST = 30
#: What labels and notes already say.
_IMPLIED = {"distance_unit", "unpredicted"}
#: A label has {} where its unit goes. Other keys are shown with spaces for underscores.
_LABELS = {
    "dice": "Dice",
    "pooled_dice": "pooled Dice",
    "mean_dice": "mean Dice",
    "surface_dice": "surface Dice",
    "mean_surface_dice": "mean surface Dice",
    "hausdorff95": "95% Hausdorff ({})",
    "mean_hausdorff95": "mean 95% Hausdorff ({})",
    "tolerance": "surface tolerance ({})",
    "tolerance_range": "least and greatest surface tolerance ({})",
    "spacing": "spacing (z, y, x in {})",
    "volume": "{}",
    "predicted_volume": "predicted ({})",
    "true_volume": "true ({})",
    "area": "{}",
    "predicted_area": "predicted ({})",
    "true_area": "true ({})",
    "predicted_voxels": "predicted (voxels)",
    "true_voxels": "true (voxels)",
    "held_out_dice": "held-out Dice",
    "held_out_on": "held-out Dice covers",
    "held_out_accuracy": "held-out accuracy",
    "held_out_recall": "held-out recall",
    "clean_up": "clean-up",
    "n_selected": "features in a fold, on average",
    "error_interval": "its 95% interval",
    "accuracy_interval": "its 95% interval",
    "held_out_accuracy_interval": "its 95% interval",
    "auc": "AUC",
    "held_out_auc": "held-out AUC",
    "p_value": "p-value",
    "stand_ins": "stand-ins",
    "share_with_stand_ins": "or a stand-in",
    "inner_brier_score": "inner Brier score",
    "n_left_out_rows": "rows left out",
    "error_spread": "its standard deviation over the folds",
    "majority_error": "error of always giving the largest class",
    "low_hz": "from Hz",
    "high_hz": "to Hz",
    "low_cycles": "from cycles/sample",
    "high_cycles": "to cycles/sample",
}
#: What the column "name" is called, by the key of its table.
_NAME_COLUMNS = {"classes": "class", "channels": "channel"}

#: Keys that share a unit.
_DISTANCES = ("hausdorff95", "mean_hausdorff95", "tolerance", "tolerance_range")
_VOLUMES = ("volume", "predicted_volume", "true_volume")
_AREAS = ("area", "predicted_area", "true_area")
_COUNTS = ("predicted_voxels", "true_voxels")


class _Table(NamedTuple):
    headers: list[str]
    rows: list[list[str]]


class _Summary(NamedTuple):
    tables: list[_Table]
    facts: list[tuple[str, str]]
    notes: list[str]


def summary_of(result: Mapping[str, Any]) -> str:
    """The result as text.

    >>> print(summary_of({"dtype": "uint8", "spacing": [0.02, 0.005, 0.005]}))
    dtype: uint8
    spacing (z, y, x in um): 20.0, 5.000, 5.000
    """
    summary = _summarise(result)
    blocks = [format_table(*table) for table in summary.tables]
    blocks.append("\n".join(f"{label}: {value}" for label, value in summary.facts))
    blocks.append("\n".join(summary.notes))
    return "\n\n".join(filter(None, blocks))


def html_of(result: Mapping[str, Any]) -> str:
    """The result as HTML, with all of its text escaped."""
    summary = _summarise(result)
    tables = [
        [_cells("th", table.headers), *(_cells("td", row) for row in table.rows)]
        for table in summary.tables
    ]
    tables.append([_cells("th", [label]) + _cells("td", [value]) for label, value in summary.facts])
    blocks = [
        "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"
        for rows in tables
        if rows
    ]
    return "".join(blocks) + _cells("p", summary.notes)


class Displayed:
    """Shows a fitted model's `describe()` in a notebook."""

    def _repr_mimebundle_(self, **_: object) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        is_fitted = any(name.endswith("_") and not name.startswith("_") for name in vars(self))
        if is_fitted:
            bundle["text/html"] = f"<b>{type(self).__name__}</b>{html_of(self.describe())}"
        return bundle

    def describe(self) -> dict[str, Any]:
        raise NotImplementedError


def _cells(tag: str, texts: Iterable[str]) -> str:
    return "".join(f"<{tag}>{escape(text)}</{tag}>" for text in texts)


def _summarise(result: Mapping[str, Any]) -> _Summary:
    units = _units_for(result)
    summary = _Summary([], [], [])
    for key, value in result.items():
        if key in _IMPLIED or (key in _DETAILS and not _is_short_list(value)):
            continue
        if key == "notes":
            summary.notes.extend(map(format_value, value))
        elif key == "not_scored":
            summary.notes.extend(_by_reason(value))
        elif key == "shape" and isinstance(value, list | tuple):
            summary.facts.append((key, " x ".join(map(format_value, value))))
        elif _is_table(value):
            summary.tables.append(_table(key, value, units))
        elif value not in ([], {}):
            summary.facts.append((_label(key, units), _inline(value, units.get(key))))
    return summary


def _by_reason(not_scored: Sequence[Mapping[str, Any]]) -> list[str]:
    """A line for each reason. There may be dozens of classes, too many for a table."""
    names: dict[str, list[str]] = {}
    for record in not_scored:
        scans = f" (scans: {record['scans']})" if "scans" in record else ""
        names.setdefault(record["reason"], []).append(format_value(record["name"]) + scans)
    return [f"Not scored, as {reason}: {', '.join(group)}." for reason, group in names.items()]


def _table(key: str, records: Sequence[Mapping[str, Any]], units: Mapping[str, Unit]) -> _Table:
    columns = list(dict.fromkeys(column for record in records for column in record))
    # A size is shown once: as a volume or an area if there is one, and else in voxels.
    sizes = [column for column in columns if column in _VOLUMES + _AREAS]
    hidden = [size for size in sizes if all(record.get(size) is None for record in records)]
    if len(hidden) < len(sizes):
        hidden += _COUNTS
    columns = [column for column in columns if column not in hidden]
    headers = [
        _NAME_COLUMNS.get(key, column) if column == "name" else _label(column, units)
        for column in columns
    ]
    rows = [
        [_inline(record.get(column), units.get(column)) for column in columns] for record in records
    ]
    return _Table(headers, rows)


def _units_for(result: Mapping[str, Any]) -> dict[str, Unit]:
    """The unit in which to show each key that has one."""
    groups = [(("spacing",), LENGTHS), (_VOLUMES, VOLUMES), (_AREAS, AREAS)]
    units = {}
    if result.get("distance_unit") == "mm":
        groups.append((_DISTANCES, LENGTHS))
    elif result.get("distance_unit") == "voxel":
        units = dict.fromkeys(_DISTANCES, Unit("voxels", 1))
    for keys, choices in groups:
        if values := list(_numbers(result, keys)):
            units |= dict.fromkeys(keys, suitable_unit(values, choices))
    return units


def _numbers(result: Mapping[str, Any], keys: Sequence[str]) -> Iterator[float]:
    """Those under these keys, in the result and in its tables."""
    for key, value in result.items():
        if _is_table(value):
            for record in value:
                yield from _numbers(record, keys)
        elif key in keys:
            items = value if isinstance(value, list | tuple) else [value]
            yield from (item for item in items if isinstance(item, int | float))


def _is_table(value: object) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], dict)


def _is_short_list(value: object) -> bool:
    if not isinstance(value, list) or len(value) > _SHORT_LIST:
        return False
    return all(isinstance(item, str) for item in value)


def _label(key: str, units: Mapping[str, Unit]) -> str:
    plain = key.replace("_", " ")
    label = _LABELS.get(key, plain)
    if "{}" not in label:
        return label
    return label.format(units[key].symbol) if key in units else plain


def _inline(value: object, unit: Unit | None = None) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{format_value(key)}: {_inline(item)}" for key, item in value.items())
    if isinstance(value, list | tuple):
        return ", ".join(_inline(item, unit) for item in value)
    if isinstance(value, bool):
        return "yes" if value else "no"
    if unit and isinstance(value, int | float):
        return format_value(value / unit.size)
    return format_value(value)
