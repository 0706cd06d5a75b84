import threading
from itertools import product

import joblib
import numpy as np
import pytest
from distributed import Client
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import (
    GridSearchCV,
    GroupKFold,
    LeaveOneGroupOut,
    cross_val_predict,
    cross_val_score,
)
from sklearn.pipeline import Pipeline

import sktoolwear as sk
from benchmarks.data import hit, nasa, uestc
from sktoolwear.evaluation import compare

PAPERS = ["hi_mdtcn", "resnet", "vgg_bilstm_ga"]
RECIPES = ["svm", "random_forest", *PAPERS]


@pytest.fixture
def recipe(random_vgg_weights):
    def make(name, fs, **options):
        options |= {"weights": random_vgg_weights} if "vgg" in name else {}
        return getattr(sk, f"make_{name}_pipeline")(fs, random_state=0, **options)

    return make


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.parametrize(("fs", "n_channels", "n_times"), [(250, 2, 90), (1e6, 1, 30_000)])
def test_defaults_take_any_rate_length_and_channel_count(
    recipe, rng, name, fs, n_channels, n_times
):
    y = np.array(["sharp", "worn"] * 12)
    cuts = [rng.normal(0, 1 + 9 * (i % 2), (n_channels, n_times + i % 16 * 7)) for i in range(24)]
    model = recipe(name, fs)
    assert (model.steps[0][0], model.steps[-1][0]) == ("segment", "model")
    if n_times < 100:
        model.set_params(segment="passthrough")
    assert model.fit(cuts[:16], y[:16]).score(cuts[16:], y[16:]) >= 7 / 8
    assert model.predict(cuts[:1]).shape == (1,)


@pytest.mark.parametrize("name", PAPERS)
def test_paper_presets_have_the_papers_sizes(recipe, name):
    cuts = sk.datasets.make_milling(1, 3, fs=50_000, duration=1.5, random_state=0)
    X = cuts.data if name == "hi_mdtcn" else cuts.data[:, :1]
    model = recipe(name, cuts.fs, preset="paper")
    assert list(model.named_steps) == list(recipe(name, cuts.fs).named_steps)
    network = "bilstm" if "vgg" in name else "model"
    model.set_params(**{f"{network}__max_epochs": 1}).fit(X, [0, 1, 0])
    expected = {"hi_mdtcn": (50, 7, 1000), "resnet": (3, 224, 224), "vgg_bilstm_ga": (25_088, 1)}
    assert model[network].input_shape_ == expected[name]
    assert model.predict_proba(X[:1]).shape == (1, 2)


def quick(model):
    cheap = {"max_epochs": 1, "n_scales": 32, "n_generations": 1, "n_estimators": 10}
    names = {key: key.partition("__")[2] for key in model.get_params()}
    return model.set_params(**{key: cheap[name] for key, name in names.items() if name in cheap})


@pytest.mark.parametrize(
    ("name", "task"),
    [*product(RECIPES, ["stage", "wear"]), ("wear_tracker", "wear"), ("life_tracker", "life")],
)
def test_a_recipe_is_cross_validated_by_tool(recipe, routing, name, task):
    cuts = sk.datasets.make_milling(n_tools=4, n_cuts=6, fs=2000, duration=1, random_state=0)
    frame = cuts.frame.assign(signal=list(cuts.data[:, :1]))
    y = {"stage": np.arange(24) % 2, "wear": cuts.wear, "life": np.arange(24) % 6 == 5}[task]
    model = quick(recipe(name, cuts.fs, **{"task": task} if name in RECIPES else {}))
    groups = {"params": {"groups": cuts.groups}} if routing else {"groups": cuts.groups}
    scores = cross_val_score(model, frame, y, cv=GroupKFold(2), error_score="raise", **groups)
    assert np.isfinite(scores).all()


def test_one_search_on_nasas_frame_holds_all_five(recipe, real_data):
    cuts = nasa()
    rows = np.random.default_rng(0).permutation(np.flatnonzero(np.isin(cuts.groups, [1, 2])))
    recipes = [quick(recipe(name, cuts.fs)) for name in RECIPES]
    grid = {"recipe": recipes, "recipe__segment__channels": [[0, 1]]}
    search = GridSearchCV(
        Pipeline([("recipe", recipes[0])]), grid, cv=GroupKFold(2), error_score="raise"
    )
    search.fit(cuts.frame.iloc[rows], cuts.target[rows], groups=cuts.groups[rows])
    assert np.isfinite(search.cv_results_["mean_test_score"]).sum() == 5
    assert list(search.feature_names_in_) == list(cuts.frame)


@pytest.mark.parametrize("name", RECIPES)
@pytest.mark.filterwarnings("error::UserWarning")
def test_a_recipe_predicts_on_another_container(recipe, milling, name):
    X, y = milling.data[:12, :1], milling.target[:12]
    frame = milling.frame[:12].assign(signal=list(X))
    on_frame = quick(recipe(name, milling.fs)).fit(frame, y)
    on_array = quick(recipe(name, milling.fs)).fit(X, y)
    np.testing.assert_array_equal(on_frame.predict(X), on_array.predict(frame))
    with pytest.raises(ValueError, match="Resampler"):
        recipe(name, 2 * milling.fs).fit(milling.frame, milling.target)


def test_the_tracker_recipe_is_set_by_parameters(milling):
    frame = milling.frame.assign(feed=milling.groups % 2, rpm=10_400, note="dry")
    model = sk.make_wear_tracker_pipeline(milling.fs, rpm="rpm", n_teeth=3, random_state=0)
    model.set_params(segment__channels=[0, 1, 2], model__conditions=["feed"])
    built = sk.make_wear_tracker_pipeline(
        milling.fs, conditions=["feed"], rpm=10_400, n_teeth=3, random_state=0
    )
    built["segment"].channels = [0, 1, 2]
    needed = frame[["signal", "tool", "age", "feed"]]
    np.testing.assert_array_equal(
        model.fit(frame, milling.wear).predict(frame.drop(columns="note")),
        built.fit(needed, milling.wear).predict(needed),
    )
    with pytest.raises(ValueError, match="feed"):
        model.predict(frame.drop(columns="feed"))


def test_memory_spares_the_training_rows_a_second_pass(recipe, milling, tmp_path, monkeypatch):
    seen, transform = [], sk.VGG16Features.transform_batch
    monkeypatch.setattr(
        sk.VGG16Features, "transform_batch", lambda s, b: seen.append(len(b)) or transform(s, b)
    )
    model = recipe("vgg_bilstm_ga", milling.fs, memory=str(tmp_path))
    model.set_params(scalogram__n_scales=32, bilstm__max_epochs=1, model__max_epochs=1)
    search = GridSearchCV(model, {"bilstm__lr": [1e-3, 1e-2]}, cv=2, refit=False)
    search.fit(milling.data[:12, :1], np.arange(12) % 2)
    assert sum(seen) == 2 * (6 + 2 * 6)


@pytest.mark.parametrize("name", ["svm", "hi_mdtcn"])
def test_unseen_bearing_speeds(recipe, real_data, name):
    cuts = uestc()
    predicted = cross_val_predict(
        recipe(name, cuts.fs), cuts.data, cuts.target, groups=cuts.groups, cv=LeaveOneGroupOut()
    )
    assert np.mean(predicted == cuts.target) > 0.97


def test_dask_gives_the_local_results(milling, rng):
    X, y, groups, table = milling.data[:, :2], milling.target, milling.groups, rng.random((36, 8))
    net = sk.make_hi_mdtcn_pipeline(milling.fs, random_state=0).set_params(model__max_epochs=1)

    def run():
        search = GridSearchCV(
            net, {"model__lr": [0.01, 0.02]}, cv=GroupKFold(2), n_jobs=2, refit=False
        )
        selector = sk.GAFeatureSelector(RidgeClassifier(), 6, 1, cv=2, n_jobs=2, random_state=0)
        return (
            search.fit(X, y, groups=groups).cv_results_["mean_test_score"].tolist(),
            compare(
                {"svm": sk.make_svm_pipeline(milling.fs)}, X, y, groups, n_jobs=2
            ).scores.to_dict(),
            selector.fit(table, y).history_,
        )

    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**options), joblib.parallel_config(backend="dask"):
        on_dask = run()
    assert on_dask == run()


@pytest.mark.parametrize("limit", [1, 3])
def test_a_step_uses_as_many_threads_as_its_worker_is_allowed(monkeypatch, limit):
    threads, meeting = set(), threading.Barrier(limit, timeout=30)

    def transform(step, batch):
        threads.add(threading.get_ident())
        meeting.wait()
        return batch

    monkeypatch.setenv("OMP_NUM_THREADS", str(limit))
    monkeypatch.setattr(sk.ChannelScaler, "transform_batch", transform)
    sk.ChannelScaler().fit_transform(np.ones((12, 1, 2**18), np.float32))
    assert len(threads) == limit


@pytest.mark.gpu
@pytest.mark.parametrize("name", PAPERS)
def test_a_gpu_fit_answers_alike_on_the_cpu(recipe, milling, name):
    model = recipe(name, milling.fs).fit(milling.data, milling.target)
    assert next(model["model"].module_.parameters()).is_cuda
    on_gpu = model.predict_proba(milling.data)
    model.set_params(**{key: "cpu" for key in model.get_params() if key.endswith("__device")})
    np.testing.assert_allclose(model.predict_proba(milling.data), on_gpu, atol=0.05)


@pytest.mark.parametrize("name", RECIPES)
def test_the_wear_task_learns_millimetres(recipe, rng, name):
    wear = rng.uniform(0.05, 0.4, 72)
    cuts = rng.normal(size=(72, 1, 4000)) * (1 + 10 * wear[:, None, None])
    model = recipe(name, 1000, task="wear").set_params(segment="passthrough", inspect="passthrough")
    assert model.fit(cuts[:36], wear[:36]).score(cuts[36:], wear[36:]) > 0.6
    with pytest.raises(ValueError, match='"stage" or "wear"'):
        recipe(name, 1000, task="regression")


def test_the_speed_lets_the_svm_know_bearings_at_an_unseen_one(real_data):
    cuts = hit()
    model = sk.make_svm_pipeline(cuts.fs, rpm="rpm")
    found = cross_val_predict(
        model, cuts.frame, cuts.target, groups=cuts.groups, cv=LeaveOneGroupOut()
    )
    assert np.mean(found == cuts.target) >= 0.98
