"""Files written by each format's own library, and damaged ones."""

import gzip
import pickle
import sys
import tempfile

import h5py
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.volumes import decoding
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.opening import as_volume


def with_simpleitk(path, voxels, grid, compress=False):
    image = SimpleITK.GetImageFromArray(voxels)
    image.SetSpacing(grid.spacing[::-1].tolist())
    image.SetOrigin((LPS @ grid.affine[:3, 3]).tolist())
    image.SetDirection((LPS @ grid.directions)[:, ::-1].ravel().tolist())
    SimpleITK.WriteImage(image, path, compress)


def in_hdf5(path, voxels, **options):
    with h5py.File(path, "w") as file:
        file.create_dataset("group/scan", data=voxels, **options)
        file["flat field"] = voxels.ravel()[:4].reshape(2, 2)


def page_by_page(path, voxels):
    for plane in voxels:
        tifffile.imwrite(path, plane, append=True)


def as_slices(path, voxels):
    path.mkdir()
    for number, plane in enumerate(voxels, 7):
        tifffile.imwrite(
            path / f"slice{number}.tif", plane, compression="zlib" if number % 2 else None
        )


BARE = {
    "c.npy": np.save,
    "fortran.npy": lambda path, voxels: np.save(path, np.asfortranarray(voxels.astype(">i2"))),
    "padded.npy": lambda path, voxels: np.save(path, voxels[None, ..., None]),
    "plain.h5": in_hdf5,
    "chunked.h5": lambda path, voxels: in_hdf5(
        path, voxels[..., None], chunks=(2, 4, 4, 1), compression="gzip"
    ),
    "v2.zarr": lambda path, voxels: zarr.create_array(
        path, data=voxels, chunks=(4, 4, 4), zarr_format=2
    ),
    "v3.zarr": lambda path, voxels: zarr.create_array(
        path, data=voxels, chunks=(2, 4, 4), shards=(4, 8, 8)
    ),
    "big-endian.tif": lambda path, voxels: tifffile.imwrite(
        path, voxels, byteorder=">", resolution=(72, 72)
    ),
    "lzw.tif": lambda path, voxels: tifffile.imwrite(
        path, voxels, compression="lzw", predictor=True
    ),
    "tiled.tif": lambda path, voxels: tifffile.imwrite(path, voxels, tile=(16, 16), bigtiff=True),
    "truncated.tif": lambda path, voxels: tifffile.imwrite(
        path, voxels, imagej=True, truncate=True, metadata={"axes": "ZYX"}
    ),
    "appended.tif": page_by_page,
    "slices": as_slices,
    "gzip.nrrd": lambda path, voxels: nrrd.write(str(path), voxels.T.astype(">i2")),
    "text.nrrd": lambda path, voxels: nrrd.write(str(path), voxels.T, {"encoding": "ascii"}),
    "detached.nhdr": lambda path, voxels: nrrd.write(str(path), voxels.T, {"encoding": "bzip2"}),
    "bare.nii": lambda path, voxels: nibabel.save(nibabel.Nifti1Image(voxels.T, None), path),
}


def check_boxes(volume, voxels):
    """As a worker reads it: from a copy, in any pieces."""
    volume, rng = pickle.loads(pickle.dumps(volume)), np.random.default_rng(0)
    boxes = [
        Box.of(np.sort(rng.choice(size + 1, 2, replace=False)) for size in voxels.shape)
        for _ in range(8)
    ]
    for box in [*boxes, volume.box]:
        np.testing.assert_array_equal(volume.read(box), voxels[box.slices], strict=True)


@pytest.fixture(params=["in memory", "on disk"])
def _anywhere(request, monkeypatch):
    if request.param == "on disk":
        monkeypatch.setattr(decoding, "MEMORY_BYTES", 0)
        monkeypatch.setattr(decoding, "_WINDOW_BYTES", 700)


@pytest.mark.usefixtures("_anywhere")
@pytest.mark.parametrize("name", BARE)
def test_a_file_without_spacing_takes_the_given_one(tmp_path, voxels, name):
    BARE[name](tmp_path / name, voxels)
    assert not as_volume(tmp_path / name).grid.measured
    volume = as_volume(tmp_path / name, "3,2,1um")
    np.testing.assert_allclose(volume.grid.spacing, (3e-3, 2e-3, 1e-3))
    check_boxes(volume, voxels)


@pytest.mark.usefixtures("_anywhere")
@pytest.mark.parametrize("compress", [False, True])
@pytest.mark.parametrize("ending", ["nii", "nii.gz", "nrrd", "nhdr", "mha", "mhd"])
def test_an_oblique_file_keeps_its_own_geometry(tmp_path, voxels, oblique, ending, compress):
    with_simpleitk(tmp_path / f"scan.{ending}", voxels, oblique, compress)
    volume = as_volume(tmp_path / f"scan.{ending}", "9mm")
    np.testing.assert_allclose(volume.grid.affine, oblique.affine, atol=1e-5)
    check_boxes(volume, voxels)


@pytest.mark.parametrize(
    ("space", "signs"), [("right-anterior-superior", (1, 1, 1)), ("LAS", (-1, 1, 1))]
)
def test_nrrd_honours_its_space_and_units(tmp_path, voxels, oblique, space, signs):
    placed = 1000 * oblique.affine[:3].T * signs
    header = {
        "space": space,
        "space directions": placed[2::-1],
        "space origin": placed[3],
        "space units": ["um"] * 3,
    }
    nrrd.write(str(tmp_path / "scan.nrrd"), voxels.T, header)
    np.testing.assert_allclose(as_volume(tmp_path / "scan.nrrd").grid.affine, oblique.affine)


def test_microscopy_spacings_become_millimetres(tmp_path, voxels):
    imagej = {"axes": "ZYX", "unit": "\\u00B5m", "spacing": 3}
    tifffile.imwrite(tmp_path / "a.tif", voxels, imagej=True, resolution=(1, 0.5), metadata=imagej)
    ome = {
        "axes": "ZYX",
        "PhysicalSizeX": 1000,
        "PhysicalSizeXUnit": "nm",
        "PhysicalSizeY": 2,
        "PhysicalSizeZ": 3,
    }
    tifffile.imwrite(tmp_path / "a.ome.tif", voxels, metadata=ome)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("scan", data=voxels).attrs["element_size_um"] = (3, 2, 1)
    for name in ("a.tif", "a.ome.tif", "a.h5"):
        np.testing.assert_allclose(as_volume(tmp_path / name).grid.spacing, (3e-3, 2e-3, 1e-3))


def test_one_of_several_hdf5_datasets_is_named_after_the_file(tmp_path, voxels):
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file["raw"], file["results/labels"] = voxels, voxels > 0
    with pytest.raises(dwsc.InputError, match=r"raw, results/labels.*a\.h5/raw"):
        dwsc.open_volume(tmp_path / "a.h5")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.h5/results/labels"), voxels > 0)


@pytest.mark.parametrize(
    "name", ["c.npy", "plain.h5", "v2.zarr", "lzw.tif", "gzip.nrrd", "bare.nii"]
)
def test_a_fourth_axis_is_refused(tmp_path, voxels, name):
    writer = (
        (lambda path, values: zarr.create_array(path, data=values))
        if name == "v2.zarr"
        else BARE[name]
    )
    writer(tmp_path / name, np.stack([voxels] * 2))
    with pytest.raises(dwsc.InputError, match="fourth axis"):
        dwsc.open_volume(tmp_path / name)


def test_a_colour_picture_is_not_taken_for_a_stack(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros((20, 30, 3), np.uint8))
    with pytest.raises(dwsc.InputError, match="colours"):
        dwsc.open_volume(tmp_path / "a.tif")


@pytest.mark.parametrize(
    "name",
    ["c.npy", "plain.h5", "big-endian.tif", "lzw.tif", "truncated.tif", "appended.tif", "bare.nii"],
)
def test_a_file_that_is_cut_short_is_refused_on_opening(tmp_path, voxels, name):
    BARE[name](path := tmp_path / name, voxels)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 2 // 3])
    with pytest.raises(dwsc.InputError, match=f"{name} cannot be read"):
        as_volume(path)


@pytest.mark.parametrize("ending", ["nii.gz", "nrrd", "mha"])
def test_a_stream_that_is_cut_short_is_refused(tmp_path, voxels, oblique, ending):
    with_simpleitk(path := tmp_path / f"scan.{ending}", np.tile(voxels, 9), oblique, compress=True)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(dwsc.InputError, match="cannot be read"):
        dwsc.open_volume(path).compute()


def test_a_header_that_promises_too_much_is_refused_on_opening(tmp_path):
    header = nibabel.Nifti1Header()
    header.set_data_shape((30000,) * 3)
    header["vox_offset"] = 352
    files = {
        "a.nii.gz": gzip.compress(header.binaryblock + bytes(1000)),
        "a.nrrd": b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: gzip\n\n"
        + gzip.compress(b"1"),
        "b.nrrd": b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: text\n\n1 2 3",
        "a.mha": b"NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_UCHAR\nElementDataFile = LOCAL\n123",
    }
    for name, content in files.items():
        (tmp_path / name).write_bytes(content)
        with pytest.raises(dwsc.InputError, match="promises"):
            as_volume(tmp_path / name)
    zarr.create_array(tmp_path / "a.zarr", shape=(2**15,) * 3, chunks=(64,) * 3, dtype="uint8")
    with pytest.raises(dwsc.InputError, match=r"2\^42"):
        dwsc.open_volume(tmp_path / "a.zarr")


def test_a_large_stream_is_unpacked_once_and_leaves_nothing(tmp_path, voxels, oblique, monkeypatch):
    monkeypatch.setattr(decoding, "MEMORY_BYTES", 0)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    with_simpleitk(path := tmp_path / "scan.nii.gz", voxels, oblique)
    volume = as_volume(path)
    dwsc.write_volume(volume, tmp_path / "scan.zarr")
    np.testing.assert_array_equal(volume.read(volume.box), voxels)
    path.unlink()
    assert [entry.name for entry in tmp_path.iterdir()] == ["scan.zarr"]


def test_a_missing_extra_gives_its_install_command(tmp_path, voxels, monkeypatch):
    in_hdf5(tmp_path / "a.h5", voxels)
    monkeypatch.setitem(sys.modules, "h5py", None)
    with pytest.raises(dwsc.InputError, match=r"pip install .dwsc\[hdf5\]"):
        dwsc.open_volume(tmp_path / "a.h5")


def test_a_gap_in_the_numbers_of_slices_is_pointed_out(tmp_path, voxels, caplog):
    as_slices(tmp_path / "stack", voxels)
    as_volume(tmp_path / "stack")
    assert not caplog.text
    (tmp_path / "stack/slice9.tif").unlink()
    as_volume(tmp_path / "stack")
    assert "missing" in caplog.text


def test_a_stream_of_several_members_is_read_and_its_checksum_tested(tmp_path, voxels):
    content = nibabel.Nifti1Image(voxels.T, np.eye(4)).to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:900]) + gzip.compress(content[900:]))
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.nii.gz"), voxels)
    damaged = bytearray(gzip.compress(content + bytes(20_000), 0))
    damaged[1000] ^= 1
    (tmp_path / "b.nii.gz").write_bytes(damaged)
    with pytest.raises(dwsc.InputError, match="cannot be read"):
        dwsc.open_volume(tmp_path / "b.nii.gz").compute()
