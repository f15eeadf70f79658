import numpy as np
import pandas as pd
import pytest

import dwsc
from dwsc.io.tables import delimited
from dwsc.io.tables.samples import read_features, read_labelled
from dwsc.io.tables.scan_lists import read_path_pairs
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
    assert samples.features.drop(columns="note", errors="ignore").to_dict("list") == TABLE[
        ["age", "dose"]
    ].to_dict("list")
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
        CLEAN.replace("-2.5", "\u22122.5"),
        CLEAN.replace("label\n", "label,note\n").replace("ill\n", 'ill,"seen\n\n# twice"\n'),
        "# " + CLEAN,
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
        (CLEAN.replace("0.5", "inf"), {}, "1 infinite value, in dose: the first is in sample 007"),
        (CLEAN.replace("1.25", "<2"), {}, "sample #8 has '<2' in dose.*`exclude`"),
        (CLEAN.replace("well", "Ill"), {}, "'Ill' and 'ill'"),
        (CLEAN.replace("label", "outcome"), {}, "`target`.*outcome"),
        (CLEAN, {"target": "lable"}, "Did you mean 'label'"),
        (CLEAN, {"exclude": ["sex"]}, "nothing named 'sex'"),
        (CLEAN, {"exclude": ["age", "dose"]}, "no column of features"),
        (CLEAN.replace("dose", "age"), {}, "several columns named 'age'"),
        (CLEAN.replace("1.25", "1,25"), {}, "row 2 has more cells"),
        ("count\tlabel\n1,250\ta\n900\tb\n", {}, "thousands or decimals"),
        ("count;dose;label\n1.250;0,5;a\n900;1;b\n", {}, "decimal commas, but also 1.250"),
        ("age,dose,label,\n61,5,1,0\n47,2,0,1\n", {}, "row 1 has more cells"),
        (CLEAN.replace("61", '"1,061"').replace("47", '"1,047"'), {}, "'1,061' in age"),
        (
            CLEAN.replace("007", '"007').replace("9,", '9",'),
            {},
            "quotation mark that is not closed",
        ),
        ("x,label\n" + "1,a\n2,b\n" * 3 + "9,all\n", {}, "row of totals"),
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


def test_every_column_that_is_no_feature_has_its_reason(tmp_path):
    text = "id,age,Dose,dose,sex,gap,ward,label\na,61,1,5,f,,x,ill\nb,47,2,6,m,,y,well\n"
    samples = read(tmp_path, text, exclude=["Dose"], groups="ward")
    assert list(samples.features) == ["age", "dose", "sex"]
    assert samples.left_out == {
        "Dose": "excluded",
        "id": "names the rows",
        "ward": "names the groups",
        "gap": "is empty",
    }


def test_a_feature_may_have_the_name_of_a_role(tmp_path):
    samples = read(tmp_path, "x;y;label\n0,5;1,5;a\n2;2,5;b\n")
    assert samples.features["y"].tolist() == [1.5, 2.5]


def test_an_empty_row_is_told_of_and_keeps_its_number(tmp_path, caplog):
    samples = read(tmp_path, "x,label\n1,a\n,\n2,b\n,\n")
    assert (samples.ids.tolist(), samples.empty_rows) == ([1, 3], (1, 3))
    assert "empty rows, which are left out: 2." in caplog.text


def test_a_blank_line_is_a_missing_value_in_a_table_of_one_column(tmp_path):
    (tmp_path / "t.csv").write_text("x\n1\n\n2\n")
    roles = {"id": "id", "target": "label"}
    assert read_features(tmp_path / "t.csv", ["x"], TableReading(), roles).ids.tolist() == [1, 3]


@pytest.mark.parametrize(
    "values",
    [
        np.linspace(1, 3, 12).repeat(20).round(2),
        np.random.default_rng(0).integers(18, 80, 3000),
        np.random.default_rng(0).integers(0, 100, 150),
        np.arange(15) * 7,
    ],
)
def test_measurements_are_no_labels(tmp_path, values):
    text = pd.DataFrame({"x": 1, "age": values}).to_csv(sep=";", decimal=",", index=False)
    with pytest.raises(dwsc.InputError, match=r"column age .* not classes"):
        read(tmp_path, text, target="age")


@pytest.mark.parametrize("codes", [[0.5, 1.5, 2.5], np.arange(1, 61), np.arange(30) * 110 + 7])
def test_numbers_can_be_codes_of_many_classes(tmp_path, codes):
    labels = np.random.default_rng(0).choice(codes, 600)
    samples = read(tmp_path, pd.DataFrame({"x": 1, "label": labels}).to_csv(index=False))
    assert samples.labels.nunique() == len(codes)


@pytest.mark.parametrize(
    "text",
    [
        "ct\\a.nii,masks\\a.nii",
        "My study\n\nImage path;LabelFile\nct/a.nii;masks/a.nii\n;\n",
        "scan,label,image,mask\n17,ill,ct/a.nii,masks/a.nii\n",
        'images,labels\n# ct/old.nii,masks/old.nii\n"""ct/a.nii""", masks/a.nii \n',
        "# ct/old.nii,masks/old.nii\nct/a.nii,masks/a.nii\n",
        "id,image,labels\n#1,ct/a.nii,masks/a.nii\n",
    ],
)
def test_lists_of_scans_as_people_save_them(tmp_path, text):
    (tmp_path / "list.csv").write_text(text)
    expected = [(tmp_path / "ct/a.nii", tmp_path / "masks/a.nii")]
    assert read_path_pairs(tmp_path / "list.csv") == expected


def test_a_list_of_scans_may_be_a_spreadsheet_but_not_ambiguous(tmp_path):
    table = pd.DataFrame({"image": ["a.nii"], "labels": ["b.nii"]})
    table.to_excel(tmp_path / "list.xlsx", index=False)
    assert read_path_pairs(tmp_path / "list.xlsx") == [(tmp_path / "a.nii", tmp_path / "b.nii")]
    table.assign(mask="c.nii").to_csv(tmp_path / "list.csv", index=False)
    with pytest.raises(dwsc.InputError, match="columns 2 and 3"):
        read_path_pairs(tmp_path / "list.csv")
