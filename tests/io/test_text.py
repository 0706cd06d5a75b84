import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from sktoolwear.io import read_signal

FORCES = np.random.default_rng(0).normal(size=(3, 40)).round(4) * 100
ROWS = [",".join(f"{v:.4f}" for v in (i / 10_000, *row)) for i, row in enumerate(FORCES.T)]
BODY = "\n".join(ROWS) + "\n"
CLEAN = "Time,Fx,Fy,Fz\n" + BODY
DYNOWARE = (
    "DynoWare,Version 3.2.0.0\nFilename:,cut.dwd\nSampling rate [Hz]:,10000\n"
    "Measuring time [s]:,0.004\nTime,Fx,Fy,Fz\ns,N,N,N\n" + BODY
)


def european(text, separator=";"):
    return text.replace(",", separator).replace(".", ",")


@pytest.fixture
def read(tmp_path):
    def write_and_read(text, encoding="utf-8", **options):
        path = tmp_path / "cut [1].csv"
        path.write_bytes(text.encode(encoding))
        return read_signal(path, **options)

    return write_and_read


SAME = {
    "clean": CLEAN,
    "units": "Time,Fx,Fy,Fz\ns,N,N,N\n" + BODY,
    "dynoware": DYNOWARE,
    "dynoware in europe": european(DYNOWARE),
    "semicolons": european(CLEAN),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": european(CLEAN, "\t"),
    "spaces": "# " + CLEAN.replace(",", "   "),
    "spaces after commas": CLEAN.replace(",", ", "),
    "blank lines": CLEAN.replace("\n", "\n\n"),
    "trailing separators": CLEAN.replace("\n", ",\n") + ",,,,\n",
    "windows": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "old mac": CLEAN.replace("\n", "\r"),
    "no last line end": CLEAN[:-1],
    "windows twice": CLEAN.replace("\n", "\r\r\n"),
    "a footer": CLEAN + "\nEnd of data\n",
    "a summary": CLEAN + "\nMean,1.0,2.0,3.0\nMax,3.0,4.0,5.0\n",
    "closing tags": CLEAN + "\nTagsBegin:\nOverloadRatio:,0.0\nTagsEnd:\n",
    "an empty column for remarks": CLEAN.replace("Fz", "Fz,Comment"),
    "rare units": "Time,Fx,Fy,Fz\nSecond,Newton,Newton,lbf\n" + BODY,
    "title": "Cut 7 of tool 3\n\n" + CLEAN,
    "quoted decimal commas": '"' + european(CLEAN, '","').replace("\n", '"\n"')[:-1],
    "all quoted": '"' + CLEAN.replace(",", '","').replace("\n", '"\n"')[:-1],
    "a text column": "Time,Fx,Fy,Fz,State\n" + BODY.replace("\n", ",ok\n"),
    "a pandas index": ",Time,Fx,Fy,Fz\n" + "".join(f"{i},{r}\n" for i, r in enumerate(ROWS)),
}


@pytest.mark.parametrize("text", SAME.values(), ids=SAME)
def test_reads_like_a_clean_file(read, text):
    recording = read(text)
    assert (recording.fs, recording.channel_names) == (10_000, ["Fx", "Fy", "Fz"])
    assert_allclose(recording.signal, FORCES, rtol=1e-6)


def test_without_a_header_the_first_sample_is_kept(read):
    plain = "".join(row.partition(",")[2] + "\n" for row in ROWS)
    for text, fs in [
        (plain, None),
        (european(plain), None),
        (BODY, 10_000),
        ("fs = 2 kHz\n" + plain, 2000),
    ]:
        recording = read(text)
        assert (recording.fs, recording.channel_names) == (fs, ["ch0", "ch1", "ch2"])
        assert_allclose(recording.signal, FORCES, rtol=1e-6)
    assert read("1,2\n3,4\n5,6\n").signal.tolist() == [[1, 3, 5], [2, 4, 6]]
    assert read("1.5\n2.5\n").signal.tolist() == [[1.5, 2.5]]


def test_numbers_and_statements_at_the_top_are_neither_samples_nor_names(read):
    assert read("0,1,2\n7,5,9\n4,6,8\n").signal.tolist() == [[7, 4], [5, 6], [9, 8]]
    assert read(",0,1\n0,5,9\n1,6,8\n").signal[-1].tolist() == [9, 8]
    assert read("Peak: 0.5 (linear)\n0.5\n0.25\n").channel_names == ["ch0"]


def test_channels_come_in_the_order_asked_for(read):
    recording = read(CLEAN, channels=["Fz", 0])
    assert recording.channel_names == ["Fz", "Fx"]
    assert_allclose(recording.signal, FORCES[[2, 0]], rtol=1e-6)


@pytest.mark.parametrize("header", ["Time (ms),F", "time_ms,F", "t [ms],F", "Zeit,F\nms,N"])
def test_the_time_unit_counts(read, header):
    assert read(header + "\n0,1.5\n2,1.5\n4,2.5\n").fs == 500


def test_timestamps_and_torque(read):
    text = "timestamp,T\n" + "".join(f"2026-01-05 10:00:00.{i:03d},{i % 3}\n" for i in range(9))
    assert (read(text).fs, read(text).channel_names) == (1000, ["T"])


@pytest.mark.parametrize(
    ("fs", "form"), [(2048, ".6f"), (2048, ".3f"), (750, ".3f"), (51_200, ".4f"), (50_000, ".5g")]
)
def test_rounded_times_give_the_rate(read, fs, form):
    text = "Time,F\n" + "".join(f"{i / fs:{form}},1.5\n" for i in range(60_000))
    assert read(text).fs == fs


BAD = {
    "commas twice": (CLEAN.replace(".", ","), "commas both"),
    "commas twice, no header": (BODY.replace(".", ","), "commas both"),
    "commas twice, one column": ("Fx\n1,5\n2,25\n", "commas both"),
    "cut between values": (CLEAN[: CLEAN.rindex(",")], "truncated"),
    "cut inside a number": (CLEAN[:-3], "truncated"),
    "one lost sample": (CLEAN.replace(ROWS[20] + "\n", ""), "gap in its time column"),
    "time starts again": (CLEAN + BODY, "does not rise"),
    "a second header": (CLEAN + CLEAN, "'Time' in line 42"),
    "an empty cell": (CLEAN.replace(ROWS[5], "0.0005,,1,1"), "empty cell in line 7, column Fx"),
    "a damaged first row": (CLEAN.replace(ROWS[0], "n/a,1,1,1"), "'n/a' in line 2"),
    "an extra value": (CLEAN.replace(ROWS[1], ROWS[1] + ",7"), "values in line 3"),
    "thousands": (european(CLEAN).replace("0,0003;", "0,0003;1.0"), "thousands"),
    "thousands in every row": ("Fx;Fy\n1.200,5;1,5\n1.300,5;2,5\n", "'1.200,5' in line 2"),
    "thousands or decimals": ("Fx\tFy\n987\t12\n1,250\t14\n", "decimal or a thousands"),
    "thousands beside decimal commas": (
        european(CLEAN.replace(ROWS[5], "0.0005,X,1,1")).replace("X", "1.200"),
        "'1.200' in line 7",
    ),
    "an empty column": ("Fx,Fy,Fz\n" + "1.5,,2.5\n" * 9, "empty cell in line 2, column Fy"),
    "an empty last column": ("Fx,Fy,Fz\n" + "1.5,2.5,\n" * 9, "empty cell in line 2, column Fz"),
    "a sensor that fails": ("Fx,Fy\n1.5,2\n" + "1.5,OVER\n" * 40, "'OVER' in line 3, column Fy"),
    "an unknown unit of time": (CLEAN.replace("Time", "Time (ticks)"), "'ticks'.*time_unit="),
    "an unknown unit of rate": ("Sample rate: 2 furlongs\n" + CLEAN, "unknown unit 'furlongs'"),
    "an ambiguous rate": ("fs = 25,600 Hz\n" + CLEAN, "'25,600'.*decimal="),
    "two rates": ("fs = 2 kHz\n" + CLEAN.replace("Time", "Time (s)"), "several sampling rates"),
    "labelled numbers": ("x=1.5,2.5\n" * 9, "'x=1.5' in line 1"),
    "a spectrum": (CLEAN.replace("Time", "f (Hz)"), "spectrum"),
    "no data": ("Time,Fx\n", "no rows of numbers"),
    "nothing": ("", "empty"),
}


@pytest.mark.parametrize(("text", "message"), BAD.values(), ids=BAD)
def test_bad_text_names_the_file_and_the_cause(read, text, message):
    with pytest.raises(ValueError, match=rf"cut \[1\]\.csv.*{message}"):
        read(text)


def test_contradictions_and_unknown_channels(read):
    with pytest.raises(ValueError, match="10000 Hz, not at fs=5000"):
        read(CLEAN, fs=5000)
    with pytest.raises(ValueError, match=r"no channel 'Time'.*\['Fx', 'Fy', 'Fz'\]"):
        read(CLEAN, channels=["Time"])


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "cp1252", "utf-8-sig"])
def test_encodings(read, encoding):
    recording = read(CLEAN.replace("Time", "Time (µs)").replace("\n", "\r\n"), encoding)
    assert (recording.fs, recording.channel_names) == (1e10, ["Fx", "Fy", "Fz"])
    assert_allclose(recording.signal, FORCES, rtol=1e-6)


def test_what_cannot_be_detected_can_be_stated(read, tmp_path):
    path = tmp_path / "cut.csv"
    path.write_text("主軸,送り\n1.5,2.5\n0.5,1.5\n", encoding="cp932")
    assert read_signal(path, encoding="cp932").channel_names == ["主軸", "送り"]
    assert read("a~b\n1~2\n", separator="~").signal.tolist() == [[1], [2]]
    assert read("Fx\n1,5\n2,25\n", decimal=",").signal.tolist() == [[1.5, 2.25]]
    assert read("a;b\n1.200,5;1\n1.300;2\n", decimal=",").signal[0].tolist() == [1200.5, 1300]
    assert read("a\tb\n987\t1\n1,250\t2\n", decimal=".").signal[0].tolist() == [987, 1250]
    assert read("1,2,3,4\n" + CLEAN, skip_rows=1).fs == 10_000
    assert read("tick,F\n0,1\n2,0\n4,1\n", time_column="tick", time_unit="ms").fs == 500


@given(
    st.sampled_from([(",", "."), (";", "."), (";", ","), ("\t", ","), (" ", "."), ("|", ".")]),
    st.integers(1, 5),
    st.integers(1, 60),
    st.sampled_from([".6e", ".3f", ".7g"]),
)
def test_any_dialect_round_trips(tmp_path_factory, dialect, n_channels, n_times, form):
    separator, mark = dialect
    signal = np.random.default_rng(n_times).normal(size=(n_channels, n_times))
    rows = [[f"F{i}" for i in range(n_channels)], *([f"{v:{form}}" for v in r] for r in signal.T)]
    path = tmp_path_factory.mktemp("text") / "cut.txt"
    path.write_text("".join(separator.join(row).replace(".", mark) + "\n" for row in rows))
    if n_channels == 1 and mark == ",":
        with pytest.raises(ValueError, match="commas both"):
            read_signal(path)
    else:
        assert_allclose(read_signal(path).signal, signal, atol=1e-3)
