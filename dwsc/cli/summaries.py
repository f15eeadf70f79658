"""A job's result as text for a person: facts as lines, and lists of records as tables."""

from typing import Any

from dwsc.text import format_table, format_value

#: Too long to read in a terminal; --json has them.
_DETAILS = {"affine", "selected", "by_scan"}
_LABELS = {
    "dice": "Dice",
    "held_out_dice": "held-out Dice",
    "mean_dice": "mean Dice",
    "hausdorff95": "95% Hausdorff (mm)",
    "mean_hausdorff95": "mean 95% Hausdorff (mm)",
    "surface_dice": "surface Dice",
    "mean_surface_dice": "mean surface Dice",
    "predicted_volume": "predicted (ml)",
    "true_volume": "true (ml)",
    "min_volume": "least volume (mm^3)",
    "spacing": "spacing (z, y, x in mm)",
}


def summary_of(result: dict[str, Any]) -> str:
    tables, facts = [], []
    for key, value in result.items():
        if key in _DETAILS and not _is_short_list(value):
            continue
        if value and isinstance(value, list) and isinstance(value[0], dict):
            columns = list(dict.fromkeys(column for row in value for column in row))
            cells = [[_inline(row.get(column)) for column in columns] for row in value]
            tables.append(format_table(list(map(_label, columns)), cells))
        elif value not in ([], {}):
            facts.append(f"{_label(key)}: {_inline(value)}")
    return "\n\n".join([*tables, "\n".join(facts)])


def _is_short_list(value: Any) -> bool:
    return isinstance(value, list) and len(value) <= 30 and all(isinstance(item, str) for item in value)


def _label(key: str) -> str:
    return _LABELS.get(key, key.replace("_", " "))


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{format_value(key)}: {_inline(item)}" for key, item in value.items())
    return ", ".join(map(_inline, value)) if isinstance(value, list | tuple) else format_value(value)
