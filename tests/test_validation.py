import tracemalloc

import numpy as np
import pandas as pd
import pytest
from sklearn import config_context
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline

import sktoolwear as sk
from sktoolwear._core import resources


def test_a_2d_array_is_one_channel(rng):
    X = rng.normal(size=(4, 200))
    step = sk.ButterworthFilter(1000, 100)
    np.testing.assert_array_equal(step.fit_transform(X), step.fit_transform(X[:, None]))
    np.testing.assert_array_equal(step.fit_transform(X), step.fit_transform(list(X)))


def test_width_is_enforced_only_between_2d_inputs(rng):
    step = sk.ChannelScaler().fit(rng.normal(size=(4, 50)))
    with pytest.raises(ValueError, match="expecting 50 features"):
        step.transform(np.ones((1, 60)))
    assert step.transform(np.ones((1, 1, 60))).shape == (1, 1, 60)
    assert step.fit(np.ones((2, 1, 50))).transform(np.ones((1, 60))).shape == (1, 1, 60)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        ([np.ones((2, 50)), np.ones((3, 50))], "Cut 1 has 3 channels, but the first cut has 2"),
        ([np.ones((2, 50)), np.ones((2, 0))], "Cut 1 is empty"),
        ([np.ones((2, 50)), None], "Cut 1 holds values of type object"),
        ([np.ones((500, 2)), np.ones((600, 2))], "swap the last two axes"),
        (np.ones((2, 3, 4, 50)), r"Expected signals of shape \(n_cuts, n_channels, n_times\)"),
        (np.full((1, 1, 9), 1e300), "Cut 0 contains infinity"),
    ],
)
def test_bad_input_names_its_cause(X, message):
    with pytest.raises(ValueError, match=message):
        sk.ChannelScaler().fit(X)


def test_a_shuffled_frame_keeps_features_beside_their_cut(milling):
    signal = make_pipeline(sk.CutSegmenter(milling.fs, 0.5), sk.SignalFeatures(milling.fs))
    columns = ColumnTransformer(
        [("signal", signal, "signal")], remainder="passthrough", verbose_feature_names_out=False
    ).set_output(transform="pandas")
    shuffled = columns.fit_transform(milling.frame.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(shuffled.sort_index(), columns.fit_transform(milling.frame))
    assert {"tool", "age", "ch0_rms"} <= set(shuffled)


def test_pandas_output_everywhere_leaves_signals_alone(milling):
    with config_context(transform_output="pandas"):
        steps = make_pipeline(sk.CutSegmenter(milling.fs), sk.SignalFeatures(milling.fs))
        assert "ch0_rms" in steps.fit_transform(milling.data[:2])


@pytest.mark.parametrize(
    "step",
    [
        sk.SignalFeatures(1000),
        sk.CutSegmenter(1000, 1.0),
        sk.CutSegmenter(1000, None),
        sk.Resampler(1000, 20),
        sk.FFTSpectrum(1000),
        sk.STFTSpectrogram(1000, 32, 8),
        sk.CWTScalogram(1000, n_scales=8, n_columns=8),
        sk.Windower(100, 10),
    ],
    ids=repr,
)
def test_memory_maps_are_not_copied_whole(step, tmp_path):
    X = np.lib.format.open_memmap(tmp_path / "X.npy", "w+", np.float32, (200, 2, 50_000))
    step.fit_transform(X[:1])
    tracemalloc.start()
    step.fit_transform(X)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < X.nbytes / 3


def test_an_output_that_cannot_fit_is_refused_before_any_work():
    huge = np.broadcast_to(np.float32(1), (10**5, 7, 10**6))
    with pytest.raises(MemoryError, match=r"ButterworthFilter needs 2800\.0 GB"):
        sk.ButterworthFilter(1000, 100).fit_transform(huge)


def test_threads_do_not_change_results(milling, monkeypatch):
    results = []
    for n_threads in "13":
        monkeypatch.setenv("OMP_NUM_THREADS", n_threads)
        results.append(sk.SignalFeatures(milling.fs).fit_transform(milling.data))
    np.testing.assert_array_equal(*results)


@pytest.mark.parametrize(
    ("controller", "limit", "used"),
    [("", "memory.max", "anon"), ("memory", "memory.limit_in_bytes", "total_rss")],
)
def test_a_containers_limit_counts(tmp_path, monkeypatch, controller, limit, used):
    (tmp_path / "cgroup").write_text(f"7:cpu:/\n0:{controller}:/pod/job\n")
    for name, value in {"pod": 300_000_000, "pod/job": "max"}.items():
        (group := tmp_path / controller / name).mkdir(parents=True)
        (group / limit).write_text(f"{value}\n")
        (group / "memory.stat").write_text(f"{used} 100000000\nfile 190000000\n")
    monkeypatch.setattr(resources, "OWN_GROUPS", tmp_path / "cgroup")
    monkeypatch.setattr(resources, "GROUPS", tmp_path)
    resources.check_fits_in_memory(45_000_000, "The job")
    with pytest.raises(MemoryError, match=r"0\.2 GB is free"):
        sk.ChannelScaler().fit(np.ones((1, 1, 9))).transform(np.broadcast_to(1, (70, 1, 10**6)))
