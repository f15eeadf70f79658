"""Drawing the sections of a scan: its grey values or colours, captions and a scale bar."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar

from dwsc.base.text import LENGTHS, suitable_unit
from dwsc.io.volumes.volume import RGB, SPACE, Layout, Volume
from dwsc.plot.sections import Section, is_plane

#: The values that are drawn black and white.
Window = tuple[float, float]

_SOFT_TISSUE = (-160.0, 240.0)  # Hounsfield units
#: Each plane, and the patient's sides at its left and right edges.
_PLANES = (("axial", "RL"), ("coronal", "RL"), ("sagittal", "AP"))


def is_colour(scan: Volume) -> bool:
    """Whether its channels are red, green and blue. A format may not say so of a 2-D image."""
    names = scan.layout.channels
    is_unnamed_picture = names == ("0", "1", "2") and is_plane(scan.grid)
    return names == RGB or (is_unnamed_picture and scan.layout.dtype == np.uint8)


def in_grey(picture: Volume) -> Volume:
    """The mean of a picture's colours."""
    layout = Layout(picture.grid, np.dtype(np.float32))
    return replace(picture, layout=layout, read=lambda box: picture.read(box).mean(axis=0))


def draw_scan(
    scan: Volume, sections: Sequence[Section], panels: Sequence[Axes], window: Window | None
) -> None:
    """Draw one channel in grey, two in magenta and green, or three in red, green and blue."""
    planes = [section.read(scan) for section in sections]
    if window is None and is_colour(scan) and scan.layout.dtype == np.uint8:
        window = (0, 255)
    windows = [
        window or window_for([plane[channel] for plane in planes])
        for channel in range(len(scan.layout.channels))
    ]
    for section, plane, panel in zip(sections, planes, panels, strict=True):
        if len(plane) == 1:
            draw_grey(panel, section, plane[0], windows[0])
        else:
            draw_pixels(panel, section, _in_colour(plane, windows))
        draw_scale_bar(panel, section)


def draw_grey(panel: Axes, section: Section, pixels: np.ndarray, window: Window) -> None:
    low, high = window
    finite = np.nan_to_num(pixels.astype(np.float32), nan=low, posinf=low, neginf=low)
    draw_pixels(panel, section, finite, cmap="gray", vmin=low, vmax=high)


def draw_pixels(panel: Axes, section: Section, pixels: np.ndarray, **style: Any) -> None:
    """In true proportions, with the head up. The panel's coordinates count the scan's voxels."""
    rows, columns = section.shape
    height, width = section.spacing
    is_axial = section.axis == 0
    bottom, top = (rows - 0.5, -0.5) if is_axial else (-0.5, rows - 0.5)
    panel.imshow(
        pixels,
        aspect=height / width,
        origin="upper" if is_axial else "lower",
        extent=(-0.5, columns - 0.5, bottom, top),
        **style,
    )
    panel.set(xticks=[], yticks=[], anchor="N")


def window_for(planes: Sequence[np.ndarray]) -> Window:
    """Soft tissue if the planes show it beside fat or air, and else nearly all of their range."""
    values = np.concatenate([plane.ravel() for plane in planes], dtype=np.float32)
    values = values[np.isfinite(values)]
    if not values.size:
        return 0, 1
    least = float(values.min())
    if values.max() == least:
        return least, least + 1
    values = values[values > least]  # which is often padding
    low, high = np.quantile(values, [0.005, 0.995]).tolist()
    soft_share = np.mean((values > 0) & (values < 100))
    if -4000 < low < -50 and soft_share > 0.05:
        return _SOFT_TISSUE
    return (low, high) if low < high else (least, high)


def draw_scale_bar(panel: Axes, section: Section) -> None:
    """A round length of at most a quarter of the width, if the scan has a spacing."""
    if not section.grid.measured:
        return
    pixel_width = section.spacing[1]
    longest = pixel_width * section.shape[1] / 4
    decade = 10.0 ** math.floor(math.log10(longest))
    length = decade * max((step for step in (2, 5) if step * decade <= longest), default=1)
    unit = suitable_unit([length / 10], LENGTHS)  # so 200 um, and not 0.2 mm
    bar = AnchoredSizeBar(
        panel.transData,
        length / pixel_width,
        f"{length / unit.size:g} {unit.symbol}",
        loc="lower right",
        color="white",
        pad=0.3,
        sep=3,
        frameon=True,
        fontproperties={"size": 8},
    )
    bar.patch.set(facecolor="black", edgecolor="none", alpha=0.5)
    panel.add_artist(bar)


def draw_caption(panel: Axes, section: Section, scan: Volume) -> None:
    """The plane and its stored index, and the patient's sides if the scan says where it lies."""
    name, sides = _PLANES[section.axis]
    panel.set_title(f"{name}, {SPACE[section.stored_axis]} = {section.at[section.stored_axis]}")
    if scan.placed and scan.grid.measured:
        for place, letter in zip((0.03, 0.97), sides, strict=True):
            style: dict[str, Any] = {"color": "gold", "ha": "center", "va": "center"}
            panel.text(place, 0.5, letter, transform=panel.transAxes, **style)


def _in_colour(plane: np.ndarray, windows: Sequence[Window]) -> np.ndarray:
    """(row, column, RGB) from two or three channels."""
    shades = [
        (pixels.astype(np.float32) - low) / (high - low)
        for pixels, (low, high) in zip(plane, windows, strict=True)
    ]
    red_green_blue = shades if len(shades) == 3 else [*shades, shades[0]]
    return np.nan_to_num(np.stack(red_green_blue, axis=-1), posinf=0).clip(0, 1)
