"""A result lies on its NIfTI scan in nibabel and in ITK, which read the header differently."""

import nibabel
import numpy as np
import pytest
import SimpleITK
from nibabel.affines import from_matvec
from scipy.spatial.transform import Rotation

import dwsc
from dwsc.io.volumes.geometry import LPS, Grid
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory

ZOOMS = (0.7, 0.8, 2.5)
QFORM = from_matvec(Rotation.from_rotvec((0.2, 0.1, -0.4)).as_matrix() * ZOOMS, (5, -9, 30))
SFORM = from_matvec(np.diag([-1, 1, 1]) * ZOOMS, (90, -126, -72))


def corners_in_itk(path):
    image = SimpleITK.ReadImage(path)
    return [image.TransformIndexToPhysicalPoint(at) for at in np.ndindex(2, 2, 2)]


def write_scan(path, voxels, qform_code, sform_code, unit="mm"):
    image = nibabel.Nifti1Image(voxels.T, None)
    image.header.set_qform(QFORM, qform_code)
    image.header.set_sform(SFORM, sform_code)
    image.header.set_xyzt_units(unit)
    nibabel.save(image, path)


@pytest.mark.parametrize("unit", ["mm", "micron"])
@pytest.mark.parametrize("codes", [(0, 0), (1, 0), (0, 2), (1, 1), (1, 2), (2, 4)])
@pytest.mark.parametrize("by_way_of", ["nii.gz", "zarr", "tif", "nrrd"])
def test_a_copy_lies_on_its_scan(tmp_path, voxels, codes, unit, by_way_of):
    write_scan(scan := tmp_path / "scan.nii", voxels, *codes, unit)
    dwsc.write_volume(scan, between := tmp_path / f"between.{by_way_of}")
    dwsc.write_volume(between, result := tmp_path / "result.nii")
    given, written = nibabel.load(scan), nibabel.load(result)
    assert (written.header["qform_code"], written.header["sform_code"]) == codes
    assert written.header.get_xyzt_units()[0] == unit
    np.testing.assert_allclose(written.affine, given.affine, atol=1e-4)
    tolerance = 1e-4 if unit == "mm" else 1e-7
    for path in [result, between] if by_way_of == "nrrd" else [result]:
        np.testing.assert_allclose(corners_in_itk(path), corners_in_itk(scan), atol=tolerance)


@pytest.mark.parametrize("codes", [(0, 0), (1, 4)])
def test_a_part_of_a_scan_keeps_its_place(tmp_path, voxels, codes):
    write_scan(scan := tmp_path / "scan.nii", voxels, *codes)
    dwsc.write_volume(dwsc.open_volume(scan)[2:], result := tmp_path / "part.nii")
    theirs = nibabel.load(scan).slicer[..., 2:]
    np.testing.assert_allclose(nibabel.load(result).affine, theirs.affine, atol=1e-4)
    start = SimpleITK.ReadImage(scan).TransformIndexToPhysicalPoint((0, 0, 2))
    np.testing.assert_allclose(SimpleITK.ReadImage(result).GetOrigin(), start, atol=1e-4)


def test_a_sheared_grid_is_exact_in_nibabel_and_keeps_its_planes_in_itk(tmp_path, voxels):
    axes = np.array([[0, 0, -1], [0, -0.9, 0], [2, -0.3, 0]])
    grid = Grid.from_axes(voxels.shape, axes, (1, 2, 3))
    dwsc.write_volume(volume_in_memory(voxels, grid), path := tmp_path / "a.nii")
    image = nibabel.load(path)
    np.testing.assert_allclose(image.affine[:, [2, 1, 0, 3]], grid.affine, atol=1e-6)
    np.testing.assert_array_equal(image.dataobj, voxels.T)
    corner = SimpleITK.ReadImage(path).TransformIndexToPhysicalPoint((13, 10, 0))
    np.testing.assert_allclose(LPS @ corner, grid.affine[:3] @ (0, 10, 13, 1), atol=1e-4)
    dwsc.write_volume(path, tmp_path / "a.nrrd")
    np.testing.assert_allclose(corners_in_itk(tmp_path / "a.nrrd"), corners_in_itk(path), atol=1e-4)


def test_an_offset_of_zero_means_the_end_of_the_header(tmp_path, voxels):
    content = bytearray(nibabel.Nifti1Image(voxels.T, np.eye(4)).to_bytes())
    content[108:112] = bytes(4)
    (tmp_path / "a.nii").write_bytes(content)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "a.nii"), voxels)


@pytest.mark.parametrize(
    ("sidecar", "names"),
    [
        ('{"1": "liver", "Site": "Köln"}'.encode("latin-1"), {1: "liver"}),
        ('{"1": "Niere, größer"}'.encode("utf-8-sig"), {1: "Niere, größer"}),
        (b'{"EchoTime": 3,}', {}),
        (b"[]", {}),
    ],
)
def test_no_sidecar_keeps_its_volume_from_being_read(tmp_path, voxels, sidecar, names):
    write_scan(tmp_path / "a.nii", voxels, 1, 1)
    (tmp_path / "a.json").write_bytes(sidecar)
    assert as_volume(tmp_path / "a.nii").layout.names == names


FLIPPED = SFORM @ from_matvec(np.diag([-1, 1, 1]), (13, 0, 0))
SHIFTED = SFORM @ from_matvec(np.eye(3), (1, -1, 0))


@pytest.fixture(params=[QFORM, FLIPPED, SHIFTED], ids=["rotated", "flipped", "shifted"])
def twofold(request, tmp_path, voxels):
    """A scan whose qform is unlike its sform."""
    image = nibabel.Nifti1Image(np.abs(voxels.T) % 3, SFORM)
    image.header.set_qform(request.param, "scanner")
    nibabel.save(image, tmp_path / "scan.nii")
    return tmp_path / "scan.nii"


@pytest.mark.parametrize("name", ["itk.nii.gz", "itk.nrrd", "itk.mha", "nibabel.nii"])
@pytest.mark.parametrize("part", [np.s_[:, :, :], np.s_[2:9, 3:8, 1:5]], ids=["whole", "crop"])
def test_labels_follow_the_transform_that_their_program_read(tmp_path, twofold, name, part):
    image = nibabel.load(twofold)
    path = tmp_path / name
    if name.startswith("itk"):
        drawn = SimpleITK.ReadImage(twofold)[part]
        for key in drawn.GetMetaDataKeys():
            drawn.EraseMetaData(key)
        SimpleITK.WriteImage(drawn, path)
    else:
        nibabel.save(nibabel.Nifti1Image(image.dataobj[part], image.slicer[part].affine), path)
    expected = np.zeros(image.shape)
    expected[part] = image.dataobj[part]
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=twofold), expected.T)
    np.testing.assert_array_equal(dwsc.open_volume(twofold, reference=path), expected[part].T)
    np.testing.assert_array_equal(dwsc.open_volume([twofold, path])[1].fillna(0), expected.T)
    for row in dwsc.score(path, twofold)["classes"]:
        shared = row["predicted_voxels"]
        assert row["dice"] == pytest.approx(2 * shared / (shared + row["true_voxels"]))


def test_a_channel_that_its_sform_registers_is_not_put_back(tmp_path, voxels):
    for name, sform in {"first.nii": SFORM, "moved.nii": SHIFTED}.items():
        image = nibabel.Nifti1Image(voxels.T, sform)
        image.header.set_qform(SFORM, "scanner")
        nibabel.save(image, tmp_path / name)
    joined = dwsc.open_volume([tmp_path / "first.nii", tmp_path / "moved.nii"])
    np.testing.assert_array_equal(joined[1, :, :-1, 1:], voxels[:, 1:, :-1])


def test_an_image_in_memory_does_not_lose_its_geometry_in_silence(twofold):
    for image in (nibabel.load(twofold), SimpleITK.ReadImage(twofold)):
        with pytest.raises(dwsc.InputError, match="path of its file"):
            dwsc.open_volume(image)


@pytest.mark.parametrize(("given", "differs"), [("2.5,0.8,0.7", False), ("5um", True)])
def test_a_voxel_size_that_is_not_used_gets_a_warning(twofold, caplog, given, differs):
    np.testing.assert_allclose(as_volume(twofold, given).grid.spacing, ZOOMS[::-1])
    assert ("another spacing" in caplog.text) == differs
