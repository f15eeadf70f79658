import numpy as np
import pandas as pd
import pytest

import dwsc
from dwsc.io.tables import delimited
from dwsc.io.tables.samples import read_labelled
from dwsc.io.tables.settings import TableReading

CLEAN = "id,age,dose,label\n007,61,0.5,ill\n#8,47,1.25,well\n9,52,-2.5,None\n"
TABLE = pd.DataFrame(
    {
        "id": ["007", "#8", "9"],
        "age": [61, 47, 52],
        "dose": [0.5, 1.25, -2.5],
        "label": ["ill", "well", "None"],
    }
)


def assert_clean(samples):
    assert samples.features.to_dict("list") == TABLE[["age", "dose"]].to_dict("list")
    assert (samples.ids.tolist(), samples.labels.tolist()) == (
        TABLE["id"].tolist(),
        TABLE["label"].tolist(),
    )


def read(folder, text, **settings):
    (folder / "t.csv").write_text(text)
    return read_labelled(folder / "t.csv", TableReading(**settings))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace(",", " , ").replace("\n", "\r\n"),
        CLEAN.replace("\n", ",\n,,,,\n"),
        CLEAN.replace("label", "Label"),
        "\ufeffTrial 3,,,\n\n# exported today\n" + CLEAN,
        CLEAN.removeprefix("id"),
        CLEAN.removeprefix("id,"),
    ],
)
def test_text_as_people_save_it(tmp_path, text):
    assert_clean(read(tmp_path, text))


def test_spreadsheets_parquet_and_gzip(tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as book:
        pd.DataFrame([["Trial 3"]]).to_excel(book, header=False, index=False)
        TABLE.to_excel(book, index=False, startrow=2)
    TABLE.set_index("id").to_parquet(tmp_path / "t.parquet")
    TABLE.to_csv(tmp_path / "t.tsv.gz", sep="\t", index=False)
    for name in ("t.xlsx", "t.parquet", "t.tsv.gz"):
        assert_clean(read_labelled(tmp_path / name, TableReading()))


def test_features_in_rows_meet_their_labels_by_id(tmp_path):
    (tmp_path / "labels.csv").write_text(
        "site,array,class\nA,9,None\nB,spare,ill\nb,007,ill\nA,#8,well\n"
    )
    text = "gene,note,007,#8,9\nage,years,61,47,52\ncontrol,,1,1,1\ndose,mg,0.5,1.25,-2.5\n"
    settings = {"features_in_rows": True, "labels": tmp_path / "labels.csv", "groups": "site"}
    samples = read(tmp_path, text, exclude=["note,contr*"], **settings)
    assert_clean(samples)
    assert samples.groups.tolist() == ["b", "a", "a"]
    with pytest.raises(dwsc.InputError, match=r"no row for these samples of .*: note"):
        read(tmp_path, text, **settings)


def test_numbers_as_labels_are_one_class_however_spelled(tmp_path):
    assert np.array_equal(read(tmp_path, "x,y\n1,+1\n2,1.0\n3,-1\n").labels, [1, 1, -1])


@pytest.mark.parametrize(
    ("text", "settings", "message"),
    [
        (
            CLEAN.replace("47", ""),
            {},
            "1 missing or infinite value, in age: the first is in sample #8",
        ),
        (CLEAN.replace("0.5", "inf"), {}, "infinite value, in dose"),
        (CLEAN.replace("1.25", "<2"), {}, "sample #8 has '<2' in dose.*--exclude"),
        (CLEAN.replace("well", ""), {}, "#8 has no label"),
        (CLEAN.replace("well", "Ill"), {}, "'Ill' and 'ill'"),
        (CLEAN.replace("label", "outcome"), {}, "--target.*outcome"),
        (CLEAN, {"target": "lable"}, "Did you mean 'label'"),
        (CLEAN, {"exclude": ["sex"]}, "nothing named 'sex'"),
        (CLEAN, {"exclude": ["age", "dose"]}, "no column of features"),
        (CLEAN.replace("dose", "age"), {}, "several columns named 'age'"),
        (CLEAN.replace("1.25", "1,25"), {}, "row 2 has more cells"),
        ("count\tlabel\n1,250\ta\n900\tb\n", {}, "thousands or decimals"),
        ("count;dose;label\n1.250;0,5;a\n900;1;b\n", {}, "decimal commas, but also 1.250"),
        ("age,dose,label,\n61,5,1,0\n47,2,0,1\n", {}, "row 1 has more cells"),
        ("age,label\n", {}, "no records"),
        ("\n", {}, "is empty"),
    ],
)
def test_what_is_wrong_is_named(tmp_path, text, settings, message):
    with pytest.raises(dwsc.InputError, match=f"t.csv.*{message}"):
        read(tmp_path, text, **settings)


def test_text_past_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(delimited.MAX_BYTES + 1)
    with pytest.raises(dwsc.InputError, match="Save it as Parquet"):
        read_labelled(tmp_path / "huge.csv", TableReading())
