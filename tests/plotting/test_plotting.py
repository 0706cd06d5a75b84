import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from matplotlib.colors import to_hex
from numpy.testing import assert_allclose
from sklearn.exceptions import NotFittedError
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC
from skorch.callbacks import EpochScoring
from skorch.dataset import ValidSplit

from sktoolwear import (
    CNNClassifier,
    DenseClassifier,
    GAFeatureSelector,
    PerWindowClassifier,
    Windower,
    plotting,
)
from sktoolwear.evaluation import compare

TONE = np.sin(2 * np.pi * 125 * np.arange(2000) / 1000)


@pytest.fixture
def ax():
    figure, ax = plt.subplots()
    yield ax
    figure.canvas.draw()
    plt.close(figure)


def test_cut(ax, milling):
    assert plotting.plot_cut(milling.data[3], milling.fs, channel=2, ax=ax) is ax
    assert_allclose(ax.lines[0].get_ydata(), milling.data[3, 2])
    assert ax.patches[0].get_x() == pytest.approx(milling.bounds[3, 0] / milling.fs, abs=0.04)


def test_spectra(ax):
    plotting.plot_spectra([TONE, 10 * TONE], ["$new", "$w_$"], 1000, ax=ax)
    new, worn = (line.get_xydata() for line in ax.lines)
    assert_allclose(worn[worn[:, 1].argmax()], [125, new[:, 1].max() + 20], atol=1e-3)


def test_signal_plots_take_the_frame_and_check_its_rate(ax, milling):
    frame = milling.frame
    plotting.plot_spectra(frame, milling.target, milling.fs, ax=ax)
    for row in (frame.iloc[3], frame.iloc[[3]]):
        plotting.plot_cut(row, milling.fs, ax=ax)
        assert_allclose(ax.lines[-1].get_ydata(), milling.data[3, 0])
    with pytest.raises(ValueError, match="takes one recording, not 36"):
        plotting.plot_cut(frame, milling.fs, ax=ax)
    with pytest.raises(ValueError, match="plot_spectra takes 1000 Hz"):
        plotting.plot_spectra(frame, milling.target, 1000, ax=ax)


def test_scalogram(ax):
    mesh = plotting.plot_scalogram(TONE, 1000, ax=ax).collections[0]
    row = mesh.get_array()[:, 100].argmax()
    assert mesh.get_coordinates()[row, 0, 1] == pytest.approx(125, rel=0.05)


def test_wear_curve(ax):
    plotting.plot_wear_curve([2, 1, 3], [0.2, 0.1, 0.3], [0, 0, 1], [1, 0, 1], ax=ax)
    assert [len(dots.get_offsets()) for dots in ax.collections] == [2, 1, 1, 2]


def test_wear_track(ax):
    columns = {
        "wear": [0.1, 0.2],
        "lower": 0,
        "upper": 0.3,
        "remaining_life": [9, 4],
        "change": False,
    }
    plotting.plot_wear_track(pd.DataFrame(columns), [5, 10], 0.3, ax=ax)
    assert_allclose(ax.lines[-1].get_xydata(), [[10, 0.2], [14, 0.3]])


def test_comparison(ax, rng):
    result = compare({"ridge": Ridge()}, rng.random((9, 2)), rng.random(9), np.arange(9) % 3)
    plotting.plot_comparison(result, ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], result.summary["mae"])
    assert_allclose(ax.collections[0].get_offsets()[:, 0], result.scores.to_numpy().ravel())


def test_history_of_a_network_without_accuracy(ax):
    net = DenseClassifier(max_epochs=3).fit(np.eye(2), [0, 1])
    (line,) = plotting.plot_history(net, ax=ax).lines
    assert_allclose(line.get_xydata(), net.history[:, ("epoch", "train_loss")])
    assert ax.figure.axes == [ax]


def test_history_of_a_network_inside_a_search_over_a_pipeline(ax, rng):
    X = rng.normal(size=(40, 3))
    accuracy = EpochScoring("accuracy", name="train_acc", on_train=True, lower_is_better=False)
    net = DenseClassifier(max_epochs=3, train_split=ValidSplit(4), callbacks=[accuracy])
    search = GridSearchCV(make_pipeline("passthrough", net, SVC()), {}, cv=2).fit(X, X[:, 0] > 0)
    assert plotting.plot_history(search, ax=ax) is ax
    history = search.best_estimator_[1].history
    for axes, measure in zip(ax.figure.axes, ["loss", "acc"], strict=True):
        expected = [history[:, f"train_{measure}"], history[:, f"valid_{measure}"]]
        assert_allclose([line.get_ydata() for line in axes.lines], expected)


def test_history_of_a_network_on_windows(ax, rng):
    per_window = PerWindowClassifier(CNNClassifier(max_epochs=2))
    model = make_pipeline(Windower(50), per_window).fit(rng.random((4, 1, 100)), [0, 1] * 2)
    (line,) = plotting.plot_history(model, ax=ax).lines
    assert_allclose(line.get_ydata(), per_window.estimator_.history[:, "train_loss"])


def test_history_needs_a_trained_network(ax):
    with pytest.raises(NotFittedError):
        plotting.plot_history(make_pipeline(DenseClassifier()), ax=ax)
    with pytest.raises(TypeError, match="holds no trained network"):
        plotting.plot_history(make_pipeline(Ridge()).fit(np.eye(2), [0, 1]), ax=ax)


def test_genetic_search(ax, rng):
    X = pd.DataFrame(rng.random((50, 6)), columns=list("abcdef"))
    selector = GAFeatureSelector(random_state=0).fit(X, X["c"])
    assert_allclose(
        plotting.plot_genetic_search(selector, ax=ax).lines[0].get_ydata(),
        selector.history_["best_score"],
    )
    assert (
        plotting.plot_feature_importance(selector, top=3, ax=ax).get_yticklabels()[-1].get_text()
        == "c"
    )


def colours_of(ax):
    handles, names = ax.get_legend_handles_labels()
    found = [h.get_color() if hasattr(h, "get_color") else h.get_edgecolor()[0] for h in handles]
    ax.clear()
    return dict(zip(names, map(to_hex, found), strict=True))


@pytest.mark.parametrize(
    "stages",
    [
        np.array([0, 1, 2]),
        np.array(["initial", "severe", "steady"]),
        pd.Categorical(["new", "used", "blunt"], ["new", "used", "blunt"], ordered=True),
    ],
)
def test_a_stage_keeps_its_place_and_its_colour(ax, stages):
    whole = colours_of(plotting.plot_wear_curve([1, 2, 3], [0.1, 0.2, 0.3], stages, ax=ax))
    assert list(whole) == [str(stage) for stage in stages]
    assert len(set(whole.values())) == 3
    late = colours_of(plotting.plot_wear_curve([2, 3], [0.2, 0.3], stages[1:], ax=ax))
    spectra = colours_of(plotting.plot_spectra([TONE, TONE], stages[1:], 1000, ax=ax))
    assert list(late.items()) == list(spectra.items()) == list(whole.items())[1:]


def test_the_wear_tracks_legend_covers_nothing_in_a_small_figure():
    figure, ax = plt.subplots(figsize=(3.5, 2.5), layout="constrained")
    report = pd.DataFrame({"wear": [0.1, 0.2], "lower": 0, "upper": 0.3, "remaining_life": 4})
    plotting.plot_wear_track(report.assign(change=True), [5, 10], 0.3, wear=[0.1, 0.2], ax=ax)
    figure.canvas.draw()
    legend = ax.get_legend().get_window_extent()
    assert ax.transData.transform((5, 0.3))[1] < legend.y0 < legend.y1 <= figure.bbox.y1
    assert 0 <= legend.x0 < legend.x1 <= figure.bbox.x1
    plt.close(figure)


def test_channel_importance(ax):
    table = pd.DataFrame({"channel": ["a", "$b"], "band": [(0, 50)] * 2, "importance": [0.2, -0.1]})
    table = table.assign(importance_low=[0.1, -0.3], importance_high=[0.4, 0.1])
    plotting.plot_channel_importance(table, ax=ax)
    assert_allclose([bar.get_width() for bar in ax.patches], [0.2, -0.1])
    assert_allclose(np.array(ax.collections[0].get_segments())[..., 0], [[0.1, 0.4], [-0.3, 0.1]])
    assert ax.get_yticklabels()[0].get_text() == "a, 0 to 50 Hz"
