"""Read wear labels, and leave out those that cannot be right."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils import check_consistent_length

from .._core.checks import as_numbers
from ._cuts import SortedCuts

# A label this many times from its neighbours has a slipped decimal point.
SLIP_FACTOR = 4.0
# A tool whose labels are this many times from the other tools' has another unit.
UNIT_FACTOR = 8.0


def read_labels(X: pd.DataFrame, y: Any) -> np.ndarray:
    """Return a number for each row of `X`, with NaN for every kind of gap."""
    labels = as_numbers(y)
    check_consistent_length(X, labels)
    return labels


def without_slipped_labels(cuts: SortedCuts, tools: np.ndarray) -> SortedCuts:
    """Drop labels that no gradual wear could give, and say so."""
    if not (cuts.wear > 0).any():
        return cuts
    wear = pd.Series(cuts.wear)
    typical = np.median(cuts.wear[cuts.wear > 0])
    # A zero after real wear stands for "not measured".
    wear = wear.mask((wear == 0) & (wear.groupby(cuts.tool).cummax() > typical / 4)).dropna()
    tool = cuts.tool[wear.index]
    age = pd.Series(cuts.age[wear.index], wear.index)
    by_tool = wear.groupby(tool)
    usual_end = by_tool.max().median()
    usual_life = age.groupby(tool).max().median()
    has_lived = age.groupby(tool).transform("max") > usual_life / 2
    in_other_unit = by_tool.transform("median") > UNIT_FACTOR * usual_end
    around = by_tool.rolling(5, min_periods=1, center=True).median().to_numpy()
    # Slips in other tools' labels must not make a sound tool look too small.
    steady_end = pd.Series(around).groupby(tool).max().median()
    in_other_unit |= has_lived & (by_tool.transform("max") * UNIT_FACTOR < steady_end)
    # A last label may well be far above the one before, but not also far above the other tools'.
    ceiling = np.where(np.diff(tool, append=-1) != 0, np.fmax(around, usual_end / 2), around)
    too_high = (wear > SLIP_FACTOR * ceiling) & (wear > typical)
    too_low = (SLIP_FACTOR * wear < np.minimum(around, by_tool.shift())) & (around > typical / 2)
    sound = wear.index[~(in_other_unit | too_high | too_low)]
    if not len(slipped := np.setdiff1d(np.flatnonzero(~np.isnan(cuts.wear)), sound)):
        return cuts
    where = [
        f"{cuts.wear[r]:g} for tool {tools[cuts.tool[r]]} at age {cuts.age[r]:g}" for r in slipped
    ]
    warnings.warn(
        f"{len(slipped)} wear label(s) are far from the others, and were left out: "
        f"{'; '.join(where[:10])}. Check their unit, and mark a cut without a reading by NaN.",
        stacklevel=3,
    )
    return replace(cuts, wear=np.where(np.isin(range(len(cuts.wear)), slipped), np.nan, cuts.wear))
