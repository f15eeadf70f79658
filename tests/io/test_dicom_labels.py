"""RTSTRUCT and SEG."""

import pickle

import highdicom
import numpy as np
import pydicom
import pytest
from matplotlib.path import Path as Polygon
from studies import AXIAL, rectangle, write_rtstruct, write_series

import dwsc
from dwsc.io.volumes.formats.dicom.polygons import outline, rasterise
from dwsc.io.volumes.opening import as_volume
from dwsc.io.volumes.volume import volume_in_memory

FLIPPED = np.diag([0.8, -0.6, -2.5])
SAGITTAL = np.array([[0, 0.8, 0], [0, 0, -0.6], [-2, 0, 0]])
ENDINGS = ["seg.dcm", "rtstruct.dcm"]


def drawn_on(folder, labels):
    scan = dwsc.open_volume(folder)
    return scan.copy(data=labels.read(labels.box)).assign_attrs(
        names=labels.layout.names, colours={2: (250, 20, 20)}
    )


@pytest.mark.parametrize("seed", range(10))
def test_polygons_fill_as_matplotlib_says_and_outlines_are_exact(seed):
    rng = np.random.default_rng(seed)
    corners, centres = rng.uniform(-5, 25, (9, 2)), np.argwhere(np.ones((17, 20)))
    np.testing.assert_array_equal(
        rasterise([corners], (17, 20)).ravel(), Polygon(corners).contains_points(centres)
    )
    mask = rng.random((17, 20)) < rng.uniform(0.2, 0.9)
    np.testing.assert_array_equal(rasterise(outline(mask), mask.shape), mask)


def test_a_ring_keeps_its_hole_and_degenerate_structures_do_no_harm(tmp_path, voxels, orientations):
    uid = write_series(tmp_path / "ct", voxels)
    ring = [
        rectangle(2, (1, 9), (2, 12)),
        rectangle(2, (3, 6), (4, 8)),
        rectangle(40, (1, 9), (2, 12)),
    ]
    structures = {"ring": ring, "line": [rectangle(1, (1, 9), (2, 12))[:2]], "empty": []}
    path = write_rtstruct(tmp_path / "far/from/here/RS.dcm", uid, structures)
    expected = np.zeros(voxels.shape, np.uint8)
    expected[2, 1:9, 2:12], expected[2, 3:6, 4:8] = 1, 0
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=tmp_path / "ct"), expected)
    for store in orientations[::7]:
        stored, grid = store(expected, as_volume(tmp_path / "ct").grid)
        np.testing.assert_array_equal(
            dwsc.open_volume(path, reference=volume_in_memory(stored, grid)), stored
        )
    with pytest.raises(dwsc.InputError, match="--reference"):
        dwsc.open_volume(path)


def test_contours_from_another_scan_are_refused(tmp_path, voxels):
    write_series(tmp_path / "ct", voxels)
    path = write_rtstruct(
        tmp_path / "RS.dcm", "1.2.3", {"box": [rectangle(1, (2, 5), (3, 9))]}, space="1.2.4"
    )
    with pytest.raises(dwsc.InputError, match="another scan"):
        dwsc.open_volume(path, reference=tmp_path / "ct")


@pytest.mark.parametrize("steps", [AXIAL, FLIPPED, SAGITTAL])
@pytest.mark.parametrize("ending", ENDINGS)
def test_written_labels_read_back_and_refer_to_their_series(
    tmp_path, voxels, labels, ending, steps
):
    uid = write_series(tmp_path / "ct", voxels, steps)
    mask = drawn_on(tmp_path / "ct", labels)
    dwsc.write_volume(mask, path := tmp_path / ending)
    for back in (dwsc.open_volume(path), dwsc.open_volume(path, reference=tmp_path / "ct")):
        np.testing.assert_array_equal(back, mask)
        assert back.attrs["names"] == labels.layout.names
        np.testing.assert_allclose(back.attrs["colours"][2], (250, 20, 20), atol=1)
    copy = pickle.loads(pickle.dumps(as_volume(path)))
    np.testing.assert_array_equal(copy.read(copy.box), mask)
    dataset = pydicom.dcmread(path)
    assert uid in [
        element.value for element in dataset.iterall() if element.keyword == "SeriesInstanceUID"
    ]
    assert dataset.PatientID == "MRN8675309"
    assert dwsc.write_volume(mask, path).blocks_computed == 0
    dataset.SeriesDescription = "approved"
    dataset.save_as(path)
    with pytest.raises(dwsc.InputError, match="has changed"):
        dwsc.write_volume(mask, path)
    dataset.remove_private_tags()
    dataset.save_as(path)
    np.testing.assert_array_equal(dwsc.open_volume(path, reference=tmp_path / "ct") > 0, mask > 0)


@pytest.mark.parametrize("steps", [AXIAL, FLIPPED, SAGITTAL])
def test_highdicom_lays_our_seg_on_its_source_images(tmp_path, voxels, labels, steps):
    write_series(tmp_path / "ct", voxels, steps)
    dwsc.write_volume(mask := drawn_on(tmp_path / "ct", labels), tmp_path / "a.seg.dcm")
    images = [pydicom.dcmread(path) for path in as_volume(tmp_path / "ct").paths]
    seg, expected = highdicom.seg.segread(tmp_path / "a.seg.dcm"), np.searchsorted([0, 2, 7], mask)
    by_source = seg.get_pixels_by_source_instance(
        [image.SOPInstanceUID for image in images], combine_segments=True
    )
    np.testing.assert_array_equal(by_source, expected)
    scan = highdicom.get_volume_from_series(images)
    in_space = seg.get_volume(combine_segments=True).match_geometry(scan).array
    np.testing.assert_array_equal(
        np.sort(scan.array[in_space == 2]), np.sort(voxels[expected == 2])
    )


@pytest.mark.parametrize("kind", ["BINARY", "FRACTIONAL", "LABELMAP"])
def test_a_seg_in_another_orientation_than_its_series_is_not_mirrored(
    tmp_path, voxels, labels, kind
):
    from dwsc.io.volumes.formats.dicom.seg import _segment

    write_series(tmp_path / "ct", voxels, FLIPPED)
    images = [pydicom.dcmread(path) for path in as_volume(tmp_path / "ct").paths]
    for image in images:
        image.update(
            dict.fromkeys(("PatientSex", "StudyID", "StudyTime", "AccessionNumber"), "")
            | {"SliceThickness": 2.5}
        )
    scan = highdicom.get_volume_from_series(images)
    bright = scan.with_array(
        ((scan.array > 500) & (np.arange(6) % 3 != 1)[:, None, None]).astype(np.uint8)
    )
    turned = bright.flip_spatial([0, 1]).swap_spatial_axes(1, 2).flip_spatial(0)
    uids = {
        "series_instance_uid": "1.2",
        "sop_instance_uid": "1.3",
        "series_number": 1,
        "instance_number": 1,
    }
    maker = dict.fromkeys(
        ["manufacturer", "manufacturer_model_name", "software_versions", "device_serial_number"],
        "x",
    )
    highdicom.seg.Segmentation(
        images, turned, kind, [_segment(1, "bright", (1, 2, 3))], **uids, **maker
    ).save_as(tmp_path / "s")
    mask = dwsc.open_volume(tmp_path / "s", reference=tmp_path / "ct").values
    np.testing.assert_array_equal(mask, (voxels > 500) & (np.arange(6) % 3 != 1)[:, None, None])


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_of_uneven_slices_have_no_gaps(tmp_path, voxels, ending):
    write_series(tmp_path / "ct", voxels, heights=[0, 1, 3, 4, 5, 8])
    scan = dwsc.open_volume(tmp_path / "ct")
    mask = scan.copy(data=np.zeros(scan.shape, np.uint8))
    mask[1:7, 2:6, 3:9] = 1
    dwsc.write_volume(mask, tmp_path / ending)
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / ending, reference=scan), mask)


@pytest.mark.parametrize("ending", ENDINGS)
def test_empty_labels_convert_with_a_reference(run, tmp_path, voxels, ending):
    write_series(tmp_path / "ct", voxels)
    np.save(tmp_path / "labels.npy", np.zeros_like(voxels))
    run("ingest", tmp_path / "labels.npy", tmp_path / ending, "--reference", tmp_path / "ct")
    np.testing.assert_array_equal(dwsc.open_volume(tmp_path / ending), np.zeros_like(voxels))


@pytest.mark.parametrize("ending", ENDINGS)
def test_labels_that_are_cut_short_are_refused(tmp_path, voxels, labels, ending):
    write_series(tmp_path / "ct", voxels)
    dwsc.write_volume(drawn_on(tmp_path / "ct", labels), path := tmp_path / ending)
    content = path.read_bytes()
    for share in (0.3, 0.6, 0.9):
        path.write_bytes(content[: int(share * len(content))])
        with pytest.raises(dwsc.InputError, match="cannot be read"):
            dwsc.open_volume(path, reference=tmp_path / "ct")
