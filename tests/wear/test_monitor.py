"""The monitor gives the report's rows at a constant cost, and loses nothing."""

import datetime
import pickle
import threading
import uuid
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pandas.testing import assert_frame_equal, assert_series_equal
from sklearn.base import clone
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline

import sktoolwear as sk
from sktoolwear.io import load_model, save_model
from sktoolwear.wear import _table as _reader
from tests.wear.test_faults import CHANNELS, LIMIT, N_CUTS, lives, new_tracker


@pytest.fixture(scope="module")
def tracker():
    fitted = new_tracker().fit(*lives(6, seed=0))
    # Every expert counts, so that none can go wrong unseen.
    fitted.weights_ = dict.fromkeys(fitted.weights_, 1 / len(fitted.weights_))
    return fitted


@pytest.fixture
def frame():
    return lives(1, seed=3)[0]


def send(monitor, frame):
    return pd.DataFrame([monitor.update(**cut) for cut in frame.to_dict("records")], frame.index)


def assert_history(monitor, model, frame, limit=LIMIT):
    expected = sk.wear_report(model, frame, limit).set_index(frame["age"])
    assert_frame_equal(monitor.history(frame["tool"].iloc[0]), expected, check_exact=True)


@st.composite
def troubled_lives(draw):
    frame, wear = lives(2, seed=draw(st.integers(0, 50)))
    for _ in range(draw(st.integers(0, 5))):
        start = draw(st.sampled_from([0, 1, 2, 9, 20, 30, 31, 45]))
        rows = slice(start, start + draw(st.sampled_from([0, 1, 4, N_CUTS])))
        columns = frame.filter(regex=draw(st.sampled_from([*CHANNELS, "_"]))).columns
        frame.loc[rows, columns] *= draw(st.sampled_from([0, 0.3, 0.6, 1.7, 1000, np.nan]))
    read = draw(st.lists(st.integers(0, len(frame) - 1), max_size=3))
    frame.loc[read, "reading"] = wear[read] * draw(st.sampled_from([0.05, 0.7, 1.5]))
    frame.loc[draw(st.integers(0, 90)) :, "material"] = draw(st.sampled_from([1, 2, 3]))
    frame["age"] *= draw(st.sampled_from([1, 1, 1.5, 1 / 60]))
    return frame.drop(draw(st.sampled_from([[], range(10), range(12, 20)])))


@given(troubled_lives(), st.integers(1, 40))
@settings(max_examples=25)
def test_cuts_get_the_same_rows_at_once_in_parts_and_one_by_one(tracker, frame, part_rows):
    expected = sk.wear_report(tracker, frame, LIMIT)
    assert_frame_equal(send(sk.ToolMonitor(tracker, LIMIT), frame), expected, check_exact=True)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(_reader, "PART_ROWS", part_rows)
        in_parts = sk.wear_report(tracker, frame.sample(frac=1, random_state=0), LIMIT)
    assert_frame_equal(in_parts.loc[frame.index], expected, check_exact=True)


def test_an_update_reads_only_its_own_cut(tracker, frame, monkeypatch):
    sizes, read = [], _reader.TableReader.read
    monkeypatch.setattr(
        _reader.TableReader, "read", lambda self, X: sizes.append(len(X)) or read(self, X)
    )
    monitor = sk.ToolMonitor(tracker, LIMIT)
    send(monitor, frame)
    monitor.add_reading(0, 0.3)
    assert sizes == [1] * (N_CUTS + 1)


def test_threads_and_saves_lose_no_cut(tracker, frame, tmp_path):
    monitor = sk.ToolMonitor(tracker, LIMIT)

    def feed(tool):
        for cut in frame.assign(tool=tool).to_dict("records"):
            with suppress(ValueError):  # the tool's other thread is ahead
                monitor.update(**cut)

    with ThreadPoolExecutor(4) as pool:
        feeding, saved = [pool.submit(feed, tool) for tool in (0, 0, 1, 2)], []
        for _ in range(3):
            save_model(monitor, tmp_path / "monitor.skops")
            saved.append(load_model(tmp_path / "monitor.skops"))
        assert [one.result() for one in feeding] == [None] * 4
    for tool in range(3):
        assert_history(monitor, tracker, frame.assign(tool=tool))
    for one in saved:
        for tool in one.tools:
            assert_history(one, tracker, frame.assign(tool=tool)[: len(one.history(tool))])


def test_a_second_thread_waits_for_the_tools_earlier_cut(tracker, frame, monkeypatch):
    monitor, read = sk.ToolMonitor(tracker, LIMIT), _reader.TableReader.read
    second = threading.Thread(target=send, args=(monitor, frame[1:2]))

    def read_slowly(self, X):
        if second.ident is None:
            second.start()
            second.join(0.3)
        return read(self, X)

    monkeypatch.setattr(_reader.TableReader, "read", read_slowly)
    send(monitor, frame[:1])
    second.join()
    assert_history(monitor, tracker, frame[:2])


def test_any_name_survives_saving(tracker, frame, tmp_path):
    names = [4, "4", 4.5, "", "=Fräser 7", ("mill", 2), np.int64(5), np.str_("T1"), b"x"]
    names += [uuid.UUID(int=1), datetime.date(2026, 1, 2), pd.Timestamp("2026-01-03")]
    monitor, cuts = sk.ToolMonitor(tracker, LIMIT), frame.to_dict("records")
    for name in names:
        monitor.update(**cuts[0] | {"tool": name})
    save_model(monitor, tmp_path / "monitor.skops")
    monitor = load_model(tmp_path / "monitor.skops")
    assert monitor.tools == names
    assert [monitor.update(**cuts[1] | {"tool": name}).name for name in names] == [1] * len(names)
    with pytest.raises(TypeError, match="unhashable"):
        monitor.update(**cuts[0] | {"tool": ["a"]})


def test_the_last_cut_counts_once_and_keeps_its_reading(tracker, frame):
    monitor, cut = sk.ToolMonitor(tracker, LIMIT), frame.to_dict("records")[4]
    send(monitor, frame[:5])
    row = monitor.add_reading(0, 0.31)
    monitor = pickle.loads(pickle.dumps(monitor))
    assert row["change"]
    assert_series_equal(monitor.update(**cut), row)
    for other in ({"force_mean": 120.0}, {"material": 2}):
        with pytest.raises(ValueError, match="already has a cut"):
            monitor.update(**cut | other)
    assert not monitor.add_reading(0, np.nan)["change"]
    assert_history(monitor, tracker, frame[:5])


def test_a_mistyped_age_is_taken_back(tracker, frame):
    monitor = sk.ToolMonitor(tracker, LIMIT)
    send(monitor, frame[:5])
    send(monitor, frame[5:6].assign(age=1200))
    with pytest.raises(ValueError, match=r"undo\(0\)"):
        send(monitor, frame[6:])
    monitor.undo(0)
    assert_frame_equal(send(monitor, frame[5:]), sk.wear_report(tracker, frame, LIMIT)[5:])
    send(monitor, frame[:1].assign(tool=1))
    monitor.undo(1)
    assert monitor.tools == [0]


def test_a_new_limit_counts_for_the_whole_life(tracker, frame):
    monitor = sk.ToolMonitor(tracker, 0.1)
    assert send(monitor, frame[:15])["change"].iloc[-1]
    monitor.limit = LIMIT
    assert_frame_equal(send(monitor, frame[15:]), sk.wear_report(tracker, frame, LIMIT)[15:])


@pytest.mark.parametrize("how", ["move_to", "assignment", "fit"])
def test_tools_move_to_a_refitted_model(tracker, frame, how):
    monitor = sk.ToolMonitor(pickle.loads(pickle.dumps(tracker)), LIMIT)
    send(monitor, frame[:10])
    more, wear = lives(4, seed=1)
    refitted = (monitor.model if how == "fit" else clone(tracker)).fit(more.iloc[:, :0:-1], wear)
    if how == "move_to":
        monitor.move_to(refitted)
    elif how == "assignment":
        monitor.model = refitted
    frame = frame.iloc[:, 1:]
    assert_frame_equal(send(monitor, frame[10:]), sk.wear_report(refitted, frame, LIMIT)[10:])
    assert_history(monitor, refitted, frame)


def test_only_a_recipe_with_the_same_features_takes_the_tools_over(milling, tmp_path):
    frame, wear = milling.frame.assign(feed=1.0), milling.wear
    model = sk.make_wear_tracker_pipeline(milling.fs, random_state=0)
    monitor = sk.ToolMonitor(clone(model).fit(milling.frame[:12], wear[:12]), 0.15)
    send(monitor, milling.frame[24:28])
    save_model(monitor, tmp_path / "monitor.skops")
    monitor = load_model(tmp_path / "monitor.skops")
    for change in ({"segment__duration": 0.3}, {"model__conditions": ["feed"]}):
        with pytest.raises(ValueError, match="send it their cuts again"):
            monitor.move_to(clone(model).set_params(**change).fit(frame[:12], wear[:12]))
    monitor.move_to(model.fit(frame[:24], wear[:24]))
    assert_history(monitor, model, frame[24:28], 0.15)


def test_the_callers_own_refit_and_a_model_in_another_unit_change_nothing(tracker, frame):
    model, (more, wear) = pickle.loads(pickle.dumps(tracker)), lives(2, seed=1)
    monitor = sk.ToolMonitor(model, LIMIT)
    send(monitor, frame[:5])
    with pytest.raises(ValueError, match="far from the training labels"):
        monitor.move_to(model.fit(more, 1000 * wear))
    with pytest.raises(ValueError, match="must label"):
        model.fit(more.iloc[:, ::-1], np.nan * wear)
    with pytest.raises(NotFittedError):
        model.predict(frame)
    assert_history(monitor, tracker, frame[:5])


def test_the_same_steps_are_known_however_they_are_written(milling, tmp_path):
    def fitted(fs, n_cuts):
        recipe = sk.make_wear_tracker_pipeline(fs)
        model = make_pipeline(recipe[:-1], recipe[-1])
        return model.fit(milling.frame[:n_cuts], milling.wear[:n_cuts])

    monitor = sk.ToolMonitor(fitted(float(milling.fs), 12), 0.15)
    send(monitor, milling.frame[24:27])
    save_model(monitor, tmp_path / "monitor.skops")
    monitor = load_model(tmp_path / "monitor.skops")
    monitor.move_to(refitted := fitted(int(milling.fs), 24))
    assert_history(monitor, refitted, milling.frame[24:27], 0.15)


def test_one_empty_cell_leaves_the_other_cuts_codes_alone(frame):
    known, wear = lives(4, seed=0)
    model = new_tracker().fit(
        known.assign(material=known["material"].map({1: 4140, 2: "Ti"})), wear
    )
    monitor = sk.ToolMonitor(model, LIMIT)
    rows = send(monitor, frame[:4].assign(material=np.array([4140, 4140, None, 4140])))
    assert monitor.history(0)["status"].tolist() == rows["status"].tolist()
    assert rows["status"].tolist() == ["ok", "ok", "unfamiliar", "ok"]


def test_a_recipe_may_hold_a_lambda(milling):
    model = sk.make_wear_tracker_pipeline(milling.fs)
    model.steps.insert(1, ("gain", sk.CutFunction(lambda cut: 2 * cut)))
    monitor = sk.ToolMonitor(model.fit(milling.frame[:24], milling.wear[:24]), limit=0.15)
    monitor.update(milling.data[24], tool=2, age=1)
    monitor.move_to(model)
    model.set_params(gain__func=lambda cut: 3 * cut).fit(milling.frame[:24], milling.wear[:24])
    with pytest.raises(ValueError, match="other steps"):
        monitor.move_to(model)
