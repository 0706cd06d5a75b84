"""The real data sets, found through SKTOOLWEAR_DATA."""

import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.io import loadmat
from sklearn.utils import Bunch

from sktoolwear.datasets import load_nasa_milling


def folder() -> Path:
    if "SKTOOLWEAR_DATA" not in os.environ:
        print("Skipped: SKTOOLWEAR_DATA does not name the folder of real data.")
        sys.exit()
    return Path(os.environ["SKTOOLWEAR_DATA"])


def nasa(**options: bool) -> Bunch:
    """Return the first five channels: in some copies the sixth repeats the fifth."""
    cuts = load_nasa_milling(folder() / "nasa-milling", channels=[0, 1, 2, 3, 4], **options)
    cuts.conditions = ["DOC", "feed", "material"]
    return cuts


def uestc() -> Bunch:
    """Return 17 pieces of each bearing recording, grouped by speed."""
    files = sorted((folder() / "uestc-bearing").glob("*.mat"))
    pieces = [loadmat(file)["Data"].reshape(17, 1, 8192) for file in files]
    fault, speed, _ = np.array([file.stem.split("_") for file in files]).repeat(17, axis=0).T
    data = np.concatenate(pieces, dtype=np.float32)
    return _bearings(data, fault, speed.astype(int), 20_000.0)


def nuaa() -> Bunch:
    """Return the middle 30 s of each layer of nine pockets."""
    frame = _cuts_and_signals("nuaa-milling")
    return _tool_lives(frame, ["feed", "rpm", "depth"], fs=300.0)


def ksf() -> Bunch:
    """Return 294 vibration features of 18 turning tools."""
    frame = pd.read_csv(folder() / "ksf-turning/cuts.csv").copy()
    return _tool_lives(frame, ["speed", "feed", "coolant"])


def vicomtech() -> Bunch:
    """Return 152 features of each second of 13 turning tools, whose lives really differ."""
    return _tool_lives(pd.read_csv(folder() / "vicomtech-turning/cuts.csv").copy(), [])


def broken_edges() -> Bunch:
    """Return the drive currents of three cutters with up to three damaged edges."""
    return Bunch(frame=_cuts_and_signals("broken-edges"), fs=500.0, rpm=2000, n_teeth=3)


def hit() -> Bunch:
    """Return pieces of seven bearing states, grouped by speed."""
    pieces = np.load(folder() / "hit-bearing/pieces.npz")
    return _bearings(pieces["X"], pieces["state"], pieces["rpm"], 51_200.0)


def pieces(name: str, fs: float) -> Bunch:
    """Return the classes and groups of cwru-bearing, pick-sound or hydraulic-actuator."""
    stored = np.load(folder() / name / "pieces.npz")
    data = stored["X"].astype(np.float32)
    frame = pd.DataFrame({"signal": list(data)})
    return Bunch(data=data, frame=frame, target=stored["state"], groups=stored["group"], fs=fs)


def sound_recordings() -> dict[str, Callable[[], Bunch]]:
    """Return a loader for each set of recordings, without NUAA's channel that is really dead."""

    def from_frame(cuts: Bunch, channels: Any) -> Bunch:
        data = [cut[channels] for cut in cuts.frame["signal"]]
        return Bunch(data=data, groups=cuts.frame["tool"].to_numpy(str), fs=cuts.fs)

    return {
        "NASA": nasa,
        "NUAA": lambda: from_frame(nuaa(), [0, 1, 2, 3, 5, 6, 7]),
        "UESTC": uestc,
        "HIT": hit,
        "CWRU": lambda: pieces("cwru-bearing", 12_000),
        "pick sound": lambda: pieces("pick-sound", 44_100),
        "actuators": lambda: pieces("hydraulic-actuator", 1000),
        "broken edges": lambda: from_frame(broken_edges(), slice(None)),
    }


def phm2010_statistics() -> Bunch:
    """Return 42 whole-cut statistics of cutters c1, c4 and c6, with the paper's stages."""
    tables, wear = [], []
    for tool in ("c1", "c4", "c6"):
        table = pd.read_csv(folder() / f"phm2010/{tool}_stats.csv")
        table = table.filter(regex="_(min|max|mean|std|skew|kurtosis)$")
        tables.append(table.assign(tool=tool, age=np.arange(1.0, len(table) + 1)))
        flutes = pd.read_csv(folder() / f"phm2010/{tool}_wear.csv", index_col="cut")
        wear.append(flutes.mean(axis=1) / 1000)
    frame = pd.concat(tables, ignore_index=True)
    return Bunch(
        data=frame.drop(columns=["tool", "age"]),
        frame=frame,
        wear=np.concatenate(wear),
        target=np.digitize(frame["age"], [51, 176]),
        groups=frame["tool"].to_numpy(dtype=str),
        conditions=[],
    )


def _bearings(data: np.ndarray, state: np.ndarray, rpm: np.ndarray, fs: float) -> Bunch:
    frame = pd.DataFrame({"signal": list(data), "rpm": rpm})
    return Bunch(data=data, frame=frame, target=state, groups=rpm, fs=fs, conditions=[])


def _cuts_and_signals(name: str) -> pd.DataFrame:
    frame, signals = (
        pd.read_csv(folder() / name / "cuts.csv"),
        np.load(folder() / name / "signals.npz"),
    )
    return frame.assign(signal=[signals[key] for key in frame["key"]]).set_index("key")


def _tool_lives(frame: pd.DataFrame, conditions: list[str], **more: float) -> Bunch:
    wear, groups = frame.pop("wear").to_numpy(), frame["tool"].to_numpy(dtype=str)
    return Bunch(frame=frame, wear=wear, groups=groups, conditions=conditions, **more)
