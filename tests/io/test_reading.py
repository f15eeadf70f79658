"""Files written by each format's own library, and damaged ones."""

import errno
import gc
import gzip
import os
import pickle
import sys
import tempfile

import h5py
import mrcfile
import nibabel
import nrrd
import numpy as np
import pytest
import SimpleITK
import tifffile
import zarr

import dwsc
from dwsc.base.boxes import Box
from dwsc.base.errors import WorkError
from dwsc.io.volumes.access import changes, decoding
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
    "bare.mrc": mrcfile.write,
    "bare.mrc.gz": lambda path, voxels: mrcfile.write(path, voxels.astype(">i2")),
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
    huge_nrrd = b"NRRD0004\ntype: uchar\ndimension: 3\nsizes: 9000 9000 9000\nencoding: "
    huge_metaimage = b"NDims = 3\nDimSize = 9000 9000 9000\nElementType = MET_UCHAR\n"
    files = {
        "a.nii.gz": gzip.compress(header.binaryblock + bytes(1000)),
        "a.nrrd": huge_nrrd + b"gzip\n\n" + gzip.compress(b"1"),
        "b.nrrd": huge_nrrd + b"text\n\n1 2 3",
        "a.mha": huge_metaimage + b"ElementDataFile = LOCAL\n123",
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


def test_a_stream_of_several_members_is_read_and_its_checksum_tested(tmp_path, voxels):
    content = nibabel.Nifti1Image(voxels.T, np.eye(4)).to_bytes()
    (tmp_path / "a.nii.gz").write_bytes(gzip.compress(content[:900]) + gzip.compress(content[900:]))
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.nii.gz"), voxels)
    damaged = bytearray(gzip.compress(content + bytes(20_000), 0))
    damaged[1000] ^= 1
    (tmp_path / "b.nii.gz").write_bytes(damaged)
    with pytest.raises(dwsc.InputError, match="cannot be read"):
        dwsc.open_volume(tmp_path / "b.nii.gz").compute()


@pytest.fixture
def _none_held(monkeypatch):
    """As on a worker."""
    monkeypatch.setattr(changes, "_MAX_HELD_FILES", 0)


@pytest.mark.skipif(os.name != "posix", reason="files are not held open")
@pytest.mark.parametrize("name", ["bare.nii", "gzip.nrrd", "c.npy", "big-endian.tif"])
def test_an_open_volume_outlives_its_name_but_not_an_edit(tmp_path, voxels, name):
    gc.collect()  # closes the files of earlier tests
    BARE[name](path := tmp_path / name, voxels)
    opened = dwsc.open_volume(path)
    BARE[name](other := tmp_path / f"other.{name}", voxels.astype(np.float32) / 2)
    other.replace(path)
    np.testing.assert_array_equal(opened.values, voxels)
    opened = dwsc.open_volume(path)
    path.write_bytes(path.read_bytes()[:-9])
    with pytest.raises(dwsc.InputError, match="has changed"):
        opened.load()


@pytest.mark.parametrize("name", BARE)
@pytest.mark.usefixtures("_none_held")
def test_a_file_that_is_replaced_while_open_is_refused(tmp_path, voxels, name):
    for folder, values in [("live", voxels), ("next", voxels[::-1].copy())]:
        (tmp_path / folder).mkdir()
        BARE[name](tmp_path / folder / name, values)
    volume = as_volume(tmp_path / "live" / name)
    volume.read(volume.box.along(0, 0, 1))
    (tmp_path / "live").rename(tmp_path / "old")
    with pytest.raises(dwsc.InputError, match="has gone"):
        volume.read(volume.box)
    (tmp_path / "next").rename(tmp_path / "live")
    with pytest.raises(dwsc.InputError, match=f"{name}.* has changed"):
        volume.read(volume.box)


@pytest.mark.usefixtures("_none_held")
def test_new_permissions_are_no_change_but_a_twin_of_equal_size_and_time_is(tmp_path, voxels):
    np.save(path := tmp_path / "a.npy", voxels)
    volume = as_volume(path)
    status = path.stat()
    path.chmod(0o640)
    np.testing.assert_array_equal(volume.read(volume.box), voxels)
    np.save(twin := tmp_path / "b.npy", -voxels)
    os.utime(twin, ns=(status.st_atime_ns, status.st_mtime_ns))
    twin.replace(path)
    with pytest.raises(dwsc.InputError, match="has changed"):
        volume.read(volume.box)


@pytest.mark.parametrize(
    ("fault", "reported_as"),
    [
        (TypeError("unexpected keyword"), WorkError),
        (AttributeError("no attribute"), WorkError),
        (OSError(errno.EMFILE, "Too many open files"), WorkError),
        (PermissionError(errno.EACCES, "Permission denied"), dwsc.InputError),
        (nrrd.errors.NRRDError("Sizes must be positive"), dwsc.InputError),
    ],
)
def test_a_sound_file_is_never_called_damaged(tmp_path, voxels, monkeypatch, fault, reported_as):
    def fail(*arguments):
        raise fault

    BARE["gzip.nrrd"](tmp_path / "a.nrrd", voxels)
    monkeypatch.setattr(nrrd, "read_header", fail)
    with pytest.raises(reported_as, match=r"a\.nrrd") as caught:
        as_volume(tmp_path / "a.nrrd")
    assert caught.value.__cause__ is fault
    assert "copy it again" not in str(caught.value)


@pytest.mark.parametrize(
    ("spelling", "dtype"),
    [
        ("signed char", "i1"),
        ("unsigned char", "u1"),
        ("short int", "i2"),
        ("unsigned short int", "u2"),
        ("signed int", "i4"),
        ("unsigned int", "u4"),
        ("uint32_t", "u4"),
        ("unsigned long long int", "u8"),
        ("float", "f4"),
        ("double", "f8"),
    ],
)
def test_nrrd_types_go_by_their_names_in_c(tmp_path, spelling, dtype):
    values = np.arange(24).reshape(2, 3, 4).astype(dtype)
    header = f"NRRD0004\ntype: {spelling}\ndimension: 3\nsizes: 4 3 2\nendian: big\nencoding: raw"
    (tmp_path / "a.nrrd").write_bytes(f"{header}\n\n".encode() + values.byteswap().tobytes())
    check_boxes(as_volume(tmp_path / "a.nrrd"), values)


def test_a_negative_nrrd_spacing_reverses_its_axis_as_in_itk(tmp_path, voxels):
    nrrd.write(str(path := tmp_path / "a.nrrd"), voxels.T, {"spacings": [0.5, -0.6, 2]})
    image = SimpleITK.ReadImage(path)
    theirs = image.TransformIndexToPhysicalPoint((3, 2, 1))
    np.testing.assert_allclose(LPS @ as_volume(path).grid.affine[:3] @ (1, 2, 3, 1), theirs)


@pytest.mark.parametrize(
    "header",
    [
        {"spacings": [1, 1, 1], "units": ["px"] * 3},
        {"spacings": [1, 1, np.nan]},
        {"space dimension": 3, "space directions": np.eye(3), "space units": ["pixel"] * 3},
    ],
)
def test_nrrd_without_lengths_takes_the_given_ones(tmp_path, voxels, header):
    nrrd.write(str(tmp_path / "a.nrrd"), voxels.T, header)
    np.testing.assert_allclose(as_volume(tmp_path / "a.nrrd", 3).grid.spacing, 3)


def test_metaimage_data_may_be_gzipped_and_in_micrometres(tmp_path, voxels):
    (tmp_path / "a.raw.gz").write_bytes(gzip.compress(voxels.astype("<i2").tobytes()))
    lines = ["NDims = 3", "DimSize = 14 11 6", "ElementType = MET_SHORT", "CompressedData = True"]
    lines += ["ElementSpacing = 1 2 3", "DistanceUnits = um", "ElementDataFile = a.raw.gz"]
    (tmp_path / "a.mhd").write_text("\n".join(lines) + "\n")
    volume = as_volume(tmp_path / "a.mhd")
    check_boxes(volume, voxels)
    np.testing.assert_allclose(volume.grid.spacing, (3e-3, 2e-3, 1e-3))


def test_mrc_follows_its_extended_header_and_order_of_axes(tmp_path, voxels):
    with mrcfile.new(tmp_path / "a.map", voxels) as file:
        file.set_extended_header(np.ones(80, "V1"))
        file.voxel_size = 10, 20, 30
        file.header.mapc, file.header.maps = 3, 1
    volume = as_volume(tmp_path / "a.map")
    check_boxes(volume, voxels)
    np.testing.assert_allclose(volume.grid.spacing, (1e-6, 2e-6, 3e-6))
    assert (volume.grid.axis_codes(), volume.grid.unit) == ("SPL", "angstrom")


@pytest.mark.parametrize(("flags", "value"), [(0, 200), (1, -56)])
def test_imod_says_whether_its_bytes_are_signed(tmp_path, flags, value):
    mrcfile.write(path := tmp_path / "a.rec", np.full((2, 3, 4), -56, np.int8))
    content = bytearray(path.read_bytes())
    content[152:160] = b"IMOD" + flags.to_bytes(4, "little")
    path.write_bytes(content)
    assert dwsc.open_volume(path).max() == value


def test_an_hdf5_filter_that_is_missing_names_its_extra(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "hdf5plugin", None)
    with h5py.File(tmp_path / "a.h5", "w") as file:
        file.create_dataset("scan", (4, 4, 4), "u1", compression=32015, allow_unknown_filter=True)
    with pytest.raises(dwsc.InputError, match=r"hdf5plugin.*dwsc\[hdf5\]"):
        as_volume(tmp_path / "a.h5")
