"""Fit a pipeline's signal steps for every fold, but transform a cut again only if that matters.

Segments and features mostly learn the same from every fold, and then give the same output. An
inspector does not, but it only marks cuts, so just the marked ones are transformed again. On
cuts of 200,000 samples, that saves two fifths of a backtest's time.
"""

from collections.abc import Iterator
from itertools import takewhile
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from .. import CutInspector, CutTransformer
from .._core.tables import INSPECTION
from ._folds import Fold, in_cut_order


def folds_sharing_features(
    model: Any, frame: pd.DataFrame, y: np.ndarray, groups: np.ndarray, splits: list
) -> Iterator[Fold]:
    """Yield each split as the steps that cannot be shared, and the output of those that can."""
    steps = [step for _, step in model.steps[:-1]] if isinstance(model, Pipeline) else []
    shared = list(takewhile(_is_shared, steps))
    rest = model[len(shared) :] if shared else model
    # For each step, a digest of all that was learnt up to it, and its output for all cuts.
    digests: dict[int, str] = {}
    outputs = {}
    for train, test in splits:
        X = unmarked = frame
        is_marked = np.False_
        digest = ""
        for number, step in enumerate(shared):
            if not isinstance(step, CutTransformer):
                continue
            step = clone(step)
            if isinstance(step, CutInspector):
                trained = step.fit_transform(X.iloc[train], y[train])
                X = in_cut_order([trained, step.transform(X.iloc[test])], [train, test])
                is_marked = X[INSPECTION].notna().to_numpy()
                unmarked = unmarked.assign(**{INSPECTION: None})
                continue
            step.fit(X.iloc[train], y[train])
            digest = joblib.hash((digest, vars(step)))
            if digests.get(number) != digest:
                digests[number] = digest
                outputs[number] = step.transform(unmarked)
            unmarked = outputs[number]
            if is_marked.any():
                parts = [step.transform(X[is_marked]), unmarked[~is_marked]]
                X = in_cut_order(parts, [np.flatnonzero(is_marked), np.flatnonzero(~is_marked)])
            else:
                X = unmarked
        yield Fold(rest, X, y, groups, train, test)


def _is_shared(step: Any) -> bool:
    """Tell whether a step's output for a cut follows from that cut and the step's attributes.

    That is certain only where all the code is ours. A user's class or function may keep what it
    learns elsewhere, so it and the steps after it run in each fold, as in any Pipeline.
    """
    if not isinstance(step, CutTransformer):
        return step in (None, "passthrough")
    is_ours = type(step).__module__.startswith("sktoolwear.")
    takes_code = any(map(callable, step.get_params().values()))
    repairs = isinstance(step, CutInspector) and step.on_fault != "mark"
    return is_ours and not takes_code and not repairs
