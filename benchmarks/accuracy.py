"""Write the accuracy tables, or just those named on the command line.

    python -m benchmarks.accuracy recipes --rows "ResNet recipe" "SVM recipe" --sets HIT CWRU

With --rows or --sets, the other cells stay as they are published. Finished runs are kept in
benchmarks/runs, so it can be resumed; delete a model's files there to run it again.
"""

import argparse
import shutil
from collections.abc import Callable
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import KFold, LeaveOneGroupOut
from sklearn.utils import Bunch

import sktoolwear as sk
from benchmarks import data, models
from benchmarks.measure import ROOT, publish, published
from sktoolwear.evaluation import compare

RUNS = ROOT / "benchmarks" / "runs"
N_REPEATS = 3
SETS: dict[str, Callable[[], Bunch]] = {
    "NASA": data.nasa,
    "HIT": data.hit,
    "CWRU": lambda: data.pieces("cwru-bearing", 12_000),
    "pick sound": lambda: data.pieces("pick-sound", 44_100),
    "UESTC": data.uestc,
    "PHM2010": data.phm2010_statistics,
}
# Nearly every model is perfect on UESTC, so the mean leaves it out.
AVERAGED = ["NASA", "HIT", "CWRU", "pick sound"]
MINIROCKET = "MiniRocket (aeon)"
LEAD = "the SVM's lead over MiniRocket"
BASELINES = ["clock", "dummy"]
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


def run(name: str, set_name: str, n_repeats: int) -> pd.DataFrame | None:
    """Return `compare`'s summary for one model on one set, from an earlier run if there is one."""
    path = RUNS / f"{set_name} {name} x{n_repeats}.csv"
    if not path.exists():
        cuts = SETS[set_name]()
        if not models.can_run(name, cuts):
            return None
        summary = summarise(name, cuts, n_repeats)
        if summary["error"].notna().any():
            raise RuntimeError(f"{path.stem}: {summary['error'].dropna().iloc[0]}")
        summary.to_csv(path.with_suffix(".part"))
        path.with_suffix(".part").replace(path)
        accuracy, seconds = summary.loc[name, ["accuracy", "fit_time"]]
        print(f"{path.stem}: {accuracy:.1%}, fitted in {seconds:.0f} s a repeat", flush=True)
    return pd.read_csv(path, index_col="model")


def summarise(name: str, cuts: Bunch, n_repeats: int) -> pd.DataFrame:
    has_signals = "fs" in cuts
    builders = models.on_signals(cuts.fs, RUNS / "steps") if has_signals else models.on_statistics()
    chosen = {name: builders[name]()}
    options: dict[str, Any] = {"n_repeats": n_repeats, "n_jobs": -1}
    if name == MINIROCKET:
        # The SVM recipe is quick, so it runs again here to get its lead.
        chosen[LEAD] = builders["SVM recipe" + " with `rpm`" * ("rpm" in cuts.frame)]()
        options["baseline"] = name
    if "age" in cuts.frame:
        options |= {"ages": cuts.frame["age"], "conditions": cuts.frame[cuts.conditions]}
    X = cuts.frame if has_signals else cuts.data
    return compare(chosen, X, cuts.target, cuts.groups, **options).summary


def cell(row: pd.Series) -> str:
    if row.name == LEAD:
        gain, low, high = 100 * row[["gain", "gain_low", "gain_high"]]
        return f"{gain:.1f} ({low:.1f} to {high:.1f})".replace("-", "−")
    spread = 100 * row.get("repeat_std", 0)
    return f"{100 * row['accuracy']:.1f}" + (f" ± {spread:.1f}" if spread > 0.01 else "")


def mean_of_sets(table: pd.DataFrame) -> pd.Series:
    """Average the figures that the cells show, in the rows that have all of them."""
    figures = table[AVERAGED].map(
        lambda text: float(text.split()[0].replace("−", "-")), na_action="ignore"
    )
    means = figures.astype(float).mean(axis=1, skipna=False)
    return means.map(lambda mean: f"{mean:.1f}".replace("-", "−"), na_action="ignore")


def update(title: str, rows: list[str], columns: list[str], wanted: argparse.Namespace) -> None:
    """Run the wanted cells of a table, and publish it after each."""
    table = published(title).reindex(index=rows, columns=columns).astype(object)
    table["paper's own figure"] = pd.Series(PAPERS)
    names = [row for row in rows if row in (wanted.rows or rows) and row not in [*BASELINES, LEAD]]
    set_names = [column for column in columns if column in (wanted.sets or SETS)]
    for name, set_name in product(names, set_names):
        summary = run(name, set_name, wanted.repeats)
        if summary is None:
            continue
        for row in summary.index.intersection(rows):
            table.loc[row, set_name] = cell(summary.loc[row])
        if "mean" in table:
            table["mean"] = mean_of_sets(table)
        publish(title, table.dropna(how="all").dropna(axis=1, how="all").reset_index())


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


def main() -> None:
    names = list(models.on_signals(1, RUNS))
    on_statistics = list(models.on_statistics())
    first_comparator = names.index("1-D CNN")
    first_ablation = names.index("Hi-MDTCN, complete")
    tables = {
        "recipes": ([*names[:first_comparator], *BASELINES, LEAD], [*AVERAGED, "mean", "UESTC"]),
        "comparators": (names[first_comparator:first_ablation], ["NASA", "UESTC", "HIT"]),
        "ablations": (names[first_ablation:], ["NASA", "UESTC", "HIT"]),
        "phm2010": (on_statistics + BASELINES, ["PHM2010"]),
    }
    titles = [*tables, "shuffled"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("tables", nargs="*", help=f"any of {', '.join(titles)}")
    parser.add_argument("--rows", nargs="+", choices=names + on_statistics, metavar="MODEL")
    parser.add_argument("--sets", nargs="+", choices=SETS)
    parser.add_argument("--repeats", type=int, default=N_REPEATS)
    wanted = parser.parse_args()
    if unknown := set(wanted.tables) - set(titles):
        parser.error(f"there is no table {sorted(unknown)}; choose from {titles}")

    RUNS.mkdir(exist_ok=True)
    for title in wanted.tables or titles:
        if title in tables:
            update(title, *tables[title], wanted)
        elif wanted.tables or not (wanted.rows or wanted.sets):
            publish(title, shuffled_windows(data.nasa()))
    shutil.rmtree(RUNS / "steps", ignore_errors=True)


if __name__ == "__main__":
    main()
