import numpy as np
import openpyxl
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.io import savemat

from sktoolwear import SignalFeatures
from sktoolwear.datasets import load_folder
from sktoolwear.io import load_model, read_model_info, read_signal, save_model

NOISE = np.random.default_rng(0).normal(size=(2, 40)).round(3)
NAMES = ["c1", "c2", "c3", "c4"]


@pytest.fixture
def root(tmp_path, monkeypatch):
    monkeypatch.setenv("SKTOOLWEAR_CACHE", str(tmp_path / "cache"))
    (tmp_path / "data").mkdir()
    return tmp_path / "data"


def record(root, names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        np.save(root / f"{name}.npy", NOISE)


def load(root, labels="labels.csv", **options):
    return load_folder(root, labels, fs=10, **options)


def load_table(root, names, table, **options):
    record(root, names)
    pd.DataFrame({"file": names} | table).to_csv(root / "labels.csv", index=False)
    return load(root, **options)


def load_text(root, text, saved_as="utf-8", names=NAMES[:2], **options):
    record(root, names)
    (root / "labels.csv").write_text(text, encoding=saved_as)
    return load(root, **options)


def workbook(root, sheets, merged=(), hidden=()):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in rows:
            sheet.append(row)
    for cells in merged:
        sheet.merge_cells(cells)
    book.active = sheet
    book.save(root / "labels.xlsx")
    return "labels.xlsx"


def rising(names):
    return {"wear": np.linspace(0.1, 0.12, len(names))}


def stems(cuts, root):
    return [file.relative_to(root).with_suffix("").as_posix() for file in cuts.files]


@pytest.mark.parametrize(
    ("header", "factor"),
    [
        ("Wear (inch)", 25.4),
        ("wear_in", 25.4),
        ("VB \uff08inch\uff09", 25.4),
        ("VB (0.01 mm)", 0.01),
        ("VB [1/100 mm]", 0.01),
        ("VB / µm", 0.001),
        ("VB (µm) 1", 0.001),
        ("VB (max) [mil]", 0.0254),
        ("Wear (VB)", 1),
        ("VBmax", 1),
        ("VB_B (µm)", 0.001),
        ("Max. flank wear VB [inch]", 25.4),
        ("VB tooth 1", 1),
        ("wear\n,inch", 25.4),
        ("wear\n(-),[0.01 mm]", 0.01),
    ],
)
def test_units_of_wear(root, header, factor):
    cuts = load_text(root, f"file,{header}\nc1,0.01\nc2,0.02\n")
    assert_allclose(cuts.wear, [0.01 * factor, 0.02 * factor])


@pytest.mark.parametrize(
    "header", ["start (min);end [ms]", "start_min;end in ms", "start;end\n;min;ms"]
)
def test_units_of_excerpts(root, header):
    cuts = load_text(root, f"file;{header}\nc1;0,05;3500\nc2;0;100\n")
    assert_allclose(cuts.data[0], NOISE[:, 30:35], rtol=1e-6)


@pytest.mark.parametrize(
    ("header", "message"),
    [
        ("VB (px)", "'px' is not a known unit.*wear_unit"),
        ("VB\n,px", "'px' is not a known unit"),
        ("start (samples)", "'samples' is not a known unit"),
        ("VB (mm)\n,inch", "two units"),
    ],
)
def test_unknown_units(root, header, message):
    with pytest.raises(ValueError, match=message):
        load_text(root, f"file,{header}\nc1,0.1\nc2,0.2\n")


def test_a_stated_unit_of_wear(root):
    text = "file,VB (Zeiss)\nc1,0.001\nc2,0.002\n"
    assert_allclose(load_text(root, text, wear_unit="inch").wear, [0.0254, 0.0508])
    with pytest.raises(ValueError, match="contradicts"):
        load_text(root, text.replace("Zeiss", "mm"), wear_unit="inch")
    with pytest.raises(ValueError, match="not a known unit"):
        load(root, wear_unit="px")


@pytest.mark.parametrize("header", ["age", "rpm"])
def test_a_point_beside_decimal_commas(root, header):
    with pytest.raises(ValueError, match=rf"row 3: {header} is '1\.200'"):
        load_text(root, f"file;wear;{header}\nc1;0,1;800\nc2;0,2;1.200\n")


@pytest.mark.parametrize(
    ("encoding", "tools", "stated"),
    [
        ("cp1252", ["Fräser-Ä", "Fräser-Ö"], None),
        ("cp1251", ["острый", "сколот"], None),
        ("utf-16", ["Fräser-Ä", "Fräser-Ö"], None),
        ("cp932", ["工具あ", "工具い"], "cp932"),
    ],
)
def test_encodings(root, encoding, tools, stated):
    text = "file;tool;class\n" + "".join(f"c{i};{t};{t}\n" for i, t in enumerate(tools, 1))
    cuts = load_text(root, text, encoding, encoding=stated)
    assert cuts.groups.tolist() == cuts.target.tolist() == tools


def test_a_column_that_looks_like_the_tool(root):
    table = {"Insert": list("AABB")} | rising(NAMES)
    with pytest.raises(ValueError, match=r"columns=\{'tool': 'Insert'\}"):
        load_table(root, NAMES, table)
    cuts = load(root, columns={"tool": "Insert"})
    assert (cuts.groups.tolist(), cuts.frame["age"].tolist()) == (list("AABB"), [1, 2, 1, 2])
    for columns in ({"tool": None}, {"conditions": "Insert"}):
        assert load(root, columns=columns).frame["Insert"].tolist() == list("AABB")
    assert "Insert" not in load(root, columns={"ignore": "Insert"}).frame
    assert load_table(root, NAMES, table | {"Insert": "CNMG"}).groups.tolist() == ["data"] * 4


@pytest.mark.parametrize(
    ("names", "ages"),
    [
        ("cut1 cut2 cut10 cut50", [1, 2, 10, 50]),
        ("T3_01_ch2 T3_02_ch2 T3_10_ch2", [1, 2, 10]),
        ("A/5 A/20 B/5", [5, 20, 5]),
        ("c0 c1 c2", [1, 2, 3]),
        ("f200_cut1 f100_cut7", [1, 7]),
        ("900rpm_01 800rpm_05", [1, 5]),
        ("f200_01 f100_02 f300_03", [1, 2, 3]),
        ("day1_1 day1_2 day2_1", [1, 2, 3]),
        ("2024-01-28 2024-01-30 2024-02-09", [1, 2, 3]),
        ("20240128_091500 20240128_101500", [1, 2]),
        ("2024-01-28_7 2024-01-29_1", [1, 2]),
        ("2024-01-28_1 2024-01-29_7", [1, 7]),
        ("28.01.2024_cut1 02.02.2024_cut9", [1, 9]),
        ("A/r1 A/r2 B/r3 B/r4", [1, 2, 1, 2]),
        ("A/r1 B/r2 A/r3 B/r4", [1, 1, 2, 2]),
        ("new used worn", [1, 2, 3]),
        ("VB050 VB120 VB310", [1, 2, 3]),
        ("50um 120um", [1, 2]),
    ],
)
def test_ages_from_names(root, names, ages):
    names = names.split()
    assert load_table(root, names, rising(names)).frame["age"].tolist() == ages


@pytest.mark.parametrize(
    "names",
    [
        "28-01-2024 30-01-2024 02-02-2024 05-02-2024",
        "28.01.24 02.02.24",
        "28012024 02022024",
        "28.01 30.01 02.02",
        "Jan28 Feb02",
        "f200_05 f100_20",
        "VB0.1 VB0.12 VB0.2",
        "t_0.25_a t_0.5_a t_0.75_a",
        "a_1 a_2 b_1 b_2",
        "A/r1 A/r2 B/r7 B/r9",
    ],
)
def test_unclear_ages(root, names):
    names = names.split()
    with pytest.raises(ValueError, match=r"unclear.*columns=\{'age': None\}"):
        load_table(root, names, rising(names))
    for _, life in load(root, columns={"age": None}).frame.groupby("tool"):
        assert life["age"].tolist() == list(range(1, len(life) + 1))


def test_excerpts_of_files_that_skip_numbers_have_no_age(root):
    table = {"start": [0, 2, 0], "wear": [0.1, 0.11, 0.2]}
    assert load_table(root, ["c1", "c1", "c2"], table).frame["age"].tolist() == [1, 2, 3]
    with pytest.raises(ValueError, match="skip numbers, and some hold several cuts"):
        load_table(root, ["c1", "c1", "c9"], table, unlisted="ignore")


def test_a_cut_column_beside_the_files_is_the_age_and_a_condition(root):
    frame = load_table(root, ["x", "y"], {"Cut": [9, 4], "wear": [0.2, 0.1]}).frame
    assert frame["age"].tolist() == frame["Cut"].tolist() == [9, 4]


@pytest.mark.parametrize(
    "table",
    [
        {"wear": [0.05, 0.17, 0.04, 0.16]},
        {"wear": [0.1, 0.3, 0.1, 0.3], "tool": "A"},
        {"wear": [0.1, 0.3, 0.11, 0.28], "tool": "A", "age": [1, 2, 1, 2]},
        {"wear": [0.1, 0.3, 0.1, 0.3], "tool": "A", "age": [1, 2, 1, 2]},
        {"wear": [0.1, 0.3, 0.11, 0.28], "tool": "A", "age": [1, 5, 2, 6]},
    ],
)
def test_two_lives_under_one_name(root, table):
    with pytest.raises(ValueError, match=r"two tools.*columns="):
        load_table(root, NAMES, table)
    assert_allclose(load(root, restarts="ignore").wear, table["wear"])
    table = table | {"tool": "A", "side": [1, 1, 2, 2]}
    cuts = load_table(root, NAMES, table, columns={"tool": ["tool", "side"]})
    assert cuts.groups.tolist() == ["A/1", "A/1", "A/2", "A/2"]


@pytest.mark.parametrize(
    "table",
    [
        {"wear": [0.05, 0.03, 0.5, 0.44]},
        {"wear": [0.3, 0.1, 0.4, 0.2], "age": [3, 1, 4, 2]},
        {"wear": [0.1, 0.11, 0.2, 0.21], "age": [1, 1, 2, 2]},
        {"wear": [0.2, 0.1, 0.21, 0.11], "age": [2, 1, 2, 1], "file": ["c3", "c1", "c4", "c2"]},
    ],
)
def test_noise_shuffled_rows_and_rounded_ages_are_one_life(root, table):
    assert_allclose(load_table(root, NAMES, table).wear, table["wear"])


def test_a_spare_column_of_wear(root):
    with pytest.raises(ValueError, match=r"'VBmax' looks like wear.*columns="):
        load_table(root, NAMES[:2], {"VB": [0.1, 0.2], "VBmax": [0.2, 0.3]})
    for columns in ({"wear": "VB"}, {"ignore": "VBmax"}, {"wear": "VBmax"}):
        assert list(load(root, columns=columns).frame) == ["signal", "tool", "age"]
    assert load(root, columns={"conditions": ["VBmax"]}).frame["VBmax"].tolist() == [0.2, 0.3]


@pytest.mark.parametrize("header", ["VB (avg),VB (max),feed", "VB1,VB2,Mean"])
def test_another_measure_is_no_edge_and_no_condition(root, header):
    with pytest.raises(ValueError, match=r"(\(max\)|Mean)' looks like wear"):
        load_text(root, f"file,{header}\nc1,0.1,0.2,0.15\nc2,0.2,0.3,0.25\n")


def test_a_column_of_units(root):
    text = "file,wear,Unit\nc1,0.002,in\nc2,0.004,in\n"
    assert_allclose(load_text(root, text).wear, [0.0508, 0.1016])
    with pytest.raises(ValueError, match="two units"):
        load_text(root, text.replace("4,in", "4,mm"))


def test_a_named_index_is_a_column(root):
    record(root, NAMES)
    table = pd.DataFrame({"Data file": NAMES, "tool": list("AABB")} | rising(NAMES))
    assert load(root, table.set_index("tool")).groups.tolist() == list("AABB")


def test_notes_may_be_missing_or_have_no_header(root):
    assert load_text(root, "file,VB,note\nc1,0.1\nc2,0.2\n").wear.tolist() == [0.1, 0.2]
    rows = [["file", "VB"], ["c1", 0.1, "new insert"], ["c2", 0.2]]
    assert load(root, workbook(root, {"wear": rows})).wear.tolist() == [0.1, 0.2]


def test_paths_may_be_absolute_and_a_whole_path_beats_an_end(root):
    record(root, ["c1", "A/c1", "A/c2"])
    table = pd.DataFrame({"file": ["c1", "A/c1", root / "A/c2.npy"], "class": "ok"})
    assert stems(load(root, table), root) == ["c1", "A/c1", "A/c2"]


def test_names_that_lost_their_zeros(root):
    cuts = load_text(root, "file,VB\n7,0.1\n10,0.2\n", names=["007", "010"])
    assert stems(cuts, root) == ["007", "010"]


def test_a_start_that_is_a_time_of_day(root):
    with pytest.raises(ValueError, match=r"columns=\{'start': None\}"):
        load_text(root, "file,VB,Start time\nc1,0.1,10:00\nc2,0.2,10:05\n")
    assert "Start time" in load(root, columns={"start": None}).frame


def test_blank_edges(root):
    text = "file,tool,VB1,VB2,VB3\nc1,A,0.1,0.25,0.1\nc2,A,0.12,,0.11\nc3,B,0.1,0.2,\nc4,B,,,\n"
    with pytest.warns(UserWarning, match=r"1 row.*labels\.csv, row 3") as caught:
        cuts = load_text(root, text, names=NAMES)
    assert caught[0].filename == __file__
    assert_allclose(cuts.wear, [0.25, np.nan, 0.2, np.nan])


def test_an_edge_without_a_header(root):
    with pytest.raises(ValueError, match="after 'VB' has numbers but no header"):
        load_text(root, "file,VB,,feed\nc1,0.1,0.2,1\nc2,0.2,0.3,1\n")


@pytest.mark.parametrize("feed", [["0.25", "0.5mm"], ["0.25", "0.25", "?"], ["1 mm", "2 mm"]])
def test_text_in_a_numeric_condition(root, feed):
    names = NAMES[: len(feed)]
    with pytest.raises(ValueError, match=r"row \d: feed is .*'conditions'"):
        load_table(root, names, rising(names) | {"feed": feed})
    assert load(root, columns={"conditions": "feed"}).frame["feed"].tolist() == feed


def test_conditions_without_wear(root):
    table = {"feed": [0.1, 0.2, 0.3], "steel": ["C45", "316L", "1045"]}
    cuts = load_table(root, NAMES[:3], table)
    assert cuts.frame[list(table)].to_dict("list") == table
    assert np.isnan([cuts.wear, cuts.target]).all()
    with pytest.raises(ValueError, match="'Abnutzung' rises like wear"):
        load_table(root, NAMES[:3], {"Abnutzung": [0.1, 0.2, 0.3]})


def test_a_hidden_sheet_and_notes_are_passed_over(root):
    record(root, ["c1"])
    old, new = ([["file", "wear"], ["c1", wear]] for wear in (0.9, 0.1))
    notes = [["trial", "remark"], ["first", "chatter"]]
    cuts = load(root, workbook(root, {"old": old, "notes": notes, "new": new}, hidden=["old"]))
    assert (cuts.wear.tolist(), cuts.groups.tolist()) == ([0.1], ["data"])


@pytest.mark.parametrize(
    ("head", "merged"),
    [
        ([["file", "feed", "VB (µm)"]], ["C1:D1", "B2:B3"]),
        ([["file", "feed", "VB (µm)"], [None, None, 1, 2]], ["C1:D1", "A1:A2", "B1:B2", "B3:B4"]),
        ([[None, None, "Wear (µm)"], ["file", "feed", "edge 1", "edge 2"]], ["C1:D1", "B3:B4"]),
    ],
)
def test_merged_cells(root, head, merged):
    record(root, NAMES[:2])
    rows = [*head, ["c1", 0.5, 1, 2], ["c2", None, 3, 4]]
    cuts = load(root, workbook(root, {"wear": rows}, merged))
    assert (cuts.wear.tolist(), cuts.frame["feed"].tolist()) == ([0.002, 0.004], [0.5, 0.5])


def test_a_formula_without_a_value(root):
    record(root, ["c1"])
    with pytest.raises(ValueError, match=r"labels\.xlsx has a formula.*B2"):
        load(root, workbook(root, {"wear": [["file", "wear"], ["c1", "=0.1*2"]]}))


@pytest.mark.parametrize(
    ("key", "names"),
    [("file", "A/1 A/2 B/1 B/2"), ("cut", "A/c1 A/c2 B/c1 B/c2"), ("cut", "A_1 A_2 B_1 B_2")],
)
def test_a_sheet_for_each_tool(root, key, names):
    record(root, names.split())
    sheets = {
        "Tool A": [[key, "VB"], [1, 0.1], [2, 0.2]],
        "Tool B": [[key.upper(), "VB (µm)"], [1, 50], [2, 300]],
    }
    cuts = load(root, workbook(root, sheets))
    assert stems(cuts, root) == names.split()
    assert cuts.groups.tolist() == ["Tool A", "Tool A", "Tool B", "Tool B"]
    assert (cuts.wear.tolist(), cuts.target.tolist()) == ([0.1, 0.2, 0.05, 0.3], [1, 1, 0, 2])


def test_tables_keyed_by_cut_number(root):
    names = ["c1/c_1_010", "c1/c_1_001", "c1/c_1_002"]
    text = "cut,flute_1,flute_2\n10,90,80\n1,30,40\n2,50,45\n"
    cuts = load_text(root, text, names=names, wear_unit="um")
    assert stems(cuts, root) == names
    assert (cuts.wear.tolist(), cuts.frame["age"].tolist()) == ([0.09, 0.04, 0.05], [10, 1, 2])
    with pytest.raises(ValueError, match="fits each of"):
        load_text(root, text, names=["c4/c_4_001"], wear_unit="um")
    text = "tool,Cut No.,wear\n4,1,0.1\n1,1,0.2\n"
    assert stems(load_text(root, text, names=[], unlisted="ignore"), root) == [
        "c4/c_4_001",
        "c1/c_1_001",
    ]
    with pytest.raises(ValueError, match="names '2', which is not in the folder"):
        load_text(root, text + "4,2,0.3\n", names=[], unlisted="ignore")


def test_other_label_tables_are_no_recordings(root):
    pd.DataFrame(NOISE.T, columns=["a", "b"]).to_csv(root / "trial_01.csv", index=False)
    (root / "wear.csv").write_text("cut,wear\n1,0.1\n")
    (root / "wear_1.csv").write_text("cut;wear\n1;0,2\n", encoding="utf-16")
    labels = workbook(root, {"wear": [["Trial 3"], ["file", "wear"], ["trial_01", 0.1]]})
    for table in (None, "wear.csv", labels):
        assert stems(load(root, table), root) == ["trial_01"]
    pd.read_csv(root / "trial_01.csv").to_excel(root / "trial_01.xlsx", index=False)
    (root / "trial_01.csv").unlink()
    for table in (None, "wear.csv", labels):
        assert load(root, table).files == [root / "trial_01.xlsx"]


def test_stages_do_not_depend_on_the_other_tools(root):
    names = [f"{tool}/{number}" for tool in "AB" for number in (1, 2, 3)]
    both = load_table(root, names, {"wear": [0.05, 0.1, 0.15, 0.3, 0.6, 0.9]})
    alone = load(root, pd.read_csv(root / "labels.csv")[:3], unlisted="ignore")
    assert both.thresholds == alone.thresholds == (0.1, 0.3)
    assert both.target[:3].tolist() == alone.target.tolist() == [0, 1, 1]
    found = load(root, thresholds="em")
    assert found.thresholds != both.thresholds
    assert found.target.tolist() == np.digitize(found.wear, found.thresholds).tolist()


def test_bad_files_are_skipped_on_request(root):
    names = ["new", "used", "odd", "worn"]
    assert load_table(root, names, {"wear": [0.1, 0.2, 0.3, 0.4]}).skipped == {}
    (root / "used.npy").write_bytes(b"")
    np.save(root / "odd.npy", NOISE[:1])
    with pytest.raises(ValueError, match="2 problem"):
        load(root)
    with pytest.warns(UserWarning, match=r"(?s)2 file.*used\.npy is empty.*odd\.npy has the chan"):
        cuts = load(root, on_error="skip")
    assert list(cuts.skipped) == [root / "used.npy", root / "odd.npy"]
    assert stems(cuts, root) == ["new", "worn"]
    assert (cuts.wear.tolist(), cuts.frame["age"].tolist()) == ([0.1, 0.4], [1, 4])
    with pytest.raises(ValueError, match="no channel"):
        load(root, on_error="skip", channels=["Fz"])


def test_linked_folders_load_once(root):
    record(root.parent, ["data/A/1", "elsewhere/B/1", "unrelated/1"])
    links = {"B": "../elsewhere/B", "0": "A", "A/loop": "..", "up": "..", "self": "self"}
    for name, target in (links | {"B/up": ".."}).items():
        (root / name).symlink_to(target, target_is_directory=True)
    record(root.parent, ["elsewhere/C/1"])
    assert stems(load(root, None), root) == ["A/1", "B/1"]


def test_options_reach_the_recordings_and_not_the_table(root):
    rows = "".join(f"{2 * i}|{value}\n".replace(".", ",") for i, value in enumerate(NOISE[0]))
    (root / "c1.txt").write_text("1|2\nt|力\n" + rows, encoding="cp932")
    (root / "labels.csv").write_text("file,wear\nc1,0.1\n")
    options = {"encoding": "cp932", "separator": "|", "decimal": ",", "skip_rows": 1}
    cuts = load_folder(root, "labels.csv", time_unit="ms", **options)
    assert (cuts.fs, cuts.channel_names, cuts.wear.tolist()) == (500, ["力"], [0.1])


def test_variables_that_carry_each_files_number(root):
    for name, number in [("a", "097"), ("b", "105")]:
        savemat(root / f"{name}.mat", {f"X{number}_ch{i}_time": NOISE[i] for i in (0, 1)})
    cuts = load(root, None, variable="X*_time")
    assert cuts.channel_names == cuts.data[1].channel_names == ["X*_ch0_time", "X*_ch1_time"]
    save_model(SignalFeatures(fs=10).fit(cuts.frame), root.parent / "model.skops")
    model = load_model(root.parent / "model.skops")
    info = read_model_info(root.parent / "model.skops")
    savemat(root.parent / "new.mat", {f"X7_ch{i}_time": NOISE[i] for i in (1, 0)} | {"z": NOISE})
    for options in ({}, {"variable": "X*_time"}):
        new = read_signal(root.parent / "new.mat", channels=info.channel_names, **options)
        assert_allclose(model.transform([new]), model.transform(cuts.frame[:1]))
    assert load(root, None, channels=cuts.channel_names).channel_names == cuts.channel_names
    savemat(root / "c.mat", {f"X106_ch{i + 1}_time": NOISE[i] for i in (0, 1)})
    with pytest.raises(ValueError, match=r"c\.mat has the channels"):
        load(root, None, variable="X*_time")
