import numpy as np
import pytest
from pandas.testing import assert_frame_equal
from scipy import stats
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.ensemble import VotingRegressor
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import Pipeline

from sktoolwear.evaluation import compare

GROUPS = np.arange(24) % 2
X = np.random.default_rng(0).normal(size=(24, 2))
TIMES = ["fit_time", "predict_time"]


class Guess(RegressorMixin, BaseEstimator):
    """Answers one number, which its seed decides."""

    seen = []

    def __init__(self, random_state=0, cv=None):
        self.random_state = random_state
        self.cv = cv

    def fit(self, X, y):
        self.guess_ = np.random.default_rng(self.random_state).random()
        self.seen.append((self.guess_, getattr(self.cv, "random_state", None)))
        return self

    def predict(self, X):
        return np.full(len(X), self.guess_)


@pytest.fixture
def seen():
    Guess.seen.clear()
    return Guess.seen


def test_any_model_can_be_the_baseline():
    models = {"loose": Ridge(0.1), "tight": Ridge(100)}
    result = compare(models, X, X[:, 0], GROUPS, baseline="tight")
    errors = result.summary["mae"]
    assert result.baseline == "tight"
    assert result.summary["gain"].tolist() == pytest.approx((errors["tight"] - errors).tolist())
    assert result.summary.loc["tight", ["gain_low", "gain_high"]].tolist() == [0, 0]
    with pytest.raises(ValueError, match=r"'clock' names no model.*loose"):
        compare(models, X, X[:, 0], GROUPS, baseline="clock")
    with pytest.raises(ValueError, match="n_repeats"):
        compare(models, X, X[:, 0], GROUPS, n_repeats=0)


def test_where_groups_agree_the_interval_is_students_over_the_seeds(seen):
    result = compare({"guess": Guess()}, X, np.zeros(24), GROUPS, n_repeats=4)
    errors = np.array([guess for guess, _ in seen[::2]])
    row = result.summary.loc["guess"]
    assert [row["mae"], row["repeat_std"]] == pytest.approx([errors.mean(), errors.std(ddof=1)])
    assert result.scores.loc["guess"].tolist() == pytest.approx([errors.mean()] * 2)
    expected = stats.ttest_1samp(-errors, 0).confidence_interval()
    assert [row["gain_low"], row["gain_high"]] == pytest.approx(list(expected))
    assert (result.predictions["guess"] == np.random.default_rng(0).random()).all()


def test_repeats_reach_every_seed_and_leave_the_model_alone(seen):
    splitter = KFold(2, shuffle=True, random_state=0)
    pair = VotingRegressor([("a", Guess(0, splitter)), ("b", Guess(1, splitter))])
    search = GridSearchCV(Pipeline([("model", Ridge())]), {"model": [pair]}, cv=2)
    compare({"search": search}, X, X[:, 0], GROUPS, n_repeats=3)
    guesses, splitter_seeds = zip(*seen, strict=True)
    assert len(set(guesses)) == 6
    assert len(set(splitter_seeds)) == 5
    assert splitter.random_state == pair.estimators[0][1].random_state == 0


def test_repeats_change_nothing_for_a_model_without_chance():
    once, thrice = (
        compare({"ridge": Ridge()}, X, X[:, 0], np.arange(24) % 6, n_repeats=n).summary
        for n in (1, 3)
    )
    assert thrice.pop("repeat_std").tolist() == pytest.approx([0, 0])
    assert_frame_equal(once.drop(columns=TIMES), thrice.drop(columns=TIMES))
