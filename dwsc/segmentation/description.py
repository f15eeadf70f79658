"""What a trained segmenter holds, as plain data."""

from typing import Any

import numpy as np

from dwsc.objects.rules import Rule
from dwsc.segmentation.model import VoxelModel
from dwsc.voxels.features.channels import Channel, orientation_name


def describe_model(model: VoxelModel, report: dict[str, Any]) -> dict[str, Any]:
    rules = {rule.value: rule for rule in model.rules}
    classes = [
        {
            "name": name,
            "value": value,
            "held_out_dice": report["held_out_dice"][value],
            "clean_up": _text(rules.get(value)),
        }
        for value, name in zip(model.values, model.names, strict=True)
        if value
    ]
    channels, selected = model.network.channels, model.network.selected
    levels, orientations, by_channel = channels[:, 0], channels[:, 2], selected.sum(axis=1)
    kinds = list(map(orientation_name, orientations))
    return {
        "classes": classes,
        "held_out_by": report["held_out_by"],
        "spacing": list(model.spacing) if model.spacing else None,
        "grey_values": "normalised by scan" if model.intensities.normalised else "as stored",
        "offered_features": report["offered_features"],
        "selected_features": int(selected.sum()),
        "selected_by_level": {
            str(level): int(by_channel[levels == level].sum()) for level in np.unique(levels)
        },
        "selected_by_orientation": {
            kinds[first]: int(by_channel[orientations == orientation].sum())
            for orientation, first in zip(*np.unique(orientations, return_index=True), strict=True)
        },
        "selected_by_bin": {
            str(number): int(count) for number, count in enumerate(selected.sum(axis=0))
        },
        "selected": [
            f"{Channel(*channels[channel].tolist()).name} bin {number}"
            for channel, number in np.argwhere(selected)
        ],
    }


def _text(rule: Rule | None) -> str:
    if rule is None:
        return "none"
    return "keep the largest" if rule.largest else f"under {np.ceil(rule.min_size):.0f} voxels"
