"""Write the tables of the inspector's false alarms, and of the faults that it finds."""

import warnings
from collections import Counter
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold

import sktoolwear as sk
from benchmarks import data
from benchmarks.faults import spike
from benchmarks.measure import publish

# Faults go into every fifth held-out cut.
FAULT_STEP = 5


def in_first_channel(spoil: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], np.ndarray]:
    return lambda cut: np.vstack([np.zeros_like(cut[0]) + spoil(cut[0]), cut[1:]])


FAULTS = {
    "all channels zero": lambda cut: 0 * cut,
    "all channels 1,000 times too large": lambda cut: 1000 * cut,
    "all channels 1,000 times too small": lambda cut: cut / 1000,
    "one channel stuck": in_first_channel(lambda x: x[len(x) // 2]),
    "one channel zero for the middle fifth": in_first_channel(
        lambda x: x * (np.abs(np.linspace(-5, 5, len(x))) > 1)
    ),
    "one channel without its highest and lowest tenth": in_first_channel(
        lambda x: x.clip(*np.quantile(x, [0.1, 0.9]))
    ),
    "a spike in the middle": lambda cut: spike(np.array(cut)),
}


def outcomes(front: Any, cuts: list[np.ndarray]) -> Counter:
    """Count the cuts that a recipe's first two steps refuse, warn of, and pass."""
    counts: Counter = Counter()
    for cut in cuts:
        with warnings.catch_warnings(action="error", category=UserWarning):
            try:
                front.transform([cut])
                counts["passed"] += 1
            except UserWarning:
                counts["doubtful"] += 1
            except ValueError:
                counts["refused"] += 1
    return counts


def main() -> None:
    warnings.simplefilter("ignore")
    alarms, caught = {}, {name: Counter() for name in FAULTS}
    for name, load in data.sound_recordings().items():
        cuts, usual, scarce = load(), Counter(), Counter()
        X, groups = pd.Series(list(cuts.data)), np.unique(cuts.groups)
        front = sk.make_svm_pipeline(cuts.fs)[:2]
        for train, test in GroupKFold(min(4, len(groups))).split(X, groups=cuts.groups):
            usual += outcomes(front.fit(X[train]), list(X[test]))
            for fault, spoil in FAULTS.items():
                caught[fault] += outcomes(front, list(map(spoil, X[test[::FAULT_STEP]])))
        for group in groups[:4]:
            own = cuts.groups == group
            scarce += outcomes(front.fit(X[own]), list(X[~own]))
        alarms[name] = {
            "cuts": usual.total(),
            "refused": usual["refused"],
            "doubtful": usual["doubtful"],
            "trained on one group: refused": scarce["refused"],
            "trained on one group: doubtful": f"{scarce['doubtful'] / scarce.total():.0%}",
        }
    publish("false-alarms", pd.DataFrame(alarms).T.rename_axis("data").reset_index())
    shares = {
        fault: {key: f"{counts[key] / counts.total():.1%}" for key in ("refused", "doubtful")}
        for fault, counts in caught.items()
    }
    publish("caught", pd.DataFrame(shares).T.rename_axis("fault").reset_index())


if __name__ == "__main__":
    main()
