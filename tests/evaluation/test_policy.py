import tracemalloc

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from pandas.testing import assert_frame_equal
from sklearn.base import clone
from sklearn.linear_model import Ridge
from sklearn.model_selection import GridSearchCV, GroupKFold
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import sktoolwear as sk
from sktoolwear.datasets import make_milling
from sktoolwear.evaluation import backtest, policy_cost, wear_error_scorer

LIMIT = 0.3


def cost_of_one(wear, ages, stop, limit=LIMIT, overrun_cost=1):
    """The definition, for one tool in order of age that makes its cuts up to the age `stop`."""
    life = done = 0
    for age, worn in zip(ages, wear, strict=True):
        if worn >= limit:
            if age <= stop:
                return overrun_cost
            break
        life = age
        done = age if age <= stop else done
    return (life - done) / life if life else 0


def cheapest_interval(tools, **options):
    ages = sorted({age for _, own in tools for age in own})
    costs = [sum(cost_of_one(*tool, age, **options) for tool in tools) for age in ages]
    return ages[np.argmin(np.round(costs, 9))]


def test_policy_cost_by_hand():
    # Tool a lasts 2 cuts and makes 4; b lasts 4 and makes 3; c lasts at least 4 and makes 1;
    # d lasts at least 1 and makes it; nothing is known of e.
    wear = [0.1, 0.2, 0.3, 0.4, 0.5, 0.05, 0.1, np.nan, 0.25, 0.35, 0.1, 0.2, 0.1, np.nan]
    ages = [1, 2, 3, 4, 5, 1, 2, 3, 4, 5, 1, 4, 1, 1]
    change = np.isin(range(14), [3, 7, 10])
    cost = policy_cost(wear, change, list("aaaaabbbbbccde"), ages, LIMIT)
    assert list(cost)[:5] == ["unused_life", "cuts_past_limit", "cost", "interval", "n_tools"]
    assert_allclose(cost, [[0.25, 2, 0.5, np.nan, 4, 0.25], [0, 2, 0.25, 4, 4, 0.25]])


@pytest.mark.parametrize("overrun_cost", [0.2, 3])
def test_policy_cost_equals_a_loop(rng, overrun_cost):
    tools = [(rng.random(n).cumsum() / 9, rng.random(n).cumsum()) for n in rng.integers(1, 12, 30)]
    wear, ages = np.hstack(tools)
    names = np.repeat(range(30), [len(own) for own, _ in tools])
    change, order = rng.random(len(wear)) < 0.2, rng.permutation(len(wear))
    columns = (column[order] for column in (wear, change, names, ages))
    cost = policy_cost(*columns, LIMIT, overrun_cost=overrun_cost)
    interval = cheapest_interval(tools, overrun_cost=overrun_cost)
    advised = [ages[change & (names == name)].min(initial=np.inf) for name in range(30)]
    for row, stops in {"policy": advised, "fixed interval": [interval] * 30}.items():
        each = [cost_of_one(*t, s, LIMIT, overrun_cost) for t, s in zip(tools, stops, strict=True)]
        assert cost.loc[row, "cost"] == pytest.approx(np.mean(each))
    assert cost.loc["fixed interval", "interval"] == interval


def test_cuts_after_the_last_reading_prove_no_life():
    cost = policy_cost([0.1, np.nan, 0.1, 0.4], [1, 1, 1, 1], list("aabb"), [1, 2, 1, 2], LIMIT)
    assert cost.loc["policy", "cost"] == 0


@pytest.mark.parametrize("bad", [np.nan, None, pd.NA, "False", 0.5])
def test_change_must_be_true_or_false(bad):
    with pytest.raises(ValueError, match="change must be true or false"):
        policy_cost([0.1, 0.4], [bad, True], ["a", "a"], [1, 2], LIMIT)


def test_policy_cost_needs_little_memory(rng):
    ages = rng.random((1000, 50)).cumsum(axis=1).ravel()
    tracemalloc.start()
    policy_cost(ages / 60, ages > 15, np.repeat(range(1000), 50), ages, LIMIT)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * len(ages)


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    rates = {"d": 0.02, "b": 0.03, "a": 0.04, "c": 0.05}
    rows = [(name, age, rate * age) for name, rate in rates.items() for age in range(1, 13)]
    frame = pd.DataFrame(rows, columns=["edge", "minutes", "wear"]).sample(frac=1, random_state=0)
    frame = frame.assign(force=1 + frame["wear"] + rng.normal(0, 0.005, 48), feed=rng.random(48))
    return frame.drop(columns="wear").set_axis(list("xyz") * 16), frame["wear"].to_numpy()


def plain_reports(model, frame, y, tools, limit, **options):
    parts = []
    for tool in set(tools):
        own = np.asarray(tools == tool)
        fitted = clone(model).fit(frame[~own], y[~own])
        report = sk.wear_report(fitted, frame[own], limit, **options)
        parts.append(report.set_axis(np.flatnonzero(own)))
    return pd.concat(parts).sort_index().set_axis(frame.index)


def test_backtest_equals_a_loop(table):
    frame, wear = table
    tools, ages = frame["edge"].to_numpy(), frame["minutes"].to_numpy()
    model, advice = sk.WearTracker("edge", "minutes", ["feed"], None, 0), {"risk": 0.3}
    result = backtest(model, frame, wear, LIMIT, coverage=0.5, overrun_cost=2, **advice)
    assert " ".join(result.summary) == "wear_error coverage unused_life overrun_share cost"
    assert list(result.summary.index) == ["model", "clock", "fixed interval"]

    lives = {name: (np.sort(wear[tools == name]), range(1, 13)) for name in "abcd"}
    stops = {"fixed interval": result.tools.loc["fixed interval", "interval"] // 1}
    for name, found, X in [
        ("model", result.report, frame),
        ("clock", result.clock_report, frame.drop(columns="force")),
    ]:
        report = plain_reports(model, X, wear, tools, LIMIT, coverage=0.5, **advice)
        assert_frame_equal(found, report)
        inside = (report["lower"] <= wear) & (wear <= report["upper"])
        expected = [np.abs(report["wear"] - wear).mean(), inside.mean()]
        assert_allclose(result.summary.loc[name, ["wear_error", "coverage"]], expected)
        stops[name] = [ages[report["change"] & (tools == n)].min(initial=99) for n in lives]
    costs = pd.DataFrame(
        {
            name: [cost_of_one(*lives[n], s, LIMIT, 2) for n, s in zip(lives, own, strict=True)]
            for name, own in stops.items()
        }
    )
    assert result.summary["cost"].to_dict() == pytest.approx(costs.mean().to_dict())
    for name, row in result.savings.iterrows():
        saved = (costs[name] - costs["model"]).to_numpy()
        every_draw = saved[np.indices([4] * 4).reshape(4, -1)].mean(axis=0)
        assert row["saving"] == pytest.approx(saved.mean())
        stretch, middle = (4 / 3) ** 0.5 * 3.182 / 1.96, np.median(every_draw)  # Student's t
        plain = np.quantile(every_draw, [[0.01, 0.04], [0.96, 0.99]])
        low, high = middle + stretch * (plain - middle)
        assert low[0] - 0.01 <= row["saving_low"] <= low[1] + 0.01
        assert high[0] - 0.01 <= row["saving_high"] <= high[1] + 0.01
    assert result.savings.loc["clock", "gain"] > 0


@pytest.fixture(scope="module")
def cuts():
    cuts = make_milling(n_tools=3, n_cuts=10, duration=0.6, random_state=0)
    cuts.data[14, 1] = 0
    cuts.frame = cuts.frame.set_axis(range(30, 0, -1))
    return cuts


@pytest.mark.parametrize("duration", [None, "auto"])
def test_a_recipe_equals_plain_fits(cuts, duration):
    model = sk.make_wear_tracker_pipeline(cuts.fs, random_state=0)
    model.set_params(segment__duration=duration)
    expected = plain_reports(model, cuts.frame, cuts.wear, cuts.groups, 0.15)
    assert expected["status"].iloc[14] == "sensor"
    assert_frame_equal(backtest(model, cuts.frame, cuts.wear, 0.15).report, expected)


class LessTheMean(sk.CutTransformer):
    def fit_cuts(self, cuts, y):
        self.mean_ = np.mean([cut.mean() for cut in cuts])

    def transform_batch(self, batch):
        return batch - self.mean_


class LessAHiddenMean(sk.CutTransformer):
    """Its attributes do not show what it learnt."""

    means = []

    def fit_cuts(self, cuts, y):
        self.means.append(np.mean([cut.mean() for cut in cuts]))

    def transform_batch(self, batch):
        return batch - self.means[-1]


def less_the_calls_mean(frame):
    mean = np.mean([cut.mean() for cut in frame["signal"]])
    return frame.assign(signal=[cut - mean for cut in frame["signal"]])


@pytest.mark.parametrize(
    "step",
    [
        sk.ChannelScaler(),
        LessTheMean(),
        LessAHiddenMean(),
        sk.CutFunction(lambda cut: np.abs(cut)),
        FunctionTransformer(less_the_calls_mean),
    ],
    ids=lambda step: type(step).__name__,
)
def test_an_added_step_learns_nothing_from_another_fold(cuts, step):
    model = sk.make_wear_tracker_pipeline(cuts.fs, random_state=0)
    model.steps.insert(-2, ("added", step))
    expected = plain_reports(model, cuts.frame, cuts.wear, cuts.groups, 0.15)
    assert_frame_equal(backtest(model, cuts.frame, cuts.wear, 0.15).report, expected, atol=1e-9)


def test_a_search_gets_the_tools_as_groups(table):
    frame, wear = table
    tracker = sk.WearTracker("edge", "minutes", random_state=0)
    grid = {"model__conditions": [["feed"]]}
    search = GridSearchCV(
        Pipeline([("model", tracker)]), grid, cv=GroupKFold(2), scoring=wear_error_scorer
    )
    found = backtest(search, frame, wear, LIMIT, n_jobs=2)
    expected = backtest(tracker.set_params(conditions=["feed"]), frame, wear, LIMIT)
    assert_frame_equal(found.summary, expected.summary)


def test_a_life_tracker_is_judged_in_shares_of_a_life(table):
    frame, wear = table
    frame = frame[wear < 0.325]
    life = frame["edge"].map({"a": 8, "b": 10, "c": 6})
    ends, model = (frame["minutes"] == life).to_numpy(), sk.LifeTracker("edge", "minutes", None, 0)
    result = backtest(model, frame, ends, 1)
    assert_frame_equal(result.report, plain_reports(model, frame, ends, frame["edge"], 1))
    error = np.nanmean(np.abs(result.report["wear"] - frame["minutes"] / life))
    assert result.summary.loc["model", "wear_error"] == pytest.approx(error)
    assert result.tools.loc["model", "life"].to_dict() == {"a": 7, "b": 9, "c": 5, "d": 12}


def test_bad_backtests(table):
    frame, wear = table
    tracker = sk.WearTracker("edge", "minutes")
    with pytest.raises(TypeError, match="not in a tracker"):
        backtest(Ridge(), frame, wear, LIMIT)
    with pytest.raises(ValueError, match="columns 'tool' and 'age'"):
        backtest(sk.WearTracker(), frame, wear, LIMIT)
    with pytest.raises(ValueError, match="limit=300"):
        backtest(tracker, frame, wear, 300)
    with pytest.raises(ValueError, match="at least two tools"):
        backtest(tracker, frame.assign(edge="a"), wear, LIMIT)


def even_lives(lengths):
    tool = np.repeat(np.arange(len(lengths)), np.add(lengths, 1))
    age = np.concatenate([np.arange(1.0, length + 2) for length in lengths])
    return pd.DataFrame({"tool": tool, "age": age}), 0.299 * age / np.take(lengths, tool)


@pytest.mark.parametrize("cost", [1, 10])
def test_the_fixed_interval_is_the_cheapest_under_a_log_normal_fit(cost, rng):
    lengths = [20, 14, 30, 25, 18]
    result = backtest(sk.WearTracker(), *even_lives(lengths), 0.3, overrun_cost=cost)
    logs = np.log(lengths[1:])
    drawn = rng.lognormal(logs.mean(), np.sqrt(logs.var() + 0.25**2 / 4), 100_000)
    ages = np.arange(5, 30, 0.1)
    costs = [np.where(drawn < age, cost, 1 - age / drawn).mean() for age in ages]
    found = result.tools.loc[("fixed interval", 0), "interval"]
    assert found == pytest.approx(ages[np.argmin(costs)], rel=0.05)


def test_several_costs_give_what_each_gives_alone():
    arguments = (sk.WearTracker(random_state=0), *even_lives([20, 14, 30, 25, 18]), 0.3)
    both = backtest(*arguments, overrun_cost=[1, 10])
    for name, table in backtest(*arguments, overrun_cost=10).items():
        pd.testing.assert_frame_equal(both[name].loc[10], table)
    assert both.report.loc[10, "change"].sum() > both.report.loc[1, "change"].sum()
