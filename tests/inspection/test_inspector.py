"""CutInspector on its own."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from pandas.testing import assert_frame_equal
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline

import sktoolwear as sk
from benchmarks import data
from sktoolwear.datasets import make_milling

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore:.*cuts are doubtful")
FS = 12_500
FINDINGS = {
    "dead": ("sensor", "force_y is dead"),
    "stuck": ("sensor", "force_y is stuck"),
    "clipped": ("sensor", "force_y is clipped"),
    "spiked": ("sensor", "force_y is spiked"),
    "other unit": ("sensor", "force_y is far quieter"),
    "no cut": ("no cut", "are far quieter than in a usual cut"),
}


def simulate(faults=None, **options):
    """Return 40 training cuts, and the 20 of another tool."""
    cuts = make_milling(3, 20, duration=0.4, faults=faults, random_state=0, **options)
    return cuts.frame[:40], cuts.frame[40:]


@pytest.fixture(scope="module")
def one_of_each():
    return simulate({41 + 2 * i: (fault, "force_y") for i, fault in enumerate(FINDINGS)})


@pytest.mark.parametrize("fault", FINDINGS)
@pytest.mark.parametrize("in_training", [[], [3, 12, 25, 39]], ids=["clean", "a tenth faulty"])
def test_a_fault_is_named(fault, in_training):
    train, new = simulate(dict.fromkeys([*in_training, 42, 57], (fault, "force_y")))
    inspector = sk.CutInspector(FS).fit(train)
    found, (status, detail) = inspector.inspect(new), FINDINGS[fault]
    assert found["status"][found["status"] != "ok"].to_dict() == {42: status, 57: status}
    assert detail in found["detail"][42]
    assert_array_equal(inspector.predict(new), np.where(found["status"] == "ok", 1, -1))


def test_marking_adds_the_findings_and_leaves_the_samples(one_of_each):
    train, new = one_of_each
    marked = sk.CutInspector(FS, on_fault="mark").fit(train).transform(new)
    assert marked["inspection"][40] is None
    dead = {"status": "sensor", "detail": "force_y is dead", "channels": [1]}
    assert marked["inspection"][41] == dead
    assert marked["inspection"][51]["channels"] == list(range(7))
    assert marked["signal"][47] is new["signal"][47]
    assert "inspection" not in new
    features = sk.SignalFeatures(FS).fit_transform(marked)
    assert list(features.columns[features.loc[41].isna()]) == list(features.filter(like="ch1_"))
    with pytest.raises(TypeError, match="must be a frame"):
        sk.CutInspector(FS, on_fault="mark").fit_transform(list(train["signal"]))


@given(
    st.lists(st.integers(-30, 30), min_size=7, max_size=7), st.sets(st.integers(0, 19), min_size=1)
)
def test_findings_depend_neither_on_the_units_nor_on_other_rows(one_of_each, powers, rows):
    train, new = (np.stack(frame["signal"]) for frame in one_of_each)
    units, rows = np.float32(2.0) ** np.float32(powers)[:, None], list(rows)
    expected = sk.CutInspector(FS).fit(train).inspect(new).iloc[rows].reset_index(drop=True)
    assert_frame_equal(sk.CutInspector(FS).fit(train * units).inspect(new[rows] * units), expected)


def test_a_spike_is_bridged_in_a_copy(one_of_each):
    train, new = one_of_each
    spiked, sound = np.array(new["signal"][47])[None], simulate()[1]["signal"][47]
    repaired = sk.CutInspector(FS).fit(train).transform(spiked)
    assert_array_equal(spiked[0], new["signal"][47])
    assert (repaired[0] != sound).any(axis=0).sum() < 10
    assert_allclose(repaired[0].max(axis=1), sound.max(axis=1))


@pytest.mark.parametrize("decay", [0.1, 40], ids=["sharp", "ringing"])
def test_repeated_impacts_are_signal_even_after_training_without_any(rng, decay):
    inspector = sk.CutInspector(FS).fit(rng.normal(size=(40, 8000)))
    impacts = np.where(np.arange(8000) % 700 == 0, rng.uniform(20, 30, 8000), 0)
    ringing = np.exp(-np.arange(200) / decay) * np.cos(np.arange(200))
    cut = np.float32(np.convolve(impacts, ringing, "same") + rng.normal(size=8000))
    assert inspector.inspect([cut])["status"][0] != "sensor"
    assert_array_equal(inspector.transform([cut])[0][0], cut)
    spiked = cut.copy()
    spiked[4000] = 100
    assert inspector.inspect([spiked])["detail"][0] == "ch0 is spiked"
    assert np.flatnonzero(inspector.transform([spiked])[0][0] != cut).tolist() == [4000]


def test_a_channel_that_failed_in_training_is_only_doubtful():
    train, new = simulate(dict.fromkeys([3, 4, 45], ("dead", "force_x")))
    inspector = sk.CutInspector(FS)
    with pytest.warns(
        UserWarning, match="2 of 40 cuts.*learnt from.*Cut 3 .*Cut 4 .*force_x is dead"
    ):
        assert_array_equal(
            np.stack(inspector.fit_transform(train)["signal"]), np.stack(train["signal"])
        )
    with pytest.warns(UserWarning, match=r"1 of 20 cuts.*Cut 5 \(index 45\): force_x is dead"):
        inspector.transform(new)


def test_a_rare_quiet_class_is_answered(rng):
    y = np.arange(50) % 10 == 0
    cuts = rng.normal(size=(50, 1, 500)) * np.where(y, 0.001, 1)[:, None, None]
    inspector = sk.CutInspector(FS)
    assert_allclose(inspector.fit_transform(cuts[:40], y[:40]), cuts[:40], rtol=1e-6)
    assert_allclose(inspector.transform(cuts[40:]), cuts[40:], rtol=1e-6)


@pytest.mark.parametrize("width", [1, 3, 6])
def test_a_lone_spike_of_a_few_samples_is_bridged(rng, width):
    cuts = rng.normal(size=(9, 1, 4000))
    cuts[8, 0, 2000 : 2000 + width] = -9999
    assert np.abs(sk.CutInspector(FS).fit(cuts[:8]).transform(cuts[8:])).max() < 5


def test_a_controllers_values_may_change_as_they_like(rng):
    def cuts_with(setpoint):
        return np.stack([rng.normal(size=(6, 2000)), np.zeros((6, 2000)) + setpoint], axis=1)

    inspector = sk.CutInspector(FS).fit(cuts_with(1200))
    for setpoint in (0, 1, 1200 + (np.arange(2000) == 900)):
        new = cuts_with(setpoint).astype(np.float32)
        assert_array_equal(inspector.transform(new), new)


def test_a_channel_that_sometimes_saturates_may_not_be_stuck(rng):
    cuts = rng.normal(size=(20, 1, 2000)) + np.arange(20)[:, None, None] * (np.arange(2000) > 300)
    inspector = sk.CutInspector(FS).fit(cuts.clip(max=12))
    with pytest.raises(ValueError, match="ch0 is stuck at one value"):
        inspector.transform(np.full((1, 1, 2000), 7))


def test_a_dropout_is_named(one_of_each):
    train, new = one_of_each
    cut = np.array(new["signal"][40])
    cut[3, 2000:3000] = 0
    found = sk.CutInspector(FS).fit(train).inspect([cut])
    assert found["detail"][0] == "vibration_x is stuck for a while"


@pytest.mark.parametrize("duration", [None, "auto"])
@pytest.mark.parametrize("container", [np.array, lambda X: pd.DataFrame({"signal": list(X)})])
def test_a_sensor_may_rest_in_just_the_part_that_the_segmenter_keeps(rng, duration, container):
    cuts = rng.normal(size=(6, 2, 4000)) * np.where(np.arange(4000) < 1000, 0.05, 1)
    front = make_pipeline(sk.CutSegmenter(1000, duration, channels=[0]), sk.CutInspector(1000))
    front.fit(container(cuts + 10))
    cuts[:, 0] += 10
    cuts[:, 1] = 10 * (np.arange(4000) < 500)
    assert len(front.transform(container(cuts))) == 6
    cuts[2, 1] = 0
    with pytest.raises(ValueError, match=r"^Cut 2[^:]*: ch1 is dead\. Check"):
        front.transform(container(cuts))


def test_damaged_bearings_are_unfamiliar_and_stay_as_they_are(real_data):
    cuts = data.hit()
    is_healthy = cuts.target == "Normal"
    inspector, damaged = sk.CutInspector(cuts.fs).fit(cuts.data[is_healthy]), cuts.data[~is_healthy]
    status = inspector.inspect(damaged)["status"]
    assert "sensor" not in set(status)
    assert (status == "unfamiliar").mean() > 0.9
    assert_array_equal(inspector.transform(damaged), damaged)


@pytest.mark.parametrize("rows", [[0], range(3), range(10), range(15, 20), [2, 9, 19]], ids=str)
def test_little_training_refuses_no_ordinary_cut(rows):
    train, new = simulate()
    sk.CutInspector(FS).fit(train.iloc[list(rows)]).transform(new)


@pytest.mark.parametrize("n_times", [2, 3, 9, 40, 3000])
@pytest.mark.parametrize("kind", ["zeros", "constant", "steps", "tone", "huge", "minute"])
def test_odd_signals_pass_unchanged(rng, n_times, kind):
    noise = rng.uniform(0.5, 1, size=(8, 2, n_times))
    cuts = {
        "zeros": 0 * noise,
        "constant": np.full(noise.shape, 7, np.uint8),
        "steps": (6 * noise).astype(np.int16),
        "tone": noise[..., :1] * np.sin(np.arange(n_times) * np.pi / 25 + 1),
        "huge": 1e35 * noise,
        "minute": 1e-35 * noise,
    }[kind]
    inspector = sk.CutInspector(FS, rpm=3000).fit(cuts)
    assert_array_equal(inspector.transform(cuts), cuts.astype(np.float32))
    assert np.isfinite(inspector.score_samples(cuts)).all()


def test_a_chipped_edge_shows_at_each_cuts_own_speed():
    speeds = np.random.default_rng(0).uniform(9000, 11_000, 60)
    train, new = simulate({50: "chipped"}, conditions={"rpm": speeds})
    sound = simulate(conditions={"rpm": speeds})[1]
    inspector = sk.CutInspector(FS, "rpm", 3).fit(pd.concat([train, sound[::2]]))
    assert (inspector.score_samples(new[11::2]) < inspector.score_samples(sound[11::2]) - 0.1).all()


def test_an_unfamiliar_cut_names_the_order(one_of_each):
    train, new = one_of_each
    cut = np.array(new["signal"][40])
    turn = 2 * np.pi * 10_400 / 60 * np.arange(cut.shape[1]) / FS
    cut += 2 * cut.std(axis=1, keepdims=True) * np.sin(turn)
    found = sk.CutInspector(FS, 10_400, 3).fit(train).inspect([cut]).loc[0]
    assert found["status"] == "unfamiliar"
    assert found["detail"].endswith("at spindle order 1")


@pytest.mark.parametrize("name", ["nasa", "nuaa"])
def test_real_cuts_are_flagged_only_where_they_are_dead(real_data, name):
    cuts = getattr(data, name)()
    found = pd.concat(
        sk.CutInspector(cuts.fs).fit(cuts.frame.drop(own.index)).inspect(own)
        for _, own in cuts.frame.groupby("tool")
    )
    if name == "nuaa":
        dead = found.loc["W5_05":"W6_13"]
        assert ((dead["status"] == "sensor") & dead["detail"].str.startswith("ch4 is")).sum() == 17
        found = found.drop(dead.index)
    assert (found["status"] != "ok").mean() <= 0.05


def test_real_damaged_edges_score_lower(real_data):
    cuts, areas = data.broken_edges(), []
    for _, tool in cuts.frame.groupby("tool"):
        sound = tool[tool["damaged_edges"] == 0]
        train = sound[: len(sound) // 2]
        rest, inspector = tool.drop(train.index), sk.CutInspector(cuts.fs, cuts.rpm, cuts.n_teeth)
        scores = inspector.fit(train).score_samples(rest)
        areas.append(roc_auc_score(rest["damaged_edges"] == 0, scores))
    assert np.mean(areas) > 0.9
