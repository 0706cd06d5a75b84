import numpy as np
import pytest
from sklearn import config_context
from sklearn.dummy import DummyClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from sktoolwear import GAFeatureSelector, PerWindowClassifier, SignalFeatures, Windower


class RecordingSelector(GAFeatureSelector):
    def fit(self, X, y, groups=None):
        self.groups_ = groups
        return super().fit(X, y, groups)


@pytest.fixture
def windows(rng):
    cuts = [rng.normal(scale=1 + i % 2, size=100 * (2 + i)) for i in range(4)]
    return Windower(100).fit_transform(cuts), np.array(["sharp", "worn"] * 2)


@pytest.mark.parametrize("routing", [False, True])
@pytest.mark.parametrize(("groups", "expected"), [(None, range(4)), (list("aabb"), "aabb")])
def test_inner_steps_get_each_windows_group(windows, routing, groups, expected):
    inner = make_pipeline(SignalFeatures(100, n_bands=0), RecordingSelector(n_generations=0), SVC())
    with config_context(enable_metadata_routing=routing):
        model = PerWindowClassifier(inner).fit(*windows, groups=groups)
    assert model.estimator_[1].groups_.tolist() == np.repeat(list(expected), [2, 3, 4, 5]).tolist()
    assert model.predict(windows[0]).tolist() == windows[1].tolist()
    assert not hasattr(model, "predict_proba")


def test_probabilities_are_the_mean_over_windows(windows):
    inner = make_pipeline(SignalFeatures(100), LogisticRegression(solver="liblinear"))
    model = PerWindowClassifier(inner).fit(*windows)
    expected = [model.estimator_.predict_proba(cut).mean(axis=0) for cut in windows[0]]
    np.testing.assert_allclose(model.predict_proba(windows[0]), expected, rtol=1e-5)


@pytest.mark.parametrize("routing", [False, True])
def test_each_window_has_its_cuts_weight(windows, routing):
    with config_context(enable_metadata_routing=routing):
        last = DummyClassifier()
        last = last.set_fit_request(sample_weight=True) if routing else last
        model = PerWindowClassifier(make_pipeline(SignalFeatures(100), make_pipeline(last)))
        model.fit(*windows, sample_weight=[3, 1, 1, 0])
    np.testing.assert_allclose(model.predict_proba(windows[0])[0], np.array([10, 3]) / 13)


def test_weights_reach_into_a_search_and_are_not_negative(windows):
    inner = GridSearchCV(make_pipeline(SignalFeatures(100), DummyClassifier()), {}, cv=2)
    model = PerWindowClassifier(inner).fit(*windows, sample_weight=[3, 1, 1, 0])
    np.testing.assert_allclose(model.predict_proba(windows[0])[0], np.array([10, 3]) / 13)
    with pytest.raises(ValueError, match="Negative"):
        model.fit(*windows, sample_weight=[1, 1, 1, -1])
