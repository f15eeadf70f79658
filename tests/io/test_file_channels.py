"""Channels as each format's own library stores them, and as dwsc writes them."""

import json
import pickle
from dataclasses import replace

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import xarray
import zarr
from ome_zarr_models.v05 import Image

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.volumes.access import decoding
from dwsc.io.volumes.opening import as_scan
from dwsc.io.volumes.volume import RGB, volume_in_memory

NUMBERS = ("0", "1", "2")
STAINS = ("DAPI", "GFP", "Häma toxylin")


@pytest.fixture
def scan():
    return np.random.default_rng(0).integers(0, 256, (3, 6, 18, 20), np.uint8)


def arranged(scan, order):
    """A (c, z, y, x) array with its axes in another order."""
    return np.ascontiguousarray(np.einsum(f"czyx->{order.lower().replace('s', 'c')}", scan))


def as_vectors(path, scan):
    SimpleITK.WriteImage(SimpleITK.GetImageFromArray(arranged(scan, "zyxc"), True), path, True)


def as_nifti(path, values):
    nibabel.save(nibabel.Nifti1Image(values.T, np.eye(4)), path)


def as_rgb_nifti(path, scan):
    as_nifti(path, arranged(scan, "zyxc").view([(name, "u1") for name in "RGB"])[..., 0])


def as_tiff(order, metadata=(), **options):
    def write(path, scan):
        about = {"axes": order, **dict(metadata)}
        photometric = "rgb" if "S" in order else "minisblack"
        values = arranged(scan, order)
        tifffile.imwrite(path, values, metadata=about, photometric=photometric, **options)

    return write


def as_nrrd(order, kind, **header):
    def write(path, scan):
        kinds = [kind if axis == "c" else "domain" for axis in reversed(order)]
        nrrd.write(str(path), arranged(scan, order), {"kinds": kinds, **header}, index_order="C")

    return write


def as_ilastik(path, scan, order="zyxc"):
    with h5py.File(path, "w") as file:
        dataset = file.create_dataset("data", data=arranged(scan, order.replace("t", "c")))
        dataset.attrs["axistags"] = json.dumps({"axes": [{"key": key} for key in order]})
        dataset.attrs["channel_names"] = STAINS


def as_ome_zarr(path, values, kinds=("time", "channel")):
    root = zarr.open_group(path, zarr_format=2)
    root.create_array("0", data=values, chunks=(1, 1, 4, 8, 8))
    types = [*kinds, "space", "space", "space"]
    axes = [{"name": name, "type": kind} for name, kind in zip("tczyx", types, strict=True)]
    root.attrs["multiscales"] = [{"axes": axes, "datasets": [{"path": "0"}]}]
    root.attrs["omero"] = {"channels": [{"label": name} for name in STAINS]}


def as_rgb_slices(path, scan):
    path.mkdir()
    for z, plane in enumerate(arranged(scan, "zyxc")):
        tifffile.imwrite(path / f"{z}.tif", plane)


WRITERS = {
    "first.npy": (np.save, NUMBERS),
    "last.npy": (lambda path, scan: np.save(path, arranged(scan, "zyxc")), NUMBERS),
    "fortran.npy": (lambda path, scan: np.save(path, np.asfortranarray(scan)), NUMBERS),
    "fourth.nii": (as_nifti, NUMBERS),
    "fifth.nii.gz": (as_vectors, NUMBERS),
    "rgb.nii": (as_rgb_nifti, RGB),
    "vector.nrrd": (as_vectors, NUMBERS),
    "list.nrrd": (as_nrrd("czyx", "list", encoding="raw"), NUMBERS),
    "middle.nrrd": (as_nrrd("zcyx", "3-vector"), NUMBERS),
    "rgb.nrrd": (as_nrrd("zyxc", "RGB-color"), RGB),
    "vector.mha": (as_vectors, NUMBERS),
    "imagej.tif": (as_tiff("ZCYX", imagej=True), NUMBERS),
    "imagej-rgb.tif": (as_tiff("ZYXS", imagej=True), RGB),
    "planar.tif": (as_tiff("ZSYX", planarconfig="separate", compression="zlib"), RGB),
    "a.ome.tif": (as_tiff("CZYX", {"Channel": {"Name": STAINS}}, tile=(16, 16)), STAINS),
    "plain.tif": (tifffile.imwrite, NUMBERS),
    "slices": (as_rgb_slices, RGB),
    "ilastik.h5": (as_ilastik, STAINS),
    "ome.zarr": (lambda path, scan: as_ome_zarr(path, scan[None]), STAINS),
    "named.zarr": (
        lambda path, scan: zarr.create_array(
            path, data=arranged(scan, "zcyx"), dimension_names=list("zcyx")
        ),
        NUMBERS,
    ),
}


@pytest.mark.parametrize("in_small_windows", [False, True])
@pytest.mark.parametrize("name", WRITERS)
def test_channels_come_first_with_their_names(tmp_path, scan, monkeypatch, name, in_small_windows):
    if in_small_windows:
        monkeypatch.setattr(decoding, "MEMORY_BYTES", 0)
        monkeypatch.setattr(decoding, "_WINDOW_BYTES", 100)
    write, names = WRITERS[name]
    write(tmp_path / name, scan)
    volume = pickle.loads(pickle.dumps(as_scan(tmp_path / name)))
    assert volume.layout.channels == names
    for box in (Box((1, 2, 3), (4, 17, 19)), Box((5, 0, 0), (6, 1, 20)), volume.box):
        np.testing.assert_array_equal(volume.read(box), scan[(..., *box.slices)], strict=True)


TIME_SERIES = {
    "a.nii": lambda path, scan: as_nifti(path, np.stack([scan, scan])),
    "a.nrrd": as_nrrd("czyx", "time"),
    "stacks.tif": lambda path, scan: tifffile.imwrite(
        path, scan, imagej=True, metadata={"axes": "TZYX"}
    ),
    "planes.ome.tif": lambda path, scan: tifffile.imwrite(path, scan[0], metadata={"axes": "TYX"}),
    "a.h5": lambda path, scan: as_ilastik(path, scan, "tzyx"),
    "a.zarr": lambda path, scan: as_ome_zarr(path, scan[:, None]),
}


@pytest.mark.parametrize("name", TIME_SERIES)
def test_a_time_axis_is_refused(tmp_path, scan, name):
    TIME_SERIES[name](tmp_path / name, scan)
    with pytest.raises(dwsc.InputError, match=f"{name} has a time axis"):
        as_scan(tmp_path / name)


@pytest.mark.parametrize("depth", [1, 6])
@pytest.mark.parametrize(("names", "dtype"), [(RGB, "uint8"), (STAINS, "uint16"), (RGB, "int16")])
@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "tif", "ome.tif", "zarr"])
def test_channels_read_back_and_are_known_again(
    tmp_path, scan, oblique, ending, names, dtype, depth
):
    values = scan[:, :depth].astype(dtype)
    volume = volume_in_memory(values, replace(oblique, shape=values.shape[1:]))
    volume = replace(volume, layout=replace(volume.layout, stack={"c": list(names)}))
    dwsc.write_volume(volume, path := tmp_path / f"a.{ending}")
    back = as_scan(path)
    np.testing.assert_array_equal(back.read(back.box), values, strict=True)
    np.testing.assert_allclose(back.grid.affine, oblique.affine, atol=1e-5)
    assert back.layout.channels == names
    assert dwsc.write_volume(volume, path).blocks_computed == 0


def test_other_programs_find_the_channels(tmp_path, scan):
    array = dwsc.open_volume(scan, 2).assign_coords(c=list(STAINS))
    for ending in ("nii", "nrrd", "tif", "ome.tif", "zarr"):
        dwsc.write_volume(array, tmp_path / f"a.{ending}")
    np.testing.assert_array_equal(nibabel.load(tmp_path / "a.nii").dataobj, scan.T)
    vectors = SimpleITK.GetArrayFromImage(SimpleITK.ReadImage(tmp_path / "a.nrrd"))
    np.testing.assert_array_equal(vectors, arranged(scan, "zyxc"))
    for name in ("a.tif", "a.ome.tif"):
        with tifffile.TiffFile(tmp_path / name) as file:
            np.testing.assert_array_equal(file.asarray(), arranged(scan, file.series[0].axes))
    assert 'Name="GFP"' in tifffile.tiffcomment(tmp_path / "a.ome.tif")
    omero = Image.from_zarr(zarr.open_group(tmp_path / "a.zarr")).ome_attributes.omero
    assert tuple(channel["label"] for channel in omero["channels"]) == STAINS


def test_an_array_file_may_hold_a_plane_with_channels(tmp_path, scan):
    np.save(tmp_path / "a.npy", scan[:, :1])
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.npy"), scan[:, :1], strict=True)


def test_a_picture_in_a_file_without_axes_has_its_colours_last(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (40, 50, 3), np.uint8)
    np.save(tmp_path / "a.npy", picture)
    array = dwsc.open_volume(tmp_path / "a.npy")
    np.testing.assert_array_equal(array.squeeze("z").transpose(..., "c"), picture)


def test_alpha_is_no_channel_of_a_scan_unless_it_holds_a_stain(tmp_path):
    picture = np.random.default_rng(0).integers(0, 256, (40, 50, 4), np.uint8)
    tifffile.imwrite(tmp_path / "stains.tif", picture, photometric="rgb")
    assert len(as_scan(tmp_path / "stains.tif").layout.channels) == 4
    picture[3:, :, 3] = 255
    tifffile.imwrite(tmp_path / "opaque.tif", picture, photometric="rgb")
    scan = as_scan(tmp_path / "opaque.tif")
    np.testing.assert_array_equal(scan.read(scan.box)[:, 0], np.moveaxis(picture, -1, 0)[:3])
    assert scan.layout.channels == RGB


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "tif", "ome.tif", "zarr"])
@pytest.mark.parametrize("shape", [(3, 4, 6, 8), (40, 1, 6, 8), (1, 4, 6, 8)])
def test_probabilities_read_back_with_their_classes(tmp_path, ending, shape):
    values = np.random.default_rng(0).random(shape, np.float32)
    names = [f"tissue {number}" for number in range(len(values))]
    given = xarray.DataArray(values, {"class": names}, ("class", "z", "y", "x"))
    dwsc.write_volume(given, path := tmp_path / f"a.{ending}")
    back = dwsc.open_volume(path)
    np.testing.assert_array_equal(back, values)
    assert back["class"].values.tolist() == names
