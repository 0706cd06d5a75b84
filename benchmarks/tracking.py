"""Write the tables of wear error, intervals, policy cost and share of life, on unseen tools."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor
from sklearn.model_selection import GroupKFold, LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch

import sktoolwear as sk
from benchmarks import data
from benchmarks.faults import tracker_for
from benchmarks.measure import publish, with_interval
from sktoolwear.evaluation import backtest, compare

# Round limits that most tools reach. KSF's tools were not run to any.
LIMITS = {"NASA": [0.35, 0.45, 0.55], "PHM2010": [0.13, 0.15, 0.16], "NUAA": [0.2, 0.25, 0.3]}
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


def networks(cuts: Bunch) -> dict[str, str]:
    """Score the recipes that estimate wear from one cut, and a tracker that is fed one of them."""
    known, folds = ~np.isnan(cuts.wear), {"cv": GroupKFold(4), **QUIETLY}
    recipes = {
        f"`{name}`": getattr(sk, f"make_{name}_pipeline")(cuts.fs, task="wear", random_state=0)
        for name in ("svm", "random_forest", "hi_mdtcn", "resnet", "vgg_bilstm_ga")
    }
    for recipe in recipes.values():
        recipe.set_params(inspect="passthrough")
    scores = compare(recipes, cuts.frame[known], cuts.wear[known], cuts.groups[known], **folds)
    errors = scores.summary.iloc[:, 0].drop("clock")  # this one lacks the conditions
    figures = {name: f"{1000 * error:.0f}" for name, error in errors.items()}
    tracker = sk.WearTracker(conditions=cuts.conditions, features=["estimate"], random_state=0)
    fed = make_pipeline(sk.HeldOutEstimate(recipes["`resnet`"]), tracker)
    summary = backtest(fed, cuts.frame, cuts.wear, 0.3, **QUIETLY).summary.loc["model"]
    figures["tracker on `resnet`'s `HeldOutEstimate`"] = f"{1000 * summary['wear_error']:.0f}"
    return figures | {"its 90% interval's coverage": f"{summary['coverage']:.0%}"}


def main() -> None:
    sets = {
        "NASA": data.nasa(),
        "PHM2010": data.phm2010_statistics(),
        "NUAA": data.nuaa(),
        "KSF": data.ksf(),
    }
    tables: dict[str, dict] = {"tracking": {}, "advice": {}, "life": {}, "one-cut": {}}
    for name, cuts in sets.items():
        limits = LIMITS.get(name, [0.2])
        results = [backtest(tracker_for(cuts), cuts.frame, cuts.wear, x, **QUIETLY) for x in limits]
        tables["tracking"][name] = estimate(cuts, results[0])
        if name in LIMITS:
            tables["advice"][name], tables["life"][name] = advice(results), life(cuts, limits[1])
        if "fs" in cuts:
            tables["one-cut"][name] = networks(cuts)
    for title, columns in tables.items():
        publish(title, pd.DataFrame(columns).reset_index(names="measure"))


if __name__ == "__main__":
    main()
