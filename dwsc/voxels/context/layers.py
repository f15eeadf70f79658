"""The layers of the context network, and the order in which they run."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.base.lanes import LANES, aligned_empty
from dwsc.voxels.context.convolution import Tables, convolve

#: What a layer does to the number of samples along each of the network's axes.
HALVE, KEEP, DOUBLE = 1, 0, -1
_MAX_TAPS = 4


@dataclass(frozen=True, eq=False)
class Layer:
    """A convolution, whose negative results are multiplied by `slope`.

    `weights` has the shape (x taps, z taps, y taps, inputs, outputs). The taps lie around a
    sample, with any odd one after it. `steps` has HALVE, KEEP or DOUBLE for z, y and x.
    """

    weights: np.ndarray
    bias: np.ndarray
    steps: Shape
    slope: float

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        is_valid = (
            self.weights.ndim == 5
            and self.weights.size > 0
            and max(self.taps) <= _MAX_TAPS
            and self.bias.shape == (self.outputs,)
            and self.outputs % LANES == 0
            and len(self.steps) == 3
            and {*self.steps} <= {HALVE, KEEP, DOUBLE}
            and np.isfinite([self.weights.sum(), self.bias.sum(), self.slope]).all()
        )
        if not is_valid:
            raise ValueError("a layer of the context network is outside the known range")

    @property
    def taps(self) -> Shape:
        """Along z, y and x."""
        x, z, y = self.weights.shape[:3]
        return z, y, x

    @property
    def inputs(self) -> int:
        return self.weights.shape[3]

    @property
    def outputs(self) -> int:
        return self.weights.shape[4]

    def shape_after(self, shape: Shape) -> Shape:
        """That of the output, unless this layer doubles."""
        return tuple([(size + step) >> step for size, step in zip(shape, self.steps, strict=True)])

    def reads(self, box: Box) -> Box:
        """The input samples on which the output samples in `box` depend."""
        return Box.of(
            (_centres(low, step) - (taps - 1) // 2, _centres(high - 1, step) + taps // 2 + 1)
            for (low, high), step, taps in zip(box.ranges, self.steps, self.taps, strict=True)
        )

    def tables(self, source: Box, target: Box) -> Tables:
        """For the outputs in `target`, from the inputs in `source`, whose edges repeat outwards."""
        z, y, x = map(_table, source.ranges, target.ranges, self.steps, self.taps)
        return z, y, x

    def __call__(self, source: np.ndarray, tables: Tables) -> np.ndarray:
        out = aligned_empty(*map(len, tables), self.outputs)
        convolve(source, tables, *self._in_lanes, np.float32(self.slope), out)
        return out

    @cached_property
    def _in_lanes(self) -> tuple[np.ndarray, np.ndarray]:
        weights = np.ascontiguousarray(self.weights, np.float32)
        return weights, np.ascontiguousarray(self.bias, np.float32)


def skips_of(layers: Sequence[Layer]) -> dict[int, int]:
    """For each layer that doubles, the one that halved before, whose input joins its output."""
    halving, skips = [], {}
    for number, layer in enumerate(layers):
        if HALVE in layer.steps:
            halving.append(number)
        elif DOUBLE in layer.steps and halving:
            skips[number] = halving.pop()
        elif DOUBLE in layer.steps:
            raise ValueError("the layers of the context network do not fit together")
    return skips


def outputs_of(
    layers: Sequence[Layer], tables: Sequence[Tables], source: np.ndarray, boxes: Sequence[Box] = ()
) -> list[np.ndarray]:
    """The `source`, and then each layer's output. They are whole, or else hold these `boxes`."""
    skips = skips_of(layers)
    values = [source]
    for number, layer in enumerate(layers):
        values.append(layer(values[number], tables[number]))
        if (earlier := skips.get(number)) is not None:
            part = boxes[number + 1].within(boxes[earlier]) if boxes else ()
            values[-1] += values[earlier][part]
    return values


def shapes_of(layers: Sequence[Layer], shape: Shape) -> list[Shape]:
    """Those of each layer's input and of the last output, if the first input has this `shape`."""
    skips = skips_of(layers)
    shapes = [shape]
    for number, layer in enumerate(layers):
        shapes.append(shapes[skips[number]] if number in skips else layer.shape_after(shapes[-1]))
    return shapes


def boxes_for(layers: Sequence[Layer], shape: Shape, box: Box) -> list[Box]:
    """The part of each layer's input that an output `box` needs, and then that box."""
    boxes = [box]
    for layer, whole in zip(layers[::-1], shapes_of(layers, shape)[-2::-1], strict=True):
        boxes.append(layer.reads(boxes[-1]).clip(Box.whole(whole)))
    return boxes[::-1]


def _centres(outputs: Any, step: int) -> Any:
    """The input samples on which these outputs lie."""
    return outputs >> 1 if step == DOUBLE else outputs << step


@lru_cache(1024)
def _table(source: tuple[int, int], target: tuple[int, int], step: int, taps: int) -> np.ndarray:
    start, stop = source
    samples = _centres(np.arange(*target), step)[:, None] + np.arange(taps) - (taps - 1) // 2
    return samples.clip(start, stop - 1) - start
