"""Series and studies."""

import pickle
import shutil

import numpy as np
import pydicom
import pytest
from pydicom.uid import (
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    RLELossless,
    RTDoseStorage,
)
from studies import AXIAL, SECRETS, rectangle, write_rtstruct, write_series

import dwsc
from dwsc.io.volumes.collections import holds_several, volumes_in
from dwsc.io.volumes.formats.dicom.writing import item
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.opening import as_volume, open_pair

TILTED = np.array([[0.8, 0, 0], [0, 0.57, -0.19], [0, 0, 2.5]])


@pytest.fixture
def study(tmp_path, voxels):
    """Two scans, a scout, a dose, bolus tracking, a note, and contours on the second scan."""
    folder = tmp_path / "study"
    write_series(folder / "a/b", voxels, SeriesDescription="Lung 1mm Quillfeather", SeriesNumber=2)
    uid = write_series(
        folder / "c", voxels[:4] + 1, SeriesDescription="Soft tissue", SeriesNumber=3
    )
    write_series(folder / "d", voxels[:2], ImageType=["ORIGINAL", "PRIMARY", "LOCALIZER"])
    write_series(folder / "e", voxels, kind=RTDoseStorage, Modality="RTDOSE")
    write_series(folder / "f", voxels, heights=[2] * 6, SeriesDescription="Bolus tracking")
    write_rtstruct(folder / "RS", uid, {"box": [rectangle(1, (2, 5), (3, 9))]})
    (folder / "notes.txt").write_text("arms up")
    return folder


@pytest.mark.parametrize(
    "steps", [AXIAL, TILTED, np.array([[0, 0.8, 0], [0, 0, -0.6], [-2, 0, 0]])]
)
def test_each_voxel_lies_where_its_header_says(tmp_path, voxels, steps):
    write_series(tmp_path, voxels, steps, origin=(4, 5, 6))
    volume = pickle.loads(pickle.dumps(as_volume(tmp_path)))
    np.testing.assert_array_equal(volume.read(volume.box), voxels, strict=True)
    np.testing.assert_allclose(
        LPS @ volume.grid.affine[:3], np.c_[steps[::-1].T, (4, 5, 6)], atol=1e-6
    )


@pytest.mark.parametrize("heights", [[0, 1, 3, 4, 5, 8], [0, 1, 2, 4.5, 7, 9.5]])
def test_uneven_slices_are_interpolated_at_their_true_heights(tmp_path, voxels, heights, caplog):
    write_series(tmp_path, 100 * np.array(heights)[:, None, None] + voxels[0], heights=heights)
    volume = as_volume(tmp_path)
    planes = np.arange(volume.grid.shape[0]) * volume.grid.spacing[0] / 2.5
    assert planes[-1] == pytest.approx(heights[-1])
    np.testing.assert_allclose(
        volume.read(volume.box), 100 * planes[:, None, None] + voxels[0], atol=6
    )
    assert "unevenly" in caplog.text


def test_rounded_positions_are_even(tmp_path, voxels):
    write_series(
        tmp_path, voxels, np.diag([1, 1, 1]), heights=np.round(0.625 * np.arange(6), 1).tolist()
    )
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), voxels)


def test_each_slice_has_its_own_rescale_and_syntax(tmp_path, voxels):
    write_series(tmp_path, voxels)
    image = pydicom.dcmread(path := as_volume(tmp_path).paths[2])
    image.RescaleSlope = 0.5
    image.compress(RLELossless)
    image.save_as(path)
    expected = voxels.astype(np.float32)
    expected[2] = (voxels[2] + 1024) / 2 - 1024
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), expected)


@pytest.mark.parametrize(
    ("heights", "cause"),
    [([0, 1, 2, 0, 1, 2], "fourth axis"), ([0, 1, 2, 50, 51, 52], "gap of 120 mm")],
)
def test_a_series_that_is_no_single_stack_is_refused(tmp_path, voxels, heights, cause):
    write_series(tmp_path, voxels, heights=heights)
    with pytest.raises(dwsc.InputError, match=cause):
        dwsc.open_volume(tmp_path)


@pytest.mark.parametrize("kept", [140, 420, 700, -10])
def test_a_slice_that_is_cut_short_is_named(tmp_path, voxels, kept):
    write_series(tmp_path, voxels)
    path = as_volume(tmp_path).paths[-1]
    path.write_bytes(path.read_bytes()[:kept])
    with pytest.raises(dwsc.InputError, match=path.name):
        dwsc.open_volume(tmp_path)


def test_copies_count_once_and_a_new_slice_changes_the_identity(tmp_path, voxels):
    write_series(tmp_path / "scan", voxels)
    whole = as_volume(tmp_path / "scan")
    shutil.copytree(tmp_path / "scan", tmp_path / "copy")
    assert as_volume(tmp_path).grid.shape == voxels.shape
    whole.paths[-1].unlink()
    assert len(whole.paths) == len(voxels)
    assert as_volume(tmp_path / "scan").identity != whole.identity


def test_two_scans_are_listed_without_the_patient(study):
    with pytest.raises(
        dwsc.InputError, match=r"(?s)2 series.*--series.*Lung 1mm.*Soft tissue"
    ) as refusal:
        dwsc.open_volume(study)
    assert not any(secret in str(refusal.value) for secret in SECRETS)
    with pytest.raises(dwsc.InputError, match="no series that match"):
        dwsc.open_volume(study, series="bone")


def test_a_rule_or_an_rtstruct_picks_the_series(study, voxels):
    for rule in ("SOFT", "s*e", "3", as_volume(study / "c").series.uid):
        np.testing.assert_array_equal(dwsc.open_volume(study, series=rule), voxels[:4] + 1)
    for labels in (study, study / "RS"):
        scan, drawn = open_pair(study, labels)
        assert scan.grid.shape == drawn.grid.shape == (4, 11, 14)
    assert dwsc.open_volume(study / "RS").sum() == 18


def test_a_folder_is_one_volume_or_holds_many(study, tmp_path, voxels):
    assert volumes_in(study) == volumes_in(study / "c") == {}
    assert not holds_several(study / "a")
    write_series(tmp_path / "1.2.840/CT", voxels, PatientID="another", StudyInstanceUID="1.2")
    for name in ("x.ome.tif", "y.nrrd", ".hidden.nii"):
        dwsc.write_volume(voxels, tmp_path / name)
    (tmp_path / "empty").mkdir()
    assert list(volumes_in(tmp_path)) == ["1.2.840", "study", "x", "y"]


def test_deflated_big_endian_and_headerless_slices_mix(tmp_path, voxels):
    write_series(tmp_path, voxels)
    deflated, big, bare = map(pydicom.dcmread, as_volume(tmp_path).paths[:3])
    deflated.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    deflated.save_as(deflated.filename)
    big.PixelData, big.file_meta.TransferSyntaxUID = (
        big.pixel_array.astype(">u2").tobytes(),
        ExplicitVRBigEndian,
    )
    pydicom.dcmwrite(big.filename, big)
    bare.preamble, bare.file_meta = None, pydicom.dataset.FileMetaDataset()
    bare.save_as(bare.filename, implicit_vr=True)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), voxels)


def test_a_compressed_multiframe_file_reads_as_its_slices(tmp_path, voxels):
    write_series(tmp_path / "ct", voxels, TILTED)
    slices = as_volume(tmp_path / "ct")
    image, order = pydicom.dcmread(slices.paths[0]), [3, 0, 5, 1, 2, 4]
    places = [
        item(ImagePositionPatient=pydicom.dcmread(slices.paths[z]).ImagePositionPatient)
        for z in order
    ]
    image.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[place]) for place in places
    ]
    image.NumberOfFrames, image.PixelData = (
        len(order),
        (voxels[order] + 1024).astype("<u2").tobytes(),
    )
    image.compress(RLELossless)
    image.save_as(tmp_path / "multiframe")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "multiframe"), voxels)
    np.testing.assert_allclose(as_volume(tmp_path / "multiframe").grid.affine, slices.grid.affine)
