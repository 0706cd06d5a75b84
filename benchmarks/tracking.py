"""Write the tables of wear error, intervals, policy cost and share of life, on unseen tools."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.stats import gmean
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

import sktoolwear as sk
from benchmarks import data
from benchmarks.faults import held_out, tracker_for
from benchmarks.measure import publish, with_interval
from sktoolwear.evaluation import backtest, compare, policy_cost

# Round limits that most tools reach. KSF's tools were not run to any.
LIMITS = {
    "NASA": [0.35, 0.45, 0.55],
    "PHM2010": [0.13, 0.15, 0.16],
    "NUAA": [0.2, 0.25, 0.3],
    "Vicomtech": [0.2, 0.25, 0.3],
}
LIVES = {"as it is": 1, "half the life": 0.5, "twice the life": 2}
RECIPES = ("svm", "random_forest", "hi_mdtcn", "resnet", "vgg_bilstm_ga")
QUIETLY = {"n_jobs": -1, "progress": False}


def estimate(cuts: Bunch, result: Bunch) -> dict[str, str]:
    report, summary = result.report, result.summary
    errors = [1000 * (one["wear"] - cuts.wear).abs() for one in (report, result.clock_report)]
    figures = {
        "wear error, µm": f"{errors[0].mean():.1f}",
        "the clock's": f"{errors[1].mean():.1f}",
        "gain over the clock": with_interval(errors[1] - errors[0], cuts.groups, 1),
        "extra trees on each cut alone": f"{1000 * trees_error(cuts):.1f}",
        "coverage of the 90% interval": f"{summary.loc['model', 'coverage']:.0%}",
        "its mean width, µm": f"{1000 * (report['upper'] - report['lower']).mean():.0f}",
    }
    if cuts.get("thresholds"):
        is_right = np.digitize(report["wear"], cuts.thresholds) == cuts.target
        figures["stages right"] = f"{is_right.mean():.0%}"
    return figures


def trees_error(cuts: Bunch) -> float:
    """Return the error of trees that see a cut's features, age and conditions, but no history."""
    table = cuts.frame.drop(columns=["tool", "signal"], errors="ignore")
    if "fs" in cuts:
        steps = sk.make_svm_pipeline(cuts.fs).set_params(inspect="passthrough")[:3]
        table = table.join(steps.fit_transform(cuts.frame))
    known = ~np.isnan(cuts.wear)
    options = {"groups": cuts.groups[known], "cv": LeaveOneGroupOut(), "n_jobs": -1}
    trees = ExtraTreesRegressor(max_features=0.3, random_state=0)
    estimates = cross_val_predict(trees, table[known], cuts.wear[known], **options)
    return np.abs(estimates - cuts.wear[known]).mean()


def advice(results: list[Bunch]) -> dict[str, str]:
    summary = sum(result.summary for result in results) / len(results)
    cost = (sum(result.tools["cost"] for result in results) / len(results)).unstack("policy")
    return {
        "life left unused": f"{summary.loc['model', 'unused_life']:.0%}",
        "tools run past the limit": f"{summary.loc['model', 'overrun_share']:.0%}",
        "cost": f"{summary.loc['model', 'cost']:.2f}",
        **{
            label: text
            for name in ("clock", "fixed interval")
            for label, text in [
                (f"cost of the {name}", f"{summary.loc[name, 'cost']:.2f}"),
                (
                    f"saving over the {name}",
                    with_interval(cost[name] - cost["model"], cost.index, 2),
                ),
            ]
        },
    }


def life(cuts: Bunch, limit: float) -> dict[str, str]:
    """End each life with its first cut past `limit`, and score the share of it used."""
    frame = cuts.frame
    end = frame["age"].where(cuts.wear >= limit).groupby(cuts.groups).transform("min")
    frame = frame[frame["age"] <= end]
    share = frame["age"] / frame.groupby("tool")["age"].transform("max")
    options = {"conditions": cuts.conditions, "random_state": 0}
    model = (
        sk.make_life_tracker_pipeline(cuts.fs, **options)
        if "fs" in cuts
        else sk.LifeTracker(**options)
    )
    result = backtest(model, frame, share == 1, limit=1, **QUIETLY)
    errors = [(one["wear"] - share).abs() for one in (result.report, result.clock_report)]
    tools, censored = frame["tool"].unique(), []
    is_recorded = ~frame["tool"].isin(tools[1::4]) | (share <= 0.6)
    for tool in tools:
        known, own = is_recorded & (frame["tool"] != tool), frame["tool"] == tool
        fitted = clone(model).fit(frame[known], share[known] == 1)
        censored += list(np.abs(fitted.predict(frame[own]) - share[own]))
    return {
        "tools": str(len(tools)),
        "error, in lives": f"{errors[0].mean():.3f}",
        "the clock's": f"{errors[1].mean():.3f}",
        "gain over the clock": with_interval(errors[1] - errors[0], frame["tool"], 3),
        "error with every fourth tool changed early": f"{np.mean(censored):.3f}",
        "coverage of the 90% interval": f"{result.summary.loc['model', 'coverage']:.0%}",
    }


def cost_where_reached(cuts: pd.DataFrame, limit: float) -> float:
    """Return the cost of the column ``change``, on the tools whose ``truth`` reaches the limit."""
    cuts = cuts[cuts.groupby("tool")["truth"].transform("max") >= limit]
    costs = policy_cost(cuts["truth"], cuts["change"], cuts["tool"], cuts["age"], limit)
    return costs.loc["policy", "cost"]


def reported(model: Any, frame: pd.DataFrame, wear: np.ndarray, limit: float) -> pd.DataFrame:
    report = sk.wear_report(model, frame, limit)
    return report.assign(tool=frame["tool"], age=frame["age"], truth=wear)


def error_and_coverage(report: pd.DataFrame) -> tuple[float, float]:
    read = report.dropna(subset="truth")
    is_inside = read["truth"].between(read["lower"], read["upper"])
    return 1000 * (read["wear"] - read["truth"]).abs().mean(), is_inside.mean()


def other_lives(sets: dict[str, Bunch]) -> pd.DataFrame:
    """Multiply each held-out tool's ages by a factor, and leave its signals and wear alone."""
    figures = {}
    for name, cuts in sets.items():
        fits = list(held_out(cuts))
        for column, factor in LIVES.items():
            aged = [(m, tool.assign(age=tool["age"] * factor), wear) for m, tool, wear in fits]
            costs = []
            for limit in LIMITS.get(name, [0.2]):
                report = pd.concat([reported(*fit, limit) for fit in aged])
                costs.append(cost_where_reached(report, limit) if name in LIMITS else np.nan)
            figures[column, name] = (*error_and_coverage(report), np.mean(costs))
    table = {}
    for column in LIVES:
        rows = {name: figures[column, name] for name in sets}
        errors, _, costs = np.transpose(list(rows.values()))
        table[column] = {name: "{:.1f} µm; {:.0%}".format(*row) for name, row in rows.items()}
        table[column]["geometric mean of the errors"] = f"{gmean(errors):.1f} µm"
        table[column]["cost on tools that reach the limit"] = f"{np.nanmean(costs):.2f}"
    return pd.DataFrame(table)


def few_tools(phm: Bunch, nasa: Bunch) -> dict[str, str]:
    """Train on one cutter, and on one material with or without a tool of the other."""
    ours, fixed = [], []
    for tool in np.unique(phm.groups):
        own = phm.groups == tool
        model = tracker_for(phm).fit(phm.frame[own], phm.wear[own])
        for limit in LIMITS["PHM2010"]:
            report = reported(model, phm.frame[~own], phm.wear[~own], limit)
            life = phm.frame["age"][own & (phm.wear < limit)].max()
            ours.append(cost_where_reached(report, limit))
            fixed.append(
                cost_where_reached(report.assign(change=report["age"] + 1 > 0.8 * life), limit)
            )
    rows = {
        "PHM2010, one training cutter": f"cost {np.mean(ours):.2f}",
        "changing at 80% of that cutter's life": f"cost {np.mean(fixed):.2f}",
    }
    is_iron = (nasa.frame["material"] == 1).to_numpy()
    without = tracker_for(nasa).fit(nasa.frame[is_iron], nasa.wear[is_iron])
    results = []
    for tool in np.unique(nasa.groups[~is_iron]):
        known = is_iron | (nasa.groups == tool)
        with_one = tracker_for(nasa).fit(nasa.frame[known], nasa.wear[known])
        others = (nasa.frame[~known], nasa.wear[~known], 0.45)
        results.append([error_and_coverage(reported(m, *others)) for m in (without, with_one)])
    names = ["NASA's steel tools, after cast iron alone", "after cast iron and one steel tool"]
    means = zip(names, np.mean(results, axis=0), strict=True)
    return rows | {name: "error {:.0f} µm; coverage {:.0%}".format(*mean) for name, mean in means}


def networks(cuts: Bunch, names: tuple[str, ...] = RECIPES) -> dict[str, str]:
    """Score the recipes that estimate wear from one cut, and a tracker that is fed one of them."""
    known, folds = ~np.isnan(cuts.wear), {"cv": GroupKFold(4), **QUIETLY}
    recipes = {
        f"`{name}`": getattr(sk, f"make_{name}_pipeline")(cuts.fs, task="wear", random_state=0)
        for name in names
    }
    for recipe in recipes.values():
        recipe.set_params(inspect="passthrough")
    scores = compare(recipes, cuts.frame[known], cuts.wear[known], cuts.groups[known], **folds)
    errors = scores.summary.iloc[:, 0].drop("clock")  # this one lacks the conditions
    figures = {name: f"{1000 * error:.0f}" for name, error in errors.items()}
    tracker = sk.WearTracker(conditions=cuts.conditions, features=["estimate"], random_state=0)
    fed = make_pipeline(sk.HeldOutEstimate(recipes["`resnet`"]), tracker)
    reports = []
    for train, test in GroupKFold(4).split(cuts.frame, groups=cuts.groups):
        fed.fit(cuts.frame.iloc[train], cuts.wear[train])
        reports.append(reported(fed, cuts.frame.iloc[test], cuts.wear[test], 0.3))
    error, coverage = error_and_coverage(pd.concat(reports))
    figures["tracker on `resnet`'s `HeldOutEstimate`"] = f"{error:.0f}"
    return figures | {"its 90% interval's coverage": f"{coverage:.0%}"}


def publish_columns(title: str, columns: Any) -> None:
    publish(title, pd.DataFrame(columns).reset_index(names="measure"))


def trackers() -> None:
    sets = {
        "NASA": data.nasa(),
        "PHM2010": data.phm2010_statistics(),
        "NUAA": data.nuaa(),
        "KSF": data.ksf(),
        "Vicomtech": data.vicomtech(),
    }
    tables: dict[str, dict] = {"tracking": {}, "advice": {}, "life": {}}
    for name, cuts in sets.items():
        limits = LIMITS.get(name, [0.2])
        results = [backtest(tracker_for(cuts), cuts.frame, cuts.wear, x, **QUIETLY) for x in limits]
        tables["tracking"][name] = estimate(cuts, results[0])
        if name in LIMITS:
            tables["advice"][name] = advice(results)
            tables["life"][name] = life(cuts, limits[1])
    for title, columns in tables.items():
        publish_columns(title, columns)
    publish_columns("lives", other_lives(sets))
    publish_columns("few-tools", {"result": few_tools(sets["PHM2010"], sets["NASA"])})


def one_cut() -> None:
    publish_columns("one-cut", {"NASA": networks(data.nasa()), "NUAA": networks(data.nuaa())})


if __name__ == "__main__":
    trackers()
    one_cut()
