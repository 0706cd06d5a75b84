"""Files of format version 1 must open, and answer as they did, in every later release.

Never write the fixtures again: if a test here fails, add a migration. `write_format_1.py` made all
of them but steps.skops, which holds each single step with its input and its answer.
`write_format_2.py` added own_steps.json.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone

import sktoolwear as sk
from sktoolwear._core.stored import StoredComponent, stored_names
from sktoolwear.io import load_model, read_model_info, save_model
from tests.storage import frozen
from tests.storage import write_format_1 as writer

FOLDER = Path(__file__).with_name("format-1")
ANSWERS = json.loads((FOLDER / "answers.json").read_text())
OWN_STEPS = json.loads((FOLDER / "own_steps.json").read_text())
CUTS, FRAME = writer.cuts_and_frame()
NEW = FRAME[writer.N_TRAINING :]
WEAR = ["wear", "lower", "upper"]


def opened(name):
    return frozen.opened(FOLDER / f"{name}.skops")


def assert_answers(model, answers):
    if "wear" in answers:
        report = sk.wear_report(model, NEW, writer.LIMIT)
        assert_allclose(report[WEAR], pd.DataFrame(answers)[WEAR], atol=1e-5)
        return
    for method, expected in answers.items():
        assert_allclose(getattr(model, method)(CUTS.data[NEW.index]), expected, atol=1e-3)
    assert model.predict(NEW).tolist() == answers["predict"]


def test_manifest():
    info = read_model_info(FOLDER / "steps.skops")
    assert (info.format_version, info.fs, info.channel_names) == (1, 1000, ["force", "vibration"])


def test_single_steps_answer_as_they_did():
    stored = load_model(FOLDER / "steps.skops")
    assert len(stored["estimators"]) >= 24
    for estimator, method, X, expected in stored["estimators"]:
        answer = getattr(estimator, method)(X)
        assert_allclose(answer, expected, rtol=1e-3, atol=1e-3, err_msg=repr(estimator))
    monitor, cut, expected = stored["monitor"]
    assert_allclose(monitor.update(**cut)[WEAR].astype(float), expected[:3], rtol=1e-6)


@pytest.mark.parametrize("name", ANSWERS)
@pytest.mark.filterwarnings("error::UserWarning")
def test_recipes_and_searches_answer_as_they_did_and_can_be_saved_again(name, tmp_path):
    assert_answers(opened(name), ANSWERS[name])
    save_model(opened(name), tmp_path / "again.skops", fs=writer.FS, channel_names=writer.CHANNELS)
    assert_answers(load_model(tmp_path / "again.skops"), ANSWERS[name])


@pytest.mark.parametrize("name", OWN_STEPS)
def test_our_steps_answer_as_they_did_under_any_scikit_learn(name):
    frozen.assert_own_answers(FOLDER / f"{name}.skops", NEW[1::4], OWN_STEPS[name])


def test_a_monitor_goes_on_in_mid_life():
    monitor = opened("monitor")
    rows = [monitor.update(**cut) for cut in NEW[writer.N_MONITORED :].to_dict("records")]
    expected = pd.DataFrame(ANSWERS["tracker"])[writer.N_MONITORED :]
    assert_allclose(pd.DataFrame(rows)[WEAR], expected[WEAR], atol=1e-5)


def test_an_old_tracker_still_trusts_every_cut():
    louder = NEW.assign(signal=[cut * 1000 ** (n % 2) for n, cut in enumerate(NEW["signal"])])
    report = sk.wear_report(opened("tracker"), louder.assign(age=NEW["age"] * 60), writer.LIMIT)
    assert set(report["status"]) == {"ok"}


def test_an_old_tracker_is_one_of_todays():
    model, search = opened("tracker"), opened("tracker_search")
    kinds = [sk.CutSegmenter, sk.SignalFeatures, sk.WearTracker]
    assert [type(step) for _, step in model.steps] == kinds
    assert list(search.best_params_) == list(search.param_grid) == ["segment__channels"]
    refitted = clone(model).set_params(**search.best_params_).fit(FRAME.assign(x=1), CUTS.wear)
    assert "x" not in refitted["model"].feature_names_in_


@pytest.mark.parametrize("name", ["tracker", "resnet"])
def test_tuning_a_constant_changes_no_stored_model(name, tmp_path, monkeypatch):
    save_model(opened(name), tmp_path / "again.skops")
    for part in StoredComponent.kinds.values():
        for field in stored_names(part):
            if isinstance(value := getattr(part, field, None), int | float):
                monkeypatch.setattr(part, field, 3 * value)
    assert_answers(opened(name), ANSWERS[name])
    assert_answers(load_model(tmp_path / "again.skops"), ANSWERS[name])


def run_with(code, *arguments, **options):
    # What follows the code on the path may be the scikit-learn under test.
    paths = filter(None, [str(code), os.environ.get("PYTHONPATH")])
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(paths)}
    subprocess.run([sys.executable, *arguments], env=environment, check=True, **options)


def test_the_vgg16_recipe(first_release, random_vgg_weights, tmp_path):
    weights = shutil.copy(random_vgg_weights, tmp_path)
    run_with(first_release, writer.__file__, tmp_path, weights)
    Path(weights).unlink()
    answers = json.loads((tmp_path / "answers.json").read_text())
    assert_answers(load_model(tmp_path / "vgg.skops"), answers["vgg"])


def test_unusual_contents_and_a_planted_compiler(first_release, tmp_path):
    code = """
import functools, numpy as np, scipy.sparse, sktoolwear as sk
from sklearn.ensemble import GradientBoostingRegressor
net = sk.DenseClassifier(max_epochs=1).fit(np.eye(2), [0, 1])
vars(net).update(compile=True, compile__options={"cpp.cxx": "./run"}, predict=print, device="mps")
boosted = GradientBoostingRegressor(n_estimators=2).fit(np.eye(4), range(4))
odd = [{4: 0, "4": 1, 2.5: 2}, {1}, b"x", slice(2), np.dtype("f4"), scipy.sparse.csr_array([[2]])]
odd += [np.random.default_rng(1), functools.partial(np.add, 2)]
sk.io.save_model([net, boosted, boosted.predict(np.eye(4)), odd], "odd.skops")
"""
    run_with(first_release, "-c", code, cwd=tmp_path)
    net, boosted, expected, (*plain, sparse, generator, add) = load_model(tmp_path / "odd.skops")
    assert net.compile is False
    assert not hasattr(net, "compile__options")
    assert net.predict(np.eye(2)).shape == (2,)
    assert_allclose(boosted.predict(np.eye(4)), expected)
    assert plain == [{4: 0, "4": 1, 2.5: 2}, {1}, b"x", slice(2), np.dtype("f4")]
    assert (sparse.sum(), add(3)) == (2, 5)
    assert generator.random() == np.random.default_rng(1).random()
