import csv
import sys
import tracemalloc
from pathlib import Path

import h5py
import nptdms
import numpy as np
import openpyxl
import polars as pl
import pytest
import pyuff
import soundfile
from numpy.testing import assert_allclose
from scipy.io import matlab, savemat, wavfile

from sktoolwear.io import read_signal, split_cuts

SIGNAL = np.random.default_rng(0).uniform(-1, 1, (2, 500)).astype(np.float32)


def write_hdf5(path, signal=SIGNAL):
    with h5py.File(path, "w") as file:
        file["run/data"] = signal.T
        file["run"].attrs["sample_rate"] = 2000


def write_tdms(path, signal=SIGNAL, **properties):
    step = {"wf_increment": 1 / 2000} | properties
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment(
            [nptdms.ChannelObject("g", f"F{i}", x, step) for i, x in enumerate(signal)]
        )


def write_uff(path, func_type=1, binary=0):
    common = {"type": 58, "func_type": func_type, "binary": binary, "x": np.arange(500) / 2000}
    common |= {"rsp_node": 1, "rsp_dir": 1, "ref_node": 0, "ref_dir": 0, "abscissa_spacing": 1}
    common |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 12}
    common |= {"orddenom_spec_data_type": 0}
    sets = [common | {"id1": f"F{i}", "data": x.astype(float)} for i, x in enumerate(SIGNAL)]
    pyuff.UFF(str(path)).write_sets(sets, mode="add")


def write_workbook(path, sheets=("run",)):
    workbook = openpyxl.Workbook()
    workbook.active.append(["Operator", 7])
    for name in sheets:
        sheet = workbook.create_sheet(name)
        sheet.append(["Time (ms)", "x", "y"])
        for i, row in enumerate(SIGNAL.T.tolist()):
            sheet.append([i / 2, *row])
    workbook.save(path)


def write_lvm(path, n_rows=50, step=0.001, axis="Time"):
    path.write_text(
        "LabVIEW Measurement\t\nSeparator\tTab\nX_Columns\tOne\n***End_of_Header***\t\n\t\n"
        f"Channels\t1\t\nSamples\t50\t\nX_Dimension\t{axis}\t\nDelta_X\t{step:f}\t\n"
        "***End_of_Header***\t\t\nX_Value\tF\tComment\n"
        + "".join(f"{i * step:f}\t{SIGNAL[0, i]:f}\n" for i in range(n_rows))
    )


WRITERS = {
    "uff": write_uff,
    "unv": lambda path: write_uff(path, binary=1),
    "xlsx": write_workbook,
    "npz": lambda path: np.savez(path, data=SIGNAL, fs=2000),
    "mat": lambda path: savemat(path, {"data": SIGNAL.T, "t": np.arange(500) / 2000, "note": "x"}),
    "h5": write_hdf5,
    "tdms": write_tdms,
    "wav": lambda path: soundfile.write(path, SIGNAL.T, 2000, "FLOAT"),
    "parquet": lambda path: pl.DataFrame(
        {"time": np.arange(500) / 2000, "x": SIGNAL[0], "y": SIGNAL[1]}
    ).write_parquet(path),
}


@pytest.mark.parametrize("suffix", WRITERS)
def test_round_trip_and_truncation(tmp_path, suffix):
    path = tmp_path / f"cut.{suffix}"
    WRITERS[suffix](path)
    recording = read_signal(path, channels=[1, 0])
    assert recording.fs == 2000
    assert_allclose(recording.signal, SIGNAL[::-1])
    path.write_bytes(path.read_bytes()[:-1000])
    with pytest.raises(ValueError, match=f"cut.{suffix} is truncated"):
        read_signal(path)


def test_several_variables_are_listed_and_can_be_picked(tmp_path):
    path = tmp_path / "cut.mat"
    savemat(path, {"force": {"x": SIGNAL[0], "y": SIGNAL[1]}, "ae": SIGNAL[0, :99]})
    with pytest.raises(ValueError, match=r"\['force/x', 'force/y', 'ae'\] with variable="):
        read_signal(path)
    assert read_signal(path, variable="ae").signal.shape == (1, 99)
    for options in (
        {"variable": "force"},
        {"variable": ["force/x", "force/y"]},
        {"channels": ["x", "y"]},
    ):
        assert_allclose(read_signal(path, **options).signal, SIGNAL)
    with pytest.raises(ValueError, match="one length"):
        read_signal(path, channels=["x", "ae"])


@pytest.mark.parametrize(("name", "write"), [("big.h5", write_hdf5), ("big.tdms", write_tdms)])
def test_only_the_selected_channels_are_loaded(tmp_path, name, write):
    signal = np.ones((32, 100_000), np.float32)
    write(tmp_path / name, signal)
    tracemalloc.start()
    read_signal(tmp_path / name, channels=[5])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < signal.nbytes / 5


def test_numbered_variables_are_found_by_a_pattern(tmp_path):
    path = tmp_path / "97.mat"
    savemat(path, {"X097_DE_time": SIGNAL[0], "X097_FE_time": SIGNAL[1], "X097RPM": 1797})
    assert read_signal(path, variable="X*_DE_time").channel_names == ["X097_DE_time"]
    assert_allclose(read_signal(path, variable="*_time").signal, SIGNAL)
    assert_allclose(read_signal(path).signal, SIGNAL)


def test_named_elements_of_a_struct_array(tmp_path):
    elements = np.array([("force", SIGNAL[0, :99]), ("ae", SIGNAL[1])], "O,O")
    elements.dtype.names = "Name", "Data"
    savemat(tmp_path / "cut.mat", {"run7": {"Y": elements}})
    assert_allclose(read_signal(tmp_path / "cut.mat", variable="*/ae").signal, SIGNAL[1:])


@pytest.mark.parametrize(
    ("beside", "fs"),
    [
        ({"sr": 2000, "rate": 30}, 2000),
        ({"rate": 30}, None),
        ({"fs_kHz": 2}, 2000),
        ({"SampleRate": "2 kS/s"}, 2000),
        ({"dt_ms": 0.5}, 2000),
        ({"Tinterval": 0.0005}, 2000),
        ({"dt": 0.5}, None),
        ({"k": np.arange(500)}, None),
        ({"time_ms": np.arange(500) / 2}, 2000),
    ],
)
def test_what_lies_beside_an_array(tmp_path, beside, fs):
    savemat(tmp_path / "cut.mat", {"data": SIGNAL} | beside)
    recording = read_signal(tmp_path / "cut.mat")
    assert (recording.fs, recording.signal.shape) == (fs, SIGNAL.shape)


def test_matlab_objects_are_no_signal():
    path = Path(matlab.__file__).parent / "tests/data/sqr.mat"
    if not path.exists():
        pytest.skip("SciPy is installed without its test data")
    with pytest.raises(ValueError, match="MATLAB objects"):
        read_signal(path)


def test_an_archive_may_also_hold_a_dict(tmp_path):
    np.savez(tmp_path / "cut.npz", data=SIGNAL, notes={"tool": 3})
    assert_allclose(read_signal(tmp_path / "cut.npz").signal, SIGNAL)


def test_hdf5_units_scales_and_links(tmp_path):
    with h5py.File(tmp_path / "cut.h5", "w") as file:
        file["run/t"] = np.arange(500) / 10
        file["run/t"].attrs["units"] = "ms"
        file["run/x"] = np.round(SIGNAL[0] * 1e4).astype(np.int16)
        file["run/x"].attrs["scale_factor"] = 1e-4
        file["raw/y"] = SIGNAL[1]
        file["run/y"] = h5py.SoftLink("/raw/y")
        file["run/up"] = h5py.SoftLink("/")
    recording = read_signal(tmp_path / "cut.h5", variable="run")
    assert (recording.fs, recording.channel_names) == (10_000, ["x", "y"])
    assert_allclose(recording.signal, SIGNAL, atol=1e-4)


def test_tdms_steps(tmp_path):
    path = tmp_path / "cut.tdms"
    write_tdms(path, wf_increment=0.1, wf_xunit_string="ms")
    assert read_signal(path).fs == 10_000
    write_tdms(path, wf_increment=1.0)
    assert (read_signal(path).fs, read_signal(path, fs=50).fs) == (None, 50)
    write_tdms(path, wf_xunit_string="Hz")
    with pytest.raises(ValueError, match="spectrum"):
        read_signal(path)


def test_tdms_stamps_of_blocks_give_no_rate(tmp_path):
    stamps = np.datetime64("2026-01-05", "us") + np.arange(5) * 100_000
    with nptdms.TdmsWriter(tmp_path / "cut.tdms") as writer:
        writer.write_segment(
            [nptdms.ChannelObject("g", "at", stamps), nptdms.ChannelObject("g", "F", SIGNAL[0])]
        )
    recording = read_signal(tmp_path / "cut.tdms")
    assert (recording.fs, recording.channel_names) == (None, ["F"])


def test_tdms_channels_must_start_together(tmp_path):
    with nptdms.TdmsWriter(tmp_path / "cut.tdms") as writer:
        for i, x in enumerate(SIGNAL):
            stated = {"wf_increment": 1e-3, "wf_start_time": np.datetime64("2026-01-05", "s") + i}
            writer.write_segment([nptdms.ChannelObject("g", f"F{i}", x, stated)])
    with pytest.raises(ValueError, match="'F1' is 1 s late"):
        read_signal(tmp_path / "cut.tdms")
    assert read_signal(tmp_path / "cut.tdms", channels=["F1"]).fs == 1000


def test_a_stale_tdms_index_is_passed_over(tmp_path):
    for mode, index_file in ("w", True), ("a", False):
        with nptdms.TdmsWriter(str(tmp_path / "cut.tdms"), mode, index_file=index_file) as writer:
            writer.write_segment([nptdms.ChannelObject("g", "F", SIGNAL[0])])
    assert read_signal(tmp_path / "cut.tdms").signal.shape == (1, 1000)


def test_lvm_placeholders_spectra_and_lost_rows(tmp_path):
    path = tmp_path / "cut.lvm"
    write_lvm(path, step=1)
    assert (read_signal(path).fs, read_signal(path, fs=50).channel_names) == (None, ["F"])
    for fault, message in ({"axis": "Frequency"}, "spectrum"), ({"n_rows": 30}, "truncated"):
        write_lvm(path, **fault)
        with pytest.raises(ValueError, match=message):
            read_signal(path)


def test_uff_spectra_are_refused(tmp_path):
    write_uff(tmp_path / "cut.uff", func_type=2)
    with pytest.raises(ValueError, match="no time response"):
        read_signal(tmp_path / "cut.uff")


def test_a_sheet_can_be_picked(tmp_path):
    write_workbook(tmp_path / "cut.xlsx", ["up", "down"])
    with pytest.raises(ValueError, match=r"\['up', 'down'\] with variable="):
        read_signal(tmp_path / "cut.xlsx")
    assert read_signal(tmp_path / "cut.xlsx", variable="down").fs == 2000


@pytest.mark.parametrize("n_lost", [8, 2000])
def test_part_of_an_rf64_file_is_refused(tmp_path, n_lost):
    path = tmp_path / "cut.wav"
    soundfile.write(path, SIGNAL.T, 2000, "FLOAT", format="RF64")
    assert_allclose(read_signal(path).signal, SIGNAL)
    path.write_bytes(path.read_bytes()[:-n_lost])
    with pytest.raises(ValueError, match="truncated"):
        read_signal(path)


@pytest.mark.parametrize(("riff", "size"), [(2**32 - 1,) * 2, (0x7FFFF024, 0x7FFFF000), (8, 0)])
def test_a_wav_file_written_to_a_pipe(tmp_path, riff, size):
    path = tmp_path / "cut.wav"
    soundfile.write(path, SIGNAL.T, 2000, "PCM_16")
    data = bytearray(path.read_bytes())
    data[4:8], data[40:44] = riff.to_bytes(4, "little"), size.to_bytes(4, "little")
    path.write_bytes(data)
    assert_allclose(read_signal(path).signal, SIGNAL, atol=1e-4)


def test_exports_of_real_instruments(real_data):
    with (real_data / "exports/expected.csv").open() as file:
        for row in csv.DictReader(file):
            path, options = real_data / "exports" / row["file"], {}
            if "a real gap" in row["what goes wrong"]:
                with pytest.raises(ValueError, match=r'gap.*time_column="ignore" and fs='):
                    read_signal(path)
                options = {"time_column": "ignore", "fs": float(row["fs"])}
            recording = read_signal(path, **options)
            assert recording.channel_names == row["channel_names"].split("|"), path
            assert recording.signal.shape == (int(row["n_channels"]), int(row["n_times"])), path
            assert recording.signal[0, 0] == pytest.approx(float(row["first"])), path
            known = row["fs"] and "fs=None is also right" not in row["what goes wrong"]
            assert recording.fs == (pytest.approx(float(row["fs"]), 2e-3) if known else None), path


def test_a_missing_reader_gives_the_install_command(tmp_path, monkeypatch):
    write_tdms(tmp_path / "cut.tdms")
    monkeypatch.setitem(sys.modules, "nptdms", None)
    with pytest.raises(ImportError, match="pip install nptdms"):
        read_signal(tmp_path / "cut.tdms")


def test_pickled_arrays_are_refused(tmp_path):
    np.save(tmp_path / "cut.npy", np.array([{}, []], dtype=object))
    with pytest.raises(ValueError, match=r"cut\.npy"):
        read_signal(tmp_path / "cut.npy")


@pytest.mark.parametrize(
    ("name", "options", "shape", "fs", "first"),
    [
        ("milling_accelerometer.csv", {}, (2, 22_323), 2048, 0.56684142),
        ("long_single_header_multi_ch.lvm", {}, (3, 16_384), 1024, 0.05253),
        ("multi_time_column.lvm", {}, (2, 3), 51_200, -0.035229),
        ("no_decimal_separator.lvm", {}, (3, 4), 4000, -0.008807),
        ("short.lvm", {}, (2, 10), 25_600, 0.914018),
        ("short_new_line_end.lvm", {}, (2, 10), 25_600, 0.914018),
        ("with_empty_fields.lvm", {}, (3, 7), 1000, -0.011923),
        ("big_endian.tdms", {}, (2, 3500), 1000, 0),
        ("raw1.tdms", {}, (7, 2000), 50_000, -0.18402661),
        ("raw_timestamps.tdms", {}, (1, 128), 1000, 0),
        ("matlab_v73.mat", {"variable": "secondvar"}, (1, 4), None, 1),
        ("../uestc-bearing/N_800_5.mat", {}, (1, 139_264), 20_000, None),
    ],
)
def test_public_samples(real_data, name, options, shape, fs, first):
    path = real_data / "formats" / name
    if name in ("multi_time_column.lvm", "with_empty_fields.lvm"):  # shortened by hand
        with pytest.warns(UserWarning, match=f"only {shape[1]} of its"):
            recording = read_signal(path)
    else:
        recording = read_signal(path, **options)
    assert (recording.signal.shape, recording.fs) == (shape, fs)
    assert first is None or recording.signal[0, 0] == pytest.approx(first)


def test_public_wav_files_equal_scipy(real_data):
    paths = list((real_data / "formats").rglob("*.wav"))
    assert paths
    for path in paths:
        assert_allclose(read_signal(path).signal, wavfile.read(path)[1].T / 2**31)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("Digital_Input.tdms", "All Data"),
        ("matlab_v73.mat", "secondvar"),
        ("with_comments.lvm", "gap"),
    ],
)
def test_ambiguous_public_samples(real_data, name, message):
    with pytest.raises(ValueError, match=message):
        read_signal(real_data / "formats" / name)


def test_split_cuts_finds_every_cut_of_a_tools_life(milling):
    n_times = milling.data.shape[2]
    cuts, bounds = split_cuts(np.hstack(milling.data[:12]), milling.fs, return_bounds=True)
    steady = milling.bounds[:12] + n_times * np.arange(12)[:, None]
    assert [cut.shape for cut in cuts] == [(7, stop - start) for start, stop in bounds]
    assert_allclose(bounds, steady, atol=0.2 * n_times)
