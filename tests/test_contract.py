"""One contract for every estimator: scikit-learn's own checks, and ours for cuts."""

import pickle
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import BaseEstimator, TransformerMixin, clone, is_outlier_detector, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils import get_tags
from sklearn.utils.estimator_checks import estimator_checks_generator, parametrize_with_checks
from torch.nn import Conv2d

import sktoolwear as sk
from sktoolwear._core.recording import as_recording
from sktoolwear._core.stored import stored_names
from sktoolwear._core.tables import object_series
from sktoolwear.io import load_model, save_model

FS, N = 1000, 8
SIGNALS, WINDOWS, IMAGES, SEQUENCES = (3, 400), (4, 3, 50), (3, 32, 32), (5, 6)
QUICK = {"max_epochs": 2, "random_state": 0}
SMALL_RESNET = {"module__width": 8, "module__blocks_per_stage": 1}


class Flatten(TransformerMixin, BaseEstimator):
    def fit(self, X, y=None):
        return self

    def transform(self, X):
        return np.reshape(X, (len(X), -1))


@dataclass
class Case:
    estimator: BaseEstimator
    row: tuple
    ragged_fit: bool = True
    channel_axis: int = 0


CASES = [
    Case(sk.CutSegmenter(FS), SIGNALS),
    Case(sk.CutInspector(FS), SIGNALS),
    Case(sk.ButterworthFilter(FS, 100), SIGNALS),
    Case(sk.Resampler(FS, 400), SIGNALS),
    Case(sk.OutlierClipper(), SIGNALS),
    Case(sk.ChannelScaler(), SIGNALS),
    Case(sk.Whitener(16), SIGNALS),
    Case(sk.CutFunction(np.abs), SIGNALS),
    Case(sk.Windower("auto"), SIGNALS),
    Case(sk.CWTScalogram(FS, n_scales=8, n_columns=8), SIGNALS),
    Case(sk.OrderScalogram(FS, 3000, n_scales=4), SIGNALS),
    Case(sk.STFTSpectrogram(FS, 16, 4), SIGNALS),
    Case(sk.FFTSpectrum(FS, 32), SIGNALS),
    Case(sk.SignalFeatures(FS), SIGNALS),
    Case(sk.GaussianSmoother(), IMAGES),
    Case(sk.Colorizer(), IMAGES),
    Case(sk.ImageScaler(), IMAGES, False),
    Case(sk.ModulationScalogram(FS, n_scales=4, n_columns=16, n_bands=2), SIGNALS),
    Case(sk.VGG16Features(), IMAGES),
    Case(sk.BackboneFeatures(Conv2d(3, 4, 8, stride=8)), IMAGES),
    Case(sk.PerWindowClassifier(make_pipeline(Flatten(), LogisticRegression())), WINDOWS, False, 1),
    Case(sk.NetworkClassifier(sk.nn.Dense, **QUICK), (5,), False),
    Case(sk.NetworkRegressor(sk.nn.Dense, **QUICK), (5,), False),
    Case(sk.HiMDTCNClassifier(**QUICK), WINDOWS, False, 1),
    Case(sk.HiMDTCNRegressor(**QUICK), WINDOWS, False, 1),
    Case(sk.MultiScaleResNetClassifier(**QUICK, **SMALL_RESNET), IMAGES, False),
    Case(sk.MultiScaleResNetRegressor(**QUICK, **SMALL_RESNET), IMAGES, False),
    Case(sk.BiLSTMClassifier(**QUICK, module__hidden_size=16), SEQUENCES, False),
    Case(sk.BiLSTMRegressor(**QUICK, module__hidden_size=16), SEQUENCES, False),
    Case(sk.DenseClassifier(**QUICK), (5,), False),
    Case(sk.DenseRegressor(**QUICK), (5,), False),
    Case(sk.CNNClassifier(**QUICK), SIGNALS, False),
    Case(sk.RNNClassifier(**QUICK), SIGNALS, False),
    Case(sk.TransformerClassifier(**QUICK), SIGNALS, False),
]
SELECTOR = sk.GAFeatureSelector(population_size=6, n_generations=2, random_state=0)
# These cannot take the small 2-D arrays of scikit-learn's checks, and have their own tests.
EXEMPT = {
    "VGG16Features": "needs colour images of 32 × 32 or more",
    "BackboneFeatures": "needs colour images",
    "OrderScalogram": "needs cuts of two turns or more",
    "WearTracker": "needs a DataFrame with tools and ages",
    "LifeTracker": "needs a DataFrame with tools and ages",
    "HeldOutEstimate": "needs a DataFrame with tools",
    "FineTuned": "needs a fitted network, and cuts of that network's kind",
    "CutStream": "takes one recording, not rows",
    "CutTransformer": "is a base class",
    "WearStager": "takes exactly one column",
}
CHECKED = [c.estimator for c in CASES if type(c.estimator).__name__ not in EXEMPT]
CHECKED += [sk.CutStacker()]
CHECKED += [SELECTOR, sk.RankScaler(), sk.CalibratedSVC(), sk.TransformedTargetRegressor()]
SKORCH = {
    "check_no_attributes_set_in_init": "skorch sets history_ and its registries in __init__",
    "check_methods_subset_invariance": "float32 sums round by batch size; ours allows 1e-4",
    "check_sample_weight_equivalence_on_dense_data": "repeated rows change the batches",
}
SVM = {
    f"check_sample_weight_equivalence_on_{kind}_data": "repeated rows fall into other folds"
    for kind in ("dense", "sparse")
}


def needs_training(network, check_name):
    tags = get_tags(network)
    is_scored = not (tags.classifier_tags or tags.regressor_tags).poor_score
    return check_name.endswith(("_classes", "class_weight_classifiers", *["_train"] * is_scored))


def name_of(value):
    return type(getattr(value, "estimator", value) if isinstance(value, Case) else value).__name__


def expected_failures(estimator):
    if isinstance(estimator, sk.CalibratedSVC):
        return SVM
    if isinstance(estimator, sk.PerWindowClassifier):
        return {"check_sample_weight_equivalence_on_dense_data": "float32 sums differ by 1e-5"}
    return SKORCH if hasattr(estimator, "module") else {}


@parametrize_with_checks(CHECKED, expected_failed_checks=expected_failures)
def test_scikit_learn_checks(estimator, check, routing):
    if hasattr(estimator, "module") and needs_training(estimator, check.func.__name__):
        if routing:
            pytest.skip("a long training passes no metadata that the short ones do not")
        estimator = clone(estimator).set_params(max_epochs=20, lr=0.01, batch_size=64)
    if routing and isinstance(estimator, sk.PerWindowClassifier):
        estimator = clone(estimator)
        estimator.estimator[-1].set_fit_request(sample_weight=True)
    check(estimator)


@pytest.mark.parametrize("estimator", CHECKED, ids=name_of)
def test_scikit_learn_checks_really_run(estimator):
    assert len(list(estimator_checks_generator(estimator))) >= 45


def test_every_estimator_is_covered():
    public = {name for name in sk.__all__ if hasattr(getattr(sk, name), "fit")}
    assert public == {name_of(estimator) for estimator in CHECKED} | set(EXEMPT)


@pytest.fixture(params=CASES, ids=name_of)
def case(request, random_vgg_weights):
    estimator = clone(request.param.estimator)
    if isinstance(estimator, sk.VGG16Features):
        estimator.set_params(weights=random_vgg_weights)
    return Case(**vars(request.param) | {"estimator": estimator})


def data_for(case, row=None, seed=0):
    X = np.random.default_rng(seed).random((N, *(row or case.row)), dtype=np.float32)
    return X, np.arange(N) % 2 * (0.1 if is_regressor(case.estimator) else 1)


def answer(estimator, X):
    methods = ["transform"] if is_outlier_detector(estimator) else ["predict_proba", "predict"]
    method = next(m for m in [*methods, "transform"] if hasattr(estimator, m))
    output = getattr(estimator, method)(X)
    if isinstance(output, pd.DataFrame):
        output = output.get("signal", output)
    return list(output.to_numpy() if isinstance(output, pd.DataFrame) else output)


def assert_same(first, second, tolerance=1e-4):
    assert len(first) == len(second)
    for a, b in zip(first, second, strict=True):
        assert_allclose(a, b, rtol=tolerance, atol=tolerance)


def test_unfitted_raises(case):
    with pytest.raises(NotFittedError):
        answer(case.estimator, data_for(case)[0])


def test_every_container_gives_one_answer(case, tmp_path):
    X, y = data_for(case)
    np.save(tmp_path / "X.npy", X)
    mapped = np.load(tmp_path / "X.npy", mmap_mode="r")
    expected = answer(case.estimator.fit(X, y), X)
    assert len(expected) == N
    for same in (mapped, list(mapped), X.astype(float), object_series(X), np.asfortranarray(X)):
        assert_same(answer(clone(case.estimator).fit(same, y), same), expected)


@pytest.mark.filterwarnings("error::UserWarning")
def test_a_shuffled_frame_gives_the_arrays_answers(case, routing):
    X, y = data_for(case)
    frame = pd.DataFrame({"tool": "T1", "signal": object_series(X), 7: np.arange(N)})
    frame = frame.set_axis([5, 3, 3, 9, 0, 1, 5, 2])
    before, on_frame = frame.copy(), clone(case.estimator).fit(frame, y)
    expected = answer(case.estimator.fit(X, y), X)
    assert list(on_frame.feature_names_in_) == ["tool", "signal", 7]
    assert_same(answer(on_frame, X), expected)
    for fitted in (on_frame, case.estimator):
        for same in (frame, frame[["signal", "tool"]].assign(new=1)):
            assert_same(answer(fitted, same), expected)
    if hasattr(on_frame, "transform"):
        output = on_frame.transform(frame)
        assert output.index.equals(frame.index)
        assert list(output) == list(on_frame.get_feature_names_out())
        if "signal" in output:
            assert output[["tool", 7]].equals(frame[["tool", 7]])
    assert all(a is b for a, b in zip(frame["signal"], before["signal"], strict=True))
    assert list(frame) == list(before)


def test_another_rate_is_refused(case):
    X, y = data_for(case)
    fitted = case.estimator.fit([as_recording(cut, FS, None) for cut in X], y)
    assert fitted.fs_in_ == FS
    with pytest.raises(ValueError, match=r"Cut 1 was sampled at 500 Hz.*1000 Hz.*Resampler"):
        answer(fitted, [X[0], as_recording(X[1], 500, None)])


def test_fitted_attributes_are_declared(case):
    fitted = case.estimator.fit(*data_for(case))
    learnt = {name for name in fitted.__getstate__() if name.endswith("_")}
    assert learnt <= set(stored_names(type(fitted)))


def test_output_is_float32_and_keeps_the_index(case):
    if not hasattr(case.estimator, "transform"):
        pytest.skip("it has no transform")
    X, y = data_for(case)
    assert case.estimator.fit_transform(X.round().astype(np.int16), y).dtype == np.float32
    series = object_series(X, index=np.arange(N)[::-1] * 3)
    output = case.estimator.fit_transform(series, y)
    assert output.index.equals(series.index)
    assert_same(list(output.to_numpy()), list(case.estimator.transform(X)))


def test_ragged_cuts(case):
    if len(case.row) == 1 or isinstance(case.estimator, sk.PerWindowClassifier | sk.ImageScaler):
        pytest.skip("its rows have one width")
    X, y = data_for(case)
    ragged = [np.concatenate([cut, cut[..., : 5 * i]], axis=-1) for i, cut in enumerate(X)]
    if not case.ragged_fit:
        with pytest.raises(ValueError, match=r"Cut 1 has shape.*one shape"):
            case.estimator.fit(ragged, y)
    fitted = case.estimator.fit(ragged if case.ragged_fit else X, y)
    assert_same(answer(fitted, ragged), [answer(fitted, cut[None])[0] for cut in ragged])


def test_rows_are_independent_and_left_unchanged(case):
    X, y = data_for(case)
    before = X.copy()
    whole = answer(case.estimator.fit(X, y), X)
    assert_same(answer(case.estimator, X[[5, 2]]), [whole[5], whole[2]])
    assert_array_equal(X, before)


def test_refit_forgets_the_first_fit(case, routing):
    row = list(case.row)
    row[case.channel_axis] *= 2
    other, y = data_for(case, tuple(row), seed=1)
    fresh = clone(case.estimator).fit(other, y + 5)
    case.estimator.fit(*data_for(case)).fit(other, y + 5)
    assert_same(answer(case.estimator, other), answer(fresh, other), tolerance=0)


def test_pickle_and_save_model_keep_the_answers(case, tmp_path):
    X, y = data_for(case)
    expected = answer(case.estimator.fit(X, y), X)
    assert_same(answer(pickle.loads(pickle.dumps(case.estimator)), X), expected, tolerance=0)
    save_model(case.estimator, tmp_path / "model.skops")
    loaded = load_model(tmp_path / "model.skops", trusted=[Flatten])
    assert_same(answer(loaded, X), expected, tolerance=0)


def test_parallel_grid_search(case, routing):
    def to_table(X):  # local, so that workers get it by value
        return np.reshape(list(X), (len(X), -1))

    X, y = data_for(case)
    last = make_pipeline(FunctionTransformer(to_table), LogisticRegression())
    if isinstance(case.estimator, sk.PerWindowClassifier):
        case.estimator.set_params(estimator=last)
    steps = [("step", case.estimator)] + [("last", last)] * (not hasattr(case.estimator, "score"))
    grid = {"step": [case.estimator, clone(case.estimator)]}
    search = GridSearchCV(Pipeline(steps), grid, cv=KFold(2), n_jobs=2, error_score="raise")
    first, second = search.fit(X, y).cv_results_["mean_test_score"]
    assert first == pytest.approx(second)


@pytest.mark.parametrize(("value", "word"), [(np.nan, "NaN"), (np.inf, "infinity")])
def test_bad_values_name_the_cut(case, value, word):
    X, y = data_for(case)
    fitted = clone(case.estimator).fit(X, y)
    X[3].flat[2] = value
    with pytest.raises(ValueError, match=f"Cut 3 contains {word}"):
        case.estimator.fit(X, y)
    with pytest.raises(ValueError, match=f"Cut 3 contains {word}"):
        answer(fitted, X)


def test_wrong_channel_count(case):
    X, y = data_for(case)
    with pytest.raises(ValueError, match=r"has \d (channels|features)"):
        answer(case.estimator.fit(X, y), np.delete(X, 0, axis=1 + case.channel_axis))


def test_swapped_axes(case):
    if case.row not in (SIGNALS, WINDOWS):
        pytest.skip("its rows have no time axis")
    X, y = data_for(case)
    with pytest.raises(ValueError, match=r"n_cuts.*n_channels.*swap the last two axes"):
        case.estimator.fit(X.swapaxes(-1, -2), y)
