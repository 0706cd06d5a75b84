"""Write the table of what happens under sensor faults, breakage and unfamiliar jobs."""

import warnings
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score
from sklearn.utils import Bunch

import sktoolwear as sk
from benchmarks import data
from benchmarks.measure import publish

NO_LIMIT = 3.0  # no tool gets this far, so only a breakage advises a change
FACTORS = (0, 0.02, 0.2, 0.5, 2, 10, 30)
RISE = 1.6
SPIKE_SPREADS = 50


def tracker_for(cuts: Bunch) -> Any:
    options = {"conditions": cuts.get("conditions"), "random_state": 0}
    if "fs" in cuts:
        return sk.make_wear_tracker_pipeline(cuts.fs, **options)
    return sk.WearTracker(**options)


def held_out(cuts: Bunch) -> Iterator[tuple[Any, pd.DataFrame, np.ndarray]]:
    """Yield a fit without each tool, with that tool's rows and wear."""
    for tool in np.unique(cuts.groups):
        own = cuts.groups == tool
        model = tracker_for(cuts).fit(cuts.frame[~own], cuts.wear[~own])
        yield model, cuts.frame[own], cuts.wear[own]


def spoilt(frame: pd.DataFrame, rows: range, spoil: Callable) -> pd.DataFrame:
    signals = [spoil(np.array(cut)) if i in rows else cut for i, cut in enumerate(frame["signal"])]
    return frame.assign(signal=signals)


def spike(cut: np.ndarray) -> np.ndarray:
    middle = cut.shape[1] // 2
    cut[:, middle : middle + 3] += SPIKE_SPREADS * cut.std(axis=1, keepdims=True)
    return cut


def sensor_faults(fits: list) -> dict[str, str]:
    two = np.array([1, 1, 0, 0, 0], bool)[:, None]
    faults = {
        "a spiked first cut": (lambda n: range(1), spike),
        "a first cut in air": (lambda n: range(1), lambda x: np.tile(x[:, :500], 18)),
        "a spike in mid-life": (lambda n: range(n // 2, n // 2 + 1), spike),
        "all channels dead from mid-life": (lambda n: range(n // 2, n), lambda x: 0 * x),
        "both currents stuck from mid-life": (
            lambda n: range(n // 2, n),
            lambda x: np.where(two, x[:, 4500:4501], x),
        ),
        "both currents 1000× from mid-life": (
            lambda n: range(n // 2, n),
            lambda x: np.where(two, 1000 * x, x),
        ),
    }
    clean = np.concatenate([model.predict(tool) - wear for model, tool, wear in fits])
    rows = {}
    for name, (where, spoil) in faults.items():
        errors, flags = [], []
        for model, tool, wear in fits:
            report = sk.wear_report(model, spoilt(tool, where(len(tool)), spoil), NO_LIMIT)
            errors += list(report["wear"] - wear)
            flags += list(report["status"].iloc[where(len(tool))] != "ok")
        ratio = np.abs(errors).mean() / np.abs(clean).mean()
        rows[f"NASA, {name}"] = f"{ratio:.2f}× the error; {np.mean(flags):.0%} flagged"
    return rows


def reports_of(fits: list) -> pd.DataFrame:
    reports = (sk.wear_report(m, tool, NO_LIMIT).assign(tool=tool["tool"]) for m, tool, _ in fits)
    return pd.concat(reports)


def false_alarms(report: pd.DataFrame) -> str:
    broken = (report["status"] == "breakage").groupby(report["tool"]).any()
    flagged = (report["status"] != "ok").mean()
    stopped = (report["change"] & (report["status"] == "breakage")).groupby(report["tool"]).any()
    return (
        f"{flagged:.1%} flagged; of {len(broken)} tools, breakage suspected on {broken.sum()} "
        f"and borne out on {stopped.sum()}"
    )


def breakage(fits: list, raise_forces: Callable[[pd.DataFrame, int], pd.DataFrame]) -> str:
    advised = [
        sk.wear_report(model, raise_forces(tool, cut), NO_LIMIT)["change"].iloc[cut + 1]
        for model, tool, _ in fits
        for cut in np.linspace(len(tool) / 10, len(tool) - 2, 12, dtype=int)
    ]
    return f"change by the second cut in {np.mean(advised):.0%} of {len(advised)} tries"


def whole_load(fits: list, scale: Callable[[pd.DataFrame, int, float], pd.DataFrame]) -> str:
    """Multiply every channel from mid-life on, and see whether three cuts stop the tool."""
    stopped = [
        sk.wear_report(model, scale(tool[: cut + 3], cut, factor), NO_LIMIT)["change"].iloc[-1]
        for model, tool, _ in fits
        if (cut := len(tool) // 2) >= 3
        for factor in FACTORS
    ]
    return f"change by the third cut in {np.mean(stopped):.0%} of {len(stopped)} tries"


def scaled_signals(tool: pd.DataFrame, first: int, factor: float) -> pd.DataFrame:
    return spoilt(tool, range(first, len(tool)), lambda cut: factor * cut)


def scaled_statistics(
    tool: pd.DataFrame, first: int, factor: float, channels: str = ""
) -> pd.DataFrame:
    sizes = tool.filter(regex=f"^{channels}.*_(min|max|mean|std)$")
    return tool.assign(**sizes.mul(np.where(np.arange(len(tool)) < first, 1, factor), axis=0))


def higher_statistics(tool: pd.DataFrame, first: int) -> pd.DataFrame:
    return scaled_statistics(tool, first, RISE, "Force")


def higher_signals(tool: pd.DataFrame, first: int, share: float = 0.0) -> pd.DataFrame:
    def from_share(share: float) -> Callable:
        def spoil(cut: np.ndarray) -> np.ndarray:
            cut[:3, int(share * cut.shape[1]) :] *= RISE
            return cut

        return spoil

    tool = spoilt(tool, range(first, first + 1), from_share(share))
    return spoilt(tool, range(first + 1, len(tool)), from_share(0))


def other_jobs(cuts: Bunch) -> str:
    results = []
    for name in cuts.conditions:
        for level in cuts.frame[name].unique():
            known = (cuts.frame[name] == level).to_numpy()
            model = tracker_for(cuts).fit(cuts.frame[known], cuts.wear[known])
            report = sk.wear_report(model, cuts.frame[~known], NO_LIMIT)
            wear = pd.Series(cuts.wear[~known], report.index)
            covered = wear.between(report["lower"], report["upper"])
            sizes = (report["wear"] - wear).abs(), report["upper"] - report["lower"]
            results.append([covered.mean(), *(1000 * size.mean() for size in sizes)])
    coverage, error, width = np.transpose(results)
    return (
        f"coverage {coverage.min():.0%} to {coverage.max():.0%}; mean error {error.mean():.0f} µm; "
        f"mean width {width.mean():.0f} µm"
    )


def chipped_edges() -> str:
    cuts, areas = data.broken_edges(), []
    inspector = sk.CutInspector(cuts.fs, cuts.rpm, cuts.n_teeth)
    for _, tool in cuts.frame.groupby("tool"):
        sound = tool[tool["damaged_edges"] == 0]
        rest = tool.drop(sound.index[: len(sound) // 2])
        scores = clone(inspector).fit(sound[: len(sound) // 2]).score_samples(rest)
        areas.append(roc_auc_score(rest["damaged_edges"] > 0, -scores))
    return f"mean AUC {np.mean(areas):.2f}, from {min(areas):.2f} to {max(areas):.2f}"


def main() -> None:
    warnings.filterwarnings("ignore", "limit=.* is far above")
    nasa = data.nasa()
    sets = {
        "NASA": nasa,
        "PHM2010": data.phm2010_statistics(),
        "NUAA": data.nuaa(),
        "KSF": data.ksf(),
        "Vicomtech": data.vicomtech(),
    }
    fits = {name: list(held_out(cuts)) for name, cuts in sets.items()}
    simulated = list(held_out(sk.datasets.make_milling(duration=1.0, random_state=0)))
    reports = {name: reports_of(one) for name, one in fits.items()}
    dead = reports["NUAA"].loc["W5_05":"W6_13"]
    reports["NUAA"] = reports["NUAA"].drop(dead.index)
    named = (dead["status"] == "sensor") & dead["detail"].str.contains("ch4")
    rows = sensor_faults(fits["NASA"]) | {
        **{f"{name}, sound cuts": false_alarms(report) for name, report in reports.items()},
        "NUAA, a channel that is really dead": f"{named.sum()} of {len(dead)} flagged and named",
        "PHM2010, forces 60% higher for good": breakage(fits["PHM2010"], higher_statistics),
        "simulated, the same": breakage(simulated, higher_signals),
        "simulated, the same from within a cut": breakage(
            simulated, lambda tool, first: higher_signals(tool, first, 0.6)
        ),
        "NASA, every channel scaled for good": whole_load(fits["NASA"], scaled_signals),
        "NUAA, the same": whole_load(fits["NUAA"], scaled_signals),
        "PHM2010, the same": whole_load(fits["PHM2010"], scaled_statistics),
        "NASA, trained at one level of a condition and used at the other": other_jobs(nasa),
        "broken edges, `CutInspector` with `rpm`": chipped_edges(),
    }
    publish("faults", pd.Series(rows, name="result").rename_axis("test").reset_index())


if __name__ == "__main__":
    main()
