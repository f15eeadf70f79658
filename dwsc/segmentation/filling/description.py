"""What filling chose and how well it did, as plain data."""

from typing import Any

import numpy as np

from dwsc.segmentation.filling.learning import Learned
from dwsc.segmentation.filling.slices import Slices

_HELD_OUT_ON = {
    "slices": "drawn slices, each filled across twice the gap; the result is usually better",
    "scribbles": "whole strokes, which are easier than the rest of the scan",
}


def describe(learned: Learned) -> dict[str, Any]:
    model = learned.application.model
    drawing = learned.filler.drawing
    mode = "slices" if isinstance(drawing, Slices) else "scribbles"
    dices = [[None if np.isnan(d) else float(d) for d in column] for column in learned.held_out]
    columns = "value", "name", "position_weight", "held_out_dice", "model_alone", "position_alone"
    rows = zip(model.values, model.names, learned.choice.weights, *dices, strict=True)
    facts: dict[str, Any] = {
        "classes": [dict(zip(columns, row, strict=True)) for row in rows if row[0]],
        "label_mode": mode,
    }
    if isinstance(drawing, Slices):
        stacks = {"zyx"[stack.axis]: stack for stack in drawing.stacks}
        facts["drawn_slices"] = {axis: int(each.drawn.sum()) for axis, each in stacks.items()}
        facts["empty_slices"] = {axis: int(each.empty.sum()) for axis, each in stacks.items()}
    is_tested = not np.isnan(learned.held_out.filled).all()
    return facts | {
        "diffusion": learned.choice.steps,
        "held_out_on": _HELD_OUT_ON[mode] if is_tested else "nothing, as too little is drawn",
    }
