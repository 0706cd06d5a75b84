"""Files of format version 2 must open in every later release, and answer alike on sound cuts.

A better segmenter may move a cut's bounds a little, hence the tolerances. What a model refuses or
calls unfamiliar may change. Never write the fixtures again: if a test here fails, add a migration.
"""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

from sktoolwear.io import load_model, read_model_info, save_model
from tests.storage import frozen
from tests.storage import write_format_2 as writer
from tests.storage.write_format_2 import FS, N_MONITORED, NEW

FOLDER = Path(__file__).with_name("format-2")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
MILLIMETRES, PROBABILITY, SHARE_OF_LIFE, SECONDS = 0.003, 0.15, 0.02, 0.05

pytestmark = pytest.mark.filterwarnings("error::UserWarning")


@pytest.fixture(params=["as stored", "saved again"])
def opened(request, tmp_path):
    def open_file(name):
        model = frozen.opened(FOLDER / f"{name}.skops")
        if request.param == "as stored":
            return model
        save_model(model, tmp_path / "again.skops")
        return load_model(tmp_path / "again.skops")

    return open_file


def assert_report(report, expected, tolerance):
    assert set(report["status"]) == {"ok"}
    assert_allclose(report[list(expected)], pd.DataFrame(expected), atol=tolerance)


def test_manifests():
    assert {read_model_info(path).format_version for path in FOLDER.glob("*.skops")} == {2}
    info = read_model_info(FOLDER / "svm.skops")
    assert (info.fs, info.channel_names) == (FS, writer.CHANNELS)


@pytest.mark.parametrize("name", ANSWERS["recipes"])
def test_recipes_keep_their_classes_and_wear(name, opened):
    model, expected = opened(name), ANSWERS["recipes"][name]
    if name == "vgg":
        model["vgg"].weights_ = writer.vgg_weights()
    cuts = NEW.loc[expected["rows"]]
    if "wear" in expected:
        assert_allclose(model.predict(cuts), expected["wear"], atol=MILLIMETRES)
    else:
        assert model.predict(cuts).tolist() == expected["classes"]
        assert_allclose(model.predict_proba(cuts), expected["probabilities"], atol=PROBABILITY)


@pytest.mark.parametrize("name", ANSWERS["own_steps"])
def test_our_steps_answer_as_they_did_under_any_scikit_learn(name):
    frozen.assert_own_answers(FOLDER / f"{name}.skops", NEW[1::4], ANSWERS["own_steps"][name])


@pytest.mark.parametrize("name", ANSWERS["trackers"])
def test_trackers_keep_their_wear(name, opened):
    tolerance = SHARE_OF_LIFE if name == "life_tracker" else MILLIMETRES
    assert_report(writer.report_of(name, opened(name)), ANSWERS["trackers"][name], tolerance)


def test_a_monitor_goes_on_in_mid_life(opened):
    monitor, expected = opened("monitor"), pd.DataFrame(ANSWERS["trackers"]["wear_tracker"])
    rows = [monitor.update(**cut) for cut in NEW[N_MONITORED:].to_dict("records")]
    assert_report(pd.DataFrame(rows), expected[N_MONITORED:], MILLIMETRES)
    assert_report(monitor.history(*monitor.tools), expected, MILLIMETRES)


def test_an_old_monitor_moves_to_a_model_fitted_today():
    monitor = frozen.opened(FOLDER / "monitor.skops")
    monitor.move_to(clone(monitor.model).fit(writer.KNOWN, writer.CUTS.wear[: writer.N_TRAINING]))
    assert len(monitor.history(*monitor.tools)) == N_MONITORED


def test_an_inspector_passes_sound_cuts_and_still_sees_a_dead_sensor(opened):
    inspector = opened("inspector")
    assert set(inspector.inspect(NEW)["status"]) == {"ok"}
    assert set(inspector.predict(NEW)) == {1}
    assert_array_equal(np.stack(inspector.transform(NEW)["signal"]), np.stack(NEW["signal"]))
    dead = NEW.assign(signal=[cut * [[1], [0]] for cut in NEW["signal"]])
    assert set(inspector.predict(dead)) == {-1}


@pytest.mark.parametrize("name", ANSWERS["streams"])
def test_a_stream_goes_on_in_the_middle_of_a_cut(name, opened):
    stream, signal, expected = opened(name), writer.recordings()[name][1], ANSWERS["streams"][name]
    assert expected[0][0] < stream.n_samples_seen_ < expected[0][1]
    found = writer.rest_of(stream, signal)
    assert len(found) == len(expected)
    assert_allclose([bounds for _, bounds in found], expected, atol=SECONDS * FS)
    for cut, (start, stop) in found:
        assert_array_equal(cut, signal[:, start:stop])
