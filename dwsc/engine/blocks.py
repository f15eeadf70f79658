"""Choosing the blocks of an output. A block is made of whole chunks, so no two tasks write to one."""

import math
from collections.abc import Callable

from dwsc.base.boxes import Box, Shape
from dwsc.base.errors import InputError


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
    in_chunks = Box.whole(shape).counts(chunks)
    parts = [
        -(-count // max(most // chunk, 1))
        for count, most, chunk in zip(in_chunks, largest, chunks, strict=True)
    ]
    while True:
        sides = Box.whole(in_chunks).counts(parts)
        block = tuple(side * chunk for side, chunk in zip(sides, chunks, strict=True))
        divisible = [axis for axis, side in enumerate(sides) if side > 1]
        fits = memory(block) <= allowed
        if fits and (not divisible or _is_balanced(shape, block, threads)):
            return block
        if not divisible:
            raise InputError(
                f"A worker needs {memory(block) / 1e6:.0f} MB for the smallest block, but has {allowed / 1e6:.0f} MB. "
                "Raise --memory-limit, or lower --workers."
            )
        # Blocks are streamed along their first axis, so cutting it saves little memory.
        across = [axis for axis in divisible if fits or axis > 0] or divisible
        parts[max(across, key=lambda axis: block[axis])] += 1


def _is_balanced(shape: Shape, block: Shape, threads: int) -> bool:
    """Whether the last block to finish can keep the others waiting for only a small part of the run."""
    volume = Box.whole(shape)
    share = Box.whole(block).clip(volume).size / volume.size
    count = math.prod(volume.counts(block))
    return share * threads <= 0.25 or -(-count // threads) * share * threads <= 1.2
