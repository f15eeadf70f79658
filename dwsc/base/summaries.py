"""Plain data for a person to read, as text or HTML: facts as lines, and lists of records as tables."""

from collections.abc import Iterable
from html import escape
from typing import Any

from dwsc.base.text import format_table, format_value

#: Too long to read in a terminal; --json has them.
_DETAILS = {"affine", "selected", "by_scan"}
_LABELS = {
    "dice": "Dice",
    "held_out_dice": "held-out Dice",
    "held_out_accuracy": "held-out accuracy",
    "held_out_recall": "held-out recall",
    "n_selected": "features in a fold, on average",
    "error_spread": "its standard deviation over the folds",
    "majority_error": "error of always giving the largest class",
    "low_hz": "from Hz",
    "high_hz": "to Hz",
    "low_cycles": "from cycles/sample",
    "high_cycles": "to cycles/sample",
    "mean_dice": "mean Dice",
    "hausdorff95": "95% Hausdorff (mm)",
    "mean_hausdorff95": "mean 95% Hausdorff (mm)",
    "surface_dice": "surface Dice",
    "mean_surface_dice": "mean surface Dice",
    "predicted_volume": "predicted (ml)",
    "true_volume": "true (ml)",
    "clean_up": "clean-up",
    "spacing": "spacing (z, y, x in mm)",
}


def summary_of(result: dict[str, Any]) -> str:
    tables, facts = _parts(result)
    return "\n\n".join(
        [*(format_table(*table) for table in tables), "\n".join(map(": ".join, facts))]
    )


def html_of(result: dict[str, Any]) -> str:
    tables, facts = _parts(result)

    def row(cells: Iterable[str], headers: int) -> str:
        tagged = (
            f"<th>{escape(cell)}</th>" if i < headers else f"<td>{escape(cell)}</td>"
            for i, cell in enumerate(cells)
        )
        return f"<tr>{''.join(tagged)}</tr>"

    bodies = [
        row(headers, len(headers)) + "".join(row(cells, 0) for cells in rows)
        for headers, rows in tables
    ]
    bodies.append("".join(row(fact, 1) for fact in facts))
    return "".join(f"<table>{body}</table>" for body in bodies if body)


class Displayed:
    """Shows a fitted model's `describe()` in a notebook."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, str]:
        bundle = {"text/plain": repr(self)}
        if any(name.endswith("_") and name[0] != "_" for name in vars(self)):
            bundle["text/html"] = f"<b>{type(self).__name__}</b>{html_of(self.describe())}"
        return bundle

    def describe(self) -> dict[str, Any]:
        raise NotImplementedError


def _parts(
    result: dict[str, Any],
) -> tuple[list[tuple[list[str], list[list[str]]]], list[tuple[str, str]]]:
    tables, facts = [], []
    for key, value in result.items():
        if key in _DETAILS and not _is_short_list(value):
            continue
        if value and isinstance(value, list) and isinstance(value[0], dict):
            columns = list(dict.fromkeys(column for row in value for column in row))
            tables.append(
                (
                    list(map(_label, columns)),
                    [[_inline(row.get(name)) for name in columns] for row in value],
                )
            )
        elif value not in ([], {}):
            facts.append((_label(key), _inline(value)))
    return tables, facts


def _is_short_list(value: Any) -> bool:
    return (
        isinstance(value, list)
        and len(value) <= 30
        and all(isinstance(item, str) for item in value)
    )


def _label(key: str) -> str:
    return _LABELS.get(key, key.replace("_", " "))


def _inline(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{format_value(key)}: {_inline(item)}" for key, item in value.items())
    return (
        ", ".join(map(_inline, value)) if isinstance(value, list | tuple) else format_value(value)
    )
