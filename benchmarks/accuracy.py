"""Write the accuracy tables, or just those named on the command line.

Finished runs are kept in benchmarks/runs, so it can be resumed.
"""

import json
import shutil
import sys
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, LeaveOneGroupOut
from sklearn.utils import Bunch

import sktoolwear as sk
from benchmarks import data, models
from benchmarks.measure import ROOT, publish, with_interval
from sktoolwear.evaluation import compare

RUNS = ROOT / "benchmarks" / "runs"
SEEDS = (0, 1, 2)
# What each paper reports on its own data: 1 is Hi-MDTCN's, 2 the ResNet's and 3 VGG16's.
PAPERS = {
    "Hi-MDTCN recipe": "92.7 (1)",
    "ResNet recipe": "93.3 (2)",
    "VGG16–BiLSTM–GA recipe": "99.6 (3)",
    "CNN–SVM": "90.6 (2)",
    "LSTM": "82.5 (1)",
    "GRU": "84.7 (1)",
    "Transformer": "88.2 (1), 86.0 (2)",
    "CWT-CNN": "96.5 (3)",
    "STFT-CNN": "93.5 (3)",
    "FFT-CNN": "87.5 (3)",
    "Hi-MDTCN, complete": "92.7 (1)",
    "Hi-MDTCN, no attention": "90.3 (1)",
    "Hi-MDTCN, causal": "90.7 (1)",
    "Hi-MDTCN, causal and no attention": "85.5 (1)",
    "ResNet recipe, single-scale": "88.8 (2)",
}


def accuracies(data_name: str, cuts: Bunch, name: str, model: Any, seed: int) -> dict[str, float]:
    """Return one model's accuracy and the baselines', from an earlier run if there is one."""
    path = RUNS / f"{data_name} {name} {seed}.json"
    if not path.exists():
        X = cuts.frame if "fs" in cuts else cuts.data
        if "rpm" in name and "rpm" not in X:
            return {}
        clock = (
            {"ages": cuts.frame["age"], "conditions": cuts.frame[cuts.conditions]}
            if "age" in cuts.frame
            else {}
        )
        result = compare({name: model}, X, cuts.target, cuts.groups, n_jobs=-1, **clock)
        summary, answers = result.summary, result.predictions
        if summary["error"].notna().any():
            raise RuntimeError(summary["error"].dropna().iloc[0])
        np.save(path.with_suffix(".npy"), answers[name] == answers["y"])
        path.with_suffix(".part").write_text((100 * summary["accuracy"]).to_json())
        path.with_suffix(".part").replace(path)
        print(f"{path.stem}: {summary.loc[name, 'accuracy']:.1%}", flush=True)
    return json.loads(path.read_text())


def shuffled_windows(cuts: Bunch) -> pd.DataFrame:
    windows = sk.Windower(500).fit_transform(sk.CutSegmenter(cuts.fs).fit_transform(cuts.data))
    cut = np.repeat(np.arange(len(windows)), windows.shape[1])
    X = sk.SignalFeatures(cuts.fs).fit_transform(np.concatenate(windows))
    forest = {"forest": sk.make_random_forest_pipeline(cuts.fs, random_state=0)["model"]}
    splits = {
        "windows shuffled": KFold(5, shuffle=True, random_state=0),
        "whole tools held out": LeaveOneGroupOut(),
    }
    scores = [
        compare(forest, X, cuts.target[cut], cuts.groups[cut], cv=cv, n_jobs=-1).summary[
            "accuracy"
        ]["forest"]
        for cv in splits.values()
    ]
    return pd.DataFrame({"split": list(splits), "accuracy, %": np.round(100 * np.array(scores), 1)})


def table_of(names: list[str], sets: dict[str, Bunch], baselines: list[str]) -> pd.DataFrame:
    records = []
    for seed, (data_name, cuts) in product(SEEDS, sets.items()):
        candidates = (
            models.on_signals(cuts.fs, seed, str(RUNS / "steps"))
            if "fs" in cuts
            else models.on_statistics(seed)
        )
        for name in names:
            found = accuracies(data_name, cuts, name, candidates[name], seed)
            records += [(data_name, key, seed, value) for key, value in found.items()]
    runs = pd.DataFrame(records, columns=["data", "model", "seed", "accuracy"]).drop_duplicates()
    cells = runs.groupby(["model", "data"], sort=False)["accuracy"].agg(
        lambda v: f"{v.mean():.1f}" + (f" ± {v.std():.1f}" if v.std() > 0.01 else "")
    )
    table = cells.unstack().loc[names + baselines, list(sets)]
    return table.join(pd.Series(PAPERS, name="paper's own figure")).dropna(axis=1, how="all")


def lead_over_minirocket(sets: dict[str, Bunch]) -> dict[str, str]:
    """Return the SVM recipe's gain in points, with `rpm` where it is known, from finished runs."""

    def is_right(data_name: str, name: str) -> np.ndarray:
        return np.mean([np.load(RUNS / f"{data_name} {name} {seed}.npy") for seed in SEEDS], axis=0)

    leads = {}
    for data_name, cuts in sets.items():
        ours = is_right(data_name, "SVM recipe" + " with `rpm`" * ("rpm" in cuts.frame))
        gain = 100 * (ours - is_right(data_name, "MiniRocket (aeon)"))
        leads[data_name] = with_interval(gain, cuts.groups, 1)
    return leads


def main(*titles: str) -> None:
    RUNS.mkdir(exist_ok=True)
    sets = {"NASA": data.nasa(), "UESTC": data.uestc(), "HIT": data.hit()}
    names, baselines = list(models.on_signals(1, 0, "")), ["clock", "dummy"]
    first_comparator, first_ablation = names.index("1-D CNN"), names.index("Hi-MDTCN, complete")
    tables = {
        "recipes": (names[:first_comparator], sets, baselines),
        "comparators": (names[first_comparator:first_ablation], sets, []),
        "ablations": (names[first_ablation:], sets, []),
        "phm2010": ([*models.on_statistics(0)], {"PHM2010": data.phm2010_statistics()}, baselines),
    }
    for title in titles or [*tables, "shuffled"]:
        if title == "shuffled":
            publish(title, shuffled_windows(sets["NASA"]))
            continue
        table = table_of(*tables[title])
        if title == "recipes":
            table.loc["the SVM's lead over MiniRocket"] = pd.Series(lead_over_minirocket(sets))
        publish(title, table.reset_index())
    shutil.rmtree(RUNS / "steps", ignore_errors=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
