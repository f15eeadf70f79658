import io
import json
import zipfile

import numpy as np
import pandas as pd
import pytest

import dwsc
from dwsc.selection import L2L0SVC


def rewritten(source, target, change):
    with zipfile.ZipFile(source) as old, zipfile.ZipFile(target, "w") as new:
        for name in old.namelist():
            new.writestr(name, change(name, old.read(name)))
    return target


def as_bytes(array):
    np.save(content := io.BytesIO(), array)
    return content.getvalue()


def test_a_segmenter_loads_whole(segmenter, model_file, phantom, expected):
    loaded = dwsc.load_model(model_file)
    assert loaded == segmenter
    assert loaded.describe() == segmenter.describe()
    np.testing.assert_array_equal(loaded.predict(phantom[0]), expected)


def test_an_estimator_keeps_its_text_labels_and_column_names(tmp_path):
    X = pd.DataFrame(np.random.default_rng(0).normal(size=(40, 3)), columns=["a", "b", "c"])
    model = L2L0SVC(C=50, D=0.5).fit(X, pd.Series(np.where(X.b > 0, "up", "down")))
    dwsc.save_model(model, tmp_path / "model.dwsc")
    loaded = dwsc.load_model(tmp_path / "model.dwsc")
    assert loaded.predict(X).tolist() == model.predict(X).tolist()
    assert loaded.get_feature_names_out().tolist() == ["b"]


def test_saving_replaces_another_file_only_on_request(segmenter, tmp_path):
    path = tmp_path / "model.dwsc"
    path.write_text("notes")
    with pytest.raises(dwsc.InputError, match="overwrite"):
        dwsc.save_model(segmenter, path)
    assert path.read_text() == "notes"
    dwsc.save_model(segmenter, path, overwrite=True)
    dwsc.save_model(segmenter, path)
    with pytest.raises(dwsc.InputError, match="not a fitted model"):
        dwsc.save_model(dwsc.Segmenter(), tmp_path / "empty.dwsc")


@pytest.mark.parametrize(
    ("member", "change", "message"),
    [
        ("model.json", lambda old: json.dumps(json.loads(old) | {"format": 99}), "Upgrade dwsc"),
        ("model.json", lambda old: old.replace(b'"Network"', b'"Popen"'), "unknown kind"),
        ("0.npy", lambda old: as_bytes(np.array([print], object)), "allow_pickle"),
        (
            "model.json",
            lambda old: old.replace(b'"window": 3', b'"window": 4'),
            "window|known range",
        ),
        ("model.json", lambda old: old.replace(b'"channel": 0', b'"channel": 1'), "channels"),
        ("model.json", lambda old: old.replace(b'"head_bias"', b'"__class__"'), "unknown parts"),
        ("1.npy", lambda old: as_bytes(np.zeros((2, 2), np.float32)), "shapes|known range"),
    ],
)
def test_a_changed_file_is_refused(model_file, tmp_path, member, change, message):
    path = rewritten(
        model_file,
        tmp_path / "changed.dwsc",
        lambda name, old: change(old) if name == member else old,
    )
    with pytest.raises(dwsc.InputError, match=message):
        dwsc.load_model(path)


def test_an_oversized_file_is_refused_before_it_is_unpacked(model_file, tmp_path, monkeypatch):
    header = io.BytesIO()
    np.lib.format.write_array_header_1_0(
        header, {"descr": "<f8", "fortran_order": False, "shape": (10**13,)}
    )
    boastful = rewritten(
        model_file,
        tmp_path / "a.dwsc",
        lambda name, old: header.getvalue() if name == "1.npy" else old,
    )
    with pytest.raises(dwsc.InputError, match="promises more"):
        dwsc.load_model(boastful)
    for limit, message in [
        ("_MAX_DESCRIPTION_BYTES", "over the limit"),
        ("MAX_BYTES", "unpacks to more"),
    ]:
        monkeypatch.setattr(f"dwsc.models.file.{limit}", 100)
        with pytest.raises(dwsc.InputError, match=message):
            dwsc.load_model(model_file)
