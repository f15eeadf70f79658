"""Joining the components of blocks into whole objects, on the workers.

Each block is labelled with one more voxel on its far sides, so neighbours see the same plane. Both
find the same patches on it, and name each by a token. A component that holds a token is open: it
goes on in the block that holds the other copy.

Blocks are joined in groups, groups in larger groups, and so on. Each group passes up only what is
still open, so its work follows the area of its faces. What is known of a component is a record,
whose fields `records.combined` adds up. To tell the blocks what became of their open components,
an answer for each is then handed down the same tree.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.engine.shelves import Shelf
from dwsc.objects.components import Components, components_of, merge
from dwsc.objects.records import combined

_GROUP_SIDE = 4

#: `close(shelf, name, records)` takes some whole objects, and gives a small summary of them.
Close = Callable[[Shelf, str, np.ndarray], Any]


class Group(NamedTuple):
    """The blocks within `box`. A group of `level` 0 is one block."""

    level: int
    box: Box

    @property
    def name(self) -> str:
        return "-".join(map(str, (self.level, *self.box.start)))


@dataclass(frozen=True)
class Tiling:
    """A volume of this `shape` in blocks, and the tree of their groups."""

    shape: Shape
    block_shape: Shape

    @property
    def blocks(self) -> list[Box]:
        return Box.whole(self.shape).split(self.block_shape)

    @property
    def levels(self) -> range:
        """Those of the groups of several blocks. The last has one group."""
        most_blocks = max(Box.whole(self.shape).counts(self.block_shape))
        top = 0
        while _GROUP_SIDE**top < most_blocks:
            top += 1
        return range(1, top + 1)

    def groups(self, level: int, within: Box | None = None) -> list[Group]:
        sides = [side * _GROUP_SIDE**level for side in self.block_shape]
        return [Group(level, box) for box in (within or Box.whole(self.shape)).split(sides)]

    def blocks_in(self, box: Box) -> list[Box]:
        """The whole blocks that `box` meets."""
        return [cell.clip(Box.whole(self.shape)) for cell in box.cells(self.block_shape)]

    def overlapping(self, block: Box) -> Box:
        """A block with the extra voxel on its far sides."""
        return Box(block.start, block.grow(1).stop).clip(Box.whole(self.shape))


class Links(NamedTuple):
    """Some `tokens`, and the component that holds each."""

    tokens: np.ndarray
    holders: np.ndarray

    def is_open(self, count: int) -> np.ndarray:
        """Which of `count` components hold one."""
        return np.bincount(self.holders, minlength=count) > 0


def links_of(
    values: np.ndarray,
    components: Components,
    block: Box,
    shape: Shape,
    connectivity: int,
    only: list[int] | None = None,
) -> Links:
    """Those of the `components` of a block's overlapping `values`, in a volume of this `shape`."""
    points = [np.empty((0, 3), np.int64)]
    axes = [np.empty(0, np.int64)]
    for axis, (start, stop) in enumerate(block.ranges):
        for index in (start, stop):
            if 0 < index < shape[axis]:
                plane = np.ascontiguousarray(np.moveaxis(values, axis, 0)[None, index - start])
                patches = components_of(plane, only, connectivity).first_voxels[:, 1:]
                points.append(np.insert(patches, axis, index - start, axis=1))
                axes.append(np.full(len(patches), axis))
    voxels = np.concatenate(points)
    across = np.concatenate(axes)
    # A token is the patch's first voxel. That can lie on an edge, where other pairs of blocks have
    # patches too, so the token also tells which pair it is from.
    is_beyond = (voxels == block.shape) & (np.arange(3) != across[:, None])
    places = np.ravel_multi_index(tuple((voxels + block.start).T), shape)
    return Links((3 * places + across) * 8 + is_beyond @ (1, 2, 4), components.at(voxels))


def hand_up(shelf: Shelf, group: Group, records: np.ndarray, links: Links) -> np.ndarray:
    """Leave the open ones of a group's `records` for its parent, and give the others."""
    is_open = links.is_open(len(records))
    holders = (np.cumsum(is_open) - 1)[links.holders]
    shelf.put(
        f"open/{group.name}",
        records=records.compress(is_open),
        tokens=links.tokens,
        holders=holders,
    )
    return records.compress(~is_open)


def join(
    shelf: Shelf,
    tiling: Tiling,
    close: Close,
    answer: Callable[[np.ndarray], np.ndarray] | None = None,
) -> list[Any]:
    """Join what the blocks have handed up. Give what `close` says of each group's objects.

    `answer(records)` gives a value for each whole object, which `answers_for` then has.
    """
    summaries = []
    for level in tiling.levels:
        task = partial(_join_group, tiling, close, answer)
        summaries += shelf.map("Joining objects", task, tiling.groups(level))
    for level in reversed(tiling.levels if answer else ()):
        shelf.map("Passing objects back", partial(_hand_down, tiling), tiling.groups(level))
    return summaries


def answers_for(shelf: Shelf, tiling: Tiling, group: Group) -> np.ndarray:
    """The answers for the open components of a block or group, in their order."""
    if group.level == len(tiling.levels):
        return np.empty(0, np.int64)
    sides = [side * _GROUP_SIDE ** (group.level + 1) for side in tiling.block_shape]
    parent = Group(group.level + 1, group.box.cells(sides)[0])
    return shelf.get(f"answers/{parent.name}", group.name)[0]


def _join_group(
    tiling: Tiling,
    close: Close,
    answer: Callable[[np.ndarray], np.ndarray] | None,
    shelf: Shelf,
    group: Group,
) -> Any:
    entries = [
        shelf.get(f"open/{child.name}", "records", "tokens", "holders")
        for child in tiling.groups(group.level - 1, group.box)
    ]
    parts, tokens_by_child, holders_by_child = zip(*entries, strict=True)
    firsts = np.cumsum([0, *map(len, parts)])
    tokens = np.concatenate(tokens_by_child)
    holders = np.concatenate(list(map(np.add, holders_by_child, firsts)))

    order = np.argsort(tokens)
    twins = np.flatnonzero(np.diff(tokens[order]) == 0)
    pairs = order[np.column_stack([twins, twins + 1])]
    wholes_of_parts = merge(firsts[-1], holders[pairs])
    wholes = combined(np.concatenate(parts), wholes_of_parts)

    is_waiting = np.full(len(tokens), group.level < len(tiling.levels))
    is_waiting[pairs] = False
    links = Links(tokens[is_waiting], wholes_of_parts[holders[is_waiting]])
    if answer:
        shelf.put(
            f"joined/{group.name}",
            answers=answer(wholes),
            is_open=links.is_open(len(wholes)),
            wholes_of_parts=wholes_of_parts,
            firsts=firsts,
        )
    return close(shelf, group.name, hand_up(shelf, group, wholes, links))


def _hand_down(tiling: Tiling, shelf: Shelf, group: Group) -> None:
    members = "answers", "is_open", "wholes_of_parts", "firsts"
    answers, is_open, wholes_of_parts, firsts = shelf.get(f"joined/{group.name}", *members)
    answers = answers.copy()
    answers[is_open] = answers_for(shelf, tiling, group)
    by_child = np.split(answers[wholes_of_parts], firsts[1:-1])
    names = [child.name for child in tiling.groups(group.level - 1, group.box)]
    shelf.put(f"answers/{group.name}", **dict(zip(names, by_child, strict=True)))
