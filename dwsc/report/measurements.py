"""What the report of `measure` shows."""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from dwsc import plot
from dwsc.base.summaries import html_of
from dwsc.io.labels.values import as_mask
from dwsc.objects.measuring.totals import size_edges
from dwsc.plot.sections import is_plane
from dwsc.plot.sizes import draw_sizes
from dwsc.report.page import heading, paragraph, picture
from dwsc.segmentation.measuring.cohorts import Measuring
from dwsc.segmentation.measuring.measured import Measured
from dwsc.segmentation.measuring.table import Measurements

_MOST_PANELS = 12
_PANELS_A_ROW = 3

#: By class and unit, and then by scan: the counts of objects between some edges of their diameter.
Distributions = dict[tuple[str, str], dict[str, tuple[np.ndarray, np.ndarray]]]


def measurement_parts(
    measuring: Measuring, measurements: Measurements, result: Mapping[str, Any]
) -> Iterator[str]:
    yield html_of(result)
    if distributions := _distributions(measurements.scans):
        yield heading("Sizes")
        yield paragraph("An object's diameter is that of the ball or disc of the same size.")
        count = min(len(distributions), _MOST_PANELS)
        columns = min(count, _PANELS_A_ROW)
        rows = math.ceil(count / columns)
        size = (2 + 3 * columns, 3.2 * rows)
        yield picture("Sizes", partial(_draw_panels, distributions), size, columns, rows)
        if count < len(distributions):
            yield paragraph(f"These are the first {count} of {len(distributions)} classes.")
    yield heading("Objects")
    cases = {case.name: case for case in measuring.cohort.cases}
    drawn = 0
    for scan in measurements.scans:
        if numbers := scan.numbers:
            drawn += 1
            behind = measuring.opener(cases[scan.name]).image or as_mask(numbers)
            size, columns = ((7, 7), 1) if is_plane(numbers.grid) else ((11, 3.8), 3)
            draw = partial(plot.overlay, behind, numbers, None, None)
            yield heading(scan.name, 3) + picture("Each object in a colour", draw, size, columns)
    if drawn < len(measurements.scans):
        yield paragraph(f"These are the first {drawn} of {len(measurements.scans)} scans.")


def _distributions(scans: Sequence[Measured]) -> Distributions:
    distributions: Distributions = defaultdict(dict)
    for scan in scans:
        space = scan.columns.space
        unit = space.unit if space.grid.measured else "voxels"
        edges = space.diameters(size_edges())
        for total in scan.totals:
            distributions[scan.names[total["label"]], unit][scan.name] = total["sizes"], edges
    return distributions


def _draw_panels(distributions: Distributions, axes: Axes | list[Axes]) -> None:
    panels = axes if isinstance(axes, list) else [axes]
    for ((name, unit), by_scan), panel in zip(distributions.items(), panels, strict=False):
        draw_sizes(name, unit, by_scan, panel)
    for spare in panels[len(distributions) :]:
        spare.set_axis_off()
