"""Time columns and stated rates, in the layouts of real instruments with invented numbers."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sktoolwear.io import read_signal

N = 400
SIGNAL = np.random.default_rng(0).normal(size=(2, N)).round(3)


@pytest.fixture
def read(tmp_path):
    def write_and_read(header, row, **options):
        lines = [row(i, f"{a:.3f}", f"{b:.3f}") + "\n" for i, (a, b) in enumerate(SIGNAL.T)]
        (tmp_path / "cut.csv").write_text(header + "".join(lines), encoding="utf-8")
        return read_signal(tmp_path / "cut.csv", **options)

    return write_and_read


def timed(times):
    return lambda i, a, b: f"{times[i]:.6f},{a},{b}"


def plain(i, a, b):
    return f"{a},{b}"


def tektronix(i, a, b):
    settings = ["Record Length,4.0e+02", "Sample Interval,4.0e-06", "Trigger Point,1.25e+03", ","]
    left = [*settings, "Source,CH1", "Probe Atten,10.0"][i] if i < 6 else ","
    return f"{left},,  {(i - 100) * 4e-6:.12f},   {a},   {b},"


# The lines above the samples, a row of samples, the rate and the channels' names.
LAYOUTS = {
    "a time of any name, last": ("a,b,Aika\n", lambda i, a, b: f"{a},{b},{i / 8}", None, "a|b"),
    "a time between": ("a,Tid [ms],b\n", lambda i, a, b: f"{a},{i / 8},{b}", 8000, "a|b"),
    "a counter": ("Scan,a,b\n", lambda i, a, b: f"{i + 7},{a},{b}", None, "a|b"),
    "a counter named time": ("Time,a,b\n", timed(range(N)), None, "a|b"),
    "a counter that wraps": ("id,a,b\n", lambda i, a, b: f"{i % 64},{a},{b}", None, "a|b"),
    "a counter and a time": ("", lambda i, a, b: f"{i},{i / 500},{a},{b}", 500, "ch0|ch1"),
    "a time for each": ("t,a,t,b\n", lambda i, a, b: f"{i / 50},{a},{i / 50},{b}", 50, "a|b"),
    "seconds since 1970": ("a,utc,b\n", lambda i, a, b: f"{a},{17e8 + i / 100},{b}", 100, "a|b"),
    "ms since 1970": ("ts,a,b\n", lambda i, a, b: f"{17 * 10**11 + 4 * i},{a},{b}", 250, "a|b"),
    "ns since 1970": ("time,a,b\n", timed(17e17 + 5e6 * np.arange(N)), 200, "a|b"),
    "ns since boot": ("timestamp,a,b\n", timed(15e11 + 5e6 * np.arange(N)), None, "a|b"),
    "spreadsheet days": ("Time,a,b\n", timed(45_000 + np.arange(N) / 86_400), None, "a|b"),
    "seconds and nanoseconds": (
        "secs,nsecs,a,b\n",
        lambda i, a, b: f"{17 * 10**8 + i // 100},{i % 100 * 10**7},{a},{b}",
        100,
        "a|b",
    ),
    "hours to microseconds": (
        "",
        lambda i, a, b: f"9,59,{39 + (i > 249)},{(990_000 + 40 * i) % 10**6},{a},{b}",
        25_000,
        "ch0|ch1",
    ),
    "years to seconds": (
        "Year,Month,Day,Hour,Minute,Second,a,b\n",
        lambda i, a, b: f"2026,1,5,9,{i // 60},{i % 60},{a},{b}",
        1,
        "a|b",
    ),
    "day first": (
        "Wann;a;b\n",
        lambda i, a, b: f"05.01.2026 10:00:{i / 10:06.3f};{a};{b}".replace(".", ","),
        10,
        "a|b",
    ),
    "quoted dates past noon": (
        "When,a,b\n",
        lambda i, a, b: (
            f'"Jan 5, 2026 {12 if i < 200 else 1}:{59 if i < 200 else 0:02}:'
            f'{(40 + i / 10) % 60:04.1f} PM",{a},{b}'
        ),
        10,
        "a|b",
    ),
    "whole seconds": (
        "Time,a,b\n",
        lambda i, a, b: f"10:00:{(i + 7) // 20:02},{a},{b}",
        20,
        "a|b",
    ),
    "a total under dates": (
        "When,a,b\n",
        lambda i, a, b: f"2026-01-05 10:00:{i / 10:04.1f},{a},{b}" + "\nTotal,7,9" * (i == N - 1),
        10,
        "a|b",
    ),
    "nameless stamps and their milliseconds": (
        "",
        lambda i, a, b: f"10:00:{i // 10:02},{i % 10 * 100},{a},{b}",
        10,
        "ch0|ch1",
    ),
    "blanks, dates and decimal commas": (
        "",
        lambda i, a, b: f"2026-01-05 10:{i // 60:02}:{i % 60:02} {a} {b}".replace(".", ","),
        1,
        "ch0|ch1",
    ),
    "a stated rate": ("Rate (Hz):,2500,2500\na,b\n", plain, 2500, "a|b"),
    "a rate in words": ("# Actual sampling frequency in kHz = 2.5\n", plain, 2500, "ch0|ch1"),
    "a rate that is an interval": ("Sampling rate,10 ms\n\na,b\n", plain, 100, "a|b"),
    "an interval": ("Sample Interval,4e-06\nRecord Length,400\na,b\n", plain, 250_000, "a|b"),
    "an interval without a unit": ("Interval,10\na,b\n", plain, None, "a|b"),
    "a bare time in ms": ("fs: 2 kHz\nTime,a,b\n", timed(np.arange(N) / 2), 2000, "a|b"),
    "Tektronix": ("", tektronix, 250_000, "ch0|ch1"),
    "LeCroy": (
        "LECROY,1,Waveform\nSegments,1,SegmentSize,400\nSegment,TrigTime,TimeSinceSegment1\n"
        "#1,07-Mar-2021 07:39:21,0\nTime,Ampl1,Ampl2\n",
        timed(np.arange(N) / 1000),
        1000,
        "Ampl1|Ampl2",
    ),
    "Rigol": (
        "X,CH1,CH2,Start,Increment,\nSequence,Volt,Volt,-4.0e-03,4.0e-05,\n",
        lambda i, a, b: f"{i},{a},{b},",
        25_000,
        "CH1|CH2",
    ),
    "Keysight": ("x-axis,1,2\nsecond,Volt,Volt\n", timed(np.arange(N) / 1000), 1000, "1|2"),
    "a time axis that outlasts the channels": (
        "x-axis,1,2\nsecond,Volt,Volt\n-2E-03,,\n-1E-03,,\n",
        lambda i, a, b: f"{i / 1000},{a},{b}" + "\n0.4,," * (i == N - 1),
        1000,
        "1|2",
    ),
    "pandas' numbers": (",0,1\n", lambda i, a, b: f"{i},{a},{b}", None, "ch0|ch1"),
    "settings for each channel": ("Legend,A,B\nOn/Off,ON,ON\nData\n", plain, None, "ch0|ch1"),
    "a labelled header": (";Headers, time,a,b\n", timed(np.arange(N) / 50), 50, "a|b"),
    "samples per second": ("Sampling rate: 500 samples per second\na,b\n", plain, 500, "a|b"),
    "Yokogawa": (
        '"Header Size",9\n"TraceName","CH1","CH2"\n"BlockSize",400,400\n"VUnit","V","V"\n'
        '"SampleRate",6250.0,6250.0\n"HResolution",1.6E-04,1.6E-04\n"HUnit","s","s"\n'
        '"Date","2021/03/03","2021/03/03"\n"Time","10:00:00.5","10:00:00.5"\n\n',
        lambda i, a, b: f",{a},{b},",
        6250,
        "CH1|CH2",
    ),
    "Graphtec": (
        "Vendor,GRAPHTEC\nSampling interval,100ms\nData\nNumber,Date&Time,ms,CH1,CH2,Alarm\n"
        "NO.,Time,ms,V,V,A1234\n",
        lambda i, a, b: (
            f"{i + 1},2021/03/03 10:00:{i // 10:02},{i % 10 * 100},{a},{b},LLLL".replace("-", "- ")
        ),
        10,
        "CH1|CH2",
    ),
    "Hioki": (
        '"File name","A.CSV","V 1.2"\n"Trigger Time","21-03-03 10:00:00"\n"Ch","CH1","CH2"\n'
        '"Mode","Voltage","Voltage"\n"Ratio","1.0E+00","1.0E+00"\n"Time","CH1[V]","CH2[V]","Event"\n',
        lambda i, a, b: f"{i / 100:.9E},{a},{b},",
        100,
        "CH1[V]|CH2[V]",
    ),
    "Dewesoft": (
        "Data info\nSample rate:\t2000\nNumber of channels:\t2\n\nEvents\nEvent Type\tEvent\tTime\n"
        "1\tstoring started\t0\n2\tstoring stopped\t0.2\n\nData1\nTime (s)\tAI 1 (V)\tAI 2 (V)\n",
        lambda i, a, b: f"{i / 2000}\t{a}\t{b}",
        2000,
        "AI 1 (V)|AI 2 (V)",
    ),
    "Logger Pro": (
        "Vernier Format 2\nrun.cmbl 3/3/2021 10:00:00\nLatest\nTime\tForce\tAngle\nt\tF\tphi\n"
        "s\tN\trad\n\n",
        lambda i, a, b: f"{i / 50}\t{a}\t{b}",
        50,
        "F|phi",
    ),
    "settings right above the samples": (
        "Model,DL\nTraceName,CH1,CH2\nSampleRate,500,500\nHUnit,s,s\nDisplayPointNo.,1,1\n\n",
        lambda i, a, b: f",{a},{b}",
        500,
        "CH1|CH2",
    ),
    "one word for all channels": (
        "TIMESTAMP,RECORD,a,b\nTS,RN,N,N\n,,Smp,Smp\n",
        lambda i, a, b: f"2026-01-05 10:00:{i / 10:04.1f},{i},{a},{b}",
        10,
        "a|b",
    ),
    "one rare unit for all channels": ("t,a,b\nms,lbf,lbf\n", timed(range(N)), 1000, "a|b"),
    "a unit inside the name": ("Time (ms) Run #1,a,b\n", timed(np.arange(N) / 20), 20_000, "a|b"),
    "a time in samples": ("Time (samples),a,b\n", timed(range(N)), None, "a|b"),
    "a nameless time in s or ms": ("", timed(np.arange(N) / 10), None, "ch0|ch1"),
    "a nameless time of 100 Hz": ("", timed(np.arange(N) / 100), 100, "ch0|ch1"),
    "a label in every row": ("Ready\n", lambda i, a, b: f"a/g:\t{a}\t{b}", None, "ch0|ch1"),
    "a rate for each channel": ("Sampling Rate (S/s/ch),51200\na,b\n", plain, 51_200, "a|b"),
    "a rate in thousands": ("Sample Rate,25.6k\na,b\n", plain, 25_600, "a|b"),
    "an update rate": ("// Update Rate: 100.0Hz\na,b\n", plain, 100, "a|b"),
    "names with blanks between blanks": (
        "Time (ms)   Force X   Force Y\n",
        lambda i, a, b: f"{i / 2}   {a}   {b}",
        2000,
        "Force X|Force Y",
    ),
}


@pytest.mark.parametrize(("header", "row", "fs", "names"), LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(read, header, row, fs, names):
    recording = read(header, row)
    assert (recording.fs, "|".join(recording.channel_names)) == (fs, names)
    assert_allclose(recording.signal, SIGNAL, rtol=1e-6)
    if fs is None:
        assert read(header, row, fs=77).fs == 77
    else:
        with pytest.raises(ValueError, match="not at fs=77"):
            read(header, row, fs=77)


def test_a_sensor_that_rises_stays(read):
    def row(i, a, b):
        return f"{min(i, 30) + (i > 30) * float(a)},{1 - np.exp(-i / 40)},{i % 50 * 7.2},{i // 300}"

    assert read("a,b,c,d\n", row).channel_names == list("abcd")
    assert read("", lambda i, a, b: f"0,0,0,{i % 200},{a}").signal.shape[0] == 4


def test_a_ramp_is_a_channel_only_on_request(read):
    header, row = "Time,Z (mm),a\n", lambda i, a, b: f"{i / 100},{i / 7},{a}"
    assert read(header, row).channel_names == ["a"]
    assert read(header, row, channels=["Z (mm)", 0]).channel_names == ["Z (mm)", "a"]
    assert read(header, row, time_column=None).channel_names == ["Time", "Z (mm)", "a"]


def test_a_named_time_column_in_seconds_since_1970(read):
    recording = read("a,b,c\n", lambda i, a, b: f"{a},{b},{17e8 + i / 1000:.3f}", time_column="c")
    assert recording.fs == 1000


UNEVEN = {
    "drift": np.cumsum(1 + 0.02 * np.sign(np.arange(N) - N / 2)) / 100,
    "jitter": (np.arange(N) + np.random.default_rng(0).uniform(-0.45, 0.45, N)) / 100,
    "bursts": np.arange(N) // 3 * 0.03 + np.arange(N) % 3 * 1e-4,
    "a late stamp": (np.arange(N) + 0.9 * (np.arange(N) == 200)) / 100,
}


@pytest.mark.parametrize("times", UNEVEN.values(), ids=UNEVEN)
def test_drift_and_jitter_are_no_gap(read, times):
    assert read("Time (s),a,b\n", timed(times)).fs == pytest.approx(100, 1e-2)


LOSSY = {
    "first": np.r_[0, np.arange(4, N + 3)],
    "last": np.r_[np.arange(N - 1), N + 3],
    "one in jitter": np.delete(np.arange(N + 1), 99) + np.resize([0.1, -0.1, 0], N),
    "many": np.sort(np.random.default_rng(0).choice(500, N, replace=False) ** 1.0),
    "another rate": np.cumsum(np.repeat([1, 1.25], N // 2)),
}


@pytest.mark.parametrize("times", LOSSY.values(), ids=LOSSY)
@pytest.mark.parametrize("header", ["", "Time,a,b\n"])
def test_a_gap_is_refused_with_advice_that_works(read, header, times):
    row = timed(times / 100)
    with pytest.raises(ValueError, match=r'gap.*time_column="ignore" and fs='):
        read(header, row)
    assert_allclose(read(header, row, time_column="ignore", fs=100).signal, SIGNAL, rtol=1e-6)
    assert len(read("Time,a,b\n", row, time_column=None, fs=100).signal) == 2


def test_a_row_for_each_channel(tmp_path):
    np.savetxt(tmp_path / "cut.csv", SIGNAL, delimiter=",")
    assert_allclose(read_signal(tmp_path / "cut.csv").signal, SIGNAL, rtol=1e-6)
