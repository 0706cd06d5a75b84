import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from sktoolwear.datasets import load_folder, make_milling, slice_recordings

LABELS = "file,tool,wear,feed\n" + "".join(
    f"{tool}/{number:02d}.csv,{tool},{wear},0.25\n"
    for tool in "AB"
    for number, wear in [(1, 0.05), (2, ""), (10, 0.35)]
)
WEAR = [0.05, np.nan, 0.35] * 2


def write(path, level, fs=1000, header="Time,Fx,Fy"):
    path.parent.mkdir(exist_ok=True)
    rows = (f"{i / fs},{level}.0,{i * (-1) ** i}.5\n" for i in range(100))
    path.write_text(header + "\n" + "".join(rows))


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("SKTOOLWEAR_CACHE", str(tmp_path / "cache"))
    (root := tmp_path / "data").mkdir()
    for level, line in enumerate(LABELS.splitlines()[1:]):
        write(root / line.split(",")[0], level)
    (root / "labels.csv").write_text(LABELS)
    return root


def load(folder, text=LABELS, **options):
    (folder / "labels.csv").write_text(text, encoding="utf-8")
    return load_folder(folder, folder / "labels.csv", **options)


def levels(cuts):
    return [int(cut[0, 0]) for cut in cuts.data]


def assert_is_the_data_set(cuts):
    assert levels(cuts) == list(range(6))
    assert_allclose(cuts.wear, WEAR)
    assert_allclose(cuts.target, [0, np.nan, 2] * 2)
    assert (cuts.fs, cuts.channel_names) == (1000, ["Fx", "Fy"])
    expected = {"tool": list("AAABBB"), "age": [1, 2, 10] * 2, "feed": [0.25] * 6}
    assert cuts.frame.drop(columns="signal").to_dict("list") == expected


SAME = {
    "clean": LABELS,
    "letter case": LABELS.replace("file,tool,wear", " File Name ,TOOL,VB [mm]"),
    "european": LABELS.replace(",", ";").replace(",0.", ";0,").replace(";0.", ";0,"),
    "tabs and a title": "Trial 3\n\n" + LABELS.replace(",", "\t"),
    "windows": "\ufeff" + LABELS.replace("/", "\\").replace("\n", ",\r\n") + ",,,,\r\n",
    "bare names": LABELS.replace("A/", "").replace("B/", "").replace(".csv", ""),
    "micrometres": LABELS.replace("wear", "wear (µm)").replace("0.05", "50").replace("0.35", "350"),
    "units row": LABELS.replace("feed\n", "feed\n,,µm,mm/rev\n")
    .replace("0.05", "50")
    .replace("0.35", "350"),
    "dashes": LABELS.replace(",,", ",-,"),
    "no tool column": LABELS.replace("tool,", "").replace(",A,", ",").replace(",B,", ","),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_label_tables_as_they_are_saved(folder, text):
    assert_is_the_data_set(load(folder, text))


def test_a_dataframe_a_workbook_and_mapped_columns(folder):
    table = pd.read_csv(folder / "labels.csv")
    assert_is_the_data_set(load_folder(folder, table))
    table = table.rename(columns={"tool": "Insert"}).assign(
        a=table["wear"] * 1000, b=table["wear"] * 500
    )
    table.drop(columns="wear").to_excel(folder / "wear.xlsx", index=False, startrow=2)
    options = {"columns": {"tool": "insert", "wear": ["a", "b"]}, "wear_unit": "um"}
    assert_is_the_data_set(load_folder(folder, "wear.xlsx", **options))
    mean = load_folder(folder, "wear.xlsx", wear_reduce="mean", **options)
    assert_allclose(mean.wear, 0.75 * np.array(WEAR))


def test_classes_excerpts_and_channel_options(folder):
    text = "file,tool,class,start,end\nA/01.csv,1,ok,0.05,\nA/01.csv,1,gear,0.01,0.02\n"
    cuts = load(folder, text, unlisted="ignore", channels=["Fy"], channel_names=["force"])
    assert [(cut.shape, cut[0, 0]) for cut in cuts.data] == [((1, 50), 50.5), ((1, 10), 10.5)]
    assert (cuts.target.tolist(), cuts.frame["age"].tolist()) == (["ok", "gear"], [2, 1])
    assert cuts.channel_names == ["force"]


def test_without_labels_folders_are_tools(folder):
    cuts = load_folder(folder)
    assert sorted(zip(cuts.groups, cuts.frame["age"], levels(cuts), strict=True))[:3] == [
        ("A", 1, 0),
        ("A", 2, 1),
        ("A", 10, 2),
    ]
    assert np.isnan(cuts.wear).all()


def test_all_problems_come_in_one_error(folder):
    write(folder / "A/01.csv", 0, fs=500)
    write(folder / "A/02.csv", 0, header="Time,Fx,Mz")
    write(folder / "B/11.csv", 0)
    (folder / "B/01.csv").write_text("")
    with pytest.raises(ValueError, match="7 problem") as error:
        load(folder, LABELS + "B/10.csv,B,0.3,1\nB/12.csv,B,worn,1\n")
    for text in [
        "500 Hz",
        "'Mz'",
        "11.csv has no row",
        "is empty",
        "duplicate",
        "'B/12.csv'",
        "'worn'",
    ]:
        assert text in str(error.value)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (LABELS.replace("0.35", "350"), 'wear_unit="um"'),
        (LABELS.replace(",0.", ",0,"), "commas are both"),
        (LABELS[:-8], "truncated"),
        (LABELS.replace("wear", "x"), "no column of wear or class"),
        (LABELS.replace(",A,", ",,"), "has no tool"),
        (LABELS.replace(",A,", ",a,", 1), "letter case"),
        (LABELS.replace("A/01.csv,A", "01.csv,C"), "fits each of"),
        ("file,wear,start\nA/01.csv,0.1,7\n", "lasts 0.1 s"),
    ],
)
def test_bad_labels(folder, text, message):
    with pytest.raises(ValueError, match=message):
        load(folder, text)


def test_files_without_a_rate_need_one(tmp_path):
    np.save(tmp_path / "cut.npy", np.ones((2, 50)))
    with pytest.raises(ValueError, match="Pass fs"):
        load_folder(tmp_path)
    assert load_folder(tmp_path, fs=100).fs == 100


def test_every_cut_knows_its_rate_and_channels(folder, milling):
    cuts = load(folder, channel_names=["feed", "normal"])
    assert [name.source for name in cuts.channel_names] == ["Fx", "Fy"]
    slices = slice_recordings(cuts, 0.05)
    for bunch in (cuts, slices, milling):
        assert bunch.frame["signal"].dtype == object
        for cell in bunch.frame["signal"]:
            assert (cell.fs, cell.channel_names) == (bunch.fs, bunch.channel_names)
    for bunch in (cuts, slices):
        for cut, cell in zip(bunch.data, bunch.frame["signal"], strict=True):
            assert cut is cell
            assert isinstance(cut, np.memmap)
            assert not cut.flags.writeable
    assert type(milling.data) is np.ndarray


def test_slices_keep_tools_and_interpolate_wear():
    cuts = make_milling(2, 3, fs=1000, duration=1.1, random_state=0)
    cuts.wear = np.array([0.1, np.nan, 0.4, 0.2, 0.3, np.nan])
    slices = slice_recordings(cuts, 0.55)
    assert slices.groups.tolist() == [0] * 6 + [1] * 6
    assert_allclose(slices.frame["age"], [0.5, 1, 1.5, 2, 2.5, 3] * 2)
    expected = [0.05, 0.1, 0.175, 0.25, 0.325, 0.4, 0.1, 0.2, 0.25, 0.3, np.nan, np.nan]
    assert_allclose(slices.wear, expected)
    assert np.flatnonzero(slices.measured).tolist() == [1, 5, 7, 9]
    assert_allclose(np.hstack(slices.data[2:4]), cuts.data[1])
    with pytest.raises(ValueError, match="fit into recording"):
        slice_recordings(cuts, 2)
