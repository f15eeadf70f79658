"""A dataset in an HDF5 file, with the spacing that Fiji stores and the axis names that ilastik does."""

import json
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from dwsc.base.boxes import Box
from dwsc.base.errors import InputError, import_extra, reading
from dwsc.base.fingerprints import fingerprint, fingerprint_files
from dwsc.io.volumes.geometry import STANDARD_AXES, Grid, millimetres
from dwsc.io.volumes.volume import SPACE, Layout, Volume, fourth_axis, spatial_axes, stored_box


def open_file(path: Path, inner: str | None = None) -> Volume:
    """The dataset at `inner`, or else the only volume in the file."""
    name = path / inner if inner else path
    with reading(name, "HDF5"), import_extra("h5py", "hdf5", path).File(path, "r") as file:
        found = _datasets(file)
        if inner is None and len(found) == 1:
            [inner] = found
        if inner not in found:
            raise InputError(
                f"{path} holds {len(found)} volumes ({', '.join(found[:10])}). Name one of them after the file, "
                f"as {path / (found or ['dataset'])[0]}."
            )
        dataset = file[inner]
        axes = spatial_axes(name, dataset.shape)
        shape, chunks = [
            (1, *(sizes[axis] for axis in axes))[-3:]
            for sizes in (dataset.shape, dataset.chunks or [1] * dataset.ndim)
        ]
        layout = Layout(_grid(name, dataset, axes, shape), dataset.dtype.newbyteorder("="))
    read = partial(_read, path.absolute(), inner, axes, layout.dtype)
    identity = fingerprint(layout, inner, fingerprint_files(path))
    return Volume(layout, read, identity, str(name), (path,), chunks, placed=False)


def _datasets(file: Any) -> list[str]:
    """Those with three axes or more or, if there are none, with two."""
    ranks: dict[str, int] = {}
    file.visititems(lambda name, item: ranks.update({name: getattr(item, "ndim", 0)}))
    return [name for name, rank in ranks.items() if rank > 2] or [
        name for name, rank in ranks.items() if rank == 2
    ]


def _grid(name: Path, dataset: Any, axes: list[int], shape: tuple[int, ...]) -> Grid:
    names = list(SPACE)
    if "axistags" in dataset.attrs:
        tags = [axis["key"] for axis in json.loads(dataset.attrs["axistags"])["axes"]]
        names = [tags[axis] for axis in axes]
        if not set(names) <= set(SPACE):
            raise fourth_axis(name, dataset.shape)
        names = [axis for axis in SPACE if axis not in names] + names
    directions = STANDARD_AXES[:, list(map(SPACE.index, names))]
    if "element_size_um" not in dataset.attrs:
        return Grid.from_axes(shape, directions, measured=False)
    sizes = np.asarray(dataset.attrs["element_size_um"], float) * millimetres("um")
    return Grid.from_axes(
        shape, directions * np.r_[sizes[-1], sizes][-3:][list(map(SPACE.index, names))]
    )


def _read(path: Path, inner: str, axes: list[int], dtype: np.dtype, box: Box) -> np.ndarray:
    with reading(path, "HDF5"), import_extra("h5py", "hdf5", path).File(path, "r") as file:
        dataset = file[inner]
        return np.asarray(dataset[stored_box(box, axes, dataset.shape).slices], dtype).reshape(
            box.shape
        )
