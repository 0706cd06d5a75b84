"""From one speed or load to another: fine-tuning, beside what else a few labelled cuts allow.

``python -m benchmarks.transfer`` writes the ResNet recipe's table. With the name of another recipe,
such as ``hi_mdtcn``, it only prints that one's.
"""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.utils import Bunch

import sktoolwear as sk

from . import data
from .measure import publish, with_interval

RIVALS = ["unchanged", "new cuts alone", "pooled"]


def transfers(
    recipe: Any, cuts: Bunch, sizes: list[int], to_all_others: bool
) -> Iterator[dict[str, Any]]:
    """Yield each method's accuracy, for each group as the source and each number of cuts a class.

    The new cuts are those of the next group, or of all others. Every size is scored on the same
    cuts: those that the largest leaves over.
    """
    X = cuts.data
    y = cuts.target
    groups = np.unique(cuts.groups)
    rng = np.random.default_rng(0)
    for source, following in zip(groups, np.roll(groups, -1), strict=True):
        old = np.flatnonzero(cuts.groups == source)
        is_new = cuts.groups != source if to_all_others else cuts.groups == following
        by_class = [rng.permutation(np.flatnonzero(is_new & (y == one))) for one in np.unique(y)]
        test = np.concatenate([rows[max(sizes) :] for rows in by_class])
        unchanged = clone(recipe).fit(X[old], y[old])
        for size in sizes:
            new = np.concatenate([rows[:size] for rows in by_class])
            both = np.concatenate([old, new])
            models = {
                "unchanged": unchanged,
                "new cuts alone": clone(recipe).fit(X[new], y[new]),
                "pooled": clone(recipe).fit(X[both], y[both]),
                "fine-tuned": sk.FineTuned(unchanged, random_state=0).fit(X[new], y[new]),
            }
            scores = {name: 100 * one.score(X[test], y[test]) for name, one in models.items()}
            yield {"source": source, "size": size} | scores


def table(make_recipe: Callable[..., Any]) -> pd.DataFrame:
    cwru = data.pieces("cwru-bearing", 12_000)
    # A speed or load has 8 cuts a class, so 20 can be had only from CWRU's other three loads.
    studies = {
        "HIT, to another speed": (data.hit(), [1, 5], False),
        "CWRU, to another load": (cwru, [1, 5], False),
        "CWRU, to the other three loads": (cwru, [20], True),
    }
    rows = []
    for study, (cuts, sizes, to_all_others) in studies.items():
        recipe = make_recipe(cuts.fs, random_state=0)
        scores = pd.DataFrame(transfers(recipe, cuts, sizes, to_all_others))
        for size, own in scores.groupby("size"):
            row = {"transfer": study, "cuts a class": size}
            row |= {name: f"{own[name].mean():.1f}" for name in [*RIVALS, "fine-tuned"]}
            for rival in RIVALS:
                gains = own["fine-tuned"] - own[rival]
                row[f"gain over {rival}"] = with_interval(gains, own["source"], 0)
            rows.append(row)
    return pd.DataFrame(rows)


if __name__ == "__main__":
    name = sys.argv[1] if len(sys.argv) > 1 else "resnet"
    publish(f"transfer {name}", table(getattr(sk, f"make_{name}_pipeline")))
