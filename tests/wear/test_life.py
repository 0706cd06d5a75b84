import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GroupKFold, cross_val_score

import sktoolwear as sk
from sktoolwear.io import load_model, save_model


def records(n_tools, seed, stop=None):
    """Tools whose load follows the share of life used. `stop` maps lives to the ages reached."""
    rng = np.random.default_rng(seed)
    life = rng.integers(15, 45, n_tools)
    reached = life if stop is None else stop(life)
    tool = np.repeat(np.arange(n_tools), reached)
    age = np.concatenate([np.arange(1, n + 1) for n in reached])
    share = age / life[tool]
    load = 10 * (1 + share[:, None]) * rng.lognormal(0, 0.03, (len(age), 4))
    frame = pd.DataFrame(load).add_prefix("f").assign(tool=tool, age=age)
    return frame, age == life[tool], share


def error_of(model):
    frame, _, share = records(30, seed=1)
    return np.abs(model.predict(frame) - share).mean()


@pytest.fixture(scope="module")
def tracker():
    return sk.LifeTracker(random_state=0).fit(*records(8, seed=0)[:2])


def test_the_sensors_tell_the_share_better_than_age(tracker):
    age_alone = sk.LifeTracker(features=[]).fit(*records(8, seed=0)[:2])
    assert error_of(tracker) < 0.3 * error_of(age_alone)


def test_reports_monitors_and_files(tracker, tmp_path):
    frame, ends, share = records(20, seed=2)
    save_model(tracker, tmp_path / "life")
    report = sk.wear_report(load_model(tmp_path / "life"), frame, limit=1)
    assert report["wear"].between(0, 1).all()
    assert report["wear"][ends].mean() > 0.95
    assert np.mean((report["lower"] <= share) & (share <= report["upper"])) > 0.8
    assert report["change"][ends].all()
    assert not report["change"][share < 0.8].any()
    monitor, first = sk.ToolMonitor(tracker, limit=1), frame[frame["tool"] == 0]
    rows = pd.DataFrame([monitor.update(**cut) for cut in first.to_dict("records")])
    pd.testing.assert_frame_equal(rows, report[: len(first)])


def test_a_tool_changed_early_is_no_short_life():
    errors = []
    for seed in range(3):
        frame, ends, _ = records(8, seed, lambda life: np.where(np.arange(8) < 2, life // 2, life))
        as_if_worn = frame["age"] == frame.groupby("tool")["age"].transform("max")
        trainings = records(8, seed)[:2], (frame, ends), (frame, as_if_worn)
        errors.append([error_of(sk.LifeTracker(random_state=0).fit(*one)) for one in trainings])
    whole, early, mistaken = np.mean(errors, axis=0)
    assert early < 1.25 * whole
    assert mistaken > 2 * whole


def test_long_lives_that_have_not_ended_count():
    frame, ends, _ = records(16, 0, lambda life: life.clip(max=27))
    worn = frame["tool"].isin(frame["tool"][ends])
    fits = [
        sk.LifeTracker(features=[]).fit(frame[rows], ends[rows]) for rows in (worn | True, worn)
    ]
    new, _, share = records(30, seed=1)
    bias = [np.mean(model.predict(new) - share) for model in fits]
    assert abs(bias[0]) < bias[1] - 0.01


def test_a_score_weighs_the_cuts_that_have_a_label():
    frame, ends, _ = records(4, seed=0)
    ends = ends & (frame["tool"] != frame["tool"].iloc[-1])
    tracker, is_first = sk.LifeTracker().fit(frame, ends), frame["tool"] == frame["tool"].iloc[0]
    expected = tracker.score(frame[is_first], ends[is_first])
    assert tracker.score(frame, ends, sample_weight=1.0 * is_first) == pytest.approx(expected)


def test_it_can_be_scored_in_cross_validation():
    frame, ends, _ = records(6, seed=0)
    scores = cross_val_score(sk.LifeTracker(), frame, ends, groups=frame["tool"], cv=GroupKFold(2))
    assert scores.min() > 0.8


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda ends, share: share, "use WearTracker"),
        (lambda ends, share: np.where(ends, 1, np.nan), "false elsewhere"),
        (lambda ends, share: ends & False, "true nowhere"),
        (lambda ends, share: share > 0.9, "tool 0 was worn out at age"),
    ],
)
def test_bad_labels(spoil, message):
    frame, ends, share = records(3, seed=0)
    with pytest.raises(ValueError, match=message):
        sk.LifeTracker().fit(frame, spoil(ends, share))


@pytest.mark.parametrize("n_tools", [2, 8])
def test_the_wear_tracker_points_here(n_tools):
    frame, ends, _ = records(n_tools, seed=0)
    for y in (ends, np.where(ends, 0.45, np.nan)):
        with pytest.raises(ValueError, match="Use LifeTracker"):
            sk.WearTracker().fit(frame, y)


def test_the_recipe(milling):
    ends = milling.frame["age"] == 12
    model = sk.make_life_tracker_pipeline(milling.fs).fit(milling.frame[:-12], ends[:-12])
    share = model.predict(milling.frame[-12:])
    assert np.abs(share - np.arange(1, 13) / 12).mean() < 0.1
