"""A scan unlike the training scans gets the right labels, or is refused with the cause."""

import json
import re
from dataclasses import replace

import numpy as np
import pytest

import dwsc
from dwsc.io.volumes.opening import as_volume
from dwsc.jobs.segment import Segment
from dwsc.segmentation.grey_scales import (
    AS_STORED,
    HOUNSFIELD,
    MATCHED,
    GreyScale,
    choose_mapping,
)
from dwsc.segmentation.intensities import summarise

OTHER_UNITS = {
    "no intercept": lambda hu: hu + 1024,
    "the intercept twice": lambda hu: hu - 1024,
    "a tenth": lambda hu: hu / 10,
    "a quarter": lambda hu: hu / 4,
    "inverted": lambda hu: -hu,
    "twice": lambda hu: hu * 2,
    "ten times": lambda hu: hu * 10.0,
    "from 0 to 1": lambda hu: (hu + 1000) / 2000,
    "a window in 8 bits": lambda hu: ((hu + 160) * 255.0 / 400).clip(0, 255),
    "a window": lambda hu: hu.clip(-160, 240),
}


def unsigned(scan):
    return (scan + 1024).clip(0).astype("u2")


def summary_of(voxels):
    return summarise(as_volume(np.asarray(voxels)))


def dice(model, scan, truth):
    return dwsc.score(model.predict(scan).values, truth.values)["mean_dice"]


@pytest.mark.parametrize("change", OTHER_UNITS.values(), ids=OTHER_UNITS)
def test_a_scan_in_other_units_is_refused(segmenter, phantom, change, caplog):
    with pytest.raises(dwsc.InputError, match="any_intensity"):
        segmenter.predict(change(phantom[0]))
    segmenter.predict(change(phantom[0]), any_intensity=True, clean=False)
    assert "may be wrong" in caplog.text


def test_real_cts_pass_for_each_other_but_not_in_other_units(data):
    names = ["abdomen", "liver-slab", "head-neck/test/207", "sarcoma/STS_001"]
    scans = [dwsc.open_volume(data / "volumes" / name / "image.nii.gz").values for name in names]
    scans = [scan[0] if scan.ndim == 4 else scan.astype("f4") for scan in scans]
    padded = np.pad(scans[0], [(0, 0), (20, 20), (20, 20)], constant_values=-3024)
    metal = scans[0].copy()
    metal[40:70, 40:70, 40:70] = 3071
    genuine = list(map(summary_of, [*scans, padded, metal, scans[0][40:80, 30:70, 30:90]]))
    changed = {
        (name, fault): summary_of(change(scan))
        for name, scan in zip(names, scans, strict=True)
        for fault, change in OTHER_UNITS.items()
    }
    for trained in genuine[:4]:
        assert choose_mapping([trained], "auto") == AS_STORED
        scale = GreyScale.fit([trained], AS_STORED)
        assert list(map(scale.mismatch, genuine)) == [None] * len(genuine)
        assert [case for case, summary in changed.items() if not scale.mismatch(summary)] == []
    for scan in scans:
        assert choose_mapping([summary_of(unsigned(scan))], "auto") == HOUNSFIELD


def test_only_a_ct_is_taken_as_calibrated(phantom):
    rng = np.random.default_rng(0)
    ct = summary_of(phantom[0])
    assert choose_mapping([ct, ct], "auto") == AS_STORED
    assert choose_mapping([ct, summary_of(unsigned(phantom[0]))], "auto") == HOUNSFIELD
    shape = 20, 20, 20
    camera_offset = rng.normal(1000, 30, shape)
    for other in (rng.gamma(3, 300, shape), rng.normal(0, 300, shape), camera_offset):
        assert choose_mapping([summary_of(other)], "auto") == MATCHED


def test_a_model_of_unsigned_ct_takes_metal_and_hounsfield_units(phantom):
    scan, truth = phantom
    model = dwsc.Segmenter(preset="quick").fit([(unsigned(scan), truth)])
    with_metal = unsigned(scan)
    with_metal[5:40, 52:60, 20:40] = np.random.default_rng(0).integers(3000, 4096, (35, 8, 20))
    for changed in (with_metal, scan, unsigned(scan) / 4):
        assert dice(model, changed, truth) > 0.85


def test_saturated_voxels_do_not_set_a_scans_range():
    scan = np.random.default_rng(0).gamma(9, 10, (40, 40, 40))
    scale = GreyScale.fit([summary_of(scan)], MATCHED)
    glaring = scan.copy()
    glaring[:4] = 4095
    gains = [scale.map_of(summary_of(each)).gain for each in (scan, glaring)]
    assert gains[0] == pytest.approx(gains[1], rel=0.03)


@pytest.mark.parametrize(("porosity", "gain", "shift"), [(0.5, 1, 0), (0.05, 3, 900), (0, 1, 0)])
def test_a_rock_keeps_its_grey_scale_whatever_it_holds(porosity, gain, shift):
    rng = np.random.default_rng(0)

    def rock(porosity, mineral):
        phases = rng.choice(
            [30, 120, 220], (40, 40, 40), p=[porosity, 1 - porosity - mineral, mineral]
        )
        return rng.normal(phases, 8)

    trained = summary_of(rock(0.25, 0.03))
    scale = GreyScale.fit([trained], MATCHED)
    grey_map = scale.map_of(summary_of(gain * rock(porosity, 0.001) + shift))
    phases = np.array([30.0, 120])
    np.testing.assert_allclose(
        grey_map(gain * phases + shift), scale.map_of(trained)(phases), atol=50
    )


def test_a_scan_without_any_number_is_refused(segmenter, phantom):
    with pytest.raises(dwsc.InputError, match="NaN"):
        segmenter.predict(phantom[0] * np.nan)


@pytest.mark.parametrize("voxel_size", [0.2, 20, (2, 20, 20), (2, 0.2, 0.2)])
def test_a_tenfold_mistake_in_the_voxel_size_is_refused(segmenter, phantom, voxel_size):
    scan, truth = (dwsc.open_volume(volume.values, voxel_size) for volume in phantom)
    with pytest.raises(dwsc.InputError, match="Check the voxel size"):
        segmenter.predict(scan)
    with pytest.raises(dwsc.InputError, match="Check their headers"):
        dwsc.Segmenter(preset="quick").fit([phantom, phantom, (scan, truth)])


def test_a_scan_that_really_is_far_finer_is_labelled(segmenter, phantom, expected):
    part = np.s_[14:34, 10:50, :]
    finer = phantom[0].values[part].repeat(6, 0).repeat(6, 1).repeat(6, 2)
    labels = segmenter.predict(dwsc.open_volume(finer, 2 / 6), clean=False).values
    assert np.mean(labels[3::6, 3::6, 3::6] == expected[part]) > 0.8


@pytest.mark.parametrize("cut", [{"z": 23}, {"z": slice(22, 25)}, {"x": slice(20, 21)}])
def test_a_model_of_volumes_refuses_a_few_slices(segmenter, phantom, cut):
    with pytest.raises(dwsc.InputError, match="trained on volumes"):
        segmenter.predict(phantom[0].isel(cut))


def test_a_step_in_a_roi_is_refused_and_nan_is_outside_a_mask(segmenter, phantom):
    for roi in (np.s_[::2, :, :], "::2,:,:"):
        with pytest.raises(dwsc.InputError, match="no step"):
            segmenter.predict(phantom[0], roi=roi)
    mask = np.full(phantom[0].shape, np.nan)
    mask[:24] = 1
    labels = segmenter.predict(phantom[0], mask=mask).values
    assert labels[:24].any()
    assert not labels[24:].any()


def test_the_right_grey_values_with_other_textures_are_noticed(segmenter, phantom, caplog):
    """Sorting the voxels keeps the histogram, so only the filters can tell."""
    scan = phantom[0]
    segmenter.predict(scan[8:40, 10:50, 20:70], clean=False)
    assert not caplog.text
    segmenter.predict(scan.copy(data=np.sort(scan.values, None).reshape(scan.shape)), clean=False)
    assert "unlike the training scans" in caplog.text


def test_a_liver_model_knows_other_cts_and_refuses_a_brain_mri(data):
    volumes = data / "volumes"
    pair = volumes / "abdomen/image.nii.gz", volumes / "abdomen/labels.nii.gz"
    segmenter = dwsc.Segmenter(preset="quick", classes=[5]).fit([pair])
    names = "liver-slab", "head-neck/test/207", "hippocampus-mri/007"
    *cts, mri = (segmenter.apply(volumes / n / "image.nii.gz", any_intensity=True) for n in names)
    assert max(ct.examined.unusualness for ct in cts) < 1.2
    with pytest.raises(dwsc.InputError, match="unlike the training scans"):
        segmenter.model.familiar.check(mri.view, any_intensity=False)
    for channel in dwsc.open_volume(volumes / "mslesion/patient26/image.nii.gz"):
        with pytest.raises(dwsc.InputError, match="any_intensity"):
            segmenter.predict(channel)


def test_a_batch_ranks_its_scans_by_how_unusual_they_are(model_file, phantom, tmp_path):
    scan = phantom[0]
    noise = np.random.default_rng(0).normal(size=scan.shape)
    for name, level in [("a", 60), ("b", 0), ("c", 250)]:
        noisy = scan.copy(data=(scan.values + level * noise).astype("i2"))
        dwsc.write_volume(noisy, tmp_path / "in" / f"{name}.nii.gz")
    report = tmp_path / "report.html"
    job = Segment(model=model_file, images=[tmp_path / "in"], output=tmp_path / "out", settle=0)
    for _ in range(2):  # the second run skips them all
        replace(job, any_intensity=True, report=report).run()
        page = report.read_text()
        report.unlink()
        scans = json.loads((tmp_path / "out/manifest.json").read_text())["scans"]
        a, b, c = (each["unusualness"] for each in scans)
        assert b < a < c
        assert re.findall(r"<td[^>]*>(\w)\.nii\.gz", page) == ["c", "a", "b"]
