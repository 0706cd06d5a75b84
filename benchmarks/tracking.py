"""Write the tables of wear error, intervals, remaining life and policy cost, on unseen tools."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, WhiteKernel
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils import Bunch

import sktoolwear as sk
from benchmarks import data
from benchmarks.measure import publish
from sktoolwear.evaluation import policy_cost

# Round limits that most tools of each set reach.
LIMITS = {"NASA": 0.45, "PHM2010": 0.15}
READINGS_PER_TOOL = 3


def held_out_report(model: Any, frame: pd.DataFrame, cuts: Bunch, limit: float) -> pd.DataFrame:
    """Return each tool's report from a fit without it, beside the truth."""
    reports = []
    for train, test in LeaveOneGroupOut().split(frame, groups=cuts.groups):
        fitted = clone(model).fit(frame.iloc[train], cuts.wear[train])
        tool, wear = frame.iloc[test], cuts.wear[test]
        end_of_life = np.interp(limit, np.maximum.accumulate(wear), tool["age"], right=np.nan)
        read = np.isin(
            range(len(test)), np.linspace(0, len(test), READINGS_PER_TOOL + 2)[1:-1].astype(int)
        )
        corrected = fitted.predict(tool.assign(reading=np.where(read, wear, np.nan)))
        truth = {"true": wear, "true_life": end_of_life - tool["age"], "corrected": corrected}
        reports.append(sk.wear_report(fitted, tool, limit).assign(**truth))
    return pd.concat(reports).sort_index()


def figures(report: pd.DataFrame, cuts: Bunch, limit: float) -> dict[str, dict[str, str]]:
    alive = report[report["true_life"] > 0]
    cost = policy_cost(cuts.wear, report["change"], cuts.groups, cuts.frame["age"], limit)
    columns = {
        name: {
            "tool life left unused": f"{row.unused_life:.0%}",
            "cuts past the limit": f"{row.cuts_past_limit:.0f} on {row.n_tools:.0f} tools",
            "policy cost": f"{row.cost:.2f}",
        }
        for name, row in cost.iterrows()
    }
    errors = 1000 * report[["wear", "corrected"]].sub(report["true"], axis=0).abs().mean()
    covered = report["true"].between(report["lower"], report["upper"])
    life_error = (alive["remaining_life"] - alive["true_life"]).abs().mean()
    columns["policy"] = {
        "wear error, µm": f"{errors['wear']:.1f}",
        "with three readings a tool, µm": f"{errors['corrected']:.1f}",
        "coverage of the 90% interval": f"{covered.mean():.0%}",
        "its mean width, µm": f"{1000 * (report['upper'] - report['lower']).mean():.0f}",
        "remaining-life error, units of age": f"{life_error:.1f}",
    } | columns["policy"]
    return columns


def other_models(cuts: Bunch) -> dict[str, float]:
    """Return the mean absolute errors of models that see one cut at a time."""
    context = cuts.frame[["age", *cuts.conditions]].to_numpy(float)
    raw = "fs" in cuts
    features = sk.make_svm_pipeline(cuts.fs)[:3].fit_transform(cuts.data) if raw else cuts.data
    process = GaussianProcessRegressor(
        RBF(np.ones(context.shape[1])) + WhiteKernel(), normalize_y=True
    )
    entries = {
        "clock, Gaussian process": (make_pipeline(StandardScaler(), process), context),
        "clock, random forest": (RandomForestRegressor(random_state=0), context),
        "random forest on features": (
            RandomForestRegressor(max_features=0.3, random_state=0),
            features,
        ),
        "extra trees on features and clock": (
            ExtraTreesRegressor(random_state=0),
            np.hstack([features, context]),
        ),
    }
    if raw:
        for recipe, network in [
            (sk.make_hi_mdtcn_pipeline, sk.HiMDTCNRegressor),
            (sk.make_resnet_pipeline, sk.MultiScaleResNetRegressor),
        ]:
            model = recipe(cuts.fs, random_state=0)
            settings = model["model"].get_params(deep=False)
            shared = {k: v for k, v in settings.items() if not k.startswith(("class", "criterion"))}
            entries[network.__name__] = model.set_params(model=network(**shared)), cuts.data
    by_tool = {"groups": cuts.groups, "cv": LeaveOneGroupOut(), "n_jobs": -1}
    with warnings.catch_warnings(action="ignore"):
        return {
            name: np.abs(cross_val_predict(model, X, cuts.wear, **by_tool) - cuts.wear).mean()
            for name, (model, X) in entries.items()
        }


def main() -> None:
    columns, errors = {}, {}
    for name, cuts in {"NASA": data.nasa(), "PHM2010": data.phm2010_statistics()}.items():
        options = {"conditions": cuts.conditions, "measured": "reading", "random_state": 0}
        tracker, frame = sk.WearTracker(**options), cuts.frame.assign(reading=np.nan)
        full = sk.make_wear_tracker_pipeline(cuts.fs, **options) if "fs" in cuts else tracker
        blind = frame[["tool", "age", "reading", *cuts.conditions]]
        for label, model, X in [("tracker", full, frame), ("clock", tracker, blind)]:
            found = figures(held_out_report(model, X, cuts, LIMITS[name]), cuts, LIMITS[name])
            columns[f"{name}: {label}"] = found["policy"]
        columns[f"{name}: fixed interval"] = found["fixed interval"]
        errors[f"{name}, µm"] = other_models(cuts)
    publish("tracking", pd.DataFrame(columns).reset_index(names="measure"))
    publish(
        "regressors",
        (1000 * pd.DataFrame(errors)).round(1).astype(object).reset_index(names="model"),
    )


if __name__ == "__main__":
    main()
