"""Series and studies."""

import pickle
import shutil
import sys
from pathlib import Path

import imagecodecs
import numpy as np
import pydicom
import pytest
from pydicom.encaps import encapsulate
from pydicom.uid import (
    MPEG2MPML,
    DeflatedExplicitVRLittleEndian,
    ExplicitVRBigEndian,
    HTJ2KLossless,
    JPEGBaseline8Bit,
    JPEGExtended12Bit,
    RLELossless,
    RTDoseStorage,
)
from studies import AXIAL, SECRETS, rectangle, slices_in, write_rtstruct, write_series

import dwsc
from dwsc.base.boxes import Box
from dwsc.io.volumes.collections import holds_several, list_scans
from dwsc.io.volumes.formats.dicom.attributes import item
from dwsc.io.volumes.geometry import LPS
from dwsc.io.volumes.opening import as_scan, as_volume, open_pair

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


@pytest.mark.parametrize(
    "heights", [[0, 1, 3, 4, 5, 8], [0, 1, 2, 4.5, 7, 9.5], [0, 1, 2, 3, 8, 13]]
)
def test_uneven_slices_are_interpolated_at_their_true_heights(tmp_path, voxels, heights, caplog):
    write_series(tmp_path, 80 * np.array(heights)[:, None, None] + voxels[0], heights=heights)
    volume = as_volume(tmp_path)
    planes = np.arange(volume.grid.shape[0]) * volume.grid.spacing[0] / 2.5
    assert planes[-1] == pytest.approx(heights[-1])
    np.testing.assert_allclose(
        volume.read(volume.box), 80 * planes[:, None, None] + voxels[0], atol=6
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
    [
        ([0, 1, 2, 0, 1, 2], "fourth axis"),
        ([0, 1, 2, 50, 51, 52], "gap of 120 mm"),
        ([0, 1, 2, 7, 8, 9], "gap of 12.5 mm"),
    ],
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
        dwsc.InputError, match=r"(?s)2 series.*`series`.*Lung 1mm.*Soft tissue"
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
    assert list_scans(study).scans == [study]
    assert list_scans(study / "c").scans == [study / "c"]
    assert not holds_several(study / "a")
    write_series(tmp_path / "1.2.840/CT", voxels, PatientID="another", StudyInstanceUID="1.2")
    for name in ("x.ome.tif", "y.nrrd", ".hidden.nii"):
        dwsc.write_volume(voxels, tmp_path / name)
    (tmp_path / "empty").mkdir()
    names = [scan.name for scan in list_scans(tmp_path).scans]
    assert names == ["1.2.840", "study", "x.ome.tif", "y.nrrd"]


def test_deflated_big_endian_and_headerless_slices_mix(tmp_path, voxels):
    write_series(tmp_path, voxels)
    deflated, big, bare = map(pydicom.dcmread, as_volume(tmp_path).paths[:3])
    deflated.file_meta.TransferSyntaxUID = DeflatedExplicitVRLittleEndian
    deflated.save_as(deflated.filename)
    big.PixelData = big.pixel_array.astype(">u2").tobytes()
    big.file_meta.TransferSyntaxUID = ExplicitVRBigEndian
    pydicom.dcmwrite(big.filename, big)
    bare.preamble = None
    bare.file_meta = pydicom.dataset.FileMetaDataset()
    bare.save_as(bare.filename, implicit_vr=True)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), voxels)


def test_a_compressed_multiframe_file_reads_as_its_slices(tmp_path, voxels):
    write_series(tmp_path / "ct", voxels, TILTED)
    slices = as_volume(tmp_path / "ct")
    image = pydicom.dcmread(slices.paths[0])
    order = [3, 0, 5, 1, 2, 4]
    places = [
        item(ImagePositionPatient=pydicom.dcmread(slices.paths[z]).ImagePositionPatient)
        for z in order
    ]
    image.PerFrameFunctionalGroupsSequence = [
        item(PlanePositionSequence=[place]) for place in places
    ]
    image.NumberOfFrames = len(order)
    image.PixelData = (voxels[order] + 1024).astype("<u2").tobytes()
    image.compress(RLELossless)
    image.save_as(tmp_path / "multiframe")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / "multiframe"), voxels)
    np.testing.assert_allclose(as_volume(tmp_path / "multiframe").grid.affine, slices.grid.affine)


def compress(image, syntax, frame):
    image.add_new("PixelData", "OB", encapsulate([bytes(frame)]))
    image.file_meta.TransferSyntaxUID = syntax
    image.save_as(image.filename)


@pytest.mark.parametrize(("kind", "dtype"), [("OW", "<u2"), ("OW", "u1"), ("US", "<u2")])
def test_a_modality_lut_is_applied_and_clips(tmp_path, voxels, kind, dtype):
    entries = np.random.default_rng(0).integers(0, np.iinfo(dtype).max, 2000).astype(dtype)
    table = item(ModalityLUTType="US")
    table.add_new("LUTDescriptor", "US", [len(entries), 500, 8 * entries.itemsize])
    table.add_new("LUTData", kind, entries.tobytes() if kind == "OW" else entries.tolist())
    write_series(tmp_path, voxels, ModalityLUTSequence=[table])
    expected = entries[np.clip(voxels + 1024 - 500, 0, 1999)]
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), expected)


@pytest.mark.parametrize("signed", [False, True])
@pytest.mark.parametrize("syntax", [JPEGExtended12Bit, HTJ2KLossless])
def test_imagecodecs_decodes_what_pydicom_cannot(tmp_path, voxels, syntax, signed, monkeypatch):
    write_series(tmp_path, voxels)
    expected = voxels - 1100 if signed else voxels
    for image, stored in zip(slices_in(tmp_path), expected + 1024, strict=True):
        image.PixelRepresentation = int(signed)
        if syntax == JPEGExtended12Bit:
            frame = imagecodecs.jpeg8_encode(stored.view("u2") % 4096, 100, bitspersample=12)
        else:
            stored = stored if signed else stored.view("u2")
            frame = imagecodecs.jpeg2k_encode(stored, codecformat="j2k", bitspersample=12)
        compress(image, syntax, frame)
    # A lossy codec may carry a value near 0 across the wrap of two's complement.
    clear = np.abs(expected + 1024) > 3
    np.testing.assert_allclose(dwsc.open_volume(tmp_path).values[clear], expected[clear], atol=3)
    monkeypatch.setitem(sys.modules, "imagecodecs", None)
    with pytest.raises(dwsc.InputError, match=r"imagecodecs.*pip install 'dwsc\["):
        dwsc.open_volume(tmp_path)


def test_an_unknown_codec_is_named_and_not_called_damage(tmp_path, voxels):
    write_series(tmp_path, voxels[:1])
    compress(slices_in(tmp_path)[0], MPEG2MPML, bytes(8))
    with pytest.raises(dwsc.InputError, match=r"MPEG2.*cannot decode"):
        dwsc.open_volume(tmp_path)


@pytest.mark.parametrize("content", [b"", bytes(60), bytes(900)], ids=len)
def test_a_blank_file_among_the_slices_is_named(tmp_path, voxels, content):
    write_series(tmp_path, voxels)
    (tmp_path / "DONE").touch()
    last = as_volume(tmp_path).paths[-1]
    last.write_bytes(content)
    with pytest.raises(dwsc.InputError, match=last.name):
        dwsc.open_volume(tmp_path)


def test_what_is_interpolated_or_left_out_is_told_at_every_opening(tmp_path, voxels, caplog):
    write_series(tmp_path, voxels)
    image = slices_in(tmp_path)[2]
    del image.ImagePositionPatient
    image.save_as(image.filename)
    for _ in range(2):
        caplog.clear()
        assert dwsc.open_volume(tmp_path).shape == voxels.shape
        interpolated, left_out = caplog.messages
        assert "interpolated" in interpolated
        assert Path(image.filename).name in left_out


@pytest.mark.parametrize("compressed", [False, True])
def test_a_slice_that_is_replaced_under_an_open_volume_is_refused(tmp_path, voxels, compressed):
    write_series(tmp_path, voxels)
    image = slices_in(tmp_path)[3]
    if compressed:
        image.compress(RLELossless)
        image.save_as(image.filename)
    volume = dwsc.open_volume(tmp_path)
    image.SeriesDescription = "sent again"
    image.save_as(image.filename)
    with pytest.raises(dwsc.InputError, match="has changed"):
        volume.load()


def test_frames_without_positions_take_the_given_voxel_size(tmp_path, voxels):
    write_series(tmp_path / "ct", voxels[:1], SliceThickness=9)
    [image] = slices_in(tmp_path / "ct")
    image.NumberOfFrames = len(voxels)
    image.PixelData = (voxels + 1024).astype("<u2").tobytes()
    image.save_as(path := tmp_path / "frames.dcm")
    assert not as_volume(path).grid.measured
    np.testing.assert_array_equal(dwsc.open_volume(path, "5um"), voxels)
    np.testing.assert_allclose(as_volume(path, "5um").grid.spacing, 0.005)
    with pytest.raises(dwsc.InputError, match="positions"):
        dwsc.write_volume(dwsc.open_volume(path, 1) > 0, tmp_path / "a.seg.dcm")
    image.SpacingBetweenSlices = 3
    image.save_as(path)
    np.testing.assert_allclose(as_volume(path).grid.spacing, (3, 0.6, 0.8))


def test_slices_without_positions_follow_their_instance_numbers(tmp_path, voxels):
    write_series(tmp_path, voxels)
    images = slices_in(tmp_path)
    for number, image in enumerate(images, 8):
        del image.ImagePositionPatient
        image.InstanceNumber = number
        image.save_as(image.filename)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), voxels)
    np.testing.assert_array_equal(dwsc.open_volume(images[1].filename), voxels[1:2])
    Path(images[2].filename).unlink()
    with pytest.raises(dwsc.InputError, match="order is unknown"):
        dwsc.open_volume(tmp_path)


def write_colours(folder, voxels, form):
    """Write a series in colour, and give its (c, z, y, x) values."""
    write_series(folder, voxels, SeriesDescription="Fusion")
    palette = np.random.default_rng(0).integers(0, 256, (256, 3), np.uint8)
    indices = voxels.astype(np.uint8)
    for image, plane in zip(slices_in(folder), indices, strict=True):
        colours = palette[plane]
        image.set_pixel_data(colours, "RGB", 8)
        if form == "planar":
            image.PlanarConfiguration = 1
            image.PixelData = np.moveaxis(colours, -1, 0).tobytes()
        elif form == "rle":
            image.compress(RLELossless)
        elif form == "jpeg":
            image.PhotometricInterpretation = "YBR_FULL"
            frame = imagecodecs.jpeg8_encode(colours, 100, subsampling="444")
            compress(image, JPEGBaseline8Bit, frame)
        elif form == "palette":
            image.set_pixel_data(plane, "PALETTE COLOR", 8)
            for name, entries in zip(("Red", "Green", "Blue"), palette.T, strict=True):
                image.add_new(f"{name}PaletteColorLookupTableDescriptor", "US", [256, 0, 8])
                image.add_new(f"{name}PaletteColorLookupTableData", "OW", entries.tobytes())
        image.save_as(image.filename)
    return np.moveaxis(palette[indices], -1, 0)


@pytest.mark.parametrize("form", ["interleaved", "planar", "rle", "jpeg", "palette"])
def test_colours_are_channels(tmp_path, voxels, form):
    expected = write_colours(tmp_path, voxels, form).astype(int)
    scan = pickle.loads(pickle.dumps(as_scan(tmp_path)))
    assert scan.layout.channels == ("red", "green", "blue")
    box = Box((1, 2, 3), (5, 9, 12))
    tolerance = 4 if form == "jpeg" else 0
    np.testing.assert_allclose(scan.read(box), expected[(..., *box.slices)], atol=tolerance)


def test_pictures_beside_a_grey_scan_are_taken_only_when_asked_for(tmp_path, voxels):
    write_colours(tmp_path / "fusion", voxels, "interleaved")
    write_series(tmp_path / "screenshot", voxels[:1], ImagePositionPatient=None)
    write_series(tmp_path / "ct", voxels)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path), voxels)
    assert dwsc.open_volume(tmp_path, series="fus").dims == ("c", "z", "y", "x")


def test_a_series_of_labels_is_never_blended(tmp_path, voxels):
    heights = [0, 1, 3, 4, 5, 8]
    write_series(tmp_path / "ct", voxels, heights=heights)
    write_series(tmp_path / "labels", 8 * (voxels > 0), heights=heights)
    labels = dwsc.open_volume(tmp_path / "labels", reference=tmp_path / "ct")
    np.testing.assert_array_equal(labels, 8 * (voxels[[0, 1, 1, 2, 3, 4, 4, 5, 5]] > 0))
