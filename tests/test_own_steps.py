"""Users' own steps, written against the public names alone."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import hilbert
from sklearn.compose import ColumnTransformer
from sklearn.linear_model import RidgeClassifier
from sklearn.model_selection import GridSearchCV, GroupKFold, cross_val_score
from sklearn.pipeline import make_pipeline, make_union
from sklearn.preprocessing import FunctionTransformer

import sktoolwear as sk
from sktoolwear.evaluation import compare
from sktoolwear.io import load_model, save_model


def envelope(cut, power=1):
    return np.abs(hilbert(cut)) ** power


def spread(cut):
    return cut.std(axis=-1)


class ClassContrast(sk.CutTransformer):
    """Learn from y how the channels' spreads differ between classes, and weight by that."""

    def __init__(self, power=1):
        self.power = power

    def fit_cuts(self, cuts, y):
        means = pd.DataFrame(map(spread, cuts)).groupby(np.asarray(y)).mean()
        self.weights_ = (means.std() / means.mean()).to_numpy() ** self.power

    def transform_batch(self, batch):
        batch *= self.weights_[:, None]
        return batch


def with_step(step, fs):
    recipe = sk.make_svm_pipeline(fs, random_state=0)
    recipe.steps.insert(2, ("own", step))
    return recipe


@given(lengths=st.lists(st.integers(8, 12), min_size=1, max_size=6))
def test_a_function_sees_each_cut_of_any_container(lengths):
    rng = np.random.default_rng(0)
    cuts = [rng.normal(size=(3, length)) for length in lengths]
    frame = pd.DataFrame({"signal": pd.Series(cuts), "feed": 0.1}).iloc[::-1]
    step = sk.CutFunction(envelope, {"power": 2})

    output = step.fit_transform(frame)

    assert output.drop(columns="signal").equals(frame[["feed"]])
    for position, cut in enumerate(cuts):
        expected = np.abs(hilbert(cut)) ** 2
        assert_allclose(output["signal"][position], expected, atol=1e-4)
        assert_allclose(step.transform(cuts)[position], expected, atol=1e-4)


@pytest.mark.parametrize("function", [spread, np.ptp])
def test_features_become_a_table_that_scikit_learn_takes(milling, function):
    frame = milling.frame.iloc[::-1]
    table = sk.CutFunction(function).fit(frame).transform(frame)
    assert table.index.equals(frame.index)
    assert_allclose(table, [np.atleast_1d(function(cut)) for cut in frame["signal"]])
    assert RidgeClassifier().fit(table, milling.target).n_features_in_ == table.shape[1]


def test_features_are_named_in_a_union_and_beside_other_columns(milling):
    frame = milling.frame.iloc[::-1]
    union = make_union(sk.CutFunction(spread), sk.SignalFeatures(milling.fs))
    joined = ColumnTransformer([("own", union, ["signal"]), ("age", "passthrough", ["age"])])
    table = joined.set_output(transform="pandas").fit_transform(frame)
    assert list(table) == list(joined.get_feature_names_out())
    assert_allclose(table.iloc[:, 0], table["own__signalfeatures__ch0_std"], rtol=1e-3)
    assert_array_equal(table["age__age"], frame["age"])


def test_one_channels_samples_stay_a_signal(milling):
    output = sk.CutFunction(np.linalg.norm, {"axis": 0}).fit_transform(milling.frame)
    assert list(output) == list(milling.frame)
    assert sk.SignalFeatures(milling.fs).fit(output).n_channels_in_ == 1


def test_a_step_may_overwrite_what_it_gets(rng):
    def centre(cut):
        cut -= cut.mean()
        return cut

    X = rng.random((4, 2, 50), dtype=np.float32)
    before = X.copy()
    for cuts in (X, X[:1], list(X)):
        assert_allclose(sk.CutFunction(centre).fit_transform(cuts).mean(), 0, atol=1e-6)
    assert_array_equal(X, before)


def test_the_rate_is_handed_on_only_with_the_length(milling):
    fs = milling.fs
    make_pipeline(sk.CutFunction(lambda cut: cut[:, ::2]), sk.FFTSpectrum(fs / 2)).fit(
        milling.frame
    )
    with pytest.raises(ValueError, match=f"sampled at {fs:g} Hz"):
        make_pipeline(sk.CutFunction(envelope), sk.FFTSpectrum(fs / 2)).fit(milling.frame)


def test_a_function_takes_windows_and_images(rng):
    cuts = [rng.random((2, length)) for length in (100, 150)]
    windows = make_pipeline(sk.Windower(50), sk.CutFunction(np.sqrt), sk.CutFunction(np.square))
    for found, cut in zip(windows.fit_transform(cuts), cuts, strict=True):
        assert_allclose(np.hstack(found), cut, rtol=1e-5)
    images = rng.random((3, 9, 4, 4))
    assert_allclose(sk.CutFunction(np.sqrt).fit_transform(images), np.sqrt(images), rtol=1e-6)


class WholeBatchMean(sk.CutTransformer):
    def transform_batch(self, batch):
        return batch.mean(axis=0)


@pytest.mark.parametrize(
    ("step", "message"),
    [
        (sk.CutFunction(hilbert), "hilbert.*complex64.*np.abs"),
        (sk.CutFunction(lambda cut: None), "real numbers"),
        (WholeBatchMean(), "WholeBatchMean.*one result for each of the 4 cut"),
        (sk.CutTransformer(), "must define transform_batch"),
    ],
)
def test_a_mistaken_step_is_told_what_to_return(step, message, rng):
    with pytest.raises((TypeError, ValueError, NotImplementedError), match=message):
        step.fit_transform(rng.random((4, 2, 50)))


def test_features_must_keep_their_number(rng):
    step = sk.CutFunction(lambda cut: cut[0, ::10]).fit(rng.random((4, 2, 50)))
    with pytest.raises(ValueError, match="a vector of 5 features, as in fit"):
        step.transform(rng.random((4, 2, 60)))


@pytest.mark.parametrize(
    "step", [sk.CutFunction(envelope), ClassContrast()], ids=["function", "class"]
)
def test_a_step_works_in_a_search_a_comparison_and_a_model_file(step, milling, tmp_path):
    X, y, groups = milling.frame, milling.target, milling.groups
    recipe = with_step(step, milling.fs)
    expected = cross_val_score(recipe, X, y, groups=groups, cv=GroupKFold(3))

    search = GridSearchCV(recipe, {"model__C": [10]}, cv=GroupKFold(3), n_jobs=2)
    assert search.fit(X, y, groups=groups).best_score_ == pytest.approx(expected.mean())
    table = compare({"own": recipe}, X, y, groups, scoring="accuracy").summary
    assert table.loc["own", "accuracy"] == pytest.approx(expected.mean())

    trusted = [envelope, ClassContrast]
    save_model(search, tmp_path / "model.zip", trusted=trusted)
    with pytest.raises(TypeError, match="not trusted"):
        load_model(tmp_path / "model.zip")
    loaded = load_model(tmp_path / "model.zip", trusted=trusted)
    assert_array_equal(loaded.predict_proba(X), search.predict_proba(X))


def test_a_frame_reaches_a_step_that_takes_only_arrays(milling):
    def only_arrays(X):
        assert type(X) is np.ndarray
        return X.std(axis=2)

    steps = make_pipeline(sk.CutStacker(), FunctionTransformer(only_arrays))
    assert_allclose(steps.fit_transform(milling.frame), milling.data.std(axis=2))


def test_cuts_of_two_lengths_cannot_be_stacked(rng):
    with pytest.raises(ValueError, match=r"Cut 1 has shape \(2, 9\).*CutSegmenter\(duration"):
        sk.CutStacker().fit_transform([rng.random((2, 8)), rng.random((2, 9))])


def test_a_pipeline_calls_a_subclasss_own_transform(rng):
    class Rectified(sk.ChannelScaler):
        def transform(self, X):
            return np.abs(super().transform(X))

    assert Rectified().fit_transform(rng.normal(size=(4, 2, 50))).min() >= 0


def test_a_promised_shape_is_not_broadcast(rng):
    class Mean(sk.CutTransformer):
        def output_shape(self, shape):
            return shape

        def transform_batch(self, batch):
            return batch.mean(axis=1, keepdims=True)

    with pytest.raises(ValueError, match=r"shape \(1, 50\), but its output_shape says"):
        Mean().fit_transform(rng.random((4, 2, 50)))


@pytest.mark.parametrize(("pick", "dead"), [(slice(3, 6), 4), (slice(None, None, -1), 6)])
def test_a_finding_empties_no_other_channel_after_a_step_moved_them(milling, pick, dead):
    model = sk.make_wear_tracker_pipeline(milling.fs)
    model.steps.insert(2, ("pick", sk.CutFunction(lambda cut: cut[pick])))
    model.fit(milling.frame, milling.wear)
    frame = milling.frame[:1]
    frame = frame.assign(signal=[frame["signal"][0] * (np.arange(7) != dead)[:, None]])
    assert model[:-1].transform(frame).filter(like="_rms").notna().all(axis=None)
    assert sk.wear_report(model, frame, 0.2)["status"].item() == "sensor"


def test_a_tracker_takes_a_functions_features(milling):
    model = sk.make_wear_tracker_pipeline(milling.fs, random_state=0)
    model.set_params(features=sk.CutFunction(spread, keep_columns=True))
    model.fit(milling.frame.assign(vb=milling.wear), milling.wear)
    assert model["model"].features_ == [f"cutfunction{channel}" for channel in range(7)]
