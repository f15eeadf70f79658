"""What a trained segmenter holds, as plain data."""

from collections import Counter
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dwsc.objects.rules import Rule
from dwsc.segmentation.compatibility import PLANE_NAMES
from dwsc.segmentation.grey_scales import AS_STORED, HOUNSFIELD, GreyScale
from dwsc.segmentation.model import VoxelModel
from dwsc.voxels.features.filters import Filter
from dwsc.voxels.features.histograms import Histograms
from dwsc.voxels.features.scales import Scales

_GREY_VALUES = {AS_STORED: "as stored", HOUNSFIELD: "brought to Hounsfield units"}


def describe_model(model: VoxelModel, report: dict[str, Any]) -> dict[str, Any]:
    """The facts of a `model`, and of the `report` that its training gave."""
    features, selected = model.scorer.features, model.scorer.selected
    filters = features.bank.filters

    def selected_by(key: Callable[[Filter], object]) -> Counter:
        counts: Counter = Counter()
        for each, count in zip(filters, selected.sum(axis=1).tolist(), strict=True):
            counts[str(key(each))] += count
        return counts

    by_level = selected_by(lambda each: each.level)
    by_family = selected_by(lambda each: each.family)
    families = [each.family for each in sorted(filters, key=lambda each: each.orientation)]
    return {
        "classes": _classes(model, report["held_out_dice"]),
        "channels": _channels(model, selected_by(lambda each: each.channel)),
        "held_out_by": report["held_out_by"],
        "held_out_on": report["held_out_on"],
        "spacing": list(model.spacing) if model.spacing else None,
        "filtering": _filtering(model.scorer.scales),
        **_choices(report),
        "grey_values": ", ".join(dict.fromkeys(map(_grey_values, model.grey_scales))),
        "offered_features": report["offered_features"],
        "selected_features": int(selected.sum()),
        "selected_by_level": dict(sorted(by_level.items())),
        "selected_by_orientation": {family: by_family[family] for family in families},
        "selected_by_bin": {str(k): int(count) for k, count in enumerate(selected.sum(axis=0))},
        "selected": feature_names(features, selected, model.channels),
        "recipe": report["recipe"],
    }


def feature_names(features: Histograms, wanted: np.ndarray, channels: Sequence[str]) -> list[str]:
    """The names of the features that the mask `wanted` (filters, bins) marks."""
    prefixes = [f"channel {name} " if len(channels) > 1 else "" for name in channels]
    names = [prefixes[each.channel] + each.name for each in features.bank.filters]
    return [f"{names[place]} bin {number}" for place, number in np.argwhere(wanted)]


def _classes(model: VoxelModel, held_out_dice: dict[int, float | None]) -> list[dict[str, Any]]:
    rules = {rule.value: rule for rule in model.rules}
    return [
        {
            "name": name,
            "value": value,
            "held_out_dice": held_out_dice[value],
            "clean_up": _clean_up(rules.get(value)),
        }
        for value, name in zip(model.values, model.names, strict=True)
        if value
    ]


def _channels(model: VoxelModel, counts: Counter) -> list[dict[str, Any]]:
    if len(model.channels) == 1:
        return []
    return [
        {
            "channel": name,
            "grey_values": _grey_values(scale),
            "selected_features": counts[str(number)],
            "used": number in model.scorer.channels,
        }
        for number, (name, scale) in enumerate(zip(model.channels, model.grey_scales, strict=True))
    ]


def _choices(report: dict[str, Any]) -> dict[str, str]:
    """What was chosen for the kind of task, and why."""
    if not report["recipe"]:
        return {}
    chosen = report["recipe"]["candidates"][0]
    passes, radius = chosen["smoothing"], chosen.get("max_radius")
    facts = {
        "symmetry": "yes" if report["recipe"]["symmetric"] else "no",
        "context": f"{chosen.get('context', 0):.0%} of the say",
        "reach": f"filters within {radius} voxels" if radius else "filters on all levels",
        "smoothing": f"{passes} pass{'es' * (passes > 1)}" if passes else "none",
    }
    if dices := report.get("symmetry_dice"):
        facts["symmetry"] += " (Dice {:.3f} without it and {:.3f} with it)".format(*dices)
    for name, key in [("context", "context"), ("reach", "max_radius")]:
        facts[name] += _against_the_others(report.get("candidates", []), chosen, key)
    return facts


def _against_the_others(tried: list[dict], chosen: dict, key: str) -> str:
    """The Dice of the chosen candidate, and the best of those that differ from it in `key`."""
    own = [each["dice"] for each in tried if each.items() >= chosen.items()]
    others = [each["dice"] for each in tried if each[key] != chosen[key]]
    return f" (Dice {own[0]:.3f}, and {max(others):.3f} otherwise)" if own and others else ""


def _grey_values(scale: GreyScale) -> str:
    return _GREY_VALUES.get(scale.mapping, "normalised by scan")


def _filtering(scales: Scales) -> str:
    if scales.plane_axis is not None:
        return "in 2-D"
    if not (level := max(scales.first_levels)):
        return "in 3-D"
    plane = PLANE_NAMES[scales.first_levels.index(level)]
    return f"within {plane} slices below level {level}, and in 3-D from there"


def _clean_up(rule: Rule | None) -> str:
    if rule is None:
        return "none"
    return "keep the largest" if rule.largest else f"under {np.ceil(rule.min_size):.0f} voxels"
