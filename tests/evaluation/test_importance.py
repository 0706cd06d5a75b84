import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.model_selection import GridSearchCV, LeaveOneGroupOut, cross_val_predict

import sktoolwear as sk
from sktoolwear._core.reading import read_cuts
from sktoolwear.datasets import make_milling
from sktoolwear.evaluation import channel_importance
from sktoolwear.evaluation._ablation import keep_channels

FS, NAMES = 1000, ["left", "tone", "right"]
GROUPS, LOUD = np.repeat(range(4), 10), np.arange(40) % 2
# Only a tone of 200 Hz in the middle channel tells the classes apart.
CUTS = np.random.default_rng(0).normal(size=(40, 3, 1000))
CUTS[:, 1] += (0.5 + LOUD[:, None]) * np.sin(2 * np.pi * 200 * np.arange(1000) / FS)


def held_out(model, X, y, groups):
    return cross_val_predict(model, X, y, groups=groups, cv=LeaveOneGroupOut())


def test_each_channel_equals_a_fit_without_it():
    model = sk.make_svm_pipeline(FS, channel_names=NAMES).set_params(segment__channels=[2])
    table = channel_importance(model, CUTS, LOUD, GROUPS)
    assert table["channel"].tolist() == NAMES
    for channel, judged in enumerate([[1], [1], None]):
        plain = sk.make_svm_pipeline(FS).set_params(segment__channels=judged)
        said = held_out(plain, np.delete(CUTS, channel, axis=1), LOUD, GROUPS)
        assert table["loss"][channel] == pytest.approx(np.mean(said != LOUD))
    assert_allclose(table["full_loss"], np.mean(held_out(model, CUTS, LOUD, GROUPS) != LOUD))
    assert_allclose(table["importance"], table["loss"] - table["full_loss"], atol=1e-12)
    assert (table["importance_low"] > 0).tolist() == [False, True, False]


@pytest.mark.parametrize("bands", [[0, 150, 250, 500], [(0, 100), (150, 250), (0, 500)]])
def test_the_band_that_holds_the_tone_matters(bands):
    model = sk.make_svm_pipeline(FS)
    table = channel_importance(model, CUTS, LOUD, GROUPS, bands, sensors={"middle": [1]})
    holds_it = [low < 200 < high for low, high in table["band"]]
    assert (table["importance"] > 0.25).tolist() == holds_it


def test_a_tracker_on_a_frame():
    cuts = make_milling(3, 8, fs=2000, duration=0.6, random_state=0)
    model = sk.make_wear_tracker_pipeline(cuts.fs, random_state=0)
    sensors = {"force": cuts.channel_names[:3]}
    table = channel_importance(model, cuts.frame, cuts.wear, cuts.groups, sensors=sensors)
    rest = cuts.frame.assign(signal=list(cuts.data[:, 3:]))
    error = np.abs(held_out(model, rest, cuts.wear, cuts.groups) - cuts.wear).mean()
    assert table["loss"].tolist() == pytest.approx([error])


def test_parameters_that_count_channels_are_renumbered():
    paper, rows = sk.make_hi_mdtcn_pipeline(50_000, preset="paper"), read_cuts(np.ones((1, 7, 9)))
    search = GridSearchCV(paper, {"segment__channels": [[0, 6], None], "model__lr": [0.1]})
    found, _ = keep_channels(search, rows, [0, 2, 6])
    assert found.estimator["model"].sensors == [[0, 1], [2]]
    assert found.estimator["force"].channels == found.estimator["segment"].channels == [0, 1]
    assert found.estimator["vibration"] == "passthrough"
    assert found.param_grid == [{"segment__channels": [[0, 2], None], "model__lr": [0.1]}]
    assert paper["model"].sensors == [[0, 1, 2], [3, 4, 5], [6]]


def test_a_network_loses_a_branch():
    model = sk.make_hi_mdtcn_pipeline(FS, sensors=[[0], [1, 2]], random_state=0)
    model.set_params(model__max_epochs=1)
    assert channel_importance(model, CUTS, LOUD, GROUPS, cv=2)["loss"].notna().all()


@pytest.mark.parametrize(
    ("X", "options", "message"),
    [
        (CUTS[:, :1], {}, "no channel left"),
        (CUTS, {"bands": [(600, 700)]}, "below fs / 2 = 500"),
        (CUTS, {"bands": 4}, "bands must be"),
        (CUTS, {"sensors": {"a": [5]}}, "no channel 5"),
    ],
)
def test_bad_requests(X, options, message):
    with pytest.raises(ValueError, match=message):
        channel_importance(sk.make_svm_pipeline(FS), X, LOUD, GROUPS, **options)
