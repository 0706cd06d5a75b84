"""A model file starts no program, when it is opened or later."""

import json
import os
import sys
import zipfile

import numpy as np
import pytest
import torch
from sklearn.model_selection import GridSearchCV
from sklearn.preprocessing import FunctionTransformer, StandardScaler

import sktoolwear as sk
from sktoolwear.io import load_model, save_model
from sktoolwear.storage._names import is_trusted

X, Y = np.eye(4), [0, 1, 0, 1]


def with_state(model, path, **planted):
    """Save the model, and plant attributes in its file."""
    save_model(model, path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    tree = json.loads(members["model.json"])
    tree["state"]["dict"] |= planted
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in (members | {"model.json": json.dumps(tree)}).items():
            archive.writestr(name, content)
    return path


@pytest.fixture
def net():
    return sk.DenseClassifier(max_epochs=1).fit(X, Y)


def test_unknown_types_are_named_on_saving_and_refused_on_loading(tmp_path):
    model, path = FunctionTransformer(os.path.basename), tmp_path / "model"
    with pytest.warns(UserWarning, match=r"will need trusted=\[.*basename"):
        save_model(model, path)
    with pytest.raises(TypeError, match=r"not trusted.*basename"):
        load_model(path)
    assert load_model(path, trusted=[os.path.basename]).func is os.path.basename


@pytest.mark.parametrize(
    "name",
    [
        "sktoolwear.io.save_model",
        "sktoolwear.features._vgg16.Path",
        "sktoolwear.make_svm_pipeline",
        "sklearn.datasets.fetch_file",
        "sklearn.utils.parallel.Parallel",
        "sklearn.pipeline.Parallel",
        "numpy.load",
        "numpy.memmap",
        "numpy.f2py.__main__.main",
        "operator.methodcaller",
        "skorch.NeuralNet",
        "skorch.callbacks.Checkpoint",
        "torch.load",
        "os.system",
    ],
)
def test_nothing_that_touches_files_is_trusted(name):
    assert not is_trusted(name)
    assert "numpy.f2py.__main__" not in sys.modules


def test_a_compiler_is_neither_stored_nor_restored(net, tmp_path):
    expected, options = net.predict_proba(X), {"cpp.cxx": str(tmp_path / "program")}
    vars(net).update(compile=True, compile__options=options)
    save_model(net, tmp_path / "own")
    with_state(net, tmp_path / "planted", compile=True, compile__options={"dict": options})
    for loaded in load_model(tmp_path / "own"), load_model(tmp_path / "planted"):
        assert (loaded.compile, type(loaded.module_)) == (False, sk.nn.Dense)
        np.testing.assert_array_equal(loaded.predict_proba(X), expected)


@pytest.mark.parametrize(
    "spell", [lambda d: {"dict": d}, lambda d: {"name": "builtins.dict", "args": [[*d.items()]]}]
)
def test_a_search_cannot_bring_in_a_compiler_or_a_folder_of_pickles(net, tmp_path, spell):
    search = GridSearchCV(net, {"lr": [0.1]}, cv=2).fit(X, Y)
    grid = spell({"lr": [0.1], "compile": [True], "step__compile__options": [], "memory": ["."]})
    loaded = load_model(with_state(search, tmp_path / "model", param_grid=grid, memory="."))
    assert (loaded.param_grid, loaded.memory) == ({"lr": [0.1]}, None)


@pytest.mark.parametrize(
    "name", ["os:system", "os", "numpy:f2py.run_main", "sktoolwear.DenseClassifier"]
)
def test_no_spelling_escapes_the_check(tmp_path, name):
    with_state(FunctionTransformer(), tmp_path / "model", func={"named": name})
    with pytest.raises(TypeError, match="not trusted"):
        load_model(tmp_path / "model")


def test_state_replaces_no_method(net, tmp_path):
    planted = {name: {"named": "builtins.print"} for name in ("predict", "transform", "note_")}
    loaded = load_model(with_state(net, tmp_path / "ours", **planted))
    assert not set(planted) & set(vars(loaded))
    with pytest.raises(ValueError, match=r"replaces the method StandardScaler\.transform"):
        load_model(with_state(StandardScaler().fit(X), tmp_path / "theirs", **planted))
    net.predict = print
    with pytest.raises(ValueError, match=r"replaces the method DenseClassifier\.predict"):
        save_model(net, tmp_path / "patched")


def test_a_stored_network_calls_only_torch_components(net):
    with pytest.raises(TypeError, match="module must be a torch Module"):
        net.__setstate__(net.__getstate__() | {"module": torch.optim.SGD})
