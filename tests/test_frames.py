"""One input: frames, the columns that a step names, the rate that cuts state, and Polars."""

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import sktoolwear as sk
from sktoolwear._core.recording import ChannelName, as_recording
from sktoolwear._core.tables import object_series
from sktoolwear.evaluation import compare
from sktoolwear.io import read_signal, split_cuts

pytestmark = pytest.mark.filterwarnings("error::UserWarning")
FS, NAMES, Y = 1000, ["fx", "fy"], np.arange(12) % 2
CUTS = np.random.default_rng(0).normal(size=(12, 2, 3000)).astype(np.float32)
CUTS[Y == 1] *= 3


def recordings(fs=FS, names=NAMES):
    return [as_recording(cut, fs, names) for cut in CUTS]


def frame_of(cuts=CUTS, **columns):
    frame = pd.DataFrame({"tool": "T1", "signal": object_series(cuts), **columns})
    return frame.set_axis(np.arange(len(frame))[::-1] // 2)


@pytest.mark.parametrize(
    ("X", "message"),
    [
        (frame_of().rename(columns={"signal": "force"}), "no column 'signal'"),
        (frame_of()[["signal", "signal"]], "more than one column 'signal'"),
        (frame_of()[:0], "no rows"),
        (frame_of([CUTS[0], np.nan]), r"Cut 1 \(index 0\) is the single value nan"),
        (frame_of(["a.csv", "b.csv"]), "Cut 0 .* expected an array"),
        (frame_of([[[1, 2, 3], [1, 2]]]), "Cut 0 .* different lengths"),
    ],
)
def test_a_frame_without_cuts_says_so(X, message):
    with pytest.raises(ValueError, match=message):
        sk.ChannelScaler().fit(X)


def test_the_other_columns_are_never_taken_for_samples():
    frame = frame_of(CUTS[:, :1], tool=1, age=2.0)
    with pytest.raises(ValueError, match="no column 'signal'"):
        sk.ChannelScaler().fit(frame).transform(frame.drop(columns="signal"))


def test_a_column_transformer_may_pass_a_frame_of_signals():
    steps = make_pipeline(sk.ChannelScaler(), sk.SignalFeatures(FS, rpm="rpm", n_teeth=2))
    columns = ColumnTransformer([("cut", steps, ["signal", "rpm"])], remainder="passthrough")
    table = columns.set_output(transform="pandas").fit_transform(frame_of(rpm=3000))
    assert list(table) == list(columns.get_feature_names_out())
    assert list(table)[-2:] == ["cut__ch1_envelope_order4.75_db", "remainder__tool"]


@pytest.mark.parametrize("output", [None, "default", "pandas"])
def test_kept_columns_follow_the_features(output, tmp_path):
    frame = frame_of(age=np.arange(12.0))
    frame[7] = pd.Categorical(Y)
    steps = make_pipeline(
        sk.ChannelScaler(), sk.SignalFeatures(FS, keep_columns=True), None, memory=str(tmp_path)
    ).set_output(transform=output)
    for _ in ("computed", "cached"):
        table = steps.fit_transform(frame)
        assert table.attrs == {"context": ["tool", "age", 7]}
    assert list(table) == list(steps[:-1].get_feature_names_out())
    assert_frame_equal(table[["tool", "age", 7]], frame.drop(columns="signal"))
    other = steps.transform(frame.drop(columns=["age", 7]).assign(feed=1))
    assert other.attrs["context"] == list(other)[-2:] == ["tool", "feed"]
    assert_array_equal(steps.transform(CUTS), table.iloc[:, :-3])


def test_memory_computes_each_step_once_for_a_selection_of_rows(tmp_path):
    frame = frame_of(age=np.arange(12.0)).iloc[[0, 1, 2, 5, 7]]
    steps = make_pipeline(sk.ChannelScaler(), sk.SignalFeatures(FS), None, memory=str(tmp_path))
    for _ in ("computed", "cached"):
        steps.fit(frame)
        assert len(list(tmp_path.rglob("output.pkl"))) == 2


def test_a_kept_column_may_not_have_a_features_name():
    step = sk.SignalFeatures(FS, keep_columns=True)
    for method in (step.fit(frame_of()).transform, step.fit):
        with pytest.raises(ValueError, match=r"\['ch0_rms'\] of X have the names of features"):
            method(frame_of(ch0_rms=1))


@pytest.mark.parametrize("rpm", [600, 3000, 9000])
def test_a_constant_speed_column_gives_what_the_number_gives(rpm):
    by_name, by_number = (sk.SignalFeatures(FS, rpm=one, n_teeth=2) for one in ("n", rpm))
    frame = frame_of(n=rpm)
    assert_frame_equal(
        by_name.fit_transform(frame), by_number.fit_transform(frame), check_exact=True
    )


def test_each_cut_has_the_harmonics_of_its_own_speed():
    speeds = np.array([3000, 6000, 300, 9000])
    tones = np.sin(2 * np.pi * (2 * speeds / 60)[:, None, None] * np.arange(8000) / FS)
    frame = frame_of(tones, rpm=speeds)
    step = sk.SignalFeatures(FS, rpm="rpm", n_teeth=2).fit(frame[:2])
    table = step.transform(frame)
    assert_allclose(table.filter(like="tooth"), [[1, 0, 0, 0]] * 4, atol=0.01)
    for row in range(4):
        assert_frame_equal(step.transform(frame.iloc[[row]]), table.iloc[[row]])


def test_the_segmenter_smooths_each_cut_at_its_own_speed(milling):
    def bounds(rpm, X):
        return sk.CutSegmenter(milling.fs, method="difference", rpm=rpm, n_teeth=3).find_bounds(X)

    slow, fast = (bounds(rpm, milling.data[:1])[0] for rpm in (3000, 10_400))
    frame = frame_of(milling.data[[0, 0]], rpm=[3000, 10_400])
    assert_array_equal(bounds("rpm", frame), [slow, fast])
    assert tuple(slow) != tuple(fast)


@pytest.mark.parametrize(
    "step",
    [
        sk.SignalFeatures(FS, rpm="n", n_teeth=2),
        sk.CutSegmenter(FS, None, "difference", rpm="n", n_teeth=2),
    ],
)
@pytest.mark.parametrize(
    ("X", "message"),
    [
        (CUTS, "rpm='n' names a column, so X must be a DataFrame"),
        (frame_of(), "rpm='n' names a column, but X has none"),
        (frame_of(CUTS[:2], n=[900, None]), r"Cut 1 \(index 0\) has nothing in the column 'n'"),
        (frame_of(CUTS[:2], n=pd.array([900, None])), "Cut 1 .* has nothing"),
        (frame_of(CUTS[:2], n=[900, 0]), "Cut 1 .* has 0 in"),
        (frame_of(CUTS[:2], n=[900, "fast"]), "Cut 1 .* has 'fast' in"),
    ],
)
def test_a_bad_speed_column_names_its_cause(step, X, message):
    with pytest.raises(ValueError, match=message):
        step.fit(X)
    with pytest.raises(ValueError, match=message):
        step.fit(frame_of(n=900)).transform(X)


def test_a_speed_beyond_nyquist_names_the_cut():
    with pytest.raises(ValueError, match=r"Cut 1 .*Nyquist"):
        sk.SignalFeatures(FS, rpm="n", n_teeth=2).fit(frame_of(CUTS[:2], n=[900, 20_000]))


@pytest.mark.parametrize("container", [list, object_series, frame_of])
@pytest.mark.parametrize(
    "first",
    ["passthrough", sk.ChannelScaler(), sk.OutlierClipper(), sk.CutSegmenter(500, None)],
    ids=repr,
)
def test_another_rate_is_refused_behind_any_step(container, first):
    model = make_pipeline(first, sk.SignalFeatures(FS), SVC())
    with pytest.raises(
        ValueError, match=r"Cut 0 .*at 500 Hz.*SignalFeatures takes 1000.*Resampler"
    ):
        model.fit(container(recordings(500)), Y)


@pytest.mark.parametrize("container", [list, object_series, frame_of])
def test_the_resampler_hands_on_its_target_rate(container):
    model = make_pipeline(sk.Resampler(FS, 500), sk.ChannelScaler(), sk.SignalFeatures(500))
    model.fit(container(recordings()))
    assert [step.fs_in_ for step in model] == [1000, 500, 500]
    assert [step.channel_names_in_ for step in model] == [NAMES] * 3


def test_windows_keep_their_rate_and_spectra_have_none():
    inner = make_pipeline(sk.SignalFeatures(500), SVC())
    with pytest.raises(ValueError, match="SignalFeatures takes 500 Hz"):
        make_pipeline(sk.Windower(1500), sk.PerWindowClassifier(inner)).fit(recordings(), Y)
    spectra = make_pipeline(sk.FFTSpectrum(FS), sk.ChannelScaler()).fit(frame_of(recordings()))
    assert spectra[-1].fs_in_ is None


def test_a_step_without_fs_remembers_the_rate():
    step = sk.ChannelScaler().fit(recordings())
    step.transform(recordings(1000.5))
    step.transform(CUTS)
    with pytest.raises(ValueError, match="at 1002 Hz, but ChannelScaler takes 1000 Hz"):
        step.transform(recordings(1002))
    with pytest.raises(ValueError, match="Cut 2 was sampled at 500 Hz, but Cut 1 at 1000 Hz"):
        step.fit([CUTS[0], recordings()[0], recordings(500)[0]])
    assert step.fit(CUTS).fs_in_ is None


def test_known_channels_in_another_order_are_refused():
    names = [ChannelName("fx", "AI0"), ChannelName("fy", "AI1")]
    step = sk.ChannelScaler().fit(recordings(names=names))
    assert step.channel_names_in_[1].source == "AI1"
    for accepted in (NAMES, ["AI0", "AI1"], ["a", "b"], None):
        step.transform(recordings(names=accepted))
    for swapped in (["fy", "fx"], ["AI1", "AI0"]):
        with pytest.raises(ValueError, match=r"Cut 0 has the channels.*in that order"):
            step.transform(recordings(names=swapped))
    with pytest.raises(ValueError, match="Cut 12 has the channels"):
        step.fit(recordings() + recordings(names=NAMES[::-1]))


def test_a_file_that_was_read_is_a_cut(tmp_path):
    np.savez(tmp_path / "cut.npz", AI0=CUTS[1, 1], AI1=CUTS[1, 0], fs=FS)
    names = [ChannelName("fx", "AI1"), ChannelName("fy", "AI0")]
    cut = read_signal(tmp_path / "cut.npz", channels=names)
    assert cut.channel_names == cut.signal.channel_names == NAMES
    model = sk.make_svm_pipeline(FS).fit(frame_of(recordings()), Y)
    slower = sk.make_svm_pipeline(500).fit(CUTS, Y)
    for X in (cut, [cut], [cut.signal], object_series([cut]), frame_of([cut])):
        assert_array_equal(model.predict(X), [1])
        with pytest.raises(ValueError, match="sampled at 1000 Hz"):
            slower.predict(X)
    assert split_cuts(cut, FS)[0].fs == FS
    with pytest.raises(ValueError, match="split_cuts takes 500 Hz"):
        split_cuts(cut, 500)
    with pytest.raises(ValueError, match="CutSegmenter takes 500 Hz"):
        slower["segment"].find_bounds(cut)


@pytest.mark.parametrize(
    "signal", [pl.Series(CUTS), pl.Series(CUTS.tolist()), pl.Series(list(CUTS), dtype=pl.Object)]
)
def test_a_polars_frame_of_cuts_gives_the_same_answers(signal):
    frame = pl.DataFrame({"note": ["a"] * 12, "age": range(12), "n": [900] * 12, "signal": signal})
    step = sk.SignalFeatures(FS, rpm="n", n_teeth=2)
    assert_array_equal(step.fit_transform(frame), step.fit_transform(frame_of(n=900)))
    assert step.set_output(transform="polars").transform(frame).columns == step.column_names_
    net = sk.CNNClassifier(max_epochs=1, random_state=0).fit(frame, pl.Series(Y))
    assert_allclose(net.predict_proba(frame["signal"]), net.predict_proba(CUTS), atol=1e-6)
    models, groups = (
        {"svm": make_pipeline(sk.SignalFeatures(FS), SVC())},
        pl.Series(np.arange(12) // 6),
    )
    result = compare(models, frame, pl.Series(Y), groups, conditions=frame.select("note"))
    assert list(result.summary.index) == ["svm", "dummy", "clock"]
    assert result.summary["error"].isna().all()


def test_other_polars_frames_work_or_say_why_not():
    table = pl.DataFrame(CUTS[:, 0, :5])
    net = sk.DenseClassifier(max_epochs=1).fit(table, Y)
    assert list(net.feature_names_in_) == table.columns
    assert net.predict(table).shape == (12,)
    assert_array_equal(*map(sk.ChannelScaler().fit_transform, (table, CUTS[:, 0, :5])))
    with pytest.raises(TypeError, match=r"X\.collect\(\)"):
        net.predict(table.lazy())
    with pytest.raises(ValueError, match="column 'tool' does not hold numbers"):
        net.fit(table.with_columns(tool=pl.lit("T1")), Y)
