"""What dwsc notes in a file that it writes, as JSON, where the format has no field for it."""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from dwsc.io.volumes.geometry import Grid
from dwsc.io.volumes.volume import Layout, by_value, channel_stack

Note = dict[str, Any]
_MARK = "dwsc "
_SAME_SPACING = 1e-4  # relative, as formats round their lengths


def note_on_values(layout: Layout) -> Note:
    """The classes and the leading axis, as far as the volume has any."""
    entries: Note = {"names": layout.names, "colours": layout.colours, "stack": layout.stack}
    return {key: value for key, value in entries.items() if value}


def whole_note(layout: Layout, stamp: str) -> Note:
    """With the stamp and the geometry too, for a format that holds no orientation."""
    grid = layout.grid
    geometry = {"affine": grid.affine.tolist(), **grid.conventions} if grid.measured else {}
    return {"stamp": stamp, "shape": grid.shape, **note_on_values(layout), **geometry}


def as_text(note: Note) -> str:
    return _MARK + json.dumps(note)


def from_text(text: object) -> Note:
    """The note in a field that other programs may fill as well. Empty if it holds none."""
    if isinstance(text, bytes):
        text = text.decode(errors="replace")
    if not isinstance(text, str) or not text.startswith(_MARK + "{"):
        return {}
    return json.loads(text.removeprefix(_MARK))


def noted_grid(note: Note, stated: Grid) -> Grid:
    """The grid in a note, unless another program has since corrected the `stated` spacing."""
    if "affine" not in note:
        return stated
    grid = Grid(stated.shape, np.array(note["affine"], float))
    # A format may leave out the thickness of a lone plane.
    axes = slice(1, 3) if stated.shape[0] == 1 else slice(0, 3)
    is_current = np.allclose(grid.spacing[axes], stated.spacing[axes], rtol=_SAME_SPACING, atol=0)
    if stated.measured and not is_current:
        return replace(grid.with_spacing(stated.spacing), unit=stated.unit)
    return grid.with_conventions(note)


def noted_layout(
    source: object,
    note: Note,
    grid: Grid,
    dtype: np.dtype,
    channel_count: int,
    channel_names: Sequence[str | None] = (),
) -> Layout:
    """The layout of a file with this note. `channel_names` are those that its format states."""
    stack = note.get("stack", {})
    if not stack or any(len(values) != channel_count for values in stack.values()):
        stack = channel_stack(source, channel_count, channel_names)
    names = by_value(note.get("names", {}), str)
    colours = by_value(note.get("colours", {}), tuple)
    return Layout(grid, dtype.newbyteorder("="), names, stack, colours)
