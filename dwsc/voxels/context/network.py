"""A small convolutional network that scores the corners of the gate's cells.

It reads level 1 of the pyramid. Its stem brings that to level 2, and its trunk goes down to coarser
levels and back, as a U-Net does. It never works on single voxels, which is why it is cheap.
"""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from dwsc.base.boxes import Box, Shape
from dwsc.voxels.context.layers import Layer, boxes_for, outputs_of, skips_of
from dwsc.voxels.features.pyramid import Field, Pyramid
from dwsc.voxels.features.scales import Scales
from dwsc.voxels.features.slabs import Reader

INPUT_LEVEL = 1
OUTPUT_LEVEL = 2
SATURATION = np.float32(4)  # in spreads
_MAX_MARGIN = 128


@dataclass(frozen=True, eq=False)
class Inputs:
    """The `channels` that are read, each with the `centre` and `spread` of its grey values."""

    channels: list[int]
    centres: np.ndarray
    spreads: np.ndarray

    def __post_init__(self) -> None:
        shape = (len(self.channels),)
        if not self.centres.shape == self.spreads.shape == shape or not (self.spreads > 0).all():
            raise ValueError("the inputs of the context network are outside the known range")

    def read(self, level: Reader, box: Box) -> np.ndarray:
        """A box (z, y, x, channels) in spreads from the centre, with its extremes compressed."""
        values = np.stack([level(channel, box) for channel in self.channels], axis=-1)
        values -= self.centres
        values /= self.spreads + np.abs(values) / SATURATION
        return values


@dataclass(frozen=True, eq=False)
class ContextNetwork:
    """The first `n_classes` outputs of the `trunk` are the scores."""

    inputs: Inputs
    stem: Layer
    trunk: tuple[Layer, ...]
    n_classes: int
    scales: Scales

    def __post_init__(self) -> None:
        # The kernels trust these, and a model file may hold anything.
        layers = self.layers
        widths = [len(self.channels), *(layer.outputs for layer in layers)]
        is_valid = (
            [layer.inputs for layer in layers] == widths[:-1]
            and all(widths[up + 1] == widths[down] for up, down in skips_of(layers).items())
            and 0 not in skips_of(layers).values()
            and self.stem.steps == self.scales.active(INPUT_LEVEL)
            and _halvings(self.trunk) == (0, 0, 0)
            and 0 < self.n_classes <= widths[-1]
            and max(self.margins[INPUT_LEVEL]) <= _MAX_MARGIN
        )
        if not is_valid:
            raise ValueError("the layers of the context network do not fit together")

    @property
    def layers(self) -> tuple[Layer, ...]:
        return self.stem, *self.trunk

    @property
    def channels(self) -> list[int]:
        return self.inputs.channels

    @cached_property
    def margins(self) -> list[Shape]:
        """For each level, how many samples to each side the corners of a sample's cell read."""
        stride = np.ones(3, int)
        reach = 2 * np.array(self.scales.active(INPUT_LEVEL))  # to the far corner
        for layer in self.layers:
            after = (stride * np.exp2(layer.steps)).astype(int)
            reach += np.array(layer.taps) // 2 * stride + np.maximum(stride - after, 0)
            stride = after
        return [(0, 0, 0), tuple(reach.tolist())]

    def scores(self, pyramid: Pyramid, box: Box) -> np.ndarray:
        """Those of a box of level 2, as (z, y, x, classes). Past the volume, they repeat."""
        shape = self.scales.shape(OUTPUT_LEVEL, pyramid.shape)
        inside = box.clip(Box.whole(shape))
        boxes = boxes_for(self.trunk, shape, inside)
        tables = list(map(Layer.tables, self.trunk, boxes, boxes[1:]))
        outputs = outputs_of(self.trunk, tables, self._stem_of(pyramid, boxes[0]), boxes)[-1]
        beyond = [(0, stop - end) for stop, end in zip(box.stop, inside.stop, strict=True)]
        return np.pad(outputs[..., : self.n_classes], [*beyond, (0, 0)], "edge")

    def _stem_of(self, pyramid: Pyramid, box: Box) -> np.ndarray:
        compute: Field = partial(self._run_stem, pyramid[INPUT_LEVEL])
        if self.margins[INPUT_LEVEL][pyramid.axis]:  # then one tile's margin is the next tile
            compute = pyramid.remembering(self, compute, OUTPUT_LEVEL)
        return compute(box)

    def _run_stem(self, level: Reader, box: Box) -> np.ndarray:
        source = self.stem.reads(box)
        return self.stem(self.inputs.read(level, source), self.stem.tables(source, box))


def _halvings(layers: tuple[Layer, ...]) -> Shape:
    """How often the `layers` halve each axis, less how often they double it."""
    return tuple(sum(layer.steps[axis] for layer in layers) for axis in range(3))
