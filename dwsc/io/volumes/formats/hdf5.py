"""A dataset in an HDF5 file, with the spacing that Fiji stores and ilastik's names of axes."""

import json
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError, import_extra, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.base.text import listed
from dwsc.io.volumes.formats.common.axes import Axes, directions_of
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid
from dwsc.io.volumes.volume import Layout, Volume, channel_stack, volume_in_files

if TYPE_CHECKING:
    import h5py


def open_file(path: Path, inner: str | None = None) -> Volume:
    """The dataset at `inner`, or else the only volume in the file."""
    name = path / inner if inner else path
    with reading(name, "HDF5"), _open(path) as file:
        inner = _choose_dataset(path, file, inner)
        dataset = file[inner]
        _load_filters(path, dataset)
        axis_names = _axis_names(dataset)
        axes = Axes.named(name, dataset.shape, axis_names)
        chunks = axes.spatial(dataset.chunks or [1] * dataset.ndim)
        grid = _grid(dataset, axes, [axis_names[axis] for axis in axes.space])
        stack = channel_stack(name, axes.channel_count, _channel_names(dataset))
        layout = Layout(grid, dataset.dtype.newbyteorder("="), stack=stack)
    read = axes.reader(partial(_read, path.absolute(), inner, layout.dtype))
    volume = volume_in_files(layout, read, name, [path], chunks=chunks, placed=False)
    return replace(volume, identity=fingerprint(layout, inner, fingerprint_files(path)))


def _open(path: Path) -> "h5py.File":
    return import_extra("h5py", "hdf5", path).File(path, "r")


def _choose_dataset(path: Path, file: "h5py.File", inner: str | None) -> str:
    """Planes count as volumes only in a file that has nothing with more axes."""
    if inner and hasattr(file.get(inner), "ndim"):
        return inner
    ranks: dict[str, int] = {}
    file.visititems(lambda name, item: ranks.update({name: getattr(item, "ndim", 0)}))
    found = [name for name, rank in ranks.items() if rank > 2]
    found = found or [name for name, rank in ranks.items() if rank == 2]
    if inner is None and len(found) == 1:
        return found[0]
    example = path / (found[0] if found else "dataset")
    raise InputError(
        f"{path} holds {len(found)} volumes ({listed(found)}). "
        f"Name one of them after the file, as {example}."
    )


def _load_filters(path: Path, dataset: "h5py.Dataset") -> None:
    """Codecs such as Blosc, LZ4 and Zstandard come from hdf5plugin, once that is imported."""
    import h5py

    settings = dataset.id.get_create_plist()
    codes = [settings.get_filter(index)[0] for index in range(settings.get_nfilters())]
    if not all(map(h5py.h5z.filter_avail, codes)):
        import_extra("hdf5plugin", "hdf5", path)


def _axis_names(dataset: "h5py.Dataset") -> list[str]:
    if "axistags" in dataset.attrs:
        return [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
    return [dimension.label.lower() for dimension in dataset.dims]


def _channel_names(dataset: "h5py.Dataset") -> list[str]:
    names = np.ravel(dataset.attrs.get("channel_names", [])).tolist()
    return [
        name.decode(errors="replace") if isinstance(name, bytes) else str(name) for name in names
    ]


def _grid(dataset: "h5py.Dataset", axes: Axes, names: list[str]) -> Grid:
    directions = directions_of(names)
    sizes = np.ravel(dataset.attrs.get("element_size_um", [])).astype(float).tolist()
    # The sizes are (z, y, x) or (y, x), in whichever order the axes are stored.
    standard = [None, None, None, *sizes][-3:]
    places = np.abs(STANDARD_AXES.T @ directions).argmax(axis=0)
    lengths = [standard[place] for place in places]
    return Grid.spaced(axes.shape, lengths, ["um"] * 3, directions)


def _read(path: Path, inner: str, dtype: np.dtype, box: Box) -> np.ndarray:
    with reading(path, "HDF5"), _open(path) as file:
        dataset = file[inner]
        _load_filters(path, dataset)  # a worker's process has not opened the file before
        return np.asarray(dataset[box.slices], dtype)
