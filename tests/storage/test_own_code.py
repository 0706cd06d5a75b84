"""A user's steps, functions and torch modules go through a model file with ``trusted=``."""

import os
import subprocess
import sys
from functools import partial, wraps
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import sktoolwear as sk
from sktoolwear.io import load_model, save_model
from tests.storage import own_code
from tests.storage.own_code import PeakScaler, Small, envelope

X = np.random.default_rng(0).normal(size=(8, 2, 64))
Y = np.arange(8) % 2
TRUSTED = [envelope, PeakScaler, PeakScaler.doubled, Small]
QUICK = {"max_epochs": 1, "random_state": 0}

FRESH_PROCESS = """
import sys
import numpy as np
from sktoolwear.io import load_model

try:
    load_model("models")
except TypeError as error:
    print(error)
assert "tests.storage.own_code" not in sys.modules

from tests.storage.own_code import PeakScaler, Small, envelope

models = load_model("models", trusted=[envelope, PeakScaler, PeakScaler.doubled, Small])
X = np.load("X.npy")
np.savez("answers", *(getattr(model, method)(X) for model, method in models))
"""


def test_a_fresh_process_names_what_to_trust_and_then_answers_alike(tmp_path):
    models = [
        (PeakScaler(), "transform"),
        (sk.CutFunction(envelope, {"gain": 2}), "transform"),
        (sk.CutFunction(partial(envelope, gain=3)), "transform"),
        (sk.CutFunction(PeakScaler.doubled), "transform"),
        (make_pipeline(sk.CutStacker(), FunctionTransformer(envelope)), "transform"),
        (make_pipeline(PeakScaler(), sk.NetworkClassifier(Small, **QUICK)), "predict_proba"),
        (sk.NetworkClassifier(Small(2, 2), **QUICK), "predict_proba"),
        (sk.NetworkRegressor(Small, **QUICK), "predict"),
        (sk.NetworkRegressor(Small(2, 1), **QUICK), "predict"),
    ]
    expected = [getattr(model.fit(X, Y), method)(X) for model, method in models]
    save_model(models, tmp_path / "models", trusted=TRUSTED)
    np.save(tmp_path / "X.npy", X)
    paths = filter(None, [str(Path(__file__).parents[2]), os.environ.get("PYTHONPATH")])
    message = subprocess.check_output(
        [sys.executable, "-c", FRESH_PROCESS],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(paths)},
        text=True,
    )
    names = ["PeakScaler", "PeakScaler.doubled", "Small", "envelope"]
    assert f"trusted={[f'tests.storage.own_code.{name}' for name in names]}" in message
    with np.load(tmp_path / "answers.npz") as answers:
        for found, wanted in zip(answers.values(), expected, strict=True):
            assert_array_equal(found, wanted)


def test_a_layer_under_two_names_stays_one_layer(tmp_path):
    net = sk.NetworkClassifier(Small(2, 2), **QUICK).fit(X, Y)
    save_model(net, tmp_path / "net", trusted=TRUSTED)
    loaded = load_model(tmp_path / "net", trusted=TRUSTED).partial_fit(X, Y)
    assert loaded.module_.conv is loaded.module_.features[0]
    assert_array_equal(loaded.predict_proba(X), net.partial_fit(X, Y).predict_proba(X))


def local_step():
    class Local(PeakScaler):
        pass

    return Local()


@pytest.mark.parametrize(
    ("step", "culprit"),
    [
        (sk.CutFunction(lambda cut: cut), "<lambda>"),
        (FunctionTransformer(lambda cuts: cuts), "<lambda>"),
        (local_step(), "<locals>.Local"),
        (sk.CutFunction(wraps(envelope)(lambda cut: -cut)), "envelope now stands for"),
    ],
)
def test_what_no_name_leads_to_is_not_saved(step, culprit, tmp_path):
    with pytest.raises(ValueError, match=f"cannot be stored.*{culprit}.*top level of a module"):
        save_model(step.fit(X, Y), tmp_path / "model")
    assert not list(tmp_path.iterdir())


def test_a_missing_definition_is_named(tmp_path, monkeypatch):
    save_model(PeakScaler().fit(X, Y), tmp_path / "model", trusted=TRUSTED)
    monkeypatch.delattr(own_code, "PeakScaler")
    with pytest.raises(ImportError, match=r"own_code\.PeakScaler cannot be found.*define it"):
        load_model(tmp_path / "model", trusted=["tests.storage.own_code.PeakScaler"])
