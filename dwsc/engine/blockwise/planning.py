"""Choosing the chunks and blocks of an output.

A chunk is a file of a store, and a block is what one task computes. A block is made of whole
chunks, so no two tasks write to the same file.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError

#: As a user gives it: one side for all axes, or three (z, y, x), as numbers or as text.
BlockShape = str | int | Sequence[int] | None
_LEAST_WIDENED_CHUNKS = 64


class Plan(NamedTuple):
    chunks: Shape
    block_shape: Shape


def widening(shape: Shape, chunks: Shape) -> int:
    """How many times wider the chunks of a thin volume can be, and hold no more voxels than usual.

    A large 2-D image would otherwise be stored in tens of thousands of tiny files. Enough chunks
    are left to share among workers.

    >>> [widening(shape, (128,) * 3) for shape in [(1, 20000, 20000), (1, 512, 512), (900,) * 3]]
    [8, 1, 1]
    """
    factor = 1
    while shape[0] * (2 * factor) ** 2 <= chunks[0]:
        counts = Box.whole(shape).counts(widened(chunks, 2 * factor))
        if math.prod(counts) < _LEAST_WIDENED_CHUNKS:
            break
        factor *= 2
    return factor


def widened(sides: Shape, factor: int) -> Shape:
    depth, height, width = sides
    return depth, height * factor, width * factor


def plan_for_workers(
    shape: Shape,
    chunks: Shape,
    largest: Shape,
    memory: Callable[[Shape], float],
    allowed: int,
    threads: int,
) -> Plan:
    """Chunks and blocks that suit the volume's `shape` and the workers. See `plan_blocks`."""
    factor = widening(shape, chunks)
    largest = widened(largest, factor)
    while True:
        fitted = tuple(map(min, widened(chunks, factor), shape))
        if factor == 1 or memory(fitted) <= allowed:
            return Plan(fitted, plan_blocks(shape, fitted, largest, memory, allowed, threads))
        factor //= 2


def plan_as_given(shape: Shape, chunks: Shape, block_shape: BlockShape) -> Plan:
    """Blocks of the user's shape. Where chunks do not divide a side, they are as long as it is."""
    given = block_shape.split(",") if isinstance(block_shape, str) else np.ravel([block_shape])
    sides = [str(side).strip() for side in given]
    if len(sides) not in (1, 3) or not all(side.isdecimal() and int(side) for side in sides):
        raise InputError(
            f"`block_shape` is {block_shape}; give one positive size or three (z,y,x)."
        )
    block = tuple(np.minimum([int(side) for side in sides], shape).tolist())
    usual = map(min, widened(chunks, widening(shape, chunks)), shape)
    dividing = (side if side % chunk else chunk for side, chunk in zip(block, usual, strict=True))
    return Plan(tuple(dividing), block)


def plan_blocks(
    shape: Shape,
    chunks: Shape,
    largest: Shape,
    memory: Callable[[Shape], float],
    allowed: int,
    threads: int,
) -> Shape:
    """The largest block shape whose `memory` is `allowed` and that keeps `threads` busy.

    Large blocks are the fast ones, as each must also read a margin around itself.

    >>> plan_blocks((2048, 512, 512), (128,) * 3, (512,) * 3, lambda block: 0, 1, threads=2)
    (512, 512, 512)
    >>> plan_blocks((100, 512, 512), (128,) * 3, (512,) * 3, lambda block: 0, 1, threads=2)
    (128, 256, 512)
    """
    grid_of_chunks = Box.whole(Box.whole(shape).counts(chunks))
    most_chunks = [max(side // chunk, 1) for side, chunk in zip(largest, chunks, strict=True)]
    blocks_along = list(grid_of_chunks.counts(most_chunks))
    while True:
        chunks_along = grid_of_chunks.counts(blocks_along)
        block = tuple(count * chunk for count, chunk in zip(chunks_along, chunks, strict=True))
        divisible = [axis for axis, count in enumerate(chunks_along) if count > 1]
        fits = memory(block) <= allowed
        if fits and (not divisible or _is_balanced(shape, block, threads)):
            return block
        if not divisible:
            raise InputError(
                f"A worker needs {memory(block) / 1e6:.0f} MB for the smallest block, but has "
                f"{allowed / 1e6:.0f} MB. Raise `memory_limit`, or lower `workers`."
            )
        # Blocks are streamed along their first axis, so cutting it saves little memory.
        candidates = [axis for axis in divisible if fits or axis > 0] or divisible
        longest = max(candidates, key=lambda axis: block[axis])
        blocks_along[longest] += 1


def _is_balanced(shape: Shape, block: Shape, threads: int) -> bool:
    """Whether the last block to finish keeps the other threads waiting for little of the run."""
    volume = Box.whole(shape)
    share = Box.whole(block).clip(volume).size / volume.size
    rounds = math.ceil(math.prod(volume.counts(block)) / threads)
    return share * threads <= 0.25 or rounds * share * threads <= 1.2
