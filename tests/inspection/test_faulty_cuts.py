"""A classifier recipe refuses what cannot be a sound cut, and answers all else."""

import re
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GroupKFold, cross_val_predict

import sktoolwear as sk
from benchmarks import data
from sktoolwear._core.recording import as_recording
from sktoolwear.datasets import make_milling

pytestmark = pytest.mark.filterwarnings("ignore:.*cuts are doubtful")
RECIPES = ["svm", "random_forest", "hi_mdtcn", "resnet", "vgg_bilstm_ga"]


@pytest.fixture(scope="module")
def cuts():
    return make_milling(3, 12, fs=2500, duration=0.8, random_state=0)


@pytest.fixture(scope="module", params=RECIPES)
def unfitted(request, cuts, random_vgg_weights):
    options = {"weights": random_vgg_weights} if "vgg" in request.param else {}
    model = getattr(sk, f"make_{request.param}_pipeline")(cuts.fs, random_state=0, **options)
    cheap = {"max_epochs": 1, "n_scales": 32, "n_generations": 1}
    names = {key: key.partition("__")[2] for key in model.get_params()}
    return model.set_params(**{key: cheap[name] for key, name in names.items() if name in cheap})


@pytest.fixture(scope="module")
def model(unfitted, cuts):
    return clone(unfitted).fit(cuts.frame[:24], cuts.target[:24])


@pytest.mark.parametrize(
    ("gains", "message"),
    [
        ([0] * 7, "force_x, .* are dead"),
        ([1e-3] * 3 + [1] * 4, "force_x, force_y, force_z are far quieter"),
        ([1, 1000, 1, 1, 1, 1, 1], "force_y is far louder"),
    ],
    ids=["all zeros", "forces in kN", "one in mN"],
)
def test_the_error_names_the_cut_and_its_advice_works(model, cuts, gains, message):
    X = cuts.data[24:28].copy()
    X[2] *= np.float32(gains)[:, None]
    with pytest.raises(ValueError, match=f"^Cut 2: {message}") as error:
        model.predict(X)
    found = eval(str(error.value).split("For a recipe, ")[1].removesuffix(" lists them."))
    assert len(model.predict(X[found["status"] == "ok"])) == 3


def test_doubtful_cuts_are_answered_and_named_in_one_warning(model):
    faults = {25: ("clipped", "force_x"), 27: "no cut", 28: "spiked"}
    X = make_milling(3, 12, fs=2500, duration=0.8, faults=faults, random_state=0).data[24:32]
    X[6] *= 10
    with pytest.warns(UserWarning, match="4 of 8 cuts are doubtful") as caught:
        assert len(model.predict(X)) == 8
    assert len(caught) == 1
    assert re.findall(r"Cut (\d)", str(caught[0].message)) == ["1", "3", "4", "6"]


def test_a_recording_shorter_than_any_in_training_is_answered(model, cuts):
    with warnings.catch_warnings(action="ignore"):
        assert len(model.predict([cuts.data[24], cuts.data[25][:, 700:1200]])) == 2


def test_a_training_cut_in_another_unit_does_not_set_the_networks_scale(cuts):
    X, scaler = cuts.data.copy(), sk.ChannelScaler(compress=True)
    clean = clone(scaler).fit(X[1:])
    X[0] *= 1000
    assert_allclose(scaler.fit(X).mean_, clean.mean_)
    assert_allclose(scaler.scale_, clean.scale_, rtol=0.1)


def test_another_rate_is_refused(model, cuts):
    with pytest.raises(ValueError, match="Cut 0 was sampled at 1000 Hz"):
        model.predict([as_recording(cuts.data[0], 1000, None)])


@pytest.mark.parametrize("container", [list, np.array])
def test_a_gap_among_text_labels_is_no_class(unfitted, cuts, container):
    y = container(["new", "worn"] * 5 + [np.nan, "new"])
    for estimator in (unfitted, sk.CNNClassifier(max_epochs=1)):
        with pytest.raises(ValueError, match=r"y is NaN for 1 unlabelled cut.*first for cut 10"):
            estimator.fit(cuts.data[:12], y)


@pytest.mark.parametrize("name", RECIPES[:2])
def test_a_tenth_of_faulty_training_cuts_does_not_spoil_the_model(name):
    faults = {1: "dead", 12: "other unit", 22: "spiked", 30: "no cut", 44: ("stuck", "force_x")}
    scores = []
    for planned in ({}, faults):
        cuts = make_milling(5, 16, fs=2500, duration=0.8, faults=planned, random_state=0)
        model = getattr(sk, f"make_{name}_pipeline")(cuts.fs, random_state=0)
        model.fit(cuts.frame[:48], cuts.target[:48])
        scores.append(model.score(cuts.frame[48:], cuts.target[48:]))
    assert scores[1] >= scores[0] - 0.1


@pytest.mark.parametrize("name", RECIPES[:2])
@pytest.mark.parametrize("source", ["uestc", "hit", "nasa"])
def test_spikes_in_real_cuts_cost_under_ten_points(real_data, name, source):
    cuts = getattr(data, source)()
    new = np.isin(cuts.groups, np.unique(cuts.groups)[1::4])
    model = getattr(sk, f"make_{name}_pipeline")(cuts.fs, random_state=0)
    model.fit(cuts.data[~new], cuts.target[~new])
    sound, middle = model.score(cuts.data[new], cuts.target[new]), cuts.data.shape[2] // 2
    for height, width in [(10, 3), (50, 1), (50, 3), (1000, 1)]:
        X = cuts.data[new]
        X[:, -1, middle : middle + width] += height * X[:, -1].std(axis=1, keepdims=True)
        assert model.score(X, cuts.target[new]) >= sound - 0.1


def test_nuaas_dead_channel_stops_no_cross_validation(real_data):
    cuts = data.nuaa()
    model, y = sk.make_svm_pipeline(cuts.fs), np.nan_to_num(cuts.wear) > 0.18
    assert len(cross_val_predict(model, cuts.frame, y, groups=cuts.groups, cv=GroupKFold(3))) == 162
