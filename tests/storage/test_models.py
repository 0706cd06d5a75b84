import json
import os
import re
import subprocess
import sys
import warnings
import zipfile
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import loguniform
from sklearn import config_context
from sklearn.base import clone
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import StackingClassifier, VotingClassifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, RandomizedSearchCV
from sklearn.pipeline import make_pipeline, make_union
from sklearn.utils import all_estimators

import sktoolwear as sk
from sktoolwear.datasets import load_folder
from sktoolwear.evaluation import severe_recall_scorer
from sktoolwear.io import load_model, read_model_info, read_signal, save_model


@pytest.fixture
def stored(tmp_path, milling):
    path = tmp_path / "svm.skops"
    model = sk.make_svm_pipeline(milling.fs).fit(milling.data[:12], milling.target[:12])
    save_model(model, path, fs=milling.fs, channel_names=milling.channel_names)
    return path


def test_a_fresh_offline_process_gives_identical_answers(tmp_path, milling, random_vgg_weights):
    fs, X, y = milling.fs, milling.data[::2, :2, :8000], milling.target[::2]
    weights = tmp_path / "weights.safetensors"
    os.link(random_vgg_weights, weights)
    models = [
        sk.make_svm_pipeline(fs),
        sk.make_random_forest_pipeline(fs),
        sk.make_hi_mdtcn_pipeline(fs).set_params(model__max_epochs=1),
        sk.make_resnet_pipeline(fs).set_params(model__max_epochs=1),
        sk.make_vgg_bilstm_ga_pipeline(fs, weights=weights).set_params(scalogram__n_scales=32),
    ]
    models = [model.fit(X, y) for model in models]
    for scoring in ("balanced_accuracy", severe_recall_scorer):
        search = GridSearchCV(
            models[0], {"model__C": [1, 9]}, cv=LeaveOneGroupOut(), scoring=scoring
        )
        models.append(search.fit(X, y, groups=milling.groups[::2]))
    for number, model in enumerate(models):
        save_model(model, tmp_path / f"{number}.skops")
    weights.unlink()
    np.save(tmp_path / "X.npy", X)
    code = f"""
import numpy as np, sktoolwear as sk
for number in range({len(models)}):
    model = sk.io.load_model(f"{{number}}.skops")
    method = getattr(model, "predict_proba", None) or model.decision_function
    np.save(f"{{number}}.npy", method(np.load("X.npy")))
"""
    subprocess.run(
        [sys.executable, "-c", code],
        cwd=tmp_path,
        env=os.environ | {"HF_HUB_OFFLINE": "1"},
        check=True,
    )
    for number, model in enumerate(models):
        expected = (getattr(model, "predict_proba", None) or model.decision_function)(X)
        np.testing.assert_array_equal(np.load(tmp_path / f"{number}.npy"), expected)


def test_the_file_describes_itself_and_holds_no_pickle(stored, milling):
    info = read_model_info(stored)
    assert (info.format_version, info.fs) == (3, milling.fs)
    assert info.channel_names == milling.channel_names
    assert info.versions["sktoolwear"] == sk.__version__
    assert all(name.endswith((".json", ".npy")) for name in zipfile.ZipFile(stored).namelist())


def test_truncated_and_newer_files(stored, tmp_path):
    with zipfile.ZipFile(tmp_path / "newer", "w") as archive:
        archive.writestr("sktoolwear.json", json.dumps({"format_version": 4}))
    with pytest.raises(ValueError, match=r"version 4.*Upgrade"):
        load_model(tmp_path / "newer")
    stored.write_bytes(stored.read_bytes()[:-200])
    with pytest.raises(ValueError, match="truncated"):
        load_model(stored)


def test_a_flipped_bit_is_reported_or_changes_nothing(tmp_path):
    path = tmp_path / "model"
    values = np.arange(3000.0) % 7
    save_model(values, path)
    sound = path.read_bytes()
    n_refused = 0
    for bit in range(0, 8 * len(sound), 9):
        damaged = bytearray(sound)
        damaged[bit // 8] ^= 1 << bit % 8
        path.write_bytes(damaged)
        try:
            outcome = "same" if np.array_equal(load_model(path), values) else "other values"
        except ValueError as error:
            outcome = str(error)
            n_refused += 1
        assert outcome == "same" or "damaged" in outcome
    assert n_refused > len(sound) / 2


def test_a_flipped_bit_shortens_no_array(tmp_path):
    save_model(np.zeros(3000), tmp_path / "model")
    # Without compression, the array's length can be found among the bytes.
    plain = tmp_path / "plain"
    with zipfile.ZipFile(tmp_path / "model") as source, zipfile.ZipFile(plain, "w") as copy:
        for name in source.namelist():
            copy.writestr(name, source.read(name))
    plain.write_bytes(plain.read_bytes().replace(b"(3000,)", b"(2000,)"))
    with pytest.raises(ValueError, match="damaged"):
        load_model(plain)


def test_a_failed_save_keeps_the_earlier_file(stored, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    before = stored.read_bytes()
    with pytest.raises(NotFittedError):
        save_model(sk.make_svm_pipeline(1000), stored)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        save_model(sk.ChannelScaler().fit(np.ones((1, 9))), stored)
    assert stored.read_bytes() == before
    assert list(stored.parent.iterdir()) == [stored]


@pytest.fixture
def reloaded(tmp_path):
    def reload(model, **options):
        with warnings.catch_warnings(action="error", category=UserWarning):
            save_model(model, tmp_path / "model.skops", **options)
            return load_model(tmp_path / "model.skops")

    return reload


@pytest.fixture(scope="module")
def short(milling):
    return milling.data[:24, :2, 5000:7000], np.arange(24) % 12 // 6


def test_a_link_and_the_permissions_stay(stored):
    stored.chmod(0o600)
    (link := stored.with_name("current.skops")).symlink_to(stored.name)
    save_model([1], link)
    assert (link.is_symlink(), stored.stat().st_mode & 0o777) == (True, 0o600)
    assert load_model(stored) == [1]


def test_a_file_names_only_public_classes_of_ours(milling, tmp_path):
    tracker = sk.make_wear_tracker_pipeline(milling.fs).fit(milling.frame, milling.wear)
    net = sk.DenseClassifier(max_epochs=1).fit(np.eye(2), [0, 1])
    save_model([sk.ToolMonitor(tracker, 0.1), net, severe_recall_scorer], tmp_path / "model")
    text = zipfile.ZipFile(tmp_path / "model").read("model.json").decode()
    assert '"sktoolwear.WearTracker"' in text
    assert not re.findall(r'"\w+[\w.]*\._[\w.]*"', text)


def test_a_parameter_can_be_added(tmp_path, short, monkeypatch):
    X, y = short
    model = make_pipeline(sk.ChannelScaler(), sk.CNNClassifier(max_epochs=1)).fit(X, y)
    save_model(model, tmp_path / "model")

    def init(self, *, compress=False, gain=2.0):
        self.compress, self.gain = compress, gain

    monkeypatch.setattr(sk.ChannelScaler, "__init__", init)
    loaded = load_model(tmp_path / "model")
    assert clone(loaded)[0].get_params() == {"compress": False, "gain": 2.0}
    np.testing.assert_array_equal(loaded.predict_proba(X), model.predict_proba(X))


def test_a_modules_defaults_are_in_the_file(tmp_path, monkeypatch):
    net = sk.DenseClassifier(max_epochs=1).fit(np.eye(2), [0, 1])
    save_model(net, tmp_path / "model")
    monkeypatch.setattr(sk.nn.Dense.__init__, "__defaults__", (7,))
    assert load_model(tmp_path / "model").module_.head.in_features == 64


def test_the_rate_and_the_channels_come_from_the_model(milling, tmp_path):
    path, frame = tmp_path / "model", milling.frame[:24]
    model = sk.make_svm_pipeline(milling.fs).fit(frame, milling.target[:24])
    search = GridSearchCV(model, {"model__C": [1]}, cv=2).fit(frame, np.arange(24) % 2)
    for same in (model, search):
        save_model(same, path)
        info = read_model_info(path)
        assert (info.fs, info.channel_names) == (milling.fs, milling.channel_names)
        with pytest.raises(ValueError, match="fs=999, but the model takes recordings of 12500"):
            save_model(same, path, fs=999)
        for names in (["x"], milling.channel_names[::-1]):
            with pytest.raises(ValueError, match="but the model takes 7 channel"):
                save_model(same, path, channel_names=names)


@pytest.mark.parametrize("key", ["frame", "data", "stacked"])
def test_renamed_channels_are_found_again(tmp_path, rng, key):
    for number in range(2):
        np.save(tmp_path / f"{number}.npy", rng.normal(size=(3, 400)))
    cuts = load_folder(tmp_path, fs=100, channels=[2, 0], channel_names=["force", "sound"])
    cuts.stacked = np.array(cuts.data)
    model = sk.make_svm_pipeline(cuts.fs).set_params(scale__n_quantiles=2).fit(cuts[key], [0, 1])
    save_model(model, tmp_path / "model", fs=cuts.fs, channel_names=cuts.channel_names)
    info = read_model_info(tmp_path / "model")
    cut = read_signal(tmp_path / "1.npy", channels=info.channel_names, fs=info.fs)
    assert info.channel_names == cut.channel_names == ["force", "sound"]
    np.testing.assert_array_equal(cut.signal, cuts.data[1])
    assert model.predict([cut.signal]) == [1]


@pytest.mark.parametrize(
    "wrap",
    [
        lambda svm: CalibratedClassifierCV(svm, cv=2),
        lambda svm: VotingClassifier([("a", svm), ("b", svm)]),
        lambda svm: make_pipeline(make_union(svm[:3]), svm[-1]),
        lambda svm: StackingClassifier([("a", svm)], cv=2),
        lambda svm: RandomizedSearchCV(svm, {"model__C": loguniform(1, 9)}, n_iter=2, cv=2),
        lambda svm: svm.set_params(model__random_state=np.random.RandomState(0)),
    ],
)
def test_what_is_saved_opens(reloaded, short, wrap, tmp_path):
    X, y = short
    model = wrap(sk.make_svm_pipeline(12_500)).fit(X, y)
    loaded = reloaded(model)
    np.testing.assert_array_equal(loaded.predict(X), model.predict(X))
    assert read_model_info(tmp_path / "model.skops").fs == 12_500
    clone(loaded).fit(X, y)


def test_a_cache_folder_is_left_out(reloaded, short, tmp_path):
    model = sk.make_svm_pipeline(12_500, memory=joblib.Memory(tmp_path, verbose=0)).fit(*short)
    assert reloaded(model).memory is None


def test_requests_and_a_pandas_index(reloaded, milling):
    with config_context(enable_metadata_routing=True):
        selector = sk.GAFeatureSelector(cv=2).set_fit_request(groups="tools")
        loaded = reloaded(selector.fit(np.eye(8), np.arange(8) % 2))
        assert loaded.get_metadata_routing().consumes("fit", ["tools"])
    table = milling.frame.drop(columns="signal").assign(feed=1.0)
    tracker = sk.WearTracker(conditions=table.columns[2:]).fit(table, milling.wear)
    assert list(reloaded(tracker).conditions) == ["feed"]


@pytest.mark.parametrize("device", [torch.device("cpu"), "mps", 0, "cuda:7"])
def test_any_device_and_torch_components(reloaded, device):
    loss = torch.nn.CrossEntropyLoss(torch.tensor([1.0, 2.0]))
    net = sk.DenseClassifier(max_epochs=1, criterion=loss).fit(np.eye(2), [0, 1])
    net.device = device
    loaded = reloaded(net)
    np.testing.assert_allclose(loaded.predict_proba(np.eye(2)), net.predict_proba(np.eye(2)), 1e-4)
    assert loaded.partial_fit(np.eye(2), [0, 1]).criterion_.weight.tolist() == [1, 2]


def test_pandas_objects_and_paths_keep_their_types(reloaded):
    means = pd.Series([1.5, 2], ["b", "a"], name="mean")
    series, path, keys = reloaded([means, Path("a/b"), {"memory": 1, "compile": 2}])
    pd.testing.assert_series_equal(series, means)
    assert (path, keys) == (Path("a/b"), {"memory": 1, "compile": 2})


@pytest.mark.parametrize("kind", ["classifier", "regressor", "transformer"])
@pytest.mark.filterwarnings("ignore::FutureWarning", "ignore::RuntimeWarning")
def test_scikit_learns_estimators_need_no_trust(reloaded, rng, kind):
    X, y, n_checked = rng.random((30, 3)), np.arange(30) % 2, 0
    for name, estimator in all_estimators(kind):
        method = "transform" if kind == "transformer" else "predict"
        try:
            with warnings.catch_warnings(action="ignore"):
                model = estimator()
                quick = {"n_estimators": 2, "max_iter": 5}
                model.set_params(**{k: v for k, v in quick.items() if k in model.get_params()})
                expected = getattr(model.fit(X, y), method)(X)
        except (TypeError, ValueError, AttributeError):
            continue  # it needs an inner estimator, or other data
        if name == "Birch":  # its nodes point to each other, which no tree of data can hold
            with pytest.raises(ValueError, match="cannot be stored"):
                reloaded(model)
            continue
        assert abs(getattr(reloaded(model), method)(X) - 1.0 * expected).sum() < 1e-9, name
        n_checked += 1
    assert n_checked >= 30


KEYS = st.one_of(st.text(), st.integers(), st.none(), st.booleans(), st.dates(), st.binary())
KEYS |= st.datetimes().map(pd.Timestamp) | st.uuids() | st.integers(0, 9).map(np.int64)


@given(
    st.recursive(
        KEYS | st.floats(allow_nan=False),
        lambda inner: st.lists(inner) | st.tuples(inner, inner) | st.dictionaries(KEYS, inner),
        max_leaves=12,
    )
)
def test_plain_data_comes_back_as_it_was(tmp_path_factory, value):
    path = tmp_path_factory.getbasetemp() / "plain"
    save_model([value], path)
    assert repr(load_model(path)) == repr([value])


def test_a_tracker_is_saved_and_loaded_without_torch(tmp_path):
    code = """
import sys
sys.modules.update(dict.fromkeys(["skorch", "skops"]))
import sktoolwear as sk
cuts = sk.datasets.make_milling(2, 6, duration=0.5, random_state=0)
sk.io.save_model(sk.make_wear_tracker_pipeline(cuts.fs).fit(cuts.frame, cuts.wear), "model")
sk.io.load_model("model").predict(cuts.frame)
sk.io.load_model(sys.argv[1])
assert "torch" not in sys.modules
"""
    old = Path(__file__).with_name("format-1") / "monitor.skops"
    subprocess.run([sys.executable, "-c", code, old], cwd=tmp_path, check=True)
